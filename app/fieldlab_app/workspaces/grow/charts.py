"""The growth coefficient: against a layer's nodes, and worked out for one node."""

from dataclasses import replace

import numpy as np
from PySide6.QtWidgets import QWidget

from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.curves import coefficient_chart
from fieldlab.figures.palette import GREEN, ORANGE
from fieldlab.growth.coefficient import ALPHA, Parts
from fieldlab.growth.search import SizeEstimate
from fieldlab.runs.growth_record import Growth
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.widgets.basics import column, described, on_change, set_tip
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.formula import Formula, Fraction, Result
from fieldlab_app.widgets.plot import Plot


class CoefficientCard(Card):
    def __init__(self, number: int) -> None:
        self.plot = Plot("nodes", "coefficient", "", handle="y")
        described(self.plot, f"coefficients_{number}", "Coefficient against nodes")
        super().__init__(f"layer_{number}", "", (self.plot, 1))

    def show_reading(self, model: GrowModel, reading: SizeEstimate) -> None:
        growth = model.growth
        threshold = model.settings.threshold
        step = model.shown.settings.step
        stale = model.is_stale(reading)
        depth = len(reading.below)
        old = stale and not growth.curve(reading.below)  # all that is known is of other inputs
        below = growth.chosen[:depth] if old else reading.below
        curve = growth.curve(below)
        inputs = below[-1] if below else reading.inputs
        limit = inputs if below else min(reading.limit, max(1.3 * inputs, *curve, 0))
        span = min(reading.start, limit / 2), limit
        chart = coefficient_chart(curve, inputs, step, threshold, span)
        if old:
            first = replace(chart.series[0], name=f"measured on {inputs} inputs", colour="muted")
            chart = replace(chart, series=[first, *chart.series[1:]])
        else:
            size = f"≈ {reading.size}" if reading.outcome == "open" else str(reading.size)
            chart = replace(chart, marks=[(float(reading.size), size)])
        if not old and model.shown.settings.search != "step":
            chart = _with_jumps(chart, growth, reading)
        self.plot.show_chart(chart)
        self.plot.set_handle(threshold, None)
        note = ": stale, on old inputs" if stale else ": grey is nodes > inputs" * (limit > inputs)
        self.title.setText(f"Layer {depth + 1}{note}")


def _with_jumps(chart: Chart, growth: Growth, reading: SizeEstimate) -> Chart:
    """Return the chart with a jumping search's early looks, and where it goes next."""
    early = growth.early_curve(reading.below)
    looks = Series("early look", list(early), list(early.values()), GREEN, "dots")
    marks = [(float(reading.next_size), "next try")] if reading.next_size else chart.marks
    tried = replace(chart.series[0], name="tried; it jumps over the rest")
    return replace(chart, series=[tried, looks, *chart.series[1:]], marks=marks)


class NodeParts(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.formula = Formula(lines=1)
        self._triangle = Plot(
            "share that the other nodes can make",
            "share that is new",
            "Click a node to work out its coefficient.",
        )
        self.setLayout(column((self._triangle, 1), self.formula))

    @on_change
    def refresh(self, parts: Parts | None, node: int | None) -> None:
        if parts is None or node is None:
            self.formula.show_lines()
            self._triangle.show_series([])
            return
        inside = float(parts.parallel[0])
        outside = float(parts.perpendicular[0])
        # Every node's arrow has length 1, on fixed axes, so that its slope tells nodes apart.
        length = float(np.hypot(inside, outside)) or 1.0
        x = inside / length
        y = outside / length
        arc = np.linspace(0, np.pi / 2, 40)
        series = [
            Series("", np.cos(arc), np.sin(arc), "line", "thin"),
            Series(f"node {node + 1}", [0, x], [0, y], "accent"),
            Series(f"copied, |I∥| = {inside:.2f}", [0, x], [0, 0], GREEN),
            Series(f"new, |I⊥| = {outside:.2f}", [x, x], [0, y], ORANGE),
        ]
        self._triangle.show_series(series, (-0.02, 1.05), (-0.04, 1.05))
        share = Fraction(f"{inside:.2f}", f"{inside:.2f} + {outside:.2f}")
        tuning = f"× {ALPHA + (1 - ALPHA) * parts.tune[0]:.2f} ="
        set_tip(self.formula, f"The correction is {ALPHA} + {1 - ALPHA:.1f} × the paper's tune.")
        self.formula.show_lines([share, tuning, Result(f"{parts.coefficients[0]:.3f}")])
