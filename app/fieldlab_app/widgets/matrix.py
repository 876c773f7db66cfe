"""Square tables drawn as pictures: the similarity matrix and the confusion matrix."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPen, QWheelEvent

from fieldlab.figures import mosaic
from fieldlab_app.state.layer import Analysis, LayerModel
from fieldlab_app.theme import CLUSTER_COLOURS, theme
from fieldlab_app.widgets.basics import Changes, described
from fieldlab_app.widgets.canvas import Canvas, Numbers, fitted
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
