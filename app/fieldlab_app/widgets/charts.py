"""The plots that several workspaces share: the dendrogram, training curves and code maps."""

from fieldlab.clustering.group import FilterGroup
from fieldlab.figures.charts import Subplot
from fieldlab.figures.curves import dendrogram_chart, map_chart, training_chart
from fieldlab.figures.mosaic import filter_tiles
from fieldlab.figures.tree_figure import DendrogramPanel
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.layer import LayerModel
from fieldlab_app.state.maps import CodeMap
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.plot import Plot


class Dendrogram(Plot):
    def __init__(self) -> None:
        waiting = "The order in which filters merge will appear here."
        super().__init__("filters", "similarity", waiting, handle="y", ticks="y")
        described(self, "dendrogram", "Dendrogram")
        self._layer: LayerModel | None = None
        self.clicked.connect(self._pick_leaf)

    def refresh(self, layer: LayerModel) -> None:
        self._layer = layer
        self._show_cut(layer.group, layer.count, layer.selection)
        if layer.group:
            self.set_handle(layer.tau, None)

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

    def _pick_leaf(self, x: float, y: float) -> None:
        layer = self._layer
        if layer and layer.group and self.chart.y_range and 1 <= round(x) <= layer.units:
            is_at_foot = y > self.chart.y_range[1] - 0.07
            if is_at_foot:
                layer.select(int(layer.group.tree.order[round(x) - 1]))


class TrainingCurves(Plot):
    def __init__(self, placeholder: str) -> None:
        super().__init__("iteration", "error", placeholder, "sparsity KL")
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
