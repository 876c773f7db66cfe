"""The plots that several workspaces share: the dendrogram, training curves and code maps."""

import math

from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter

from fieldlab.clustering.group import FilterGroup
from fieldlab.figures.charts import Subplot
from fieldlab.figures.curves import dendrogram_chart, map_chart, training_chart
from fieldlab.figures.mosaic import Pixels, filter_tiles
from fieldlab.figures.tree_figure import DendrogramPanel
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.layer import LayerModel, Pictures
from fieldlab_app.state.maps import CodeMap
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Canvas, fitted, image_of
from fieldlab_app.widgets.plot import Plot

MOST_LEAF_PICTURES = 64
LEAF_SIDES = (28, 56)
MOST_LEAF_ROWS = 3


class Leaves(Canvas):
    """The filters' pictures under a dendrogram's leaves, in a few staggered rows."""

    def __init__(self, plot: Plot) -> None:
        super().__init__()
        self._plot = plot
        self.tiles: Pixels | None = None
        self._rows = self._side = 0
        self.hide()

    def show_leaves(self, tiles: Pixels | None) -> None:
        """Show these, in the leaves' order, if there is room for them."""
        self.tiles = tiles
        if tiles is not None:
            pitch = max(self._plot.width() - theme.px(60), 1) / (len(tiles) + 1)
            self._rows = math.ceil((LEAF_SIDES[0] + 2) / pitch)
            self._side = min(int(self._rows * pitch) - 2, theme.px(LEAF_SIDES[1]))
            self.setFixedHeight(min(self._rows, MOST_LEAF_ROWS) * (self._side + 2))
        self.setVisible(tiles is not None and self._rows <= MOST_LEAF_ROWS)
        self.update()

    def draw(self, painter: QPainter) -> None:
        side = self._side
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform)
        for place, tile in enumerate(() if self.tiles is None else self.tiles):
            middle = self._plot.point_of(place + 1, 1).x()
            room = QRectF(middle - side / 2, place % self._rows * (side + 2), side, side)
            painter.drawImage(fitted(tile.shape[1], tile.shape[0], room), image_of(tile))


class Dendrogram(Plot):
    def __init__(self) -> None:
        waiting = "The order in which filters merge will appear here."
        super().__init__("filters", "similarity", waiting, handle="y", ticks="y")
        described(self, "dendrogram", "Dendrogram")
        self._layer: LayerModel | None = None
        self.clicked.connect(self._pick_leaf)
        self.leaves = Leaves(self)
        self.foot = [self.leaves]

    def refresh(self, layer: LayerModel) -> None:
        self._layer = layer
        self._show_cut(layer.group, layer.count, layer.selection)
        if layer.group:
            self.set_handle(layer.tau, None)
            self._show_leaves(layer.group, layer.pictures, self.width())

    def panels(self) -> list[Subplot]:
        layer = self._layer
        if not (layer and layer.group and layer.pictures):
            return []
        pictures = layer.pictures
        tiles = pictures.tiles
        if pictures.shape and pictures.colour_map == "dark":  # paper is white
            tiles = filter_tiles(pictures.filters, pictures.shape, "light")
        return [DendrogramPanel(layer.group, layer.cut, tiles, layer.selection)]

    @on_change
    def _show_cut(self, group: FilterGroup | None, count: int, selection: tuple[int, ...]) -> None:
        if group:
            self.show_chart(dendrogram_chart(group, count, selection))
        else:
            self.show_series([])

    @on_change
    def _show_leaves(self, group: FilterGroup, pictures: Pictures | None, width: int) -> None:
        has_few = pictures is not None and len(pictures.tiles) == group.units <= MOST_LEAF_PICTURES
        self.leaves.show_leaves(pictures.tiles[group.tree.order] if pictures and has_few else None)

    def _pick_leaf(self, x: float, y: float) -> None:
        layer = self._layer
        if layer and layer.group and self.chart.y_range and 1 <= round(x) <= layer.units:
            is_at_foot = y > self.chart.y_range[1] - 0.07
            if is_at_foot:
                layer.select(int(layer.group.tree.order[round(x) - 1]))


class TrainingCurves(Plot):
    def __init__(self, placeholder: str) -> None:
        super().__init__("iteration", "error", placeholder, "how alike")
        described(self, "curves", "Training curves")

    @on_change
    def refresh(self, run: AnyRun) -> None:
        self.show_chart(training_chart(run))


class MapPlot(Plot):
    def __init__(self, name: str, placeholder: str) -> None:
        super().__init__("t-SNE 1", "t-SNE 2", placeholder, ticks="")
        described(self, name, "Map of the codes")

    @on_change
    def refresh(self, found: CodeMap | None) -> None:
        if found:
            self.show_chart(map_chart(found.places, found.samples.labels, found.classes))
        else:
            self.show_series([])
