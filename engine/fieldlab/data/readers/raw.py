"""What a reader hands over: the file's own values, before scaling, shaping and splitting."""

import gzip
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, cast

from fieldlab.core.arrays import Array


@dataclass(eq=False)
class Raw:
    x: Array  # samples first
    y: Array | None = None
    x_test: Array | None = None
    y_test: Array | None = None
    shape: tuple[int, ...] | None = None  # of a flat row, where it is known
    column_major: bool = False  # flat rows only
    full_scale: float | None = None  # the value that means 1, where the format says
    paper_split: tuple[int, int] | None = None
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def open_unzipped(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def image_shape(values: int) -> tuple[int, ...] | None:
    """The square image, grey or colour, that this many values make."""
    for channels in ((), (3,)):
        side = math.isqrt(values // math.prod(channels))
        if side >= 5 and math.prod((side, side, *channels)) == values:
            return (side, side, *channels)
    return None
