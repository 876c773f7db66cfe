"""Dataclasses on disk: a zip of one JSON document and its arrays as .npy. Never a pickle."""

import json
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import reading
from fieldlab.core.files import written_whole
from fieldlab.core.npy import read_npz

T = TypeVar("T")
DOCUMENT = "fieldlab.json"
MOST_DOCUMENT_BYTES = 200e6


def write(path: Path, document: dict[str, Any]) -> None:
    arrays: dict[int, tuple[str, Array]] = {}  # by identity: stages share most of their layers

    def name_of(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return arrays.setdefault(id(value), (f"arrays/{len(arrays)}", value))[0]

    # Python's encoder, unlike msgspec's, takes a file name that is not valid Unicode.
    text = json.dumps(msgspec.to_builtins(document, enc_hook=name_of))
    with written_whole(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(DOCUMENT, text, zipfile.ZIP_DEFLATED)
        for name, array in arrays.values():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_document(path: Path, kind: str) -> dict[str, Any]:
    with reading(path, kind), zipfile.ZipFile(path) as archive:
        if archive.getinfo(DOCUMENT).file_size > MOST_DOCUMENT_BYTES:
            raise ValueError("its description is far too large")
        return dict(json.loads(archive.read(DOCUMENT)))


def rebuild(path: Path, kind: str, tree: Any, shape: type[T]) -> T:
    """Return `tree`, a part of the file's document, checked and built as the dataclass `shape`."""
    arrays = read_npz(path, kind)

    def array_named(_: type, name: str) -> Array:
        if arrays[name].dtype.kind not in "iuf" or not np.isfinite(arrays[name]).all():
            raise ValueError("an array holds something other than finite numbers")
        return arrays[name]

    with reading(path, kind):
        return msgspec.convert(tree, shape, dec_hook=array_named)
