"""Many picture files as one stack of samples."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from PIL import UnidentifiedImageError

from fieldlab.compute.pool import even_slices, spread
from fieldlab.core.arrays import Array
from fieldlab.core.control import Cancelled, checkpoint, report
from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.core.text import listed, natural
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers import patches
from fieldlab.data.readers.folders_and_zips import file_opener, is_hidden
from fieldlab.data.readers.picture_files import PHOTO_SIDE, OurExport, Wanted, pages, picture_size
from fieldlab.data.readers.raw import Opener, Raw, ReaderReport
from fieldlab.data.source import MADE_GREY, ReadOptions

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

Files = Mapping[str, Opener]
Size = tuple[int, int]  # width and height


def size_of(name: str, opener: Opener) -> Size | None:
    """Return a picture's width and height, or None if the file is no picture."""
    try:
        with opener() as stream:
            return picture_size(name, stream)
    except FieldlabError:
        raise
    except Exception:  # the decoders raise many kinds
        return None


def is_picture(path: Path) -> bool:
    return size_of(path.name, file_opener(path)) is not None


def read_pictures(every: Files, name: str, options: ReadOptions, known: Preparation | None) -> Raw:
    """Read the pictures among these files. With `known`, they are read as that preparation says."""
    files = {file: every[file] for file in sorted(every, key=natural) if not is_hidden(file)}
    told = ReaderReport(
        skipped=[f"{f}: a hidden or system file" for f in sorted(every.keys() - files)]
    )
    if known and len(known.shape) == 1:
        raise FieldlabError(f"{name} holds pictures, and the run learnt from a table's rows.")
    side = known.patch if known else _patch_side(files, name, options)
    wanted = (
        _as_prepared(files, name, known) if known else _as_asked(files, name, options, side, told)
    )
    require_room(name, [len(files), *(wanted.size or [PHOTO_SIDE] * 2), 1 + 2 * wanted.colour], 1)

    found = _decode(files, name, wanted, told.skipped)
    bands = known.bands if known else _pages_are_bands(found, name, options)
    samples = _of_one_depth(_samples(found, bands, known, told), known, told)
    if not samples:
        raise FieldlabError(f"No picture in {name} could be used. {told.skipped[-1]}.")
    first, example = next(iter(samples.items()))
    for file, array in samples.items():
        if array.shape[2:] != example.shape[2:]:
            raise FieldlabError(f"In {name}, {first} and {file} have different numbers of bands.")
    if side:
        raw = patches.cut(list(samples.values()), side, known.whitened if known else options.whiten)
    else:
        raw = Raw(np.stack(list(samples.values())), names=np.array(list(samples)))
        raw.full_scale = 255 if example.dtype == np.uint8 else None
        raw.options = {"size", "crop", "fit", "patch"}
    if not (wanted.colour or known) and _has_colour(files, list(found)):
        told.notes.append(MADE_GREY)
    raw.pictures = True
    deep = example.dtype != np.uint8
    raw.recipe |= {"crop": wanted.crop, "fit": wanted.fit, "bands": bands, "deep": deep}
    raw.options |= {"colour", "pages"}
    raw.notes += told.notes
    raw.skipped = told.skipped
    for file in [file for file in files if file.lower().endswith(TABLE_ENDINGS)][:MOST_TABLES]:
        with files[file]() as stream:
            raw.tables[file] = stream.read(MOST_TABLE_BYTES)
    return raw


def _as_prepared(files: Files, name: str, known: Preparation) -> Wanted:
    height, width = (
        known.shape[:2][::-1] if known.column_major and not known.flat else known.shape[:2]
    )
    if not (height and width):  # a model may leave them open
        usual = _median(_survey(files, name))
        width, height = _scaled(usual, height / usual[1] or width / usual[0] or 1)
    colour = known.shape[2:] == (3,) and not known.bands
    return Wanted(None if known.patch else (width, height), colour, known.crop, known.fit)


def _as_asked(
    files: Files, name: str, options: ReadOptions, side: int, told: ReaderReport
) -> Wanted:
    if options.shape and (side or options.size or len(options.shape) == 1):
        raise FieldlabError("For pictures, --shape is HEIGHTxWIDTH, without --size or --patch.")
    if side:
        return Wanted(None, options.colour)
    sizes = _survey(files, name)
    size = _median(sizes)
    if options.shape:
        size = options.shape[1], options.shape[0]
    elif options.size or max(size) > LARGEST_KEPT_SIDE:
        size = _scaled(size, (options.size or SHRUNK_SIDE) / max(size))
    if set(sizes.values()) != {size}:
        told.notes.append(f"Pictures are resized to {size[1]}×{size[0]} (see --size and --fit).")
    colour = options.colour or ((options.shape or ())[2:] == (3,) and options.pages != "bands")
    return Wanted(size, colour, options.crop, options.fit)


def _survey(files: Files, name: str) -> dict[str, Size]:
    """Return the sizes of some of the pictures."""
    names = list(files)
    for surveyed in (names[:: max(1, len(names) // SURVEYED)], names):
        if sizes := {file: size for file in surveyed if (size := size_of(file, files[file]))}:
            return sizes
    raise FieldlabError(f"{name} holds no pictures.")


def _median(sizes: Mapping[str, Size]) -> Size:
    width, height = np.percentile(list(sizes.values()), 50, axis=0, method="lower").tolist()
    return width, height


def _scaled(size: Size, factor: float) -> Size:
    return max(1, round(size[0] * factor)), max(1, round(size[1] * factor))


def _patch_side(files: Files, name: str, options: ReadOptions) -> int:
    """Return the side of the patches to cut, or 0. Unless the user has said, patches are for a
    few large, single pictures that nobody has sorted into classes."""
    if options.patch is not None or options.size or options.shape or len(files) > SURVEYED:
        return options.patch or 0
    sizes = _survey(files, name)
    if len(sizes) > FEW_PHOTOS or min(map(min, sizes.values())) <= LARGEST_KEPT_SIDE:
        return 0
    has_folders = len({file.rpartition("/")[0] for file in sizes}) > 1
    has_labels = any("label" in f.lower() and f.lower().endswith(TABLE_ENDINGS) for f in files)
    first = next(iter(sizes))
    read = _pages_or_reason(first, files[first], Wanted((2, 2), False))
    is_stack = sum(not isinstance(page, str) for page in read) > 1
    return 0 if has_folders or has_labels or is_stack else patches.PATCH_SIDE


def _decode(files: Files, name: str, wanted: Wanted, skipped: list[str]) -> dict[str, list[Array]]:
    """Return each readable file's pages."""
    found: dict[str, list[Array]] = {}
    names = list(files)

    def decode(part: slice) -> dict[str, list[Array | str]]:
        return {file: _pages_or_reason(file, files[file], wanted) for file in names[part]}

    def gather(results: dict[str, list[Array | str]]) -> None:
        report(f"Reading {name}", len(found), len(files))
        for file, read in results.items():
            for number, page in enumerate(read, 1):
                if not isinstance(page, str):
                    found.setdefault(file, []).append(page)
                else:
                    place = f"{file}, page {number}" if len(read) > 1 else file
                    skipped.append(f"{place}: {page}")

    parts = even_slices(len(names), max(2, len(names) // FILES_AT_ONCE))
    sizes = [size_of(file, files[file]) or (0, 0) for file in names[:: 1 + len(names) // 5]]
    if max(map(math.prod, sizes), default=0) < PIXELS_WORTH_A_CORE:
        for part in parts:
            gather(decode(part))
    else:
        with warnings.catch_warnings():  # threads that each silence warnings would leave them so
            spread(decode, parts, gather)
    return found


def _pages_or_reason(file: str, opener: Opener, wanted: Wanted) -> list[Array | str]:
    read = []
    try:
        with opener() as stream:
            for page in pages(file, stream, wanted):
                checkpoint()
                read.append(page)
    except (FieldlabError, Cancelled):
        raise
    except OurExport:
        return ["exported by Fieldlab"]
    except UnidentifiedImageError:
        return ["not a picture"]
    except Exception as error:  # the decoders raise many kinds
        return [f"damaged ({error})"]
    return read


def _pages_are_bands(found: Mapping[str, list[Array]], name: str, options: ReadOptions) -> bool:
    counts = {len(stack) for stack in found.values()}
    if options.pages == "auto" and len(found) > 1 and len(counts) == 1 and max(counts) > 1:
        problem = f"Every file in {name} has {max(counts)} pages. Are those samples or bands?"
        raise Ambiguous(problem, "pages", ["samples", "bands"])
    return options.pages == "bands" and max(counts, default=0) > 1


def _samples(
    found: Mapping[str, list[Array]], bands: bool, known: Preparation | None, told: ReaderReport
) -> dict[str, Array]:
    samples = {}
    for file, stack in found.items():
        if len(stack) == 1:
            samples[file] = stack[0]
        elif bands or (known and stack[0].ndim == 2 and known.shape[2:] == (len(stack),)):
            samples[file] = np.dstack(stack)
        else:
            samples |= {f"{file}:{number}": page for number, page in enumerate(stack, 1)}
    if len(samples) > len(found):
        told.notes.append("Each page of a TIFF file is a sample (see --pages).")
    return samples


def _of_one_depth(
    samples: dict[str, Array], known: Preparation | None, told: ReaderReport
) -> dict[str, Array]:
    """Return the pictures in the run's bit depth, or without a run in that of most of them.

    A deep picture can be brought down to eight bits. Nothing says what the values of a picture of
    eight bits would be among deep ones, which seldom fill their range.
    """
    deep = {file: array for file, array in samples.items() if array.dtype != np.uint8}
    if known.deep if known else 2 * len(deep) > len(samples):
        told.skipped += [f"{f}: it has 8 bits, and needs more" for f in samples if f not in deep]
        return deep
    if not deep:
        return samples
    if known is None or (known.low, known.high) == ((0,), (255,)):
        told.notes.append(f"Brought down to 8 bits: {listed(list(deep))}.")
        return samples | {file: _as_bytes(array) for file, array in deep.items()}
    # The run learnt from arrays, whose range then stands for black to white.
    low, span = (
        (0, 255) if len(known.low) > 1 or known.as_they_are else (known.low[0], known.spans[0])
    )
    return {file: deep.get(file, low + span / 255 * array) for file, array in samples.items()}


def _as_bytes(deep: Array) -> Array:
    levels = deep / 257 if deep.max() > 1 else deep * 255
    return np.asarray(np.clip(np.rint(levels), 0, 255), np.uint8)


def _has_colour(files: Files, names: Sequence[str]) -> bool:
    for file in names[:: max(1, len(names) // 5)]:
        with files[file]() as stream:
            pixels = np.atleast_3d(next(pages(file, stream, Wanted((8, 8), colour=True))))
        if pixels.shape[2] == 3 and np.ptp(pixels, axis=2).max() > 0.08 * max(pixels.max(), 255):
            return True
    return False
