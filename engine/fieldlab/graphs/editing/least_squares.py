"""The correction to one layer's weights: ridge least squares that knows about the ReLU."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import collect, even_slices, serial_blas, spread
from fieldlab.core.arrays import Floats, Mask
from fieldlab.core.control import checkpoint

# The ridge, as a share of the inputs' mean variance: more where rows are few for the unknowns.
LEAST_RIDGE = 0.003
RIDGE_FOR_FEW_ROWS = 4.0
RELU_ROUNDS = 3
MOMENTUM = 0.7
WORK_IN_BLOCK = 4e9  # multiply-adds between two chances to pause


@dataclass(eq=False)
class Equations:
    """These equations ask that `inputs` @ weights + bias ≈ `gaps`. Solving uses the arrays up."""

    inputs: Floats  # rows × columns
    gaps: Floats  # rows × units: what is wanted, less what the layer gives now
    # Where the original's ReLU is off, any value below zero will do: the gap is only a bound.
    bounds: Mask


def correction(equations: Equations, with_bias: bool) -> tuple[Floats, Floats]:
    """Return what to add to the weights (columns × units) and to the bias (units)."""
    inputs = equations.inputs
    gaps = equations.gaps
    bounds = equations.bounds
    rows, columns = inputs.shape
    units = gaps.shape[1]
    mean = np.zeros(columns, np.float32)
    if with_bias:
        mean = _mean(inputs)
        inputs -= mean
    solve = _ridge_solver(inputs)
    blocks = _blocks(rows, columns * units)
    weights = np.zeros((columns, units), np.float32)
    bias = np.zeros(units, np.float32)
    ahead = weights  # where the weights are heading: aiming from there takes fewer rounds
    bias_ahead = bias
    targets = gaps - bounds * np.maximum(gaps, 0)

    def retarget(block: slice) -> None:
        """Ask no change of the values that are below their bound already."""
        aim = inputs[block] @ ahead
        aim += bias_ahead
        aim -= gaps[block]
        np.minimum(aim, 0, out=aim)
        aim *= bounds[block]
        np.add(aim, gaps[block], out=targets[block])

    for turn in range(RELU_ROUNDS if bounds.any() else 1):
        if turn:
            collect(retarget, blocks)
        new_weights = solve(targets)
        new_bias = _mean(targets) if with_bias else bias
        ahead = new_weights + MOMENTUM * (new_weights - weights)
        bias_ahead = new_bias + MOMENTUM * (new_bias - bias)
        weights = new_weights
        bias = new_bias
    return weights, bias - mean @ weights


def _ridge_solver(inputs: Floats) -> Callable[[Floats], Floats]:
    """Return a function from targets (rows × units) to weights. It factorises only once."""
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
    """Return leftᵀ @ right, computed on all the cores."""
    total = np.zeros((left.shape[1], right.shape[1]), np.float32)
    blocks = _blocks(len(left), total.size // (2 if left is right else 1))
    spread(lambda block: left[block].T @ right[block], blocks, total.__iadd__)
    return total


def _mean(rows: Floats) -> Floats:
    return np.asarray(rows.mean(axis=0, dtype=np.float64), np.float32)


def _blocks(rows: int, work_per_row: int) -> list[slice]:
    return even_slices(rows, 2 + 2 * int(rows * work_per_row / WORK_IN_BLOCK / 2))
