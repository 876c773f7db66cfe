"""A sweep's figures. The window and the command line draw the same one."""

import itertools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.files import require_not_input
from fieldlab.experiments.curves import curves
from fieldlab.experiments.sweep_file import SweepResult
from fieldlab.figures.charts import Chart, Series, save_figure
from fieldlab.figures.palette import CLASS_COLOURS
from fieldlab.figures.settings import ENDINGS, FigureSettings

NAME_ROOM = 0.4  # beside the first and last named value, so that their names fit


@dataclass(frozen=True, eq=False)
class SweepFigure:
    """A chart that says which data it is of, and may have names along x."""

    chart: Chart
    title: str
    ticks: dict[float, str]

    @property
    def aspect(self) -> float:
        return self.chart.aspect

    def draw(self, axes: Any) -> None:
        self.chart.draw(axes)
        axes.figure.suptitle(self.title, fontsize="medium", wrap=True)
        if self.ticks:
            axes.set_xticks(list(self.ticks), list(self.ticks.values()))


def sweep_figure(
    result: SweepResult, measure: str | None = None, against: str | None = None
) -> SweepFigure:
    found = curves(result, measure, against)
    style = "marked" if found.joined else "dots"
    colours = itertools.cycle(("accent", *CLASS_COLOURS))
    series = []
    for number, line in enumerate(found.lines):
        x = np.array(line.x)
        if found.ticks and not found.joined:  # side by side over their name, so that none is hidden
            x += NAME_ROOM * ((number + 0.5) / len(found.lines) - 0.5)
        series.append(Series(line.name, x.tolist(), line.y, next(colours), style, spread=line.sd))
    span = None
    if found.ticks:
        room = NAME_ROOM / 4 if found.joined else NAME_ROOM
        span = min(found.ticks) - room, max(found.ticks) + room
    chart = Chart(found.x_title, found.y_title, series, x_range=span)
    return SweepFigure(chart, found.title, found.ticks)


def save_sweep_figure(
    result: SweepResult,
    path: str | os.PathLike[str],
    measure: str | None = None,
    against: str | None = None,
    settings: FigureSettings | None = None,
) -> None:
    """Draw one column of a sweep against a varied setting, or against "filters".

    `path` ends in .pdf, .svg or .png. Unless told, it is the test error against the first setting.
    """
    require_not_input(Path(path), result.inputs)
    save_figure([sweep_figure(result, measure, against)], path, settings)


def figure_files(folder: Path) -> dict[Path, str | None]:
    """Return each figure's file, with what it is drawn against. None is the first setting."""
    return {
        folder / f"{name}{ending}": against
        for name, against in (("figure", None), ("against-filters", "filters"))
        for ending in ENDINGS
    }


def write_figures(
    result: SweepResult, folder: Path, measure: str | None, settings: FigureSettings
) -> list[Path]:
    """Against the first setting, and against the filters left. Both, so that neither is stale."""
    files = figure_files(folder)
    for path, against in files.items():
        save_sweep_figure(result, path, measure, against, settings)
    return list(files)
