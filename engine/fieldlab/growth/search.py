"""Figure 4's decisions, read off the coefficients measured so far. Nothing here trains."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldlab.growth.coefficient import ALPHA, chance
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.growth_record import Growth, Path

# Trained layers start above the chance curve and climb at about this share of its slope.
SLOPE_OVER_CHANCE = 0.65

Outcome = Literal["fixed", "crossed", "at once", "never", "no room", "open"]


@dataclass(frozen=True)
class Reading:
    """What the measurements say of one layer's size."""

    below: Path
    inputs: int
    start: int
    limit: int
    size: int  # an estimate while the outcome is open
    outcome: Outcome
    next_size: int | None = None  # the RBM to measure next

    def remark(self, settings: GrowSettings) -> str:
        """Why the size is not an ordinary crossing, or nothing."""
        layer = f"Layer {len(self.below) + 1}"
        if self.outcome == "never":
            return f"{layer} never passed the threshold, and stopped at its limit of {self.size}."
        if self.outcome == "at once":
            return (
                f"{layer} passed the threshold at its first step, and keeps its {self.size} nodes."
            )
        if self.outcome == "no room":
            return (
                f"{layer} cannot grow: a step of {settings.step} from {self.start} would pass its "
                f"limit of {self.limit}. Use a smaller step or start."
            )
        if self.outcome == "crossed" and self.size > self.inputs:
            return (
                f"{layer} stopped only because its nodes outnumber its {self.inputs} inputs, "
                "where the coefficient means nothing."
            )
        return ""


def read_layer(settings: GrowSettings, growth: Growth, below: Path, pixels: int) -> Reading:
    inputs, limit = (below[-1], below[-1]) if below else (pixels, settings.first_layer)
    if not below and not settings.grow_first:
        return Reading(below, inputs, limit, limit, limit, "fixed")
    start, step = min(_start(settings, below), limit), settings.step

    def reading(size: int, outcome: Outcome, next_size: int | None = None) -> Reading:
        return Reading(below, inputs, start, limit, size, outcome, next_size)

    sizes = range(start + step, limit + 1, step)
    if not sizes:
        return reading(start, "no room")
    curve = {size: value for size, value in growth.curve(below).items() if size in sizes}
    over = min(
        (s for s, value in curve.items() if value > settings.threshold), default=sizes[-1] + step
    )
    under = max((size for size in curve if size < over), default=start)
    skipped = [
        s for s in range(sizes[0], under, step) if s not in curve and settings.search == "step"
    ]
    if over - under == step and not skipped:
        # Figure 4 takes back the step that passed the threshold.
        return reading(
            under, "never" if over > limit else "at once" if under == start else "crossed"
        )

    crossing = _estimate_crossing(curve, under, over, inputs, len(below) != 1, settings)
    size = min(max(start + int((crossing - start) // step) * step, under), over - step)
    if settings.search == "step":
        return reading(size, "open", skipped[0] if skipped else under + step)
    # Both `size` and the step above it must be measured: begin with the nearer to the crossing.
    nearest = start + round((crossing - start) / step) * step
    return reading(size, "open", min(max(nearest, under + step), over - step))


def read_layers(settings: GrowSettings, growth: Growth, pixels: int) -> list[Reading]:
    """Every layer below the code, each on the sizes read for the layers under it."""
    readings: list[Reading] = []
    for _ in range(1 + len(settings.starts)):
        readings.append(read_layer(settings, growth, tuple(r.size for r in readings), pixels))
    return readings


def _start(settings: GrowSettings, below: Path) -> int:
    if not below:
        return settings.step
    # The starts are meant for a first layer of the full size.
    start = settings.starts[len(below) - 1]
    if below[0] == settings.first_layer:
        return start
    return max(1, round(start * below[0] / settings.first_layer / settings.step)) * settings.step


def _estimate_crossing(
    curve: dict[int, float],
    under: int,
    over: int,
    inputs: int,
    start_small: bool,
    settings: GrowSettings,
) -> float:
    """The curve is nearly a straight line when drawn against the chance curve."""
    sizes = np.linspace(under, over, 200)
    levels = np.array([chance(size, inputs, settings.step) for size in sizes])

    def size_at(level: float) -> float:
        return float(sizes[min(int(np.searchsorted(levels, level)), len(sizes) - 1)])

    known = [size for size in (under, over) if size in curve]
    if not known and start_small:
        return float(under + 0.35 * (min(over, inputs) - under))  # small RBMs are cheap
    if not known:  # second layers score about halfway between chance and α
        return size_at(2 * settings.threshold - ALPHA)
    near = known[0]
    others = known[1:] or sorted((s for s in curve if s != near), key=lambda s: abs(s - near))[:1]
    base, slope = chance(near, inputs, settings.step), SLOPE_OVER_CHANCE
    if others and (rise := chance(others[0], inputs, settings.step) - base):
        measured = (curve[others[0]] - curve[near]) / rise
        slope = measured if len(known) == 2 else min(max(measured, 0.3), 1.5)
    return size_at(base + (settings.threshold - curve[near]) / max(slope, 1e-9))
