"""The choices of a prediction, marked once the step is done."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QLabel, QRadioButton, QWidget

from fieldlab.figures.palette import CLUSTER_COLOURS, GREEN
from fieldlab_app.lessons.answers import Answer
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import box, column, described, empty, label, on_change, row

RED = CLUSTER_COLOURS[4]


class Choices(QWidget):
    def __init__(self, choose: Callable[[int], None]) -> None:
        super().__init__()
        self._choose = choose
        self._lines = column(spacing=6)
        self.buttons: list[QRadioButton] = []
        self.marks: list[QLabel] = []
        self.setLayout(self._lines)

    def offer(self, texts: list[str]) -> None:
        """Show a radio button for each text. They have no group, so that Tab reaches each one."""
        empty(self._lines)
        self.buttons = []
        self.marks = []
        for number, text in enumerate(texts, 1):
            choice = described(QRadioButton(), "choice", text)
            choice.setAutoExclusive(False)
            choice.setFocusPolicy(Qt.FocusPolicy.TabFocus)
            choice.clicked.connect(partial(self._clicked, number))
            words = label(text, wrap=True)
            words.mouseReleaseEvent = partial(lambda button, _: button.click(), choice)  # type: ignore[method-assign]
            self.buttons.append(choice)
            self.marks.append(label())
            self._lines.addWidget(box(row(choice, (words, 1), self.marks[-1], spacing=6)))

    def _clicked(self, number: int, *_: object) -> None:
        self._choose(number)

    def show_answer(self, answer: Answer, may_choose: bool) -> None:
        for number, choice in enumerate(self.buttons, 1):
            choice.setChecked(answer.choice == number)
            choice.setEnabled(may_choose or choice.isChecked())
        right = answer.right if answer.outcome is not None else 0
        self._show_marks(self.marks, right, answer.choice, theme.px(18))

    @on_change
    def _show_marks(self, marks: list[QLabel], right: int, chosen: int, size: int) -> None:
        for number, mark in enumerate(marks, 1):
            mark.setVisible(bool(right) and number in (right, chosen))
            mark.setAccessibleName("Right" if number == right else "Wrong")
            symbol = icon("check-bold", GREEN) if number == right else icon("close-thick", RED)
            mark.setPixmap(symbol.pixmap(size))
