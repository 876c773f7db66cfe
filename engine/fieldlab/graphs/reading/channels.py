"""Following a layer's channels through the graph: one small rule for each kind of operator.

A rule is given a node and where the channels are in its input, and says where they are in its
output. It raises `LeftWhole` if removing a channel would change what becomes of the others.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from onnx import NodeProto

from fieldlab.core.arrays import Ints
from fieldlab.graphs.reading.layers import per_channel
from fieldlab.graphs.reading.nodes import attribute
from fieldlab.graphs.reading.wiring import Wiring

OTHER = -1  # a position that holds another layer's channel
SIZES_AT = {"Reshape": 1, "Resize": 3}  # the input that tells an operator its result's shape


class LeftWhole(Exception):
    """This is raised where channels cannot be edited safely. The message says why."""


@dataclass(frozen=True, eq=False)
class ChannelLayout:
    """A layout says where a layer's channels are in a tensor."""

    axis: int
    channels: Ints  # the channel at each position along that axis, or OTHER

    def positions(self) -> Ints:
        """Return where each channel is, as channels × copies. Flattening makes a copy per pixel."""
        ours = np.flatnonzero(self.channels != OTHER)
        ordered = ours[np.argsort(self.channels[ours], kind="stable")]
        return ordered.reshape(self.channels.max() + 1, -1)

    def moved(self, axis: int) -> "ChannelLayout":
        return ChannelLayout(axis, self.channels)


@dataclass(eq=False)
class ChannelTrace:
    """A trace holds what has been found so far in following one layer's channels."""

    wiring: Wiring
    places: dict[str, ChannelLayout]
    # Constants with a value for each channel, by (node, which of its inputs).
    constants: dict[tuple[int, int], ChannelLayout] = field(default_factory=dict)
    reshapes: dict[int, ChannelLayout] = field(default_factory=dict)  # nodes that are told a size
    index: int = 0  # the node in hand


def _same(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    return place


def _elementwise(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    """Follow arithmetic with constants, or among the channels' own tensors, as in x · σ(x)."""
    rank = len(trail.wiring.shapes[node.output[0]])
    for slot, name in enumerate(node.input):
        shape = trail.wiring.shapes[name]
        if name in trail.places:
            other = trail.places[name]
            aligned = len(shape) == rank and other.axis == place.axis
            if not aligned or not np.array_equal(other.channels, place.channels):
                raise LeftWhole("its channels are combined with each other")
            continue
        axis = place.axis - (rank - len(shape))
        if axis < 0 or shape[axis] == 1:
            continue
        constant = trail.wiring.constant(name)
        if constant is None and node.op_type in ("Add", "Sum"):
            raise LeftWhole("its channels are added to others, as in a residual connection")
        if constant is None:
            raise LeftWhole("its channels are combined with another layer's")
        if not per_channel(constant, rank, place.axis):
            raise LeftWhole("its channels are combined with a table of constants")
        trail.constants[trail.index, slot] = place.moved(axis)
    return place


def _pooling(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    if place.axis != 1:
        raise LeftWhole(f"{node.op_type} works across its channels")
    return place


def _normalisation(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    for slot in range(1, len(node.input)):
        constant = trail.wiring.operand(node, slot)
        if constant is None or constant.shape != place.channels.shape:
            raise LeftWhole(f"{node.op_type} has no constants for each of its channels")
        trail.constants[trail.index, slot] = place.moved(0)
    return _pooling(trail, node, place)


def _reduction(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    rank = len(trail.wiring.shapes[node.input[0]])
    stated = attribute(node, "axes", trail.wiring.operand(node, 1))
    axes = [] if stated is None else [int(axis) % rank for axis in stated]
    if not axes or place.axis in axes:
        raise LeftWhole(f"{node.op_type} works across its channels")
    if attribute(node, "keepdims", 1):
        return place
    return place.moved(place.axis - sum(axis < place.axis for axis in axes))


def _resizing(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    before = trail.wiring.shapes[node.input[0]]
    after = trail.wiring.shapes[node.output[0]]
    if before[place.axis] != after[place.axis]:
        raise LeftWhole(f"{node.op_type} changes the number of its channels")
    if node.op_type == "Resize" and any(node.input[SIZES_AT["Resize"] :]):
        trail.reshapes[trail.index] = place
    return place


def _transpose(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    rank = len(trail.wiring.shapes[node.input[0]])
    order = list(attribute(node, "perm", range(rank)[::-1]))
    return place.moved(order.index(place.axis))


def _reshape(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    """Follow any change of shape that leaves all the channels on one axis."""
    before = trail.wiring.shapes[node.input[0]]
    after = trail.wiring.shapes[node.output[0]]
    outer = math.prod(before[: place.axis])
    inner = math.prod(before[place.axis + 1 :])
    for axis in reversed(range(len(after))):
        tiles, outer_left = divmod(outer, math.prod(after[:axis]))
        repeats, inner_left = divmod(inner, math.prod(after[axis + 1 :]))
        if not outer_left and not inner_left:
            moved = ChannelLayout(axis, np.tile(np.repeat(place.channels, repeats), tiles))
            if node.op_type == "Reshape":
                trail.reshapes[trail.index] = moved
            return moved
    raise LeftWhole("its channels are split into parts, such as attention's heads")


def _concat(trail: ChannelTrace, node: NodeProto, place: ChannelLayout) -> ChannelLayout:
    axis = attribute(node, "axis") % len(trail.wiring.shapes[node.output[0]])
    parts = []
    for name in node.input:
        if name not in trail.places:
            parts.append(np.full(trail.wiring.shapes[name][axis], OTHER))
        elif trail.places[name].axis == axis:
            parts.append(trail.places[name].channels)
        else:
            raise LeftWhole("its channels are stacked with others along another axis")
    return ChannelLayout(axis, np.concatenate(parts))


Rule = Callable[[ChannelTrace, NodeProto, ChannelLayout], ChannelLayout]
_OPERATORS: dict[Rule, str] = {
    _same: "Relu LeakyRelu Sigmoid Tanh Elu Selu Celu Gelu Erf Softplus Softsign Mish Swish Clip "
    "HardSigmoid HardSwish ThresholdedRelu Abs Neg Exp Log Sqrt Identity Dropout Cast "
    "com.microsoft.Gelu com.microsoft.QuickGelu",
    _elementwise: "Add Sub Mul Div Pow Max Min Sum PRelu",
    _pooling: "MaxPool AveragePool LpPool GlobalAveragePool GlobalMaxPool",
    _normalisation: "BatchNormalization InstanceNormalization",
    _reduction: "ReduceMean ReduceMax ReduceSum",
    _resizing: "Pad Resize Upsample",
    _transpose: "Transpose",
    _reshape: "Reshape Flatten Squeeze Unsqueeze",
    _concat: "Concat",
}
RULES = {name: rule for rule, names in _OPERATORS.items() for name in names.split()}
# Ten times the input gives ten times the output: these keep w and 10w twins.
SCALE_FREE = {"Relu", "LeakyRelu", "PRelu", "Abs", "Neg", "Identity", "Dropout", "Cast"} | {
    name for name, rule in RULES.items() if rule not in (_same, _elementwise, _normalisation)
}
