"""An ONNX model's layers as pictures: exciting crops, and each layer's share of work."""

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from fieldlab.core.arrays import Rows
from fieldlab.core.control import checkpoint
from fieldlab.figures import mosaic
from fieldlab.figures.panels import Bars
from fieldlab.graphs.looking.pictures import MOST_PIXELS, Crops
from fieldlab.graphs.reading.structure import Sizes, Structure

CROP_SIDE = 32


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
