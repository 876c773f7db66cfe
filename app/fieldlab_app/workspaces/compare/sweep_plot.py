"""A sweep's means and spreads, as its trials come in."""

from collections.abc import Mapping, Sequence
from functools import partial

from PySide6.QtCore import QSignalBlocker

from fieldlab.experiments.rows import Row, summarise
from fieldlab.figures.charts import Series
from fieldlab.figures.palette import CLASS_COLOURS
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import on_change
from fieldlab_app.widgets.form import combo
from fieldlab_app.widgets.plot import Plot

MEASURES = {
    "error at once": "Error at once",
    "test error": "Test error, retrained",
    "train error": "Training error",
    "filters": "Filters left",
    "sparsity": "Sparsity KL",
    "layer 2": "Layer 2 nodes",
    "layer 3": "Layer 3 nodes",
    "distance correlation": "Distance correlation",
}
MOST_RAW_ROWS = 200


class SweepPlot(Plot):
    def __init__(self, model: CompareModel) -> None:
        waiting = "Press Sweep: each point's mean and spread over the seeds will fill in here."
        super().__init__("τ", "error", waiting)
        choose = partial(setattr, model, "measure")
        self.measure = combo("sweep_measure", "Measure", "What the plot shows.", {}, choose)
        self.measure.setMinimumContentsLength(16)

    def show_sweep(self, model: CompareModel) -> Sequence[Mapping[str, object]]:
        """Gives the same figures as the lines of a table."""
        rows = model.sweep.rows if model.sweep else []
        if model.swept is None:
            self._show_report(model)
            return rows[-MOST_RAW_ROWS:]
        measures = [name for name in MEASURES if any(line.get(name) is not None for line in rows)]
        measure = model.measure if model.measure in measures else next(iter(measures), "")
        self._offer(measures, measure)
        x, curve = model.swept.axes
        by = (curve, x) if curve else (x,)
        self._draw(rows, by, measure)
        lines: dict[object, dict[str, object]] = {}
        for name in measures:
            for key, spread in summarise(rows, by, name).items():
                first: dict[str, object] = {
                    **dict(zip(by, key, strict=True)),
                    "seeds": len(spread.values),
                }
                sd = f" ± {spread.sd:.2g}" if spread.sd else ""
                lines.setdefault(key, first)[name] = f"{spread.mean:.4g}{sd}"
        return list(lines.values())

    @on_change
    def _offer(self, measures: list[str], chosen: str) -> None:
        with QSignalBlocker(self.measure):
            self.measure.clear()
            for name in measures:
                self.measure.addItem(MEASURES[name], name)
            self.measure.setCurrentIndex(self.measure.findData(chosen))

    def _show_report(self, model: CompareModel) -> None:
        self.show_series([])
        if model.report:
            ended = "is ready" if model.report_is_ready else "was not finished"
            state = "is being made: its figures fill in below" if model.job else ended
            notes = "\n".join(model.sweep.notes if model.sweep else ())
            self.placeholder.setText(f"The report {state}.\n{model.report}\n{notes}")

    def _draw(self, rows: list[Row], by: tuple[str, ...], measure: str) -> None:
        curves: dict[str, list[tuple[float, float, float]]] = {}
        for (*name, x), spread in summarise(rows, by, measure).items():
            if isinstance(x, int | float):
                point = x, spread.mean, spread.sd or 0
                curves.setdefault(" ".join(map(str, name)), []).append(point)
        series = []
        for title, colour in zip(curves, (theme.accent, *CLASS_COLOURS), strict=False):
            xs, ys, sds = zip(*sorted(curves[title]), strict=True)
            series.append(Series(title, xs, ys, colour, "marked", spread=sds))
        self.set_title("bottom", by[-1].replace("tau", "τ"))
        self.set_title("left", f"{measure}, mean ± SD")
        self.show_series(series)
