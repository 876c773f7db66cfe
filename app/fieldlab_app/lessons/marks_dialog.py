"""Shows a class's marks, and how it answered each question."""

from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QGridLayout, QProgressBar, QScrollArea, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted, listed
from fieldlab.figures.palette import GREEN
from fieldlab_app.dialogs import files
from fieldlab_app.lessons.marks import Marks, Question
from fieldlab_app.widgets.basics import box, button, column, label, row
from fieldlab_app.widgets.card import Panel
from fieldlab_app.widgets.table import ReadOnlyTable

MOST_CELL_LETTERS = 60


class MarksDialog(QDialog):
    def __init__(self, parent: QWidget, marks: Marks) -> None:
        super().__init__(parent)
        self.setWindowTitle("Marks")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._marks = marks
        self.table = ReadOnlyTable("marks", "Marks")
        self.table.show_lines([_for_the_eye(line) for line in marks.rows])
        questions = QScrollArea(widgetResizable=True)
        questions.setWidget(box(column(*map(_answers_to, marks.questions), None, spacing=14)))
        left_out = [f"Left out: {listed(marks.skipped, 3)}"] if marks.skipped else []
        self.note = label("\n".join([*left_out, *marks.notes[:3]]), "muted", wrap=True)
        save = button("save_marks", "Save as CSV…", "", self._ask_to_save, "primary")
        heading = label(counted(len(marks.hand_ins), "hand-in"), "title")
        answered = label("How the class answered", "title")
        self.setLayout(
            column(
                (Panel(column(heading, (self.table, 1), margin=10)), 2),
                (Panel(column(answered, (questions, 1), margin=10)), 3),
                row((self.note, 1), button("close", "Close", "", self.accept), save),
                margin=10,
            )
        )
        self.resize(960, 640)

    def _ask_to_save(self) -> None:
        files.ask_to_save(self, "marks.csv", {".csv": "Table"}, self._save)

    def _save(self, path: Path) -> None:
        try:
            self._marks.save(path)
        except FieldlabError as error:
            self.note.setText(str(error))
        else:
            self.note.setText(f"Wrote {path}")


def _for_the_eye(line: dict[str, object]) -> dict[str, object]:
    """Shorten a line's cells for the table. Typed answers are shown whole further down."""
    return {
        name.replace("_", " "): " ".join(str(value).split())[:MOST_CELL_LETTERS]
        for name, value in line.items()
    }


def _answers_to(question: Question) -> QWidget:
    grid = QGridLayout()
    grid.setVerticalSpacing(3)
    grid.setHorizontalSpacing(14)
    grid.setColumnStretch(2, 1)
    students = sum(question.counts) + len(question.written) + question.unanswered
    for number, (choice, count) in enumerate(zip(question.choices, question.counts, strict=True)):
        is_right = number + 1 == question.right
        bar = QProgressBar(textVisible=False, maximum=students, value=count)
        bar.setFixedWidth(180)
        if is_right:
            bar.setStyleSheet(f"QProgressBar::chunk {{ background: {GREEN}; }}")
        grid.addWidget(bar, number, 0)
        grid.addWidget(label(f"{count} of {students}"), number, 1)
        grid.addWidget(label(f"{choice} (right)" if is_right else choice, wrap=True), number, 2)
    title = f"{question.lesson}, step {question.step}: {question.question}"
    written = [label(f"{name}: {words}", wrap=True) for name, words in question.written]
    silent = [label(f"No answer: {question.unanswered}", "muted")] if question.unanswered else []
    return box(column(label(title, "title", wrap=True), grid, *written, *silent, spacing=3))
