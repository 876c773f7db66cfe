"""What training minimises."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldlab.core.arrays import Doubles, Floats

# weights → (the penalty, its gradient)
Penalty = Callable[[Floats], tuple[float, Floats]]

# A mean activation of exactly 0 or 1 would make the KL divergence infinite.
ACTIVATION_MARGIN = 1e-9


@dataclass(frozen=True)
class Loss:
    """objective = fit + β·Σⱼ KL(p ‖ mean activation of code unit j) + the weight penalties."""

    fit: Literal["squared", "cross_entropy", "softmax"] = "squared"  # "squared" is ½·error
    penalty: Penalty | None = None  # on every layer's weights
    sparsity_target: float | None = None  # p
    sparsity_weight: float = 0.0  # β
    dropout: float = 0.0  # the share of code units silenced


def kl_sparsity(target: float, mean_activation: Doubles) -> tuple[float, Doubles]:
    """Σⱼ KL(p ‖ qⱼ) and its gradient by q."""
    p, q = target, np.clip(mean_activation, ACTIVATION_MARGIN, 1 - ACTIVATION_MARGIN)
    divergence = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return max(float(divergence.sum()), 0.0), (1 - p) / (1 - q) - p / q
