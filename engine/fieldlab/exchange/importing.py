"""A run from weights that were trained elsewhere."""

import math
import os
import zipfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from fieldlab.autoencoders.settings import MOST_UNITS
from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError, reading
from fieldlab.data.dataset import Dataset
from fieldlab.data.readers.formats import first_bytes, is_pickle
from fieldlab.exchange.method import has_answers
from fieldlab.exchange.settings import ImportSettings
from fieldlab.exchange.weight_files import (
    Found,
    FoundLayer,
    read_npz_layers,
    read_safetensors_layers,
)
from fieldlab.nn import metrics
from fieldlab.nn.network import Layer, Network
from fieldlab.runs.run import Run
from fieldlab.runs.stage import Stage

CANDIDATES = ("relu", "sigmoid", "tanh")
# The data names the activation only if the runner-up errs this many times as much.
CLEAR_MARGIN = 1.5


def import_weights(
    path: str | os.PathLike[str],
    data: Dataset | None = None,
    settings: ImportSettings | None = None,
) -> Run[ImportSettings]:
    path, settings = Path(path).resolve(), settings or ImportSettings()
    found = _read(path)
    layers = found.layers
    dense = all(layer.weight.ndim == 2 for layer in layers)
    chained = all(len(a.weight) == b.weight.shape[1] for a, b in pairwise(layers))
    if settings.layer or not (found.complete and dense and chained and len(layers) > 1):
        chosen = _pick(layers, settings.layer, path.name)
        weight, shape = _as_rows(chosen.weight)
        network, data = Network((_layer(replace(chosen, weight=weight), "linear"),)), None
        settings = replace(settings, layer=chosen.name, filter_shape=settings.filter_shape or shape)
    else:
        if data and data.inputs != layers[0].weight.shape[1]:
            raise FieldlabError(
                f"The network takes {layers[0].weight.shape[1]} inputs, and {data.name} has "
                f"{data.inputs}."
            )
        network, settings = _whole(layers, settings, data)
    inputs = network.layers[0].inputs
    if settings.filter_shape and (
        math.prod(settings.filter_shape) != inputs or settings.filter_shape[2:] not in ((), (3,))
    ):
        raise FieldlabError(
            f"filter_shape must be HEIGHTxWIDTH or HEIGHTxWIDTHx3, with {inputs} values in all."
        )
    return Run(
        replace(settings, file=str(path)),
        data.source if data else None,
        (Stage("import", network),),
    )


def _read(path: Path) -> Found:
    head = first_bytes(path)
    names = []
    if head.startswith(b"PK"):
        with reading(path, "an .npz file"), zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    is_safetensors = head[8:9] == b"{"
    if not is_safetensors and (is_pickle(head) or any(name.endswith(".pkl") for name in names)):
        raise FieldlabError(
            f"{path.name} is a pickle, which can run any code, so Fieldlab never loads one. "
            "Convert "
            f"PyTorch's with: safetensors.torch.save_file(torch.load({path.name!r}, "
            "weights_only=True), "
            "'model.safetensors'); scikit-learn's with: np.savez('model.npz', **{f'{name}{i}': a "
            "for "
            "name in ('coefs_', 'intercepts_') for i, a in enumerate(getattr(model, name))})"
        )
    if names or is_safetensors:
        return read_npz_layers(path) if names else read_safetensors_layers(path)
    from fieldlab.exchange.onnx_files import read_onnx_layers

    return read_onnx_layers(path)


def _pick(layers: list[FoundLayer], name: str | None, file: str) -> FoundLayer:
    chosen = [
        layer for layer in layers if name is None or name.removesuffix(".weight") == layer.name
    ]
    if len(chosen) != 1:
        problem = (
            f"has no layer {name!r}"
            if name
            else "is no plain chain of dense layers, so one layer is explored at a time"
        )
        raise Ambiguous(f"{file} {problem}.", "layer", [layer.name for layer in layers])
    return chosen[0]


def _as_rows(weight: Array) -> tuple[Array, tuple[int, ...] | None]:
    """A convolution's filters as pictures: in colour, or with the channels side by side."""
    if weight.ndim != 4:
        return weight.reshape(len(weight), -1), None
    count, channels, height, width = weight.shape
    if channels == 3:
        return weight.transpose(0, 2, 3, 1).reshape(count, -1), (height, width, 3)
    down = max(n for n in range(1, math.isqrt(channels) + 1) if channels % n == 0)
    tiled = weight.reshape(count, down, -1, height, width).swapaxes(2, 3)
    return tiled.reshape(count, -1), (down * height, channels // down * width)


def _layer(found: FoundLayer, activation: str) -> Layer:
    bias = np.zeros(len(found.weight), np.float32) if found.bias is None else found.bias
    with np.errstate(over="ignore"):
        layer = Layer(found.weight, bias, activation)
    if not (np.isfinite(layer.weight).all() and np.isfinite(layer.bias).all()):
        raise FieldlabError(f"The layer {found.name} has NaN or infinite weights.")
    if layer.units > MOST_UNITS:
        raise FieldlabError(
            f"The layer {found.name} has {layer.units:,} {activation} units; Fieldlab takes up to "
            f"{MOST_UNITS:,} of a kind that it knows."
        )
    return layer


def _whole(
    layers: list[FoundLayer], settings: ImportSettings, data: Dataset | None
) -> tuple[Network, ImportSettings]:
    outputs, stated = len(layers[-1].weight), layers[-1].activation
    autoencoder = outputs == layers[0].weight.shape[1]
    output = stated or ("sigmoid" if autoencoder else "softmax" if outputs > 1 else "linear")
    if settings.last_activation != "auto":
        output = settings.last_activation
    elif output == "linear" and not autoencoder and data and len(data.classes) == outputs:
        output = "softmax"  # PyTorch's classifiers end on their logits

    def build(hidden: str | None) -> Network:
        built = [_layer(layer, hidden or layer.activation or "") for layer in layers[:-1]]
        encoders = sum(layer.name.startswith("encoder.") for layer in layers)
        depth = encoders if 0 < encoders < len(layers) else len(built)
        return Network((*built, _layer(layers[-1], output)), depth)

    if settings.activation not in ("auto", "stated"):
        return build(settings.activation), settings
    if stated:
        return build(None), replace(settings, activation="stated")
    if data is None:  # it has no bearing on the filters
        return build(CANDIDATES[0]), replace(settings, activation="auto")
    if has_answers(build(CANDIDATES[0]), data):
        errors = sorted(
            (metrics.error(build(kind), data.train.subset(2000)), kind) for kind in CANDIDATES
        )
        if errors[1][0] > CLEAR_MARGIN * errors[0][0] + 0.02:
            return build(errors[0][1]), replace(settings, activation=errors[0][1])
    raise Ambiguous(
        "Neither the file nor the data says what the hidden units are.", "activation", CANDIDATES
    )
