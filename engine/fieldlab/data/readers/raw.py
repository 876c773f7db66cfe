"""What a reader hands over: the file's own values, before scaling, shaping and splitting."""

import gzip
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, cast

from fieldlab.core.arrays import Array

Opener = Callable[[], IO[bytes]]


@dataclass(eq=False)
class Raw:
    x: Array  # samples first
    y: Array | None = None  # "" or NaN for a sample that has no label
    x_test: Array | None = None
    y_test: Array | None = None
    shape: tuple[int, ...] | None = None  # of a flat row, where it is known
    column_major: bool = False  # flat rows only
    full_scale: float | None = None  # the value that means 1, where the format says
    paper_split: tuple[int, int] | None = None
    class_order: tuple[str, ...] = ()  # where the set has an order of its own
    names: list[str] = field(default_factory=list)  # of the samples: their files, or their IDs
    # Of a table: each column of x by name, with the words that its numbers stand for, if any.
    columns: dict[str, tuple[str, ...] | None] = field(default_factory=dict)
    named: bool = False  # whether those names come from a header
    label: str = ""  # the column that y comes from
    decimal: str = ""
    # Of picture files: the tables beside them, and the side of the patches that they were cut into.
    pictures: bool = False
    tables: dict[str, bytes] = field(default_factory=dict)
    patch: int = 0
    whitened: bool = False
    crop: float = 1.0
    fit: str = "trim"
    options: set[str] = field(default_factory=set)  # the reader's options that apply to this file
    notes: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


@dataclass(eq=False)
class Table:
    """Cells, before anyone has said what each column is for."""

    file: str
    header: list[str] | None
    columns: list[Any]  # pyarrow arrays
    writes_points: bool = True  # false where 1.234 may well be a thousand and more
    options: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def open_unzipped(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def is_hidden(name: str) -> bool:
    """For a path with forward slashes: whether the system made it, and not the user."""
    return bool(re.search(r"(^|/)(\.[^./]|~\$|__MACOSX/)", name))


def image_shape(values: int) -> tuple[int, ...] | None:
    """The square image, grey or colour, that this many values make."""
    for channels in ((), (3,)):
        side = math.isqrt(values // math.prod(channels))
        if side >= 5 and math.prod((side, side, *channels)) == values:
            return (side, side, *channels)
    return None
