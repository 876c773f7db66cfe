"""One filter of a table: a bar for each column, beside its name."""

from collections.abc import Sequence

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter

from fieldlab.core.arrays import Floats
from fieldlab.figures import mosaic
from fieldlab.figures.charts import Subplot
from fieldlab.figures.panels import MOST_NAMES, Bars
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import Line, described, set_tip
from fieldlab_app.widgets.canvas import Canvas, Numbers


def strongest(weights: Floats, count: int) -> list[int]:
    """Return the indices of the largest weights, whatever their signs."""
    return [int(i) for i in np.argsort(-np.abs(weights), kind="stable")[:count]]


class NamedBars(Canvas):
    """A bar for each named weight. Where not all fit, the strongest are shown."""

    def __init__(self) -> None:
        super().__init__()
        described(self, "bars", "The filter's weight for each column")
        self.names: Sequence[str] = ()
        self._weights = np.zeros(0, np.float32)
        self.setMinimumSize(90, 40)

    @property
    def empty(self) -> bool:
        return not self.names

    @property
    def shown(self) -> list[int]:
        return sorted(strongest(self._weights, max(1, self.height() // theme.px(13))))

    def show_filter(self, names: Sequence[str], weights: Floats) -> None:
        self.names = names
        self._weights = weights
        self.update()

    def draw(self, painter: QPainter) -> None:
        shown = self.shown
        pitch = min(self.height() / len(shown), theme.px(24))
        left = self.width() / 2
        zero = 0.75 * self.width()
        scale = (self.width() / 4 - 4) / (float(np.abs(self._weights).max()) or 1)
        colours = mosaic.lookup_table("dark" if theme.dark else "light")[[40, 214]].tolist()
        right = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
        for line, index in enumerate(shown):
            top = line * pitch
            weight = float(self._weights[index])
            self.write_line(painter, QRectF(0, top, left - 2, pitch), self.names[index], right)
            bar = QRectF(zero, top + 1, weight * scale, pitch - 2).normalized()
            painter.fillRect(bar, QColor(*colours[weight > 0]))
        painter.setPen(QColor(theme.muted))
        painter.drawLine(QPointF(zero, 0), QPointF(zero, pitch * len(shown)))

    def tip_at(self, place: QPointF) -> str:
        return "\n".join(f"{self.names[i]}: {self._weights[i]:+.3g}" for i in self.shown)

    def panels(self) -> list[Subplot]:
        shown = sorted(strongest(self._weights, MOST_NAMES))
        weights = self._weights[shown].tolist()
        return [Bars([self.names[i] for i in shown], {"": weights}, "weight")] if shown else []

    def numbers(self) -> Numbers:
        pairs = zip(self.names, self._weights.tolist(), strict=True)
        return [{"column": name, "weight": weight} for name, weight in pairs]


class ColumnKey(Line):
    """A key that says which column each bar of a table's filters stands for."""

    def __init__(self) -> None:
        super().__init__("muted")
        self.setObjectName("column_key")
        self.hide()

    def show_names(self, names: list[str]) -> None:
        self.setVisible(bool(names))
        text = f"Bars, from the left: {', '.join(names[:60])}"
        if names and text != self.text():
            self.setText(text)
            set_tip(self, text)
