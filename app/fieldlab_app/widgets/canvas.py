"""The base of everything that is drawn by hand."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QHelpEvent, QImage, QPainter, QPaintEvent
from PySide6.QtWidgets import QToolTip, QWidget

from fieldlab.figures import mosaic
from fieldlab.figures.charts import Subplot
from fieldlab_app.theme import SMALL_PIXELS, theme
from fieldlab_app.widgets.basics import rich

CENTRED = Qt.AlignmentFlag.AlignCenter
Numbers = list[dict[str, object]]


def image_of(pixels: mosaic.Pixels) -> QImage:
    """Return a Qt image of pixels that have the shape (height, width, 3)."""
    pixels = np.ascontiguousarray(pixels)
    height, width = pixels.shape[:2]
    raw = QImage(pixels.data, width, height, 3 * width, QImage.Format.Format_RGB888)
    return raw.convertToFormat(
        QImage.Format.Format_RGB32
    )  # a copy, in the format that paints fastest


def fitted(width: float, height: float, room: QRectF) -> QRectF:
    scale = min(room.width() / width, room.height() / height)
    made = QRectF(0, 0, width * scale, height * scale)
    made.moveCenter(room.center())
    return made


class Canvas(QWidget):
    """A widget that paints itself. With nothing to draw, it says what will appear."""

    def __init__(self, placeholder: str = "") -> None:
        super().__init__()
        self.placeholder = placeholder
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)

    @property
    def empty(self) -> bool:
        return False

    def draw(self, painter: QPainter) -> None:
        raise NotImplementedError

    def tip_at(self, place: QPointF) -> str:
        return ""

    def numbers(self) -> Numbers:
        return []

    def panels(self) -> list[Subplot]:
        """Return what is on show as the parts of a figure, to be drawn from the numbers."""
        return []

    def say(self, placeholder: str) -> None:
        if placeholder != self.placeholder:
            self.placeholder = placeholder
            self.update()

    def _take_pen(self, painter: QPainter, colour: str, size: int) -> None:
        font = self.font()
        font.setPixelSize(theme.px(size))
        painter.setFont(font)
        painter.setPen(QColor(colour or theme.muted))

    def write(
        self,
        painter: QPainter,
        where: QRectF,
        text: str,
        align: Qt.AlignmentFlag = CENTRED,
        colour: str = "",
        size: int = SMALL_PIXELS,
    ) -> None:
        self._take_pen(painter, colour, size)
        painter.drawText(where, align | Qt.TextFlag.TextWordWrap, text)

    def write_line(
        self,
        painter: QPainter,
        where: QRectF,
        text: str,
        align: Qt.AlignmentFlag = CENTRED,
        colour: str = "",
        size: int = SMALL_PIXELS,
    ) -> None:
        """Write one line of text, shortened if it does not fit."""
        self._take_pen(painter, colour, size)
        short = painter.fontMetrics().elidedText(
            text, Qt.TextElideMode.ElideRight, int(where.width())
        )
        painter.drawText(where, align | Qt.TextFlag.TextSingleLine, short)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.card))
            if self.empty:
                self.write(painter, QRectF(self.rect()).adjusted(10, 0, -10, 0), self.placeholder)
            else:
                self.draw(painter)

    def event(self, event: QEvent) -> bool:
        if (
            isinstance(event, QHelpEvent)
            and not self.empty
            and (tip := self.tip_at(QPointF(event.pos())))
        ):
            QToolTip.showText(event.globalPos(), rich(tip), self)
            return True
        return super().event(event)


class ColourBar(Canvas):
    def __init__(self, low: str = "−", high: str = "+", middle: str = "") -> None:
        super().__init__()
        self._ends = low, high
        self._middle = middle
        self._ramp = image_of(mosaic.lookup_table(theme.colour_map)[None])
        self.setFixedSize(theme.px(96), theme.px(25))
        self.setAccessibleName("Colour scale")

    def set_ends(self, low: str, high: str, middle: str = "") -> None:
        self._ends = low, high
        self._middle = middle
        self.update()

    def draw(self, painter: QPainter) -> None:
        width = self.width() - theme.px(12)  # the rest keeps it from its neighbour
        painter.drawImage(QRectF(0, 1, width, theme.px(8)), self._ramp)
        below = QRectF(0, theme.px(9), width, theme.px(15))
        sides = Qt.AlignmentFlag.AlignLeft, Qt.AlignmentFlag.AlignRight
        self.write(painter, below, self._middle)
        for text, side in zip(self._ends, sides, strict=True):
            self.write(painter, below, text, side | Qt.AlignmentFlag.AlignVCenter)
