"""Asking for a file's name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol, runtime_checkable

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import QFileDialog, QWidget


@runtime_checkable
class GuardsInputs(Protocol):
    """The main window, which knows every file that is in use."""

    def may_write(self, path: Path) -> bool: ...


def _ask(
    parent: QWidget, title: str, mode: QFileDialog.FileMode, then: Callable[[Path], object]
) -> QFileDialog:
    dialog = QFileDialog(parent.window(), title, fileMode=mode)
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.fileSelected.connect(lambda name: then(Path(name)))
    return dialog


def ask_to_open(
    parent: QWidget, title: str, then: Callable[[Path], object], folder: bool = False
) -> None:
    modes = QFileDialog.FileMode
    _ask(parent, title, modes.Directory if folder else modes.ExistingFile, then).open()


def ask_to_save(
    parent: QWidget, suggestion: str, kinds: Mapping[str, str], then: Callable[[Path], object]
) -> None:
    """Ask for a file with one of the endings in `kinds`, and refuse any that is an input."""
    top: QObject = parent
    while above := top.parent():
        top = above

    def checked(path: Path) -> None:
        if not isinstance(top, GuardsInputs) or top.may_write(path):
            then(path)

    dialog = _ask(parent, "Save", QFileDialog.FileMode.AnyFile, checked)
    endings = {f"{title} (*{ending})": ending for ending, title in kinds.items()}
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(endings))
    dialog.setDefaultSuffix(next(iter(kinds)))
    dialog.filterSelected.connect(lambda chosen: dialog.setDefaultSuffix(endings[chosen]))
    dialog.selectFile(suggestion)
    dialog.open()
