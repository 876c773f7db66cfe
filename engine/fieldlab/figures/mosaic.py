"""Filters and samples as pictures, for the window, the exports and the report alike."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fieldlab.core.arrays import Array, Floats, Mask, Rows, as_floats

Pixels = NDArray[np.uint8]

# From the most negative weight, through zero, to the most positive.
COLOUR_MAPS = {
    "light": ("#0b3d78", "#2f7fbf", "#a5cde3", "#f7f7f7", "#f7b799", "#d0503e", "#7a0a22"),
    "dark": ("#b5e0ff", "#3d95e0", "#1d4370", "#15171c", "#7a3413", "#ee8427", "#ffe9b0"),
    "grey": ("#000000", "#ffffff"),
}
# Each filter is scaled to its own largest weight, but by no more than this over the layer's
# strongest, so that a faint filter looks faint.
MOST_GAIN = 8
PROFILE_SIDE = 40


def lookup_table(colour_map: str) -> Pixels:
    """Return 255 colours, of which the middle one stands for zero."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in COLOUR_MAPS[colour_map]])
    at = np.linspace(0, 1, 255)
    places = np.linspace(0, 1, len(stops))
    return (
        np.stack([np.interp(at, places, channel) for channel in stops.T], 1)
        .round()
        .astype(np.uint8)
    )


def filter_tiles(
    filters: Floats, shape: tuple[int, ...], colour_map: str, dead: Mask | None = None
) -> Pixels:
    """Return filters × height × width × RGB. Colour filters keep their colours; zero is grey."""
    unit = filters / full_scales(filters)
    if dead is not None:
        unit[dead] = 0
    return signed_tiles(unit, shape, colour_map)


def merged_tiles(
    filters: Floats, clusters: Iterable[ArrayLike], shape: tuple[int, ...], colour_map: str
) -> Pixels:
    """Return a tile for the centroid of each cluster, which is given as its members."""
    means = [filters[np.asarray(members)].mean(axis=0) for members in clusters]
    # The strongest filter goes along, so that a faint cluster looks as faint as its members do.
    strongest = filters[np.abs(filters).max(axis=1).argmax()]
    return filter_tiles(np.stack([strongest, *means]), shape, colour_map)[1:]


def full_scales(filters: Floats) -> Floats:
    """Return the weight that gets the strongest colour in each filter, as a column."""
    peaks = np.abs(filters).max(axis=1, keepdims=True)
    return np.asarray(np.maximum(peaks, peaks.max() / MOST_GAIN + 1e-12))


def signed_tiles(rows: Array, shape: tuple[int, ...], colour_map: str) -> Pixels:
    """Return a tile for each row of values in [−1, 1]."""
    images = _images(rows, shape, signed=True)
    levels = (images * np.float32(127) + np.float32(127.5)).astype(np.uint8)
    return levels if levels.ndim == 4 else np.take(lookup_table(colour_map), levels, axis=0)


def sample_tiles(rows: Rows, shape: tuple[int, ...]) -> Pixels:
    images = _images(np.clip(as_floats(rows), 0, 1), shape, signed=False)
    levels = (images * 255 + 0.5).astype(np.uint8)
    return levels if levels.ndim == 4 else np.repeat(levels[..., None], 3, axis=3)


def is_colour(shape: tuple[int, ...]) -> bool:
    return shape[2:] == (3,)


def _images(rows: Array, shape: tuple[int, ...], signed: bool) -> Array:
    """Return grey or colour images. Any other number of bands is laid out side by side."""
    if len(shape) == 1:
        return _profiles(rows, signed)
    images = rows.reshape(len(rows), *shape)
    if len(shape) == 2 or is_colour(shape):
        return images
    height, width, bands = shape
    across = math.ceil(math.sqrt(bands))
    down = -(-bands // across)
    padded = np.pad(images, ((0, 0), (0, 1), (0, 1), (0, down * across - bands)))
    grid = padded.reshape(len(rows), height + 1, width + 1, down, across).transpose(0, 3, 1, 4, 2)
    return grid.reshape(len(rows), down * (height + 1), across * (width + 1))[:, :-1, :-1]


def _profiles(rows: Array, signed: bool) -> Floats:
    """Draw each row that is no image as a small area chart."""
    columns = np.linspace(0, rows.shape[1], PROFILE_SIDE, endpoint=False).astype(np.intp)
    heights = np.add.reduceat(rows, columns, axis=1) / np.maximum(
        np.diff(columns, append=rows.shape[1]), 1
    )
    level = np.linspace(1, -1 if signed else 0, PROFILE_SIDE)[None, :, None]
    inside = (np.abs(level) <= np.abs(heights[:, None])) & (level * heights[:, None] >= 0)
    if rows.shape[1] <= PROFILE_SIDE // 3:  # few columns are bars, with a gap after each
        inside &= np.diff(columns, append=rows.shape[1]) == 0
    return np.asarray(0.75 * inside * np.sign(heights[:, None]), np.float32)


def sheet(tiles: Pixels, columns: int | None = None, gap: int = 1, background: int = 255) -> Pixels:
    """Return the tiles as one picture, with `gap` pixels to the right of and below each."""
    count, height, width = tiles.shape[:3]
    columns = columns or min(count, math.ceil(math.sqrt(2 * count * height / width)))
    rows = -(-count // columns)
    cells = np.full((rows * columns, height + gap, width + gap, 3), background, np.uint8)
    cells[:count, :height, :width] = tiles
    grid = cells.reshape(rows, columns, height + gap, width + gap, 3).swapaxes(1, 2)
    return grid.reshape(rows * (height + gap), columns * (width + gap), 3)
