"""Weights in .npz and safetensors files, named as PyTorch names them."""

import json
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError, reading, require_room
from fieldlab.core.files import write_bytes, written_whole
from fieldlab.core.npy import read_npz
from fieldlab.core.text import natural
from fieldlab.runs.run import AnyRun

SAFETENSOR_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2"}
BIAS_NAMES = (
    ("weights?|kernel", "bias"),
    ("coefs?", "intercepts?"),
    (r"(?<![a-z])w(?![a-z])", "b"),
)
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


@dataclass(frozen=True, eq=False)
class FoundLayer:
    name: str
    weight: Array  # outputs first
    bias: Array | None
    activation: str | None = None  # where the file says


@dataclass(frozen=True, eq=False)
class Found:
    layers: list[FoundLayer]
    complete: bool  # whether these layers, in order, may be all that the network does


def named_arrays(run: AnyRun) -> dict[str, Array]:
    network, arrays = run.network, {}
    head = "classifier" if network.classifies else "decoder"
    for part, layers in (("encoder", network.encoder), (head, network.decoder)):
        for i, layer in enumerate(layers):
            arrays[f"{part}.{i}.weight"], arrays[f"{part}.{i}.bias"] = layer.weight, layer.bias
    return arrays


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
    for layer in range(run.network.depth):
        if (units := run.unit_map(layer)) is not None:
            facts[f"unit_map.{layer}"] = units.tolist()
    return facts


def write_npz(run: AnyRun, path: Path) -> None:
    extras = {
        name: np.array(json.dumps(value) if isinstance(value, dict) else value)
        for name, value in description(run).items()
    }
    with written_whole(path) as file:
        np.savez(file, allow_pickle=False, **named_arrays(run), **extras)


def write_safetensors(run: AnyRun, path: Path) -> None:
    from safetensors.numpy import save

    metadata = {name: json.dumps(value) for name, value in description(run).items()}
    write_bytes(path, save(named_arrays(run), metadata))


def read_npz_layers(path: Path) -> Found:
    arrays = read_npz(path)
    stated = arrays.pop("activations").ravel().tolist() if "activations" in arrays else None
    return _find_layers(arrays, stated)


def read_safetensors_layers(path: Path) -> Found:
    import safetensors

    require_room(path.name, [path.stat().st_size // 2], 6)
    arrays = {}
    with reading(path, "a safetensors, .npz or ONNX file"):
        with safetensors.safe_open(path, "np") as file:
            stated = json.loads((file.metadata() or {}).get("activations", "null"))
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
    return _find_layers(arrays, stated)


def _find_layers(arrays: Mapping[str, Array], activations: list[str] | None) -> Found:
    floats = {
        name: array for name, array in arrays.items() if array.dtype.kind == "f" and array.size
    }
    names = sorted(
        (n for n, a in floats.items() if a.ndim in (2, 4)),
        key=lambda n: (not n.startswith("enc"), natural(n)),
    )
    if not names:
        raise FieldlabError("This file holds no dense or convolutional layer.")
    biases = {name: _bias_name(name, floats) for name in names}
    layers = [
        FoundLayer(re.sub(r"[./](weight|kernel)$", "", n), floats[n], floats.get(biases[n] or ""))
        for n in names
    ]
    if _inputs_first(layers):
        layers = [
            replace(x, weight=x.weight.T if x.weight.ndim == 2 else x.weight.transpose(3, 2, 0, 1))
            for x in layers
        ]
    if (
        activations is None
        and names[0] == "encoder.0.weight"
        and names[-1].startswith("decoder.0")
        and len(names) == 2
    ):
        activations = ["sigmoid"] * 2
    layers = _in_running_order(layers)
    if activations and len(activations) == len(layers):
        layers = [replace(x, activation=str(a)) for x, a in zip(layers, activations, strict=True)]
    # Arrays left over, such as a batch norm's, do something that we would leave out.
    return Found(layers, floats.keys() <= {*names, *biases.values()})


def _bias_name(weight: str, arrays: Mapping[str, Array]) -> str | None:
    for word, partner in BIAS_NAMES:
        pattern = re.sub(word, partner, re.escape(weight), flags=re.I)
        for name, array in arrays.items():
            if name != weight and array.ndim == 1 and re.fullmatch(pattern, name, re.I):
                return name
    return None


def _inputs_first(layers: list[FoundLayer]) -> bool:
    """scikit-learn and Keras store a layer the other way round; a bias's length tells."""
    for layer in layers:
        if layer.bias is not None and layer.weight.shape[0] != layer.weight.shape[-1]:
            return len(layer.bias) == int(layer.weight.shape[-1])
    return any(re.search("coef|kernel", layer.name) for layer in layers)


def _in_running_order(layers: list[FoundLayer]) -> list[FoundLayer]:
    """Names such as `head` and `input` do not sort; then the shapes may give the order."""
    for start in layers[:20]:
        chain, rest = [start], [layer for layer in layers if layer is not start]
        while following := next(
            (x for x in rest if x.weight.shape[1] == len(chain[-1].weight)), None
        ):
            chain.append(following)
            rest.remove(following)
        if not rest:
            return chain
    return layers
