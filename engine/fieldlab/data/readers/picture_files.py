"""One picture file: its size, and its pixels."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.ImageFile import ImageFile
from PIL.TiffImagePlugin import TiffImageFile

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError, require_room
from fieldlab.core.files import SIGNATURE
from fieldlab.data.readers import heic

MOST_PIXELS = 80_000_000
PHOTO_SIDE = 1024
SMALL_PAGE = 128 * 128
# Pillow hands these to Ghostscript, or only pretends to read them.
UNWANTED_FORMATS = {"EPS", "HDF5", "GRIB", "BUFR", "MPEG", "WMF"}
TIFF_HEADS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
GREY_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)
ORIENTATION = 0x0112
SUBFILE_TYPE = 0x00FE
COPY_OR_MASK = 0b101
SMALLER_COPY = "a smaller copy or a mask"
DEEP_WHITE = 65_535


class OurExport(Exception):
    """A picture that Fieldlab drew, which is never data."""


@dataclass(frozen=True)
class Wanted:
    size: tuple[int, int] | None  # width and height; None keeps a photograph large
    colour: bool
    crop: float = 1.0  # the share of the height and the width that is kept
    fit: str = "trim"


def picture_size(name: str, stream: IO[bytes]) -> tuple[int, int]:
    """Return a picture's width and height when it is upright."""
    with warnings.catch_warnings(action="ignore"):
        if tiff := _tiff_beyond_pillow(name, stream):
            return tiff.pages.first.imagewidth, tiff.pages.first.imagelength
        picture = _open(name, stream)
        turned = picture.format != "TIFF" and picture.getexif().get(ORIENTATION, 1) > 4
    return (picture.height, picture.width) if turned else picture.size


def pages(name: str, stream: IO[bytes], wanted: Wanted) -> Iterator[Array | str]:
    """Yield each page of a file, or the reason why it is no sample.

    Pixels are bytes. With more than eight bits they are floats, and keep their own values.
    """
    with warnings.catch_warnings(action="ignore"):
        tiff = _tiff_beyond_pillow(name, stream)
        picture = None if tiff else _open(name, stream)
    if picture is None:
        for series in tiff.series:
            for level in series.levels:
                if level is series and not series.keyframe.subfiletype & COPY_OR_MASK:
                    yield from _tiff_pages(name, series, wanted)
                else:
                    yield SMALLER_COPY
    elif isinstance(picture, TiffImageFile):
        require_room(name, (picture.n_frames, *(wanted.size or picture.size)), 4)
        for page in ImageSequence.Iterator(picture):
            _check_size(name, *page.size)
            is_copy = picture.tell() and picture.tag_v2.get(SUBFILE_TYPE, 0) & COPY_OR_MASK
            yield SMALLER_COPY if is_copy else _from_pillow(page, wanted)
    elif picture.format == "PNG" and picture.mode != "I;16" and "16" in str(picture.tile[0].args):
        yield _from_deep_png(stream, wanted)
    else:
        frames = getattr(picture, "n_frames", 1)
        yield _from_pillow(picture, wanted)
        if frames > 1:
            yield "only a TIFF file gives more than its first frame"


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(8)
    stream.seek(0)
    return head


def _check_size(name: str, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise FieldlabError(
            f"{name} has more than {MOST_PIXELS / 1e6:g} million pixels, which is the limit."
        )


def _open(name: str, stream: IO[bytes]) -> ImageFile:
    if heic.is_heic(stream) and not heic.load_reader():
        raise FieldlabError(heic.advice(name))
    try:
        picture = Image.open(stream)
    except Image.DecompressionBombError:
        _check_size(name, MOST_PIXELS, 2)
        raise
    if picture.format in UNWANTED_FORMATS:
        raise UnidentifiedImageError
    _check_size(name, *picture.size)
    maker = picture.info.get("Software") or picture.info.get("comment", b"")[: len(SIGNATURE)]
    if maker in (SIGNATURE, SIGNATURE.encode()):
        raise OurExport
    return picture


def _tiff_beyond_pillow(name: str, stream: IO[bytes]) -> Any:
    """Return tifffile's view of a TIFF that Pillow would read wrongly or slowly, or else None."""
    if not _head(stream).startswith(TIFF_HEADS):
        return None
    from tifffile import PHOTOMETRIC, TiffFile

    tiff = TiffFile(stream)
    series = tiff.series[0]
    page = series.keyframe
    _check_size(name, page.imagewidth, page.imagelength)
    bands = page.samplesperpixel - sum(extra != 0 for extra in page.extrasamples)
    is_grey = page.photometric == PHOTOMETRIC.MINISBLACK
    most_bands = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.RGB: 3}.get(page.photometric, 4)
    has_more_bands = "C" in series.axes or bands > most_bands
    is_plain = is_grey and bands == 1 and series.dtype in (np.uint16, np.uint32, np.float32)
    has_more_bits = series.dtype.kind == "i" or (page.bitspersample > 8 and not is_plain)
    # ImageJ describes only the first page of a very large stack.
    has_hidden_pages = len(series.pages) * page.size != series.size
    # Large pages are better read one by one, and shrunk.
    is_small_stack = page.size <= SMALL_PAGE and page.size < series.size and len(tiff.series) == 1
    is_small_stack &= is_grey and page.samplesperpixel == 1 and page.bitspersample in (8, 16, 32)
    is_small_stack &= page.tags.valueof(ORIENTATION, 1) == 1
    return tiff if has_more_bands or has_more_bits or has_hidden_pages or is_small_stack else None


def _tiff_pages(name: str, series: Any, wanted: Wanted) -> Iterator[Array]:
    from tifffile import PHOTOMETRIC

    require_room(name, series.shape, series.dtype.itemsize)
    page = series.keyframe
    last = [series.axes.index(axis) for axis in "YXCS" if axis in series.axes]
    pixels = np.moveaxis(series.asarray(), last, range(-len(last), 0))
    height, width, *bands = pixels.shape[-len(last) :]
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        pixels = (1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1) - pixels
    is_rgb = page.photometric == PHOTOMETRIC.RGB and 0 not in page.extrasamples
    for picture in pixels.reshape(-1, height, width, math.prod(bands)):
        yield _from_bands(picture, wanted, is_rgb)


def _from_deep_png(stream: IO[bytes], wanted: Wanted) -> Array:
    from imagecodecs import png_decode  # Pillow keeps only the top byte of deep colour

    stream.seek(0)
    pixels = png_decode(stream.read())
    colours = pixels[..., [0, 0, 0] if pixels.shape[2] < 3 else [0, 1, 2]]
    if pixels.shape[2] % 2 == 0 and pixels[..., -1].min() < DEEP_WHITE:
        opacity = pixels[..., -1:] / DEEP_WHITE
        on_white = colours * opacity + DEEP_WHITE * (1 - opacity)
        colours = on_white if on_white.min() < 0.98 * DEEP_WHITE else colours * opacity
    return _from_bands(colours, wanted, True)


def _from_bands(pixels: Array, wanted: Wanted, is_rgb: bool) -> Array:
    """Resize every band. Red, green and blue are first made grey, unless colour is wanted."""
    if is_rgb:
        pixels = pixels[..., :3] if wanted.colour else (pixels[..., :3] @ GREY_WEIGHTS)[..., None]
    bands = [
        np.asarray(_resized(Image.fromarray(_plain(band)), wanted))
        for band in np.moveaxis(pixels, -1, 0)
    ]
    if len(bands) == 1 and not wanted.colour:
        return bands[0]
    return np.stack(bands * 3 if len(bands) == 1 else bands, axis=-1)


def _plain(band: Array) -> Array:
    return np.ascontiguousarray(band, np.uint8 if band.dtype == np.uint8 else np.float32)


def _from_pillow(picture: Image.Image, wanted: Wanted) -> Array:
    side = round(2 * max(wanted.size) / wanted.crop) if wanted.size else PHOTO_SIDE
    picture.draft(None, (side, side))  # JPEG can decode at a fraction of its size
    ImageOps.exif_transpose(picture, in_place=True)
    if picture.mode.startswith(("I", "F")):
        return _from_bands(np.asarray(picture.convert("F"))[..., None], wanted, False)
    if picture.has_transparency_data:
        picture = _on_background(picture.convert("RGBA"))
    return np.asarray(_resized(picture.convert("RGB" if wanted.colour else "L"), wanted))


def _resized(picture: Image.Image, wanted: Wanted) -> Image.Image:
    if wanted.size is None:
        picture.thumbnail((PHOTO_SIDE, PHOTO_SIDE))
        return picture
    if wanted.crop < 1:
        proportions = wanted.size if wanted.fit == "trim" else picture.size
        picture = _middle(picture, proportions, wanted.crop)
    if picture.size == wanted.size:
        return picture
    if wanted.fit == "stretch":
        return picture.resize(wanted.size, Image.Resampling.BILINEAR)
    if wanted.fit == "letterbox":
        return ImageOps.pad(picture, wanted.size, Image.Resampling.BILINEAR)
    return ImageOps.fit(picture, wanted.size, Image.Resampling.BILINEAR)


def _middle(picture: Image.Image, shape: tuple[int, int], share: float) -> Image.Image:
    """Cut between whole pixels. A cut through the middle of one would blur the whole picture."""
    scale = share * min(picture.width / shape[0], picture.height / shape[1])
    width = max(1, round(scale * shape[0]))
    height = max(1, round(scale * shape[1]))
    left = (picture.width - width) // 2
    top = (picture.height - height) // 2
    return picture.crop((left, top, left + width, top + height))


def _on_background(picture: Image.Image) -> Image.Image:
    """Lay a transparent picture on white, or on black if it would vanish on white."""
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    if np.asarray(on_white).min() < 250:
        return on_white
    return Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture)
