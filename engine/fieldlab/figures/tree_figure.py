"""The dendrogram on paper, with its τ line and the pictures of its leaves."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.group import FilterGroup
from fieldlab.figures import mosaic
from fieldlab.figures.curves import dendrogram_chart
from fieldlab.figures.palette import on_white

MOST_PICTURES = 40
WIDEST_PICTURE = 0.09  # of the axes


@dataclass(frozen=True, eq=False)
class DendrogramPanel:
    """This part of a figure shows a cut tree. The `selected` leaves have their numbers."""

    group: FilterGroup
    cut: Cut
    tiles: mosaic.Pixels | None = None  # one for each filter; shown if there are few
    selected: Sequence[int] = ()
    aspect: float = 0.6

    def draw(self, axes: Any) -> None:
        tree = self.group.tree
        dendrogram_chart(self.group, tree.count(self.cut), self.selected).draw(axes)
        tau = tree.tau(self.cut)
        axes.axhline(tau, color=on_white("text"), linestyle="--", linewidth=0.8)
        axes.set_ylim(top=min(axes.get_ylim()[1], tau - 0.03))
        axes.text(1.01, tau, f"τ = {tau:.3g}", transform=axes.get_yaxis_transform(), va="center")
        places = np.argsort(tree.order) + 1
        numbers = [str(unit + 1) for unit in self.selected]
        axes.set_xticks(places[list(self.selected)], numbers, color=on_white("accent"))
        if self.tiles is not None and tree.units <= MOST_PICTURES:
            self._draw_leaves(axes, self.tiles[tree.order])

    def _draw_leaves(self, axes: Any, tiles: mosaic.Pixels) -> None:
        pitch = 1 / (len(tiles) + 1)
        width = min(0.85 * pitch, WIDEST_PICTURE)
        height = width / self.aspect  # as a share of the axes' height, for a square
        for place, tile in enumerate(tiles, 1):
            leaf = axes.inset_axes((place * pitch - width / 2, -height - 0.01, width, height))
            leaf.imshow(tile, interpolation="none")
            leaf.set_anchor("N")
            leaf.set_axis_off()
        below = 72 * axes.figure.get_figwidth() * width  # in points
        axes.tick_params("x", length=0, pad=below + 3)
        axes.xaxis.labelpad += 0 if self.selected else below
        axes.spines["bottom"].set_visible(False)
