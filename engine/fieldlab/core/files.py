"""Writing files so that nothing is lost."""

import os
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from fieldlab.core.errors import FieldlabError


@contextmanager
def written_whole(path: Path) -> Iterator[IO[bytes]]:
    """Write beside `path` and then take its place, so that a failure leaves the old file whole."""
    target = path.resolve()
    partial = target.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise FieldlabError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def require_writable(path: Path) -> None:
    try:
        tempfile.TemporaryFile(dir=path.resolve().parent).close()
    except OSError as error:
        raise FieldlabError(f"Cannot write {path}: {error.strerror}.") from error


def write_bytes(path: Path, content: bytes) -> None:
    with written_whole(path) as file:
        file.write(content)
