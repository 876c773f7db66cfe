"""What the side pages say of an ONNX model. These functions run on background threads."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fieldlab.data.dataset import Dataset
from fieldlab.figures.looking import as_tiles
from fieldlab.figures.mosaic import Pixels, sample_tiles
from fieldlab.graphs.looking.crops import strongest_crops
from fieldlab.graphs.looking.explaining import Mistake, mistakes
from fieldlab.graphs.looking.inspecting import links_of, responses_of
from fieldlab.graphs.looking.links import FilterLink
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab.graphs.looking.silencing import SilencingEffect, silencing_effect
from fieldlab.graphs.looking.tensors import has_maps
from fieldlab.mergeable.onnx_model import OnnxNetwork
from fieldlab.runs.run import AnyRun

LINKS_SEARCHED = 24
CROPS_SHOWN = 5
MOST_MISTAKES = 120


@dataclass(frozen=True, eq=False)
class FilterFindings:
    """These are the findings on one filter. Those that take a pass over the data come later."""

    fed_by: tuple[FilterLink, ...]
    feeds: tuple[FilterLink, ...]
    crops: Pixels | None = None
    effect: SilencingEffect | None = None


@dataclass(frozen=True, eq=False)
class MistakeList:
    """This holds an even selection of a model's mistakes, with their pictures."""

    count: int  # of all mistakes
    shown: list[Mistake]
    tiles: list[Pixels]


def opened(run: AnyRun, data: Dataset | None) -> InspectedModel:
    """Return the model with its slow properties worked out, so that the GUI thread never waits."""
    model = InspectedModel(run, data)
    _ = model.checksum, model.layers, model.shape, model.labels
    return model


def ranked(network: OnnxNetwork) -> OnnxNetwork:
    """Return the network once its channels are ranked."""
    _ = network.rankings
    return network


def dead_filters(model: InspectedModel) -> dict[str, tuple[int, ...]]:
    """Return, by layer, the filters whose activation the data does not move."""
    responses = responses_of(model)
    return {name: tuple(np.flatnonzero(own.dead).tolist()) for name, own in responses.items()}


def filter_findings(
    model: InspectedModel, layer: str, unit: int, has_data: bool, is_chosen: bool
) -> Iterator[FilterFindings]:
    """Yield a filter's links, then its crops and, if the user chose it, what silencing it does."""
    fed_by, feeds = links_of(model, layer, unit, LINKS_SEARCHED)
    found = FilterFindings(_once_each(model, fed_by), feeds)
    yield found
    if has_data and has_maps(model.graph, model.layer(layer)):
        found = replace(
            found, crops=as_tiles(strongest_crops(model, layer, [unit], CROPS_SHOWN)[0])
        )
        yield found
        if is_chosen:
            yield replace(found, effect=silencing_effect(model, layer, [unit]))


def _once_each(model: InspectedModel, links: tuple[FilterLink, ...]) -> tuple[FilterLink, ...]:
    """Return one link for each channel of a residual sum, to which several layers add.

    It is that of the layer with the largest filters, which is the main path and not a shortcut.
    """
    by_size = sorted(links, key=lambda link: model.layer(link.layer).filters.shape[1])
    chosen = {(link.filter, link.weight): link for link in by_size}
    return tuple(link for link in links if link in chosen.values())


def mistake_list(model: InspectedModel) -> MistakeList:
    data = model.needed_data("Listing the mistakes")
    wrong = mistakes(model)
    shown = wrong[:: max(1, -(-len(wrong) // MOST_MISTAKES))]
    rows = (data.test or data.train).rows
    tiles = [sample_tiles(rows[[mistake.sample]], data.shape)[0] for mistake in shown]
    return MistakeList(len(wrong), shown, tiles)
