"""A model's layers in running order, each with its filters left and its share of the work."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from fieldlab.figures.charts import Subplot
from fieldlab.figures.model_pictures import work_panel
from fieldlab.graphs.reading.structure import Structure
from fieldlab_app.theme import mixed, theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Canvas, Numbers


class ModelMap(Canvas):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__("The model's layers will appear here.")
        described(self, "model_map", "The model's layers")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumHeight(theme.px(60))
        self._structure: Structure | None = None
        self._sizes: dict[str, int] = {}
        self._shown = 0

    @property
    def empty(self) -> bool:
        return not (self._structure and self._structure.layers)

    @on_change
    def show_model(self, structure: Structure | None, sizes: dict[str, int], shown: int) -> None:
        self._structure = structure
        self._sizes = sizes
        self._shown = shown
        self.update()

    def column(self, index: int) -> QRectF:
        assert self._structure
        pitch = self.width() / len(self._structure.layers)
        return QRectF(index * pitch, 0, pitch, self.height())

    def draw(self, painter: QPainter) -> None:
        structure = self._structure
        assert structure
        before = structure.shares({})
        after = structure.shares(self._sizes)
        left = structure.units_left(self._sizes)
        line = theme.px(15)
        pitch = self.column(0).width()
        has_names = pitch > theme.px(64)
        has_counts = pitch > theme.px(21)
        floor = self.height() - line * (has_names + has_counts) - 2
        scale = (floor - line * has_names - 2) / (max(before.values()) or 1)
        for index, layer in enumerate(structure.layers):
            name = layer.name
            spot = self.column(index)
            if index == self._shown:
                painter.fillRect(spot, mixed(theme.accent, theme.card, 0.14))
            wide = min(0.72 * pitch, theme.px(70))
            colour = theme.accent if name in structure.groups else theme.muted
            for share, strength in ((before[name], 0.3), (after[name], 1)):
                tall = max(share * scale, 2)
                bar = QRectF(spot.center().x() - wide / 2, floor - tall, wide, tall)
                painter.fillRect(bar, mixed(colour, theme.card, strength))
            count = str(left[name])
            if has_names:
                above = QRectF(spot.x(), floor - before[name] * scale - line - 2, pitch, line)
                self.write_line(painter, above, f"{before[name]:.0%} → {after[name]:.0%}")
                self.write_line(painter, QRectF(spot.x(), floor + line, pitch, line), name)
                count = f"{left[name]} of {layer.units}"
            if has_counts:
                below = QRectF(spot.x() - 6, floor + 1, pitch + 12, line)
                self.write_line(painter, below, count, colour=theme.text)

    def _index_at(self, place: QPointF) -> int:
        return int(place.x() / self.column(0).width())

    def tip_at(self, place: QPointF) -> str:
        assert self._structure
        line = self.numbers()[min(self._index_at(place), len(self._structure.layers) - 1)]
        whole = f"\nLeft whole, because {line['left whole']}." if line["left whole"] else ""
        return (
            f"{line['layer']}: {line['filters left']} of {line['filters']} filters\n"
            f"{line['share before']:.1%} → {line['share after']:.1%} of the multiply-adds{whole}"
        )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self.empty:
            self.chosen.emit(self._index_at(event.position()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self.chosen.emit(self._shown + (1 if event.key() == Qt.Key.Key_Right else -1))
        else:
            super().keyPressEvent(event)

    def numbers(self) -> Numbers:
        if (structure := self._structure) is None:
            return []
        before = structure.shares({})
        after = structure.shares(self._sizes)
        left = structure.units_left(self._sizes)
        return [
            {
                "layer": layer.name,
                "filters": layer.units,
                "filters left": left[layer.name],
                "share before": before[layer.name],
                "share after": after[layer.name],
                "left whole": structure.reasons.get(layer.name, ""),
            }
            for layer in structure.layers
        ]

    def panels(self) -> list[Subplot]:
        return [work_panel(self._structure, self._sizes)] if self._structure else []
