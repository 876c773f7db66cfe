"""HDF5, and MATLAB 7.3, which is HDF5 with each array's axes reversed."""

from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import reading, require_room
from fieldlab.core.text import decoded
from fieldlab.data.source import MOST_SAMPLES

LONGEST_LABEL = 1000


def read_hdf5(path: Path, matlab: bool) -> dict[str, Array]:
    import h5py

    nodes: dict[str, Any] = {}

    def visit(name: str, node: Any) -> None:
        if name.startswith("#") or name.rpartition("/")[0] in nodes:
            return
        if "MATLAB_sparse" in node.attrs or _is_plain(node):
            nodes[name] = node

    arrays = {}
    with reading(path, "an HDF5 file"), h5py.File(path, "r") as file:
        file.visititems(visit)
        plain = [node for node in nodes.values() if _is_plain(node)]
        widest = max((node.dtype.itemsize for node in plain), default=1)
        require_room(path.name, [sum(node.size for node in plain)], widest)
        for done, (name, node) in enumerate(nodes.items()):
            report(f"Reading {path.name}", done, len(nodes))
            array = _values(node) if _is_plain(node) else _sparse(node, f"{name} in {path.name}")
            if array is not None:
                arrays[name] = array.T if matlab else array
    return arrays


def _is_plain(node: Any) -> bool:
    """Return whether a node holds its own values. An external one would read other files."""
    return bool(getattr(node, "shape", None)) and not (node.external or node.is_virtual)


def _values(node: Any) -> Array | None:
    import h5py

    kind = node.attrs.get("MATLAB_class")
    if "MATLAB_object_decode" in node.attrs:
        return None
    if kind == b"char":
        return np.array([_characters(row) for row in node[()].T])
    if node.dtype.kind in "biuf":
        return np.asarray(node[()])
    if h5py.check_string_dtype(node.dtype):
        # A fixed-length string does not say how it is encoded.
        values, places = np.unique(node[()], return_inverse=True)
        words = decoded(b"\n".join(value.replace(b"\n", b" ") for value in values)).split("\n")
        return np.array(words)[places].reshape(node.shape)
    if kind == b"cell" and node.size <= MOST_SAMPLES:
        return _cell_of_words(node)
    return None


def _characters(codes: Array) -> str:
    return codes.astype("<u2").tobytes().decode("utf-16-le", "replace").strip()


def _cell_of_words(node: Any) -> Array | None:
    words = []
    for reference in node[()].flat:
        cell = node.file[reference]
        if not _is_plain(cell) or cell.size > LONGEST_LABEL or cell.dtype.kind not in "uf":
            return None
        if "MATLAB_empty" in cell.attrs:
            words.append("")
        elif cell.dtype == np.uint16:
            words.append(_characters(cell[()]))
        elif cell.size == 1:
            words.append(f"{cell[()].item():.15g}")
        else:
            return None
    return np.array(words).reshape(node.shape)


def _sparse(group: Any, name: str) -> Array | None:
    """Return a sparse MATLAB matrix as a dense one. It is transposed, like the other arrays."""
    from scipy.sparse import csr_array

    parts = [group.get(part) for part in ("data", "ir", "jc")]
    if not all(map(_is_plain, parts)):
        return None
    shape = (parts[2].size - 1, int(group.attrs["MATLAB_sparse"]))
    require_room(name, shape, 8)
    require_room(name, [sum(part.size for part in parts)], 8)
    values, rows, starts = (part[()].ravel() for part in parts)
    matrix = csr_array((values, rows.astype(np.int64), starts.astype(np.int64)), shape)
    matrix.check_format()
    return np.asarray(matrix.toarray())
