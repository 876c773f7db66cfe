"""A sweep's rows as lines to draw and as a table to read: each point's mean and spread."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.experiments.rows import Cell, plus_or_minus, summarise
from fieldlab.experiments.sweep_file import SweepResult
from fieldlab.experiments.variables import specs_of
from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.palette import CLASS_COLOURS

# In the order in which they are offered. Any other column of numbers follows, under its own name.
MEASURES = {
    "accuracy_after": "Test accuracy",
    "accuracy_before": "Test accuracy before fine-tuning",
    "test_error": "Test error",
    "test_error_at_once": "Test error before retraining",
    "train_error": "Training error",
    "filters": "Filters left",
    "sparsity": "Sparsity KL",
    "dead_units": "Dead units",
    "parameters": "Parameters",
}
WIDE_RANGE = 30  # values that span this ratio are spaced by their logarithms
NAME_ROOM = 0.4  # beside the first and last named value, so that their names fit


@dataclass(frozen=True, eq=False)
class SweepFigure:
    """A sweep's chart has a title that names its data, and may have names along x."""

    chart: Chart
    title: str
    ticks: dict[float, str]  # what stands at each x, where that is not the number itself

    @property
    def aspect(self) -> float:
        return self.chart.aspect

    def draw(self, axes: Any) -> None:
        self.chart.draw(axes)
        axes.figure.suptitle(self.title, fontsize="medium", wrap=True)
        if self.ticks:
            axes.set_xticks(list(self.ticks), list(self.ticks.values()))


def measures_of(result: SweepResult) -> dict[str, str]:
    """Return the columns that can be drawn, with their titles."""
    cells = (cell for row in result.rows for cell in row.items())
    numbers = dict.fromkeys(name for name, value in cells if isinstance(value, int | float))
    names = [name for name in MEASURES | numbers if name in numbers]
    asked = (*result.plan.vary, "seed")
    return {name: _measure_title(name) for name in names if name not in asked}


def measure_named(result: SweepResult, wanted: str | None) -> str:
    """Return the column that is wanted, or else the one that says most."""
    if not (measures := measures_of(result)):
        raise FieldlabError("This sweep has no finished trial yet.")
    return _one_of(measures, wanted, "its figure can show")


def _measure_title(name: str) -> str:
    if name.startswith("layers_"):
        return f"Layer {name.removeprefix('layers_')} units"
    return MEASURES.get(name, name.replace("_", " ").capitalize())


def axes_of(result: SweepResult) -> dict[str, str]:
    """Return what can stand along x, with its title. Settings that are numbers come first."""
    specs = specs_of(result.plan.method)
    names = sorted(result.plan.vary, key=lambda name: not _all_numbers(result.plan.vary[name]))
    return {name: specs[name].label for name in names} | {"filters": MEASURES["filters"]}


def sweep_figure(
    result: SweepResult, measure: str | None = None, against: str | None = None
) -> SweepFigure:
    """Draw a line of means for each combination of the settings that are not along x."""
    measure = measure_named(result, measure)
    axes = axes_of(result)
    against = _one_of(axes, against, "it can be drawn against")
    columns = result.plan.columns
    along = _followed_by_size(result) if against == "filters" else against
    spreads = summarise(result.rows, columns, measure)
    sizes = summarise(result.rows, columns, "filters")
    place = columns.index(along)
    values = list(dict.fromkeys(row[along] for row in result.rows))
    is_numeric = _all_numbers(values)
    places, ticks = _places(result, along, values)
    points: dict[str, list[tuple[float, float, float]]] = {}
    for key, spread in spreads.items():
        named = dict(zip(columns, key, strict=True))
        if against != "filters" or is_numeric:
            del named[along]
        name = ", ".join(_named(result, column, value) for column, value in named.items())
        x = sizes[key].mean if against == "filters" else places[key[place]]
        points.setdefault(name, []).append((x, spread.mean, spread.sd or 0.0))
    seeds = {len(spread.values) for spread in spreads.values()}
    title = f"{result.data.name}: {_of_seeds(min(seeds), max(seeds))}"
    if against == "filters":
        ticks = {}
    style = "marked" if is_numeric else "dots"
    colours = itertools.cycle(("accent", *CLASS_COLOURS))
    series = []
    for number, (name, line) in enumerate(points.items()):
        xs, means, sds = zip(*sorted(line), strict=True)
        # Points stand side by side over their name, so that none is hidden.
        shift = NAME_ROOM * ((number + 0.5) / len(points) - 0.5) if ticks and not is_numeric else 0
        series.append(
            Series(name, [x + shift for x in xs], means, next(colours), style, spread=sds)
        )
    room = NAME_ROOM / 4 if is_numeric else NAME_ROOM
    span = (min(ticks) - room, max(ticks) + room) if ticks else None
    chart = Chart(axes[against], _measure_title(measure), series, x_range=span)
    return SweepFigure(chart, title, ticks)


def _followed_by_size(result: SweepResult) -> str:
    """Return the setting that a line runs through when it is drawn against the filters left."""
    sizing = ("tau", "keep", "flops", "within", "hidden")
    return next(name for name in (*sizing, *axes_of(result)) if name in result.plan.vary)


def _one_of(offered: dict[str, str], wanted: str | None, what: str) -> str:
    if wanted and wanted not in offered:
        raise FieldlabError(f"This sweep has no {wanted!r}; {what} {', '.join(offered)}.")
    return wanted or next(iter(offered))


def _all_numbers(values: list[Cell] | tuple[object, ...]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _places(
    result: SweepResult, column: str, values: list[Cell]
) -> tuple[dict[Cell, float], dict[float, str]]:
    """Return where each value stands along x, and the ticks if those are not plain numbers."""
    if not _all_numbers(values):
        places = {value: float(index) for index, value in enumerate(values)}
        return places, {x: _shown(result, column, value) for value, x in places.items()}
    numbers: dict[Cell, float] = {value: float(value or 0) for value in values}
    low = min(numbers.values())
    high = max(numbers.values())
    if low <= 0 or high < WIDE_RANGE * low:
        return numbers, {}
    logs = {value: math.log10(number) for value, number in numbers.items()}
    return logs, {x: f"{numbers[value]:g}" for value, x in logs.items()}


def _shown(result: SweepResult, column: str, value: Cell) -> str:
    spec = specs_of(result.plan.method).get(column)
    choices = spec.choices if spec and spec.choices else {}
    return choices.get(str(value), str(value))


def _named(result: SweepResult, column: str, value: Cell) -> str:
    text = _shown(result, column, value)
    if column in ("way", "model"):
        return text
    return f"{specs_of(result.plan.method)[column].label} {text}"


def _of_seeds(fewest: int, most: int) -> str:
    if most == 1:
        return "one seed"
    return f"mean ± SD of {most if fewest == most else f'{fewest} to {most}'} seeds"


def table_of(result: SweepResult) -> list[dict[str, Cell]]:
    """Return a line of means and spreads for each point, for people to read."""
    columns = result.plan.columns
    shown = [name for name in measures_of(result) if name in MEASURES or "layers_" in name]
    if "layers_2" not in shown:
        shown = [name for name in shown if name != "layers_1"]  # that is `filters` again
    lines: dict[tuple[Cell, ...], dict[str, Cell]] = {}
    for name in shown:
        for key, spread in summarise(result.rows, columns, name).items():
            start = dict(zip(columns, key, strict=True)) | {"seeds": len(spread.values)}
            lines.setdefault(key, start)[name] = plus_or_minus(spread.mean, spread.sd)
    return list(lines.values())
