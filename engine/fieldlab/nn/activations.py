"""What a unit does to its weighted sum. Every use of an activation looks it up here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Floats

# The sigmoid is within 2e-9 of 0 or 1 past this, and stopping here keeps slow denormals away.
SATURATION = 20


@dataclass(frozen=True)
class Activation:
    label: str
    onnx_operator: str
    apply: Callable[[Floats], object]  # in place, on samples × units
    # The derivative, given the output. None if the output does not tell it: it cannot be trained.
    slope: Callable[[Floats], Floats] | None = None
    # Whether the kernels have it fused with the bias, which is how training goes fast.
    is_fused: bool = False


def _sigmoid(z: Floats) -> None:
    np.clip(z, -SATURATION, SATURATION, out=z)
    np.exp(np.negative(z, out=z), out=z)
    z += 1
    np.reciprocal(z, out=z)


def _softmax(z: Floats) -> None:
    z -= z.max(axis=1, keepdims=True)
    np.exp(np.maximum(z, -SATURATION, out=z), out=z)
    z /= z.sum(axis=1, keepdims=True)


def _gelu(z: Floats) -> None:
    from scipy.special import ndtr

    z *= ndtr(z)


ACTIVATIONS = {
    "sigmoid": Activation("Sigmoid", "Sigmoid", _sigmoid, lambda h: h * (1 - h), is_fused=True),
    "linear": Activation("Linear", "Identity", lambda z: z, np.ones_like, is_fused=True),
    "relu": Activation("ReLU", "Relu", lambda z: np.maximum(z, 0, out=z), np.sign),
    "tanh": Activation("Tanh", "Tanh", lambda z: np.tanh(z, out=z), lambda h: 1 - h * h),
    "gelu": Activation("GELU", "Gelu", _gelu),
    "softmax": Activation("Softmax", "Softmax", _softmax),
}
