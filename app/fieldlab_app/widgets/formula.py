"""A formula set as real fractions: in symbols, then in numbers, and its result large."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QFont, QFontMetricsF, QPainter, QPen, QResizeEvent

from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import described
from fieldlab_app.widgets.canvas import CENTRED, Canvas

TEXT_PIXELS = 13
RESULT_PIXELS = 26
LINE_HEIGHT = 42
LINE_PITCH = 48
GAP = 6
ROOT_WIDTH = 10


@dataclass(frozen=True)
class Fraction:
    top: str
    bottom: str
    root: bool = False  # whether the bottom is under a square root

    def __str__(self) -> str:
        return f"({self.top}) / {'√' * self.root}({self.bottom})"


@dataclass(frozen=True)
class Result:
    text: str

    def __str__(self) -> str:
        return self.text


Term = str | Fraction | Result


def ngc_worked_out(top: float, pp: float, qq: float) -> list[list[Term]]:
    """Return the formula of NGC with its numbers.

    `top` is the sum of the products of two filters' deviations. The others are sums of squares.
    """
    symbols: list[Term] = ["NGC =", Fraction("Σ (p − p̄)(q − q̄)", "Σ (p − p̄)² × Σ (q − q̄)²", True)]
    if pp * qq <= 0:
        return [symbols, ["is undefined for a constant filter"]]
    numbers = Fraction(f"{top:.3g}".replace("-", "−"), f"{pp:.3g} × {qq:.3g}", True)
    result = Result(f"{top / math.sqrt(pp * qq):z.3f}".replace("-", "−"))
    return [symbols, ["=", numbers, "=", result]]


class Formula(Canvas):
    """A formula. Its lines run on as one where the width allows, and wrap where they must."""

    def __init__(self, lines: int = 2) -> None:
        super().__init__()
        described(self, "formula", "Formula")
        self._lines: Sequence[Sequence[Term]] = ()
        self._least_lines = lines
        self._fit()

    @property
    def empty(self) -> bool:
        return not self._lines

    def text(self) -> str:
        return " ".join(str(term) for line in self._lines for term in line)

    def show_lines(self, *lines: Sequence[Term]) -> None:
        self._lines = lines
        self.setAccessibleDescription(self.text())
        self._fit()

    def _wrapped(self) -> list[list[Term]]:
        as_one = [term for line in self._lines for term in line]
        if theme.px(self._line_width(as_one)) <= self.width():
            return [as_one]
        wrapped: list[list[Term]] = []
        for first, *others in self._lines:
            wrapped.append([first])
            for term in others:
                if theme.px(self._line_width([*wrapped[-1], term])) > self.width():
                    wrapped.append([])
                wrapped[-1].append(term)
        return wrapped

    def _fit(self) -> None:
        self.setFixedHeight(theme.px(max(self._least_lines, len(self._wrapped())) * LINE_PITCH))
        self.update()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def draw(self, painter: QPainter) -> None:
        lines = self._wrapped()
        scale = theme.px(100) / 100
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(self.width() / 2, self.height() / 2)
        painter.scale(scale, scale)
        for number, line in enumerate(lines):
            left = -self._line_width(line) / 2
            top = (number + 0.5 - len(lines) / 2) * LINE_PITCH - LINE_HEIGHT / 2
            for term in line:
                self._draw_term(painter, QRectF(left, top, self._width(term), LINE_HEIGHT), term)
                left += self._width(term) + GAP

    def _font_of(self, term: Term) -> QFont:
        font = self.font()
        font.setPixelSize(RESULT_PIXELS if isinstance(term, Result) else TEXT_PIXELS)
        font.setBold(isinstance(term, Result))
        return font

    def _width(self, term: Term) -> float:
        measure = QFontMetricsF(self._font_of(term)).horizontalAdvance
        if isinstance(term, Fraction):
            return max(measure(term.top), measure(term.bottom) + ROOT_WIDTH * term.root) + 6
        return measure(str(term)) + 2

    def _line_width(self, line: Sequence[Term]) -> float:
        return sum(self._width(term) + GAP for term in line)

    def _draw_term(self, painter: QPainter, room: QRectF, term: Term) -> None:
        painter.setFont(self._font_of(term))
        painter.setPen(QPen(QColor(theme.accent if isinstance(term, Result) else theme.text), 1))
        if not isinstance(term, Fraction):
            painter.drawText(room, CENTRED, str(term))
            return
        middle = room.center().y()
        painter.drawLine(QPointF(room.left(), middle), QPointF(room.right(), middle))
        painter.drawText(room.adjusted(0, 0, 0, -LINE_HEIGHT / 2), CENTRED, term.top)
        below = room.adjusted(ROOT_WIDTH * term.root, LINE_HEIGHT / 2 + 3, 0, 0)
        painter.drawText(below, CENTRED, term.bottom)
        if term.root:
            half = painter.fontMetrics().horizontalAdvance(term.bottom) / 2 + 1
            left = below.center().x() - half
            corners = [
                QPointF(left - 9, below.center().y() + 1),
                QPointF(left - 7, below.center().y()),
                QPointF(left - 4, below.bottom() - 2),
                QPointF(left - 1, below.top()),
                QPointF(left + 2 * half, below.top()),
            ]
            painter.drawPolyline(corners)
