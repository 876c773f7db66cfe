"""One layer of an ONNX model, and the work behind its pictures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Rows
from fieldlab.figures import model_pictures, mosaic
from fieldlab.graphs.importing import feed_of
from fieldlab.graphs.looking.pictures import Crops, exciting_crops, kernel_pictures
from fieldlab.graphs.looking.previews import SampleTrace
from fieldlab.graphs.reading.groups import MOST_CHANNELS
from fieldlab.graphs.running.feeding import picture_shape
from fieldlab.graphs.running.graph import Graph
from fieldlab.mergeable.onnx_model import OnnxNetwork
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.inspection import SHOWN, Inspection
from fieldlab_app.state.layer import LayerModel, Pictures

SEARCHED_FOR_CROPS = 1000
CROPS_OF_FILTER = 8


@dataclass(frozen=True, eq=False)
class ChannelSurvey:
    """A network whose channels have been ranked, with the crops that excite them most."""

    network: OnnxNetwork
    crops: dict[str, Crops] | None
    rows: Rows  # that the crops are from


@dataclass(frozen=True, eq=False)
class LayerView:
    """The filters of one layer as tiles, with a caption that says what the tiles show."""

    group: FilterGroup | None  # None for a layer too wide to compare
    pictures: Pictures
    caption: str
    crops: mosaic.Pixels | None  # filters × crops × height × width × RGB


class GraphLayer(LayerModel):
    """A layer of an ONNX model."""

    def __init__(self, index: int, subject: Callable[[], object]) -> None:
        super().__init__(index)
        self.view = BackgroundValue(_view_of, subject)
        self.inspection = BackgroundValue(_inspect, lambda: (self.view.value, self.inspected))

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self.view, self.inspection]

    def follow(
        self,
        run: AnyRun,
        graph: Graph,
        found: ChannelSurvey | None,
        trace: SampleTrace | None,
        colour_map: str,
    ) -> None:
        self.resize(graph.structure.layers[self.index].units)
        with_crops = found if found and found.crops else None
        self.view.want(run, graph, self.index, with_crops, trace, colour_map)
        view = self.view.value
        self.group = view.group if view else None
        self.pictures = view.pictures if view else None
        self.order = self.group.tree.order if self.group else None
        if self.group and self.inspected is not None:
            self.inspection.want(view, self.inspected)


def survey(network: OnnxNetwork) -> Iterator[ChannelSurvey]:
    """Yield once the channels are ranked, and again with the crops that excite them most."""
    data = network.data
    assert data
    _ = network.rankings  # here, so that the GUI thread never waits for them
    rows = data.train.subset(SEARCHED_FOR_CROPS).rows
    yield ChannelSurvey(network, None, rows)
    if len(data.shape) > 1:
        feed = feed_of(network.run, network.graph, rows)
        yield ChannelSurvey(network, exciting_crops(network.graph, feed, CROPS_OF_FILTER), rows)


def _inspect(view: LayerView, unit: int) -> Inspection:
    assert view.group
    crops = None if view.crops is None else view.crops[unit]
    return Inspection(unit, view.group.nearest(unit, SHOWN), None, crops)


def _view_of(
    run: AnyRun,
    graph: Graph,
    index: int,
    found: ChannelSurvey | None,
    trace: SampleTrace | None,
    colour_map: str,
) -> LayerView:
    """Return the layer's pictures, which with a `trace` are its feature maps."""
    layer = graph.structure.layers[index]
    shrinking = graph.structure.groups.get(layer.name)
    filters = shrinking.filters if shrinking else FilterGroup(layer.filters)
    group = filters.worked_out() if layer.units <= MOST_CHANNELS else None
    crops = None
    if found and found.crops and layer.name in found.crops:
        seen = picture_shape(graph) or (1, 1)
        crops = model_pictures.crop_tiles(found.crops[layer.name], found.rows, run.shape, seen)
    if trace:
        maps = trace.maps[layer.name]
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
