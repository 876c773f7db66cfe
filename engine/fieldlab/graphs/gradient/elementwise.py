"""Gradients of the operators that act on each value alone."""

import math
from collections.abc import Callable

from onnx import NodeProto

from fieldlab.graphs.gradient.tape import GradientRule, NoRule, Operand, Tape
from fieldlab.graphs.reading.nodes import attribute

# Given a node, its input x and its output y, return dy/dx.
Slope = Callable[[Tape, NodeProto, str, str], Operand]


def _between(t: Tape, x: str, low: Operand, high: Operand) -> str:
    return t.times(t.where("Greater", x, low), t.where("Less", x, high))


def _leaky(t: Tape, x: str, slope_below: Operand) -> str:
    return t.op("Where", t.op("Greater", x, 0), 1, slope_below)


def _bell(t: Tape, x: str, rate: float, height: float) -> str:
    return t.times(t.op("Exp", t.times(x, x, -rate)), height)


def _clip(t: Tape, node: NodeProto, x: str, y: str) -> str:
    low, high = (*node.input[1:], "", "")[:2]
    return _between(t, y, low or -math.inf, high or math.inf)


def _hard_swish(t: Tape, node: NodeProto, x: str, y: str) -> str:
    gate = t.op("HardSigmoid", x, alpha=1 / 6, beta=0.5)
    return t.op("Add", gate, t.times(_between(t, x, -3, 3), x, 1 / 6))


def _gelu(t: Tape, node: NodeProto, x: str, y: str) -> str:
    """Return the exact GELU's slope. That of its tanh approximation is within 0.001 of it."""
    erf = t.op("Erf", t.times(x, math.sqrt(0.5)))
    below = t.times(t.op("Add", erf, 1), 0.5)
    return t.op("Add", below, t.times(x, _bell(t, x, 0.5, 1 / math.sqrt(2 * math.pi))))


def _mish(t: Tape, node: NodeProto, x: str, y: str) -> str:
    gate = t.op("Tanh", t.op("Softplus", x))
    change = t.times(t.op("Sub", 1, t.times(gate, gate)), t.op("Sigmoid", x))
    return t.op("Add", gate, t.times(x, change))


SLOPES: dict[str, Slope] = {
    "Relu": lambda t, n, x, y: t.op("Sign", y),
    "LeakyRelu": lambda t, n, x, y: _leaky(t, x, attribute(n, "alpha", 0.01)),
    "PRelu": lambda t, n, x, y: _leaky(t, x, n.input[1]),
    "Elu": lambda t, n, x, y: _leaky(t, x, t.op("Add", y, attribute(n, "alpha", 1.0))),
    "Clip": _clip,
    "Sigmoid": lambda t, n, x, y: t.times(y, t.op("Sub", 1, y)),
    "HardSigmoid": lambda t, n, x, y: t.times(_between(t, y, 0, 1), attribute(n, "alpha", 0.2)),
    "HardSwish": _hard_swish,
    "Tanh": lambda t, n, x, y: t.op("Sub", 1, t.times(y, y)),
    "Softplus": lambda t, n, x, y: t.op("Sigmoid", x),
    "Gelu": _gelu,
    "Mish": _mish,
    "Erf": lambda t, n, x, y: _bell(t, x, 1, 2 / math.sqrt(math.pi)),
    "Exp": lambda t, n, x, y: y,
    "Log": lambda t, n, x, y: t.op("Reciprocal", x),
    "Sqrt": lambda t, n, x, y: t.op("Div", 0.5, y),
    "Reciprocal": lambda t, n, x, y: t.times(y, y, -1),
    "Abs": lambda t, n, x, y: t.op("Sign", x),
    "Neg": lambda t, n, x, y: -1,
}


def _by_slope(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place:
        raise NoRule(f"{node.op_type} with computed parameters")
    return t.times(gradient, SLOPES[node.op_type](t, node, node.input[0], node.output[0]))


def _divide(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    share = t.op("Div", gradient, node.input[1])
    return t.times(share, node.output[0], -1) if place else share


def _power(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place:
        raise NoRule("Pow with a computed exponent")
    exponent = t.op("CastLike", node.input[1], gradient)
    return t.times(gradient, exponent, t.op("Pow", node.input[0], t.op("Sub", exponent, 1)))


def _extreme(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    return t.times(gradient, t.where("Equal", node.input[place], node.output[0]))


def _choose(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    branches: list[Operand] = [gradient, 0] if place == 1 else [0, gradient]
    return t.op("Where", node.input[0], *branches)


# These give a gradient in the output's shape, though the input may have been broadcast to it.
BROADCASTING: dict[str, GradientRule] = {
    "Add": lambda t, n, g, place: g,
    "Sum": lambda t, n, g, place: g,
    "Expand": lambda t, n, g, place: g,
    "Sub": lambda t, n, g, place: t.op("Neg", g) if place else g,
    "Mul": lambda t, n, g, place: t.times(g, n.input[1 - place]),
    "Div": _divide,
    "Pow": _power,
    "Max": _extreme,
    "Min": _extreme,
    "Where": _choose,
}


def _broadcast(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    whole = BROADCASTING[node.op_type](t, node, gradient, place)
    return t.unbroadcast(whole, t.shape(node.output[0]), t.shape(node.input[place]))


RULES: dict[str, GradientRule] = {
    **dict.fromkeys(SLOPES, _by_slope),
    **dict.fromkeys(BROADCASTING, _broadcast),
    **dict.fromkeys(("Identity", "Dropout", "Cast", "CastLike"), lambda t, n, g, place: g),
}
