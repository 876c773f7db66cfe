"""Whether flat rows are pictures. The number of their values is never evidence enough."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array

PIXEL_NAME = re.compile(r"(pixel|pix|px)s?[\W_]*\d.*|\d+x\d+", re.I)
SURVEYED = 500
LEAST_LEAD = 0.05  # in correlation
LEAST_BALANCE = 0.3  # of the weaker direction's lead to the stronger one's
STANDARD_ERRORS = 4


def square_shape(values: int) -> tuple[int, ...] | None:
    """Return the square picture, grey or colour, that this many values could make."""
    for channels in ((), (3,)):
        side = math.isqrt(max(values, 0) // math.prod(channels))
        if side >= 5 and math.prod((side, side, *channels)) == values:
            return (side, side, *channels)
    return None


def picture_shape(x: Array, names: Sequence[str] = ()) -> tuple[int, ...] | None:
    """Return the rows' square shape, if their columns are named as pixels or vary as pixels do.

    A pixel follows its neighbours, beside it and below it, more closely than it follows the pixel
    half a row away. A survey's answers follow all others alike, and a spectrum's values only
    those beside them.
    """
    shape = square_shape(x.shape[1])
    if shape is None or (names and all(map(PIXEL_NAME.fullmatch, names))):
        return shape
    side = shape[0]
    some = _standardised(x)
    if shape[2:]:
        some = some[:, : side * side] if is_planar(x, 3) else some[:, ::3]
    beside, below, away = (np.mean(some[:, k:] * some[:, :-k]) for k in (1, side, side // 2))
    needed = max(LEAST_LEAD, STANDARD_ERRORS / math.sqrt(some.size))
    needed = max(needed, LEAST_BALANCE * (max(beside, below) - away))
    return shape if min(beside, below) - away > needed else None


def is_planar(x: Array, channels: int) -> bool:
    """Return whether rows hold all red, then green, then blue, as in CIFAR. The channels of one
    pixel are more alike than different pixels are."""
    some = _survey(x)
    apart = some.reshape(len(some), channels, -1).var(axis=1).mean()
    together = some.reshape(len(some), -1, channels).var(axis=2).mean()
    return bool(apart < together)


def _survey(x: Array) -> Array:
    some = np.nan_to_num(x[:: 1 + len(x) // SURVEYED].astype(np.float64))
    return np.asarray(some / (np.abs(some).max() or 1))


def _standardised(x: Array) -> Array:
    some = _survey(x)
    spread = some.std(axis=0)
    return np.asarray((some - some.mean(axis=0)) / np.where(spread > 1e-12, spread, 1))
