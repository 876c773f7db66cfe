"""The fields of one step, in the lesson editor."""

from collections.abc import Callable

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QFormLayout, QLineEdit, QPlainTextEdit, QWidget

from fieldlab_app.lessons.draft import Fields
from fieldlab_app.lessons.vocabulary import CONTROLS
from fieldlab_app.state.session import WORKSPACES
from fieldlab_app.widgets.basics import box, button, described, label, quietly, row
from fieldlab_app.widgets.form import combo


class StepForm(QWidget):
    edited = Signal(str, str)  # a key of the step, and its new text

    def __init__(
        self, capture_scene: Callable[[], None], capture_solution: Callable[[], None]
    ) -> None:
        super().__init__()
        self.fields: dict[str, QPlainTextEdit | QLineEdit | QComboBox] = {}
        self._form = QFormLayout(self, verticalSpacing=5)
        self._form.setContentsMargins(0, 0, 8, 0)
        self._form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)

        self._add(
            "Text", self._lines("text", "What the student reads. {error} becomes a number.", 4)
        )
        self._add(
            "Question", self._line("question", "A prediction, or a question to type an answer to")
        )
        self._add("Choices", self._lines("choices", "One a line. With none, the student types.", 3))
        self._add("Right choice", self._choice("answer", {"0": "None"}))
        self._add("Task", self._line("task", "What to do, such as: Type 100 into “keep”."))
        controls = {"": "Nothing"} | {name: name for name in sorted(CONTROLS)}
        self._add("Point at", self._choice("point", controls))
        self._add("Done when", self._line("until", "filters_left == 100 and busy == 0"))
        solution = self._lines("solution", "keep = 100\nmerge = true", 3)
        tip = "Do the task in the window, then press this. Add buttons by hand: train = true."
        capture = button("capture_solution", "Capture", tip, capture_solution)
        with_button = box(row((solution, 1), capture))
        with_button.setFixedHeight(solution.height())
        self._form.addRow("Show me does", with_button)
        self._add("Afterwards", self._lines("then", "Shown once the step is done.", 3))
        self._add("Which claims", self._line("claim", "error_rise < 10"))

        tip = "Start this step with the run and the controls as they are in the window now."
        capture = button("capture_scene", "Capture the window", tip, capture_scene)
        self._form.addRow(row(label("How the step starts", "title"), None, capture))
        self._add("Run", self._choice("run", {}))
        places = {"": "The run's own"} | {name: name.capitalize() for name in WORKSPACES}
        self._add("Workspace", self._choice("workspace", places))
        self._add("Controls", self._lines("scene", 'tau = 0.7\nview = "clusters"', 4))
        self._add("Also show", self._line("show", "Hidden controls, such as: settings, merge"))

    def _add(self, title: str, field: QWidget) -> None:
        field.setAccessibleName(title)
        self._form.addRow(title, field)

    def _line(self, key: str, hint: str) -> QWidget:
        line = described(QLineEdit(placeholderText=hint), f"step_{key}", key)
        line.textChanged.connect(lambda text: self.edited.emit(key, text))
        self.fields[key] = line
        return line

    def _lines(self, key: str, hint: str, height: int) -> QWidget:
        lines = QPlainTextEdit(placeholderText=hint, tabChangesFocus=True)
        lines.setFixedHeight(height * self.fontMetrics().lineSpacing() + 12)
        lines.textChanged.connect(lambda: self.edited.emit(key, lines.toPlainText()))
        self.fields[key] = described(lines, f"step_{key}", key)
        return lines

    def _choice(self, key: str, choices: dict[str, str]) -> QWidget:
        made = combo(f"step_{key}", key, "", choices, lambda value: self.edited.emit(key, value))
        made.view().setMinimumWidth(0)
        self.fields[key] = made
        return made

    def offer(self, key: str, choices: dict[str, str], chosen: str) -> None:
        field = self.fields[key]
        assert isinstance(field, QComboBox)

        def fill(_: None) -> None:
            field.clear()
            for value, text in choices.items():
                field.addItem(text, value)
            field.setCurrentIndex(field.findData(chosen))

        quietly(field, fill, None)

    def show_step(self, fields: Fields) -> None:
        for key, field in self.fields.items():
            if isinstance(field, QComboBox):
                quietly(field, field.setCurrentIndex, field.findData(fields[key]))
            elif isinstance(field, QLineEdit):
                quietly(field, field.setText, fields[key])
                field.setCursorPosition(0)
            else:
                quietly(field, field.setPlainText, fields[key])
