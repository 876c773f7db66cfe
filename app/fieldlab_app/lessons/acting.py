"""Works the real controls on a lesson's behalf."""

from PySide6.QtWidgets import (
    QAbstractButton,
    QCheckBox,
    QComboBox,
    QLineEdit,
    QSlider,
    QSpinBox,
    QTabBar,
    QWidget,
)

from fieldlab.errors import FieldlabError
from fieldlab_app.lessons.lesson import Value
from fieldlab_app.widgets.sliders import ValueSlider
from fieldlab_app.widgets.tiles import TileView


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
