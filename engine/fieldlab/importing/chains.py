"""A run from a file of weights alone, which does not say what it computes.

Any of its layers can be explored. It is a whole network only once its activations are stated.
"""

import math
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from fieldlab.autoencoders.settings import MOST_UNITS
from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError, reading
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.dataset import Dataset
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.class_names import read_class_names
from fieldlab.feeding.expected_input import ExpectedInput
from fieldlab.feeding.for_model import data_for_model
from fieldlab.graphs.looking.kernels import as_rows, picture_order
from fieldlab.importing.finding_layers import find_layers, why_no_chain
from fieldlab.importing.method import has_answers
from fieldlab.importing.settings import ImportSettings
from fieldlab.nn import metrics
from fieldlab.nn.network import Layer, Network
from fieldlab.runs.run import AnyRun, Run
from fieldlab.runs.scoring import measured
from fieldlab.runs.stage import Stage
from fieldlab.runs.stored_weights import StoredLayer, StoredWeights

HIDDEN = ("relu", "sigmoid", "tanh", "gelu", "linear")
# The data speaks for an activation only if the runner-up errs this many times as much.
CLEAR_MARGIN = 1.5
JUDGING_SAMPLES = 2000


def import_arrays(
    arrays: Mapping[str, Array],
    facts: Mapping[str, Any],
    data: Dataset | str | os.PathLike[str] | None,
    options: ReadOptions,
    settings: ImportSettings,
) -> tuple[AnyRun, Dataset | None]:
    """Return a run of these weights, and its data. Our own exports carry the `facts`."""
    file = Path(settings.file).name
    stored = find_layers(arrays, file)
    stated = facts.get("activations")
    if not isinstance(stated, list) or len(stated) != len(stored.layers):
        stated = None
    is_stated = stated or settings.activation not in ("auto", "stated")
    obstacle = why_no_chain(stored, file)
    if obstacle and is_stated and not (settings.layer or stated):
        problem = f"{file} is no plain chain of dense layers: {obstacle}. Explore one layer."
        raise Ambiguous(problem, "layer", [layer.name for layer in stored.layers])
    unused = dict.fromkeys(("mean", "std", "bgr", "input", "judge"), "it is for ONNX models")
    if settings.layer or obstacle or not (is_stated or data):
        reason = f"{file} opens as one layer alone, and not as a whole network (see --activation)"
        if obstacle:
            reason = f"{file} is no plain chain of dense layers ({obstacle}). Export it to ONNX"
        elif settings.layer:
            reason = "--layer opens one layer alone, and not the whole network"
        unused |= dict.fromkeys(("data", "activation", "last_activation", "classes"), reason)
        refuse_unused([*given(settings), *(["data"] if data else [])], unused)
        return one_layer(stored, settings), None
    refuse_unused(given(settings), unused)
    outputs = len(stored.weight(stored.layers[-1]))
    names = read_class_names(settings.classes, outputs) if settings.classes else ()
    if data is not None:
        data = _data_for(stored, facts, names, data, options, Path(settings.file))
    if stated and settings.activation in ("auto", "stated"):
        activations = [str(name) for name in stated]
        settings = replace(settings, activation="stated")
    else:
        activations = _activations(stored, settings, data, file)
    if settings.last_activation != "auto":
        activations[-1] = settings.last_activation
    run = _run(_chain(stored, activations), stored, settings)
    if not run.network.classifies:
        unused["classes"] = "the network's output is no choice among classes"
    if data and settings.filter_shape != data.shape:
        unused["filter_shape"] = "the filters have the shape of the data (see --shape)"
    refuse_unused(given(settings), unused)
    run = replace(run, data=data.source if data else None, class_names=names)
    if data is None:
        return run, None
    data = run.method.judged(run, data)
    return replace(run, stages=(measured(run.stages[0], data),)), data


def one_layer(stored: StoredWeights, settings: ImportSettings) -> AnyRun:
    """Return a run of the layer that `settings` names, or else of the first."""
    names = [layer.name for layer in stored.layers]
    name = (settings.layer or names[0]).removesuffix(".weight")
    if name not in names:
        raise Ambiguous(f"{Path(settings.file).name} has no layer {name!r}.", "layer", names)
    place = stored.layers[names.index(name)]
    shape = settings.filter_shape or picture_order(stored.weight(place).shape[1:])[1]
    settings = replace(settings, layer=name, filter_shape=shape, activation="auto")
    return _run(Network((_layer(stored, place, "linear"),)), stored, settings)


def _run(network: Network, stored: StoredWeights, settings: ImportSettings) -> AnyRun:
    shape = settings.filter_shape
    if shape and (math.prod(shape) != network.inputs or len(shape) > 3):
        raise FieldlabError(
            f"filter_shape must be HEIGHTxWIDTH or HEIGHTxWIDTHx3, with {network.inputs} values "
            "in all."
        )
    for name, array in stored.arrays.items():
        if not np.isfinite(array).all():
            raise FieldlabError(f"{name} has NaN or infinite weights.")
    return Run(settings, None, (Stage("import", network),), stored=stored)


def _layer(stored: StoredWeights, place: StoredLayer, activation: str) -> Layer:
    weight = stored.weight(place)
    if len(weight) > MOST_UNITS:
        raise FieldlabError(
            f"The layer {place.name} has {len(weight):,} units, and the limit is {MOST_UNITS:,}. "
            "Choose another with --layer."
        )
    bias = stored.arrays[place.bias] if place.bias else np.zeros(len(weight), np.float32)
    return Layer(as_rows(weight), bias, activation)


def _chain(stored: StoredWeights, activations: list[str]) -> Network:
    pairs = zip(stored.layers, activations, strict=True)
    layers = tuple(_layer(stored, place, activation) for place, activation in pairs)
    encoders = sum("encoder." in place.name for place in stored.layers)
    return Network(layers, encoders if 0 < encoders < len(layers) else len(layers) - 1)


def _data_for(
    stored: StoredWeights,
    facts: Mapping[str, Any],
    names: tuple[str, ...],
    data: Dataset | str | os.PathLike[str],
    options: ReadOptions,
    path: Path,
) -> Dataset:
    inputs = stored.weight(stored.layers[0]).shape[1]
    outputs = len(stored.weight(stored.layers[-1]))
    own = None
    if "preparation" in facts:
        with reading(path, "a file of weights"):
            own = msgspec.convert(facts["preparation"], Preparation)
    classes = outputs if 1 < outputs != inputs else 0
    names = names or (own.classes if own and len(own.classes) == classes else ())
    found = data_for_model(data, options, ExpectedInput((inputs,), preparation=own)).labelled(
        classes, names
    )
    if found.inputs != inputs:
        raise FieldlabError(
            f"The network takes {inputs} inputs, and {found.name} has {found.inputs}."
        )
    return found


def _activations(
    stored: StoredWeights, settings: ImportSettings, data: Dataset | None, file: str
) -> list[str]:
    """Return each layer's activation: the user's, though the data may settle the last one."""
    weights = [stored.weight(layer) for layer in stored.layers]
    sizes = [weights[0].shape[1], *map(len, weights)]
    ends = ["softmax"] if 1 < sizes[-1] != sizes[0] else ["sigmoid", "linear"]
    if settings.last_activation != "auto":
        ends = [settings.last_activation]
    hidden = len(weights) - 1
    if settings.activation in ("auto", "stated"):
        candidates = [[name] * hidden + [end] for name in HIDDEN for end in ends]
        best = _clearly_best(stored, candidates, data, 0)
        hint = f" On this data {best[0]} does best." if best else ""
        problem = (
            f"{file} does not say what it computes. If it is a plain chain, "
            f"{'-'.join(map(str, sizes))}, with no shortcuts, what are its hidden units?{hint} "
            "Without data, its layers can be explored one by one."
        )
        raise Ambiguous(problem, "activation", HIDDEN)
    candidates = [[settings.activation] * hidden + [end] for end in ends]
    best = candidates[0] if len(ends) == 1 else _clearly_best(stored, candidates, data, -1)
    if best is None:
        raise Ambiguous(f"{file} does not say what its output units are.", "last_activation", ends)
    return best


def _clearly_best(
    stored: StoredWeights, candidates: list[list[str]], data: Dataset | None, layer: int
) -> list[str] | None:
    """Return the best list of activations, if all that differ at `layer` do far worse."""
    networks = [_chain(stored, activations) for activations in candidates]
    if data is None or not all(has_answers(network, data) for network in networks):
        return None
    errors = [metrics.error(network, data.train.subset(JUDGING_SAMPLES)) for network in networks]
    best = candidates[int(np.argmin(errors))]
    others = [e for e, other in zip(errors, candidates, strict=True) if other[layer] != best[layer]]
    return best if min(others) > CLEAR_MARGIN * min(errors) + 0.02 else None
