"""Compare: two networks' filters in pairs, pinned runs side by side, sweeps, and reports."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QSignalBlocker, Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QStackedWidget, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted
from fieldlab.experiments.curves import table_of
from fieldlab.experiments.rows import Row
from fieldlab.experiments.trials import TrialProgress
from fieldlab_app.dialogs import files
from fieldlab_app.state import planning, saved_runs
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.state.pins import by_data
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import (
    Headline,
    Item,
    box,
    button,
    column,
    label,
    on_change,
    quietly,
    row,
    show_if,
    tabs,
)
from fieldlab_app.widgets.canvas import ColourBar, Numbers
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.form import combo
from fieldlab_app.widgets.table import ReadOnlyTable
from fieldlab_app.workspaces.base import Workspace, heading
from fieldlab_app.workspaces.compare import sentences
from fieldlab_app.workspaces.compare.open_data import OpenData
from fieldlab_app.workspaces.compare.pairs_page import PairsPage
from fieldlab_app.workspaces.compare.pin_board import PinBoard
from fieldlab_app.workspaces.compare.pin_curves import PinCurves
from fieldlab_app.workspaces.compare.plan_form import PlanForm
from fieldlab_app.workspaces.compare.sweep_plot import SweepPlot

PAGES = {"pairs": "Two networks", "pins": "Pinned runs", "sweep": "Sweep", "report": "Report"}
PAGE_TIPS = (
    "Match the filters of two pinned runs, one to one.",
    "Every pinned run's filters, figures and training.",
    "Try several values of a setting, on several seeds.",
    "The papers' experiments.",
)
PIN_TIP = "Pin a saved run. To pin one that is open, choose Run → Pin for Compare in its workspace."
MOST_RAW_ROWS = 200
ROOM_FOR_HINT = 860


class FiguresTable(ReadOnlyTable):
    """This table shows people `9.7 ± 0.1`, and saves each trial's own numbers for programs."""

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
        self._curve_cards = errors, accuracies
        self.pairs = PairsPage(model)
        self.figures = self._figures()
        self.lay_out(
            [self.open_data, heading("Sweep"), self.form],
            [(self._hero(), 72), (self.figures, 28)],
            [(self.pairs.closer, 1), (self.pairs.ranking, 1), (errors, 1), (accuracies, 1)],
        )
        # Beside pinned runs, the sweep's data would be taken for theirs.
        self._sweep_data = box(row(self.data_panel.names))
        self.transport.before_play.addWidget(self._sweep_data)

    def _hero(self) -> Card:
        self.page_tabs = tabs("page", "Page", list(PAGES.values()), self._turn, PAGE_TIPS)
        self.headline = Headline()
        ask = partial(files.ask_to_open, self, "Pin a run", self._pin_file)
        self.from_file = button("pin_file", "Pin a file…", PIN_TIP, ask, "flat", "pin-outline")
        tip = "Show the report in your browser."
        self.open_report = button("open_report", "Open report", tip, self._open_report, "primary")
        self._pins = PinBoard(self.model)
        self.sweep_plot = plot = SweepPlot(self.model)
        self.report_state = label(look="muted", wrap=True)
        self.report_state.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._pages = QStackedWidget()
        sweep = box(column(plot.choosers, (plot, 1), plot.caption, spacing=2))
        report = box(column(None, self.report_state, row(None, self.open_report, None), None))
        for page in (self.pairs, self._pins, sweep, report):
            self._pages.addWidget(page)
        self._hint = label("In any other tab, Run → Pin adds your own.", "muted")
        self._hint.setMinimumWidth(1)  # it must not widen its column
        head: list[Item] = [self.page_tabs, None, self._hint, self.from_file, self._sweep_tools]
        self._scale = ColourBar("−max", "+max")
        words = row((self.headline, 1), self._scale)
        return Card("comparison", head, words, (self._pages, 1))

    @property
    def main_picture(self) -> QWidget:
        return self.pairs.grid if self.model.page == "pairs" else self._pages

    def _figures(self) -> Card:
        self.table = FiguresTable("table", "Figures")
        ask = partial(files.ask_to_open, self, "Open a sweep", self.wants_open.emit)
        opener = button("open_sweep", "Open…", "Open a saved sweep.", ask, "flat")
        tip = "Save the sweep, to open it again; or as a table with a row for each trial."
        self.save = button("save_sweep", "Save…", tip, self.wants_save.emit, "flat")
        tip = "Copy the command line that runs the sweep in the form."
        copy = button("copy_sweep", "Copy as command", tip, self.wants_command.emit, "flat")
        self._sweep_tools = box(row(opener, self.save, copy, spacing=2))
        return Card("figures", "Figures", (self.table, 1))

    def _turn(self, index: int) -> None:
        self.model.page = list(PAGES)[index]

    def _open_report(self) -> None:
        QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.model.report)))

    def _pin_file(self, path: Path) -> None:
        try:
            if path.suffix.lower() == ".onnx":
                raise FieldlabError(
                    f"{path.name} is a model, and not yet a run. Open it with File → Open, and "
                    "then choose Run → Pin for Compare."
                )
            self.model.pin(saved_runs.read(path))
        except FieldlabError as error:
            self.complain(error)

    def optional_tools(self) -> list[QWidget]:
        return [self._sweep_data, *super().optional_tools()]

    def refresh(self) -> None:
        model = self.model
        self._show_page(model.page, bool(model.report))
        self._show_cards()
        super().refresh()
        is_about_sweep = model.page == "sweep" or model.settings_open
        show_if(self._sweep_data, is_about_sweep)
        is_roomy = self.middle.width() > theme.px(ROOM_FOR_HINT)
        self._hint.setVisible(is_roomy and self.from_file.isVisibleTo(self) and len(model.pins) > 1)
        self.open_data.show_offers(model.other_data)
        self.form.refresh()
        if model.page == "pairs":
            self.pairs.refresh()
        elif model.page == "pins":
            quietly(self.axis, self.axis.setCurrentIndex, self.axis.findData(model.axis))
            self._pins.show_pins(model.pins)
            self.errors.refresh()
            self.accuracies.refresh()
        self.sweep_plot.show_sweep(model.sweep, model.measure, model.against, bool(model.job))
        self._show_table(model.page, model.pins, model.sweep, model.report_trials)
        self._show_report(model.report, model.report_trials)
        self.headline.say(*self._headline())

    def _headline(self) -> tuple[str, str]:
        model = self.model
        if model.page == "pairs":
            return self.pairs.headline()
        if model.page == "pins":
            return sentences.of_pins(model.pins)
        if model.page == "report":
            if model.is_reproducing:
                return "The report is being made", "Its figures fill in below."
            if model.report_is_ready:
                return "The report is ready", ""
            return "The report was not finished", "Reproduce into the same folder to go on."
        if model.sweep is None:
            return sentences.of_plan(planning.as_shown(model.plan))
        done, planned = model.sweep.progress
        trials = counted(planned, "trial")
        return trials if done == planned else f"{done} of {trials}", self.sweep_plot.finding()

    @on_change
    def _show_page(self, page: str, has_report: bool) -> None:
        self.columns.restore()  # an enlarged card may belong to the page that was left
        place = list(PAGES).index(page)
        with QSignalBlocker(self.page_tabs):
            self.page_tabs.setTabVisible(list(PAGES).index("report"), has_report)
            self.page_tabs.setCurrentIndex(place)
        self._pages.setCurrentIndex(place)
        self.from_file.setVisible(page in ("pairs", "pins"))
        self._scale.setVisible(page == "pins")
        self._sweep_tools.setVisible(page == "sweep")

    def _show_cards(self) -> None:
        """Show only the cards that have something to say about the page."""
        model = self.model
        for card in (self.pairs.closer, self.pairs.ranking):
            show_if(card, model.page == "pairs" and model.pairs.pins is not None)
        trained = [pin for own in by_data(model.pins).values() for pin in own]
        kinds = {pin.run.network.classifies for pin in trained}
        for card, classifies in zip(self._curve_cards, (False, True), strict=True):
            show_if(card, model.page == "pins" and classifies in kinds)
        has_figures = {"pins": model.pins, "sweep": model.sweep, "report": model.report_trials}
        show_if(self.figures, bool(has_figures.get(model.page)))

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
    def _show_report(self, report: Path | None, trials: TrialProgress | None) -> None:
        self.open_report.setEnabled(self.model.report_is_ready)
        self.report_state.setText("\n".join([str(report), *(trials.notes if trials else ())]))
