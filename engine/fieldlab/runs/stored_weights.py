"""A file of weights as it was, so that any layer can be explored and the layout written back."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Array


@dataclass(frozen=True)
class StoredLayer:
    name: str
    weight: str  # the names of its arrays
    bias: str | None
    inputs_first: bool  # as scikit-learn and Keras store a layer


@dataclass(frozen=True, eq=False)
class StoredWeights:
    arrays: dict[str, Array]
    layers: tuple[StoredLayer, ...]  # in running order, as far as that can be told

    def weight(self, layer: StoredLayer) -> Array:
        """Return outputs × inputs (× a kernel's height × width), whichever way it is stored."""
        return np.transpose(self.arrays[layer.weight], self.axes(layer))

    def axes(self, layer: StoredLayer) -> tuple[int, ...]:
        count = self.arrays[layer.weight].ndim
        if not layer.inputs_first:
            return tuple(range(count))
        return (count - 1, count - 2, *range(count - 2))
