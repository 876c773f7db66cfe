"""Draws filters in cards, lets them glide to new places, and scrolls what does not fit."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QEasingCurve, QPointF, QRectF, Qt, QVariantAnimation, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
    QResizeEvent,
    QWheelEvent,
)
from PySide6.QtWidgets import QScrollBar

from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.figures import cards, mosaic
from fieldlab.figures.cards import Section
from fieldlab_app.theme import theme
from fieldlab_app.widgets.canvas import Canvas, image_of
from fieldlab_app.widgets.zooming import ZOOM_KEYS

LEAST_SIDE = 28
MOST_SIDE = 110  # unless the user zooms in
MOST_ZOOM = 6
SMOOTH_FROM = 12  # pixels a side; fewer are drawn as squares, so that each weight can be seen
GLIDE_MILLISECONDS = 320
ATLAS_COLUMNS = 64
BAR_WIDTH = 10
TILE, CARD, HEAD = range(3)
ARROWS = {
    Qt.Key.Key_Left: (-1, 0),
    Qt.Key.Key_Right: (1, 0),
    Qt.Key.Key_Up: (0, -1),
    Qt.Key.Key_Down: (0, 1),
}


class Atlas:
    """An atlas holds many tiles in one image, from which each is drawn at any size."""

    def __init__(self, tiles: mosaic.Pixels) -> None:
        self.height, self.width = tiles.shape[1:3]
        self._image = (
            image_of(mosaic.sheet(tiles, ATLAS_COLUMNS, gap=0)) if len(tiles) else QImage()
        )

    def draw(self, painter: QPainter, index: int, where: QRectF) -> None:
        down, across = divmod(index, ATLAS_COLUMNS)
        source = QRectF(across * self.width, down * self.height, self.width, self.height)
        painter.drawImage(where, self._image, source)


class CardView(Canvas):
    """A view of filters in cards.

    Every filter has three rectangles: its tile, its card, and the card's merged filter. For a lone
    filter all three are the tile, so that a new card grows out of its first member.
    """

    picked = Signal(int, bool)  # a filter or −1, and whether it is a second pick

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(160, 80)
        self.tiles: mosaic.Pixels | None = None
        self.sections: Sequence[Section] = ()
        self.layout_ = cards.lay_out((), 0, 1, (1, 1), 0, 0)
        self.selected: Sequence[int] = ()
        self.crossed: Sequence[int] = ()
        self.brightness: Floats | None = None  # each filter's, from 0 to 1
        self.stands_for: Ints | None = None  # for each filter that is not shown, the one that is
        self.has_bars = False  # whether the tiles are bar charts, whose edges must stay sharp
        self.zoom = 1.0
        self._atlas = self._heads = Atlas(np.zeros((0, 1, 1, 3), np.uint8))
        self._has_heads = False
        self._from = self._to = np.zeros((0, 3, 4))
        self.bar = QScrollBar(self)
        self.bar.valueChanged.connect(lambda _: self.update())
        self.bar.hide()
        self.glide = QVariantAnimation(
            self, duration=GLIDE_MILLISECONDS, startValue=0.1, endValue=1.0
        )
        self.glide.setEasingCurve(QEasingCurve.Type.OutCubic)
        self.glide.valueChanged.connect(lambda _: self.update())
        self.glide.finished.connect(self.update)

    @property
    def empty(self) -> bool:
        return self.tiles is None or len(self.tiles) != len(self._to)

    @property
    def is_gliding(self) -> bool:
        return self.glide.state() == QVariantAnimation.State.Running

    def set_tiles(self, tiles: mosaic.Pixels | None) -> None:
        if tiles is not self.tiles:
            is_resized = tiles is None or self.tiles is None or tiles.shape != self.tiles.shape
            self.tiles = tiles
            self._atlas = self._atlas if tiles is None else Atlas(tiles)
            if is_resized:
                self.sections = ()
                self._to = np.zeros((0, 3, 4))
                self.zoom = 1.0
            self.update()

    def set_sections(self, sections: Sequence[Section], heads: mosaic.Pixels | None = None) -> None:
        """Glide to these sections. A card without one of the `heads` shows its first member."""
        self.sections = sections
        self._has_heads = heads is not None
        self._heads = self._heads if heads is None else Atlas(heads)
        before = self._places()
        aim = self._to
        self._arrange()
        if len(before) == len(self._to) and self.isVisible() and not np.array_equal(aim, self._to):
            self._from = before
            self.glide.stop()
            self.glide.setDuration(GLIDE_MILLISECONDS)
            self.glide.start()

    def _tile_size(self, units: int, width: float) -> tuple[int, int]:
        aspect = self._atlas.width / self._atlas.height
        has_headings = any(section.heading for section in self.sections)
        room = self.height() - has_headings * 2 * theme.px(26)
        if has_headings:  # the size must not depend on τ, or every tile would move with it
            side = cards.fitting_side(units, width, room, aspect)
        else:
            count = sum(len(s.singles) for s in self.sections if s.singles is not None)
            columns = np.arange(1, count + 1)
            side = np.minimum(width / columns / aspect, room // -(-count // columns)).max(initial=0)
        side = min(side - self._gap, theme.px(MOST_SIDE) * (1 if has_headings else 2))
        side = max(side, LEAST_SIDE / min(max(aspect, 0.75), 1)) * self.zoom
        side = min(side, (width / 3 - 2 * self._gap) / aspect)
        return max(1, int(side * aspect)), max(1, int(side))

    @property
    def _gap(self) -> int:
        return 2 if self.tiles is not None and len(self.tiles) > 80 else 4

    def _arrange(self) -> None:
        if self.tiles is None or not self.sections:
            return
        units = len(self.tiles)
        width = self.width() - BAR_WIDTH - 2
        size = self._tile_size(units, width)
        layout = cards.lay_out(self.sections, units, width, size, self._gap, theme.px(24))
        tiles = layout.tiles if self.stands_for is None else layout.tiles[self.stands_for]
        self.layout_ = layout
        self._to = np.repeat(tiles[:, None], 3, axis=1)
        if layout.members:
            members = np.concatenate(layout.members)
            card = np.repeat(np.arange(len(layout.members)), list(map(len, layout.members)))
            self._to[members, CARD] = layout.cards[card]
            self._to[members, HEAD] = layout.heads[card]
        self._to[..., :2] += 1  # room for the selection's ring
        self.bar.setGeometry(self.width() - BAR_WIDTH, 0, BAR_WIDTH, self.height())
        self.bar.setRange(0, max(0, int(layout.height) - self._gap - self.height()))
        self.bar.setPageStep(self.height())
        self.bar.setSingleStep(size[1])
        self.bar.setVisible(self.bar.maximum() > 0)
        self.update()

    def _places(self) -> Doubles:
        """Return each filter's three rectangles as they are at this moment."""
        if not self.is_gliding or len(self._from) != len(self._to):
            return self._to
        return np.asarray(self._from + self.glide.currentValue() * (self._to - self._from))

    def _in_view(self, rectangles: Doubles) -> Ints:
        tops = rectangles[:, 1] - self.bar.value()
        return np.flatnonzero((tops < self.height()) & (tops + rectangles[:, 3] > 0))

    def units_in_view(self) -> Ints:
        """Return the filters that can be seen, in reading order."""
        units = self._in_view(self._to[:, TILE])
        return np.asarray(units[np.lexsort(self._to[units, CARD, :2].T)])

    def spot(self, unit: int) -> QRectF:
        """Return where a filter comes to rest, in the widget."""
        return QRectF(*self._to[unit, TILE]).translated(0, -self.bar.value())

    def scroll_to(self, unit: int) -> None:
        if unit < len(self._to):
            _, top, _, height = self._to[unit, CARD]
            lowest = top + min(height, self.height()) + 4 - self.height()
            self.bar.setValue(int(min(max(self.bar.value(), lowest), top - theme.px(26))))

    def unit_at(self, point: QPointF) -> int:
        """Return the filter under a point. Elsewhere in a card, it is the card's first member."""
        if self.empty:
            return -1
        offset = (point.x(), point.y() + self.bar.value()) - self._to[..., :2]
        inside = np.asarray(((offset >= -1) & (offset <= self._to[..., 2:] + 1)).all(axis=2))
        if (found := np.flatnonzero(inside[:, TILE])).size:
            return int(found[0] if self.stands_for is None else self.stands_for[found[0]])
        firsts = (int(card[0]) for card in self.layout_.members if inside[card[0], CARD])
        return next(firsts, -1)

    def draw(self, painter: QPainter) -> None:
        places = self._places()
        painter.translate(0, -self.bar.value())
        for text, top in self.layout_.headings:
            where = QRectF(1, top, self.width() - BAR_WIDTH, theme.px(23))
            self.write_line(painter, where, text, Qt.AlignmentFlag.AlignVCenter, size=13)
        is_smooth = not self.has_bars and min(self._atlas.width, self._atlas.height) >= SMOOTH_FROM
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, is_smooth)
        self._draw_cards(painter, places)
        tiles = places[:, TILE]
        shown = self._in_view(tiles)
        if self.stands_for is not None:  # the others glide in behind the one that is left
            is_left = self.stands_for[shown] == shown
            shown = np.append(shown[~is_left & self.is_gliding], shown[is_left])
        for unit, rectangle in zip(shown.tolist(), tiles[shown].tolist(), strict=True):
            if self.brightness is not None:
                painter.setOpacity(float(self.brightness[unit]))
            self._atlas.draw(painter, unit, QRectF(*rectangle))
        painter.setOpacity(1)
        self._draw_marks(painter, places)

    def _draw_cards(self, painter: QPainter, places: Doubles) -> None:
        firsts = np.array([card[0] for card in self.layout_.members], np.intp)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(QColor(theme.line))
        painter.setBrush(QColor(theme.card))  # unlike a tile's ground, so that tiles stay apart
        shown = self._in_view(places[firsts, CARD])
        for card in places[firsts[shown], CARD].tolist():
            painter.drawRoundedRect(QRectF(*card).adjusted(-0.5, -0.5, 0.5, 0.5), 5, 5)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        for number, head in zip(shown.tolist(), places[firsts[shown], HEAD].tolist(), strict=True):
            if self._has_heads:
                self._heads.draw(painter, number, QRectF(*head))
            else:
                self._atlas.draw(painter, int(firsts[number]), QRectF(*head))

    def _draw_marks(self, painter: QPainter, places: Doubles) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setBrush(Qt.BrushStyle.NoBrush)
        painter.setPen(QColor(theme.muted))
        crossed = places[np.array(self.crossed, np.intp), TILE]
        for rectangle in crossed[self._in_view(crossed)].tolist():
            spot = QRectF(*rectangle).adjusted(5, 5, -5, -5)
            painter.drawLine(spot.topLeft(), spot.bottomRight())
            painter.drawLine(spot.topRight(), spot.bottomLeft())
        for unit in self.selected:
            for part, width in ((CARD, 1), (TILE, theme.pen + 1)):
                painter.setPen(QPen(QColor(theme.accent), width))
                painter.drawRoundedRect(QRectF(*places[unit, part]), 4, 4)

    def zoom_by(self, factor: float) -> None:
        share = self.bar.value() / max(self.layout_.height, 1)
        self.zoom = min(max(self.zoom * factor, 1), MOST_ZOOM)
        self._arrange()
        self.bar.setValue(int(share * self.layout_.height))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._arrange()

    def wheelEvent(self, event: QWheelEvent) -> None:
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.zoom_by(1.0025 ** event.angleDelta().y())
        else:
            self.bar.setValue(self.bar.value() - event.angleDelta().y())

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        unit = self.unit_at(event.position())
        self.zoom_by(2.5 if self.zoom == 1 else 0)
        self.scroll_to(max(unit, 0))

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            second = event.modifiers() != Qt.KeyboardModifier.NoModifier
            self.picked.emit(self.unit_at(event.position()), second)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in ZOOM_KEYS:
            self.zoom_by(ZOOM_KEYS[Qt.Key(event.key())])
        elif event.key() in ARROWS and not self.empty:
            second = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.picked.emit(self._neighbour(ARROWS[Qt.Key(event.key())]), second)
        else:
            super().keyPressEvent(event)

    def _neighbour(self, direction: tuple[int, int]) -> int:
        """Return the nearest filter in this direction from the selected one."""
        if not self.selected:
            return int(self.units_in_view()[0])
        offsets = self._to[:, TILE, :2] - self._to[self.selected[-1], TILE, :2]
        ahead = offsets @ direction
        aside = np.abs(offsets @ direction[::-1])
        distances = np.where(ahead > 0, ahead + 3 * aside, np.inf)
        return int(distances.argmin()) if np.isfinite(distances.min()) else self.selected[-1]
