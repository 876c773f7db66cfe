"""Gradients of the normalisations and of the softmax."""

import math
from collections.abc import Sequence

from onnx import NodeProto

from fieldlab.graphs.gradient.tape import GradientRule, NoRule, Tape
from fieldlab.graphs.reading.nodes import attribute


def _per_channel(t: Tape, node: NodeProto, values: str) -> str:
    rank = len(t.shape(node.input[0]))
    return t.reshape(values, [-1] + [1] * (rank - 2))


def _deviation(t: Tape, node: NodeProto, variance: str) -> str:
    return t.op("Sqrt", t.op("Add", variance, attribute(node, "epsilon", 1e-5)))


def _batch_norm(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place:
        raise NoRule("BatchNormalization with computed parameters")
    scale = t.op("Div", node.input[1], _deviation(t, node, node.input[4]))
    return t.times(gradient, _per_channel(t, node, scale))


def _standardised(t: Tape, node: NodeProto, gradient: str, axes: Sequence[int]) -> str:
    """Return the gradient of x, given that of z = (x − mean) / deviation over these axes."""
    x = node.input[0]
    count = math.prod(t.shape(x)[axis] for axis in axes)

    def mean(name: str) -> str:
        return t.times(t.total(name, axes), 1 / count)

    centred = t.op("Sub", x, mean(x))
    deviation = _deviation(t, node, mean(t.times(centred, centred)))
    z = t.op("Div", centred, deviation)
    explained = t.op("Add", mean(gradient), t.times(z, mean(t.times(gradient, z))))
    return t.op("Div", t.op("Sub", gradient, explained), deviation)


def _layer_norm(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place:
        raise NoRule("LayerNormalization with computed parameters")
    rank = len(t.shape(node.input[0]))
    axes = range(attribute(node, "axis", -1) % rank, rank)
    return _standardised(t, node, t.times(gradient, node.input[1]), axes)


def _instance_norm(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place:
        raise NoRule("InstanceNormalization with computed parameters")
    scaled = t.times(gradient, _per_channel(t, node, node.input[1]))
    return _standardised(t, node, scaled, range(2, len(t.shape(node.input[0]))))


def _softmax(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    y = node.output[0]
    expected = t.total(t.times(gradient, y), [attribute(node, "axis", -1)])
    return t.times(y, t.op("Sub", gradient, expected))


def _log_softmax(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    total = t.total(gradient, [attribute(node, "axis", -1)])
    return t.op("Sub", gradient, t.times(t.op("Exp", node.output[0]), total))


RULES: dict[str, GradientRule] = {
    "BatchNormalization": _batch_norm,
    "LayerNormalization": _layer_norm,
    "InstanceNormalization": _instance_norm,
    "Softmax": _softmax,
    "LogSoftmax": _log_softmax,
}
