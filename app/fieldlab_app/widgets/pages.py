"""A panel with a few pages behind tabs, and a panel that opens above its button."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from PySide6.QtCore import QEvent, QObject, QPoint, Qt
from PySide6.QtGui import QMouseEvent
from PySide6.QtWidgets import QApplication, QLayout, QStackedWidget, QWidget

from fieldlab_app.widgets.basics import button, is_barred, is_wanted, quietly, show_if, tabs
from fieldlab_app.widgets.card import Card, Panel


@dataclass(frozen=True)
class Page:
    title: str
    widget: QWidget
    name: str = ""  # by which a lesson hides or shows it; several pages may share one
    tip: str = ""


class PagedCard(Card):
    """A card that shows the page that the state names, unless a lesson has hidden it."""

    def __init__(self, name: str, pages: Sequence[Page], turn: Callable[[str], None]) -> None:
        self.pages = list(pages)
        self.turn = turn
        self._stack = QStackedWidget()
        self._frames = []
        for page in pages:
            frame = QStackedWidget()  # it has the page's name, and the widget keeps its own
            frame.setObjectName(page.name)
            frame.setProperty("comes_and_goes", True)
            frame.addWidget(page.widget)
            self._frames.append(frame)
            self._stack.addWidget(frame)
        titles = [page.title for page in pages]
        tips = [page.tip for page in pages]
        self.tabs = tabs(name, "Pages", titles, lambda index: turn(titles[index]), tips)
        super().__init__(f"{name}_card", [(self.tabs, 1)], (self._stack, 1))

    @property
    def page(self) -> Page:
        return self.pages[self._stack.currentIndex()]

    def shows(self, title: str) -> bool:
        return not self.isHidden() and self.page.title == title

    def show_page(self, title: str) -> None:
        barred = {frame.objectName() for frame in self._frames if is_barred(frame)}
        allowed = [index for index, page in enumerate(self.pages) if page.name not in barred]
        for index in range(len(self.pages)):
            if self.tabs.isTabVisible(index) != (index in allowed):
                quietly(self.tabs, lambda i: self.tabs.setTabVisible(i, i in allowed), index)
        asked = [index for index in allowed if self.pages[index].title == title]
        for index in (asked or allowed)[:1]:
            quietly(self.tabs, self.tabs.setCurrentIndex, index)
            self._stack.setCurrentIndex(index)
        show_if(self, bool(allowed))

    def reveal(self, widget: QWidget) -> None:
        """Turn to the page that holds this widget, unless one of the same name is on show."""
        for page, frame in zip(self.pages, self._frames, strict=True):
            if frame.isAncestorOf(widget) and not (widget is frame and self.page.name == page.name):
                self.turn(page.title)


class Popover(Panel):
    """A menu that holds real controls. It lies inside the window, so a lesson can point into it."""

    def __init__(self, name: str, title: str, tip: str, layout: QLayout, host: QWidget) -> None:
        super().__init__(layout, f"{name}_menu", "menu")
        self.setParent(host)
        self.hide()
        self.setProperty("comes_and_goes", True)
        self.button = button(name, title, tip, self.refresh, symbol="menu-up")
        self.button.setLayoutDirection(Qt.LayoutDirection.RightToLeft)
        self.button.setCheckable(True)

    def close_menu(self) -> None:
        self.button.setChecked(False)
        self.refresh()

    def refresh(self) -> None:
        is_open = self.button.isVisible() and (self.button.isChecked() or is_wanted(self))
        if is_open != self.isVisible() and (app := QApplication.instance()):
            (app.installEventFilter if is_open else app.removeEventFilter)(self)
        self.setVisible(is_open)
        if is_open and (host := self.parentWidget()):
            self.adjustSize()
            corner = self.button.mapTo(host, QPoint(self.button.width() + 80, -6))
            left = min(corner.x(), host.width()) - self.width()
            self.move(max(left, 0), max(corner.y() - self.height(), 0))
            self.raise_()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """Close at a click anywhere else."""
        if isinstance(event, QMouseEvent) and event.type() == QEvent.Type.MouseButtonPress:
            place = event.globalPosition().toPoint()
            is_inside = (
                own.rect().contains(own.mapFromGlobal(place)) for own in (self, self.button)
            )
            if not (any(is_inside) or QApplication.activePopupWidget()):
                self.close_menu()
        return False
