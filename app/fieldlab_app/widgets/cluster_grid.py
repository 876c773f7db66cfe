"""A layer's filters, grouped by the cut."""

import numpy as np
from PySide6.QtCore import QEasingCurve, QPointF, QRectF, QVariantAnimation
from PySide6.QtGui import QColor, QImage, QPainter, QPen

from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats, Ints
from fieldlab.merging.merger import centroids
from fieldlab_app.state.layer import Analysis, LayerModel, Pictures
from fieldlab_app.theme import CLUSTER_COLOURS, theme
from fieldlab_app.widgets.basics import Changes, described
from fieldlab_app.widgets.canvas import Numbers, image_of
from fieldlab_app.widgets.tiles import Frame, TileView

JOIN_MILLISECONDS = 1300


def colours_of_clusters(analysis: Analysis, clusters: Ints, count: int) -> Ints:
    """Each cluster has the colour of its last join; a lone unit has −1."""
    tree, last = analysis.tree, np.full(count, -1)
    made = tree.seams < tree.units - count
    np.maximum.at(last, clusters[tree.order[:-1][made]], tree.seams[made])
    return np.where(last < 0, -1, np.append(analysis.colours, -1)[last])


class ClusterGrid(TileView):
    """`view` is "clusters" (members beside their centroid), "before" or "after"."""

    def __init__(self, layer: LayerModel) -> None:
        super().__init__("The filters will appear here.")
        described(self, "grid", "Filters", "")
        self.layer, self._changed = layer, Changes()
        self._units = self._clusters = np.zeros(
            0, np.intp
        )  # the unit at each place; each unit's cluster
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
    ) -> bool:
        """Whether anything changed."""
        layer, pictures, analysis = self.layer, self.layer.pictures, self.layer.analysis
        if pictures is None:
            return False  # the old tiles stay for the moment that the new ones take
        count, after = layer.count, view == "after" and analysis is not None
        regroup = self._changed("groups", pictures, analysis, layer.order, count, view, activations)
        if regroup:
            self.table = pictures.filters
            self.names = layer.input_names
            order = np.arange(len(pictures.filters)) if layer.order is None else layer.order
            self._clusters = (
                analysis.tree.clusters(layer.cut) if analysis else np.arange(len(order))
            )
            colours = (
                colours_of_clusters(analysis, self._clusters, count)
                if analysis
                else np.full(len(order), -1)
            )
            lit = (
                None
                if activations is None or len(activations) != len(order)
                else 0.1 + 0.9 * np.abs(activations) / (np.abs(activations).max() + 1e-9)
            )
            if after:
                self._show_centroids(pictures, order, colours, lit)
            else:
                self._units = order
                if self._changed("tiles", pictures, layer.order, activations):
                    self.set_tiles(pictures.tiles[order], None if lit is None else lit[order])
                if lit is None:
                    self._frame_members(pictures, colours, view == "clusters")
                else:  # frames would outshine the filters that light up
                    self.set_frames([])
        if self._changed("marks", layer.selection, silenced) or regroup:
            owners = self._clusters if after else np.arange(len(self._clusters))
            places = np.empty(len(self._units), np.intp)
            places[owners[self._units]] = np.arange(len(self._units))
            dead = (
                analysis.merger.dead[self._units] if analysis else np.zeros(len(self._units), bool)
            )
            self._dead = dead.copy()
            for frame in self.frames:
                dead[frame.start : frame.stop] &= frame.head is None and not after
            crossed = [
                *np.flatnonzero(dead).tolist(),
                *(int(places[owners[unit]]) for unit in silenced),
            ]
            self.mark([int(places[owners[unit]]) for unit in layer.selection], crossed)
            return True
        return False

    def _show_centroids(
        self, pictures: Pictures, order: Ints, colours: Ints, lit: Floats | None
    ) -> None:
        self._changed("tiles", None, None, None)
        self._units = order[np.sort(np.unique(self._clusters[order], return_index=True)[1])]
        shown = self._clusters[self._units]
        self.set_tiles(
            pictures.of(centroids(pictures.filters, self._clusters))[shown],
            None if lit is None else lit[self._units],
        )
        self.set_frames(
            [
                Frame(i, i + 1, CLUSTER_COLOURS[c])
                for i, c in enumerate(colours[shown].tolist())
                if c >= 0
            ]
        )

    def _frame_members(self, pictures: Pictures, colours: Ints, with_centroids: bool) -> None:
        along = self._clusters[self._units]
        starts = np.flatnonzero(np.diff(along, prepend=-1))
        stops, sizes = np.append(starts[1:], len(along)), np.bincount(along)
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
        analysis, pictures = self.layer.analysis, self.layer.pictures
        if not (analysis and pictures and 1 < clusters_before <= analysis.tree.units):
            return
        tree = analysis.tree
        join, clusters = tree.units - clusters_before, tree.clusters(Cut(keep=clusters_before))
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
        analysis = self.layer.analysis
        if self.animation.state() != QVariantAnimation.State.Running or not (
            self._join and analysis
        ):
            return
        (left, right, centroid), join = self._join
        if join >= len(analysis.colours):
            return
        share = QEasingCurve(QEasingCurve.Type.InOutCubic).valueForProgress(
            min(max(1.8 * self.animation.currentValue() - 0.4, 0), 1)
        )
        tall = min(self.height() * 0.42, self.width() / 3.2 * left.height() / left.width())
        wide, middle = tall * left.width() / left.height(), QPointF(self.rect().center())
        panel = QRectF(
            middle.x() - 1.35 * wide, middle.y() - 0.6 * tall, 2.7 * wide, 1.2 * tall + theme.px(24)
        )
        painter.setPen(QPen(QColor(CLUSTER_COLOURS[analysis.colours[join]]), 4))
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
            f"similarity {analysis.tree.heights[join]:.3f}",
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

    def numbers(self) -> Numbers:
        return [
            {"cluster": int(c) + 1} | line
            for c, line in zip(self._clusters, super().numbers(), strict=True)
        ]
