"""The one backpropagation: an objective and its gradient, block by block across the cores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fieldlab import kernels
from fieldlab.arrays import Doubles, Floats, Rows, Samples, as_floats
from fieldlab.loss import Loss, kl_sparsity
from fieldlab.network import Network
from fieldlab.parallel import collect, row_blocks, serial_blas, spread
from fieldlab.sparse_product import pays, sparse_product

FITS = {
    "squared": kernels.squared_loss,
    "cross_entropy": kernels.cross_entropy_loss,
    "softmax": kernels.softmax_loss,
}


@dataclass(eq=False)
class Evaluation:
    vector: Floats  # the parameters, as `Network.vector`
    gradient: Floats
    objective: float
    error: float  # for a classifier, the share of mistakes
    sparsity: float = 0.0


class Objective:
    """`loss` on `samples`, as a function of the parameters of a network shaped like `template`."""

    def __init__(
        self, template: Network, samples: Samples, loss: Loss, mask_seed: Sequence[int] = (0,)
    ) -> None:
        self._template, self._loss, self._mask_seed = template, loss, mask_seed
        self._rows = rows = samples.rows
        self._labels = samples.labels if template.classifies else None
        self._blocks = row_blocks(len(rows), template.parameters)
        # When zeros are skipped, the first layer's weights and gradient are held inputs × units.
        self._skips_zeros = len(template.layers) > 1 and pays(samples, template.layers[0].units)
        self._first_transposed = np.zeros((0, 0), np.float32)
        # The sparsity term needs every sample's code before any gradient, so codes are kept.
        kept = template.sizes if loss.sparsity_target else []
        self._codes = [np.empty((len(rows), units), np.float32) for units in kept]

    @np.errstate(all="ignore")  # a step too far is the line search's business
    @serial_blas()
    def __call__(self, vector: Floats) -> Evaluation:
        network, loss = self._template.with_vector(vector), self._loss
        if self._skips_zeros:
            self._first_transposed = np.ascontiguousarray(network.layers[0].weight.T)
        pull, sparsity = np.zeros(network.decoder[0].inputs, np.float32), 0.0
        if loss.sparsity_target:
            sums = collect(lambda block: self._encode(network, block), self._blocks)
            sparsity, slope = kl_sparsity(loss.sparsity_target, np.sum(sums, 0) / len(self._rows))
            pull[:] = loss.sparsity_weight * slope

        total = Evaluation(vector, np.zeros_like(vector), 0.0, 0.0, sparsity)

        def add(part: Evaluation) -> None:
            total.gradient += part.gradient
            total.objective += part.objective / len(self._rows)
            total.error += part.error / len(self._rows)

        spread(lambda block: self._block(network, vector, pull, block), self._blocks, add)
        total.gradient *= np.float32(1 / len(self._rows))
        if self._skips_zeros:
            first = network.split(total.gradient)[0][0]
            first[:] = first.reshape(self._first_transposed.shape).T.copy()
        total.objective += loss.sparsity_weight * sparsity
        if loss.penalty:
            for layer, (weight, _) in zip(
                network.layers, network.split(total.gradient), strict=True
            ):
                value, gradient = loss.penalty(layer.weight)
                total.objective += value
                weight += gradient
        return total

    @np.errstate(all="ignore")
    def _encode(self, network: Network, block: slice) -> Doubles:
        h = self._rows[block]
        for i, codes in enumerate(self._codes):
            h = self._apply(network, i, h, out=codes[block])
        sums = np.zeros(h.shape[1])
        kernels.add_column_sums(h, sums)
        return sums

    @np.errstate(all="ignore")
    def _block(self, network: Network, vector: Floats, pull: Floats, block: slice) -> Evaluation:
        """One block's sums. h[i] is what lies below layer i, and fed[i] what it gets of that."""
        layers, code = network.layers, network.depth
        skipped = self._skips_zeros and self._labels is not None  # then floats are never needed
        x = self._rows[block] if skipped else as_floats(self._rows[block])
        mask = self._mask(block, layers[code].inputs)
        h, fed = [x], [x]
        for i in range(len(layers) - 1):
            below = self._rows[block] if i == 0 and self._skips_zeros else fed[i]
            known = i < len(self._codes)
            h.append(self._codes[i][block] if known else self._apply(network, i, below))
            fed.append(h[-1] * mask if mask is not None and i + 1 == code else h[-1])

        gradient = np.empty_like(vector)
        parts = network.split(gradient)
        delta = fed[-1] @ layers[-1].weight.T
        target = x if self._labels is None else self._labels[block, None].astype(np.float32)
        fit, error = FITS[self._loss.fit](delta, layers[-1].bias, target, parts[-1][1])
        for i in range(len(layers) - 1, 0, -1):
            np.matmul(delta.T, fed[i], out=parts[i][0])
            delta = delta @ layers[i].weight
            if mask is not None and i == code:
                delta *= mask
            extra = pull if i == code else np.zeros(layers[i].inputs, np.float32)
            squash = layers[i - 1].activation == "sigmoid"
            kernels.backward(delta, h[i], extra, squash, parts[i - 1][1])
        if self._skips_zeros:
            sparse_product(self._rows[block].T, delta, parts[0][0].reshape(x.shape[1], -1))
        else:
            np.matmul(delta.T, x, out=parts[0][0])
        return Evaluation(vector, gradient, fit, error)

    def _mask(self, block: slice, units: int) -> Floats | None:
        """The same mask at every call, as a line search needs. Survivors are scaled up."""
        if not (dropout := self._loss.dropout):
            return None
        random = np.random.default_rng([*self._mask_seed, block.start])
        kept = random.random((block.stop - block.start, units), np.float32) >= dropout
        return kept * np.float32(1 / (1 - dropout))

    def _apply(self, network: Network, i: int, below: Rows, out: Floats | None = None) -> Floats:
        layer = network.layers[i]
        z = np.empty((len(below), layer.units), np.float32) if out is None else out
        if i == 0 and self._skips_zeros:
            sparse_product(below, self._first_transposed, z)
        else:
            np.matmul(as_floats(below), layer.weight.T, out=z)
        kernels.activate(z, layer.bias, layer.activation == "sigmoid")
        return z
