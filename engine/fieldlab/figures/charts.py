"""Curves as plain numbers, and figures drawn from them. The window shows the same `Chart`s."""

import io
import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import SIGNATURE, write_bytes
from fieldlab.figures.palette import MARKERS, on_white
from fieldlab.figures.settings import ENDINGS, FigureSettings

MM_IN_INCH = 25.4
DOTS_IN_INCH = 300
_drawing = threading.Lock()  # Matplotlib's settings belong to the whole process


class Subplot(Protocol):
    """A subplot is one part of a figure, and can draw itself."""

    @property
    def aspect(self) -> float:
        """Return the height that it would like, as a share of its width."""

    def draw(self, axes: Any) -> None: ...


@dataclass(frozen=True, eq=False)
class Series:
    name: str  # empty to keep it out of the legend
    x: ArrayLike
    y: ArrayLike
    colour: str  # or a role of the palette, such as "accent"
    style: str = "line"  # or thin, dashed, dots, marked (a line with dots), segments, cloud
    right: bool = False  # against the right-hand axis
    spread: ArrayLike | None = None
    marker: str = "circle"  # the shape of its dots, which is a key of the palette's MARKERS
    weight: float = 1.0  # its line's width, as a share of the style's usual one


@dataclass(frozen=True, eq=False)
class Chart:
    x_title: str
    y_title: str
    series: Sequence[Series]
    right_title: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    marks: Sequence[tuple[float, str]] = ()  # labelled vertical lines
    shade: tuple[float, float] | None = None  # a range of x to grey
    ticks: str = "xy"  # the axes that are numbered
    downwards: bool = False  # whether y grows that way
    aspect: float = 0.6

    def draw(self, axes: Any) -> None:
        shown = [series for series in self.series if np.size(series.x)]
        right = axes.twinx() if any(series.right for series in shown) else None
        named = {}
        for series in shown:
            line = _draw_series(right if series.right else axes, series)
            if series.name:
                named[series.name] = line
        for x, text in self.marks:
            axes.axvline(x, color=on_white("muted"), linestyle="--", linewidth=0.6)
            axes.text(x, 0.97, f" {text}", transform=axes.get_xaxis_transform(), va="top")
        if self.shade:
            axes.axvspan(*self.shade, color=on_white("line"), alpha=0.6, linewidth=0)
        axes.set(xlabel=self.x_title, ylabel=self.y_title, xlim=self.x_range, ylim=self.y_range)
        if "x" not in self.ticks:
            axes.set_xticks([])
        if "y" not in self.ticks:
            axes.set_yticks([])
        if self.downwards:
            axes.invert_yaxis()
        if right:
            right.set(ylabel=self.right_title, ylim=(0, None))
        else:
            axes.spines["right"].set_visible(False)
        if named:
            _legend(axes, named)


def _draw_series(axes: Any, series: Series) -> Any:
    x = np.asarray(series.x, float)
    y = np.asarray(series.y, float)
    style = series.style
    if style == "segments":  # a gap after each pair of points
        x, y = (np.insert(v, np.arange(2, len(v), 2), np.nan) for v in (x, y))
    colour = on_white(series.colour)
    if series.spread is not None:
        axes.errorbar(x, y, series.spread, fmt="none", color=colour, linewidth=0.8)
    has_dots = style in ("dots", "marked", "cloud") or len(x) == 1
    return axes.plot(
        x,
        y,
        color=colour,
        linestyle={"dashed": ":", "dots": "", "cloud": ""}.get(style, "-"),
        linewidth=series.weight * (0.8 if style in ("thin", "segments") else 1.4),
        marker=MARKERS[series.marker].matplotlib if has_dots else "",
        markersize=3.6 if style == "cloud" else 4.5,
        markeredgewidth=0,
    )[0]


def _legend(axes: Any, named: dict[str, Any]) -> None:
    """Put the legend above the plot, where it hides no data, in as many columns as fit."""
    from matplotlib import rcParams

    letters = 72 * axes.figure.get_figwidth() / (0.62 * rcParams["font.size"])
    columns = max(1, int(0.85 * letters / (max(map(len, named)) + 5)))
    legend = axes.legend(
        named.values(),
        named,
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        markerscale=1.6,
        handlelength=1.4,
        columnspacing=1,
        borderaxespad=0,
        frameon=False,
    )
    for line in legend.get_lines():
        line.set_linewidth(max(line.get_linewidth(), 0.8))  # a hairline would show no colour


def drawn(panels: Sequence[Subplot], kind: str, settings: FigureSettings, about: str = "") -> bytes:
    """Return the panels, stacked, as a "pdf", "svg" or "png" file that `about` describes."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    look = {
        "font.size": settings.type_size,
        "axes.titlesize": "medium",
        "axes.spines.top": False,
        "axes.linewidth": 0.6,
        "text.parse_math": False,  # a user's $ is a dollar
        "pdf.fonttype": 42,  # journals refuse Type 3
        "svg.hashsalt": SIGNATURE,
    }
    metadata = {
        "pdf": {"Creator": SIGNATURE, "Subject": about, "CreationDate": None},
        "svg": {"Creator": SIGNATURE, "Description": about, "Date": None},
        "png": {"Software": SIGNATURE, "Description": about},
    }
    width = settings.width / MM_IN_INCH
    heights = [width * panel.aspect + 2 * settings.type_size / 72 for panel in panels]
    content = io.BytesIO()
    with _drawing, rc_context(look):  # type: ignore[arg-type]
        figure = Figure((width, sum(heights)), layout="constrained")
        grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
        for panel, axes in zip(panels, grid[:, 0], strict=True):
            panel.draw(axes)
        _use_fonts_with_every_letter(figure)
        figure.savefig(content, format=kind, dpi=DOTS_IN_INCH, metadata=metadata[kind])
    return content.getvalue()


def _use_fonts_with_every_letter(figure: Any) -> None:
    """Use installed fonts for the scripts that Matplotlib's own font lacks, such as Chinese."""
    from matplotlib.font_manager import findfont, fontManager, get_font
    from matplotlib.text import Text

    texts = figure.findobj(Text)
    families = ["DejaVu Sans"]
    lacking = {ord(letter) for text in texts for letter in text.get_text() if letter > " "}
    lacking -= get_font(findfont(families[0])).get_charmap().keys()
    for font in sorted(fontManager.ttflist, key=lambda font: ("Sans" not in font.name, font.name)):
        if lacking and font.style == "normal" and font.weight == 400 and "Last" not in font.name:
            with suppress(OSError, RuntimeError):  # it may have gone since Matplotlib listed it
                if found := lacking & get_font(font.fname).get_charmap().keys():
                    lacking -= found
                    families.append(font.name)
    for text in texts if len(families) > 1 else ():
        text.set_fontfamily(families)


def save_figure(
    panels: Sequence[Subplot],
    path: str | os.PathLike[str],
    settings: FigureSettings | None = None,
    about: str = "",
) -> None:
    """Save the panels as PDF, SVG or PNG, by the file's ending."""
    path = Path(path)
    if path.suffix.lower() not in ENDINGS:
        raise FieldlabError(f"A figure is saved as {', '.join(ENDINGS)}, and {path.name} is none.")
    write_bytes(path, drawn(panels, path.suffix[1:].lower(), settings or FigureSettings(), about))
