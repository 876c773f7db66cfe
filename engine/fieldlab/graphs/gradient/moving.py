"""Gradients of the operators that move, repeat or resample values."""

import math

import numpy as np
from onnx import NodeProto, TensorProto

from fieldlab.graphs.gradient.tape import GradientRule, NoRule, Tape
from fieldlab.graphs.inputs import LARGEST_EXACT, Shape
from fieldlab.graphs.reading.nodes import attribute


def scattered(t: Tape, gradient: str, sources: str, shape: Shape) -> str:
    """Add each value of a gradient to the place that `sources` names in a flattened input."""
    places = t.reshape(sources, [-1])
    values = t.reshape(gradient, [-1])
    sums = t.op("ScatterElements", t.zeros((math.prod(shape),)), places, values, reduction="add")
    return t.reshape(sums, shape)


def _copies(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    """Find where each output came from, by running the operator on the inputs' own numbers."""
    shape = t.shape(node.input[0])
    if place or math.prod(shape) > LARGEST_EXACT:
        raise NoRule(f"{node.op_type} of so many values, or at computed places")
    numbers = t.reshape(t.op("Range", 0, math.prod(shape), 1), shape)
    sources = t.op("Cast", t.like(node, numbers, *node.input[1:]), to=TensorProto.INT64)
    return scattered(t, gradient, sources, shape)


def _reshape(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    return t.reshape(gradient, t.shape(node.input[0]))


def _transpose(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    order = attribute(node, "perm", range(len(t.shape(node.input[0])))[::-1])
    return t.op("Transpose", gradient, perm=np.argsort(order).tolist())


def _concat(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    axis = attribute(node, "axis")
    ends = np.cumsum([0, *(t.shape(name)[axis] for name in node.input)])
    return t.op("Slice", gradient, t.ints([ends[place]]), t.ints([ends[place + 1]]), t.ints([axis]))


def _pad(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place or attribute(node, "mode", b"constant") != b"constant":
        return _copies(t, node, gradient, place)
    return t.op("Pad", gradient, t.op("Neg", node.input[1]), "", *node.input[3:])


def _resize(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    """Undo an interpolation an axis at a time. Resizing an identity matrix gives its weights."""
    if attribute(node, "coordinate_transformation_mode") == b"tf_crop_and_resize":
        raise NoRule("Resize that also crops")
    if place or attribute(node, "mode", b"nearest") == b"nearest":
        return _copies(t, node, gradient, place)
    before = t.shape(node.input[0])
    after = t.shape(node.output[0])
    scales = t.wiring.operand(node, 2)
    axes = [axis % len(before) for axis in attribute(node, "axes", range(len(before)))]
    for index, axis in enumerate(axes):
        if before[axis] == after[axis]:
            continue
        target = ["", t.ints([before[axis], after[axis]])]
        if scales is not None and scales.size:
            target = [t.floats([1, scales[index]])]
        weights = t.op("Resize", t.floats(np.eye(before[axis])), "", *target)
        t.nodes[-1].attribute.extend(found for found in node.attribute if found.name != "axes")
        swap = list(range(len(before)))
        swap[axis], swap[-1] = swap[-1], swap[axis]
        product = t.op("MatMul", t.op("Transpose", gradient, perm=swap), t.op("Transpose", weights))
        gradient = t.op("Transpose", product, perm=swap)
    return gradient


RULES: dict[str, GradientRule] = {
    **dict.fromkeys(("Reshape", "Flatten", "Squeeze", "Unsqueeze"), _reshape),
    **dict.fromkeys(("Slice", "Gather", "Tile", "DepthToSpace", "SpaceToDepth"), _copies),
    "Transpose": _transpose,
    "Concat": _concat,
    "Pad": _pad,
    "Resize": _resize,
    "Split": lambda t, n, g, place: g,  # its outputs' gradients come joined already
}
