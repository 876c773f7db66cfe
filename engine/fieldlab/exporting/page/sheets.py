"""Many small pictures as one image inside a page, within a number of bytes."""

import base64
import io
import math
from typing import Any

import numpy as np
from PIL import Image

from fieldlab.core.control import checkpoint
from fieldlab.figures import mosaic

MARGIN = 2  # pixels of a tile's own edge around it, so that smoothing brings in no neighbour
MOST_PIXELS = 12_000_000  # tablets refuse images that are much larger
LONGEST_SIDE = 128
ENCODINGS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("png", {}),
    ("jpeg", {"quality": 90, "subsampling": 0}),
    ("jpeg", {"quality": 70, "subsampling": 0}),
)


def sprite_sheet(tiles: mosaic.Pixels, most_bytes: float) -> dict[str, Any]:
    """Return the tiles as a data URL with its grid, as faithfully as the bytes allow."""
    side = min(max(tiles.shape[1:3]), LONGEST_SIDE, math.isqrt(MOST_PIXELS // len(tiles)))
    while True:
        small = shrunk(tiles, side)
        padded = np.pad(small, ((0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)), mode="edge")
        count, height, width = padded.shape[:3]
        columns = math.ceil(math.sqrt(count * height / width))
        image = Image.fromarray(mosaic.sheet(padded, columns, gap=0))
        for kind, options in ENCODINGS:
            checkpoint()
            content = io.BytesIO()
            image.save(content, kind, **options)
            url = f"data:image/{kind};base64,{base64.b64encode(content.getvalue()).decode()}"
            if len(url) <= most_bytes or side == 1:
                grid = {"columns": columns, "width": small.shape[2], "height": small.shape[1]}
                return {"url": url, "margin": MARGIN, **grid}
        side = int(side * min(0.85, math.sqrt(most_bytes / len(url)))) or 1


def shrunk(tiles: mosaic.Pixels, side: int) -> mosaic.Pixels:
    """Return the tiles with no side longer than this."""
    height, width = tiles.shape[1:3]
    scale = side / max(height, width)
    if scale >= 1:
        return tiles
    size = math.ceil(width * scale), math.ceil(height * scale)
    resized = (Image.fromarray(tile).resize(size, Image.Resampling.HAMMING) for tile in tiles)
    return np.stack([np.asarray(tile) for tile in resized])
