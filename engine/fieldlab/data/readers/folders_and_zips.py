"""The files in a folder or a zip, by their paths with forward slashes."""

import gzip
import io
import os
import re
import zipfile
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, cast
from unicodedata import normalize

from fieldlab.core.errors import FieldlabError
from fieldlab.data.readers.raw import Opener

MOST_FILES = 1_000_000
MOST_BYTES_IN_FILE = 500e6
MOST_BYTES_IN_ZIP = 20e9
UTF8_FLAG = 0x800


def file_opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def open_unzipped(path: Path) -> IO[bytes]:
    with path.open("rb") as file:
        zipped = file.read(2) == b"\x1f\x8b"
    return cast(IO[bytes], gzip.open(path)) if zipped else path.open("rb")


def is_hidden(name: str) -> bool:
    """Return whether the system made the file at this path, which has forward slashes."""
    return bool(re.search(r"(^|/)(\.[^./]|~\$|__MACOSX/)", name))


def folder_files(folder: Path) -> dict[str, Path]:
    """Return every file below the folder. Links are followed, unless they lead back up."""
    files: list[Path] = []
    for place, inner, names in os.walk(folder, followlinks=True):
        way = Path(place)
        above = {parent.resolve() for parent in (way, *way.parents)} if inner else set()
        inner[:] = [name for name in inner if (way / name).resolve() not in above]
        files += [way / name for name in names if (way / name).is_file()]
        if len(files) > MOST_FILES:
            raise FieldlabError(f"{folder.name} holds over {MOST_FILES:,} files, the limit.")
    start = len(folder.parts)
    return {normalize("NFC", "/".join(file.parts[start:])): file for file in files}


def zip_files(archive: zipfile.ZipFile, name: str) -> dict[str, Opener]:
    members = [member for member in archive.infolist() if not member.is_dir()]
    sizes = [member.file_size for member in members]
    too_large = sum(sizes) > MOST_BYTES_IN_ZIP or max(sizes, default=0) > MOST_BYTES_IN_FILE
    if too_large or len(members) > MOST_FILES:
        raise FieldlabError(
            f"{name} unpacks to {sum(sizes) / 1e9:,.1f} GB in {len(members):,} files. The limits "
            f"are {MOST_BYTES_IN_ZIP / 1e9:g} GB, {MOST_FILES:,} files and "
            f"{MOST_BYTES_IN_FILE / 1e6:g} MB a file."
        )
    return {_name_of(member): partial(_unpack, archive, member) for member in members}


def _name_of(member: zipfile.ZipInfo) -> str:
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:  # macOS writes UTF-8 without saying so
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return normalize("NFC", name.replace("\\", "/"))


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    return io.BytesIO(archive.read(member))
