"""What a group's channels become under each rule, and the edit that makes it so."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.clusters import REMOVED
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Array, Doubles, Floats, Ints
from fieldlab.core.control import checkpoint
from fieldlab.graphs.editing.choosing import Ranking
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.reading.channels import OTHER, ChannelLayout
from fieldlab.graphs.reading.groups import ChannelGroup
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.wiring import Wiring

Weights = tuple[Floats, Floats | None]  # a layer's weights and bias


@dataclass(frozen=True, eq=False)
class Survivors:
    """Survivors are a group's new channels. Readers take old ≈ new @ `reading` + `offset`."""

    kept: Ints  # the old channel whose position each new one takes, rising
    unit_map: Ints  # the new channel that each old one becomes, or REMOVED
    reading: Doubles  # new × old
    offset: Doubles  # old
    averaging: Doubles | None = None  # new × old, where new filters are means of old ones

    def made_from(self, rows: Array) -> Array:
        """Return the new channels' filters, biases or responses, from the old channels'."""
        if self.averaging is None:
            return np.asarray(rows[self.kept])
        return np.tensordot(self.averaging.astype(rows.dtype), rows, 1)


Plan = Mapping[ChannelGroup, Survivors]


def centroids(group: ChannelGroup, size: int) -> Survivors:
    """Replace each cluster by its mean filter and add up its outgoing weights, as in the paper."""
    clusters = group.tree.clusters(Cut(keep=size))
    members = (clusters == np.arange(size)[:, None]).astype(np.float64)
    averaging = members / members.sum(axis=1, keepdims=True)
    reading: Array = members
    if group.scale_free:
        # Under ReLU, w and 10w are one filter: each is a multiple of their mean.
        lengths = np.linalg.norm(group.layer.filters, axis=1).astype(np.float64)
        typical = (averaging @ lengths)[clusters]
        reading = members * np.divide(lengths, typical, out=np.ones(group.units), where=typical > 0)
    return Survivors(members.argmax(axis=1), clusters, reading, np.zeros(group.units), averaging)


def chosen(group: ChannelGroup, size: int, ranking: Ranking) -> Survivors:
    """Keep the best channels as they are, and fold each of the others into all that explain it."""
    kept = ranking.kept(size)
    covariance = ranking.covariance
    reading = np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[kept])
    reading[:, kept] = np.eye(size)
    offset = ranking.mean - ranking.mean[kept] @ reading
    unit_map = np.full(group.units, REMOVED)
    unit_map[kept] = np.arange(size)
    first, ratios = group.twins
    gone = np.flatnonzero(unit_map == REMOVED)
    reading[:, gone] = reading[:, first[gone]] * ratios[gone]
    offset[gone] = offset[first[gone]] * ratios[gone]
    unit_map[gone] = unit_map[first[gone]]
    return Survivors(kept, unit_map, np.asarray(reading, np.float64), offset)


def dropping(group: ChannelGroup, kept: Ints) -> Survivors:
    """Keep only these channels, and let nothing make up for the others."""
    unit_map = np.full(group.units, REMOVED)
    unit_map[kept] = np.arange(len(kept))
    return Survivors(kept, unit_map, np.eye(group.units)[kept], np.zeros(group.units))


def edited(wiring: Wiring, plan: Plan) -> tuple[EditableGraph, dict[WeightedLayer, Weights]]:
    """Return the smaller graph, and the new weights of each layer that has changed."""
    draft = EditableGraph(wiring)
    layers = [layer for group in plan for layer in (group.layer, *group.depthwise, *group.readers)]
    changed = {layer: _new_weights(layer, plan) for layer in dict.fromkeys(layers)}
    for layer, (weights, bias) in changed.items():
        draft.write_layer(layer, weights, bias)
    for index, slot in dict.fromkeys(key for group in plan for key in group.trail.constants):
        places = {group: group.trail.constants.get((index, slot)) for group in plan}
        axis = next(place.axis for place in places.values() if place)
        value = wiring.value(wiring.nodes[index].input[slot]).swapaxes(0, axis)
        draft.write_constant(index, slot, _new_rows(value, places, plan).swapaxes(0, axis))
    for index in dict.fromkeys(index for group in plan for index in group.trail.reshapes):
        places = {group: group.trail.reshapes.get(index) for group in plan}
        axis = next(place.axis for place in places.values() if place)
        draft.write_size(index, axis, len(_staying(places, plan)))
    return draft, changed


def _new_weights(layer: WeightedLayer, plan: Plan) -> Weights:
    checkpoint()
    weights = layer.weights
    bias = layer.bias
    read = {group: group.readers.get(layer) for group in plan}
    if any(read.values()):
        weights, bias = _new_columns(layer, read, plan)
    made = {group: group.depthwise.get(layer) for group in plan}
    made |= {
        group: ChannelLayout(0, np.arange(layer.units)) for group in plan if group.layer is layer
    }
    if any(made.values()):
        weights = _new_rows(weights, made, plan)
        bias = None if bias is None else _new_rows(bias, made, plan)
    return weights, bias


def _new_columns(
    layer: WeightedLayer, places: Mapping[ChannelGroup, ChannelLayout | None], plan: Plan
) -> Weights:
    columns = layer.weights.swapaxes(0, 1).copy()
    bias = layer.bias
    for group, place in places.items():
        if place is None:
            continue
        survivors = plan[group]
        positions = place.positions()
        old = columns[positions]  # channels × copies × units × kernel
        reading = survivors.reading.astype(np.float32)
        columns[positions[survivors.kept]] = np.tensordot(reading, old, 1)
        if bias is not None:
            gains = old.reshape(*old.shape[:3], -1).sum(axis=(1, 3))
            bias = (bias + survivors.offset @ gains).astype(np.float32)
    return columns[_staying(places, plan)].swapaxes(0, 1), bias


def _new_rows(
    rows: Array, places: Mapping[ChannelGroup, ChannelLayout | None], plan: Plan
) -> Array:
    rows = rows.copy()
    for group, place in places.items():
        if place is not None:
            positions = place.positions()
            rows[positions[plan[group].kept]] = plan[group].made_from(rows[positions])
    return rows[_staying(places, plan)]


def _staying(places: Mapping[ChannelGroup, ChannelLayout | None], plan: Plan) -> Ints:
    """Return the positions left along an axis. After a Concat it holds several groups."""
    stays = [
        np.isin(place.channels, plan[group].kept) | (place.channels == OTHER)
        for group, place in places.items()
        if place is not None
    ]
    return np.flatnonzero(np.all(stays, axis=0))
