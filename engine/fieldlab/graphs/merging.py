"""Merging the run of an ONNX model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.control import stopwatch
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.graphs.editing.choosing import Rankings
from fieldlab.graphs.editing.search import smallest_within
from fieldlab.graphs.editing.shrinking import Rule, Shrunk, shrink
from fieldlab.graphs.importing import classifies, feed_of, graph_of, measured, stage_of
from fieldlab.graphs.running.graph import latencies
from fieldlab.runs.graph_record import GraphCut, GraphStage
from fieldlab.runs.run import AnyRun
from fieldlab.runs.summary import missed_goal

FEW_SAMPLES = 50
CLEARLY_SLOWER = 1.1
FILTERS_IN_BLOCK = 16


def rule_of(settings: MergeSettings, has_data: bool) -> Rule:
    if settings.rule == "centroids" or (settings.rule == "auto" and not has_data):
        return "centroids"
    return "chosen"


def merge(
    run: AnyRun, data: Dataset | None, cuts: Cut | Mapping[Any, Cut], settings: MergeSettings
) -> Iterator[AnyRun]:
    rule = rule_of(settings, data is not None)
    if isinstance(cuts, Cut):
        if cuts.tau is None:
            raise FieldlabError("A number of filters is for one layer: name it with --layer.")
        cut = GraphCut(rule, cuts.tau)
    else:
        named = {_name(run, layer): own for layer, own in cuts.items() if layer is not None}
        others = cuts.get(None)
        if others and others.tau is None:
            raise FieldlabError("A number of filters is for one layer. Give the rest a τ.")
        cut = GraphCut(rule, others.tau if others else None, named)
    yield with_stage(run, timed(merged(run, data, cut), run))


def merge_to(
    run: AnyRun,
    data: Dataset | None,
    flops: float | None,
    within: float | None,
    settings: MergeSettings,
) -> Iterator[AnyRun]:
    graph = graph_of(run.graphs[-1])
    if flops is not None:
        yield from merge(run, data, Cut(graph.structure.tau_for(flops)), settings)
        return
    assert data and within is not None
    clock = stopwatch()
    rule = rule_of(settings, has_data=True)
    feed = feed_of(run, graph, data.train.rows)
    found = smallest_within(
        graph, feed, data.train.labels, within, rule, classifies=classifies(run, graph)
    )
    stage = _stage(run, data, found.shrunk, GraphCut(rule, found.best.tau, within=within))
    note = f"The size was chosen on {found.held_out:,} training samples that the refit did not see."
    before = run.graphs[-1].accuracy
    if before is not None and stage.accuracy is not None:
        note += missed_goal(100 * (before - stage.accuracy), within, "points")
    yield with_stage(run, timed(replace(stage, seconds=clock(), notes=(*stage.notes, note)), run))


def merged(
    run: AnyRun,
    data: Dataset | None,
    cut: GraphCut,
    rankings: Rankings | None = None,
) -> GraphStage:
    """The run's last graph at this cut, measured on the test samples."""
    clock = stopwatch()
    graph = graph_of(run.graphs[-1])
    if not graph.structure.groups:
        reason = next(iter(graph.structure.reasons.items()), None)
        why = f" {reason[0]} is left whole, because {reason[1]}." if reason else ""
        raise FieldlabError(f"No layer of this model can shrink.{why}")
    feed = feed_of(run, graph, data.train.rows) if data else None
    sizes = graph.structure.sizes_at(cut.tau, cut.cuts)
    shrunk = shrink(graph, feed, sizes, "chosen" if cut.rule == "chosen" else "centroids", rankings)
    stage = _stage(run, data, shrunk, cut)
    return replace(stage, seconds=clock())


def timed(stage: GraphStage, run: AnyRun) -> GraphStage:
    original = graph_of(run.graphs[0])
    before, after = latencies([original, graph_of(stage)])
    left = [
        stage.sizes[name]
        for name, group in original.structure.groups.items()
        if group.layer.kind != "dense" and stage.sizes.get(name, group.units) < group.units
    ]
    if after > CLEARLY_SLOWER * before and any(size % FILTERS_IN_BLOCK for size in left):
        note = (
            "This model does less work, but took longer here. onnxruntime is quickest if each "
            f"convolution keeps a multiple of {FILTERS_IN_BLOCK} filters."
        )
        stage = replace(stage, notes=(*stage.notes, note))
    return replace(stage, latencies=(before, after))


def with_stage(run: AnyRun, stage: GraphStage) -> AnyRun:
    between = [replace(earlier, content=None) for earlier in run.graphs[1:]]
    return replace(run, graphs=(run.graphs[0], *between, stage))


def _name(run: AnyRun, layer: int | str) -> str:
    names = list(run.graphs[-1].sizes)
    if isinstance(layer, str):
        return layer
    if str(layer + 1) in names:  # PyTorch names a Sequential's layers by numbers
        return str(layer + 1)
    if not 0 <= layer < len(names):
        raise FieldlabError(f"There is no group {layer + 1}: this model has {len(names)}.")
    return names[layer]


def _stage(run: AnyRun, data: Dataset | None, shrunk: Shrunk, cut: GraphCut) -> GraphStage:
    notes = [f"{name} is left whole, because {why}." for name, why in shrunk.left_whole.items()]
    if data is None:
        notes.append(
            "Without data nothing is refitted or measured, so only true duplicates merge well. "
            "Import the model again with --data."
        )
    elif len(data.train) < FEW_SAMPLES:
        notes.append(
            f"The refit had only {len(data.train)} training samples. A few hundred keep far more "
            "of the accuracy."
        )
    stage = replace(stage_of(shrunk.graph), cut=cut, unit_maps=shrunk.unit_maps, notes=tuple(notes))
    return measured(stage, shrunk.graph, run, data) if data else stage
