"""An ONNX model's layers as pictures: kernels, exciting crops, and each layer's share of work."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from fieldlab.core.arrays import Floats, Rows
from fieldlab.core.control import checkpoint
from fieldlab.data.pixels import square_shape
from fieldlab.data.source import DataSource
from fieldlab.figures import mosaic
from fieldlab.figures.kernels import as_rows, picture_order
from fieldlab.figures.panels import Bars
from fieldlab.graphs.looking.pictures import Crops
from fieldlab.graphs.reading.structure import Sizes, Structure
from fieldlab.graphs.running.feeding import picture_shape
from fieldlab.graphs.running.graph import Graph

CROP_SIDE = 32
MOST_PIXELS = 6_000_000  # in all of a layer's tiles


def kernels(graph: Graph, index: int, data: DataSource | None) -> tuple[Floats, tuple[int, ...]]:
    """Return a row for each of a layer's filters, and the shape in which to draw it."""
    layer = graph.structure.layers[index]
    weights = layer.weights
    inputs = math.prod(graph.sample_shape)
    shape = None
    if index == 0 and layer.filter_shape == (inputs,):  # a dense layer that sees the whole sample
        if graph.input.layout == "channels first":
            weights = weights.reshape(layer.units, *graph.sample_shape)
        elif data and math.prod(data.shape) == inputs:
            shape = data.shape
        else:
            shape = picture_shape(graph) or square_shape(inputs)
    rows = as_rows(weights)
    shape = shape or picture_order(weights.shape[1:])[1] or (rows.shape[1],)
    return rows, shape if rows.size <= MOST_PIXELS else (rows.shape[1],)


def crop_tiles(
    crops: Crops, rows: Rows, shape: tuple[int, ...], model_shape: tuple[int, ...]
) -> mosaic.Pixels:
    """Return filters × crops × height × width × RGB. The model saw the `rows` at its own size."""
    filters, top = crops.samples.shape
    side = min(CROP_SIDE, max(8, math.isqrt(MOST_PIXELS // (filters * top))))
    scale = np.tile(np.divide(shape[:2], model_shape[:2]), 2)
    tiles = np.empty((filters, top, side, side, 3), np.uint8)
    for sample in np.unique(crops.samples):
        checkpoint()
        picture = Image.fromarray(mosaic.sample_tiles(rows[sample : sample + 1], shape)[0])
        for unit, rank in np.argwhere(crops.samples == sample):
            upper, left, lower, right = np.minimum(crops.boxes[unit, rank] * scale, shape[:2] * 2)
            box = left, upper, right, lower
            crop = picture.resize((side, side), Image.Resampling.HAMMING, box)
            tiles[unit, rank] = np.asarray(crop)
    return tiles


def in_fours(crops: mosaic.Pixels) -> mosaic.Pixels:
    """Return each filter's four best crops as one tile."""
    four = crops[:, np.arange(4) % crops.shape[1]]
    return np.stack([mosaic.sheet(own, 2, background=128)[:-1, :-1] for own in four])


def work_panel(structure: Structure, sizes: Sizes) -> Bars:
    left = structure.units_left(sizes)
    names = [f"{layer.name}: {left[layer.name]}/{layer.units}" for layer in structure.layers]
    sets: dict[str, Sequence[float]] = {
        when: [100 * share for share in structure.shares(own).values()]
        for when, own in (("before", {}), ("after", sizes))
    }
    return Bars(names, sets, "multiply-adds, % of the whole model's")
