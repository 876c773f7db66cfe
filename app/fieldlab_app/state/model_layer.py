"""One layer of an ONNX model, and the work behind its pictures."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Rows
from fieldlab.data.dataset import Dataset
from fieldlab.figures import model_pictures, mosaic
from fieldlab.graphs.editing.choosing import Rankings, rank_channels
from fieldlab.graphs.importing import feed_of, graph_of
from fieldlab.graphs.looking.pictures import Crops, exciting_crops, kernel_pictures
from fieldlab.graphs.looking.previews import SampleTrace
from fieldlab.graphs.reading.groups import MOST_CHANNELS
from fieldlab.graphs.running.feeding import picture_shape
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.inspection import SHOWN, Inspection
from fieldlab_app.state.layer import LayerModel, Pictures

SEARCHED_FOR_CROPS = 1000
CROPS_OF_FILTER = 8


class ModelLayer(LayerModel):
    """Its size follows from a τ that it shares with the other layers, and may be rounded up."""

    def __init__(self) -> None:
        super().__init__(0, Cut(1.0))
        self.shared_tau: float | None = None  # unless it has a cut of its own

    @property
    def tau(self) -> float:
        return super().tau if self.shared_tau is None else self.shared_tau


@dataclass(frozen=True, eq=False)
class Study:
    """What passes over the training samples have found so far."""

    rankings: Rankings
    crops: dict[str, Crops] | None
    rows: Rows  # that the crops are from


@dataclass(frozen=True, eq=False)
class LayerView:
    group: FilterGroup | None  # None for a layer too wide to compare
    pictures: Pictures
    caption: str
    crops: mosaic.Pixels | None  # filters × crops × height × width × RGB


def opened(stage: GraphStage) -> Graph:
    """With every tree worked out, so that the slider never waits."""
    graph = graph_of(stage)
    _ = graph.structure.taus
    return graph


def study(run: AnyRun, graph: Graph, data: Dataset) -> Iterator[Study]:
    rows = data.train.subset(SEARCHED_FOR_CROPS).rows
    rankings = rank_channels(graph, feed_of(run, graph, data.train.rows))
    yield Study(rankings, None, rows)
    if len(data.shape) > 1:
        feed = feed_of(run, graph, rows)
        yield Study(rankings, exciting_crops(graph, feed, CROPS_OF_FILTER), rows)


def inspect(view: LayerView, unit: int) -> Inspection:
    assert view.group
    crops = None if view.crops is None else view.crops[unit]
    return Inspection(unit, view.group.nearest(unit, SHOWN), None, crops)


def view_of(
    run: AnyRun,
    graph: Graph,
    index: int,
    found: Study | None,
    passage: SampleTrace | None,
    colour_map: str,
) -> LayerView:
    """With a `passage`, the layer's feature maps for it."""
    layer = graph.structure.layers[index]
    shrinking = graph.structure.groups.get(layer.name)
    filters = shrinking.filters if shrinking else FilterGroup(layer.filters)
    group = filters.worked_out() if layer.units <= MOST_CHANNELS else None
    crops = None
    if found and found.crops and layer.name in found.crops:
        seen = picture_shape(graph) or (1, 1)
        crops = model_pictures.crop_tiles(found.crops[layer.name], found.rows, run.shape, seen)
    if passage:
        maps = passage.maps[layer.name]
        shape = maps.shape[1:] if maps.ndim == 3 else (1, maps[0].size)
        tiles = mosaic.filter_tiles(np.reshape(maps, (len(maps), -1)), shape, colour_map)
        caption = "how strongly each filter answers, across the picture"
    elif crops is not None and index > 0:
        tiles = model_pictures.in_fours(crops)
        caption = "the four crops that excite each filter most"
    else:
        rows, shape = kernel_pictures(graph, index, run.data)
        tiles = mosaic.filter_tiles(rows, shape, colour_map)
        pictures = Pictures(rows, tiles, shape, colour_map)
        return LayerView(group, pictures, "each filter's weights", crops)
    return LayerView(group, Pictures(layer.filters, tiles, (), colour_map), caption, crops)
