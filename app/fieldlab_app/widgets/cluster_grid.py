"""A layer's filters, grouped by the cut."""

import numpy as np
from PySide6.QtCore import QEasingCurve, QPointF, QRectF, QVariantAnimation
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from fieldlab.clustering.clusters import centroids
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Floats, Ints, Mask
from fieldlab.figures.card_pictures import cards_panel
from fieldlab.figures.charts import Subplot
from fieldlab.figures.filters import scale_for
from fieldlab.figures.mosaic import Pixels, filter_tiles
from fieldlab.figures.palette import CLUSTER_COLOURS
from fieldlab.figures.panels import Tiles
from fieldlab_app.state.layer import LayerModel, Pictures
from fieldlab_app.theme import theme
from fieldlab_app.widgets.basics import described, on_change
from fieldlab_app.widgets.canvas import Numbers, image_of
from fieldlab_app.widgets.tiles import Frame, TileView

JOIN_MILLISECONDS = 1300


class ClusterGrid(TileView):
    """`view` is "clusters" (members beside their centroid), "before" or "after"."""

    def __init__(self, layer: LayerModel) -> None:
        super().__init__("The filters will appear here.")
        described(self, "grid", "Filters", "")
        self.layer = layer
        self._view = ""
        self._units = np.zeros(0, np.intp)  # the unit at each place
        self._clusters = np.zeros(0, np.intp)  # each unit's cluster
        self._dead = np.zeros(0, bool)  # at each place
        self._join: tuple[list[QImage], int] | None = None
        self.animation = QVariantAnimation(
            self, duration=JOIN_MILLISECONDS, startValue=0.0, endValue=1.0
        )
        self.animation.valueChanged.connect(lambda _: self.update())
        self.animation.finished.connect(self.update)
        self.describe = self._describe
        self.picked.connect(
            lambda place, second: self.layer.select(
                int(self._units[place]) if place >= 0 else -1, second
            )
        )

    def refresh(
        self,
        view: str = "clusters",
        activations: Floats | None = None,
        silenced: tuple[int, ...] = (),
        going: Mask | None = None,
    ) -> None:
        """`going` marks the units that are removed, and not merged."""
        layer = self.layer
        if layer.pictures is None:
            if not self.empty:  # the old tiles are of another run or layer
                self.set_frames([])
                self.mark([])
                self.struck = []
                self.set_tiles(None)
            return
        if activations is not None and len(activations) != layer.units:
            activations = None
        self._view = view if activations is None and going is None else "lit"
        view = view if going is None else "plain"
        clusters = self._show_groups(
            layer.pictures, layer.group, layer.order, layer.count, view, activations
        )
        self._show_marks(clusters, view == "after", layer.selection, silenced)
        self.struck = [] if going is None else np.flatnonzero(going[self._units]).tolist()

    @on_change
    def _show_groups(
        self,
        pictures: Pictures,
        group: FilterGroup | None,
        order: Ints | None,
        count: int,
        view: str,
        activations: Floats | None,
    ) -> Ints:
        """Gives each unit's cluster."""
        self.table = pictures.filters
        self.names = self.layer.input_names
        self._clusters = self.layer.clusters
        colours = self.layer.colours
        self._units = np.arange(len(pictures.filters)) if order is None else order
        if view == "after" and group:
            firsts = np.unique(self._clusters[self._units], return_index=True)[1]
            self._units = self._units[np.sort(firsts)]
            shown = self._clusters[self._units]
            tiles = pictures.of(centroids(pictures.filters, self._clusters))
            self._show_tiles(
                tiles,
                shown,
                None if activations is None else centroids(activations, self._clusters),
            )
            marked = [
                (i, colour) for i, colour in enumerate(colours[shown].tolist()) if colour >= 0
            ]
            self.set_frames([Frame(i, i + 1, CLUSTER_COLOURS[colour]) for i, colour in marked])
            return self._clusters
        self._show_tiles(pictures.tiles, order, activations)
        if activations is None and view != "plain":
            self._frame_members(pictures, colours, view == "clusters")
        else:  # frames would outshine the filters that light up, or promise a merge of clusters
            self.set_frames([])
        return self._clusters

    @on_change
    def _show_tiles(self, tiles: Pixels, order: Ints | None, activations: Floats | None) -> None:
        order = np.arange(len(tiles)) if order is None else order
        lit = None
        if activations is not None:
            lit = 0.1 + 0.9 * np.abs(activations[order]) / (np.abs(activations).max() + 1e-9)
        self.set_tiles(tiles[order], lit)

    @on_change
    def _show_marks(
        self, clusters: Ints, after: bool, selection: tuple[int, ...], silenced: tuple[int, ...]
    ) -> None:
        group = self.layer.group
        owners = clusters if after else np.arange(len(clusters))
        places = np.empty(len(self._units), np.intp)
        places[owners[self._units]] = np.arange(len(self._units))
        self._dead = group.dead[self._units] if group else np.zeros(len(self._units), bool)
        crossed = self._dead.copy()
        for frame in self.frames:
            crossed[frame.start : frame.stop] &= frame.head is None and not after
        crossed[places[owners[list(silenced)]]] = True
        self.mark(places[owners[list(selection)]].tolist(), np.flatnonzero(crossed).tolist())

    def _frame_members(self, pictures: Pictures, colours: Ints, with_centroids: bool) -> None:
        along = self._clusters[self._units]
        starts = np.flatnonzero(np.diff(along, prepend=-1))
        stops = np.append(starts[1:], len(along))
        sizes = np.bincount(along)
        fused = np.flatnonzero(sizes > 1)
        head_of = np.full(len(sizes), -1)
        head_of[fused] = np.arange(len(fused))
        frames = [
            Frame(
                start,
                stop,
                CLUSTER_COLOURS[colours[c]],
                int(head_of[c]) if with_centroids and stop - start == sizes[c] else None,
            )
            for start, stop, c in zip(
                starts.tolist(), stops.tolist(), along[starts].tolist(), strict=True
            )
            if sizes[c] > 1
        ]
        heads = (
            pictures.of(centroids(pictures.filters, head_of[self._clusters]))
            if with_centroids and len(fused)
            else None
        )
        self.set_frames(frames, heads)

    def animate_join(self, clusters_before: int, forwards: bool) -> None:
        """Show the two parts of the next join gliding into their centroid, or back out of it."""
        group = self.layer.group
        pictures = self.layer.pictures
        if not (group and pictures and 1 < clusters_before <= group.tree.units):
            return
        tree = group.tree
        join = tree.units - clusters_before
        clusters = tree.clusters(Cut(keep=clusters_before))
        seam = int(np.flatnonzero(tree.seams == join)[0])
        left, right = (clusters == clusters[unit] for unit in tree.order[seam : seam + 2])
        means = np.stack(
            [pictures.filters[part].mean(axis=0) for part in (left, right, left | right)]
        )
        self._join = [image_of(tile) for tile in pictures.of(means)], join
        self.animation.stop()
        direction = QVariantAnimation.Direction
        self.animation.setDirection(direction.Forward if forwards else direction.Backward)
        self.animation.start()

    def draw(self, painter: QPainter) -> None:
        super().draw(painter)
        group = self.layer.group
        if self.animation.state() != QVariantAnimation.State.Running or not (self._join and group):
            return
        (left, right, centroid), join = self._join
        if join >= len(group.join_colours):
            return
        share = QEasingCurve(QEasingCurve.Type.InOutCubic).valueForProgress(
            min(max(1.8 * self.animation.currentValue() - 0.4, 0), 1)
        )
        tall = min(self.height() * 0.42, self.width() / 3.2 * left.height() / left.width())
        wide = tall * left.width() / left.height()
        middle = QPointF(self.rect().center())
        panel = QRectF(
            middle.x() - 1.35 * wide, middle.y() - 0.6 * tall, 2.7 * wide, 1.2 * tall + theme.px(24)
        )
        painter.setPen(QPen(QColor(CLUSTER_COLOURS[group.join_colours[join]]), 4))
        painter.setBrush(QColor(theme.card))
        painter.drawRoundedRect(panel, 8, 8)
        for picture, side, opacity in (
            (left, -1, 1),
            (right, 1, 1 - share / 2),
            (centroid, 0, max(5 * share - 4, 0)),
        ):
            painter.setOpacity(opacity)
            painter.drawImage(
                QRectF(
                    middle.x() + wide * (0.7 * side * (1 - share) - 0.5),
                    middle.y() - tall / 2,
                    wide,
                    tall,
                ),
                picture,
            )
        painter.setOpacity(1)
        caption = QRectF(
            panel.left(),
            middle.y() + tall / 2,
            panel.width(),
            panel.bottom() - middle.y() - tall / 2,
        )
        self.write(
            painter,
            caption,
            f"similarity {group.tree.heights[join]:.3f}",
            colour=theme.text,
            size=14,
        )

    def _describe(self, place: int) -> str:
        unit = int(self._units[place])
        members = np.flatnonzero(self._clusters == self._clusters[unit]) + 1
        text = f"Filter {unit + 1}" + (", dead" if self._dead[place] else "")
        if len(members) > 1:
            text += (
                f"\nIn a cluster of {len(members)}: "
                f"{', '.join(map(str, members[:12]))}{', …' * (len(members) > 12)}"
            )
        if columns := self.strongest_columns(unit, 5):
            text += f"\nStrongest columns: {', '.join(columns)}"
        return text + "\nClick to inspect; Shift-click a second to compare. Scroll to zoom."

    def panels(self) -> list[Subplot]:
        layer = self.layer
        pictures = layer.pictures
        if not (layer.group and pictures) or layer.input_names or self._view == "lit":
            return super().panels()
        # Paper is white, whatever the window's theme.
        colour_map = "grey" if theme.grey_filters else "light"
        scale = scale_for(pictures.shape, colour_map)
        if not pictures.shape:
            return [cards_panel(layer.group.tree, layer.cut, pictures.tiles, None, scale)]
        tiles, heads = (
            filter_tiles(rows, pictures.shape, colour_map)
            for rows in (pictures.filters, centroids(pictures.filters, self._clusters))
        )
        if self._view == "after":
            return [Tiles(heads, colour_map=scale)]
        return [cards_panel(layer.group.tree, layer.cut, tiles, heads, scale)]

    def numbers(self) -> Numbers:
        return [
            {"cluster": int(c) + 1} | line
            for c, line in zip(self._clusters, super().numbers(), strict=True)
        ]
