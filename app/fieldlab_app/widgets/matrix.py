"""Square tables drawn as pictures: the similarity matrix and the confusion matrix."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, QSizeF
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPen

from fieldlab.clustering.group import FilterGroup
from fieldlab.figures import mosaic
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import similarity_panel
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Numbers, fitted
from fieldlab_app.widgets.zooming import Zoomable

FEWEST_CELLS_ON_SHOW = 12


class Matrix(Zoomable):
    def __init__(self, placeholder: str, down: str, across: str, margin: int) -> None:
        super().__init__(placeholder)
        self.size_in_cells = 0
        self._titles = (down, across)
        self._margin = theme.px(margin)

    @property
    def empty(self) -> bool:
        return not self.size_in_cells

    @property
    def square(self) -> QRectF:
        return fitted(1, 1, QRectF(self.rect()).adjusted(self._margin, 2, -2, -self._margin))

    def room(self) -> QRectF:
        return self.square

    def lay_out(self) -> QSizeF:
        return self.square.size() * self.zoom

    def most_zoom(self) -> float:
        return self.size_in_cells / FEWEST_CELLS_ON_SHOW

    def cells(self, down: float, across: float, rows: float = 1, columns: float = 1) -> QRectF:
        side = self.picture.width() / self.size_in_cells
        corner = self.picture.topLeft() + QPointF(across, down) * side
        return QRectF(corner, QSizeF(columns, rows) * side)

    def cell_at(self, point: QPointF) -> tuple[int, int] | None:
        if self.empty or not self.square.contains(point):
            return None
        first = self.cells(0, 0)
        last = self.size_in_cells - 1
        return min(int((point.y() - first.y()) / first.height()), last), min(
            int((point.x() - first.x()) / first.width()), last
        )

    def draw(self, painter: QPainter) -> None:
        square = self.square
        line = theme.px(15)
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

    def click(self, event: QMouseEvent) -> None:
        if cell := self.cell_at(event.position()):
            self.choose(*cell)


class SimilarityMatrix(Matrix):
    def __init__(self, layer: LayerModel) -> None:
        title = "filters, with alike ones side by side"
        super().__init__("How alike each pair of filters is will appear here.", title, title, 18)
        described(self, "matrix", "Similarity matrix")
        self.layer = layer
        self._image = QImage()
        self._group: FilterGroup | None = None
        self._blocks: list[tuple[int, int]] = []  # each cluster's start and size

    def refresh(self) -> None:
        self._show_group(self.layer.group)
        self._show_cut(self.layer.group, self.layer.count, self.layer.selection)

    @on_change
    def _show_group(self, group: FilterGroup | None) -> None:
        self._group = group
        self.size_in_cells = group.units if group else 0
        self.arrange()
        if group is None:
            return
        order = group.tree.order
        ordered = group.similarity.astype(np.float32)[order].take(order, 1)
        levels = (ordered * 127 + 127.5).astype(np.uint8)
        side = len(levels)
        self._image = QImage(levels.data, side, side, side, QImage.Format.Format_Indexed8).copy()
        colours = mosaic.lookup_table(theme.colour_map).tolist()
        self._image.setColorTable([QColor(*rgb).rgb() for rgb in colours])
        self._image.convertTo(QImage.Format.Format_RGB32)

    @on_change
    def _show_cut(self, group: FilterGroup | None, count: int, selection: tuple[int, ...]) -> None:
        self._blocks = []
        if group:
            along = self.layer.clusters[group.tree.order]
            _, starts, sizes = np.unique(along, return_index=True, return_counts=True)
            self._blocks = list(zip(starts[sizes > 1], sizes[sizes > 1], strict=True))
        self.update()

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        assert self._group
        n = self.size_in_cells
        order = self._group.tree.order
        painter.setClipRect(self.square.adjusted(-1, -1, 1, 1))
        painter.drawImage(self.cells(0, 0, n, n), self._image)
        painter.setPen(QPen(QColor(theme.text), theme.pen - 1))
        for start, size in self._blocks:
            painter.drawRect(self.cells(start, start, size, size))
        painter.setPen(QPen(QColor(theme.accent), theme.pen))
        for first, place in enumerate(
            np.argsort(order)[[u for u in self.layer.selection if u < n]].tolist()
        ):
            painter.drawRect(self.cells(0, place, n, 1) if first else self.cells(place, 0, 1, n))

    def tip_at(self, place: QPointF) -> str:
        if not (self._group and (cell := self.cell_at(place))):
            return ""
        a, b = self._group.tree.order[list(cell)]
        return (
            f"Filters {a + 1} and {b + 1}: {self._group.similarity[a, b]:.3f}\nClick to "
            "compare. Scroll to zoom."
        )

    def choose(self, down: int, across: int) -> None:
        if self._group:
            self.layer.select(int(self._group.tree.order[down]))
            self.layer.select(int(self._group.tree.order[across]), second=True)

    def panels(self) -> list[Subplot]:
        return [similarity_panel(self._group)] if self._group else []

    def numbers(self) -> Numbers:
        table = self._group.similarity.round(6).tolist() if self._group else []
        return [
            {"filter": i, **{str(j): v for j, v in enumerate(line, 1)}}
            for i, line in enumerate(table, 1)
        ]
