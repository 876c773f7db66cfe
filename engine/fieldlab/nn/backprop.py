"""The one backpropagation: an objective and its gradient, block by block across the cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any

import numpy as np

from fieldlab.compute import kernels
from fieldlab.compute.pool import collect, row_blocks, serial_blas, spread
from fieldlab.compute.skip_zeros import SparseRows, pays
from fieldlab.core.arrays import Doubles, Floats, Rows, Samples, as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.nn.activations import ACTIVATIONS
from fieldlab.nn.loss import Loss, kl_sparsity
from fieldlab.nn.network import Layer, Network

LEAST_ROWS_TO_SKIP_ZEROS = 500
MOST_KEPT_AS_FLOATS = 10_000_000  # more bytes than this are converted block by block
FITS: dict[str, Callable[..., tuple[float, float]]] = {
    "squared": kernels.squared_loss,
    "cross_entropy": kernels.cross_entropy_loss,
    "softmax": kernels.softmax_loss,
}


@dataclass(eq=False)
class Evaluation:
    """An evaluation holds the objective and its gradient at one vector of parameters."""

    vector: Floats  # the parameters, as `Network.vector`
    gradient: Floats
    objective: float
    error: float  # for a classifier, the share of mistakes
    sparsity: float = 0.0


class _Block:
    """A block holds some samples, and does the two products that take them as they are stored."""

    def __init__(self, samples: Samples, where: slice, classified: bool, skips_zeros: bool) -> None:
        self.where = where
        self._skips_zeros = skips_zeros
        self.rows = np.ascontiguousarray(samples.rows[where])
        labels = samples.labels if classified else None
        self.target = self.rows if labels is None else labels[where].astype(np.int64)
        self._by_sample: SparseRows | None = None  # listed on the pool, when first wanted
        self._by_pixel: SparseRows | None = None

    def through(self, weight: Floats, out: Floats) -> None:
        if self._skips_zeros:
            self._by_sample = self._by_sample or SparseRows(self.rows)
            self._by_sample.times(weight.T, out)
        else:
            np.matmul(as_floats(self.rows), weight.T, out=out)

    def gradient(self, delta: Floats, out: Floats) -> None:
        if self._skips_zeros:
            self._by_pixel = self._by_pixel or SparseRows(self.rows.T)
            self._by_pixel.times(delta, out.T)
        else:
            np.matmul(delta.T, as_floats(self.rows), out=out)


def skips_zeros(rows: Rows, units: int) -> bool:
    if rows.dtype != np.uint8 or len(rows) < LEAST_ROWS_TO_SKIP_ZEROS:
        return False
    some = rows[:: len(rows) // 200]
    return pays(np.count_nonzero(some) / some.size, units)


class Objective:
    """This is `loss` on `samples`, as a function of the parameters of a network like `template`."""

    def __init__(self, template: Network, samples: Samples, loss: Loss) -> None:
        self._template = template
        self._loss = loss
        self._count = len(samples)
        self.mask_seed: Sequence[int] = (0,)
        skips = skips_zeros(samples.rows, template.layers[0].units)
        if not skips and samples.rows.size <= MOST_KEPT_AS_FLOATS:
            samples = replace(samples, rows=as_floats(samples.rows))
        self._blocks = [
            _Block(samples, where, template.classifies, skips)
            for where in row_blocks(len(samples), template.parameters)
        ]
        # The sparsity term needs every sample's code before any gradient, so codes are kept.
        kept = template.sizes if loss.sparsity_target else []
        self._codes = [np.empty((len(samples), units), np.float32) for units in kept]

    @np.errstate(all="ignore")  # a step too far is the line search's business
    @serial_blas()
    def __call__(self, vector: Floats) -> Evaluation:
        network = self._template.with_vector(vector)
        loss = self._loss
        count = self._count
        pull = np.zeros(network.decoder[0].inputs, np.float32)
        sparsity = 0.0
        if loss.sparsity_target:
            sums = collect(lambda block: self._encode(network, block), self._blocks)
            sparsity, slope = kl_sparsity(
                loss.sparsity_target, np.sum(sums, 0) / count, loss.members
            )
            pull[:] = loss.sparsity_weight * slope

        total = Evaluation(vector, np.zeros_like(vector), 0.0, 0.0, sparsity)

        def add(part: Evaluation) -> None:
            kernels.add_scaled(total.gradient, part.gradient, 1 / count)
            total.objective += part.objective / count
            total.error += part.error / count

        spread(lambda block: self._sums(network, vector, pull, block), self._blocks, add)
        total.objective += loss.sparsity_weight * sparsity
        if loss.penalty:
            parts = network.split(total.gradient)
            for i, (weight, _) in enumerate(parts):
                value, gradient = loss.penalty_of(i, network.layers[i].weight)
                total.objective += value
                weight += gradient
        return total

    def error(self, network: Network) -> float:
        """Return the network's mean error, with no gradient and no dropout."""

        @np.errstate(all="ignore")
        def of_block(block: _Block) -> float:
            last = network.layers[-1]
            z = _weighted(last, block, _forward(network.layers[:-1], block)[-1])
            return FITS[self._loss.fit](z, last.bias, block.target, np.empty_like(last.bias))[1]

        return sum(collect(of_block, self._blocks)) / self._count

    @np.errstate(all="ignore")
    def _encode(self, network: Network, block: _Block) -> Doubles:
        _forward(network.encoder, block, [codes[block.where] for codes in self._codes])
        sums = np.zeros(network.sizes[-1])
        kernels.add_column_sums(self._codes[-1][block.where], sums)
        return sums

    @np.errstate(all="ignore")
    def _sums(self, network: Network, vector: Floats, pull: Floats, block: _Block) -> Evaluation:
        """Return one block's summed loss, error and gradient.

        h[i] is what layer i gives, and fed[i] is what the next layer gets of that after dropout.
        """
        layers = network.layers
        code = network.depth - 1
        mask = self._mask(block.where, network.decoder[0].inputs)
        h = [codes[block.where] for codes in self._codes]
        h += _forward(layers[len(h) : code + 1], block, below=h[-1] if h else None)[1:]
        fed = list(h)
        if mask is not None:
            fed[code] = h[code] * mask
        above = _forward(layers[code + 1 : -1], block, below=fed[-1] if fed else None)
        h += above[1:]
        fed += above[1:]

        gradient = np.empty_like(vector)
        parts = network.split(gradient)
        delta = _weighted(layers[-1], block, above[-1])
        fit, error = FITS[self._loss.fit](delta, layers[-1].bias, block.target, parts[-1][1])
        for i in reversed(range(len(h))):
            np.matmul(delta.T, fed[i], out=parts[i + 1][0])
            delta = delta @ layers[i + 1].weight
            if mask is not None and i == code:
                delta *= mask
            extra = pull if i == code else np.zeros(layers[i].units, np.float32)
            _backward(layers[i], delta, h[i], extra, bias_gradient=parts[i][1])
        block.gradient(delta, out=parts[0][0])
        return Evaluation(vector, gradient, fit, error)

    def _mask(self, block: slice, units: int) -> Floats | None:
        """Return the same dropout mask at every call, as a line search needs.

        The units that are kept are scaled up.
        """
        if not (dropout := self._loss.dropout):
            return None
        random = np.random.default_rng([*self.mask_seed, block.start])
        kept = random.random((block.stop - block.start, units), np.float32) >= dropout
        return kept * np.float32(1 / (1 - dropout))


def _weighted(
    layer: Layer, block: _Block, below: Floats | None, out: Floats | None = None
) -> Floats:
    """Return a layer's pre-activations without its bias. If `below` is None, use the samples."""
    z = np.empty((len(block.rows), layer.units), np.float32) if out is None else out
    if below is None:
        block.through(layer.weight, z)
    else:
        np.matmul(below, layer.weight.T, out=z)
    return z


def _forward(
    layers: Sequence[Layer], block: _Block, outs: Sequence[Floats] = (), below: Any = None
) -> list[Any]:
    """Return `below`, which is None for the samples, and then each layer's activations."""
    h = [below]
    for layer, out in zip_longest(layers, outs):
        z = _weighted(layer, block, h[-1], out)
        if ACTIVATIONS[layer.activation].is_fused:
            kernels.activate(z, layer.bias, layer.activation == "sigmoid")
        else:
            z += layer.bias
            layer.activate(z)
        h.append(z)
    return h


def _backward(layer: Layer, delta: Floats, h: Floats, pull: Floats, bias_gradient: Floats) -> None:
    """Replace delta by (delta + pull)·h′, the gradient with respect to the pre-activations."""
    activation = ACTIVATIONS[layer.activation]
    if activation.is_fused:
        kernels.backward(delta, h, pull, layer.activation == "sigmoid", bias_gradient)
    elif activation.slope:
        delta += pull
        delta *= activation.slope(h)
        delta.sum(axis=0, out=bias_gradient)
    else:
        raise FieldlabError(f"Hidden {activation.label} units cannot be trained here.")
