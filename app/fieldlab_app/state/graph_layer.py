"""One layer of an ONNX model, and the work behind its pictures."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Floats
from fieldlab.figures import model_pictures, mosaic
from fieldlab.figures.looking import as_tiles, map_tiles
from fieldlab.graphs.looking.crops import strongest_crops
from fieldlab.graphs.looking.explaining import Explanation
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab.graphs.looking.pictures import MOST_PIXELS, kernel_pictures
from fieldlab.graphs.reading.groups import MOST_CHANNELS
from fieldlab.graphs.running.graph import Graph
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.ideal_gallery import IdealGallery
from fieldlab_app.state.layer import LayerModel, Pictures

CROP_SIDE = 64
OVERLAY_SIDE = 112


@dataclass(frozen=True, eq=False)
class LayerView:
    """A view holds the filters of one layer as tiles of one kind."""

    group: FilterGroup | None  # None for a layer too wide to compare
    kind: str  # "ideal", "weights", "crops", "maps" or "overlay"
    pictures: Pictures | None  # None for ideal pictures, which the gallery holds
    peak: float | None = None  # the activation at the end of the maps' colour scale


class GraphLayer(LayerModel):
    """A layer of an ONNX model."""

    def __init__(self, index: int, subject: Callable[[], object]) -> None:
        super().__init__(index)
        self.view = BackgroundValue(_view_of, subject)

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self.view]

    def follow(
        self,
        model: InspectedModel,
        graph: Graph,
        kind: str,
        explanation: Explanation | None,
        gallery: IdealGallery,
        colour_map: str,
    ) -> None:
        """Ask for tiles of this kind. `graph` is the model's, with the chosen similarity."""
        layer = graph.structure.layers[self.index]
        self.view.want(model, graph, self.index, kind, explanation, colour_map, interrupt=True)
        view = self.view.value
        self.group = view.group if view else None
        self.order = self.group.tree.order if self.group else None
        if view is None or view.pictures:
            self.pictures = view.pictures if view else None
            return
        tiles = gallery.sheet(layer.name, layer.units)
        if not (self.pictures and self.pictures.tiles is tiles):
            self.pictures = Pictures(layer.filters, tiles, (), colour_map)


def _view_of(
    model: InspectedModel,
    graph: Graph,
    index: int,
    kind: str,
    explanation: Explanation | None,
    colour_map: str,
) -> LayerView:
    layer = graph.structure.layers[index]
    group = layer.filter_group.worked_out() if layer.units <= MOST_CHANNELS else None
    if kind == "ideal":
        return LayerView(group, kind, None)
    if kind == "weights":
        rows, shape = kernel_pictures(graph, index, model.run.data)
        tiles = mosaic.filter_tiles(rows, shape, colour_map)
        return LayerView(group, kind, Pictures(rows, tiles, shape, colour_map))
    peak = None
    if explanation:
        maps = explanation.maps[layer.name]
        side = min(OVERLAY_SIDE, math.isqrt(MOST_PIXELS // layer.units))
        tiles = map_tiles(maps, _reduced(explanation.picture, side) if kind == "overlay" else None)
        is_trace = maps[0].size > 1 and maps[0].size == max(maps.shape[1:])
        peak = None if is_trace else float(np.abs(maps).max())
    else:
        tiles = _crop_tiles(model, index)
    return LayerView(group, kind, Pictures(layer.filters, tiles, (), colour_map), peak)


def _crop_tiles(model: InspectedModel, index: int) -> mosaic.Pixels:
    """Return each filter's four strongest crops as one tile, or its strongest signal."""
    units = list(range(model.layer(index).units))
    if model.shape[0] == 1:
        return as_tiles(strongest_crops(model, index, units, 1)[:, 0])
    side = min(CROP_SIDE, math.isqrt(MOST_PIXELS // (4 * len(units))))
    crops = strongest_crops(model, index, units, 4, side)
    return model_pictures.in_fours(np.stack([as_tiles(own) for own in crops]))


def _reduced(picture: Floats, side: int) -> Floats:
    """Return the picture in grey, at most `side` pixels each way. A signal stays as it is."""
    if len(picture) == 1:
        return picture
    grey = Image.fromarray(picture.mean(axis=2, dtype=np.float32))
    grey.thumbnail((side, side))
    return np.array(grey)[..., None]
