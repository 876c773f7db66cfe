"""HEIC pictures. Their reader, pillow-heif, is an extra, because its wheels hold GPL code."""

import functools
import sys
from typing import IO

# Older ones hold a libheif with known flaws, and in some a file can run code. pyproject.toml has
# the same bound, but it does not apply to a copy that another package installed.
OLDEST_READER = (1, 9)
HEVC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs"}
GENERAL_BRANDS = {b"mif1", b"msf1"}
AVIF_BRANDS = {b"avif", b"avis"}
HEAD_BYTES = 256


def is_heic(stream: IO[bytes]) -> bool:
    """Tell by the brands that open the file. Films and AVIF pictures use the same container."""
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    if head[4:8] != b"ftyp":
        return False
    main_brand = head[8:12]
    end = min(int.from_bytes(head[:4], "big"), len(head))
    other_brands = {head[start : start + 4] for start in range(16, end, 4)}
    if main_brand in GENERAL_BRANDS:
        return not other_brands & AVIF_BRANDS
    return main_brand in HEVC_BRANDS


@functools.cache
def load_reader() -> bool:
    """Teach Pillow to open HEIC. Return False if no safe reader is installed."""
    try:
        import pillow_heif
    except ImportError:
        return False
    if tuple(map(int, pillow_heif.__version__.split(".")[:2])) < OLDEST_READER:
        return False
    # Otherwise a file's own thumbnail would be decoded in place of its picture.
    pillow_heif.register_heif_opener(thumbnails=False)
    return True


def advice(name: str) -> str:
    """Return what to tell someone who has this HEIC file and no reader."""
    if getattr(sys, "frozen", False):
        return (
            f"{name} is a HEIC picture, which the Fieldlab bundle cannot read. "
            "Convert your HEIC pictures to JPEG or PNG."
        )
    version = ".".join(map(str, OLDEST_READER))
    return (
        f"{name} is a HEIC picture, which needs an extra reader. Convert your HEIC pictures to "
        f'JPEG or PNG, or run pip install "pillow-heif>={version}" in the environment '
        f"{sys.prefix} and start Fieldlab again."
    )
