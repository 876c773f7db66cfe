"""Where in a graph a layer's activations and the class scores are, and how they are laid out."""

import math

import numpy as np

from fieldlab.core.arrays import Array, Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.gradient.elementwise import SLOPES
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.running.feeding import picture_shape
from fieldlab.graphs.running.graph import Graph

ACTIVATING = {*SLOPES, "Selu", "Celu", "Softsign"}
# An exporter may spell an activation out in these, as in x · sigmoid(x).
ARITHMETIC = {"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min", "Identity", "Cast"}
AFTER_SCORES = {"Softmax", "LogSoftmax", "Sigmoid", "ArgMax", "ZipMap", "Identity", "Cast"}
AFTER_SCORES |= {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "ArrayFeatureExtractor", "Gather"}
MOST_EXTRA_TOKENS = 8  # a vision transformer's class token and registers come before its patches


def has_maps(graph: Graph, layer: WeightedLayer) -> bool:
    """Return whether a layer's output has the samples along its first axis, as most have."""
    shape = graph.wiring.shapes.get(layer.output, ())
    return len(shape) > 1 and shape[0] == graph.wiring.batch and shape[layer.axis] == layer.units


def require_maps(graph: Graph, layer: WeightedLayer) -> None:
    if not has_maps(graph, layer):
        raise FieldlabError(f"The output of {layer.name} is not laid out sample by sample.")


def as_maps(graph: Graph, layer: WeightedLayer, tensor: Array) -> Array:
    """Return a view of a layer's tensor as samples × channels × the map's axes.

    A vision transformer's patches are put back in their grid, without its class token.
    """
    maps = np.moveaxis(tensor, layer.axis, 1)
    picture = picture_shape(graph)
    if layer.kind == "dense" and maps.ndim == 3 and picture:
        tokens = maps.shape[2]
        down = math.isqrt(tokens * picture[0] // picture[1])
        across = down * picture[1] // picture[0]
        if down > 1 and 0 <= (extra := tokens - down * across) <= MOST_EXTRA_TOKENS:
            return maps[:, :, extra:].reshape(*maps.shape[:2], down, across)
    return maps


def activated(graph: Graph, layer: WeightedLayer) -> str:
    """Return the tensor that holds a layer's own responses, after its activation if it has one."""
    return _after_activation(graph, layer.output)


def passed_on(graph: Graph, layer: WeightedLayer) -> str:
    """Return `activated`, or the end of a residual block that activates only after its sum."""
    wiring = graph.wiring
    own = activated(graph, layer)
    reader = wiring.only_reader(own)
    if own == layer.output and reader is not None and wiring.nodes[reader].op_type == "Add":
        summed = wiring.nodes[reader].output[0]
        after = _after_activation(graph, summed)
        if after != summed and wiring.shapes[after] == wiring.shapes[own]:
            return after
    return own


def _after_activation(graph: Graph, start: str) -> str:
    """Return the last tensor that is a function of each value of `start`, and hides all before."""
    wiring = graph.wiring
    inside = {start}
    waiting = set(wiring.readers[start])
    last = start
    while waiting:
        node = wiring.nodes[min(waiting)]
        waiting.remove(min(waiting))
        if node.op_type == "Shape":
            continue
        is_own = wiring.varying.intersection(node.input) <= inside
        is_alike = wiring.shapes.get(node.output[0]) == wiring.shapes.get(start)
        if not (is_own and is_alike and node.op_type in ACTIVATING | ARITHMETIC):
            break
        inside.add(node.output[0])
        if not waiting:
            last = node.output[0]
        waiting.update(wiring.readers[node.output[0]])
    return last


def scores_tensor(graph: Graph) -> str:
    """Return the tensor of a classifier's scores before any softmax, which would saturate."""
    wiring = graph.wiring
    makers = {name: node for node in wiring.nodes for name in node.output}
    sizes = {wiring.batch * graph.output.class_count, wiring.batch * math.prod(graph.output.shape)}
    scores = name = graph.output.name
    while name in makers and makers[name].op_type in AFTER_SCORES:
        name = next(given for given in makers[name].input if given in wiring.varying)
        if math.prod(wiring.shapes.get(name, (0,))) in sizes:
            scores = name
    return scores


def class_seed(shape: tuple[int, ...], classes: list[int]) -> Floats:
    """Return weights on a batch's scores that measure one class's lead over the mean of all."""
    count = math.prod(shape[1:])
    if count == 1:  # one score stands for the second of two classes
        return np.where(classes, 1, -1).astype(np.float32).reshape(shape)
    seed = np.full((shape[0], count), -1 / count, np.float32)
    seed[np.arange(len(classes)), classes] += 1
    return seed.reshape(shape)
