"""The dialog that runs the papers' experiments."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from fieldlab.experiments.reproduce import EXPERIMENTS, in_words
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab_app.dialogs import files
from fieldlab_app.state.compare import CompareModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import button, column, label, row
from fieldlab_app.widgets.form import Form, combo

GROUPS = {"all": "Everything", "merging": "The merging paper", "growth": "The growth paper"}
ABOUT = "Run the papers' experiments again, and write a report that sets our figures beside theirs."


class PapersDialog(QDialog):
    """This asks which experiment to run, and where. It calls `started` once the job has begun."""

    def __init__(self, window: QWidget, model: CompareModel, started: Callable[[], None]) -> None:
        super().__init__(window)
        self.setWindowTitle("Reproduce the papers")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(theme.px(480))
        self._model = model
        self._started = started
        questions = {name: f"{e.question} ({in_words(name)})" for name, e in EXPERIMENTS.items()}
        tip = "A question that a table or figure of the papers asks."
        self.experiment = combo("experiment", "Experiment", tip, GROUPS | questions, self._choose)
        self.question = label(look="muted", wrap=True)
        self.how = Form(model.how, ["scale", "seeds"], prefix="report_")
        self.how.edited.connect(self._set_how)
        tip = "Choose a folder for the report, and start. The same folder resumes."
        ask = partial(files.ask_to_open, self, "A folder for the report", self._start, folder=True)
        start = button("reproduce", "Reproduce…", tip, ask, "primary")
        cancel = button("cancel", "Cancel", "Close this, and run nothing.", self.reject)
        parts = label(ABOUT, wrap=True), self.experiment, self.question, self.how
        self.setLayout(column(*parts, None, row(None, cancel, start), spacing=8, margin=14))
        self.experiment.setCurrentIndex(self.experiment.findData(model.experiment))

    def _choose(self, name: str) -> None:
        self._model.experiment = name
        # A question is too long for the closed list.
        self.question.setText(self.experiment.currentText() if name in EXPERIMENTS else "")

    def _set_how(self, how: ReproduceSettings) -> None:
        self._model.how = how
        self.how.show_settings(how)

    def _start(self, folder: Path) -> None:
        self._model.reproduce(self._model.experiment, folder)
        self._started()
        self.accept()
