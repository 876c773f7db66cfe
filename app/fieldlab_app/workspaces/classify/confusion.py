"""Which classes the classifier takes for which."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QFontMetrics, QKeyEvent, QPainter, QPen

from fieldlab.core.arrays import Array
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import confusion_panel
from fieldlab.figures.palette import ORANGE
from fieldlab_app.theme import SMALL_PIXELS, mixed, theme
from fieldlab_app.widgets.basics import described
from fieldlab_app.widgets.canvas import CENTRED, Numbers
from fieldlab_app.widgets.matrix import Matrix

ENDING_AT_MATRIX = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter


class ConfusionMatrix(Matrix):
    """It counts the test samples of each true class by the answer that they got."""

    chosen = Signal(int, int)

    def __init__(self) -> None:
        super().__init__(
            "Once the softmax is trained, its answers for each class will appear here.",
            "true class",
            "answer",
            30,
        )
        described(self, "confusion", "Confusion matrix")
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.counts: Array = np.zeros((0, 0), int)
        self._classes: tuple[str, ...] = ()
        self._cell: tuple[int, int] | None = None

    def show_counts(
        self, counts: Array, classes: tuple[str, ...], cell: tuple[int, int] | None
    ) -> None:
        self.counts = counts
        self._classes = classes
        self._cell = cell
        self.size_in_cells = len(counts)
        longest = max(map(self._metrics().horizontalAdvance, classes), default=0)
        self._margin = theme.px(19) + min(max(longest, theme.px(11)), theme.px(90))
        self.arrange()

    def _metrics(self) -> QFontMetrics:
        font = self.font()
        font.setPixelSize(theme.px(SMALL_PIXELS))
        return QFontMetrics(font)

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        n = len(self.counts)
        square = self.square
        room = self._margin - theme.px(17)
        roomy = self.cells(0, 0).width() >= theme.px(SMALL_PIXELS)
        for i, name in enumerate(self._classes if roomy else ()):
            cell = self.cells(i, i)
            if square.top() < cell.center().y() < square.bottom():
                spot = QRectF(square.left() - room - 3, cell.top(), room, cell.height())
                self.write_line(painter, spot, name, ENDING_AT_MATRIX)
            if square.left() < cell.center().x() < square.right():
                self._write_below(painter, cell, room, name)
        painter.setClipRect(square.adjusted(-1, -1, 1, 1))
        painter.fillRect(square, QColor(theme.window))
        worst = max(int((self.counts * (1 - np.eye(n))).max()), 4)
        for down, across in np.argwhere(self.counts).tolist():
            count = int(self.counts[down, across])
            cell = self.cells(down, across)
            share = count / self.counts[down].sum() if down == across else 0.2 + 0.8 * count / worst
            painter.fillRect(
                cell,
                mixed(theme.accent if down == across else ORANGE, theme.window, 0.75 * share),
            )
            if roomy and self._metrics().horizontalAdvance(str(count)) <= cell.width() + 6:
                self.write(painter, cell.adjusted(-6, -6, 6, 6), str(count), CENTRED, theme.text)
        if self._cell:
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawRect(self.cells(*self._cell))

    def _write_below(self, painter: QPainter, cell: QRectF, room: int, name: str) -> None:
        """Write the classes' names under the matrix, turned upright if they are long."""
        painter.save()
        painter.translate(cell.left(), self.square.bottom() + 3)
        if room < theme.px(16):
            self.write(painter, QRectF(0, 0, cell.width(), room), name)
        else:
            painter.rotate(-90)
            self.write_line(painter, QRectF(-room, 0, room, cell.width()), name, ENDING_AT_MATRIX)
        painter.restore()

    def tip_at(self, place: QPointF) -> str:
        if not (cell := self.cell_at(place)):
            return ""
        return (
            f"{self.counts[cell]} samples of {self._classes[cell[0]]} taken for "
            f"{self._classes[cell[1]]}. Click to see them."
        )

    def choose(self, down: int, across: int) -> None:
        self.chosen.emit(down, across)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        moves = {
            Qt.Key.Key_Left: (0, -1),
            Qt.Key.Key_Right: (0, 1),
            Qt.Key.Key_Up: (-1, 0),
            Qt.Key.Key_Down: (1, 0),
        }
        if event.key() in moves and not self.empty:
            moved = np.add(self._cell or (0, 0), moves[Qt.Key(event.key())]) % len(self.counts)
            self.choose(*moved.tolist())
        else:
            super().keyPressEvent(event)

    def panels(self) -> list[Subplot]:
        return [] if self.empty else [confusion_panel(self.counts, self._classes)]

    def numbers(self) -> Numbers:
        pairs = zip(self._classes, self.counts.tolist(), strict=True)
        return [
            {"true class": name, **dict(zip(self._classes, line, strict=True))}
            for name, line in pairs
        ]
