"""Which filters feed which: the weights between layers that no other layer lies between."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx import NodeProto

from fieldlab.core.arrays import Array, Floats
from fieldlab.graphs.gradient.elementwise import BROADCASTING
from fieldlab.graphs.looking.tensors import ACTIVATING, has_maps
from fieldlab.graphs.reading.layers import WeightedLayer, per_channel
from fieldlab.graphs.reading.nodes import attribute
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.running.graph import Graph

RESHAPING = {"Reshape", "Flatten", "Squeeze", "Unsqueeze"}
SCALING = {"BatchNormalization", "LayerNormalization", "InstanceNormalization", "Mul"}
# Each channel stays in its place, if the axis keeps its length.
KEEPING = {*ACTIVATING, *BROADCASTING, *SCALING, "Identity", "Cast", "Dropout", "LRN"}
KEEPING |= {"MaxPool", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "Resize", "Upsample"}
KEEPING |= {"ReduceMean", "Slice", "Gather", "Pad", "Concat", "QuantizeLinear", "DequantizeLinear"}


class FilterLink(NamedTuple):
    layer: str
    filter: int
    weight: float  # summed over the kernel; negative if the one speaks against the other


@dataclass(frozen=True, eq=False)
class _Carried:
    """This says where a tensor carries one layer's channels."""

    axis: int
    channels: Array  # for each place along the axis; −1 for another layer's
    gains: Array  # by which normalisations have scaled each place


def connections(graph: Graph) -> dict[tuple[str, str], Floats]:
    """Return the net weights, reader's filters × maker's filters, by the (maker, reader)'s names.

    A residual sum carries several layers' channels at once, so one reader may have several makers.
    """
    wiring = graph.wiring
    layers = graph.structure.layers
    layer_at = {layer.nodes[0]: layer for layer in layers}
    found = {}
    for maker in (layer for layer in layers if has_maps(graph, layer)):
        axis = maker.axis % len(wiring.shapes[maker.output])
        carried = {maker.output: _Carried(axis, np.arange(maker.units), np.ones(maker.units))}
        for index in range(maker.nodes[-1] + 1, len(wiring.nodes)):
            node = wiring.nodes[index]
            name = next((name for name in node.input if name in carried), None)
            if name is None:
                continue
            if index not in layer_at:
                carried |= _through(wiring, node, name, carried[name])
            elif (weights := _net(wiring, maker, layer_at[index], carried[name])) is not None:
                found[maker.name, layer_at[index].name] = weights
    return found


def strongest_links(weights: dict[str, Floats], count: int) -> tuple[FilterLink, ...]:
    """Return the most positive links and then the most negative, given each layer's weights."""
    links = [
        FilterLink(layer, unit, weight)
        for layer, row in weights.items()
        for unit, weight in enumerate(row.tolist())
    ]
    links.sort(key=lambda link: -abs(link.weight))
    positive = [link for link in links if link.weight > 0]
    negative = [link for link in links if link.weight < 0]
    return (*positive[:count], *negative[:count])


def _net(
    wiring: Wiring, maker: WeightedLayer, reader: WeightedLayer, carried: _Carried
) -> Floats | None:
    places = len(carried.channels)
    inputs = reader.weights.shape[1]
    shape = wiring.shapes.get(reader.input, ())
    if not shape or carried.axis != reader.axis % len(shape) or places % inputs:
        return None
    sums = reader.weights.reshape(reader.units, inputs, -1).sum(axis=2)
    # Each filter of a grouped convolution reads only its own group's channels.
    first = np.arange(reader.units) * (places // inputs) // reader.units * inputs
    whole = np.zeros((reader.units, places), np.float32)
    np.put_along_axis(whole, first[:, None] + np.arange(inputs), sums, axis=1)
    net = np.zeros((maker.units + 1, reader.units), np.float32)
    np.add.at(net, carried.channels, (whole * carried.gains.astype(np.float32)).T)
    return net[:-1].T


def _through(wiring: Wiring, node: NodeProto, name: str, old: _Carried) -> dict[str, _Carried]:
    """Return where a node's outputs carry the channels, unless it mixes them."""
    made = node.output[0]
    before = wiring.shapes.get(name)
    after = wiring.shapes.get(made)
    kind = node.op_type
    if not before or not after:
        return {}
    if kind == "Transpose":
        axis = list(attribute(node, "perm", range(len(before))[::-1])).index(old.axis)
        return {made: _Carried(axis, old.channels, old.gains)}
    if kind in RESHAPING:
        return _reshaped(made, before, after, old)
    is_along = attribute(node, "axis", 0) % len(before) == old.axis
    if kind == "Split" and is_along:
        sizes = [wiring.shapes.get(part, after)[old.axis] for part in node.output]
        ends = np.cumsum(sizes)[:-1]
        parts = zip(
            node.output, np.split(old.channels, ends), np.split(old.gains, ends), strict=True
        )
        return {part: _Carried(old.axis, channels, gains) for part, channels, gains in parts}
    if kind in ("Concat", "Pad") and after[old.axis] > before[old.axis]:
        start = (after[old.axis] - before[old.axis]) // 2  # as in the shortcuts of CIFAR's ResNets
        if kind == "Concat":
            earlier = list(node.input)[: list(node.input).index(name)]
            start = sum(wiring.shapes[other][old.axis] for other in earlier)
        elif (pads := attribute(node, "pads", wiring.operand(node, 1))) is not None:
            start = pads[old.axis] if len(pads) == 2 * len(before) else start
        margins = start, after[old.axis] - before[old.axis] - start
        channels = np.pad(old.channels, margins, constant_values=-1)
        return {made: _Carried(old.axis, channels, np.pad(old.gains, margins))}
    axis = len(after) - 1 if old.axis == len(before) - 1 else old.axis
    if kind not in KEEPING or after[axis : axis + 1] != (before[old.axis],):
        return {}
    return {made: _Carried(axis, old.channels, old.gains * _gain(wiring, node, before, old.axis))}


def _reshaped(
    made: str, before: tuple[int, ...], after: tuple[int, ...], old: _Carried
) -> dict[str, _Carried]:
    """Return the one axis along which the channels still lie, if there is one."""
    count = before[old.axis]
    step = int(np.prod(before[old.axis + 1 :]))
    for axis, size in enumerate(after):
        inner = int(np.prod(after[axis + 1 :]))
        if step % inner == 0 and size * inner % (count * step) == 0:
            places = np.arange(size) * inner // step % count
            return {made: _Carried(axis, old.channels[places], old.gains[places])}
    return {}


def _gain(wiring: Wiring, node: NodeProto, shape: tuple[int, ...], axis: int) -> Array | float:
    scale = wiring.operand(node, 1) if node.op_type in SCALING else None
    if scale is None or scale.size != shape[axis]:
        return 1.0
    if node.op_type == "BatchNormalization":
        variance = wiring.value(node.input[4]) + attribute(node, "epsilon", 1e-5)
        return np.asarray(scale / np.sqrt(variance))
    is_own = node.op_type == "InstanceNormalization" or per_channel(scale, len(shape), axis)
    return scale.ravel() if is_own else 1.0
