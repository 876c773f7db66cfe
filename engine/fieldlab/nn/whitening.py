"""A preconditioner for fine-tuning: each layer steps as if its inputs were uncorrelated.

Without a sparsity term, the curvature of a layer's weights is close to the covariance of its
inputs times the variance of the gradient that reaches each unit (Martens and Grosse's K-FAC, with
its second factor cut to a number).
"""

import numpy as np

from fieldlab.compute.pool import collect, serial_blas
from fieldlab.core.arrays import Floats, Samples, as_floats
from fieldlab.nn.network import Network

WHITENING_SAMPLES = 2000
# Added to each covariance, in units of its mean eigenvalue.
DAMPING = 2.0


class Whitening:
    @serial_blas()
    def __init__(self, network: Network, samples: Samples) -> None:
        self._network = network
        inputs = [as_floats(samples.subset(WHITENING_SAMPLES).rows)]
        for layer in network.layers[:-1]:
            inputs.append(layer.activate(layer.preactivation(inputs[-1])))
        self._means = [x.mean(axis=0) for x in inputs]
        self._inverses = collect(_inverse_covariance, inputs)

    def __call__(self, gradient: Floats) -> Floats:
        step = np.empty_like(gradient)
        by, to = self._network.split(gradient), self._network.split(step)

        def whiten(i: int) -> None:
            (by_weight, by_bias), (weight, bias), mean = by[i], to[i], self._means[i]
            np.matmul(by_weight - np.outer(by_bias, mean), self._inverses[i], out=weight)
            bias[:] = by_bias - weight @ mean

        collect(whiten, range(len(by)))
        return step


def _inverse_covariance(x: Floats) -> Floats:
    centred = x - x.mean(axis=0)
    covariance = centred.T @ centred / np.float32(len(x))
    covariance[np.diag_indices(len(covariance))] += DAMPING * covariance.diagonal().mean() + 1e-4
    return np.asarray(np.linalg.inv(covariance), np.float32)
