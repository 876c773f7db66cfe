"""Asks whose hand-in this is."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QLineEdit, QWidget

from fieldlab_app.widgets.basics import button, column, described, label, row

MOST_LETTERS = 100


def ask_for_name(parent: QWidget, known: str, then: Callable[[str], None]) -> None:
    dialog = QDialog(parent.window())
    dialog.setWindowTitle("Hand in")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    name = described(QLineEdit(known, maxLength=MOST_LETTERS), "student_name", "Your name")
    save = button("name_given", "Save…", "", dialog.accept, "primary")
    save.setEnabled(bool(known))
    name.textChanged.connect(lambda text: save.setEnabled(bool(text.strip())))
    name.returnPressed.connect(save.click)
    dialog.accepted.connect(lambda: then(name.text().strip()))
    buttons = row(None, button("cancel", "Cancel", "", dialog.reject), save)
    dialog.setLayout(column(label("Your name, as your teacher knows it"), name, buttons, margin=14))
    dialog.setMinimumWidth(360)
    dialog.open()
