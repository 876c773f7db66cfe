"""Folders and zips of pictures, with subfolders as classes."""

import io
import re
import warnings
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, require_room
from fieldlab.data.prepare import natural
from fieldlab.data.readers import patches
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions

MOST_FILES = 1_000_000
MOST_PIXELS = 80_000_000
MOST_BYTES_IN_FILE, MOST_BYTES_IN_ZIP = 500e6, 20e9
FEW_PHOTOS, PHOTO_SIDE = 20, 1024
LARGEST_KEPT_SIDE, SHRUNK_SIDE = 64, 32
SURVEYED = 200
# Pillow hands these to Ghostscript, or only pretends to read them.
UNWANTED_FORMATS = {"EPS", "HDF5", "GRIB", "BUFR", "MPEG", "WMF"}

Opener = Callable[[], IO[bytes]]


class TooLarge(FieldlabError):
    pass


def list_files(folder: Path) -> list[Path]:
    files = list(islice((path for path in folder.rglob("*") if path.is_file()), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        raise FieldlabError(
            f"{folder.name} holds more than {MOST_FILES:,} files, which is the limit."
        )
    return files


def is_picture(path: Path) -> bool:
    return _size(path.name, partial(_bytes_of, path)) is not None


def read_files(root: Path, files: Sequence[Path], options: ReadOptions) -> Raw:
    start = len(root.parts)
    return _read(
        {"/".join(file.parts[start:]): partial(_bytes_of, file) for file in files},
        root.name,
        options,
    )


def read_zip(archive: zipfile.ZipFile, name: str, options: ReadOptions) -> Raw:
    members = [member for member in archive.infolist() if not member.is_dir()]
    sizes = [member.file_size for member in members]
    if (
        len(members) > MOST_FILES
        or sum(sizes) > MOST_BYTES_IN_ZIP
        or max(sizes, default=0) > MOST_BYTES_IN_FILE
    ):
        raise FieldlabError(
            f"{name} unpacks to {sum(sizes) / 1e9:,.1f} GB in {len(members):,} files. The limits "
            "are "
            f"{MOST_BYTES_IN_ZIP / 1e9:g} GB, {MOST_FILES:,} files and "
            f"{MOST_BYTES_IN_FILE / 1e6:g} MB a file."
        )
    return _read(
        {m.filename.replace("\\", "/"): partial(_unpack, archive, m) for m in members},
        name,
        options,
    )


def _bytes_of(path: Path) -> IO[bytes]:
    return path.open("rb")


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    return io.BytesIO(archive.read(member)) if member.file_size < 1e6 else archive.open(member)


def _read(files: Mapping[str, Opener], name: str, options: ReadOptions) -> Raw:
    names = sorted((n for n in files if not re.search(r"(^|/)(\.|__MACOSX/)", n)), key=natural)
    skipped = [f"{n}: a hidden or system file" for n in sorted(files.keys() - set(names))]
    surveyed = names[:: max(1, len(names) // SURVEYED)]
    sizes = [size for n in surveyed if (size := _size(n, files[n]))] or [
        size for n in names if (size := _size(n, files[n]))
    ]
    if not sizes:
        raise FieldlabError(f"{name} holds no pictures.")
    few_photos = (
        len(sizes) <= FEW_PHOTOS
        and len(names) <= SURVEYED
        and min(map(min, sizes)) > LARGEST_KEPT_SIDE
    )
    side = (
        options.patch
        if options.patch is not None
        else patches.PATCH_SIDE
        if few_photos and not options.size
        else 0
    )
    size = None if side else _common_size(sizes, options.size)
    require_room(
        name,
        [
            len(names),
            *(size or np.minimum(sizes[0], PHOTO_SIDE).tolist()),
            3 if options.colour else 1,
        ],
        1,
    )

    kept, arrays = [], []
    for done, file in enumerate(names):
        report(f"Reading {name}", done, len(names))
        try:
            with files[file]() as stream:
                arrays.append(_pixels(_open(file, stream), size, options.colour))
            kept.append(file)
        except TooLarge:
            raise
        except UnidentifiedImageError:
            skipped.append(f"{file}: not a picture")
        except Exception as error:  # Pillow's decoders raise many kinds
            skipped.append(f"{file}: damaged ({error})")
    if not arrays:
        raise FieldlabError(f"No picture in {name} could be read. {skipped[-1]}.")

    deep = [array.dtype != np.uint8 for array in arrays]
    if any(deep) and not all(deep):
        arrays = [
            a
            if not d
            else np.clip(np.rint(a / 257 if a.max() > 1 else a * 255), 0, 255).astype(np.uint8)
            for a, d in zip(arrays, deep, strict=True)
        ]
    raw = (
        patches.cut(arrays, side)
        if side
        else _labelled(np.stack(arrays), list(map(PurePosixPath, kept)))
    )
    if size and set(sizes) != {size}:
        raw.notes.append(
            f"Pictures are resized, and trimmed to fit, to {size[1]}×{size[0]} (see --size)."
        )
    if not options.colour and any(
        _is_colourful(files[file]) for file in kept[:: max(1, len(kept) // 5)]
    ):
        raw.notes.append("Colour pictures are made grey (see --colour).")
    raw.skipped, raw.full_scale = skipped, None if all(deep) and not side else 255
    return raw


def _open(name: str, stream: IO[bytes]) -> Image.Image:
    refusal = f"{name} has more than {MOST_PIXELS / 1e6:g} million pixels, which is the limit."
    try:
        with warnings.catch_warnings(action="ignore"):
            picture = Image.open(stream)
    except Image.DecompressionBombError:
        raise TooLarge(refusal) from None
    if picture.format in UNWANTED_FORMATS:
        raise UnidentifiedImageError
    if picture.width * picture.height > MOST_PIXELS:
        raise TooLarge(refusal)
    return picture


def _size(name: str, opener: Opener) -> tuple[int, int] | None:
    """Width and height when upright, or None if this is no picture."""
    try:
        with opener() as stream:
            picture = _open(name, stream)
            turned = picture.getexif().get(0x0112, 1) > 4 and picture.format != "TIFF"
            return (picture.height, picture.width) if turned else picture.size
    except TooLarge:
        raise
    except Exception:
        return None


def _is_colourful(opener: Opener) -> bool:
    with opener() as stream:
        return bool(np.ptp(_pixels(_open("", stream), (8, 8), colour=True), axis=2).max() > 20)


def _common_size(sizes: Sequence[tuple[int, int]], longer: int | None) -> tuple[int, int]:
    width, height = np.percentile(sizes, 50, axis=0, method="lower").tolist()
    if longer is None and max(width, height) <= LARGEST_KEPT_SIDE:
        return width, height
    scale = (longer or SHRUNK_SIDE) / max(width, height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def _pixels(picture: Image.Image, size: tuple[int, int] | None, colour: bool) -> Array:
    """Bytes; or, for a picture of more than eight bits, its own values as floats."""
    side = 2 * max(size) if size else PHOTO_SIDE
    picture.draft(None, (side, side))  # JPEG can decode at a fraction of its size
    ImageOps.exif_transpose(picture, in_place=True)
    deep = picture.mode.startswith(("I", "F"))
    if picture.has_transparency_data and not deep:
        picture = _on_background(picture.convert("RGBA"))
    picture = picture.convert("F" if deep else "RGB" if colour else "L")
    if size is None:
        picture.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
    elif picture.size != size:
        picture = ImageOps.fit(picture, size, Image.Resampling.BILINEAR)
    pixels = np.asarray(picture)
    return np.repeat(pixels[..., None], 3, axis=2) if deep and colour else pixels


def _on_background(picture: Image.Image) -> Image.Image:
    """On white; but a white drawing would vanish there, and goes on black."""
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    if np.asarray(on_white).min() < 250:
        return on_white
    return Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture)


def _labelled(x: Array, files: Sequence[PurePosixPath]) -> Raw:
    """Folders named train and test give the split, and the other folders the classes."""
    folders = [file.parts[:-1] for file in files]
    while all(folders) and len({parts[0] for parts in folders}) == 1:
        folders = [parts[1:] for parts in folders]
    tops = [parts[0].lower() if parts else "" for parts in folders]
    test = np.array([bool(re.fullmatch("test(ing)?", top)) for top in tops])
    if not test.any():
        test = np.array([bool(re.fullmatch("val(id(ation)?)?", top)) for top in tops])
    if split := any(re.fullmatch("train(ing)?", top) for top in tops) and test.any():
        folders = [parts[1:] for parts in folders]

    raw = Raw(x)
    prefixes = [re.split(r"[._\- ]", file.name)[0] for file in files]
    if any(folders):
        raw.y = np.array([parts[0] if parts else "(no folder)" for parts in folders])
    elif 2 <= len(set(prefixes)) <= len(files) / 3:
        raw.y = np.array(prefixes)
        raw.notes.append("The classes are the first words of the files' names.")
    if split:
        raw.x, raw.x_test = x[~test], x[test]
        raw.y, raw.y_test = (None, None) if raw.y is None else (raw.y[~test], raw.y[test])
    return raw
