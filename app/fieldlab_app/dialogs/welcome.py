"""What the first launch says."""

from collections.abc import Callable, Mapping
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QWidget

from fieldlab_app.widgets.basics import button, column, label, row

WHAT_THIS_IS = (
    "Fieldlab lets you watch a neural network learn the small patterns, called filters, that "
    "images are made of. Many of them come out as near-copies, so you can merge them and see how "
    "much smaller the network can be."
)


def show_welcome(parent: QWidget, offers: Mapping[str, Callable[[], object]]) -> None:
    """Show the welcome, with a button for each offer. The first is the main one."""
    dialog = QDialog(parent)
    dialog.setWindowTitle("Welcome")
    dialog.setObjectName("welcome")
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)

    def take(action: Callable[[], object]) -> None:
        dialog.accept()
        action()

    buttons = [
        button("offer", title, "", partial(take, action), "" if number else "primary")
        for number, (title, action) in enumerate(offers.items())
    ]
    buttons[0].setDefault(True)
    look = button("look_around", "Just look around", "", dialog.reject, "flat")
    heading = label("Welcome to Fieldlab", "headline")
    words = label(WHAT_THIS_IS, wrap=True)
    dialog.setLayout(column(heading, words, *buttons, row(None, look), spacing=10, margin=22))
    dialog.setFixedWidth(460)
    dialog.show()
