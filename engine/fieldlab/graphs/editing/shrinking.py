"""Making a model smaller: pick the survivors, check the edit, and refit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldlab.core.arrays import Ints
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.editing.calibration import Calibration
from fieldlab.graphs.editing.checking import failed_edits
from fieldlab.graphs.editing.choosing import Rankings, rank_channels
from fieldlab.graphs.editing.draft import EditableGraph, overridable_weights
from fieldlab.graphs.editing.refit import refit
from fieldlab.graphs.editing.survivors import Survivors, centroids, chosen, dropping, edited
from fieldlab.graphs.inputs import Feed
from fieldlab.graphs.reading.groups import ChannelGroup
from fieldlab.graphs.reading.structure import Sizes
from fieldlab.graphs.running.graph import Graph

Rule = Literal["chosen", "centroids"]


@dataclass(frozen=True, eq=False)
class ShrunkModel:
    graph: Graph
    sizes: dict[str, int]  # of every group, as they came out
    unit_maps: dict[str, Ints]  # for every group, each old channel's new number, or −1
    left_whole: dict[str, str]  # the groups whose edit failed its check, and why


def shrink(
    graph: Graph,
    feed: Feed | None,
    sizes: Sizes,
    rule: Rule | None = None,
    rankings: Rankings | None = None,
    dropped: Mapping[str, Sequence[int]] | None = None,
) -> ShrunkModel:
    """Return the model with fewer channels, and the same inputs and outputs.

    Parameters
    ----------
    feed : training samples; no labels are needed. With None there is no refit, and outgoing
        weights are only added up, which is right for true duplicates and poor otherwise.
    sizes : from `Structure.sizes_at` or `Structure.sizes_for`.
    rule : by default "chosen", or "centroids" where there is no feed.
    rankings : `rank_channels(graph, feed)`, if it is at hand already.
    dropped : for some groups, the very channels to do without, in place of those the rule picks.
    """
    rule = rule or ("centroids" if feed is None else "chosen")
    calibration = None
    if feed is not None:
        graph = graph.for_feed(feed)
        calibration = Calibration(graph, feed)
    smaller = _smaller_groups(graph, sizes)
    if rule == "chosen" and rankings is None:
        if feed is None:
            raise FieldlabError("Choosing filters needs data. Without any, use the centroids.")
        rankings = rank_channels(graph, feed) if smaller else {}

    plan: dict[ChannelGroup, Survivors] = {}
    for group, size in smaller.items():
        report("Merging the filters", len(plan), len(smaller))
        if dropped and group.name in dropped:
            plan[group] = dropping(group, np.setdiff1d(np.arange(group.units), dropped[group.name]))
        elif rule == "chosen" and rankings is not None:
            plan[group] = chosen(group, size, rankings[group.name])
        else:
            plan[group] = centroids(group, size)

    report("Checking the edit", 0, 1)
    samples = graph.input.noise(graph.wiring.batch, graph.sample_shape)
    failed = failed_edits(graph.wiring, {group: plan[group].kept for group in plan}, samples)
    plan = {group: survivors for group, survivors in plan.items() if group not in failed}

    if plan:
        draft, changed = edited(graph.wiring, plan)
        if calibration is not None:
            refit(draft, changed, plan, calibration)
        result = Graph(draft.content(), graph.sample_shape, graph.signature)
    else:
        result = tidied(graph)
    unit_maps = {name: np.arange(group.units) for name, group in graph.structure.groups.items()}
    unit_maps |= {group.name: survivors.unit_map for group, survivors in plan.items()}
    return ShrunkModel(
        graph=result,
        sizes={name: int(unit_map.max()) + 1 for name, unit_map in unit_maps.items()},
        unit_maps=unit_maps,
        left_whole={group.name: reason for group, reason in failed.items()},
    )


def tidied(graph: Graph) -> Graph:
    """Return the same model with constant weights, as every merge leaves them."""
    if not overridable_weights(graph.wiring):
        return graph
    return Graph(EditableGraph(graph.wiring).content(), graph.sample_shape, graph.signature)


def _smaller_groups(graph: Graph, sizes: Sizes) -> dict[ChannelGroup, int]:
    asked = {graph.structure.group(name): size for name, size in sizes.items()}
    for group, size in asked.items():
        if not 1 <= size <= group.units:
            raise FieldlabError(f"{group.name} can keep 1 to {group.units} filters, not {size}.")
    in_order = [group for group in graph.structure.groups.values() if group in asked]
    return {group: asked[group] for group in in_order if asked[group] < group.units}
