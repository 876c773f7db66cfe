"""Shelves of captioned pictures under sentences, in a column that scrolls."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRect, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QMouseEvent, QPainter, QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from fieldlab.figures.charts import Subplot
from fieldlab.figures.looking import Gallery
from fieldlab.figures.mosaic import Pixels
from fieldlab_app.theme import SMALL_PIXELS, mixed, theme
from fieldlab_app.widgets.canvas import Canvas, fitted, image_of
from fieldlab_app.widgets.card_view import SMOOTH_FROM

GAP = 4
LARGEST_CELL = 280


@dataclass(frozen=True, eq=False)
class Exhibit:
    """An exhibit is a picture with a caption or, if it has a `share`, a bar with a name."""

    tile: Pixels | None  # None until it has been drawn
    caption: str = ""
    target: object = None  # what a click on it picks
    tip: str = ""
    share: float | None = None
    is_marked: bool = False


@dataclass(frozen=True, eq=False)
class Shelf:
    title: str
    exhibits: Sequence[Exhibit] = ()
    across: int = 4


def scrolling(widget: QWidget) -> QScrollArea:
    """Return the widget in an area that scrolls up and down only."""
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
    area.setMinimumHeight(theme.px(60))
    area.setWidget(widget)
    return area


class PictureRows(Canvas):
    """It is as tall as its shelves need, so it belongs in `scrolling`."""

    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.shelves: Sequence[Shelf] = ()
        self.spots: list[tuple[QRectF, Exhibit]] = []
        self._titles: list[tuple[QRectF, str]] = []
        self._line = 0
        self.setMouseTracking(True)

    def show_shelves(self, shelves: Sequence[Shelf]) -> None:
        self.shelves = shelves
        self._arrange()

    def text(self) -> str:
        return "\n".join(shelf.title for shelf in self.shelves)

    def _arrange(self) -> None:
        font = self.font()
        font.setPixelSize(theme.px(SMALL_PIXELS))
        metrics = QFontMetrics(font)
        self._line = metrics.height()
        self._titles = []
        self.spots = []
        width = self.width() - GAP
        top = 0.0
        for shelf in self.shelves:
            if shelf.title:
                room = QRect(0, 0, width, 0)
                height = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, shelf.title).height()
                self._titles.append((QRectF(0, top, width, height), shelf.title))
                top += height + 2
            top = self._place(shelf, top) + GAP
        self.setMinimumHeight(int(top))
        self.update()

    def _place(self, shelf: Shelf, top: float) -> float:
        """Give the shelf's exhibits their places from `top` down, and return where they end."""
        if not shelf.exhibits:
            return top
        pitch = self.width() / shelf.across
        height = self._line + 2.0
        if shelf.exhibits[0].share is None:
            pitch = min(pitch, theme.px(LARGEST_CELL))
            tiles = [own.tile for own in shelf.exhibits if own.tile is not None]
            aspect = max((tile.shape[0] / tile.shape[1] for tile in tiles), default=1)
            lines = max(len(own.caption.splitlines()) for own in shelf.exhibits)
            height = (pitch - GAP) * min(aspect, 1) + lines * self._line
        for place, exhibit in enumerate(shelf.exhibits):
            down, across = divmod(place, shelf.across)
            spot = QRectF(across * pitch, top + down * (height + GAP), pitch - GAP, height)
            self.spots.append((spot, exhibit))
        return spot.bottom() + GAP

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def draw(self, painter: QPainter) -> None:
        for where, title in self._titles:
            self.write(painter, where, title, Qt.AlignmentFlag.AlignLeft, theme.text)
        seen = QRectF(self.visibleRegion().boundingRect())
        for spot, exhibit in self.spots:
            if exhibit.share is not None:
                self._draw_bar(painter, spot, exhibit, exhibit.share)
            elif seen.isEmpty() or seen.intersects(spot):
                self._draw_picture(painter, spot, exhibit)

    def _draw_bar(self, painter: QPainter, spot: QRectF, exhibit: Exhibit, share: float) -> None:
        painter.fillRect(spot, QColor(theme.well))
        bar = QRectF(spot.x(), spot.y(), spot.width() * share, spot.height())
        painter.fillRect(bar, mixed(theme.accent, theme.card, 0.3))
        if exhibit.is_marked:
            painter.setPen(QColor(theme.accent))
            painter.drawRect(spot)
        middle = Qt.AlignmentFlag.AlignVCenter
        name = spot.adjusted(4, 0, -theme.px(48), 0)
        self.write_line(painter, name, exhibit.caption, middle, theme.text)
        right = middle | Qt.AlignmentFlag.AlignRight
        self.write_line(painter, spot.adjusted(0, 0, -4, 0), f"{share:.1%}", right, theme.text)

    def _draw_picture(self, painter: QPainter, spot: QRectF, exhibit: Exhibit) -> None:
        lines = exhibit.caption.splitlines()
        room = spot.adjusted(0, 0, 0, -len(lines) * self._line)
        if exhibit.tile is None:
            painter.fillRect(room, QColor(theme.well))
        else:
            height, width = exhibit.tile.shape[:2]
            is_smooth = min(height, width) >= SMOOTH_FROM
            painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
            painter.drawImage(fitted(width, height, room), image_of(exhibit.tile))
        for number, line in enumerate(lines):
            where = QRectF(spot.x(), room.bottom() + number * self._line, spot.width(), self._line)
            self.write_line(painter, where, line)

    def _exhibit_at(self, place: QPointF) -> Exhibit | None:
        return next((exhibit for spot, exhibit in self.spots if spot.contains(place)), None)

    def tip_at(self, place: QPointF) -> str:
        exhibit = self._exhibit_at(place)
        return exhibit.tip or exhibit.caption if exhibit else ""

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        exhibit = self._exhibit_at(event.position())
        can_pick = exhibit is not None and exhibit.target is not None
        shape = Qt.CursorShape
        self.setCursor(shape.PointingHandCursor if can_pick else shape.ArrowCursor)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        exhibit = self._exhibit_at(event.position())
        if exhibit and exhibit.target is not None and event.button() == Qt.MouseButton.LeftButton:
            self.picked.emit(exhibit.target)

    def panels(self) -> list[Subplot]:
        galleries: list[Subplot] = []
        for shelf in self.shelves:
            drawn = [(own.tile, own.caption) for own in shelf.exhibits if own.tile is not None]
            if drawn:
                tiles, captions = zip(*drawn, strict=True)
                galleries.append(Gallery(tiles, captions, shelf.title, 2 * shelf.across))
        return galleries
