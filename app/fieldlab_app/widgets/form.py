"""Forms, derived from the engine's settings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QEvent, QObject, Qt, Signal
from PySide6.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFormLayout,
    QLabel,
    QLineEdit,
    QSpinBox,
    QWidget,
)

from fieldlab.clustering.settings import Budget, MergeSettings
from fieldlab.core.errors import FieldlabError, flag_name
from fieldlab.core.settings import Spec, as_text
from fieldlab.data.source import ReadOptions
from fieldlab.importing.settings import ImportSettings
from fieldlab_app.theme import icon, theme
from fieldlab_app.widgets.basics import (
    button,
    column,
    described,
    label,
    quietly,
    set_tip,
)

LABEL_WIDTH = 88


class NoWheel(QObject):
    """Keep a scrolling panel from changing the values that pass under the pointer."""

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Wheel:
            event.ignore()
            return True
        return False


def combo(
    name: str, title: str, tip: str, choices: dict[str, str], action: Callable[[str], Any]
) -> QComboBox:
    made = described(QComboBox(minimumContentsLength=4), name, title, tip)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    for value, text in choices.items():
        made.addItem(text, value)
    made.view().setMinimumWidth(made.view().sizeHintForColumn(0) + 24)
    made.installEventFilter(NoWheel(made))
    made.currentIndexChanged.connect(lambda _: action(made.currentData()))
    return made


class Form(QWidget):
    """A form that edits a frozen settings object.

    `names` are the fields shown first. With `advanced`, all the others follow behind a button.
    """

    edited = Signal(object)

    def __init__(
        self,
        settings: Any,
        names: Sequence[str],
        advanced: bool = False,
        without: Sequence[str] = (),
        prefix: str = "",
    ) -> None:
        super().__init__()
        self.settings = settings
        self.usual: Any = None  # the settings that count as unchanged, if not the class's defaults
        self._specs: dict[str, Spec] = settings.specs()
        self.fields: dict[str, QWidget] = {}
        self._forms: dict[str, QFormLayout] = {}
        self._titles: dict[str, QLabel] = {}
        self._prefix = prefix
        self._offered: Collection[str] = self._specs
        self.complaint = label(look="muted", wrap=True)
        self.complaint.setStyleSheet("color: #D55E00")
        rest = [name for name in self._specs if advanced and name not in (*names, *without)]
        self._rest = self._section(rest)
        self.more = button(
            f"{prefix}advanced" if rest else "",
            "Advanced",
            "Every other setting.",
            self._unfold,
            "flat",
            "chevron-right",
        )
        self.more.setStyleSheet("text-align: left")
        self.setLayout(
            column(self._section(names), self.more, self._rest, self.complaint, spacing=3)
        )
        for hidden in (self._rest, self.complaint, *([] if rest else [self.more])):
            hidden.hide()
        self._fill()

    def show_settings(self, settings: Any) -> None:
        if settings != self.settings:
            self.settings = settings
            self._fill()

    def offer_only(self, names: Collection[str]) -> None:
        """Hide the other fields, unless they have been changed and so may need changing back."""
        self._offered = names
        self._fill()

    def reveal(self, field: QWidget) -> None:
        if self._rest.isHidden() and self._rest.isAncestorOf(field):
            self._unfold()

    def _unfold(self) -> None:
        self._rest.setVisible(self._rest.isHidden())
        self.more.setIcon(icon("chevron-right" if self._rest.isHidden() else "chevron-down"))

    def _section(self, names: Sequence[str]) -> QWidget:
        section = QWidget()
        form = QFormLayout(section, horizontalSpacing=4, verticalSpacing=3)
        form.setContentsMargins(0, 0, 0, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for name in names:
            spec = self._specs[name]
            self.fields[name] = described(
                self._field(name, spec), self._prefix + name, spec.label, spec.help
            )
            self._forms[name] = form
            title = label(spec.label)
            title.setMinimumWidth(theme.px(LABEL_WIDTH))
            title.setBuddy(self.fields[name])
            set_tip(title, spec.help)
            form.addRow(title, self.fields[name])
            self._titles[name] = title
        return section

    def _field(self, name: str, spec: Spec) -> QWidget:
        if spec.choices:
            return combo(
                name,
                spec.label,
                spec.help,
                dict(spec.choices),
                lambda value: self._edit(name, lambda: value),
            )
        if spec.kind is bool:
            check = QCheckBox()
            check.toggled.connect(lambda value: self._edit(name, lambda: value))
            return check
        if spec.kind is int and not (spec.many or spec.unset):
            spin = QSpinBox(minimum=int(spec.low), maximum=int(spec.high))
            spin.setKeyboardTracking(False)
            spin.setMinimumWidth(40)
            spin.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
            spin.installEventFilter(NoWheel(spin))
            spin.valueChanged.connect(lambda value: self._edit(name, lambda: value))
            return spin
        line = QLineEdit(placeholderText=spec.unset or "")
        line.editingFinished.connect(
            lambda: self._edit(name, lambda: spec.parsed(spec.label, line.text()))
        )
        return line

    def _edit(self, name: str, value: Callable[[], Any]) -> None:
        try:
            settings = replace(self.settings, **{name: value()})
        except FieldlabError as error:
            self.complaint.setText(str(error))
            self.complaint.show()
        else:
            if settings != self.settings:
                self.settings = settings
                self.complaint.hide()
                self.edited.emit(settings)
        self._fill()  # the form always shows what will be used

    @property
    def changed(self) -> list[str]:
        """Return the names of the fields that differ from their defaults."""
        usual = self.usual or type(self.settings)
        return [n for n in self.fields if getattr(self.settings, n) != getattr(usual, n)]

    def _mark(self, name: str, is_changed: bool) -> None:
        title = self._titles[name]
        if bool(title.property("changed")) != is_changed:
            title.setProperty("changed", is_changed)
            title.setText(("• " if is_changed else "") + self._specs[name].label)
            title.style().polish(title)

    def _fill(self) -> None:
        for name, field in self.fields.items():
            value = getattr(self.settings, name)
            condition = self._specs[name].only_with
            applies = not condition or getattr(self.settings, condition[0]) in condition[1]
            is_changed = name in self.changed
            self._forms[name].setRowVisible(
                field, applies and (name in self._offered or is_changed)
            )
            self._mark(name, is_changed)
            if isinstance(field, QComboBox):
                quietly(field, field.setCurrentIndex, field.findData(value))
            elif isinstance(field, QCheckBox):
                quietly(field, field.setChecked, value)
            elif isinstance(field, QSpinBox):
                quietly(field, field.setValue, value)
            elif isinstance(field, QLineEdit):
                field.setText("" if value is None else as_text(value))
                field.setCursorPosition(0)


def with_labels(note: str) -> str:
    """Return a note with each flag's name replaced by its field's label."""
    specs = ReadOptions.specs() | ImportSettings.specs() | MergeSettings.specs() | Budget.specs()
    for name in sorted(specs, key=len, reverse=True):
        note = note.replace(flag_name(name), f"“{specs[name].label}”")
    return note.replace("--data", "its data")
