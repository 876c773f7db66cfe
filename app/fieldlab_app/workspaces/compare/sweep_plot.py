"""A sweep's means and spreads, as its trials come in."""

from functools import partial
from typing import cast

import numpy as np

from fieldlab.experiments.curves import SweepFigure, axes_of, measures_of, sweep_figure
from fieldlab.experiments.sweep_file import SweepResult
from fieldlab.figures.charts import Subplot
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.widgets.basics import box, label, on_change, row
from fieldlab_app.widgets.canvas import Numbers
from fieldlab_app.widgets.form import combo
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.workspaces.compare.choices import offer


class SweepPlot(Plot):
    def __init__(self, model: CompareModel) -> None:
        waiting = "Press Sweep, and the results will fill in here. Settings changes what it tries."
        super().__init__("setting", "error", waiting)
        self.figure: SweepFigure | None = None
        choose = partial(setattr, model, "measure")
        self.measure = combo("sweep_measure", "Measure", "What the plot shows.", {}, choose)
        choose = partial(setattr, model, "against")
        self.against = combo("sweep_against", "Against", "What stands along x.", {}, choose)
        self.measure.setMinimumContentsLength(18)
        self.against.setMinimumContentsLength(10)
        self.choosers = box(row(self.measure, label("against"), self.against, None))
        self.caption = label(look="muted", wrap=True)

    @on_change
    def show_sweep(self, sweep: SweepResult | None, measure: str, against: str, busy: bool) -> None:
        measures = measures_of(sweep) if sweep else {}
        self.choosers.setVisible(bool(measures))
        if not (sweep and measures):
            self.figure = None
            self.caption.setText(" ".join(sweep.remarks) if sweep else "")
            self.show_series([])
            return
        axes = axes_of(sweep)
        measure = measure if measure in measures else next(iter(measures))
        against = against if against in axes else next(iter(axes))
        offer(self.measure, measures, measure)
        offer(self.against, axes, against)
        self.figure = sweep_figure(sweep, measure, against)
        self.show_chart(self.figure.chart)
        self.set_ticks(self.figure.ticks)
        notes = [f"{self.figure.title}.", *sweep.remarks]
        done, planned = sweep.progress
        if done < planned and not busy:
            notes.append(f"{done} of {planned} trials are done: press Sweep to go on.")
        self.caption.setText(" ".join(notes))

    def finding(self) -> str:
        """Return a sentence that says where the curves on show are at their best."""
        points = [
            (y, x, series.name)
            for series in self.series
            for x, y in zip(np.ravel(series.x), np.ravel(series.y), strict=True)
        ]
        if not points:
            return ""
        is_accuracy = self.measure.currentData().startswith("accuracy")
        y, x, name = max(points) if is_accuracy else min(points)
        extreme = f"is {'highest' if is_accuracy else 'lowest'}, at {y:.4g},"
        line = f" ({name})" if name else ""
        where = f"where “{self.titles['bottom']}” is {self.x_text(x)}{line}"
        return f"{self.titles['left']} {extreme} {where}."

    def x_text(self, x: float) -> str:
        ticks = self.figure.ticks if self.figure else {}
        return ticks[min(ticks, key=lambda tick: abs(tick - x))] if ticks else super().x_text(x)

    def panels(self) -> list[Subplot]:
        return [self.figure] if self.figure else []

    def numbers(self) -> Numbers:
        """Return the points, with the values that the ticks stand for."""
        lines = [dict(line) for line in super().numbers()]
        x = self.titles["bottom"]
        if self.figure and self.figure.ticks:
            return [line | {x: self.x_text(cast(float, line[x]))} for line in lines]
        return lines
