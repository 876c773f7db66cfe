"""A model as layers and groups, and what it would cost with fewer channels. Needs no data."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.shared_tau import tau_for_share
from fieldlab.core.arrays import Mask
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.reading.channels import OTHER, RULES, ChannelLayout, LeftWhole
from fieldlab.graphs.reading.groups import ChannelGroup, find_group
from fieldlab.graphs.reading.layers import WEIGHTS_AT, WeightedLayer, find_layers, multiply_adds
from fieldlab.graphs.reading.nodes import inner_graphs, operator
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.graphs.reading.work import COUNTERS, fused_work
from fieldlab.runs.stage import Cost

Sizes = Mapping[str, int]  # channels to keep, by the group's name; a group left out keeps all
DUPLICATE_TAU = 0.99  # filters this alike merge even where that leaves an awkward size


@dataclass(frozen=True)
class _Extent:
    """An extent is an axis's length, and the positions along it that a group's channel takes."""

    full: int
    copies: dict[str, int]

    def less(self, removed: Mapping[str, int]) -> int:
        return self.full - sum(removed[name] * count for name, count in self.copies.items())


class Structure:
    """A structure lists the `layers` in running order, each a key of `groups` or of `reasons`.

    A reason completes "This layer is left whole, because …". A depthwise convolution has no group
    of its own, but `units_left` shows it shrinking with the layer that feeds it.
    """

    def __init__(self, wiring: Wiring, layers: list[WeightedLayer] | None = None) -> None:
        self.layers = layers or find_layers(wiring)
        self.groups: dict[str, ChannelGroup] = {}
        self.reasons: dict[str, str] = {}
        for layer in self.layers:
            try:
                self.groups[layer.name] = find_group(wiring, layer, self.layers)
            except LeftWhole as reason:
                self.reasons[layer.name] = str(reason)
        self._rows = {layer: _Extent(layer.units, {}) for layer in self.layers}
        self._columns = {layer: _Extent(layer.weights.shape[1], {}) for layer in self.layers}
        self._constants = dict.fromkeys(self.groups, 0)  # for each channel of the group
        for group in self.groups.values():
            self._count(group)
        self._other = self._cost_outside_layers(wiring)
        self.unknown_operators = _unknown_operators(wiring)
        self.fused_operators = [
            name for name in dict.fromkeys(map(operator, wiring.nodes)) if name in COUNTERS
        ]

    def layer(self, name: str) -> WeightedLayer:
        for layer in self.layers:
            if layer.name == name:
                return layer
        names = ", ".join(layer.name for layer in self.layers[:12])
        more = ", …" if len(self.layers) > 12 else ""
        raise FieldlabError(f"The model has no layer {name}. It has: {names}{more}.")

    def group(self, name: str) -> ChannelGroup:
        if self.layer(name).name in self.reasons:
            raise FieldlabError(f"{name} is left whole, because {self.reasons[name]}.")
        return self.groups[name]

    def cost(self, sizes: Sizes) -> Cost:
        """Return the cost at these sizes. It is only arithmetic, so a slider may call it."""
        removed = self._removed(sizes)
        parameters = self._other.parameters
        parameters -= sum(removed[name] * count for name, count in self._constants.items())
        work = self._other.multiply_adds
        for layer in self.layers:
            rows = self._rows[layer].less(removed)
            weights = rows * self._columns[layer].less(removed) * math.prod(layer.weights.shape[2:])
            parameters += weights if layer.bias is None else weights + rows
            work += layer.multiply_adds * weights // layer.weights.size
        return Cost(parameters, work)

    def units_left(self, sizes: Sizes) -> dict[str, int]:
        """Return every layer's number of filters at these sizes."""
        removed = self._removed(sizes)
        return {layer.name: self._rows[layer].less(removed) for layer in self.layers}

    def shares(self, sizes: Sizes) -> dict[str, float]:
        """Return every layer's multiply-adds at these sizes, as a share of the whole original's."""
        removed = self._removed(sizes)
        total = self.cost({}).multiply_adds
        shares = {}
        for layer in self.layers:
            left = self._rows[layer].less(removed) * self._columns[layer].less(removed)
            shares[layer.name] = (
                layer.multiply_adds / total * left / math.prod(layer.weights.shape[:2])
            )
        return shares

    def sizes_at(self, tau: float | None, cuts: Mapping[str, Cut] | None = None) -> dict[str, int]:
        """Return every group's size at one τ, but for those with `cuts` of their own.

        A group's own cut is followed exactly. With `tau` None, the other groups stay whole.
        """
        sizes = {name: group.units for name, group in self.groups.items()}
        if tau is not None:
            cut = Cut(tau=tau)
            sizes = {name: _size(group, cut) for name, group in self.groups.items()}
        for name, own in (cuts or {}).items():
            sizes[name] = self.group(name).tree.count(own)
        return sizes

    def needed_at(self, tau: float, needed: Mapping[str, Mask]) -> dict[str, int]:
        """Return each of these groups' size at τ, once only its `needed` channels are left."""
        return {name: _size(self.groups[name], Cut(tau), own) for name, own in needed.items()}

    def sizes_for(self, share: float) -> dict[str, int]:
        """Return every group's size at the highest τ that leaves at most this share of the work."""
        whole = max(self.cost({}).multiply_adds, 1)
        trees = [group.tree for group in self.groups.values()]
        tau = tau_for_share(
            trees, lambda t: self.cost(self.sizes_at(t)).multiply_adds / whole, share
        )
        return self.sizes_at(tau)

    def _removed(self, sizes: Sizes) -> dict[str, int]:
        groups = self.groups.items()
        return {name: group.units - sizes.get(name, group.units) for name, group in groups}

    def _count(self, group: ChannelGroup) -> None:
        def copies(place: ChannelLayout) -> int:
            return int(np.count_nonzero(place.channels != OTHER)) // group.units

        self._rows[group.layer].copies[group.name] = 1
        for layer, place in group.depthwise.items():
            self._rows[layer].copies[group.name] = copies(place)
        for layer, place in group.readers.items():
            self._columns[layer].copies[group.name] = copies(place)
        self._constants[group.name] = sum(map(copies, group.trail.constants.values()))

    def _cost_outside_layers(self, wiring: Wiring) -> Cost:
        inside = {index for layer in self.layers for index in layer.nodes}
        parameters = 0
        work = 0
        for index, node in enumerate(wiring.nodes):
            if index in inside or not wiring.varies(node):
                continue
            work += multiply_adds(wiring, node) + fused_work(wiring, node)
            for value in map(wiring.constant, node.input):
                if value is not None and value.dtype.kind == "f" and value.ndim > 0:
                    parameters += value.size
        return Cost(parameters, work)


def _unknown_operators(wiring: Wiring) -> list[str]:
    """Return the operators that hold weights or loops, but are neither counted nor edited."""
    found = []
    for node in wiring.nodes:
        if operator(node) in (*WEIGHTS_AT, *RULES, *COUNTERS) or not wiring.varies(node):
            continue
        constants = [value for value in map(wiring.constant, node.input) if value is not None]
        has_matrix = any(np.squeeze(value).ndim > 1 for value in constants)
        is_estimator = node.op_type.endswith(("Classifier", "Regressor"))
        if (has_matrix and node.op_type != "Gather") or is_estimator or any(inner_graphs(node)):
            found.append(operator(node))
    return list(dict.fromkeys(found))


def _size(group: ChannelGroup, cut: Cut, needed: Mask | None = None) -> int:
    """Return the number of clusters, rounded up for a wide convolution to a size that runs fast.

    onnxruntime convolves channels in blocks of 8 or 16, and a part of a block costs a whole one.
    """

    def count(cut: Cut) -> int:
        if needed is None or needed.all():
            return group.tree.count(cut)
        return len(np.unique(group.tree.clusters(cut)[needed]))

    clusters = count(cut)
    if group.layer.kind == "dense" or group.units < 64:
        return clusters
    step = 16 if group.units >= 128 else 8
    rounded = step * math.ceil(clusters / step)
    distinct = count(Cut(tau=DUPLICATE_TAU))
    return max(clusters, min(rounded, distinct))
