"""MATLAB files of versions 4 to 7. Version 7.3 is HDF5."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import reading, require_room


def read_matlab(path: Path) -> dict[str, Array]:
    """Return a file's arrays, with a struct's fields as `struct.field`, and no objects."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatlabFunction, MatlabOpaque, varmats_from_mat, whosmat

    arrays: dict[str, Array] = {}

    def add(name: str, value: Any) -> None:
        if isinstance(value, MatlabOpaque | MatlabFunction) or name.startswith("__"):
            return
        if hasattr(value, "toarray"):  # sparse
            require_room(f"{name} in {path.name}", value.shape, 8)
            arrays[name] = value.toarray()
        elif value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                add(f"{name}.{field}", value[field].item())
        elif value.dtype.hasobject and value.size and value.flat[0].dtype.kind == "U":
            arrays[name] = np.array(["".join(cell) for cell in value.flat])
        elif value.dtype.kind == "U":  # the rows of a char matrix are padded
            arrays[name] = np.char.strip(value)
        else:
            arrays[name] = value

    with reading(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        require_room(path.name, [path.stat().st_size // 8], 16)
        with path.open("rb") as file:
            variables: list[tuple[str, Any]] = varmats_from_mat(file)
        for name, variable in variables:
            if name in ("", "None"):  # an object and its workspace, on which whosmat fails
                continue
            for _, shape, kind in whosmat(variable):
                require_room(f"{name} in {path.name}", shape, 1 if kind == "uint8" else 8)
            add(name, loadmat(variable)[name])
    return arrays
