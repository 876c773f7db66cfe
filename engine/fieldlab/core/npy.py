"""NumPy's files, with their sizes checked first. Nothing is ever unpickled."""

import zipfile
from pathlib import Path
from typing import IO

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, reading, require_room


def read_npy_stream(stream: IO[bytes], size: int, name: str) -> Array:
    """Read one array, after checking its header against the `size` bytes that are there."""
    npy = np.lib.format
    first_version = npy.read_magic(stream) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(
        stream
    )
    if dtype.hasobject:
        raise FieldlabError(
            f"{name} holds pickled Python objects, which Fieldlab never loads. Save plain numbers "
            "or strings: np.save(file, np.array(values.tolist()))."
        )
    require_room(name, shape, dtype.itemsize)
    if int(np.prod(shape)) * dtype.itemsize > size - stream.tell():
        raise FieldlabError(f"{name} is cut short: its header promises an array of shape {shape}.")
    stream.seek(0)
    return npy.read_array(stream, allow_pickle=False)


def read_npz(path: Path, kind: str = "a NumPy archive") -> dict[str, Array]:
    arrays = {}
    with reading(path, kind), zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if m.filename.endswith(".npy")]
        members = [m for m in members if not Path(m.filename).name.startswith("._")]  # macOS's
        require_room(path.name, [sum(member.file_size for member in members) // 4], 4)
        for done, member in enumerate(members):
            report(f"Reading {path.name}", done, len(members))
            with archive.open(member) as stream:
                arrays[member.filename[:-4]] = read_npy_stream(stream, member.file_size, path.name)
    return arrays


def read_npy(path: Path) -> dict[str, Array]:
    with reading(path, "a NumPy array"), path.open("rb") as stream:
        return {path.stem: read_npy_stream(stream, path.stat().st_size, path.name)}
