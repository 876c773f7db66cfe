"""Compare: pinned runs side by side, sweeps over seeds, and the papers' experiments."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QStackedWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.experiments.reproduce import EXPERIMENTS
from fieldlab.figures.charts import Series
from fieldlab.figures.curves import along, final_stages
from fieldlab.figures.palette import CLASS_COLOURS
from fieldlab_app.dialogs import files
from fieldlab_app.state import saved_runs
from fieldlab_app.state.compare import CompareModel, Pin
from fieldlab_app.widgets.basics import button, label, on_change, quietly, row, tabs
from fieldlab_app.widgets.canvas import ColourBar
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.plot import Plot
from fieldlab_app.widgets.table import Table
from fieldlab_app.workspaces.base import Workspace, heading
from fieldlab_app.workspaces.compare.pin_board import PinBoard
from fieldlab_app.workspaces.compare.sweep_plot import SweepPlot

PAGES = ("pins", "sweep")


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
        } | {n: n.replace("-", " ").capitalize() for n in EXPERIMENTS}
        self.experiment = combo(
            "experiment",
            "Experiment",
            "A table or figure of the papers.",
            names,
            partial(setattr, model, "experiment"),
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
        self._pins, self.sweep_plot = PinBoard(model), SweepPlot(model)
        self._pages, self._scale = QStackedWidget(), ColourBar("−max", "+max")
        for page in (self._pins, self.sweep_plot):
            self._pages.addWidget(page)
        self.measure = self.sweep_plot.measure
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
            partial(setattr, model, "axis"),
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
            partial(self.model.reproduce, self.model.experiment),
            folder=True,
        )

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.model.report)))

    def _pin_file(self, path: Path) -> None:
        try:
            self.model.pin(saved_runs.read(path))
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
        for choice, value in ((self.experiment, model.experiment), (self.axis, model.axis)):
            quietly(choice, choice.setCurrentIndex, choice.findData(value))
        self._pins.show_pins(model.pins)
        self._show_curves(model.pins, model.axis)
        self._show_page(on_pins, model.pins, model.sweep, model.measure, model.job)

    @on_change
    def _show_page(self, on_pins: bool, pins: tuple[Pin, ...], *sweep: object) -> None:
        self.open_report.setEnabled(self.model.report_is_ready)
        if on_pins:
            self.table.show_lines([{"#": n, **pin.figures} for n, pin in enumerate(pins, 1)])
        else:
            self.table.show_lines(self.sweep_plot.show_sweep(self.model))

    @on_change
    def _show_curves(self, pins: tuple[Pin, ...], axis: str) -> None:
        series: dict[Plot, list[Series]] = {self.errors: [], self.accuracies: []}
        for number, pin in enumerate(pins):
            x, points, _ = along(final_stages(pin.run), axis == "seconds")
            errors, labelled = (
                [p.error if p.test_error is None else p.test_error for p in points],
                pin.run.network.classifies,
            )
            values = [100 * (1 - error) for error in errors] if labelled else errors
            series[self.accuracies if labelled else self.errors].append(
                Series(f"{number + 1}  {pin.title}", x, values, CLASS_COLOURS[number])
            )
        for plot, own in series.items():
            plot.set_title("bottom", axis)
            plot.show_series(own)
