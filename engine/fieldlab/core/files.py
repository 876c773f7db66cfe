"""Writing files so that nothing is lost."""

import os
import platform
import re
import shutil
import stat
import sys
import time
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

from fieldlab.core.errors import FieldlabError

SIGNATURE = "Fieldlab"  # in the pictures that we write, so that we never read one as data
# No reader takes these from a folder of data.
NEVER_DATA = {".fieldlab", ".onnx", ".safetensors", ".svg", ".pdf", ".html", ".lesson"}
PARTIAL_NAME = re.compile(r"\.(?:([0-9a-f]{8})-(\d{1,9})-)?[0-9a-f]{12}\.partial")
STALE_SECONDS = 3600
PRIVATE = 0o600
USUAL = 0o666  # less the umask


def require_not_input(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """Refuse to write over any of these files, or over data in any of these folders."""
    if not path.exists():
        return
    for place in map(Path, filter(None, inputs)):
        holds_it = place.is_dir() and path.suffix.lower() not in NEVER_DATA
        targets = path.resolve().parents if holds_it else [path]
        if place.exists() and any(target.samefile(place) for target in targets):
            raise FieldlabError(
                f"{path.name} is an input, and Fieldlab never writes over one. Choose another name."
            )


def require_replaceable(path: Path) -> None:
    """Refuse a read-only file, a folder or a device. A rename would replace it without asking."""
    if not path.exists():
        return
    if not path.is_file():
        raise FieldlabError(f"Cannot write {path}: it is not an ordinary file.")
    # os.access alone would let root through.
    if not (path.stat().st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):
        raise FieldlabError(f"Cannot write {path}: it is read-only. Choose another name.")


def _copy_permissions(old: Path, new: Path) -> None:
    """Give the new file the old one's group, mode and access list. Root keeps its owner too."""
    status = old.stat()
    try:
        if sys.platform != "win32":
            os.chown(new, status.st_uid if os.geteuid() == 0 else -1, status.st_gid)
        shutil.copystat(old, new)
        os.utime(new)  # copystat gave it the old file's date
    except OSError:
        # What the old file's group could do must not pass to another group.
        with suppress(OSError):  # some drives have no modes
            new.chmod(stat.S_IMODE(status.st_mode) & ~stat.S_IRWXG)


def _this_computer() -> str:
    return f"{zlib.crc32(platform.node().encode()):08x}"


def clear_stale_partials(folder: Path) -> None:
    """Delete the unfinished files of processes that were killed as they wrote."""
    for partial in folder.glob(".*.partial"):
        if match := PARTIAL_NAME.fullmatch(partial.name):
            with suppress(OSError):
                orphaned = match[1] == _this_computer() and not psutil.pid_exists(int(match[2]))
                if orphaned or time.time() - partial.stat().st_mtime > STALE_SECONDS:
                    partial.unlink()


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path` and then take its place, so that a failure leaves the old file whole.

    A file that is replaced keeps its permissions, and the unfinished one is never more open.
    """
    target = path.resolve()
    partial = target.with_name(f".{_this_computer()}-{os.getpid()}-{uuid.uuid4().hex[:12]}.partial")
    try:
        require_replaceable(path)
        clear_stale_partials(target.parent)
        mode = target.stat().st_mode & PRIVATE if target.exists() else USUAL
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            _copy_permissions(target, partial)
        partial.replace(target)
    except OSError as error:
        raise FieldlabError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def try_writing_in(folder: Path) -> None:
    """Raise OSError if no file can be made in the folder.

    Call this before a library uses `tempfile` in a folder. On Windows, `tempfile` takes a refusal
    for a name that is taken, and tries other names for hours.
    """
    probe = folder / f".{uuid.uuid4().hex[:12]}.partial"
    probe.touch(exist_ok=False)
    probe.unlink()


def require_writable(path: Path) -> None:
    """Refuse, before the work, what `written_whole` would refuse after it."""
    try:
        require_replaceable(path)
        try_writing_in(path.resolve().parent)
    except OSError as error:
        raise FieldlabError(f"Cannot write {path}: {error.strerror}.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with written_whole(path) as file:
        file.write(content)
