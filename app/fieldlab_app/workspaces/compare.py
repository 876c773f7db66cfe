"""Compare: pinned runs side by side, sweeps over seeds, and the papers' experiments."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QGridLayout, QStackedWidget, QWidget

from fieldlab.errors import FieldlabError
from fieldlab.experiments.names import NAMES
from fieldlab.experiments.rows import Row, summarise
from fieldlab.runfile import open_run
from fieldlab_app.dialogs import files
from fieldlab_app.models.compare import CompareModel, Pin
from fieldlab_app.models.layer import draw
from fieldlab_app.theme import CLASS_COLOURS, theme
from fieldlab_app.widgets.basics import Line, box, button, column, label, quietly, row, tabs
from fieldlab_app.widgets.canvas import CENTRED, ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.charts import along, final_stages
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.plot import Plot, Series
from fieldlab_app.widgets.table import Table
from fieldlab_app.widgets.tiles import TileView
from fieldlab_app.workspaces.base import Workspace, heading

PAGES = ("pins", "sweep")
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


class CompareWorkspace(Workspace):
    def __init__(self, model: CompareModel) -> None:
        super().__init__(model, "Sweep")
        self.model = model
        self.form = Form(model.settings, list(model.settings.specs()))
        self.form.edited.connect(lambda settings: setattr(model, "settings", settings))
        self.how = Form(model.how, ["scale", "seeds"], prefix="report_")
        self.how.edited.connect(lambda how: setattr(model, "how", how))
        names = {
            "all": "Everything",
            "merging": "The merging paper",
            "growth": "The growth paper",
        } | {n: n.replace("-", " ").capitalize() for n in NAMES}
        self.experiment = combo(
            "experiment", "Experiment", "A table or figure of the papers.", names, lambda _: None
        )
        self.reproduce = button(
            "reproduce",
            "Reproduce…",
            "Run it, and write a report into a folder. The same folder resumes.",
            self._ask_for_folder,
        )
        self.open_report = button(
            "open_report", "Open report", "Show the report in your browser.", self._open_report
        )

        self.page_tabs = tabs(
            "page", "Page", ["Pinned runs", "Sweep"], lambda i: setattr(model, "page", PAGES[i])
        )
        self.from_file = button(
            "pin_file",
            "Pin a file…",
            "Pin a saved run.",
            lambda: files.ask_to_open(self, "Pin a run", self._pin_file),
            "flat",
            "pin-outline",
        )
        self.measure = combo("sweep_measure", "Measure", "What the plot shows.", {}, lambda _: None)
        self.measure.setMinimumContentsLength(16)
        self._pins, self._pages, self._scale = (
            QGridLayout(),
            QStackedWidget(),
            ColourBar("−max", "+max"),
        )
        self._pins.setContentsMargins(0, 0, 0, 0)
        self.sweep_plot = Plot(
            "τ",
            "error",
            "Press Sweep: each point's mean and spread over the seeds will fill in here.",
        )
        for page in (box(self._pins), self.sweep_plot):
            self._pages.addWidget(page)
        self.table = Table("table", "Figures")
        hero = Card(
            "comparison",
            [self.page_tabs, None, self.from_file, self._scale, self.measure],
            (self._pages, 1),
        )

        self.axis = combo(
            "axis",
            "Along",
            "Plot against iterations or against seconds.",
            {"iteration": "Iterations", "seconds": "Seconds"},
            lambda _: None,
        )
        self.axis.setMinimumContentsLength(8)
        self.errors = Plot(
            "iteration", "test error", "The pinned autoencoders' curves will appear here."
        )
        self.accuracies = Plot(
            "iteration", "test accuracy %", "The pinned classifiers' curves will appear here."
        )
        self.lay_out(
            [
                heading("Sweep"),
                self.form,
                heading("The papers"),
                self.experiment,
                self.how,
                row(self.reproduce, self.open_report, spacing=3),
            ],
            [(hero, 70), (Card("figures", "Figures", (self.table, 1)), 30)],
            [
                (
                    Card(
                        "errors",
                        [label("Autoencoders", "title"), None, self.axis],
                        (self.errors, 1),
                    ),
                    1,
                ),
                (Card("accuracies", "Classifiers", (self.accuracies, 1)), 1),
            ],
        )

    def _ask_for_folder(self) -> None:
        files.ask_to_open(
            self,
            "A folder for the report",
            partial(self.model.reproduce, self.experiment.currentData()),
            folder=True,
        )

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.model.report)))

    def _pin_file(self, path: Path) -> None:
        try:
            self.model.pin(open_run(path), stored=True)
        except FieldlabError as error:
            self.complain(error)

    def refresh(self) -> None:
        super().refresh()
        model, on_pins = self.model, self.model.page == "pins"
        self.form.show_settings(model.settings)
        quietly(self.page_tabs, self.page_tabs.setCurrentIndex, PAGES.index(model.page))
        self._pages.setCurrentIndex(PAGES.index(model.page))
        for control, wanted in (
            (self.from_file, on_pins),
            (self._scale, on_pins),
            (self.measure, not on_pins),
        ):
            control.setVisible(wanted)
        if self.changed("report", model.report, model.job):
            self.open_report.setEnabled(
                bool(model.report and not model.job and model.report.exists())
            )
        if self.changed("pins", model.pins):
            self._show_pins()
        if self.changed("curves", model.pins, self.axis.currentData()):
            self._show_curves()
        if self.changed(
            "page", model.page, model.pins, model.sweep, self.measure.currentData(), model.job
        ):
            self.table.show_lines(
                [pin.figures for pin in model.pins]
            ) if on_pins else self._show_sweep()

    def _show_pins(self) -> None:
        while (old := self._pins.takeAt(0)) and (widget := old.widget()):
            widget.setParent(None)
            widget.deleteLater()
        pins = self.model.pins
        across = len(pins) if len(pins) <= 3 else (len(pins) + 1) // 2
        for number, pin in enumerate(pins):
            self._pins.addWidget(self._pane(number, pin), *divmod(number, across))
        if not pins:
            hint = label("Pin a run from any workspace, with the pin at the top right.", "muted")
            hint.setAlignment(CENTRED)
            self._pins.addWidget(hint)

    def _pane(self, number: int, pin: Pin) -> QWidget:
        title, grid = Line("title"), TileView()
        title.setText(f"{number + 1}  {pin.title}")
        pictures = draw(pin.run.network, 0, False, pin.run.shape, self.model.colour_map)
        grid.table = pictures.filters
        grid.set_tiles(pictures.tiles)
        unpin = button(
            "unpin",
            "Unpin",
            "Take this run out of the comparison.",
            partial(self.model.unpin, pin),
            "flat",
            "close",
            bare=True,
        )
        return box(column(row((title, 1), unpin), (grid, 1), spacing=0))

    def _show_curves(self) -> None:
        series: dict[Plot, list[Series]] = {self.errors: [], self.accuracies: []}
        for number, pin in enumerate(self.model.pins):
            x, points, _ = along(final_stages(pin.run), self.axis.currentData() == "seconds")
            errors, labelled = (
                [p.error if p.test_error is None else p.test_error for p in points],
                pin.run.network.classifies,
            )
            values = [100 * (1 - error) for error in errors] if labelled else errors
            series[self.accuracies if labelled else self.errors].append(
                Series(f"{number + 1}  {pin.title}", x, values, CLASS_COLOURS[number])
            )
        for plot, own in series.items():
            plot.set_title("bottom", self.axis.currentData())
            plot.show_series(own)

    def _show_sweep(self) -> None:
        model = self.model
        rows = model.sweep.rows if model.sweep else []
        if model.swept is None:
            self.sweep_plot.show_series([])
            self.table.show_lines(rows[-200:])
            if model.report:
                state = (
                    "is being made: its figures fill in below"
                    if model.job
                    else "is ready"
                    if self.open_report.isEnabled()
                    else "was not finished"
                )
                self.sweep_plot.placeholder.setText(
                    f"The report {state}.\n{model.report}\n"
                    + "\n".join(model.sweep.notes if model.sweep else ())
                )
            return
        measures = [name for name in MEASURES if any(line.get(name) is not None for line in rows)]
        if self.changed("measures", measures):
            quietly(self.measure, lambda _: self.measure.clear(), None)
            for name in measures:
                quietly(self.measure, partial(self.measure.addItem, MEASURES[name]), name)
        x, curve = model.swept.axes
        by = (curve, x) if curve else (x,)
        self._plot_sweep(rows, by, self.measure.currentData() or "")
        lines: dict[object, dict[str, object]] = {}
        for name in measures:
            for key, spread in summarise(rows, by, name).items():
                line = lines.setdefault(
                    key, {**dict(zip(by, key, strict=True)), "seeds": len(spread.values)}
                )
                line[name] = f"{spread.mean:.4g}" + (f" ± {spread.sd:.2g}" if spread.sd else "")
        self.table.show_lines(list(lines.values()))

    def _plot_sweep(self, rows: list[Row], by: tuple[str, ...], measure: str) -> None:
        spreads = {
            key: s
            for key, s in summarise(rows, by, measure).items()
            if not isinstance(key[-1], str)
        }
        series = []
        for name, colour in zip(
            dict.fromkeys(key[:-1] for key in spreads), (theme.accent, *CLASS_COLOURS), strict=False
        ):
            x, y, sd = zip(
                *sorted(
                    (key[-1], s.mean, s.sd or 0) for key, s in spreads.items() if key[:-1] == name
                ),
                strict=True,
            )
            series.append(Series(" ".join(map(str, name)), x, y, colour, "marked", spread=sd))
        self.sweep_plot.set_title("bottom", by[-1].replace("tau", "τ"))
        self.sweep_plot.set_title("left", f"{measure}, mean ± SD")
        self.sweep_plot.show_series(series)
