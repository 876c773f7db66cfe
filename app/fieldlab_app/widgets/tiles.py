"""A grid of small pictures, as large as they fit, with zoom and pan."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF, Qt, Signal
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
from fieldlab.figures.panels import Tiles
from fieldlab_app.theme import theme
from fieldlab_app.widgets.canvas import Numbers
from fieldlab_app.widgets.zooming import Zoomable

LARGEST_CELL = 420


class TileView(Zoomable):
    picked = Signal(int, bool)  # a place, and whether it is a second pick

    def __init__(self, placeholder: str = "") -> None:
        super().__init__(placeholder)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumSize(120, 60)
        self.tiles: mosaic.Pixels | None = None
        self.table: Floats | None = None  # the numbers behind the tiles, a row for each
        self.names: Sequence[str] = ()  # of that table's columns, where they have names
        self.selected: Sequence[int] = ()
        self.crossed: Sequence[int] = ()
        self.describe: Callable[[int], str] = lambda _: ""
        self.columns = 1
        self._screen: QImage | None = None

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

    def place_at(self, point: QPointF) -> int:
        if self.tiles is None or self.empty:
            return -1
        across = (point.x() - self._left) // self._cell_width
        down = (point.y() - self._top) // self._cell_height
        place = int(down * self.columns + across)
        if not (0 <= across < self.columns and 0 <= place < len(self.tiles)):
            return -1
        return place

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

    def lay_out(self) -> QSizeF:
        assert self.tiles is not None
        self._screen = None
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

    def _mosaic(self, tiles: mosaic.Pixels) -> QImage:
        """Return one image of all tiles.

        Each screen pixel picks a tile's pixel, or a clear one in the gaps, so that tiles are crisp
        and evenly spaced at any size.
        """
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
        image = QImage(screen.data, screen.shape[1], screen.shape[0], clear).copy()
        image.setDevicePixelRatio(ratio)
        return image

    def draw(self, painter: QPainter) -> None:
        assert self.tiles is not None
        self._screen = self._screen or self._mosaic(self.tiles)
        painter.drawImage(0, 0, self._screen)
        painter.setPen(QPen(QColor(theme.muted), 1))
        for spot in map(self.spot, self.crossed):
            painter.fillRect(spot, QColor(theme.line))
            painter.drawLine(spot.topLeft(), spot.bottomRight())
            painter.drawLine(spot.topRight(), spot.bottomLeft())
        painter.setPen(QPen(QColor(theme.accent), theme.pen + 1))
        for place in self.selected:
            painter.drawRect(self.spot(place).adjusted(-1, -1, 1, 1))

    def spot(self, place: int) -> QRectF:
        down, across = divmod(place, self.columns)
        gap = self._gap
        width = self._cell_width
        height = self._cell_height
        left = self._left + across * width + gap // 2
        top = self._top + down * height + gap // 2
        return QRectF(left, top, width - gap, height - gap)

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
