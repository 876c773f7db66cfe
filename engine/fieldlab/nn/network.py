"""The one network type: a list of dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from fieldlab.compute.pool import collect, row_blocks
from fieldlab.core.arrays import Floats, Rows, as_floats
from fieldlab.core.errors import FieldlabError

Activation = Literal["sigmoid", "linear", "softmax", "relu", "tanh"]


@dataclass(frozen=True, eq=False)
class Layer:
    weight: Floats  # outputs × inputs: a row is one unit's filter
    bias: Floats
    activation: Activation = "sigmoid"

    def __post_init__(self) -> None:
        for name in ("weight", "bias"):
            frozen = np.ascontiguousarray(getattr(self, name), dtype=np.float32).view()
            frozen.flags.writeable = False  # snapshots share their arrays across threads
            object.__setattr__(self, name, frozen)
        if self.weight.ndim != 2 or not self.weight.size or self.bias.shape != (self.units,):
            raise FieldlabError(
                f"Weights of shape {self.weight.shape} and biases of shape {self.bias.shape} "
                "do not make a layer."
            )

    @property
    def units(self) -> int:
        return len(self.weight)

    @property
    def inputs(self) -> int:
        return int(self.weight.shape[1])

    def preactivation(self, x: Floats) -> Floats:
        z: Floats = x @ self.weight.T
        z += self.bias
        return z

    def activate(self, z: Floats) -> Floats:
        """In place, and in NumPy: looking at a network never waits for a compiler."""
        if self.activation == "sigmoid":
            np.clip(z, -20, 20, out=z)  # as in the kernels
            np.exp(np.negative(z, out=z), out=z)
            z += 1
            np.reciprocal(z, out=z)
        elif self.activation == "softmax":
            z -= z.max(axis=1, keepdims=True)
            np.exp(np.maximum(z, -20, out=z), out=z)
            z /= z.sum(axis=1, keepdims=True)
        elif self.activation == "relu":
            np.maximum(z, 0, out=z)
        elif self.activation == "tanh":
            np.tanh(z, out=z)
        return z


def forward(layers: Sequence[Layer], rows: Rows) -> Floats:
    x = as_floats(rows)
    for layer in layers:
        x = layer.activate(layer.preactivation(x))
    return x


def forward_all(layers: Sequence[Layer], rows: Rows) -> Floats:
    """`forward` on any number of rows, across the cores."""
    outputs = np.empty((len(rows), layers[-1].units), np.float32)

    def fill(block: slice) -> None:
        outputs[block] = forward(layers, rows[block])

    collect(fill, row_blocks(len(rows), sum(layer.weight.size for layer in layers)))
    return outputs


@dataclass(frozen=True, eq=False)
class Network:
    layers: tuple[Layer, ...]
    depth: int = 1  # how many of the layers are the encoder's

    def __post_init__(self) -> None:
        chained = all(a.units == b.inputs for a, b in pairwise(self.layers))
        if not (chained and self.layers) or not 0 <= self.depth <= len(self.layers):
            raise FieldlabError("The layers of the network do not fit together.")

    @property
    def encoder(self) -> tuple[Layer, ...]:
        return self.layers[: self.depth]

    @property
    def decoder(self) -> tuple[Layer, ...]:
        return self.layers[self.depth :]

    @property
    def classifies(self) -> bool:
        return self.layers[-1].activation == "softmax"

    @property
    def reconstructs(self) -> bool:
        return (
            bool(self.decoder)
            and not self.classifies
            and self.layers[-1].units == self.layers[0].inputs
        )

    @property
    def sizes(self) -> list[int]:
        """The encoder's units, layer by layer."""
        return [layer.units for layer in self.encoder]

    @property
    def shapes(self) -> list[tuple[int, int, Activation]]:
        return [(layer.inputs, layer.units, layer.activation) for layer in self.layers]

    @property
    def parameters(self) -> int:
        return sum(layer.weight.size + layer.units for layer in self.layers)

    def encode(self, rows: Rows) -> Floats:
        return forward(self.encoder, rows)

    def decode(self, codes: Floats) -> Floats:
        return forward(self.decoder, codes)

    def outputs(self, rows: Rows) -> Floats:
        """An autoencoder's reconstructions, or a classifier's probabilities."""
        return forward(self.layers, rows)

    def vector(self) -> Floats:
        """Every parameter in one row, for the optimiser."""
        return np.concatenate([a.ravel() for x in self.layers for a in (x.weight, x.bias)])

    def split(self, vector: Floats) -> list[tuple[Floats, Floats]]:
        """Views of a row like `vector()`, as each layer's (weight, bias)."""
        parts, start = [], 0
        for layer in self.layers:
            middle = start + layer.weight.size
            end = middle + layer.units
            parts.append((vector[start:middle].reshape(layer.weight.shape), vector[middle:end]))
            start = end
        return parts

    def with_vector(self, vector: Floats) -> "Network":
        pairs = zip(self.layers, self.split(vector), strict=True)
        return replace(self, layers=tuple(Layer(w, b, x.activation) for x, (w, b) in pairs))


def in_pixels(filters: Floats, below: Sequence[Layer]) -> Floats:
    """Deep filters as images: each is the weighted sum of the filters below it."""
    for layer in reversed(below):
        filters = filters @ layer.weight
    return filters
