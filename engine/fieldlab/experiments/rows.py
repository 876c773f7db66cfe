"""What trials find, and its summary over seeds."""

import statistics
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fieldlab.core.arrays import Floats, Ints

Cell = int | float | str | None
Row = dict[str, Cell]


def failed(row: Row) -> bool:
    return "problem" in row


@dataclass(frozen=True, eq=False)
class Picture:
    """A picture is a stack of filters or, if it has labels, a set of points in the plane."""

    title: str
    values: Floats
    labels: Ints | None = None


@dataclass(frozen=True, eq=False)
class Outcome:
    """An outcome is what one trial has found so far."""

    rows: tuple[Row, ...] = ()
    pictures: tuple[Picture, ...] = ()
    seconds: float | None = None  # None until the trial has ended

    @property
    def has_ended(self) -> bool:
        return self.seconds is not None


@dataclass(frozen=True)
class Spread:
    """A spread is one measure's values over the seeds."""

    values: tuple[float, ...]

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values)

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.values) if len(self.values) > 1 else None

    def p_value(self, other: "Spread") -> float | None:
        """Return the p of Welch's two-sided t-test, or None without two seeds and some variance."""
        from scipy.stats import ttest_ind

        if self.sd is None or other.sd is None or not (self.sd or other.sd):
            return None
        with warnings.catch_warnings(action="ignore"):
            return float(ttest_ind(self.values, other.values, equal_var=False).pvalue)


def plus_or_minus(mean: float, sd: float | None) -> str:
    """Format a mean and its standard deviation for people to read."""
    text = f"{mean:,.0f}" if mean >= 1000 else f"{mean:.4g}"
    if not sd:
        return text
    return f"{text} ± {sd:,.0f}" if sd >= 10 else f"{text} ± {sd:.2g}"


def summarise(
    rows: Iterable[Row], by: Sequence[str], measure: str
) -> dict[tuple[Cell, ...], Spread]:
    """Group the values of `measure` by the columns `by`, in the order in which they are met."""
    groups: dict[tuple[Cell, ...], list[float]] = {}
    for row in rows:
        if isinstance(value := row.get(measure), int | float):
            groups.setdefault(tuple(row.get(column) for column in by), []).append(value)
    return {key: Spread(tuple(values)) for key, values in groups.items()}
