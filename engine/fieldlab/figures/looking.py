"""Figures of what a network looks for: ideal pictures, heat maps, and a filter's neighbours."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array, Floats
from fieldlab.figures.charts import Chart, Series, Subplot
from fieldlab.figures.mosaic import Pixels, lookup_table, sample_tiles
from fieldlab.figures.palette import on_white
from fieldlab.figures.panels import Bars
from fieldlab.graphs.looking.explaining import ClassGuess, Explanation
from fieldlab.graphs.looking.inspecting import ModelReport
from fieldlab.graphs.looking.matching import FilterMatching

MOST_COLUMNS = 8
TRACE_SHAPE = (96, 192)
CAPTION_LINE = 0.022  # of the figure's width
LETTERS_ACROSS = 104
HEAT_OPACITY = 0.85


def as_tiles(pictures: Array) -> Pixels:
    """Return pictures × height × width × channels, as bytes or from 0 to 1, as RGB tiles.

    Pictures of height 1 are signals, and are drawn as traces.
    """
    if pictures.shape[1] == 1:
        return trace_tiles(pictures.reshape(len(pictures), -1))
    shape = pictures.shape[1:3] if pictures.shape[3] == 1 else pictures.shape[1:]
    return sample_tiles(pictures.reshape(len(pictures), -1), shape)


def trace_tiles(signals: Array, shape: tuple[int, int] = TRACE_SHAPE) -> Pixels:
    """Return each row as a line on white, on one scale. A long one shows its envelope."""
    height, width = shape
    values = signals.astype(np.float32)
    span = np.ptp(values)
    levels = (values - values.min()) / span if span else np.full_like(values, 0.5)
    if levels.shape[1] < 2 * width:
        places = np.linspace(0, levels.shape[1] - 1, 2 * width)
        levels = np.array([np.interp(places, np.arange(len(row)), row) for row in levels])
    starts = np.arange(width) * levels.shape[1] // width
    joins = levels[:, np.maximum(starts - 1, 0)]  # so that the line has no gaps
    low = np.minimum(np.minimum.reduceat(levels, starts, axis=1), joins)
    high = np.maximum(np.maximum.reduceat(levels, starts, axis=1), joins)
    rows = np.linspace(1.05, -0.05, height)[:, None]
    is_inked = (rows >= low[:, None] - 1 / height) & (rows <= high[:, None] + 1 / height)
    ink = np.frombuffer(bytes.fromhex(on_white("accent")[1:]), np.uint8)
    return np.where(is_inked[..., None], ink, np.uint8(247))


def laid_over(picture: Floats, values: Array, peak: float | None = None) -> Pixels:
    """Return a map in the colours of the "light" scale, over a picture that is made grey.

    The map is stretched to the picture. `peak` is the value at the scale's end.
    """
    from PIL import Image

    grey = 0.25 + 0.75 * as_tiles(picture[None])[0].mean(axis=2, keepdims=True) / 255
    plane = Image.fromarray(np.atleast_2d(values).astype(np.float32))
    stretched = np.array(plane.resize(grey.shape[1::-1], Image.Resampling.BILINEAR))
    levels = np.clip(stretched / (peak or np.abs(values).max() or 1), -1, 1)
    colours = lookup_table("light")[np.rint(127 * levels + 127).astype(np.intp)]
    opacity = HEAT_OPACITY * np.sqrt(np.abs(levels))[..., None]
    return np.asarray(opacity * colours + (1 - opacity) * 255 * grey, np.uint8)


def map_tiles(maps: Floats, picture: Floats | None = None) -> Pixels:
    """Return feature maps on one scale: as traces, as colours, or laid over the picture."""
    if maps.ndim == 2 or (maps.ndim == 3 and 1 in maps.shape[1:] and maps[0].size > 1):
        return trace_tiles(maps.reshape(len(maps), -1))
    maps = maps.reshape(len(maps), *(maps.shape[1:2] or (1,)), -1)
    peak = float(np.abs(maps).max()) or 1.0
    if picture is not None and len(picture) > 1:
        return np.stack([laid_over(picture, own, peak) for own in maps])
    return np.asarray(lookup_table("light")[np.rint(127 * maps / peak + 127).astype(np.intp)])


@dataclass(frozen=True, eq=False)
class Gallery:
    """A gallery is a grid of pictures, each with its caption below."""

    tiles: Sequence[Array] | Array  # each is height × width × RGB
    captions: Sequence[str]
    title: str = ""
    columns: int = MOST_COLUMNS
    scale: tuple[float, str] | None = None  # the end of a colour scale, and what it measures
    first_column: int = 0  # those before it are left empty

    @property
    def _cell(self) -> tuple[float, float]:
        """Return the heights of a picture and of its cell, where a cell's width is 1."""
        picture = 0.94 * min(max(tile.shape[0] / tile.shape[1] for tile in self.tiles), 1.5)
        lines = max(caption.count("\n") + 1 if caption else 0 for caption in self.captions)
        return picture, picture + 0.06 + lines * CAPTION_LINE * self.columns

    @property
    def aspect(self) -> float:
        return math.ceil(len(self.tiles) / self.columns) * self._cell[1] / self.columns

    def draw(self, axes: Any) -> None:
        from matplotlib.cm import ScalarMappable
        from matplotlib.colors import ListedColormap, Normalize

        picture, cell = self._cell
        most = LETTERS_ACROSS // self.columns
        for place, (tile, caption) in enumerate(zip(self.tiles, self.captions, strict=True)):
            down, across = divmod(place + self.first_column, self.columns)
            top = down * cell
            half = min(0.94, picture * tile.shape[1] / tile.shape[0]) / 2
            extent = across + 0.5 - half, across + 0.5 + half, top + picture, top
            smoothing = "lanczos" if max(tile.shape[:2]) >= 32 else "nearest"
            axes.imshow(tile, extent=extent, interpolation=smoothing)
            lines = [s if len(s) <= most else s[: most - 1] + "…" for s in caption.split("\n")]
            axes.text(across + 0.5, top + picture + 0.03, "\n".join(lines), **CAPTION)
        axes.set(xlim=(0, self.columns), ylim=(self.aspect * self.columns, 0))
        axes.set_axis_off()
        axes.set_title(self.title, loc="left")
        if self.scale:
            peak, measure = self.scale
            colours = ListedColormap(lookup_table("light") / 255)
            bar = axes.inset_axes((1.01, 1 - picture / cell, 0.015, picture / cell))
            axes.figure.colorbar(
                ScalarMappable(Normalize(-peak, peak), colours), bar, label=measure
            )


CAPTION = {"ha": "center", "va": "top", "size": "small"}


@dataclass(frozen=True, eq=False)
class AnswerGallery:
    """An answer gallery has the likeliest classes, as bars, in its empty first column."""

    gallery: Gallery
    top: Sequence[ClassGuess]

    @property
    def aspect(self) -> float:
        return self.gallery.aspect

    def draw(self, axes: Any) -> None:
        self.gallery.draw(axes)
        pitch = 0.94 * self.aspect * self.gallery.columns / max(len(self.top), 5)
        for place, guess in enumerate(self.top):
            level = (place + 0.55) * pitch
            axes.text(0.02, level, guess.name[:24], va="bottom", size="small")
            axes.text(
                0.94, level, f"{guess.probability:.1%}", va="bottom", ha="right", size="small"
            )
            for share, colour in ((1, "line"), (guess.probability, "accent")):
                axes.barh(
                    level + 0.2 * pitch, 0.92 * share, 0.25 * pitch, 0.02, color=on_white(colour)
                )


def explanation_panels(
    explanation: Explanation, layer: str | None, ideal: Array | None = None
) -> list[Subplot]:
    """Return the answer, the heat map, and a layer's strongest filters with their pictures."""
    picture = explanation.picture
    truth = f"true class: {explanation.truth.name}" if explanation.truth else "input"
    tiles = [as_tiles(picture[None])[0]]
    panels: list[Subplot] = [Gallery(tiles, [truth], columns=2)]
    if explanation.heat is not None and explanation.explained:
        tiles = [*tiles, laid_over(picture, explanation.heat)]
        captions = [truth, f"for and against “{explanation.explained.name}”"]
        title = f"The answer, and its heat map by {explanation.method.partition('. ')[0]}"
        gallery = Gallery(tiles, captions, title, 3, (1, "heat / largest"), first_column=1)
        panels = [AnswerGallery(gallery, explanation.top)]
    if layer is None:
        return panels
    units = explanation.strongest(layer, MOST_COLUMNS)
    effects = explanation.contributions.get(layer)
    captions = [f"{u + 1}" + ("" if effects is None else f"\n{effects[u]:+.2f}") for u in units]
    verb = "responded most" if effects is None else "added most to its log odds"
    title = f"The filters of {layer} that {verb}"
    maps = explanation.maps[layer][units]
    if ideal is not None:
        panels.append(Gallery(as_tiles(ideal), captions, title))
        title = "Their feature maps"
        captions = [str(unit + 1) for unit in units]
    if maps[0].size > 1 or ideal is None:
        scale = (float(np.abs(maps).max()) or 1.0, "activation") if maps.ndim != 2 else None
        panels.append(Gallery(map_tiles(maps, picture), captions, title, scale=scale))
    return panels


def report_panels(report: ModelReport) -> list[Subplot]:
    """Return each layer's share of the time, named with what it could do without."""
    names = [
        f"{layer.name[-22:]} ({len(layer.dead or ())}, {len(layer.twins)}, {len(layer.opposites)})"
        for layer in report.layers
    ]
    times = [100 * layer.time_share for layer in report.layers]
    return [Bars(names, {"time": times}, "time, %; in brackets: dead, twins, opposite twins")]


def matching_chart(matching: FilterMatching) -> Chart:
    ranks = np.arange(1, len(matching.first) + 1)
    series = Series("", ranks, matching.similarities, "accent")
    title = f"correlation of the {matching.measure}"
    span = min(0.0, float(matching.similarities.min())), 1.02
    return Chart("pair, from the most alike", title, [series], y_range=span, aspect=0.3)
