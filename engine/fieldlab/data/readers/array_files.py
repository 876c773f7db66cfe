"""Files of named arrays: NumPy's, MATLAB's and HDF5. Nothing is ever unpickled."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import reading, require_room
from fieldlab.core.npy import read_npy_stream


def read_npy(path: Path) -> dict[str, Array]:
    with reading(path, "a NumPy array"), path.open("rb") as stream:
        return {path.stem: read_npy_stream(stream, path.stat().st_size, path.name)}


def read_matlab(path: Path) -> dict[str, Array]:
    """Versions 4 to 7. The fields of a struct come out as `struct.field`."""
    from scipy.io import loadmat, whosmat

    arrays: dict[str, Array] = {}

    def add(name: str, value: Any) -> None:
        if hasattr(value, "toarray"):  # sparse
            arrays[name] = value.toarray()
        elif value.dtype.names and value.size == 1:
            for field in value.dtype.names:
                add(f"{name}.{field}", value[field].item())
        elif value.dtype.hasobject and value.size and value.flat[0].dtype.kind == "U":
            arrays[name] = np.array(["".join(cell) for cell in value.flat])
        else:
            arrays[name] = value

    with reading(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        for name, shape, kind in whosmat(str(path), appendmat=False):
            require_room(f"{name} in {path.name}", shape, 1 if kind == "uint8" else 8)
        for name, value in loadmat(str(path), appendmat=False).items():
            if not name.startswith("__"):
                add(name, value)
    return arrays


def read_hdf5(path: Path, matlab: bool) -> dict[str, Array]:
    """HDF5, and MATLAB 7.3, which is HDF5 with each array's axes reversed."""
    import h5py

    datasets: dict[str, Any] = {}

    def visit(name: str, node: Any) -> None:
        # External and virtual data sets would read other files on this computer.
        if (
            isinstance(node, h5py.Dataset)
            and node.shape
            and not (name.startswith("#") or node.external or node.is_virtual)
        ):
            if node.dtype.kind in "biuf":
                datasets[name] = node
            elif h5py.check_string_dtype(node.dtype):
                datasets[name] = node.asstr()

    with reading(path, "an HDF5 file"), h5py.File(path, "r") as file:
        file.visititems(visit)
        values = sum(node.size for node in datasets.values())
        require_room(
            path.name, [values], max((file[name].dtype.itemsize for name in datasets), default=1)
        )
        arrays = {}
        for done, (name, node) in enumerate(datasets.items()):
            report(f"Reading {path.name}", done, len(datasets))
            array = node[()].astype(str) if node.dtype.kind == "O" else node[()]
            arrays[name] = array.T if matlab else array
    return arrays
