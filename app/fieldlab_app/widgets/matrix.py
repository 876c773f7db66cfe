"""Square tables drawn as pictures: the similarity matrix and the confusion matrix."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QKeyEvent, QMouseEvent, QPainter, QPen, QWheelEvent

from fieldlab import mosaic
from fieldlab.arrays import Array
from fieldlab_app.models.layer import Analysis, LayerModel
from fieldlab_app.theme import CLUSTER_COLOURS, ORANGE, mixed, theme
from fieldlab_app.widgets.basics import Changes, described
from fieldlab_app.widgets.canvas import CENTRED, Canvas, Numbers, fitted
from fieldlab_app.widgets.cluster_grid import colours_of_clusters


class Matrix(Canvas):
    """Scroll to zoom about the pointer; drag to pan."""

    def __init__(self, placeholder: str, down: str, across: str, margin: int) -> None:
        super().__init__(placeholder)
        self.size_in_cells, self._titles, self._margin = 0, (down, across), theme.px(margin)
        self._view = QRectF(0, 0, 1, 1)  # the part on show
        self._pressed, self._dragged = QPointF(), False

    @property
    def empty(self) -> bool:
        return not self.size_in_cells

    @property
    def square(self) -> QRectF:
        return fitted(1, 1, QRectF(self.rect()).adjusted(self._margin, 2, -2, -self._margin))

    def cells(self, down: float, across: float, rows: float = 1, columns: float = 1) -> QRectF:
        square, view, n = self.square, self._view, self.size_in_cells
        scale = square.width() / view.width()
        return QRectF(
            square.x() + (across / n - view.x()) * scale,
            square.y() + (down / n - view.y()) * scale,
            columns / n * scale,
            rows / n * scale,
        )

    def cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if self.empty or not self.square.contains(point):
            return None
        first, last = self.cells(0, 0), self.size_in_cells - 1
        return min(int((point.y() - first.y()) / first.height()), last), min(
            int((point.x() - first.x()) / first.width()), last
        )

    def draw(self, painter: QPainter) -> None:
        square, line = self.square, theme.px(15)
        self.write(
            painter,
            QRectF(0, square.bottom() + self._margin - line, 2 * square.center().x(), line),
            self._titles[1],
        )
        painter.save()
        painter.translate(square.left() - self._margin, square.center().y())
        painter.rotate(-90)
        self.write(painter, QRectF(-200, 0, 400, line), self._titles[0])
        painter.restore()

    def choose(self, down: int, across: int) -> None:
        raise NotImplementedError

    def _look_at(self, corner: QPointF, side: float) -> None:
        self._view = QRectF(
            min(max(corner.x(), 0), 1 - side), min(max(corner.y(), 0), 1 - side), side, side
        )
        self.update()

    def wheelEvent(self, event: QWheelEvent) -> None:
        side = min(
            max(
                self._view.width() / 1.0025 ** event.angleDelta().y(),
                12 / max(self.size_in_cells, 1),
            ),
            1,
        )
        share = (event.position() - self.square.topLeft()) / self.square.width()
        self._look_at(self._view.topLeft() + share * (self._view.width() - side), side)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed, self._dragged = event.position(), False

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        moved = event.position() - self._pressed
        if self._view.width() < 1 and (self._dragged or moved.manhattanLength() > 4):
            self._pressed, self._dragged = event.position(), True
            self._look_at(
                self._view.topLeft() - moved * self._view.width() / self.square.width(),
                self._view.width(),
            )

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if not self._dragged and (cell := self.cell_at(event.position())):
            self.choose(*cell)


class SimilarityMatrix(Matrix):
    def __init__(self, layer: LayerModel) -> None:
        title = "filters, in the grid's order"
        super().__init__("How alike each pair of filters is will appear here.", title, title, 18)
        described(self, "matrix", "Similarity matrix")
        self.layer, self._changed, self._image = layer, Changes(), QImage()
        self._analysis: Analysis | None = None

    def refresh(self) -> None:
        analysis = self.layer.analysis
        if self._changed("image", analysis) and analysis:
            ordered = analysis.merger.similarity.astype(np.float32)[analysis.tree.order].take(
                analysis.tree.order, 1
            )
            levels = (ordered * 127 + 127.5).astype(np.uint8)
            self._image = QImage(
                levels.data, len(levels), len(levels), len(levels), QImage.Format.Format_Indexed8
            ).copy()
            self._image.setColorTable(
                [QColor(*rgb).rgb() for rgb in mosaic.lookup_table(theme.colour_map).tolist()]
            )
            self._image.convertTo(QImage.Format.Format_RGB32)
        if self._changed("marks", analysis, self.layer.count, self.layer.selection):
            self._analysis, self.size_in_cells = analysis, analysis.tree.units if analysis else 0
            self.update()

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        analysis, n = self._analysis, self.size_in_cells
        assert analysis
        painter.setClipRect(self.square.adjusted(-1, -1, 1, 1))
        painter.drawImage(self.cells(0, 0, n, n), self._image)
        order, clusters = analysis.tree.order, analysis.tree.clusters(self.layer.cut)
        colours = colours_of_clusters(analysis, clusters, int(clusters.max()) + 1)
        for cluster, start, size in zip(
            *(
                a.tolist()
                for a in np.unique(clusters[order], return_index=True, return_counts=True)
            ),
            strict=True,
        ):
            if size > 1:
                painter.setPen(QPen(QColor(CLUSTER_COLOURS[colours[cluster]]), theme.pen))
                painter.drawRect(self.cells(start, start, size, size))
        painter.setPen(QPen(QColor(theme.text), 1))
        for first, place in enumerate(
            np.argsort(order)[[u for u in self.layer.selection if u < n]].tolist()
        ):
            painter.drawRect(self.cells(0, place, n, 1) if first else self.cells(place, 0, 1, n))

    def tip_at(self, place: QPointF) -> str:
        if not (self._analysis and (cell := self.cell_at(place))):
            return ""
        a, b = self._analysis.tree.order[list(cell)]
        return (
            f"Filters {a + 1} and {b + 1}: {self._analysis.merger.similarity[a, b]:.3f}\nClick to "
            "compare. Scroll to zoom."
        )

    def choose(self, down: int, across: int) -> None:
        if self._analysis:
            self.layer.select(int(self._analysis.tree.order[down]))
            self.layer.select(int(self._analysis.tree.order[across]), second=True)

    def numbers(self) -> Numbers:
        table = self._analysis.merger.similarity.round(6).tolist() if self._analysis else []
        return [
            {"filter": i, **{str(j): v for j, v in enumerate(line, 1)}}
            for i, line in enumerate(table, 1)
        ]


class ConfusionMatrix(Matrix):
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
        self.counts, self._classes, self._cell, self.size_in_cells = (
            counts,
            classes,
            cell,
            len(counts),
        )
        self.update()

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        n, square, line = len(self.counts), self.square, theme.px(15)
        roomy = self.cells(0, 0).width() >= theme.px(12)
        for i, name in enumerate(self._classes if roomy else ()):
            cell = self.cells(i, i)
            if square.top() < cell.center().y() < square.bottom():
                self.write(
                    painter,
                    QRectF(square.left() - line, cell.top(), line, cell.height()),
                    name[:2],
                    size=10,
                )
            if square.left() < cell.center().x() < square.right():
                self.write(
                    painter,
                    QRectF(cell.left(), square.bottom(), cell.width(), line),
                    name[:2],
                    size=10,
                )
        painter.setClipRect(square.adjusted(-1, -1, 1, 1))
        painter.fillRect(square, QColor(theme.window))
        worst = max(int((self.counts * (1 - np.eye(n))).max()), 4)
        for down, across in np.argwhere(self.counts).tolist():
            count, cell = int(self.counts[down, across]), self.cells(down, across)
            share = count / self.counts[down].sum() if down == across else 0.2 + 0.8 * count / worst
            painter.fillRect(
                cell,
                mixed(theme.accent if down == across else ORANGE, theme.window, 0.75 * share),
            )
            if roomy:
                self.write(
                    painter,
                    cell.adjusted(-6, -6, 6, 6),
                    str(count),
                    CENTRED,
                    theme.text,
                    8 if cell.width() < theme.px(20) else 11,
                )
        if self._cell:
            painter.setPen(QPen(QColor(theme.text), 2))
            painter.drawRect(self.cells(*self._cell))

    def tip_at(self, place: QPointF) -> str:
        if not (cell := self.cell_at(place)):
            return ""
        return (
            f"{self.counts[cell]} images of {self._classes[cell[0]]} taken for "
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
            self.choose(
                *(
                    np.add(self._cell or (0, 0), moves[Qt.Key(event.key())]) % len(self.counts)
                ).tolist()
            )
        else:
            super().keyPressEvent(event)

    def numbers(self) -> Numbers:
        pairs = zip(self._classes, self.counts.tolist(), strict=True)
        return [
            {"true class": name, **dict(zip(self._classes, line, strict=True))}
            for name, line in pairs
        ]
