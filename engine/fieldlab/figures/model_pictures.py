"""An ONNX model's layers as pictures: exciting crops, and each layer's share of work."""

from collections.abc import Sequence

import numpy as np

from fieldlab.figures import mosaic
from fieldlab.figures.panels import Bars
from fieldlab.graphs.reading.structure import Sizes, Structure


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
