"""Writes weights to .npz and safetensors files."""

import json
from pathlib import Path

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import write_bytes, written_whole
from fieldlab.graphs.looking.kernels import from_rows
from fieldlab.nn.network import Network
from fieldlab.runs.description import description
from fieldlab.runs.run import AnyRun


def named_arrays(network: Network) -> dict[str, Array]:
    """Return the network's arrays under the names that PyTorch would give them."""
    arrays = {}
    head = "classifier" if network.classifies else "decoder"
    for part, layers in (("encoder", network.encoder), (head, network.decoder)):
        for i, layer in enumerate(layers):
            arrays[f"{part}.{i}.weight"] = layer.weight
            arrays[f"{part}.{i}.bias"] = layer.bias
    return arrays


def arrays_to_write(run: AnyRun) -> dict[str, Array]:
    """Return the arrays to export. Imported ones keep their names, layout and precision."""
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
