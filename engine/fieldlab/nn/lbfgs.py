"""The one L-BFGS: float32, a strong Wolfe line search, and a memory that outlives a subset."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from fieldlab.compute.kernels import add_then_dot
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.nn.backprop import Evaluation

Function = Callable[[Floats], Evaluation]
# A guess at the inverse Hessian, up to scale. It returns a new array.
Preconditioner = Callable[[Floats], Floats]

SUFFICIENT_DECREASE = 1e-4  # Wolfe's c₁ and c₂, as in minFunc
CURVATURE = 0.9
MOST_TRIALS = 20
# Smaller relative changes of the objective are float32's rounding.
RESOLUTION = 1e-8


class Lbfgs:
    def __init__(self, history: int, precondition: Preconditioner = np.copy) -> None:
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=history)  # s, y, s·y
        self.precondition = precondition

    def descend(self, function: Function, here: Evaluation) -> Iterator[Evaluation]:
        """Yield each iteration's result, until no step lowers the objective."""
        if not (math.isfinite(here.objective) and np.isfinite(here.gradient).all()):
            raise FieldlabError(
                "Training diverged: the objective is no longer a finite number. "
                "Lower the penalties or the learning rate."
            )
        while True:
            with serial_blas(), np.errstate(all="ignore"):
                there = _line_search(function, here, self._direction(here.gradient))
                if there is None and not self._pairs:
                    return
                if there is None:
                    self._pairs.clear()
                    continue
                s = there.vector - here.vector
                y = there.gradient - here.gradient
                if (curvature := float(s @ y)) > 1e-10:
                    self._pairs.append((s, y, curvature))
            here = there
            yield here

    def _direction(self, gradient: Floats) -> Floats:
        """Return −H·gradient, by the two-loop recursion."""
        if not self._pairs:
            first = self.precondition(-gradient)
            return first * np.float32(1 / max(1.0, float(np.linalg.norm(first))))
        q = -gradient
        alphas = []
        last = gradient
        scale = 0.0
        for s, y, curvature in reversed(self._pairs):
            alphas.append(add_then_dot(q, last, scale, s) / curvature)
            last = y
            scale = -alphas[-1]
        add_then_dot(q, last, scale, last)

        _, y, curvature = self._pairs[-1]
        q = self.precondition(q)
        q *= np.float32(curvature) / (y @ self.precondition(y))
        scale = 0.0
        for (s, y, curvature), alpha in zip(self._pairs, reversed(alphas), strict=True):
            scale = alpha - add_then_dot(q, last, scale, y) / curvature
            last = s
        add_then_dot(q, last, scale, last)
        return q


class _TrialStep(NamedTuple):
    step: float
    slope: float
    at: Evaluation


def _line_search(function: Function, here: Evaluation, direction: Floats) -> Evaluation | None:
    """Return a point that meets the strong Wolfe conditions, or else the best one, or None."""
    origin = low = _TrialStep(0.0, float(here.gradient @ direction), here)
    high: _TrialStep | None = None
    step = 1.0
    for _ in range(MOST_TRIALS):
        if not -origin.slope * abs(step - low.step) > RESOLUTION * abs(here.objective):
            break
        at = function(here.vector + np.float32(step) * direction)
        trial = _TrialStep(step, float(at.gradient @ direction), at)
        promised = here.objective + SUFFICIENT_DECREASE * step * origin.slope
        if not (at.objective < min(promised, low.at.objective) and math.isfinite(trial.slope)):
            high = trial
        elif abs(trial.slope) <= -CURVATURE * origin.slope:
            return at
        else:
            if trial.slope * (step - low.step) >= 0:
                high = low
            low = trial
        step = 4 * step if high is None else _between(low, high)
    return None if low is origin else low.at


def _between(a: _TrialStep, b: _TrialStep) -> float:
    """Return the minimum of the cubic through two steps, kept away from both ends."""
    width = b.step - a.step
    d1 = a.slope + b.slope - 3 * (b.at.objective - a.at.objective) / width
    d2 = np.sign(width) * np.sqrt(np.float64(d1 * d1 - a.slope * b.slope))
    share = float(1 - (b.slope + d2 - d1) / (b.slope - a.slope + 2 * d2))
    return a.step + width * (min(max(share, 0.1), 0.9) if math.isfinite(share) else 0.1)
