"""A preconditioner for fine-tuning: each layer steps as if its inputs were uncorrelated.

Without a sparsity term, the curvature of a layer's weights is close to the covariance of its
inputs times the variance of the gradient that reaches each unit (Martens and Grosse's K-FAC, with
its second factor cut to a number).
"""

from collections.abc import Callable

import numpy as np

from fieldlab.compute.pool import collect, product, serial_blas
from fieldlab.core.arrays import Floats, Samples, as_floats
from fieldlab.core.control import checkpoint
from fieldlab.nn.network import Network

WHITENING_SAMPLES = 2000
FEW_INPUTS = 1024  # their covariance is quick to invert, however few the samples are
# Added to each covariance, in units of its mean eigenvalue.
DAMPING = 2.0
# The rough whitening, which has to be cheap enough for every small batch.
ROUGH_SAMPLES = 1000
ROUGH_DIRECTIONS = 32
ROUGH_DAMPING = 10.0

# (rows, out): writes the rows, times the inverse of a damped covariance, into `out`.
_Inverse = Callable[[Floats, Floats], object]


class Whitening:
    @serial_blas()
    def __init__(self, network: Network, samples: Samples) -> None:
        self._network = network
        inputs = _inputs_of_layers(network, samples.subset(WHITENING_SAMPLES))
        self._means = [x.mean(axis=0) for x in inputs]
        self._inverses = [_inverse_covariance(x) for x in inputs]

    def __call__(self, gradient: Floats) -> Floats:
        step = np.empty_like(gradient)
        by = self._network.split(gradient)
        to = self._network.split(step)

        def whiten(i: int) -> None:
            by_weight, by_bias = by[i]
            weight, bias = to[i]
            mean = self._means[i]
            self._inverses[i](by_weight - np.outer(by_bias, mean), weight)
            bias[:] = by_bias - weight @ mean

        collect(whiten, range(len(by)))
        return step


class RoughWhitening:
    """These coordinates centre each layer's inputs, and shrink their strongest directions.

    An optimiser takes the gradient into these coordinates, and brings its step back out of them.
    """

    @serial_blas()
    def __init__(self, network: Network, samples: Samples) -> None:
        self._network = network
        inputs = _inputs_of_layers(network, samples.subset(ROUGH_SAMPLES))
        self._means = [x.mean(axis=0) for x in inputs]
        self._directions = collect(_directions_to_shrink, inputs)

    def whiten_gradient(self, gradient: Floats) -> None:
        """Take a gradient into the whitened coordinates, in place."""
        for i, (weight, bias) in enumerate(self._network.split(gradient)):
            weight -= np.outer(bias, self._means[i])
            self._shrink(i, weight)

    def restore_step(self, step: Floats) -> None:
        """Bring a step back out of the whitened coordinates, in place."""
        for i, (weight, bias) in enumerate(self._network.split(step)):
            self._shrink(i, weight)
            bias -= weight @ self._means[i]

    def _shrink(self, layer: int, weight: Floats) -> None:
        directions = self._directions[layer]
        weight -= (weight @ directions) @ directions.T


def _inputs_of_layers(network: Network, samples: Samples) -> list[Floats]:
    inputs = [as_floats(samples.rows)]
    for layer in network.layers[:-1]:
        inputs.append(layer.activate(layer.preactivation(inputs[-1])))
    return inputs


def _directions_to_shrink(x: Floats) -> Floats:
    """Return the strongest principal axes as columns. A squared length is the share to take off."""
    centred = x - x.mean(axis=0)
    axes = np.random.default_rng(0).standard_normal((x.shape[1], ROUGH_DIRECTIONS), np.float32)
    for _ in range(2):  # power iteration
        axes = np.linalg.qr(centred.T @ (centred @ axes)).Q
    along = centred @ axes
    variances, turn = np.linalg.eigh(along.T @ along / len(x))
    damping = ROUGH_DAMPING * np.mean(centred**2) + 1e-8
    kept = np.sqrt(damping / (np.maximum(variances, 0) + damping))
    return np.asarray(axes @ turn * np.sqrt(1 - kept), np.float32)


def _inverse_covariance(x: Floats) -> _Inverse:
    """Invert inputs × inputs or, where that is large and they are fewer, samples × samples."""
    checkpoint()
    centred = x - x.mean(axis=0)
    if x.shape[1] > max(len(x), FEW_INPUTS):
        return _inverse_through_samples(centred)
    covariance = centred.T @ centred / np.float32(len(x))
    covariance[np.diag_indices(len(covariance))] += _damping(covariance.diagonal().mean())
    inverse = np.asarray(np.linalg.inv(covariance), np.float32)
    return lambda rows, out: np.matmul(rows, inverse, out=out)


def _inverse_through_samples(centred: Floats) -> _Inverse:
    """Use Woodbury's identity: (δI + XᵀX/n)⁻¹ = (I − Xᵀ(nδI + XXᵀ)⁻¹X) / δ, for n samples X."""
    gram = product(centred, centred.T)
    damping = _damping(gram.trace() / centred.size)
    gram[np.diag_indices(len(gram))] += len(centred) * damping
    inverse = np.asarray(np.linalg.inv(gram), np.float32)

    def apply(rows: Floats, out: Floats) -> None:
        np.matmul(rows @ centred.T @ inverse, centred, out=out)
        np.subtract(rows, out, out=out)
        out /= damping

    return apply


def _damping(mean_variance: np.float32) -> np.float32:
    return DAMPING * mean_variance + 1e-4
