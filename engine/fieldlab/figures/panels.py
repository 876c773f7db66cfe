"""The parts of a figure that are no curves: tiles, rows of pictures, matrices and bars."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.figures import mosaic
from fieldlab.figures.palette import on_white

MOST_NAMES = 60
MOST_COUNTS_IN_ROW = 20


@dataclass(frozen=True, eq=False)
class Tiles:
    tiles: mosaic.Pixels
    title: str = ""
    colour_map: str = ""  # to show its scale
    row_names: Sequence[str] = ()  # which fix the number of rows

    @property
    def _columns(self) -> int:
        count, height, width = self.tiles.shape[:3]
        if self.row_names:
            return int(count // len(self.row_names))
        return int(count if count <= 12 else math.ceil(math.sqrt(2 * count * height / width)))

    @property
    def aspect(self) -> float:
        count, height, width = self.tiles.shape[:3]
        return float(0.9 * math.ceil(count / self._columns) * height / (self._columns * width))

    def draw(self, axes: Any) -> None:
        count, height, width = self.tiles.shape[:3]
        columns = self._columns
        # Small kernels are enlarged first, so that the gap can be a small share of each.
        zoom = math.ceil(24 / max(height, width))
        tiles = self.tiles.repeat(zoom, 1).repeat(zoom, 2)
        gap = 2 * math.ceil(zoom * max(height, width) / 28)
        tall = zoom * height + gap
        wide = zoom * width + gap
        opaque = mosaic.sheet(np.full_like(tiles, 255), columns, gap, background=0)[..., :1]
        picture = np.dstack([mosaic.sheet(tiles, columns, gap), opaque])
        axes.imshow(picture, interpolation="nearest", zorder=2)
        axes.set_xlim(-gap, columns * wide)
        axes.set_ylim(math.ceil(count / columns) * tall, -gap)
        axes.set_xticks([])
        axes.set_yticks((np.arange(len(self.row_names)) + 0.5) * tall - gap / 2, self.row_names)
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(self.title, wrap=True)
        if self.colour_map:
            draw_scale(axes, self.colour_map, 1, "weight / largest")


def strips(rows: dict[str, mosaic.Pixels], most: int = 12) -> Tiles:
    """Return named rows of pictures that all have one size."""
    length = min(most, max(map(len, rows.values())))
    filled = [
        np.pad(row[:length], ((0, length - len(row[:length])), *[(0, 0)] * 3), constant_values=255)
        for row in rows.values()
    ]
    return Tiles(np.concatenate(filled), row_names=list(rows))


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A heat map shows signed values. Whole numbers are taken for counts, and written out."""

    values: Array
    across: str
    down: str
    measure: str
    column_names: Sequence[str] = ()
    row_names: Sequence[str] = ()
    colour_map: str = "light"
    aspect: float = 0.72

    def draw(self, axes: Any) -> None:
        rows, columns = self.values.shape
        peak = float(np.abs(self.values).max()) or 1.0
        counts = self.values.dtype.kind in "iu"
        axes.imshow(
            self.values,
            "Blues" if counts else _colours(self.colour_map),
            vmin=0 if counts else -peak,
            vmax=peak,
            aspect="auto",
            interpolation="nearest",
            extent=(0.5, columns + 0.5, rows + 0.5, 0.5),
        )
        for axis, names in ((axes.xaxis, self.column_names), (axes.yaxis, self.row_names)):
            if names:
                every = math.ceil(len(names) / MOST_NAMES)
                axis.set_ticks(range(1, len(names) + 1, every), [n[:40] for n in names[::every]])
        if max(map(len, self.column_names), default=0) > 2:
            axes.tick_params("x", labelrotation=90)
        axes.set(xlabel=self.across, ylabel=self.down)
        axes.spines["top"].set_visible(True)
        if not counts:
            draw_scale(axes, self.colour_map, peak, self.measure)
        for down, across in (
            np.argwhere(self.values) if counts and rows <= MOST_COUNTS_IN_ROW else ()
        ):
            count = self.values[down, across]
            ink = "white" if count > peak / 2 else "black"
            axes.text(
                across + 1, down + 1, count, color=ink, ha="center", va="center", size="small"
            )


@dataclass(frozen=True, eq=False)
class Bars:
    """A bar chart has a named line for each item. Later sets are drawn over earlier ones."""

    names: Sequence[str]
    sets: dict[str, Sequence[float]]
    measure: str

    @property
    def aspect(self) -> float:
        return 0.16 + 0.03 * len(self.names)

    def draw(self, axes: Any) -> None:
        places = range(len(self.names))
        colours = ("line", "accent")[-len(self.sets) :]
        for (name, values), colour in zip(self.sets.items(), colours, strict=True):
            axes.barh(places, values, color=on_white(colour), label=name)
        axes.set_yticks(places, [name[-40:] for name in self.names])
        axes.invert_yaxis()
        axes.set_xlabel(self.measure)
        axes.spines["right"].set_visible(False)
        if len(self.sets) > 1:
            axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)


def _colours(colour_map: str) -> Any:
    from matplotlib.colors import ListedColormap

    return ListedColormap(mosaic.lookup_table(colour_map) / 255)


def draw_scale(axes: Any, colour_map: str, peak: float, measure: str) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize

    palette = ScalarMappable(Normalize(-peak, peak), _colours(colour_map))
    axes.figure.colorbar(palette, ax=axes, fraction=0.025, pad=0.02, label=measure)
