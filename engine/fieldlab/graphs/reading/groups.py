"""Groups: a layer's channels, with everything that must change when one of them goes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldlab.clustering.dendrogram import Tree
from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Array, Doubles, Ints
from fieldlab.graphs.reading.channels import (
    RULES,
    SCALE_FREE,
    ChannelLayout,
    ChannelTrace,
    LeftWhole,
)
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.nodes import inner_graphs, operator, reads
from fieldlab.graphs.reading.wiring import Wiring

MOST_CHANNELS = 8192  # the similarities of more would take over half a gigabyte
TWIN_TOLERANCE = 1e-5  # relative; a few roundings of float32


@dataclass(frozen=True, eq=False)
class ChannelGroup:
    """A group is a layer's channels, and the layers and constants that they reach."""

    layer: WeightedLayer  # makes the channels
    readers: dict[WeightedLayer, ChannelLayout]  # in running order
    depthwise: dict[WeightedLayer, ChannelLayout]  # on the way; they take each channel alone
    trail: ChannelTrace
    scale_free: bool  # whether a filter ten times as large gives ten times the activation

    @property
    def name(self) -> str:
        return self.layer.name

    @property
    def units(self) -> int:
        return self.layer.units

    @property
    def filters(self) -> FilterGroup:
        return self.layer.filter_group

    @property
    def tree(self) -> Tree:
        return self.filters.tree

    @cached_property
    def twins(self) -> tuple[Ints, Doubles]:
        """Return each channel's first twin, and how many times larger than that twin it is."""
        first = np.arange(self.units)
        ratios = np.ones(self.units)
        alike = np.tril(self.filters.similarity > 1 - TWIN_TOLERANCE, -1)
        if not alike.any():
            return first, ratios
        rows = self.layer.filters.astype(np.float64)
        if self.layer.bias is not None:
            rows = np.column_stack([rows, self.layer.bias])
        lengths = np.linalg.norm(rows, axis=1)
        later = self._later_constants()
        for unit in np.flatnonzero(alike.any(axis=1)):
            for other in np.flatnonzero(alike[unit] & (first == np.arange(self.units))):
                ratio = 1.0
                if self.scale_free and lengths[other] > 0:
                    ratio = lengths[unit] / lengths[other]
                gap = np.linalg.norm(rows[unit] - ratio * rows[other])
                if gap <= TWIN_TOLERANCE * lengths[unit] and np.allclose(later[unit], later[other]):
                    first[unit] = other
                    ratios[unit] = ratio
                    break
        return first, ratios

    def _later_constants(self) -> Doubles:
        """Return all else that acts on each channel before it is read, as channels × numbers."""
        wiring = self.trail.wiring
        parts: list[Array] = [np.zeros((self.units, 0))]
        for layer, place in self.depthwise.items():
            parts.append(layer.filters[place.positions()])
            if layer.bias is not None:
                parts.append(layer.bias[place.positions()])
        for (index, slot), place in self.trail.constants.items():
            parts.append(np.ravel(wiring.value(wiring.nodes[index].input[slot]))[place.positions()])
        return np.hstack([part.reshape(self.units, part.size // self.units) for part in parts])


def find_group(wiring: Wiring, layer: WeightedLayer, layers: list[WeightedLayer]) -> ChannelGroup:
    """Follow a layer's channels to the layers that read them, or raise `LeftWhole`."""
    _check_maker(layer)
    rank = len(wiring.shapes[layer.output])
    trail = ChannelTrace(
        wiring, {layer.output: ChannelLayout(layer.axis % rank, np.arange(layer.units))}
    )
    layer_at = {other.nodes[0]: other for other in layers}
    readers = {}
    depthwise = {}
    scale_free = True
    waiting = set(wiring.readers[layer.output])
    while waiting:
        trail.index = min(waiting)
        waiting.remove(trail.index)
        node = wiring.nodes[trail.index]
        if operator(node) == "Shape":  # sees the new size when the model runs
            continue
        reader = layer_at.get(trail.index)
        if reader is None:
            made = node.output[0]
            trail.places[made] = _through_node(trail)
            scale_free = scale_free and operator(node) in SCALE_FREE
        elif reader.kind == "depthwise":
            made = reader.output
            trail.places[made] = depthwise[reader] = _into_layer(trail, reader)
            scale_free = scale_free and reader.bias is None
        else:
            readers[reader] = _into_layer(trail, reader)
            continue
        waiting.update(wiring.readers[made])
    if not readers or not trail.places.keys().isdisjoint(wiring.outputs):
        raise LeftWhole("its channels are the model's output")
    return ChannelGroup(layer, readers, depthwise, trail, scale_free)


def _check_maker(layer: WeightedLayer) -> None:
    if layer.obstacle:
        raise LeftWhole(layer.obstacle)
    if layer.kind == "depthwise":
        raise LeftWhole("it is a depthwise convolution, with a filter for each channel it is given")
    if layer.units == 1:
        raise LeftWhole("it has only one unit")
    if layer.units > MOST_CHANNELS:
        raise LeftWhole(f"it has more than {MOST_CHANNELS:,} units")


def _into_layer(trail: ChannelTrace, reader: WeightedLayer) -> ChannelLayout:
    if reader.obstacle:
        raise LeftWhole(f"{reader.name} reads it, and {reader.obstacle}")
    place = trail.places[reader.input]
    if place.axis != reader.axis % len(trail.wiring.shapes[reader.input]):
        raise LeftWhole(f"{reader.name} reads it along another axis")
    return place


def _through_node(trail: ChannelTrace) -> ChannelLayout:
    wiring = trail.wiring
    node = wiring.nodes[trail.index]
    name = operator(node)
    if any(inner_graphs(node)):
        raise LeftWhole(f"its channels go into control flow ({name})")
    if "Quantize" in name:
        raise LeftWhole("its activations are quantised")
    if name in ("Softmax", "LogSoftmax", "ArgMax"):
        raise LeftWhole(f"its channels are scores that {name} compares")
    if name not in RULES:
        raise LeftWhole(f"its channels go through {name}, which Fieldlab does not edit")
    if any(wiring.readers[extra] or extra in wiring.outputs for extra in node.output[1:] if extra):
        raise LeftWhole(f"a second result of {name} is in use")
    if any(tensor not in wiring.shapes for tensor in [*reads(node), node.output[0]]):
        raise LeftWhole(f"the shapes at {name} are not known")
    place = next(trail.places[tensor] for tensor in node.input if tensor in trail.places)
    return RULES[name](trail, node, place)
