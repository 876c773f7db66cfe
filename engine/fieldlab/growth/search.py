"""Figure 4's decisions, read off the coefficients measured so far. Nothing here trains."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, Protocol

import numpy as np

from fieldlab.growth.coefficient import ALPHA, chance
from fieldlab.runs.growth_record import Growth, Path

# Trained layers start above the chance curve and climb at about this share of its slope.
SLOPE_OVER_CHANCE = 0.65
# Above the second layer they can climb faster, and a jump too far trains a needlessly large RBM.
UPPER_SLOPE_OVER_CHANCE = 0.9
# A slope that is measured on one side of the crossing is noisy, so it is held within these.
LEAST_SLOPE = 0.3
MOST_SLOPE = 1.5
# A second layer's score has nearly stopped changing after a sixth of the paper's 300 epochs.
EPOCHS_OVER_EARLY = 6
LEAST_EARLY_EPOCH = 20
MOST_EARLY_LOOKS = 3

Curve = dict[int, float]  # nodes → score
SearchOutcome = Literal["fixed", "crossed", "at once", "never", "no room", "open"]


@dataclass(frozen=True, match_args=False)  # so that the fields count as read-only
class SearchSettings(Protocol):
    """These are the fields of `GrowSettings` that a search reads."""

    threshold: float
    search: str
    epochs: int
    first_layer: int
    grow_first: bool
    starts: tuple[int, ...]
    step: int


@dataclass(frozen=True)
class SizeEstimate:
    """This is what the measurements so far say of one layer's size."""

    below: Path
    inputs: int
    start: int
    limit: int
    size: int  # an estimate while the outcome is open
    outcome: SearchOutcome
    next_size: int | None = None  # the RBM to measure next
    next_is_early: bool = False  # whether that one is to be judged before its last epoch

    def remark(self, settings: SearchSettings) -> str:
        """Say why the size is not an ordinary crossing, or return an empty string."""
        layer = f"Layer {len(self.below) + 1}"
        if self.outcome == "never":
            return (
                f"{layer} never passed the threshold, and stopped at its limit of {self.size}. "
                "With few samples or few values, try a smaller first layer."
            )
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


def read_layer(settings: SearchSettings, growth: Growth, below: Path, pixels: int) -> SizeEstimate:
    """Return what is known of the layer that sits on `below`, and what to measure next."""
    if not below and not settings.grow_first:
        size = settings.first_layer
        return SizeEstimate(below, pixels, size, size, size, "fixed")
    grid = _Grid.of(settings, below, pixels)
    if not grid.sizes:
        return grid.reading(grid.start, "no room")
    curve = grid.only(growth.curve(below))
    if settings.search == "step":
        return _read_steps(grid, curve)
    if settings.search == "bracket":
        return _read_bracket(grid, curve)
    return _Scout(grid, growth).read()


def read_layers(settings: SearchSettings, growth: Growth, pixels: int) -> list[SizeEstimate]:
    """Estimate every layer below the code, each on the sizes estimated for those under it."""
    readings: list[SizeEstimate] = []
    for _ in range(1 + len(settings.starts)):
        readings.append(read_layer(settings, growth, tuple(r.size for r in readings), pixels))
    return readings


def decisions(settings: SearchSettings, growth: Growth, reading: SizeEstimate) -> list[str]:
    """Return one plain sentence for each decision so far about a layer.

    They are told for the threshold in `settings`, which need not be the one it was grown with.
    """
    if reading.outcome == "fixed":
        return [f"The first layer does not grow: it has {reading.size} nodes."]
    if reading.outcome == "no room":
        return [reading.remark(settings)]
    grid = _Grid(settings, reading.below, reading.inputs, reading.start, reading.limit)
    if settings.search == "step":
        return _tell_steps(grid, growth.curve(reading.below))
    if settings.search == "bracket":
        return _tell_bracket(grid, growth)
    scout = _Scout(grid, growth)
    scout.read()
    return scout.sentences


def early_epoch(settings: SearchSettings) -> int:
    """Return the epoch at which the scout search takes its early look at an RBM."""
    return settings.epochs // EPOCHS_OVER_EARLY


@dataclass(frozen=True)
class _Grid:
    """A grid is the sizes that Figure 4 could try for one layer."""

    settings: SearchSettings
    below: Path
    inputs: int
    start: int
    limit: int
    slope: float = SLOPE_OVER_CHANCE  # assumed until two sizes have been measured

    @classmethod
    def of(cls, settings: SearchSettings, below: Path, pixels: int) -> "_Grid":
        inputs = below[-1] if below else pixels
        limit = below[-1] if below else settings.first_layer
        return cls(settings, below, inputs, min(_start(settings, below), limit), limit)

    @property
    def step(self) -> int:
        return self.settings.step

    @property
    def sizes(self) -> range:
        return range(self.start + self.step, self.limit + 1, self.step)

    def only(self, curve: Curve) -> Curve:
        return {size: score for size, score in curve.items() if size in self.sizes}

    def reading(
        self, size: int, outcome: SearchOutcome, next_size: int | None = None
    ) -> SizeEstimate:
        return SizeEstimate(
            self.below, self.inputs, self.start, self.limit, size, outcome, next_size
        )

    def sides(self, curve: Curve) -> tuple[int, int]:
        """Return the nearest sizes that are known to lie under and over the crossing."""
        passed = [size for size, score in curve.items() if score > self.settings.threshold]
        over = min(passed, default=self.sizes[-1] + self.step)
        under = max((size for size in curve if size < over), default=self.start)
        return under, over

    def settled(self, curve: Curve) -> SizeEstimate | None:
        """Return the size before the crossing, as in Figure 4, once both sides are known."""
        under, over = self.sides(curve)
        if over - under > self.step:
            return None
        if over > self.limit:
            return self.reading(under, "never")
        return self.reading(under, "at once" if under == self.start else "crossed")

    def is_flat_at(self, size: int, curve: Curve) -> bool:
        """Tell whether the scores nearest to this size rise too slowly to place the crossing."""
        if len(curve) < 2:
            return False
        small, large = sorted(sorted(curve, key=lambda other: abs(other - size))[:2])
        by_chance = chance(large, self.inputs, self.step) - chance(small, self.inputs, self.step)
        return curve[large] - curve[small] < LEAST_SLOPE * by_chance

    def likely_size(self, curve: Curve) -> int:
        """Return the last size before the estimated crossing."""
        under, over = self.sides(curve)
        steps = int((_estimate_crossing(self, curve) - self.start) // self.step)
        return min(max(self.start + steps * self.step, under), over - self.step)

    def untried(self, size: int, curve: Curve) -> int:
        """Return the nearest size to `size` that lies between the two sides."""
        under, over = self.sides(curve)
        return min(max(size, under + self.step), over - self.step)

    def scored(self, size: int, score: float) -> str:
        """Return the beginning of a sentence about a measurement."""
        threshold = self.settings.threshold
        side = "over" if score > threshold else "under"
        # "0.650, over the threshold of 0.65" would look like a slip.
        digits = 5 if abs(score - threshold) < 0.0005 else 3
        return f"{size} nodes score {score:.{digits}f}, {side} the threshold of {threshold:g}"


def _read_steps(grid: _Grid, curve: Curve) -> SizeEstimate:
    under, _ = grid.sides(curve)
    missing = next((size for size in grid.sizes if size not in curve), None)
    skipped_one = missing is not None and missing < under
    if not skipped_one and (settled := grid.settled(curve)):
        return settled
    return grid.reading(grid.likely_size(curve), "open", missing)


def _read_bracket(grid: _Grid, curve: Curve) -> SizeEstimate:
    if settled := grid.settled(curve):
        return settled
    # Both sides of the crossing must be measured: begin with the nearer one.
    nearest = (
        grid.start + round((_estimate_crossing(grid, curve) - grid.start) / grid.step) * grid.step
    )
    return grid.reading(grid.likely_size(curve), "open", grid.untried(nearest, curve))


class _Scout:
    """The scout aims with early scores, and keeps the first fully trained size near the crossing.

    The search is always gone through from its beginning, and heeds only the scores that it asks
    for. So what another threshold left behind saves training, but cannot change the result.
    """

    def __init__(self, grid: _Grid, growth: Growth) -> None:
        self._grid = grid
        self._curve = grid.only(growth.curve(grid.below))
        self._early_curve = growth.early_curve(grid.below)
        self._seen_early: Curve = {}
        self.sentences: list[str] = []

    def read(self) -> SizeEstimate:
        grid = self._grid
        size = grid.untried(grid.likely_size({}), {})
        self.sentences = [_first_guess(size)]
        # Above the second layer scores go on rising to the last epoch, so early ones mislead.
        if len(grid.below) > 1 or early_epoch(grid.settings) < LEAST_EARLY_EPOCH:
            return self._train_in_full(size)
        return self._look_early(size)

    def _look_early(self, size: int) -> SizeEstimate:
        grid = self._grid
        seen = self._seen_early
        while size in self._early_curve:
            seen[size] = self._early_curve[size]
            scored = f"After {early_epoch(grid.settings)} epochs, {grid.scored(size, seen[size])}"
            aim = max(grid.likely_size(seen), grid.sizes[0])
            if self._is_near(size, seen) or aim == size:
                self.sentences.append(f"{scored}; that is promising, so they train to the end.")
                return self._train_in_full(size)
            if aim in seen or len(seen) == MOST_EARLY_LOOKS:
                self.sentences.append(f"{scored}; the scores point to {aim}, which train in full.")
                return self._train_in_full(aim)
            self.sentences.append(f"{scored}; the score points to {aim}, so they are tried next.")
            size = aim
        return replace(self._waiting_for(size), next_is_early=True)

    def _train_in_full(self, size: int) -> SizeEstimate:
        grid = self._grid
        aiming = replace(grid, slope=UPPER_SLOPE_OVER_CHANCE) if len(grid.below) > 1 else grid
        seen: Curve = {}
        while size in self._curve:
            seen[size] = self._curve[size]
            scored = grid.scored(size, seen[size])
            if settled := grid.settled(seen):
                self.sentences.append(_ending(scored, settled))
                return settled
            # On a flat curve a score can be near the threshold many steps from the crossing.
            is_flat = grid.is_flat_at(size, seen if len(seen) > 1 else self._seen_early)
            if self._is_near(size, seen) and not is_flat:
                self.sentences.append(f"{scored} but very near it, so the layer keeps them.")
                return grid.reading(size, "crossed")
            size = grid.untried(aiming.likely_size(seen), seen)
            self.sentences.append(_jump(scored, aiming, seen, size))
        return self._waiting_for(size)

    def _is_near(self, size: int, seen: Curve) -> bool:
        """Tell whether this is within a step of Figure 4's size, half a step before the
        crossing."""
        ideal = _estimate_crossing(self._grid, seen) - self._grid.step / 2
        return abs(size - ideal) < self._grid.step

    def _waiting_for(self, size: int) -> SizeEstimate:
        estimate = self._grid.likely_size(self._curve) if self._curve else size
        return self._grid.reading(estimate, "open", size)


def _tell_steps(grid: _Grid, curve: Curve) -> list[str]:
    sentences: list[str] = []
    seen: Curve = {}
    for size in takewhile(lambda size: size in curve, grid.sizes):
        seen[size] = curve[size]
        scored = grid.scored(size, seen[size])
        if settled := grid.settled(seen):
            return [*sentences, _ending(scored, settled)]
        sentences.append(f"{scored}, so {grid.step} more are added.")
    return sentences


def _tell_bracket(grid: _Grid, growth: Growth) -> list[str]:
    """Return a sentence for each size, in the order in which the sizes were measured."""
    unused = grid.only(growth.curve(grid.below))
    order = [m.path[-1] for m in growth.measurements if m.path[:-1] == grid.below]
    seen: Curve = {}
    reading = _read_bracket(grid, seen)
    sentences = []
    if not unused or order[0] == reading.next_size:
        sentences.append(_first_guess(reading.next_size or reading.size))
    for size in [size for size in order if size in unused]:
        seen[size] = unused.pop(size)
        scored = grid.scored(size, seen[size])
        reading = _read_bracket(grid, dict(sorted(seen.items())))
        following = next((other for other in order if other in unused), None)
        if reading.next_size is None and following is None:
            sentences.append(_ending(scored, reading))
        elif reading.next_size and following in (None, reading.next_size):
            sentences.append(_jump(scored, grid, seen, reading.next_size))
        else:  # what was tried next was chosen for another threshold, or by another search
            sentences.append(f"{scored}.")
    return sentences


def _first_guess(size: int) -> str:
    return f"Nothing is measured yet, so the search begins with a guess of {size} nodes."


def _jump(scored: str, grid: _Grid, seen: Curve, size: int) -> str:
    crossing = min(round(_estimate_crossing(grid, seen)), grid.limit)
    return f"{scored}; the curve should reach it near {crossing}, so {size} are tried next."


def _ending(scored: str, reading: SizeEstimate) -> str:
    if reading.outcome == "never":
        return f"{scored}, but there is no room for more, so the layer keeps {reading.size}."
    return f"{scored}, so the layer keeps {reading.size}, the last size before the crossing."


def _start(settings: SearchSettings, below: Path) -> int:
    if not below:
        return settings.step
    # The starts are meant for a first layer of the full size.
    start = settings.starts[len(below) - 1]
    if below[0] == settings.first_layer:
        return start
    return max(1, round(start * below[0] / settings.first_layer / settings.step)) * settings.step


def _estimate_crossing(grid: _Grid, curve: Curve) -> float:
    """Estimate the size at which the curve meets the threshold.

    The curve is nearly a straight line when it is drawn against the chance curve.
    """
    settings = grid.settings
    inputs = grid.inputs
    under, over = grid.sides(curve)
    sizes = np.linspace(under, over, 200)
    levels = np.array([chance(size, inputs, settings.step) for size in sizes])

    def size_at(level: float) -> float:
        return float(sizes[min(int(np.searchsorted(levels, level)), len(sizes) - 1)])

    known = [size for size in (under, over) if size in curve]
    if not known and len(grid.below) != 1:
        return float(under + 0.35 * (min(over, inputs) - under))  # small RBMs are cheap
    if not known:  # second layers score about halfway between chance and α
        return size_at(2 * settings.threshold - ALPHA)
    near = known[0]
    others = known[1:] or sorted((s for s in curve if s != near), key=lambda s: abs(s - near))[:1]
    base = chance(near, inputs, settings.step)
    slope = grid.slope
    if others and (rise := chance(others[0], inputs, settings.step) - base):
        measured = (curve[others[0]] - curve[near]) / rise
        slope = measured if len(known) == 2 else min(max(measured, LEAST_SLOPE), MOST_SLOPE)
    return size_at(base + (settings.threshold - curve[near]) / max(slope, 1e-9))
