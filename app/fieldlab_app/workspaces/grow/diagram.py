"""The growing network, as bars that widen."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from PySide6.QtCore import QRectF, Qt, Signal
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPen, QPolygonF

from fieldlab.figures.charts import Subplot
from fieldlab.figures.palette import ORANGE
from fieldlab.figures.panels import Bars
from fieldlab.growth.search import SizeEstimate
from fieldlab_app.state.grow import GrowModel
from fieldlab_app.theme import mixed, theme
from fieldlab_app.widgets.basics import described
from fieldlab_app.widgets.canvas import Canvas, Numbers

GLIDE = 0.25  # of the remaining way, each frame


@dataclass(frozen=True)
class LayerBar:
    """One layer of the diagram, with how surely its size is known."""

    title: str
    nodes: int
    state: str  # input, settled, live, estimated or stale


def bars_of(model: GrowModel, readings: Sequence[SizeEstimate]) -> list[LayerBar]:
    """Return a bar for the inputs, for each layer at the slider's threshold, and for the code."""
    growth = model.growth
    sizes = tuple(reading.size for reading in readings)
    live = growth.live.path if growth.live else ()
    bars = [
        LayerBar("pixels" if len(model.shown.shape) > 1 else "inputs", readings[0].inputs, "input")
    ]
    for depth, reading in enumerate(readings, 1):
        nodes = reading.size
        state = "estimated" if reading.outcome == "open" else "settled"
        if len(live) == depth and live[:-1] == reading.below:
            nodes = live[-1]
            state = "live"
        elif model.is_stale(reading):
            state = "stale"
        bars.append(LayerBar(f"layer {depth}", nodes, state))
    if len(live) > len(sizes):
        state = "live"
    elif growth.chosen[:-1] == sizes:
        state = "settled"
    else:
        state = "stale" if len(growth.chosen) > len(sizes) else "estimated"
    return [*bars, LayerBar("code", model.shown.settings.code, state)]


class GrowthDiagram(Canvas):
    """It draws the layers as bars, and lets the user choose the one whose filters are shown."""

    chosen = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        described(self, "diagram", "The network's layers", "Click a layer to see its filters.")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.bars: Sequence[LayerBar] = ()
        self._shown = 0
        self._heights = list[float]()
        self.setFixedHeight(theme.px(72))

    def show_bars(self, bars: Sequence[LayerBar], shown: int) -> None:
        """Move the bars one frame's step towards their sizes."""
        targets = [bar.nodes / max(other.nodes for other in bars) for bar in bars]
        if len(targets) != len(self._heights):
            self._heights = targets
        if (bars, shown, targets) != (self.bars, self._shown, self._heights):
            self._heights = [
                t if abs(t - h) < 0.004 else h + GLIDE * (t - h)
                for h, t in zip(self._heights, targets, strict=True)
            ]
            self.bars = bars
            self._shown = shown
            self.update()

    def draw(self, painter: QPainter) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        pitch = self.width() / max(len(self.bars), 1)
        room = self.height() - theme.px(24)
        half = theme.px(11)
        spots = [
            QRectF((i + 0.5) * pitch - half, 3 + room * (1 - h) / 2, 2 * half, max(room * h, 3))
            for i, h in enumerate(self._heights)
        ]
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(mixed(theme.accent, theme.card, 0.1))
        for a, b in pairwise(spots):
            painter.drawPolygon(
                QPolygonF([a.topRight(), b.topLeft(), b.bottomLeft(), a.bottomRight()])
            )
        for i, (bar, spot) in enumerate(zip(self.bars, spots, strict=True)):
            fill = {"settled": theme.accent, "live": ORANGE, "input": theme.muted}.get(bar.state)
            is_shown = i - 1 == self._shown
            if bar.state == "settled" and not is_shown:
                fill = mixed(theme.accent, theme.card, 0.45).name()
            outline = QPen(QColor(theme.text if is_shown else fill or theme.muted), 2)
            outline.setStyle(Qt.PenStyle.SolidLine if fill else Qt.PenStyle.DotLine)
            painter.setPen(outline)
            painter.setBrush(QColor(fill or theme.card))
            painter.drawRoundedRect(spot, 3, 3)
            size = {"estimated": f"≈ {bar.nodes}", "stale": "?"}.get(bar.state, str(bar.nodes))
            if bar is self.bars[-1]:  # the code's size is a setting, and so is always known
                size = str(bar.nodes)
            below = QRectF(i * pitch - 20, room + 5, pitch + 40, theme.px(19))
            text = f"{bar.title}: {size}" if pitch > theme.px(84) else size
            self.write(painter, below, text, colour=theme.text if is_shown else theme.muted)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        self._choose(int(event.position().x() * len(self.bars) / self.width()) - 1)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right):
            self._choose(self._shown + (1 if event.key() == Qt.Key.Key_Right else -1))
        else:
            super().keyPressEvent(event)

    def _choose(self, layer: int) -> None:
        self.chosen.emit(min(max(layer, 0), len(self.bars) - 2))

    def panels(self) -> list[Subplot]:
        nodes = [bar.nodes for bar in self.bars]
        return [Bars([bar.title for bar in self.bars], {"": nodes}, "nodes")]

    def numbers(self) -> Numbers:
        return [dict(vars(bar)) for bar in self.bars]
