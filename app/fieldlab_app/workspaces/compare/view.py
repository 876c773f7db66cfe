"""Compare: pinned runs side by side, sweeps over seeds, and the papers' experiments."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QStackedWidget, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.experiments.curves import table_of
from fieldlab.experiments.reproduce import EXPERIMENTS, in_words
from fieldlab.experiments.rows import Row
from fieldlab.experiments.trials import TrialProgress
from fieldlab_app.dialogs import files
from fieldlab_app.state import saved_runs
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.widgets.basics import (
    Item,
    box,
    button,
    column,
    label,
    on_change,
    quietly,
    row,
    tabs,
)
from fieldlab_app.widgets.canvas import ColourBar, Numbers
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import Form, combo
from fieldlab_app.widgets.table import ReadOnlyTable
from fieldlab_app.workspaces.base import Workspace, heading
from fieldlab_app.workspaces.compare.open_data import OpenData
from fieldlab_app.workspaces.compare.pin_board import PinBoard
from fieldlab_app.workspaces.compare.pin_curves import PinCurves
from fieldlab_app.workspaces.compare.plan_form import PlanForm
from fieldlab_app.workspaces.compare.sweep_plot import SweepPlot

PAGES = {"pins": "Pinned runs", "sweep": "Sweep", "report": "Report"}
GROUPS = {"all": "Everything", "merging": "The merging paper", "growth": "The growth paper"}
MOST_RAW_ROWS = 200


class Figures(ReadOnlyTable):
    """People read `9.7 ± 0.1`, and a program wants each trial's own numbers."""

    plain: list[Row] | None = None

    def numbers(self) -> Numbers:
        return super().numbers() if self.plain is None else [dict(line) for line in self.plain]


class CompareWorkspace(Workspace):
    wants_open = Signal(Path)
    wants_save = Signal()
    wants_command = Signal()

    def __init__(self, model: CompareModel) -> None:
        super().__init__(model, "Sweep")
        self.model = model
        self.open_data = OpenData(model)
        self.form = PlanForm(model)
        self.errors = PinCurves(model, classifiers=False)
        self.accuracies = PinCurves(model, classifiers=True)
        self.axis = combo(
            "axis",
            "Along",
            "Plot against iterations or against seconds.",
            {"iteration": "Iterations", "seconds": "Seconds"},
            partial(setattr, model, "axis"),
        )
        choices = row((self.errors.data, 1), (self.axis, 1), spacing=4)
        errors = Card("errors", "Autoencoders", choices, (self.errors, 1))
        accuracies = Card("accuracies", "Classifiers", self.accuracies.data, (self.accuracies, 1))
        self.lay_out(
            [self.open_data, heading("Sweep"), self.form, heading("The papers"), self._papers()],
            [(self._hero(), 68), (self._figures(), 32)],
            [(errors, 1), (accuracies, 1)],
        )

    def _papers(self) -> QWidget:
        model = self.model
        self.experiment = combo(
            "experiment",
            "Experiment",
            "A question that a table or figure of the papers asks.",
            GROUPS | {name: f"{e.question} ({in_words(name)})" for name, e in EXPERIMENTS.items()},
            partial(setattr, model, "experiment"),
        )
        self.question = label(look="muted", wrap=True)
        self.how = Form(model.how, ["scale", "seeds"], prefix="report_")
        self.how.edited.connect(lambda how: setattr(model, "how", how))
        tip = "Run it, and write a report into a folder. The same folder resumes."
        self.reproduce = button("reproduce", "Reproduce…", tip, self._ask_for_folder)
        tip = "Show the report in your browser."
        self.open_report = button("open_report", "Open report", tip, self._open_report)
        buttons = row(self.reproduce, self.open_report, spacing=3)
        return box(column(self.experiment, self.question, self.how, buttons, spacing=4))

    def _hero(self) -> Card:
        self.page_tabs = tabs("page", "Page", list(PAGES.values()), self._turn)
        ask = partial(files.ask_to_open, self, "Pin a run", self._pin_file)
        self.from_file = button("pin_file", "Pin a file…", "Pin a saved run.", ask, "flat")
        self._scale = ColourBar("−max", "+max")
        self._pins = PinBoard(self.model)
        self.sweep_plot = plot = SweepPlot(self.model)
        self.report_state = label(look="muted", wrap=True)
        self.report_state.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedWidget()
        sweep = box(column(plot.choosers, (plot, 1), plot.caption, spacing=2))
        for page in (self._pins, sweep, self.report_state):
            self._pages.addWidget(page)
        head: list[Item] = [self.page_tabs, None, self.from_file, self._scale]
        return Card("comparison", head, (self._pages, 1))

    def _figures(self) -> Card:
        self.table = Figures("table", "Figures")
        ask = partial(files.ask_to_open, self, "Open a sweep", self.wants_open.emit)
        opener = button("open_sweep", "Open…", "Open a saved sweep.", ask, "flat")
        tip = "Save the sweep, to open it again; or as a table with a row for each trial."
        self.save = button("save_sweep", "Save…", tip, self.wants_save.emit, "flat")
        tip = "Copy the command line that runs the sweep in the form."
        copy = button("copy_sweep", "Copy as command", tip, self.wants_command.emit, "flat")
        self._sweep_tools = box(row(opener, self.save, copy, spacing=2))
        return Card(
            "figures", [label("Figures", "title"), None, self._sweep_tools], (self.table, 1)
        )

    def _turn(self, index: int) -> None:
        self.model.page = list(PAGES)[index]

    def _ask_for_folder(self) -> None:
        start = partial(self.model.reproduce, self.model.experiment)
        files.ask_to_open(self, "A folder for the report", start, folder=True)

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.model.report)))

    def _pin_file(self, path: Path) -> None:
        try:
            self.model.pin(saved_runs.read(path))
        except FieldlabError as error:
            self.complain(error)

    def refresh(self) -> None:
        super().refresh()
        model = self.model
        self.open_data.show_offers(model.other_data)
        self.form.refresh()
        self._show_choices(model.experiment, model.axis)
        self._show_page(model.page, bool(model.report), self.columns.enlarged)
        self._pins.show_pins(model.pins)
        self.errors.refresh()
        self.accuracies.refresh()
        self.sweep_plot.show_sweep(model.sweep, model.measure, model.against, bool(model.job))
        self._show_table(model.page, model.pins, model.sweep, model.report_trials)
        self._show_report(model.report, model.report_trials, model.is_reproducing)

    @on_change
    def _show_choices(self, experiment: str, axis: str) -> None:
        for choice, value in ((self.experiment, experiment), (self.axis, axis)):
            quietly(choice, choice.setCurrentIndex, choice.findData(value))
        self.question.setText(self.experiment.currentText())  # too long for the closed list
        self.question.setVisible(experiment in EXPERIMENTS)

    @on_change
    def _show_page(self, page: str, has_report: bool, enlarged: Card | None) -> None:
        place = list(PAGES).index(page)
        with QSignalBlocker(self.page_tabs):
            self.page_tabs.setTabVisible(list(PAGES).index("report"), has_report)
            self.page_tabs.setCurrentIndex(place)
        self._pages.setCurrentIndex(place)
        self.from_file.setVisible(page == "pins")
        self._scale.setVisible(page == "pins")
        self._sweep_tools.setVisible(page == "sweep")
        if not enlarged:  # the pins' curves have nothing to say about a sweep
            self.side.setVisible(page == "pins")

    @on_change
    def _show_table(self, page: str, *contents: object) -> None:
        model = self.model
        self.save.setEnabled(model.sweep is not None)
        self.table.plain = None
        if page == "pins":
            lines = [{"#": n, **pin.figures} for n, pin in enumerate(model.pins, 1)]
        elif page == "report":
            lines = model.report_trials.rows[-MOST_RAW_ROWS:] if model.report_trials else []
        else:
            self.table.plain = model.sweep.rows if model.sweep else []
            points = table_of(model.sweep) if model.sweep else []
            lines = [{n.replace("_", " "): cell for n, cell in line.items()} for line in points]
        self.table.show_lines(lines)

    @on_change
    def _show_report(self, report: Path | None, trials: TrialProgress | None, busy: bool) -> None:
        is_ready = self.model.report_is_ready
        self.open_report.setEnabled(is_ready)
        state = "is ready" if is_ready else "was not finished"
        if busy:
            state = "is being made: its figures fill in below"
        lines = [f"The report {state}.", str(report), *(trials.notes if trials else ())]
        self.report_state.setText("\n".join(lines))
