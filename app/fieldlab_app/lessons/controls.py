"""Hides, locks and points at the window's real controls, for a lesson."""

from collections.abc import Callable

from PySide6.QtCore import QPoint, QRect, Qt
from PySide6.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QComboBox,
    QFrame,
    QLineEdit,
    QSlider,
    QSpinBox,
    QTabBar,
    QWidget,
)

from fieldlab.core.errors import FieldlabError
from fieldlab.figures.palette import ORANGE
from fieldlab_app.lessons.lesson import Lesson, Step, Value
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.form import Form
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.widgets.tiles import TileView

# A control, and the others that do what it does.
ALSO_LOCKED = {
    "tau": [
        *("keep", "merge_next", "merge_back", "dendrogram", "tau_curve"),
        *(f"{name}_{n}" for name in ("tau", "keep") for n in range(1, 10)),
    ],
    "threshold": [f"coefficients_{n}" for n in (1, 2, 3)],
    "train": ["one_step", "restart"],
}
# These have keys too, so hiding them must also lock them.
WITH_KEYS = {"train", "merge", "auto", "tau", "threshold"}


class Controls:
    def __init__(self, control: Callable[[str], QWidget | None]) -> None:
        self._control = control
        self._ring: QFrame | None = None

    def restrict(self, lesson: Lesson, step: Step) -> None:
        """This follows the workspace's own refresh, which may enable a control."""
        no_tabs = "workspaces" in lesson.hide
        self._restrict_switcher(no_tabs, no_tabs or "workspaces" in lesson.lock)
        no_room = ["side"] if "settings" in step.show else []
        hidden = {*lesson.hide, *no_room} - {*step.show, "workspaces"}
        named = {*lesson.hide, *step.show, "side"} - {"workspaces"}
        self._hide(named, hidden, self._control("settings"))
        barred = {*lesson.lock, *(hidden & WITH_KEYS)} - {"workspaces"}
        barred.update(*(others for name, others in ALSO_LOCKED.items() if name in barred))
        for widget in filter(None, map(self._control, barred)):
            whole_control(widget).setEnabled(False)

    @on_change
    def _hide(self, named: set[str], hidden: set[str], view: object) -> None:
        for name in named:
            if widget := self._control(name):
                whole_control(widget).setVisible(name not in hidden)

    @on_change
    def _unfold_for(self, target: QWidget | None) -> None:
        if target:
            for form in target.window().findChildren(Form):
                form.reveal(target)

    def operate(self, name: str, value: Value) -> None:
        if (widget := self._control(name)) is None:
            raise FieldlabError(f"The lesson asks for {name}, which this workspace does not have.")
        act(widget, value)

    def release(self) -> None:
        """The workspaces are built anew; only the tabs and the pointer outlast them."""
        self._restrict_switcher(False, False)
        self.point_at("")
        self._hide(set(), set(), None)

    def point_at(self, name: str) -> None:
        target = self._control(name) if name else None
        self._unfold_for(target)
        if target is None or not target.isVisible():
            if self._ring:
                self._ring.hide()
            return
        target, window = whole_control(target), target.window()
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


def whole_control(widget: QWidget) -> QWidget:
    """A slider with its number box."""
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
        elif isinstance(widget, QTabBar):
            widget.setCurrentIndex(
                [widget.tabText(i).lower() for i in range(widget.count())].index(str(value).lower())
            )
        elif isinstance(widget, TileView):
            widget.picked.emit(int(value) - 1, False)
        else:
            raise ValueError
    except (ValueError, OverflowError, IndexError):
        raise FieldlabError(
            f"The lesson cannot set {widget.objectName() or 'the slider'} to {value!r}."
        ) from None
