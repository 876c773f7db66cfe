"""The one network type: a list of dense layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fieldlab.compute.pool import collect, row_blocks
from fieldlab.core.arrays import Floats, Mask, Rows, as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.nn.activations import ACTIVATIONS
from fieldlab.nn.dead_units import dead_units


@dataclass(frozen=True, eq=False)
class Layer:
    """A dense layer computes activation(x @ weight.T + bias).

    Parameters
    ----------
    weight : ndarray of shape (units, inputs)
        Each row is one unit's filter. It is held as read-only float32.
    bias : ndarray of shape (units,)
        Each unit's bias.
    activation : str, default="sigmoid"
        One of "sigmoid", "linear", "relu", "tanh", "gelu" and "softmax".
    """

    weight: Floats  # outputs × inputs: a row is one unit's filter
    bias: Floats
    activation: str = "sigmoid"

    def __post_init__(self) -> None:
        for name in ("weight", "bias"):
            frozen = np.ascontiguousarray(getattr(self, name), dtype=np.float32).view()
            frozen.flags.writeable = False  # snapshots share their arrays across threads
            object.__setattr__(self, name, frozen)
        if self.activation not in ACTIVATIONS:
            raise FieldlabError(f"There is no activation {self.activation!r}.")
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
        """Apply the activation in place. This uses NumPy, so it never waits for a compiler."""
        ACTIVATIONS[self.activation].apply(z)
        return z


def forward(layers: Sequence[Layer], rows: Rows) -> Floats:
    x = as_floats(rows)
    for layer in layers:
        x = layer.activate(layer.preactivation(x))
    return x


def forward_all(layers: Sequence[Layer], rows: Rows) -> Floats:
    """Pass any number of rows through the layers, using all of the cores."""
    outputs = np.empty((len(rows), layers[-1].units), np.float32)

    def fill(block: slice) -> None:
        outputs[block] = forward(layers, rows[block])

    collect(fill, row_blocks(len(rows), sum(layer.weight.size for layer in layers)))
    return outputs


@dataclass(frozen=True, eq=False)
class Network:
    """A network is a chain of dense layers. Its methods take and give one sample a row.

    Parameters
    ----------
    layers : tuple of Layer
        Each has as many inputs as the one before it has units.
    depth : int, default=1
        How many of the layers are the encoder. The rest are the decoder, or the softmax.
    """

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
    def inputs(self) -> int:
        return self.layers[0].inputs

    @property
    def output_units(self) -> int:
        return self.layers[-1].units

    @property
    def activation_names(self) -> list[str]:
        return [layer.activation for layer in self.layers]

    @property
    def multiply_adds(self) -> int:
        """Return the multiply-adds that one sample takes."""
        return sum(layer.weight.size for layer in self.layers)

    @property
    def negative_share(self) -> float:
        """Return the share of the last layer's squared weight that is in negative weights."""
        weight = self.layers[-1].weight
        return float(np.sum(np.minimum(weight, 0) ** 2) / (np.sum(weight**2) + 1e-30))

    def filters(self, layer: int) -> Floats:
        """Return what each unit of a layer looks for, as units × the network's inputs."""
        return in_pixels(self.layers[layer].weight, self.layers[:layer])

    def flat_units(self, layer: int) -> Mask:
        """Mark the units whose filter is constant, or has vanished."""
        return dead_units(self.layers[layer].weight, None)

    def drawings(self, layer: int) -> Floats:
        """Return what each unit of a layer adds to the output, as units × outputs."""
        drawn: Floats = self.layers[layer + 1].weight.T
        for above in self.layers[layer + 2 :]:
            drawn = drawn @ above.weight.T
        return drawn

    def activations(self, layer: int, rows: Rows) -> Floats:
        """Return a layer's activations, as samples × units."""
        return forward(self.layers[: layer + 1], rows)

    def outputs_from(self, layer: int, activations: Floats) -> Floats:
        """Return the outputs that follow from these activations of a layer."""
        return forward(self.layers[layer + 1 :], activations)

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
        """Return the number of units in each layer of the encoder."""
        return [layer.units for layer in self.encoder]

    @property
    def shapes(self) -> list[tuple[int, int, str]]:
        return [(layer.inputs, layer.units, layer.activation) for layer in self.layers]

    @property
    def parameters(self) -> int:
        return sum(layer.weight.size + layer.units for layer in self.layers)

    def encode(self, rows: Rows) -> Floats:
        """Return the codes of samples × inputs, as samples × code units."""
        return forward(self.encoder, rows)

    def decode(self, codes: Floats) -> Floats:
        """Return the outputs for samples × code units, as samples × outputs."""
        return forward(self.decoder, codes)

    def outputs(self, rows: Rows) -> Floats:
        """Return an autoencoder's reconstructions, or a classifier's probabilities."""
        return forward(self.layers, rows)

    def vector(self) -> Floats:
        """Return every parameter in one vector, for the optimiser."""
        return np.concatenate([a.ravel() for x in self.layers for a in (x.weight, x.bias)])

    def split(self, vector: Floats) -> list[tuple[Floats, Floats]]:
        """Return each layer's (weight, bias) as views of a vector like `vector()`."""
        parts = []
        start = 0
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
    """Return deep filters as images. Each is the weighted sum of the filters below it."""
    for layer in reversed(below):
        filters = filters @ layer.weight
    return filters
