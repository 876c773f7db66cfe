"""The plot of a growing layer's score against its number of nodes."""

from dataclasses import replace

from PySide6.QtWidgets import QWidget

from fieldlab.figures.charts import Chart, Series
from fieldlab.figures.curves import coefficient_chart
from fieldlab.figures.palette import GREEN
from fieldlab.growth.search import SizeEstimate
from fieldlab.runs.growth_record import Growth
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.widgets.basics import column, described, label, set_tip
from fieldlab_app.widgets.plot import Plot


class LayerScores(QWidget):
    """It plots one layer's score at each size that was tried, with the threshold to drag."""

    def __init__(self, number: int) -> None:
        super().__init__()
        self.setObjectName(f"layer_{number}")
        self.plot = Plot("nodes", "redundancy", "", handle="y")
        described(self.plot, f"coefficients_{number}", "Score against nodes")
        self.title = label(look="title", wrap=True)
        set_tip(
            self.title,
            "The score says how much of the most redundant nodes the others can make. The paper "
            "calls it the correlation coefficient.",
        )
        self.setLayout(column(self.title, (self.plot, 1), spacing=0))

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
        note = ""
        if stale:
            note = ", which must grow again"
        elif limit > inputs:
            note = ": grey is more nodes than inputs"
        self.title.setText(f"Layer {depth + 1}{note}")


def _with_jumps(chart: Chart, growth: Growth, reading: SizeEstimate) -> Chart:
    """Return the chart with a jumping search's early looks, and where it goes next."""
    early = growth.early_curve(reading.below)
    looks = Series("early look", list(early), list(early.values()), GREEN, "dots")
    marks = [(float(reading.next_size), "next try")] if reading.next_size else chart.marks
    tried = replace(chart.series[0], name="tried; it jumps over the rest")
    return replace(chart, series=[tried, looks, *chart.series[1:]], marks=marks)
