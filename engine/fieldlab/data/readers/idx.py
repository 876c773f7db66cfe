"""LeCun's two binary formats, IDX (MNIST) and NORB's, gzipped or not, with their sibling files."""

import math
import re
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, reading, require_room
from fieldlab.data.readers.folders_and_zips import is_hidden, open_unzipped
from fieldlab.data.readers.known import DIGITS_SPLIT
from fieldlab.data.readers.raw import Raw

IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
NORB_TYPES = {b"\x55\x4c\x3d\x1e": "u1", b"\x54\x4c\x3d\x1e": "<i4"}
CHUNK_BYTES = 1 << 22
# The words that tell one file of a set from another.
ROLE = re.compile(
    r"train(?:ing)?|t10k|test(?:ing)?|images?|labels?|idx\d|(?<=-)[dc]at(?=\.)|5x\d{5}x|\.gz$|[._-]",
    re.I,
)


def recognises(head: bytes) -> bool:
    is_idx = len(head) >= 4 and head[:2] == b"\0\0" and head[2] in IDX_TYPES and 1 <= head[3] <= 4
    return is_idx or head[:4] in NORB_TYPES


def read_set(path: Path) -> Raw:
    """Read the images and labels of the set that this file belongs to."""
    family = ROLE.sub("", path.name).lower()
    siblings = [
        p
        for p in sorted(path.parent.iterdir())
        if p != path and not is_hidden(p.name) and ROLE.sub("", p.name).lower() == family
    ]
    found: dict[tuple[bool, bool], Path] = {}  # (is test, is labels)
    for file in (path, *(p for p in siblings if p.is_file())):
        with reading(file, "an IDX or NORB file"), open_unzipped(file) as stream:
            labels = len(_header(stream, file.name)[1]) == 1
        found.setdefault((bool(re.search("t10k|test", file.name, re.I)), labels), file)
    if (False, False) not in found:  # test files alone are split like any other data
        found = {(False, labels): file for (test, labels), file in found.items() if test}
    if (False, False) not in found:
        raise FieldlabError(f"{path.name} holds labels, and no file of images lies beside it.")
    arrays = {role: read_array(file) for role, file in found.items()}
    raw = Raw(
        arrays[False, False],
        arrays.get((False, True)),
        arrays.get((True, False)),
        arrays.get((True, True)),
    )
    raw.notes.append(f"Read from {', '.join(file.name for _, file in sorted(found.items()))}.")
    if raw.x.dtype == np.uint8 and raw.x.ndim > 2 and raw.x.max() > 127:
        raw.full_scale = 255
    if raw.x.shape == (60_000, 28, 28):
        raw.paper_split = DIGITS_SPLIT
    return raw


def read_array(path: Path) -> Array:
    with reading(path, "an IDX or NORB file"), open_unzipped(path) as stream:
        dtype, shape = _header(stream, path.name)
        require_room(path.name, shape, dtype.itemsize)
        reduce: Callable[[Array], Array] = _norb_views if shape[1:] == (2, 96, 96) else np.asarray
        whole = np.concatenate(
            [reduce(chunk) for chunk in _chunks(stream, dtype, shape, path.name)]
        )
        if stream.read(1):  # this also makes gzip check its sum
            raise FieldlabError(f"{path.name} is longer than its header says.")
        return whole


def _header(stream: IO[bytes], name: str) -> tuple[np.dtype[np.generic], tuple[int, ...]]:
    head = stream.read(4)
    if not recognises(head):
        raise FieldlabError(
            f"{name} is no IDX or NORB file: it begins with {head.hex(' ') or 'nothing'}."
        )
    if head in NORB_TYPES:
        (rank,) = struct.unpack("<I", stream.read(4))
        if not 1 <= rank <= 4:
            raise FieldlabError(f"{name} is damaged: it claims {rank} dimensions.")
        stored = max(3, rank)
        code = NORB_TYPES[head]
        shape = struct.unpack(f"<{stored}I", stream.read(4 * stored))[:rank]
    else:
        code = IDX_TYPES[head[2]]
        shape = struct.unpack(f">{head[3]}I", stream.read(4 * head[3]))
    if 0 in shape:
        raise FieldlabError(f"{name} is empty: its header gives the shape {shape}.")
    return np.dtype(code), shape


def _chunks(
    stream: IO[bytes], dtype: np.dtype[np.generic], shape: tuple[int, ...], name: str
) -> Iterator[Array]:
    """Yield the array piece by piece, so that a header that lies costs no memory."""
    each = math.prod(shape[1:]) * dtype.itemsize
    for done in range(0, shape[0], step := max(1, CHUNK_BYTES // each)):
        report(f"Reading {name}", done, shape[0])
        count = min(step, shape[0] - done)
        if len(data := stream.read(count * each)) < count * each:
            raise FieldlabError(f"{name} is cut short: its header promises {shape[0]:,} samples.")
        yield np.frombuffer(data, dtype).reshape(count, *shape[1:])


def _norb_views(pairs: Array) -> Array:
    """Return the inner 64×64 of one camera's view at 32×32, as the merging paper does."""
    from PIL import Image

    inner = (Image.fromarray(view) for view in pairs[:, 0, 16:80, 16:80])
    return np.stack([np.asarray(view.resize((32, 32), Image.Resampling.BICUBIC)) for view in inner])
