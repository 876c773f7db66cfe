"""Labelled rows of small pictures."""

from collections.abc import Sequence
from dataclasses import dataclass

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter

from fieldlab.core.arrays import Rows, as_floats
from fieldlab.figures import mosaic
from fieldlab.figures.charts import Subplot
from fieldlab.figures.panels import strips
from fieldlab_app.theme import theme
from fieldlab_app.widgets.canvas import Canvas, Numbers, fitted, image_of


@dataclass(frozen=True, eq=False)
class Strip:
    title: str
    tiles: mosaic.Pixels
    captions: Sequence[str] = ()
    units: Sequence[int] = ()  # what a click on each picture selects
    values: Rows | None = None  # the numbers behind the pictures
    framed: bool = False  # a sample's white strokes would run into the gaps

    @classmethod
    def of_samples(cls, title: str, rows: Rows, shape: tuple[int, ...]) -> "Strip":
        return cls(title, mosaic.sample_tiles(rows, shape), values=rows, framed=True)


class Strips(Canvas):
    """Labelled rows of pictures, with as many of each row as fit."""

    picked = Signal(int, bool)

    def __init__(
        self, placeholder: str = "", title_width: int = 62, largest: int = 96, least_shown: int = 4
    ) -> None:
        super().__init__(placeholder)
        self.strips: Sequence[Strip] = ()
        self._title_width = theme.px(title_width)
        self._largest = theme.px(largest)
        self._least_shown = least_shown
        self._spots: list[tuple[QRectF, int]] = []

    @property
    def empty(self) -> bool:
        return not self.strips

    def show_strips(self, strips: Sequence[Strip]) -> None:
        # A lone filter has no neighbours, and so an empty row.
        self.strips = [strip for strip in strips if len(strip.tiles)]
        self.update()

    def draw(self, painter: QPainter) -> None:
        caption = theme.px(15)
        room = max(self.width() - self._title_width, 4)
        captions = sum(caption for strip in self.strips if strip.captions)
        shown = min(self._least_shown, max(len(strip.tiles) for strip in self.strips))
        side = max(
            6,
            min(
                (self.height() - captions) // len(self.strips) - 3,
                self._largest,
                (room + 3) // shown - 3,
            ),
        )
        top = max(0, (self.height() - captions - (side + 3) * len(self.strips)) // 2)
        self._spots = []
        for strip in self.strips:
            self.write(
                painter,
                QRectF(0, top - 8, self._title_width, side + 16),
                strip.title,
                Qt.AlignmentFlag.AlignVCenter,
            )
            wide = min(max(round(side * strip.tiles.shape[2] / strip.tiles.shape[1]), 4), room)
            pitch = max(wide + 3, theme.px(33) if strip.captions else 0)
            for i, tile in enumerate(strip.tiles[: max(1, (room + 3) // pitch)]):
                spot = QRectF(self._title_width + i * pitch, top, wide, side)
                painter.drawImage(spot, image_of(tile))
                if strip.framed:
                    painter.setPen(QColor(theme.muted))
                    painter.drawRect(spot.adjusted(0, 0, -1, -1))
                if strip.captions:
                    self.write(
                        painter,
                        QRectF(spot.center().x() - 40, top + side, 80, caption),
                        strip.captions[i],
                    )
                if strip.units:
                    self._spots.append((spot, strip.units[i]))
            top += side + 3 + (caption if strip.captions else 0)

    def numbers(self) -> Numbers:
        return [
            {
                "row": strip.title,
                "picture": n,
                **{f"pixel {i}": v for i, v in enumerate(tile.tolist(), 1)},
            }
            for strip in self.strips
            if strip.values is not None
            for n, tile in enumerate(as_floats(strip.values), 1)
        ]

    def panels(self) -> list[Subplot]:
        by_size: dict[tuple[int, ...], dict[str, mosaic.Pixels]] = {}
        for number, strip in enumerate(self.strips, 1):
            by_size.setdefault(strip.tiles.shape[1:], {})[strip.title or str(number)] = strip.tiles
        return [strips(rows) for rows in by_size.values()]

    def _unit_at(self, place: QPointF) -> int | None:
        return next((unit for spot, unit in self._spots if spot.contains(place)), None)

    def tip_at(self, place: QPointF) -> str:
        return (
            ""
            if (unit := self._unit_at(place)) is None
            else f"Filter {unit + 1}. Click to compare."
        )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self.empty and (unit := self._unit_at(event.position())) is not None:
            self.picked.emit(unit, True)


class SideBySide(Strips):
    """The strips as columns of large pictures, with each sample's pictures in one row."""

    def draw(self, painter: QPainter) -> None:
        height, width = self.strips[0].tiles.shape[1:3]
        title = theme.px(20)
        gap = 4
        wide = (self.width() + gap) / len(self.strips) - gap
        count = max(1, round((self.height() - title) / (wide * height / width + gap)))
        high = min(wide * height / width, (self.height() - title) / count - gap)
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, min(height, width) >= 12)
        for across, strip in enumerate(self.strips):
            left = across * (wide + gap)
            self.write_line(painter, QRectF(left - gap, 0, wide + 2 * gap, title), strip.title)
            for down, tile in enumerate(strip.tiles[:count]):
                room = QRectF(left, title + down * (high + gap), wide, high)
                painter.drawImage(fitted(width, height, room), image_of(tile))
