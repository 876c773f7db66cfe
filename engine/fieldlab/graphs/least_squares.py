"""The correction to one layer's weights: ridge least squares that knows about the ReLU."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import collect, even_slices, serial_blas, spread
from fieldlab.core.arrays import Floats, Mask
from fieldlab.core.control import checkpoint

# The ridge, as a share of the inputs' mean variance: more where rows are few for the unknowns.
LEAST_RIDGE = 0.003
RIDGE_FOR_FEW_ROWS = 3.0
RELU_ROUNDS = 5
MOMENTUM = 0.7
WORK_IN_BLOCK = 4e9  # multiply-adds between two chances to pause


@dataclass(eq=False)
class Equations:
    """We want `inputs` @ weights + bias ≈ `gaps`. Solving uses the arrays up."""

    inputs: Floats  # rows × columns
    gaps: Floats  # rows × units: what is wanted, less what the layer gives now
    # Where the original's ReLU is off, any value below zero will do: the gap is only a bound.
    bounds: Mask | None


def correction(equations: Equations, with_bias: bool) -> tuple[Floats, Floats]:
    """What to add to the weights (columns × units) and to the bias (units)."""
    inputs = equations.inputs
    gaps = equations.gaps
    rows, columns = inputs.shape
    units = gaps.shape[1]
    mean = np.zeros(columns, np.float32)
    if with_bias:
        mean = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
        inputs -= mean
    solve = _ridge_solver(inputs)
    blocks = _blocks(rows, columns * units)
    weights = np.zeros((columns, units), np.float32)
    bias = np.zeros(units, np.float32)
    targets = gaps if equations.bounds is None else np.empty_like(gaps)
    fitted = np.zeros_like(gaps)

    def retarget(block: slice) -> None:
        """Ask no change of the values that are below their bound already."""
        assert equations.bounds is not None
        now = inputs[block] @ weights + bias
        ahead = now + MOMENTUM * (now - fitted[block])
        fitted[block] = now
        slack = np.minimum(ahead - gaps[block], 0)
        targets[block] = gaps[block] + slack * equations.bounds[block]

    for _ in range(1 if equations.bounds is None else RELU_ROUNDS):
        if equations.bounds is not None:
            collect(retarget, blocks)
        weights = solve(targets)
        if with_bias:
            bias = targets.mean(axis=0, dtype=np.float64).astype(np.float32)
    return weights, bias - mean @ weights


def _ridge_solver(inputs: Floats) -> Callable[[Floats], Floats]:
    """A function from targets (rows × units) to weights. It factorises only once."""
    from scipy.linalg import cho_factor, cho_solve

    rows, columns = inputs.shape
    wide = columns > rows  # then the same solution comes from a smaller, rows × rows system
    tall = inputs.T if wide else inputs
    gram = _product(tall, tall)
    scale = float(gram.trace()) / columns or 1.0
    gram[np.diag_indices_from(gram)] += scale * (LEAST_RIDGE + RIDGE_FOR_FEW_ROWS * columns / rows)
    with serial_blas():
        factor = cho_factor(gram.T, overwrite_a=True, check_finite=False)

    def divide(right: Floats) -> Floats:
        checkpoint()
        with serial_blas():
            return np.asarray(cho_solve(factor, right, check_finite=False))

    def solve(targets: Floats) -> Floats:
        if wide:
            return _product(inputs, divide(targets))
        return divide(_product(inputs, targets))

    return solve


def _product(left: Floats, right: Floats) -> Floats:
    """leftᵀ @ right, on all the cores."""
    total = np.zeros((left.shape[1], right.shape[1]), np.float32)
    blocks = _blocks(len(left), total.size // (2 if left is right else 1))
    spread(lambda block: left[block].T @ right[block], blocks, total.__iadd__)
    return total


def _blocks(rows: int, work_per_row: int) -> list[slice]:
    return even_slices(rows, 2 + 2 * int(rows * work_per_row / WORK_IN_BLOCK / 2))
