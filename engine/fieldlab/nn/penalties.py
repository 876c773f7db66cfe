"""Penalties on the weights. Each takes a matrix, and gives its value and its gradient."""

import numpy as np

from fieldlab.core.arrays import Floats
from fieldlab.nn.loss import Penalty


def weight_decay(alpha: float) -> Penalty:
    """Return the penalty α/2·Σw² of equation 1."""
    return lambda w: (alpha / 2 * float(np.vdot(w, w)), np.float32(alpha) * w)


def negative_weights(l1: float, l2: float) -> Penalty:
    """Return the penalty α₁·Σ|min(w, 0)| + α₂/2·Σ min(w, 0)² of equations 3 and 7."""

    def penalty(w: Floats) -> tuple[float, Floats]:
        negative = np.minimum(w, 0)
        value, gradient = weight_decay(l2)(negative)
        if l1:
            value -= l1 * float(negative.sum())
            gradient -= np.float32(l1) * (w < 0)
        return value, gradient

    return penalty


def both(first: Penalty, second: Penalty) -> Penalty:
    def penalty(w: Floats) -> tuple[float, Floats]:
        a, by_a = first(w)
        b, by_b = second(w)
        return a + b, by_a + by_b

    return penalty
