"""What the filters respond to: their weights as pictures, and the crops that excite them most."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from fieldlab.compute.pool import spread
from fieldlab.core.arrays import Array, Doubles, Floats, Ints
from fieldlab.core.control import report
from fieldlab.data.pixels import square_shape
from fieldlab.data.source import DataSource
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.editing.patches import SlidingWindow
from fieldlab.graphs.inputs import Feed, Shape, batches
from fieldlab.graphs.looking.kernels import as_rows, picture_order
from fieldlab.graphs.looking.tensors import has_maps
from fieldlab.graphs.reading.layers import WEIGHTS_AT, WeightedLayer
from fieldlab.graphs.reading.nodes import attribute, operator
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.running.feeding import picture_shape
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.sessions import OnnxSession

MOST_PIXELS = 6_000_000  # in all of a layer's tiles


@dataclass(frozen=True, eq=False)
class Crops:
    """Crops locate each channel's strongest responses, best first, each in another sample."""

    samples: Ints  # channels × top: indices into the feed
    boxes: Ints  # channels × top × (top, left, bottom, right), in the input's pixels, as slices
    responses: Floats  # channels × top, before the activation
    places: Ints  # channels × top: where in its flattened map each response is


@dataclass(frozen=True)
class _ReceptiveField:
    """A receptive field is the input that a tensor's pixel (0, 0) sees, as (down, across)."""

    start: Doubles
    size: Doubles
    step: Doubles  # from one of the tensor's pixels to the next


def kernel_pictures(
    graph: Graph, index: int, data: DataSource | None
) -> tuple[Floats, tuple[int, ...]]:
    """Return a row for each of a layer's filters, and the shape in which to draw it."""
    layer = graph.structure.layers[index]
    weights = layer.weights
    inputs = math.prod(graph.sample_shape)
    shape = None
    if index == 0 and layer.filter_shape == (inputs,):  # a dense layer that sees the whole sample
        if graph.input.layout == "channels first":
            weights = weights.reshape(layer.units, *graph.sample_shape)
        elif data and math.prod(data.shape) == inputs:
            shape = data.shape
        else:
            shape = picture_shape(graph) or square_shape(inputs)
    rows = as_rows(weights)
    shape = shape or picture_order(weights.shape[1:])[1] or (rows.shape[1],)
    return rows, shape if rows.size <= MOST_PIXELS else (rows.shape[1],)


def exciting_crops(graph: Graph, feed: Feed, top: int = 4) -> dict[str, Crops]:
    """Return every layer's crops, by its name, from one pass that keeps only the best so far.

    A box is the receptive field, cut off at the picture's edge. For a dense layer it is the whole
    picture, and for samples that are not pictures it is (0, 0, 1, 1).
    """
    graph = graph.for_feed(feed)
    layers = [layer for layer in graph.structure.layers if has_maps(graph, layer)]
    if not layers:
        return {}
    wanted = [layer.output for layer in layers]
    size = min(graph.batch_size, max(len(feed), 1))
    size = graph.fixed_batch or size
    blank = graph.input.prepare(graph.input.noise(1, graph.sample_shape), size)
    session = OnnxSession(EditableGraph(graph.wiring).part(blank, wanted))
    # For each layer, 3 × channels × top: the response, the sample, and the place in its map.
    best = [np.zeros((3, layer.units, 0)) for layer in layers]
    done = 0

    def measure(rows: slice) -> list[Doubles]:
        results = session.run(wanted, graph.input.prepare(feed[rows], size))
        found = []
        for layer, result in zip(layers, results, strict=True):
            maps = np.moveaxis(result[: rows.stop - rows.start], layer.axis, 0)
            maps = maps.reshape(*maps.shape[:2], -1)
            places = maps.argmax(axis=2)
            peaks = np.take_along_axis(maps, places[..., None], 2)[..., 0]
            samples = np.broadcast_to(np.arange(rows.start, rows.stop), places.shape)
            found.append(np.stack([peaks, samples, places], dtype=np.float64))
        return found

    def keep_best(found: list[Doubles]) -> None:
        nonlocal done
        done = min(done + size, len(feed))
        report("Looking for each filter's favourite pictures", done, len(feed))
        for number, new in enumerate(found):
            both = np.concatenate([best[number], new], axis=2)
            strongest = np.argsort(-both[0], axis=1, kind="stable")[:, :top]
            best[number] = np.take_along_axis(both, strongest[None], 2)

    spread(measure, batches(len(feed), size), keep_best)
    fields = _receptive_fields(graph)
    crops = {}
    for layer, (responses, samples, places) in zip(layers, best, strict=True):
        boxes = _boxes(graph, layer, fields.get(layer.output), places.astype(np.intp))
        crops[layer.name] = Crops(
            samples.astype(np.intp), boxes, responses.astype(np.float32), places.astype(np.intp)
        )
    return crops


def _picture_size(graph: Graph) -> Ints:
    if graph.input.layout == "flat":
        return np.array([1, 1])
    first = graph.input.layout == "channels first"
    return np.array(graph.sample_shape[1:] if first else graph.sample_shape[:2])


def _boxes(graph: Graph, layer: WeightedLayer, field: _ReceptiveField | None, places: Ints) -> Ints:
    picture = _picture_size(graph)
    if field is None or layer.kind == "dense":
        return np.broadcast_to(np.array([0, 0, *picture]), (*places.shape, 4)).copy()
    pixels = np.stack(np.unravel_index(places, graph.wiring.shapes[layer.output][2:]), axis=-1)
    start = field.start + pixels * field.step
    low = np.floor(start).clip(0, picture - 1)
    high = np.ceil(start + field.size).clip(low + 1, picture)
    return np.concatenate([low, high], axis=-1).astype(np.intp)


def _receptive_fields(graph: Graph) -> dict[str, _ReceptiveField]:
    """Return the field of each tensor that is still a picture. Any other sees the whole input."""
    wiring = graph.wiring
    if graph.input.layout == "flat":
        return {}
    fields = {graph.input.ports[0].name: _ReceptiveField(np.zeros(2), np.ones(2), np.ones(2))}
    for node in wiring.nodes:
        sources = [name for name in node.input if name in fields]
        shape = wiring.shapes.get(node.output[0], ())
        if sources and len(shape) == 4 and not node.op_type.startswith(("Global", "Reduce")):
            widest = max(sources, key=lambda name: fields[name].size.sum())
            fields[node.output[0]] = _field_after(wiring, node, widest, fields[widest])
    return fields


def _field_after(
    wiring: Wiring, node: NodeProto, source: str, field: _ReceptiveField
) -> _ReceptiveField:
    before = wiring.shapes[source][2:]
    after = wiring.shapes[node.output[0]][2:]
    kernel = attribute(node, "kernel_shape")
    if "Conv" in node.op_type and operator(node) in WEIGHTS_AT:
        kernel = wiring.shapes[node.input[WEIGHTS_AT[operator(node)]]][2:]
    if kernel and node.op_type != "ConvTranspose":
        window = SlidingWindow.of(node, tuple(kernel), before, after)
        reach = (window.kernel - 1) * window.dilations * field.step
        start = field.start - window.padding * field.step
        return _ReceptiveField(start, field.size + reach, field.step * window.strides)
    if node.op_type in ("Pad", "Crop"):
        return _ReceptiveField(
            field.start - _added(wiring, node, before, after) * field.step, field.size, field.step
        )
    if node.op_type in ("Transpose", "Reshape"):  # from channels last to channels first
        return field
    return _ReceptiveField(field.start, field.size, field.step * np.divide(before, after))


def _added(wiring: Wiring, node: NodeProto, before: Shape, after: Shape) -> Array:
    """Return the pixels that a node puts above and to the left of a picture."""
    pads = attribute(node, "pads", wiring.operand(node, 1))
    if pads is not None and len(pads) == 8:
        return np.array(pads[2:4])
    return np.subtract(after, before) / 2
