"""Filters as PNG, SVG and animated GIF."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.core.arrays import Floats
from fieldlab.core.control import report
from fieldlab.core.files import SIGNATURE, written_whole
from fieldlab.figures import mosaic
from fieldlab.nn.network import Network

GIF_WIDTH, FRAME_MILLISECONDS, LAST_FRAME_MILLISECONDS = 720, 120, 1500
MOST_NAMES = 120
ENDINGS = (".png", ".svg", ".pdf")
Frame = tuple[str, mosaic.Pixels]  # a caption and tiles


def layer_tiles(
    network: Network, layer: int, shape: tuple[int, ...], colour_map: str = "light"
) -> mosaic.Pixels:
    return mosaic.filter_tiles(network.filters(layer), shape, colour_map, network.flat_units(layer))


def filters_figure(
    tiles: mosaic.Pixels, title: str, colour_map: str = "light", scale: bool = True
) -> Any:
    """A matplotlib figure of the tiles, with their colour scale."""
    from matplotlib import cm, colors
    from matplotlib.figure import Figure

    picture = mosaic.sheet(tiles, len(tiles) if len(tiles) <= 14 else None)
    figure = Figure(
        figsize=(10, 9 * picture.shape[0] / picture.shape[1] + 0.7), layout="constrained"
    )
    axes = figure.subplots()
    axes.imshow(picture, interpolation="none")
    axes.set_axis_off()
    axes.set_title(title, parse_math=False)
    if scale:
        palette = cm.ScalarMappable(
            colors.Normalize(-1, 1), colors.ListedColormap(mosaic.lookup_table(colour_map) / 255)
        )
        figure.colorbar(
            palette, ax=axes, fraction=0.025, ticks=[-1, 0, 1], label="weight / largest"
        )
    return figure


def table_figure(weights: Floats, names: Sequence[str], title: str) -> Any:
    """A table's filters side by side, with a named line for each of its columns."""
    from matplotlib import colors
    from matplotlib.figure import Figure

    named = range(0, len(names), -(-len(names) // MOST_NAMES))
    figure = Figure(figsize=(10, 0.22 * len(named) + 1.4), layout="constrained")
    axes = figure.subplots()
    peak = float(np.abs(weights).max()) or 1.0
    picture = axes.imshow(
        weights.T,
        colors.ListedColormap(mosaic.lookup_table("light") / 255),
        colors.Normalize(-peak, peak),
        aspect="auto",
        interpolation="none",
        extent=(0.5, len(weights) + 0.5, len(names) - 0.5, -0.5),
    )
    axes.set_yticks(named, [names[i][:40] for i in named], parse_math=False)
    axes.set_xlabel("filter")
    axes.set_title(title, parse_math=False)
    figure.colorbar(picture, ax=axes, fraction=0.025, label="weight")
    return figure


def write_figure(figure: Any, path: Path, about: str = "") -> None:
    """`about` goes into the file's description."""
    kind = path.suffix[1:].lower()
    metadata = {"Software" if kind == "png" else "Creator": SIGNATURE, "Description": about}
    with written_whole(path) as file:
        figure.savefig(file, format=kind, dpi=150, metadata=metadata)


def sweep_frames(
    filters: Floats, tree: Tree, shape: tuple[int, ...], colour_map: str = "light"
) -> Iterator[Frame]:
    """τ falls, and each cluster's centroid takes its first member's place."""
    from fieldlab.clustering.clusters import centroids

    for tau in np.linspace(0.95, 0.1, 35):
        clusters = tree.clusters(Cut(float(tau)))[tree.order]
        tiles = mosaic.filter_tiles(centroids(filters[tree.order], clusters), shape, colour_map)[
            clusters
        ]
        tiles[np.diff(clusters, prepend=-1) == 0] = 255
        yield f"tau {tau:.3f}: {len(filters)} filters become {clusters.max() + 1}", tiles


def write_gif(frames: Iterable[Frame], path: Path, about: str = "") -> None:
    pictures: list[Image.Image] = []
    columns, font = None, ImageFont.load_default(18)
    for caption, tiles in frames:
        report("Drawing frames", len(pictures), 0)
        grid = Image.fromarray(mosaic.sheet(tiles, columns))
        columns = grid.width // (tiles.shape[2] + 1)
        zoom = max(1, round(GIF_WIDTH / grid.width))
        size = pictures[0].size if pictures else (grid.width * zoom, grid.height * zoom + 32)
        picture = Image.new("RGB", size, "white")
        picture.paste(
            grid.resize((grid.width * zoom, grid.height * zoom), Image.Resampling.NEAREST), (0, 32)
        )
        ImageDraw.Draw(picture).text((6, 6), caption, "black", font)
        pictures.append(picture.quantize(128, Image.Quantize.FASTOCTREE))
    durations = [FRAME_MILLISECONDS] * (len(pictures) - 1) + [LAST_FRAME_MILLISECONDS]
    with written_whole(path) as file:
        pictures[0].save(
            file,
            "GIF",
            save_all=True,
            append_images=pictures[1:],
            duration=durations,
            loop=0,
            comment=f"{SIGNATURE} {about}",
        )
