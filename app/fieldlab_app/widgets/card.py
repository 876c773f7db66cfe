"""A titled panel that can be enlarged, and whose figure and numbers can be taken away."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, Signal
from PySide6.QtGui import QContextMenuEvent, QEnterEvent, QGuiApplication, QImage
from PySide6.QtWidgets import QFrame, QLayout, QMenu, QToolButton, QWidget

from fieldlab.core.errors import FieldlabError
from fieldlab.exporting.numbers import write_csv
from fieldlab.figures import charts
from fieldlab.figures.settings import FigureSettings
from fieldlab_app.dialogs import files
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import Item, column, described, label, row
from fieldlab_app.widgets.canvas import Numbers


class Panel(QFrame):
    def __init__(self, layout: QLayout, name: str = "", look: str = "card") -> None:
        super().__init__()
        self.setObjectName(name)
        self.setProperty("look", look)
        self.setLayout(layout)


class Card(Panel):
    failed = Signal(Exception)
    wants_room = Signal()
    wants_figure = Signal(list)

    def __init__(self, name: str, heading: str | list[Item], *body: Item) -> None:
        tip = "Give this panel the whole window, or go back (Esc)."
        self.enlarge = described(QToolButton(), f"enlarge_{name}", "Enlarge", tip)
        self._more = described(
            QToolButton(), "", "Copy or save", "Copy or save this figure, or its numbers."
        )
        self.title = label(heading if isinstance(heading, str) else "", "title")
        self.title.setMinimumWidth(1)  # a long title must not widen its column
        head: list[Item] = [self.title, None] if isinstance(heading, str) else heading
        layout = column(row(*head, self.enlarge, self._more, spacing=2), *body, spacing=2)
        layout.setContentsMargins(10, 6, 6, 8)
        super().__init__(layout, name)
        for tool in (self.enlarge, self._more):  # they show under the pointer, and move nothing
            policy = tool.sizePolicy()
            policy.setRetainSizeWhenHidden(True)
            tool.setSizePolicy(policy)
        self.show_enlarged(False)
        self.enlarge.clicked.connect(self.wants_room)
        self.menu = QMenu(self)
        self.menu.addAction("Enlarge, or go back", self.wants_room.emit)
        self.menu.addAction("Copy figure", self._copy)
        self.menu.addAction("Save figure as PDF, SVG or PNG…", self._ask_for_figure)
        self._of_selection = self.menu.addAction(
            "Save a figure of the selected filters…",
            lambda: self.wants_figure.emit(self._selected_panels()),
        )
        self.menu.aboutToShow.connect(self._offer_selection)
        self.menu.addAction("Save numbers as CSV…", self._ask_for_numbers)
        self._more.setIcon(icon("dots-horizontal", theme.muted))
        self._more.clicked.connect(
            lambda: self.menu.popup(self._more.mapToGlobal(self._more.rect().bottomLeft()))
        )

    def _show_tools(self, are_shown: bool) -> None:
        for tool in (self.enlarge, self._more):
            tool.setVisible(are_shown or self._is_enlarged)

    def enterEvent(self, event: QEnterEvent) -> None:
        self._show_tools(True)

    def leaveEvent(self, event: QEvent) -> None:
        self._show_tools(False)

    def show_enlarged(self, enlarged: bool) -> None:
        self._is_enlarged = enlarged
        self._show_tools(enlarged)
        self.enlarge.setIcon(icon("fullscreen-exit" if enlarged else "fullscreen", theme.muted))

    def contextMenuEvent(self, event: QContextMenuEvent) -> None:
        self.menu.popup(event.globalPos())

    def _parts(self, offering: str) -> list[Any]:
        children = self.findChildren(QWidget)
        return [part for part in children if part.isVisibleTo(self) and hasattr(part, offering)]

    def numbers(self) -> Numbers:
        return [line for part in self._parts("numbers") for line in part.numbers()]

    def panels(self) -> list[charts.Subplot]:
        return [panel for part in self._parts("panels") for panel in part.panels()]

    def _selected_panels(self) -> list[charts.Subplot]:
        parts = self._parts("selected_panels")
        return [panel for part in parts for panel in part.selected_panels()]

    def _offer_selection(self) -> None:
        self._of_selection.setVisible(bool(self._selected_panels()))

    def _has_figure(self) -> bool:
        if not (found := bool(self.panels())):
            self.failed.emit(FieldlabError("This panel has no figure to draw."))
        return found

    def _copy(self) -> None:
        if self._has_figure():
            content = charts.drawn(self.panels(), "png", FigureSettings())
            QGuiApplication.clipboard().setImage(QImage.fromData(content))

    def _ask_for_figure(self) -> None:
        if self._has_figure():
            self.wants_figure.emit(self.panels())

    def _ask_for_numbers(self) -> None:
        files.ask_to_save(self, f"{self.objectName()}.csv", {".csv": "CSV"}, self.save_numbers)

    def save_numbers(self, path: Path) -> None:
        try:
            if not (lines := self.numbers()):
                raise FieldlabError("This panel has no numbers to save yet.")
            write_csv(path, lines)
        except FieldlabError as error:
            self.failed.emit(error)
