"""Filters as parts of figures, and as animations."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Array, Floats
from fieldlab.core.control import report
from fieldlab.core.files import SIGNATURE, written_whole
from fieldlab.figures import mosaic
from fieldlab.figures.charts import Subplot
from fieldlab.figures.palette import CLUSTER_COLOURS
from fieldlab.figures.panels import MOST_NAMES, Heatmap, Tiles
from fieldlab.nn.network import Network

GIF_WIDTH = 720
FRAME_MILLISECONDS = 120
LAST_FRAME_MILLISECONDS = 1500
Frame = tuple[str, mosaic.Pixels]  # a caption and tiles


def layer_tiles(
    network: Network, layer: int, shape: tuple[int, ...], colour_map: str = "light"
) -> mosaic.Pixels:
    return mosaic.filter_tiles(network.filters(layer), shape, colour_map, network.flat_units(layer))


def merged_tiles(
    filters: Floats, clusters: Iterable[ArrayLike], shape: tuple[int, ...], colour_map: str
) -> mosaic.Pixels:
    """Return a tile for the centroid of each cluster, which is given as its members."""
    means = [filters[np.asarray(members)].mean(axis=0) for members in clusters]
    # The strongest filter goes along, so that a faint cluster looks as faint as its members do.
    strongest = filters[np.abs(filters).max(axis=1).argmax()]
    return mosaic.filter_tiles(np.stack([strongest, *means]), shape, colour_map)[1:]


def filters_panel(
    filters: Floats, tiles: mosaic.Pixels, names: Sequence[str], colour_map: str
) -> Subplot:
    """Return the filters as tiles, or as a heat map if their inputs have `names`."""
    if names:
        aspect = 0.15 + 0.03 * min(len(names), MOST_NAMES)
        return Heatmap(filters.T, "filter", "", "weight", (), names, aspect=aspect)
    return Tiles(tiles, colour_map=colour_map)


def clusters_panel(
    group: FilterGroup, count: int, tiles: mosaic.Pixels, heads: mosaic.Pixels | None, scale: str
) -> Tiles:
    """Return the filters in the tree's order, framed by cluster, behind their centroids `heads`."""
    cut = Cut(keep=count)
    along = group.tree.clusters(cut)[group.tree.order]
    colours = group.colours(cut)
    shown: list[mosaic.Pixels] = []
    frames = []
    places = []
    for place, (unit, cluster) in enumerate(zip(group.tree.order, along, strict=True)):
        colour = CLUSTER_COLOURS[colours[cluster]] if colours[cluster] >= 0 else ""
        if colour and heads is not None and (place == 0 or along[place - 1] != cluster):
            places.append(len(shown))
            shown.append(heads[cluster])
            frames.append(colour)
        shown.append(tiles[unit])
        frames.append(colour)
    title = f"{group.units} filters become {count}"
    if places:
        title += "; centroids are outlined"
    return Tiles(np.stack(shown), title, scale, frames, places)


def similarity_panel(group: FilterGroup) -> Heatmap:
    order = group.tree.order
    title = "filters, in the dendrogram's order"
    return Heatmap(group.similarity[np.ix_(order, order)], title, title, "similarity")


def confusion_panel(counts: Array, classes: Sequence[str]) -> Heatmap:
    return Heatmap(counts, "answer", "true class", "samples", classes, classes, aspect=0.9)


def scale_for(shape: tuple[int, ...], colour_map: str) -> str:
    """Return the colour scale to show. Filters in their own colours have none."""
    return "" if not shape or mosaic.is_colour(shape) else colour_map


def sweep_frames(
    filters: Floats, tree: Tree, shape: tuple[int, ...], colour_map: str = "light"
) -> Iterator[Frame]:
    """Yield frames in which τ falls, and each centroid takes its first member's place."""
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
    columns = None
    font = ImageFont.load_default(18)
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
