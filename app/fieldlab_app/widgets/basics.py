"""Small makers of labels, buttons and layouts. Text given to them stays text."""

import functools
from collections.abc import Callable, Sequence
from html import escape
from itertools import pairwise
from typing import Any, TypeVar, cast

from PySide6.QtCore import QSignalBlocker, QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import (
    QAbstractSpinBox,
    QApplication,
    QBoxLayout,
    QHBoxLayout,
    QLabel,
    QLayout,
    QLineEdit,
    QPushButton,
    QSizePolicy,
    QTabBar,
    QVBoxLayout,
    QWidget,
)

from fieldlab_app.theme import icon, theme

W = TypeVar("W", bound=QWidget)
F = TypeVar("F", bound=Callable[..., Any])
ONE_LINE_WIDTH = 660
Item = QWidget | QLayout | tuple[QWidget | QLayout, int] | None  # None is a stretch


def described(widget: W, name: str, title: str, tip: str = "") -> W:
    """Name a widget: `name` is for lessons and tests, and `title` for screen readers."""
    widget.setObjectName(name)
    widget.setAccessibleName(title)
    widget.setAccessibleDescription(tip)
    set_tip(widget, tip)
    return widget


def set_tip(widget: QWidget, tip: str) -> None:
    widget.setToolTip(rich(tip))


def rich(text: str) -> str:
    return f"<qt>{escape(text).replace(chr(10), '<br>')}</qt>" if text else ""


def label(text: str = "", look: str = "", wrap: bool = False) -> QLabel:
    made = QLabel(text, wordWrap=wrap, textFormat=Qt.TextFormat.PlainText)
    made.setProperty("look", look)
    return made


class Line(QLabel):
    """A label of one line. A long text is shortened, and so widens nothing."""

    def __init__(self, look: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("look", look)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def minimumSizeHint(self) -> QSize:
        """Return one height for any text, so that the neighbours never jump."""
        return QSize(0, self.fontMetrics().height() + 1)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            text = self.fontMetrics().elidedText(
                self.text(), Qt.TextElideMode.ElideRight, self.width()
            )
            is_stump = text != self.text() and len(text) < 6
            painter.drawText(self.rect(), self.alignment(), "" if is_stump else text)


class Headline(QWidget):
    """A title in large type, and a sentence. It wraps where it must, and its type never shrinks."""

    def __init__(self) -> None:
        super().__init__()
        self.title = label(look="headline", wrap=True)
        self.sentence = label(look="sentence", wrap=True)
        self._line = row(self.title, (self.sentence, 1), spacing=0)
        self.setLayout(self._line)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)

    def say(self, title: str, sentence: str = "") -> None:
        self.title.setText(title)
        self.sentence.setText(sentence)
        self.sentence.setVisible(bool(sentence) or self._is_stacked)

    def text(self) -> str:
        return f"{self.title.text()} {self.sentence.text()}".strip()

    @property
    def _is_stacked(self) -> bool:
        """Return whether the sentence goes under the title. The text has no say, so none jumps."""
        return self.width() < theme.px(ONE_LINE_WIDTH)

    def resizeEvent(self, event: QResizeEvent) -> None:
        direction = QBoxLayout.Direction
        self._line.setDirection(
            direction.TopToBottom if self._is_stacked else direction.LeftToRight
        )
        self._line.setSpacing(0 if self._is_stacked else theme.px(12))
        self.title.setWordWrap(self._is_stacked)


def is_barred(widget: QWidget) -> bool:
    """Return whether a lesson has hidden this widget."""
    return bool(widget.property("lesson") == "hide")


def is_wanted(widget: QWidget) -> bool:
    """Return whether a lesson needs this widget on show."""
    return bool(widget.property("lesson") == "show")


def show_if(widget: QWidget, is_needed: bool) -> None:
    """Show a widget that comes and goes. A lesson has the last word."""
    is_shown = (is_needed or is_wanted(widget)) and not is_barred(widget)
    widget.setProperty("comes_and_goes", True)
    widget.setProperty("wants_room", is_shown)
    widget.setVisible(is_shown and not widget.property("put_away"))  # to make room for others


def button(
    name: str,
    text: str,
    tip: str,
    action: Callable[[], Any],
    look: str = "",
    symbol: str = "",
    bare: bool = False,
) -> QPushButton:
    """Return a push button. A `bare` one shows only its symbol."""
    made = described(QPushButton("" if bare else text.replace("&", "&&")), name, text, tip)
    made.setProperty("look", look)
    made.setFocusPolicy(Qt.FocusPolicy.TabFocus)  # after a click, Space still pauses
    made.setAutoDefault(False)
    made.setProperty("symbol", symbol)
    colour_symbol(made)
    made.pressed.connect(_finish_typing)
    made.clicked.connect(lambda: action())
    return made


def colour_symbol(of: QPushButton) -> None:
    if symbol := of.property("symbol"):
        of.setIcon(icon(symbol, theme.card if of.property("look") == "primary" else None))


def _finish_typing() -> None:
    """Enter a value that was only typed. A click takes no focus, and would pass it over."""
    if isinstance(field := QApplication.focusWidget(), QLineEdit | QAbstractSpinBox):
        field.clearFocus()


def tabs(
    name: str,
    title: str,
    texts: Sequence[str],
    action: Callable[[int], Any],
    tips: Sequence[str] = (),
) -> QTabBar:
    made = described(QTabBar(expanding=False, usesScrollButtons=False), name, title)
    for text, tip in zip(texts, tips or [""] * len(texts), strict=True):
        made.setTabToolTip(made.addTab(text), rich(tip))
    made.currentChanged.connect(action)
    return made


def quietly(widget: QWidget, setter: Callable[[Any], Any], value: Any) -> None:
    """Show the model's value without it coming back as an edit."""
    with QSignalBlocker(widget):
        setter(value)


def _filled(layout: QBoxLayout, items: Sequence[Item], spacing: int, margin: int) -> QBoxLayout:
    layout.setSpacing(spacing)
    layout.setContentsMargins(margin, margin, margin, margin)
    for item in items:
        part, stretch = item if isinstance(item, tuple) else (item, 0)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QWidget):
            layout.addWidget(part, stretch)
        else:
            layout.addLayout(part, stretch)
    return layout


def row(*items: Item, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QHBoxLayout(), items, spacing, margin)


def column(*items: Item, spacing: int = 6, margin: int = 0) -> QBoxLayout:
    return _filled(QVBoxLayout(), items, spacing, margin)


def tab_in_reading_order(*parts: QWidget) -> None:
    stops = [
        w
        for part in parts
        for w in (part, *part.findChildren(QWidget))
        if w.focusPolicy() & Qt.FocusPolicy.TabFocus
        and not w.focusProxy()
        and w.window() is part.window()
    ]
    for first, second in pairwise(stops):
        QWidget.setTabOrder(first, second)


def discard(widget: QWidget) -> None:
    """Take a widget out of sight and of `findChild` at once, and let Qt delete it later.

    PySide never frees a widget that is found after its `deleteLater`.
    """
    widget.setParent(None)
    widget.deleteLater()


def empty(layout: QLayout) -> None:
    while (item := layout.takeAt(0)) and (widget := item.widget()):
        discard(widget)


def stack_if_tall(widget: QWidget, *rows: QBoxLayout) -> None:
    """Turn these rows into columns while the widget is tall and narrow."""
    tall = widget.height() > 1.45 * widget.width()
    direction = QBoxLayout.Direction
    for each in rows:
        each.setDirection(direction.TopToBottom if tall else direction.LeftToRight)


def box(layout: QLayout, name: str = "") -> QWidget:
    made = QWidget()
    made.setObjectName(name)
    made.setLayout(layout)
    return made


def on_change(draw: F) -> F:
    """Make a view's method run only when its arguments differ from those of its last call.

    Views are polled many times a second. A call that is skipped gives the last result.
    """
    memory = f"_last{draw.__name__}"

    @functools.wraps(draw)
    def when_changed(view: Any, *arguments: Any) -> Any:
        last = view.__dict__.get(memory)
        if last is None or not all(map(_same, last[0], arguments)):
            last = view.__dict__[memory] = arguments, draw(view, *arguments)
        return last[1]

    return cast(F, when_changed)


def _same(a: object, b: object) -> bool:
    """Return whether two arguments are equal. Arrays are compared by identity."""
    return a is b or (not (hasattr(a, "dtype") or hasattr(b, "dtype")) and a == b)
