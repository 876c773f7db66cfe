"""Reads weights from .npz and safetensors files."""

import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import reading, require_room
from fieldlab.core.npy import read_npz

SAFETENSOR_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4"}
WEIGHT_ENDINGS = {
    ".safetensors",
    ".onnx",
    ".pt",
    ".pth",
    ".ckpt",
    ".pkl",
    ".pickle",
    ".joblib",
    ".bin",
}
PARAMETER_NAME = re.compile(r"weight|bias|coef|intercept|kernel|^[wb]\d", re.I)
DESCRIBING_NAMES = ("activations", "preparation", "classes", "unit_map")


def holds_weights(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        if path.suffix.lower() == ".npz":
            names = [n for n in archive.namelist() if not n.startswith(DESCRIBING_NAMES)]
            return 2 * sum(bool(PARAMETER_NAME.search(name)) for name in names) > len(names)
    return path.suffix.lower() in WEIGHT_ENDINGS


def read_npz_weights(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """Return the arrays, and the description that Fieldlab's own exports have."""
    arrays = read_npz(path)
    facts = {n: arrays.pop(n).tolist() for n in list(arrays) if n.startswith(DESCRIBING_NAMES)}
    if "preparation" in facts:
        with reading(path, "an .npz file"):
            facts["preparation"] = json.loads(facts["preparation"])
    return {name: a for name, a in arrays.items() if a.dtype.kind in "iuf"}, facts


def read_safetensors(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    import safetensors

    require_room(path.name, [path.stat().st_size // 2], 6)
    arrays = {}
    with reading(path, "a safetensors, .npz or ONNX file"):
        with safetensors.safe_open(path, "np") as file:
            given = file.metadata() or {}
        facts = {name: json.loads(given[name]) for name in DESCRIBING_NAMES if name in given}
        for name, tensor in safetensors.deserialize(path.read_bytes()):  # type: ignore[no-untyped-call]
            if tensor["dtype"] == "BF16":  # NumPy has no such type; it is float32's upper half
                values = (np.frombuffer(tensor["data"], "<u2").astype(np.uint32) << 16).view(
                    np.float32
                )
            elif tensor["dtype"] in SAFETENSOR_TYPES:
                values = np.frombuffer(tensor["data"], SAFETENSOR_TYPES[tensor["dtype"]])
            else:
                continue
            arrays[name] = values.reshape(tensor["shape"])
    return dict(sorted(arrays.items())), facts
