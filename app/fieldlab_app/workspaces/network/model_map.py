"""A model's layers in running order, each with its filters left and its share of the work."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QKeyEvent, QMouseEvent, QPainter

from fieldlab.figures.charts import Subplot
from fieldlab.figures.model_pictures import work_panel
from fieldlab.graphs.reading.structure import Structure
from fieldlab_app.theme import mixed, theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Canvas, Numbers

ROW_HEIGHT = 20
STEPS = {Qt.Key.Key_Up: -1, Qt.Key.Key_Left: -1, Qt.Key.Key_Down: 1, Qt.Key.Key_Right: 1}


class ModelMap(Canvas):
    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__("The model's layers will appear here.")
        described(self, "model_map", "The model's layers")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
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
        self.setMinimumHeight(theme.px(ROW_HEIGHT) * len(structure.layers if structure else ()))
        self.update()

    def row(self, index: int) -> QRectF:
        return QRectF(0, index * theme.px(ROW_HEIGHT), self.width(), theme.px(ROW_HEIGHT))

    def draw(self, painter: QPainter) -> None:
        structure = self._structure
        assert structure
        before = structure.shares({})
        after = structure.shares(self._sizes)
        left = structure.units_left(self._sizes)
        name_width = 0.46 * self.width()
        count_width = theme.px(76)
        scale = (self.width() - name_width - count_width - 8) / (max(before.values()) or 1)
        middle = Qt.AlignmentFlag.AlignVCenter
        for index, layer in enumerate(structure.layers):
            name = layer.name
            spot = self.row(index)
            if index == self._shown:
                painter.fillRect(spot, mixed(theme.accent, theme.card, 0.14))
            # Layers' names differ most at their ends.
            short = self.fontMetrics().elidedText(name, Qt.TextElideMode.ElideLeft, int(name_width))
            self.write_line(painter, spot.adjusted(3, 0, 0, 0), short, middle, theme.text)
            colour = theme.accent if name in structure.groups else theme.muted
            for share, strength in ((before[name], 0.3), (after[name], 1)):
                bar = QRectF(
                    name_width + 4, spot.top() + 5, max(share * scale, 2), spot.height() - 10
                )
                painter.fillRect(bar, mixed(colour, theme.card, strength))
            count = f"{layer.units}" + (f" → {left[name]}" if left[name] < layer.units else "")
            right = middle | Qt.AlignmentFlag.AlignRight
            self.write_line(painter, spot.adjusted(0, 0, -3, 0), count, right)

    def _index_at(self, place: QPointF) -> int:
        return int(place.y() / theme.px(ROW_HEIGHT))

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
        if event.key() in STEPS:
            self.chosen.emit(self._shown + STEPS[Qt.Key(event.key())])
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
