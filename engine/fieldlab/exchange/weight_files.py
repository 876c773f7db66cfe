"""Weights in .npz and safetensors files."""

import json
import re
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError, reading, require_room
from fieldlab.core.files import write_bytes, written_whole
from fieldlab.core.npy import read_npz
from fieldlab.figures.kernels import from_rows
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun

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


def named_arrays(network: Network) -> dict[str, Array]:
    """As PyTorch would name them."""
    arrays = {}
    head = "classifier" if network.classifies else "decoder"
    for part, layers in (("encoder", network.encoder), (head, network.decoder)):
        for i, layer in enumerate(layers):
            arrays[f"{part}.{i}.weight"] = layer.weight
            arrays[f"{part}.{i}.bias"] = layer.bias
    return arrays


def arrays_to_write(run: AnyRun) -> dict[str, Array]:
    """Imported weights go out under their own names, in their own layout and precision."""
    stored = run.stored
    if stored is None:
        return named_arrays(run.network)
    if not any(stage.merged for stage in run.stages):
        return stored.arrays
    # With one layer merged alone, the rest of the file would no longer fit it.
    places = [layer for layer in stored.layers if run.settings.layer in (None, layer.name)]
    arrays = {}
    for place, layer in zip(places, run.network.layers, strict=True):
        weight = from_rows(layer.weight, stored.weight(place).shape[1:])
        arrays[place.weight] = weight.transpose(np.argsort(stored.axes(place)))
        if place.bias:
            arrays[place.bias] = layer.bias
        elif layer.bias.any():
            raise FieldlabError(
                f"The refit gave {place.name} a bias, which this file has no place for. Export "
                "to ONNX, or merge with --outgoing sum."
            )
    return {name: np.ascontiguousarray(a, stored.arrays[name].dtype) for name, a in arrays.items()}


def description(run: AnyRun) -> dict[str, Any]:
    """What the weights alone do not say: the activations, the preparation, the class names, and
    the map from old units to merged ones."""
    facts: dict[str, Any] = {}
    if run.method.knows_activations and run.stages:
        facts["activations"] = [layer.activation for layer in run.network.layers]
    if run.preparation:
        facts["preparation"] = msgspec.to_builtins(run.preparation)
    if run.preparation and run.preparation.classes:
        facts["classes"] = list(run.preparation.classes)
    if run.class_names:
        facts["classes"] = list(run.class_names)
    for layer in range(run.network.depth if run.stages else 0):
        if (units := run.unit_map(layer)) is not None:
            facts[f"unit_map.{layer}"] = units.tolist()
    return facts


def write_npz(run: AnyRun, path: Path) -> None:
    extras = {
        name: np.array(json.dumps(value) if isinstance(value, dict) else value)
        for name, value in description(run).items()
    }
    with written_whole(path) as file:
        np.savez(file, allow_pickle=False, **arrays_to_write(run), **extras)


def write_safetensors(run: AnyRun, path: Path) -> None:
    from safetensors.numpy import save

    metadata = {name: json.dumps(value) for name, value in description(run).items()}
    write_bytes(path, save(arrays_to_write(run), metadata))


def read_npz_weights(path: Path) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays, and the description that Fieldlab's own exports have."""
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
