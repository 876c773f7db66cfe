"""Asking before work is dropped."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def ask_to_keep(
    parent: QWidget,
    text: str,
    save: Callable[[], object],
    discard: Callable[[], object],
    answers: tuple[str, str] = ("Save", "Don't save"),
) -> None:
    buttons = QMessageBox.StandardButton
    offered = buttons.Save | buttons.Discard | buttons.Cancel
    question = QMessageBox(QMessageBox.Icon.Question, "Fieldlab", text, offered, parent.window())
    question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    question.setTextFormat(Qt.TextFormat.PlainText)
    question.button(buttons.Save).setText(answers[0])
    question.button(buttons.Discard).setText(answers[1])

    def answered(answer: int) -> None:
        if answer == buttons.Save:
            save()
        elif answer == buttons.Discard:
            discard()

    question.finished.connect(answered)
    question.open()
