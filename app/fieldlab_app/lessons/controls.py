"""Hides, locks and points at the window's real controls, for a lesson."""

from collections.abc import Callable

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

from fieldlab.core.errors import FieldlabError
from fieldlab.figures.palette import ORANGE
from fieldlab_app.lessons.lesson import Lesson, Step, Value
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.columns import Columns
from fieldlab_app.widgets.form import Form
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
OLD_TABS = {"selected filter": "filter"}  # as lessons of format 1 name them
# These have keys too, so hiding them must also lock them.
WITH_KEYS = {"train", "merge", "auto", "tau", "threshold", "undo", "redo"}


class Controls:
    def __init__(self, control: Callable[[str], QWidget | None]) -> None:
        self._find = control
        self._ring: QFrame | None = None
        self._hidden: set[str] = set()
        self._barred: set[str] = set()

    def _control(self, name: str) -> QWidget | None:
        if name != "cut":
            return self._find(name)
        keep = self._find("keep")
        return keep.parentWidget() if keep else None

    def restrict(self, lesson: Lesson, step: Step) -> None:
        """Hide and lock controls. Call this after the workspace's refresh, which may enable one."""
        no_tabs = "workspaces" in lesson.hide
        self._restrict_switcher(no_tabs, no_tabs or "workspaces" in lesson.lock)
        no_room = ["side"] if "settings" in step.show else []
        hidden = {*lesson.hide, *no_room} - {*step.show, "workspaces"}
        if hidden & {"merge", "auto"} and "smallest" not in step.show:
            hidden.add("smallest")  # it does what they do
        self._reveal({*self._hidden, *step.show} - hidden - {"workspaces"}, self._control("side"))
        self._hidden = hidden
        for widget in filter(None, map(self._control, hidden)):
            whole_control(widget).hide()
        barred = {*lesson.lock, *(hidden & WITH_KEYS)} - {"workspaces"}
        if "cut" in hidden | barred:
            barred.add("tau")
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
    def _reveal(self, names: set[str], view: object) -> None:
        for widget in filter(None, map(self._control, names)):
            whole_control(widget).show()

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
        self._hidden = set()
        self._reveal(set(), None)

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


def show_every_panel(window: QWidget) -> None:
    """Restore any enlarged panel, which may cover the one that a step is about."""
    for columns in window.findChildren(Columns):
        columns.restore()


def whole_control(widget: QWidget) -> QWidget:
    """Return the slider that a number box belongs to, or else the widget itself."""
    parent = widget.parentWidget()
    return parent if isinstance(parent, ValueSlider) else widget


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
        elif isinstance(widget, QComboBox):
            texts = [widget.itemText(i).lower() for i in range(widget.count())]
            widget.setCurrentIndex(
                found if (found := widget.findData(value)) >= 0 else texts.index(str(value).lower())
            )
        elif isinstance(widget, QTabBar) and isinstance(value, int):
            widget.setCurrentIndex(value)
        elif isinstance(widget, QTabBar):
            texts = [widget.tabText(i).lower() for i in range(widget.count())]
            wanted = str(value).lower()
            widget.setCurrentIndex(texts.index(wanted if wanted in texts else OLD_TABS[wanted]))
        elif isinstance(widget, TileView):
            widget.picked.emit(int(value) - 1, False)
        else:
            raise ValueError
    except (ValueError, OverflowError, LookupError):
        raise FieldlabError(
            f"The lesson cannot set {widget.objectName() or 'the slider'} to {value!r}."
        ) from None
