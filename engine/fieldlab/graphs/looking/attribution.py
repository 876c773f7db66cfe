"""What drove a class: a heat map of the input, and each filter's contribution."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from fieldlab.core.arrays import Array, Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.gradient.backward import BackwardPass
from fieldlab.graphs.gradient.forward import forward_part
from fieldlab.graphs.inputs import batches
from fieldlab.graphs.looking.canvas import PixelScale
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab.graphs.looking.tensors import activated, as_maps, has_maps, passed_on, scores_tensor
from fieldlab.graphs.reading.layers import WeightedLayer

LEAST_PLACES = 9  # a coarser map says little about where
COVERED_SIDE = 8  # covering divides a picture into this many parts each way
COVERED_BATCH = 8


@dataclass(frozen=True, eq=False)
class Attribution:
    heat: Floats  # the input's height × width; higher matters more
    method: str  # in words, for a caption
    contributions: dict[str, Floats]  # by layer: what each filter adds to the class's log odds


def attribution(model: InspectedModel, sample: Floats, index: int, odds: Floats) -> Attribution:
    """Return what drove one class. `odds` has the model's probability of every class."""
    graph = model.graph
    try:
        backward = model.remembered("attribution", None, lambda: _backward_pass(model))
    except FieldlabError as error:
        return Attribution(_covering(model, sample, index), f"covering parts. {error}", {})
    samples = np.resize(sample, backward.batch_shape).astype(np.float32)
    values, gradients = backward.run(samples, _lead(backward.target_shape, index, odds))
    name = graph.input.ports[0].name
    values[name] = samples

    def effects(layer: WeightedLayer, tensor: str) -> Array:
        return as_maps(graph, layer, np.nan_to_num(values[tensor] * gradients[tensor]))

    contributions = {
        layer.name: effects(layer, tensor)[0].reshape(layer.units, -1).sum(axis=1)
        for layer in model.layers
        if (tensor := activated(graph, layer)) in gradients and has_maps(graph, layer)
    }
    height, width, _ = model.shape
    for layer in reversed(model.layers):
        tensor = passed_on(graph, layer)
        if graph.input.layout == "flat" or tensor not in gradients or not has_maps(graph, layer):
            continue
        heat = effects(layer, tensor)[0].sum(axis=0)
        if heat.ndim == 2 and heat.size >= LEAST_PLACES and heat.any():
            if layer.kind == "dense":
                heat = _over_all_tokens(model, values, gradients, heat.shape)
                return Attribution(_stretched(heat, height, width), "Grad-CAM", contributions)
            method = f"Grad-CAM at {layer.name}"
            return Attribution(_stretched(heat, height, width), method, contributions)
    if name not in gradients:
        return Attribution(_covering(model, sample, index), "covering parts", contributions)
    change = (samples - _blank(model)) * gradients[name]
    heat = PixelScale.of(model).laid_out(change, model.shape)[0].sum(axis=0)
    return Attribution(np.nan_to_num(heat), "gradient × input", contributions)


def _over_all_tokens(
    model: InspectedModel,
    values: dict[str, Floats],
    gradients: dict[str, Floats],
    grid: tuple[int, ...],
) -> Array:
    """Return what speaks for the class in any layer, since every block feeds the class token."""
    graph = model.graph
    heat = np.zeros(grid, np.float32)
    for layer in model.layers:
        tensor = activated(graph, layer)
        if tensor in gradients and has_maps(graph, layer):
            effects = as_maps(graph, layer, values[tensor] * gradients[tensor])[0].sum(axis=0)
            heat += effects.clip(0) if effects.shape == grid else 0
    return heat


def _backward_pass(model: InspectedModel) -> BackwardPass:
    graph = model.graph
    scores = scores_tensor(graph)
    layers = [layer for layer in model.layers if has_maps(graph, layer)]
    tensors = [find(graph, layer) for layer in layers for find in (activated, passed_on)]
    wanted = list(dict.fromkeys([scores, *tensors]))
    forward = forward_part(graph.wiring, (graph.fixed_batch or 1, *graph.sample_shape), wanted)
    return BackwardPass(forward, [graph.input.ports[0].name, *wanted])


def _lead(shape: tuple[int, ...], index: int, odds: Floats) -> Floats:
    """Return the gradient of the class's log odds against all others, in the first sample."""
    seed = np.zeros((shape[0], math.prod(shape[1:])), np.float32)
    if seed.shape[1] == 1:  # one score stands for the second of two classes
        seed[0] = 1 if index else -1
    else:
        rivals = odds.astype(np.float64) + 1e-30
        rivals[index] = 0
        seed[0] = -rivals / rivals.sum()
        seed[0, index] = 1
    return seed.reshape(shape)


def _stretched(heat: Array, height: int, width: int) -> Floats:
    picture = Image.fromarray(heat.astype(np.float32))
    return np.array(picture.resize((width, height), Image.Resampling.BILINEAR))


def _blank(model: InspectedModel) -> Floats:
    """Return a sample that says nothing: the data's mean, or else mid-grey."""

    def work() -> Floats:
        if model.graph.input.layout == "flat" and model.data:
            return np.asarray(model.feed(model.some(model.data.train).rows)[:].mean(axis=0))
        height, width, channels = model.shape
        grey = np.full((1, channels, height, width), 0.5, np.float32)
        return np.asarray(PixelScale.of(model).samples(grey)[0])

    return model.remembered("blank", None, work)


def _covering(model: InspectedModel, sample: Floats, index: int) -> Floats:
    """Return how far the class's probability falls as each part of the input is blanked."""
    graph = model.graph
    height, width, _ = model.shape
    down = min(height, COVERED_SIDE)
    across = min(width, COVERED_SIDE**2 // down)
    rows = np.arange(height) * down // height
    parts = rows[:, None] * across + np.arange(width) * across // width
    laid = parts[None] if graph.input.layout == "channels first" else parts[..., None]
    if graph.input.layout == "flat":
        laid = np.broadcast_to(laid, model.shape).reshape(sample.shape)
    chances = []
    numbers = np.arange(-1, down * across)  # the first covers nothing
    for batch in batches(len(numbers), COVERED_BATCH):
        covered = np.stack([np.where(laid == n, _blank(model), sample) for n in numbers[batch]])
        chances.append(probabilities(model, covered)[:, index])
    whole, *rest = np.concatenate(chances)
    return np.asarray((whole - np.array(rest))[parts], np.float32)


def probabilities(model: InspectedModel, samples: Floats) -> Floats:
    """Return samples × classes, also for a model that gives out only its choice."""
    scoring = model.scoring
    return scoring.output.probabilities(scoring.outputs(samples))
