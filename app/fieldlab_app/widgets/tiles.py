"""A grid of small pictures, as large as they fit, with zoom, pan and coloured frames."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRect, QRectF, QSizeF, Qt, Signal
from PySide6.QtGui import (
    QColor,
    QImage,
    QKeyEvent,
    QMouseEvent,
    QPainter,
    QPen,
)

from fieldlab.core.arrays import Floats, Ints
from fieldlab.figures import mosaic
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import filters_panel
from fieldlab.figures.palette import GREEN
from fieldlab.figures.panels import Tiles
from fieldlab_app.theme import mixed, theme
from fieldlab_app.widgets.canvas import Numbers, image_of
from fieldlab_app.widgets.named_bars import strongest
from fieldlab_app.widgets.zooming import Zoomable

LARGEST_CELL = 420
HEADS_IN_ROW = 32
HEAD_SHARE = 0.86  # of a cell, for a cluster's centroid


@dataclass(frozen=True)
class Frame:
    """Places start…stop−1 in one frame. With a `head`, they make room for that picture."""

    start: int
    stop: int
    colour: str
    head: int | None = None


def _middle(rectangle: QRectF, share: float) -> QRectF:
    """That share of its height."""
    spare = rectangle.height() * (1 - share) / 2
    return rectangle.adjusted(0, spare, 0, -spare)


class TileView(Zoomable):
    picked = Signal(int, bool)  # a place, and whether it is a second pick

    def __init__(self, placeholder: str = "") -> None:
        super().__init__(placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(120, 60)
        self.tiles: mosaic.Pixels | None = None
        self.table: Floats | None = None  # the numbers behind the tiles, a row for each
        self.names: Sequence[str] = ()  # of that table's columns, where they have names
        self.frames: Sequence[Frame] = ()
        self.selected: Sequence[int] = ()
        self.ringed: Sequence[int] = ()
        self.crossed: Sequence[int] = ()
        self.struck: Sequence[int] = ()  # faded, with a line through them, and still to be seen
        self.describe: Callable[[int], str] = lambda _: ""
        self.columns = 1
        self._heads = QImage()
        self._layers: tuple[QImage, QImage] | None = None  # on screen, and at the tiles' own size

    @property
    def empty(self) -> bool:
        return self.tiles is None or not len(self.tiles)

    def set_tiles(self, tiles: mosaic.Pixels | None, brightness: Floats | None = None) -> None:
        if tiles is not None and brightness is not None:
            background = np.array(list(bytes.fromhex(theme.card[1:])), np.float32)
            tiles = (background + (tiles - background) * brightness[:, None, None, None]).astype(
                np.uint8
            )
        if tiles is None or self.tiles is None or len(tiles) != len(self.tiles):
            self.zoom = 1.0
        self.tiles = tiles
        self.arrange()

    def set_frames(self, frames: Sequence[Frame], heads: mosaic.Pixels | None = None) -> None:
        self.frames = frames
        if heads is not None and len(heads):
            self._heads = image_of(mosaic.sheet(heads, HEADS_IN_ROW, gap=0))
        self.update()

    def mark(self, selected: Sequence[int], crossed: Sequence[int] = ()) -> None:
        self.selected = selected
        self.crossed = crossed
        self.update()

    def most_zoom(self) -> float:
        return LARGEST_CELL / self._cell_height * self.zoom

    @property
    def _left(self) -> int:
        return int(self.picture.left())

    @property
    def _top(self) -> int:
        return int(self.picture.top())

    def cell(self, place: int, count: int = 1) -> QRect:
        down, across = divmod(place, self.columns)
        return QRect(
            self._left + across * self._cell_width,
            self._top + down * self._cell_height,
            count * self._cell_width,
            self._cell_height,
        )

    def place_at(self, point: QPointF) -> int:
        if self.tiles is None or self.empty:
            return -1
        across = (point.x() - self._left) // self._cell_width
        down = (point.y() - self._top) // self._cell_height
        place = int(down * self.columns + across)
        if not (0 <= across < self.columns and 0 <= place < len(self.tiles)):
            return -1
        row = range(max(place - 1, 0), min(place + 2, len(self.tiles)))
        return min(row, key=lambda near: (self.spot(near).center() - point).manhattanLength())

    def tip_at(self, place: QPointF) -> str:
        return self.describe(found) if (found := self.place_at(place)) >= 0 else ""

    def numbers(self) -> Numbers:
        rows = [] if self.table is None else self.table.tolist()
        names = self.names or [f"w{i}" for i in range(1, len(rows[0]) + 1 if rows else 0)]
        return [
            {"filter": n, **dict(zip(names, row, strict=True))} for n, row in enumerate(rows, 1)
        ]

    def panels(self) -> list[Subplot]:
        if self.tiles is None or self.empty:
            return []
        if self.table is None:
            return [Tiles(self.tiles)]
        return [filters_panel(self.table, self.tiles, self.names, "")]

    def strongest_columns(self, row: int, count: int) -> list[str]:
        """Of a table's filter, each with its sign."""
        if self.table is None or len(self.names) != self.table.shape[1]:
            return []
        weights = self.table[row]
        return [f"{'−+'[int(weights[i] > 0)]}{self.names[i]}" for i in strongest(weights, count)]

    def lay_out(self) -> QSizeF:
        assert self.tiles is not None
        self._layers = None
        count, height, width = self.tiles.shape[:3]
        choices = np.arange(1, count + 1)
        fits = np.minimum(
            self.width() // choices * height / width, self.height() // -(-count // choices)
        ).astype(int)
        self.columns = int(choices[fits.argmax()])
        self._cell_height = max(3, int(min(fits.max(), LARGEST_CELL / 2) * self.zoom))
        self._cell_width = max(3, int(self._cell_height * width / height))
        self._gap = min(max(1, round(self._cell_height / 8)), theme.px(9), self._cell_width - 2)
        rows = -(-count // self.columns)
        return QSizeF(self.columns * self._cell_width, rows * self._cell_height)

    def _mosaic(self, tiles: mosaic.Pixels) -> tuple[QImage, QImage]:
        """One image for all tiles. Each screen pixel picks a tile's pixel, or a clear one in the
        gaps, so tiles are crisp and evenly spaced at any size."""
        count, height, width = tiles.shape[:3]
        rows = -(-count // self.columns)
        ratio = self.devicePixelRatioF()
        atlas = np.zeros((rows * self.columns, height + 1, width + 1, 4), np.uint8)
        for channel in range(3):
            atlas[:count, :height, :width, 2 - channel] = tiles[..., channel]
        atlas[:count, :height, :width, 3] = 255
        words = atlas.view(np.uint32).reshape(rows, self.columns, height + 1, width + 1)
        words = np.ascontiguousarray(words.swapaxes(1, 2).reshape(rows * (height + 1), -1))

        def source(extent: int, start: int, cell: int, cells: int, side: int) -> Ints:
            index, within = np.divmod(
                (np.arange(math.ceil(extent * ratio)) + 0.5) / ratio - start, cell
            )
            pixel = np.floor((within - self._gap // 2) * side / (cell - self._gap))
            inside = (index >= 0) & (index < cells) & (pixel >= 0) & (pixel < side)
            return np.where(inside, index * (side + 1) + pixel, side).astype(np.intp)

        screen = words.take(source(self.height(), self._top, self._cell_height, rows, height), 0)
        screen = screen.take(
            source(self.width(), self._left, self._cell_width, self.columns, width), 1
        )
        clear = QImage.Format.Format_ARGB32_Premultiplied
        on_screen, own = (
            QImage(a.data, a.shape[1], a.shape[0], clear).copy() for a in (screen, words)
        )
        on_screen.setDevicePixelRatio(ratio)
        return on_screen, own

    def _stretches(self, frame: Frame) -> Iterator[tuple[int, int]]:
        """A frame's (start, count) in each row that it touches."""
        start = frame.start
        while start < frame.stop:
            count = min(frame.stop - start, self.columns - start % self.columns)
            yield start, count
            start += count

    def draw(self, painter: QPainter) -> None:
        assert self.tiles is not None
        screen, atlas = self._layers = self._layers or self._mosaic(self.tiles)
        apart = int(self._gap >= 3)
        (height, width) = self.tiles.shape[1:3]
        names = {frame.colour for frame in self.frames}
        solid = {n: QColor(n) for n in names}
        tint = {n: mixed(n, theme.card, 0.45) for n in names}
        for frame in self.frames:
            for start, count in self._stretches(frame):
                cells = self.cell(start, count).adjusted(0, 0, -apart, -apart)
                painter.fillRect(cells, solid[frame.colour])
        painter.drawImage(0, 0, screen)
        for frame in self.frames:
            if frame.head is None:
                continue
            centroid, moved = self._make_room(frame)
            for start, count, _ in moved:
                painter.fillRect(self._inner(start, count), tint[frame.colour])
            down, across = divmod(frame.head, HEADS_IN_ROW)
            painter.drawImage(
                centroid, self._heads, QRectF(across * width, down * height, width, height)
            )
            for start, count, spot in moved:
                down, across = divmod(start, self.columns)
                source = QRectF(
                    across * (width + 1), down * (height + 1), count * (width + 1) - 1, height
                )
                painter.drawImage(spot, atlas, source)

        painter.setPen(QPen(QColor(theme.muted), 1))
        for spot in map(self.spot, self.crossed):
            painter.fillRect(spot, QColor(theme.line))
            painter.drawLine(spot.topLeft(), spot.bottomRight())
            painter.drawLine(spot.topRight(), spot.bottomLeft())
        veil = QColor(theme.card)
        veil.setAlphaF(0.7)
        for spot in map(self.spot, self.struck):
            painter.fillRect(spot, veil)
            painter.drawLine(spot.topRight(), spot.bottomLeft())
        for places, colour in ((self.ringed, GREEN), (self.selected, theme.text)):
            painter.setPen(QPen(QColor(colour), theme.pen + 1))
            for place in places:
                painter.drawRect(self.spot(place).adjusted(-1, -1, 1, 1))

    def spot(self, place: int) -> QRectF:
        """Where a tile is drawn."""
        for frame in self.frames:
            if frame.head is not None and frame.start <= place < frame.stop:
                for start, count, spot in self._make_room(frame)[1]:
                    if start <= place < start + count:
                        wide = spot.width() / count
                        return QRectF(
                            spot.x() + (place - start) * wide, spot.y(), wide, spot.height()
                        )
        return self._inner(place)

    def _inner(self, place: int, count: int = 1) -> QRectF:
        down, across = divmod(place, self.columns)
        gap = self._gap
        width = self._cell_width
        height = self._cell_height
        left = self._left + across * width + gap // 2
        top = self._top + down * height + gap // 2
        return QRectF(left, top, count * width - gap, height - gap)

    def _make_room(self, frame: Frame) -> tuple[QRectF, list[tuple[int, int, QRectF]]]:
        """The centroid's spot, and the (start, count, spot) of the members that shrink beside it.
        So a cluster needs no more cells than it has members, and no other filter moves."""
        start, count = max(self._stretches(frame), key=lambda stretch: min(stretch[1], 2))
        cells = self._inner(start, count)
        one = self._inner(start)
        if count == 1:  # a pair that the row's end has split: both go into the second cell
            both = _middle(self._inner(start + 1), 0.5)
            half = both.width() / 2
            return one, [
                (start, 1, both.adjusted(0, 0, -half, 0)),
                (start + 1, 1, both.adjusted(half, 0, 0, 0)),
            ]
        share = HEAD_SHARE if count == 2 else 1
        centroid = _middle(one.adjusted(0, 0, one.width() * (share - 1), 0), share)
        cells.setLeft(centroid.right() + max(1, self._gap // 2))
        return centroid, [
            (start, count, _middle(cells, min(cells.width() / count / one.width(), 1)))
        ]

    def click(self, event: QMouseEvent) -> None:
        second = event.modifiers() != Qt.KeyboardModifier.NoModifier
        self.picked.emit(self.place_at(event.position()), second)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        key = Qt.Key
        moves = {
            key.Key_Left: -1,
            key.Key_Right: 1,
            key.Key_Up: -self.columns,
            key.Key_Down: self.columns,
        }
        if event.key() in moves and self.tiles is not None:
            place = self.selected[-1] + moves[key(event.key())] if self.selected else 0
            second = bool(event.modifiers() & Qt.KeyboardModifier.ShiftModifier)
            self.picked.emit(min(max(place, 0), len(self.tiles) - 1), second)
        else:
            super().keyPressEvent(event)
