"""Hides, locks and points at the window's real controls, for a lesson."""

from collections.abc import Callable, Iterable, Iterator

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QComboBox,
    QFrame,
    QLineEdit,
    QScrollArea,
    QSlider,
    QSpinBox,
    QStackedWidget,
    QTabBar,
    QWidget,
)
from shiboken6 import isValid

from fieldlab.core.errors import FieldlabError
from fieldlab.figures.palette import ORANGE
from fieldlab_app.lessons.lesson import Lesson, Step, Value
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.card import Card
from fieldlab_app.widgets.card_view import CardView
from fieldlab_app.widgets.columns import Columns
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.pages import PagedCard
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.widgets.tiles import TileView

# A control, and the others that do what it does.
ALSO_LOCKED = {
    "tau": [
        *("keep", "merge_next", "merge_back", "dendrogram", "tau_curve", "own_cut"),
        *(f"{name}_{n}" for name in ("tau", "keep") for n in range(1, 10)),
    ],
    "threshold": [f"coefficients_{n}" for n in (1, 2, 3)],
    "train": ["one_step", "restart"],
    "merge": ["auto", "smallest", "restack"],
}
# Names that stand for several controls, which need not lie together.
GROUPS = {
    "below": ["below", "training", "reconstructions"],
    "cut": ["tau", "keep", "merge_next", "merge_back"],
    "settings": ["settings", "open_settings", "data"],
}
# The pages, as earlier lessons name them.
OLD_TABS = {
    "selected filter": "filter",
    "selected node": "node",
    "code map": "map",
    "confusion matrix": "answers",
}
# These have keys too, so hiding them must also lock them.
WITH_KEYS = {"train", "merge", "auto", "tau", "threshold", "undo", "redo"}


class Controls:
    def __init__(self, control: Callable[[str], QWidget | None]) -> None:
        self._find = control
        self._ring: QFrame | None = None
        self._marked: list[QWidget] = []
        self._barred: set[str] = set()

    def _control(self, name: str) -> QWidget | None:
        """Return a control by its name. A group of several goes by its first."""
        found = self._find(name) or next(filter(None, map(self._find, self._parts(name))), None)
        for card in _with_ancestors(found):
            if isinstance(card, PagedCard) and card.page.name == name:
                return card.page.widget.parentWidget()  # of several pages, the one on show
        return found

    def _parts(self, name: str) -> list[str]:
        """Return the names of all the widgets that a lesson means by this one."""
        if name == "side" and (side := self._find("side")):
            names = [
                card.objectName()
                for card in side.findChildren(Card)
                if not isinstance(card, PagedCard)
            ]
            names += [page.name for card in side.findChildren(PagedCard) for page in card.pages]
            return [other for other in names if other not in GROUPS["below"]]
        return GROUPS.get(name, [name])

    def _each(self, names: Iterable[str]) -> set[str]:
        return {part for name in names for part in self._parts(name)} - {"workspaces"}

    def restrict(self, lesson: Lesson, step: Step, is_set: bool) -> None:
        """Hide, show and lock what the step asks for. This follows the workspace's own refresh."""
        no_tabs = "workspaces" in lesson.hide
        self._restrict_switcher(no_tabs, no_tabs or "workspaces" in lesson.lock)
        hidden = {*lesson.hide} - {*step.show, "workspaces"}
        if hidden & {"merge", "auto"} and "smallest" not in step.show:
            hidden.add("smallest")  # it does what they do
        self._arrange(step, self._each(hidden) - self._each(step.show), self._find("side"), is_set)
        barred = {*lesson.lock, *(hidden & WITH_KEYS)} - {"workspaces"}
        if "cut" in hidden | barred:
            barred.add("tau")
        barred = self._each(barred)
        # Hiding Merge leaves Auto alone: a lesson may be about Auto.
        causes = barred - ({"merge"} - set(lesson.lock))
        barred.update(*(others for name, others in ALSO_LOCKED.items() if name in causes))
        if "merge" in lesson.lock and self._control("export_model"):
            barred.add("train")  # in Network that button is Shrink, which merges
        if "train" in barred and self._control("export_model"):
            barred.add("smallest")  # and this one does what Shrink does
        for name in barred | self._barred:
            if control := self._control(name):
                whole_control(control).setEnabled(name not in barred)
        self._barred = barred

    @on_change
    def keep_hands_off(self, window: QWidget, is_acting: bool) -> None:
        """Ignore the mouse while the lesson works the controls, as a click would spoil its
        scene."""
        for pages in window.findChildren(QStackedWidget):
            if pages.window() is window:
                pages.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents, is_acting)

    @on_change
    def _arrange(self, step: Step, hidden: set[str], *occasion: object) -> None:
        """Hide these controls, and open whatever holds one that the step needs.

        The `occasion` changes with the view, and whenever the scene is set again.
        """
        for marked in filter(isValid, self._marked):
            _mark(marked, "")
        if {"keep", "smallest", "auto"} <= hidden:
            hidden = {*hidden, "choose"}
        seen = [*(part for name in step.show for part in self._parts(name)), step.point]
        needed = [name for name in (*(name for name, _ in step.solution), *seen) if name]
        marks = {}
        for name in needed:
            widget = None if name in hidden else self._control(name)
            for holder in _with_ancestors(widget):
                if holder.objectName() != "side":  # it makes way for the settings
                    marks[holder] = "show"
                if widget and isinstance(holder, PagedCard) and name in seen:
                    holder.reveal(widget)
        for widget in filter(None, map(self._find, hidden)):
            marks[whole_control(widget)] = "hide"
        for widget, mark in marks.items():
            _mark(widget, mark)
        self._marked = list(marks)

    @on_change
    def _unfold_for(self, target: QWidget | None) -> None:
        if target:
            for form in target.window().findChildren(Form):
                form.reveal(target)

    @on_change
    def _scroll_to(self, target: QWidget, *where_it_lies: object) -> None:
        for scroller in target.window().findChildren(QScrollArea):
            if scroller.isAncestorOf(target):
                scroller.ensureWidgetVisible(target)

    def operate(self, name: str, value: Value) -> None:
        if (widget := self._control(name)) is None:
            raise FieldlabError(f"The lesson asks for {name}, which this workspace does not have.")
        act(widget, value)

    def release(self) -> None:
        """Free the tabs and hide the pointer. The workspaces need nothing: they are built anew."""
        self._restrict_switcher(False, False)
        self.point_at("")
        self._barred = set()
        self._marked = []

    def point_at(self, name: str) -> None:
        target = self._control(name) if name else None
        self._unfold_for(target)
        if target is None or not target.isVisible():
            if self._ring:
                self._ring.hide()
            return
        window = target.window()
        target = whole_control(target)
        self._scroll_to(target, target.geometry(), window.size())
        if self._ring is None:
            self._ring = described(QFrame(window), "pointer", "The lesson's pointer")
            self._ring.setStyleSheet(f"border: 3px solid {ORANGE}; border-radius: 8px")
            self._ring.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        around = QRect(target.mapTo(window, QPoint()), target.size())
        self._ring.setGeometry(around.adjusted(-4, -4, 4, 4))
        self._ring.show()

    def _restrict_switcher(self, hidden: bool, locked: bool) -> None:
        if switcher := self._control("workspaces"):
            switcher.setVisible(not hidden)
            switcher.setEnabled(not locked)


def _with_ancestors(widget: QWidget | None) -> Iterator[QWidget]:
    while widget:
        yield widget
        widget = widget.parentWidget()


def _mark(widget: QWidget, mark: str) -> None:
    """Mark a widget. One that comes and goes looks at its mark, and any other is hidden here."""
    if not widget.property("comes_and_goes") and "hide" in (mark, widget.property("lesson")):
        widget.setVisible(mark != "hide")
    widget.setProperty("lesson", mark)


def show_every_panel(window: QWidget) -> None:
    """Restore any enlarged panel, which may cover the one that a step is about."""
    for columns in window.findChildren(Columns):
        columns.restore()


def whole_control(widget: QWidget) -> QWidget:
    """Return the slider that a number box belongs to, or else the widget itself."""
    parent = widget.parentWidget()
    return parent if isinstance(parent, ValueSlider) else widget


def _page_called(card: PagedCard, value: Value) -> str:
    """Return a page's title. A number counts the pages of the closer look, from 0."""
    if isinstance(value, int):
        return [page.title for page in card.pages if page.name == "closer_look"][value]
    titles = {page.title.lower(): page.title for page in card.pages} | {"": ""}
    wanted = str(value).lower()
    return titles[wanted if wanted in titles else OLD_TABS[wanted]]


def act(widget: QWidget, value: Value) -> None:
    widget = whole_control(widget)
    try:
        if isinstance(widget, ValueSlider):
            widget.moved.emit(float(value))
        elif isinstance(widget, QCheckBox):
            widget.setChecked(bool(value))
        elif isinstance(widget, QAbstractButton):
            widget.clicked.emit()
        elif isinstance(widget, QSpinBox | QSlider):
            widget.setValue(int(value))
        elif isinstance(widget, QLineEdit):
            widget.setText(str(value))
            widget.editingFinished.emit()
        elif (
            isinstance(widget, QComboBox)
            and widget.objectName() == "view"
            and isinstance(value, int)
        ):
            widget.setCurrentIndex(value)
        elif isinstance(widget, QComboBox):
            texts = [widget.itemText(i).lower() for i in range(widget.count())]
            widget.setCurrentIndex(
                found if (found := widget.findData(value)) >= 0 else texts.index(str(value).lower())
            )
        elif isinstance(card := widget.parentWidget(), PagedCard) and widget is card.tabs:
            card.turn(_page_called(card, value))
        elif isinstance(widget, QTabBar) and isinstance(value, int):
            widget.setCurrentIndex(value)
        elif isinstance(widget, QTabBar):
            texts = [widget.tabText(i).lower() for i in range(widget.count())]
            widget.setCurrentIndex(texts.index(str(value).lower()))
        elif isinstance(widget, CardView):
            widget.picked.emit(int(widget.units_in_view()[int(value) - 1]), False)
        elif isinstance(widget, TileView):
            widget.picked.emit(int(value) - 1, False)
        else:
            raise ValueError
    except (ValueError, OverflowError, LookupError):
        raise FieldlabError(
            f"The lesson cannot set {widget.objectName() or 'the slider'} to {value!r}."
        ) from None
