"""The fast optimiser's change of coordinates, as a preconditioner for L-BFGS.

In w·x + b every change of w also moves the unit's mean input, which the bias must undo. In
w·(x − c) + b′ it does not. The objective is the same function either way.
"""

import numpy as np

from fieldlab.compute.kernels import centred_step
from fieldlab.compute.pool import collect, row_blocks, serial_blas
from fieldlab.core.arrays import Floats, Samples, as_floats
from fieldlab.nn.loss import Loss
from fieldlab.nn.network import Network, forward_all

CENTRING_SAMPLES = 500
# A sparse code varies less than pixels do, so the decoder's weights need longer steps.
DECODER_GAIN = 3.0


def relative_spread(x: Floats) -> Floats:
    """Return each input's standard deviation, divided by the largest one."""
    spread = x.std(axis=0)
    return np.asarray(spread / max(float(spread.max()), 1e-6), np.float32)


def _sensitive_centres(x: Floats, h: Floats) -> Floats:
    """Return, for each unit, the mean of the inputs that it is sensitive to.

    Centred there, its weights leave its mean activation alone, and so avoid the stiff KL term.
    """

    def of_units(units: slice) -> Floats:
        slope = h[:, units] * (1 - h[:, units]) + np.float32(1e-9)
        return np.asarray((slope / slope.sum(axis=0)).T @ x)

    return np.concatenate(collect(of_units, row_blocks(h.shape[1], x.size)))


class Centring:
    @serial_blas()
    def __init__(self, network: Network, samples: Samples, loss: Loss, nonnegative: bool) -> None:
        self._network = network
        self._centres: list[Floats] = []
        self._gains = [np.ones(layer.inputs, np.float32) for layer in network.layers]
        x = as_floats(samples.subset(CENTRING_SAMPLES).rows)
        if nonnegative:
            # Nothing penalises positive noise, so rarely lit pixels must not be given any.
            self._gains[0] = np.maximum(relative_spread(x), np.float32(0.01))
        for i, layer in enumerate(network.layers):
            self._centres.append(x.mean(axis=0, keepdims=True))
            if layer is network.layers[-1]:
                break
            h = forward_all([layer], x)
            if loss.sparsity_target and i + 1 == network.depth:
                self._centres[i] = _sensitive_centres(x, h)
                self._gains[i + 1] *= DECODER_GAIN
            x = h

    def __call__(self, gradient: Floats) -> Floats:
        step = np.empty_like(gradient)
        parts = self._network.split(gradient), self._network.split(step), self._centres, self._gains
        for (by_weight, by_bias), (weight, bias), centres, gain in zip(*parts, strict=True):
            centred_step(by_weight, centres, by_bias, weight, bias, gain)
        return step
