"""One picture file: its size, and its pixels."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError
from PIL.ImageFile import ImageFile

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


class TooLarge(FieldlabError):
    pass


class OurExport(Exception):
    """A picture that Fieldlab drew, which is never data."""


@dataclass(frozen=True)
class Wanted:
    size: tuple[int, int] | None  # width and height; None keeps a photograph large
    colour: bool
    crop: float = 1.0  # the share of the height and the width that is kept
    fit: str = "trim"


def picture_size(name: str, stream: IO[bytes]) -> tuple[int, int]:
    """Width and height when upright."""
    with warnings.catch_warnings(action="ignore"):
        if (series := _banded_tiff(name, stream)) is not None:
            return series.sizes["width"], series.sizes["height"]
        picture = _open(name, stream)
        turned = picture.format != "TIFF" and picture.getexif().get(ORIENTATION, 1) > 4
    return (picture.height, picture.width) if turned else picture.size


def pages(name: str, stream: IO[bytes], wanted: Wanted) -> Iterator[Array]:
    """The file's pictures: bytes; or, with more than eight bits, their own values as floats."""
    with warnings.catch_warnings(action="ignore"):
        series = _banded_tiff(name, stream)
        picture = _open(name, stream) if series is None else None
    if picture is None:
        yield from (_from_bands(page, wanted, _is_rgb(series)) for page in _tiff_pages(series))
    elif picture.format == "TIFF":
        require_room(name, (getattr(picture, "n_frames", 1), *(wanted.size or picture.size)), 4)
        for page in ImageSequence.Iterator(picture):
            _check_size(name, *page.size)
            yield _from_pillow(page, wanted)
    elif picture.format == "PNG" and picture.mode != "I;16" and "16" in str(picture.tile[0].args):
        from imagecodecs import png_decode  # Pillow keeps only the top byte of deep colour

        stream.seek(0)
        pixels = png_decode(stream.read())
        yield _from_bands(
            pixels[..., [0, 0, 0] if pixels.shape[2] < 3 else [0, 1, 2]], wanted, True
        )
    else:
        yield _from_pillow(picture, wanted)


def _head(stream: IO[bytes]) -> bytes:
    stream.seek(0)
    head = stream.read(8)
    stream.seek(0)
    return head


def _check_size(name: str, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise TooLarge(
            f"{name} has more than {MOST_PIXELS / 1e6:g} million pixels, which is the limit."
        )


def _open(name: str, stream: IO[bytes]) -> ImageFile:
    if heic.is_heic(stream) and not heic.load_reader():
        raise TooLarge(heic.advice(name))  # the one error that is never taken for "no picture"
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


def _banded_tiff(name: str, stream: IO[bytes]) -> Any:
    """tifffile's view of a TIFF that has more bands or bits than Pillow keeps, or more pages than
    it reads quickly; else None."""
    if not _head(stream).startswith(TIFF_HEADS):
        return None
    from tifffile import PHOTOMETRIC, TiffFile

    series, *others = TiffFile(stream).series
    page = series.keyframe
    _check_size(name, page.imagewidth, page.imagelength)
    bands = page.samplesperpixel - sum(extra != 0 for extra in page.extrasamples)
    ordinary = bands == 1 or (page.photometric != PHOTOMETRIC.MINISBLACK and bands <= 4)
    deep = page.bitspersample > (8 if bands > 1 else 32) or series.dtype.kind == "i"
    # ImageJ describes only the first page of a very large stack.
    whole = len(series.pages) * page.size == series.size
    has_more = "C" in series.axes or (bands == 4 and page.photometric == PHOTOMETRIC.RGB)
    if ordinary and whole and not (deep or has_more or (not others and _is_small_stack(series))):
        return None
    require_room(name, series.shape, series.dtype.itemsize)
    return series


def _is_small_stack(series: Any) -> bool:
    """Many small pages of plain grey. Large ones are better read one by one, and shrunk."""
    from tifffile import PHOTOMETRIC

    page = series.keyframe
    is_grey = page.photometric == PHOTOMETRIC.MINISBLACK and page.samplesperpixel == 1
    is_plain = page.bitspersample in (8, 16, 32) and page.tags.valueof(ORIENTATION, 1) == 1
    return bool(is_grey and is_plain and page.size <= SMALL_PAGE and page.size < series.size)


def _is_rgb(series: Any) -> bool:
    from tifffile import PHOTOMETRIC

    page = series.keyframe
    return bool(page.photometric == PHOTOMETRIC.RGB and 0 not in page.extrasamples)


def _tiff_pages(series: Any) -> Array:
    """Pages × height × width × bands."""
    bands = [series.axes.index(axis) for axis in "CS" if axis in series.axes]
    last = [series.axes.index("Y"), series.axes.index("X"), *bands]
    pixels = np.moveaxis(series.asarray(), last, range(-len(last), 0))
    height, width, *each = pixels.shape[-len(last) :]
    return np.reshape(pixels, (-1, height, width, int(np.prod(each))))


def _from_bands(pixels: Array, wanted: Wanted, is_rgb: bool) -> Array:
    """Every band is kept, except that red, green and blue may make grey."""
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
    """On white; but a white drawing would vanish there, and goes on black."""
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    if np.asarray(on_white).min() < 250:
        return on_white
    return Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture)
