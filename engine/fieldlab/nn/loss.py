"""What training minimises, and how."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldlab.core.arrays import Doubles, Floats, Ints

# weights → (the penalty, its gradient)
Penalty = Callable[[Floats], tuple[float, Floats]]

# A mean activation of exactly 0 or 1 would make the KL divergence infinite.
ACTIVATION_MARGIN = 1e-9


@dataclass(frozen=True, eq=False)
class Loss:
    """The objective is fit + β·Σⱼ KL(p ‖ mean activation of code unit j) + weight penalties."""

    fit: Literal["squared", "cross_entropy", "softmax"] = "squared"  # "squared" is ½·error
    penalty: Penalty | None = None  # on every layer's weights
    sparsity_target: float | None = None  # p
    sparsity_weight: float = 0.0  # β
    dropout: float = 0.0  # the share of code units silenced
    # For a merged autoencoder of one hidden layer: how many units each one stands, and pays, for.
    members: Ints | None = None

    def penalty_of(self, layer: int, weight: Floats) -> tuple[float, Floats]:
        """Return the penalty on one layer's weights, and its gradient.

        A unit with k members pays as k copies would, each with 1/k of its outgoing weights.
        """
        assert self.penalty
        if self.members is None:
            return self.penalty(weight)
        k = self.members
        firsts = np.cumsum(k) - k
        if layer == 0:
            value, gradient = self.penalty(np.repeat(weight, k, axis=0))
            return value, gradient[firsts] * k.astype(np.float32)[:, None]
        value, gradient = self.penalty(np.repeat(weight / k.astype(np.float32), k, axis=1))
        return value, gradient[:, firsts]


@dataclass(frozen=True)
class TrainingRecipe:
    """A recipe holds the plain values that fitting a network needs from its settings."""

    loss: Loss
    fast: bool  # whether to precondition, and to start on subsets
    nonnegative: bool
    history: int  # the steps that L-BFGS keeps
    seed: int
    rate: float = 0.0  # where a classifier is fine-tuned by Adam


def kl_sparsity(
    target: float, mean_activation: Doubles, members: Ints | None = None
) -> tuple[float, Doubles]:
    """Return Σⱼ KL(p ‖ qⱼ) and its gradient in q. A unit counts once for each of its members."""
    k = 1 if members is None else members
    p = target
    q = np.clip(mean_activation, ACTIVATION_MARGIN, 1 - ACTIVATION_MARGIN)
    divergence = p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q))
    return max(float((k * divergence).sum()), 0.0), k * ((1 - p) / (1 - q) - p / q)
