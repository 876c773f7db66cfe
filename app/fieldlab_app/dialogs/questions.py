"""Asking before work is dropped."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox, QWidget


def ask_to_keep(
    parent: QWidget, text: str, save: Callable[[], object], discard: Callable[[], object]
) -> None:
    buttons = QMessageBox.StandardButton
    offered = buttons.Save | buttons.Discard | buttons.Cancel
    question = QMessageBox(QMessageBox.Icon.Question, "Fieldlab", text, offered, parent.window())
    question.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    question.button(buttons.Discard).setText("Don't save")

    def answered(answer: int) -> None:
        if answer == buttons.Save:
            save()
        elif answer == buttons.Discard:
            discard()

    question.finished.connect(answered)
    question.open()
