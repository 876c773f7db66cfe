"""Many picture files as one stack of samples."""

import math
import warnings
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import UnidentifiedImageError

from fieldlab.compute.pool import even_slices, spread
from fieldlab.core.arrays import Array
from fieldlab.core.control import Cancelled, checkpoint, report
from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.core.text import natural
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers import patches
from fieldlab.data.readers.picture_files import (
    PHOTO_SIDE,
    OurExport,
    TooLarge,
    Wanted,
    pages,
    picture_size,
)
from fieldlab.data.readers.raw import Opener, Raw, is_hidden
from fieldlab.data.source import ReadOptions

FEW_PHOTOS = 20
LARGEST_KEPT_SIDE = 64
SHRUNK_SIDE = 32
SURVEYED = 200
TABLE_ENDINGS = (".csv", ".tsv", ".xlsx", ".ods", "labels.txt")
FILES_AT_ONCE = 8
# Reading smaller pictures is mostly Python, which only one thread can run at a time.
PIXELS_WORTH_A_CORE = 30_000
MOST_TABLES = 10
MOST_TABLE_BYTES = 100_000_000


def size_of(name: str, opener: Opener) -> tuple[int, int] | None:
    """None if this is no picture."""
    try:
        with opener() as stream:
            return picture_size(name, stream)
    except TooLarge:
        raise
    except Exception:  # the decoders raise many kinds
        return None


def is_picture(path: Path) -> bool:
    return size_of(path.name, lambda: path.open("rb")) is not None


def read_pictures(
    files: Mapping[str, Opener], name: str, options: ReadOptions, known: Preparation | None
) -> Raw:
    """`files` has every file by its path. With `known`, pictures get that preparation's shape."""
    names = sorted((file for file in files if not is_hidden(file)), key=natural)
    skipped = [f"{file}: a hidden or system file" for file in sorted(files.keys() - set(names))]
    notes: list[str] = []
    if known:
        if len(known.shape) == 1:
            raise FieldlabError(f"{name} holds pictures, and the run learnt from a table's rows.")
        side = known.patch
        height, width = known.shape[:2]
        if not (height and width):  # a model may leave them open
            usual = _median_size(_survey({n: files[n] for n in names}, name))
            scale = height / usual[1] or width / usual[0] or 1
            width, height = (max(1, round(scale * length)) for length in usual)
        size = None if side else (width, height)
        wanted = Wanted(size, known.shape[2:] == (3,), known.crop, known.fit)
    else:
        side, wanted = _choose_size({n: files[n] for n in names}, name, options, notes)
    require_room(name, [len(names), *(wanted.size or [PHOTO_SIDE] * 2), 1 + 2 * wanted.colour], 1)

    found = _decode({file: files[file] for file in names}, name, wanted, skipped)
    if not found:
        raise FieldlabError(f"No picture in {name} could be read. {skipped[-1]}.")
    has_stacks = any(len(stack) > 1 for stack in found.values())
    samples = _samples(found, name, options, known)
    arrays = _of_one_depth(samples, name)
    if side:
        raw = patches.cut(arrays, side, known.whitened if known else options.whiten)
    else:
        raw = Raw(np.stack(arrays), names=list(samples))
    raw.notes += notes
    if len(samples) > len(found):
        raw.notes.append("Each page of a TIFF file is a sample (see --pages).")
    if not (wanted.colour or known) and _has_colour(files, list(found)):
        raw.notes.append("Colour pictures are made grey (see --colour).")
    raw.pictures = True
    raw.patch = side
    raw.crop = wanted.crop
    raw.fit = wanted.fit
    raw.full_scale = 255 if side or arrays[0].dtype == np.uint8 else None
    raw.skipped = skipped
    raw.options = {"colour", "patch"} | ({"pages"} if has_stacks else set())
    raw.options |= {"whiten"} if side else {"size", "crop", "fit"}
    for file in [file for file in names if file.lower().endswith(TABLE_ENDINGS)][:MOST_TABLES]:
        with files[file]() as stream:
            raw.tables[file] = stream.read(MOST_TABLE_BYTES)
    return raw


def _choose_size(
    files: Mapping[str, Opener], name: str, options: ReadOptions, notes: list[str]
) -> tuple[int, Wanted]:
    """The side of the patches to cut, or 0; and what to make of each picture."""
    sizes = _survey(files, name)
    side = options.patch or 0
    if options.patch is None and not options.size and _are_photographs(files, sizes):
        side = patches.PATCH_SIDE
    if side:
        return side, Wanted(None, options.colour)
    width, height = _median_size(sizes)
    if options.size or max(width, height) > LARGEST_KEPT_SIDE:
        scale = (options.size or SHRUNK_SIDE) / max(width, height)
        width = max(1, round(width * scale))
        height = max(1, round(height * scale))
    if set(sizes.values()) != {(width, height)}:
        notes.append(f"Pictures are resized, and trimmed to fit, to {height}×{width} (see --size).")
    return 0, Wanted((width, height), options.colour, options.crop, options.fit)


def _survey(files: Mapping[str, Opener], name: str) -> dict[str, tuple[int, int]]:
    """Return the width and height of some of the pictures."""
    names = list(files)
    for surveyed in (names[:: max(1, len(names) // SURVEYED)], names):
        if sizes := {file: size for file in surveyed if (size := size_of(file, files[file]))}:
            return sizes
    raise FieldlabError(f"{name} holds no pictures.")


def _median_size(sizes: Mapping[str, tuple[int, int]]) -> tuple[int, int]:
    width, height = np.percentile(list(sizes.values()), 50, axis=0, method="lower").tolist()
    return width, height


def _are_photographs(files: Mapping[str, Opener], sizes: Mapping[str, tuple[int, int]]) -> bool:
    """A few large, single pictures that nobody has sorted into classes."""
    if len(sizes) > FEW_PHOTOS or len(files) > SURVEYED:
        return False
    if min(map(min, sizes.values())) <= LARGEST_KEPT_SIDE:
        return False
    if len({file.rpartition("/")[0] for file in sizes}) > 1:
        return False
    if any("label" in file.lower() and file.lower().endswith(TABLE_ENDINGS) for file in files):
        return False
    file = next(iter(sizes))
    try:
        with files[file]() as stream:
            return len(list(islice(pages(file, stream, Wanted((2, 2), False)), 2))) == 1
    except OSError:
        return True  # damaged, which is reported later


def _decode(
    files: Mapping[str, Opener], name: str, wanted: Wanted, skipped: list[str]
) -> dict[str, list[Array]]:
    """Each readable file's pages."""
    found = {}
    names = list(files)
    done = 0

    def decode(part: slice) -> dict[str, list[Array] | str]:
        return {file: _pages_or_reason(file, files[file], wanted) for file in names[part]}

    def gather(results: dict[str, list[Array] | str]) -> None:
        nonlocal done
        done += len(results)
        report(f"Reading {name}", done, len(files))
        for file, result in results.items():
            if isinstance(result, str):
                skipped.append(f"{file}: {result}")
            else:
                found[file] = result

    parts = even_slices(len(names), max(2, len(names) // FILES_AT_ONCE))
    sizes = [size_of(file, files[file]) or (0, 0) for file in names[:: 1 + len(names) // 5]]
    if max(map(math.prod, sizes), default=0) < PIXELS_WORTH_A_CORE:
        for part in parts:
            gather(decode(part))
    else:
        with warnings.catch_warnings():  # threads that each silence warnings would leave them so
            spread(decode, parts, gather)
    return found


def _pages_or_reason(file: str, opener: Opener, wanted: Wanted) -> list[Array] | str:
    stack = []
    try:
        with opener() as stream:
            for page in pages(file, stream, wanted):
                checkpoint()
                stack.append(page)
    except (FieldlabError, Cancelled):
        raise
    except OurExport:
        return "exported by Fieldlab"
    except UnidentifiedImageError:
        return "not a picture"
    except Exception as error:  # the decoders raise many kinds
        return f"damaged ({error})"
    return stack


def _samples(
    found: Mapping[str, list[Array]], name: str, options: ReadOptions, known: Preparation | None
) -> dict[str, Array]:
    counts = {len(stack) for stack in found.values()}
    as_bands = options.pages == "bands"
    if known:
        as_bands = counts == set(known.shape[2:]) and next(iter(found.values()))[0].ndim == 2
    elif options.pages == "auto" and len(found) > 1 and len(counts) == 1 and max(counts) > 1:
        problem = f"Every file in {name} has {max(counts)} pages. Are those samples or bands?"
        raise Ambiguous(problem, "pages", ["samples", "bands"])
    samples = {}
    for file, stack in found.items():
        if len(stack) == 1:
            samples[file] = stack[0]
        elif as_bands:
            samples[file] = np.dstack(stack)
        else:
            samples |= {f"{file}:{number}": page for number, page in enumerate(stack, 1)}
    return samples


def _of_one_depth(samples: Mapping[str, Array], name: str) -> list[Array]:
    """Among pictures of eight bits, a deeper one is brought down to eight."""
    first, example = next(iter(samples.items()))
    for file, array in samples.items():
        if array.shape[2:] != example.shape[2:]:
            raise FieldlabError(f"In {name}, {first} and {file} have different numbers of bands.")
    arrays = list(samples.values())
    if len({array.dtype for array in arrays}) == 1:
        return arrays
    return [array if array.dtype == np.uint8 else _as_bytes(array) for array in arrays]


def _as_bytes(deep: Array) -> Array:
    levels = deep / 257 if deep.max() > 1 else deep * 255
    return np.asarray(np.clip(np.rint(levels), 0, 255), np.uint8)


def _has_colour(files: Mapping[str, Opener], names: Sequence[str]) -> bool:
    for file in names[:: max(1, len(names) // 5)]:
        with files[file]() as stream:
            pixels = next(pages(file, stream, Wanted((8, 8), colour=True)))
        if pixels.shape[2] == 3 and np.ptp(pixels, axis=2).max() > 0.08 * max(pixels.max(), 255):
            return True
    return False
