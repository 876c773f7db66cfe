"""Gradients of convolutions, matrix products and pooling."""

import math

import numpy as np
from onnx import NodeProto

from fieldlab.core.arrays import Array
from fieldlab.graphs.editing.patches import SlidingWindow
from fieldlab.graphs.gradient.moving import scattered
from fieldlab.graphs.gradient.tape import GradientRule, NoRule, Tape
from fieldlab.graphs.reading.nodes import attribute


def _weights(t: Tape, node: NodeProto, place: int) -> Array:
    weights = t.wiring.operand(node, 1)
    if place or weights is None:
        raise NoRule(f"{node.op_type} with computed weights")
    return weights


def _spread_back(t: Tape, node: NodeProto, gradient: str, weights: Array, groups: int) -> str:
    """Return the gradient of the input of a node that slides these weights over it."""
    before = t.shape(node.input[0])[2:]
    after = t.shape(node.output[0])[2:]
    window = SlidingWindow.of(node, weights.shape[2:], before, after)
    reach = (window.kernel - 1) * window.dilations
    # What the last window overhangs the input by. It is negative if that stops short of the edge.
    overhang = (np.array(after) - 1) * window.strides + reach + 1 - window.padding - before
    shared = {"group": groups, "dilations": window.dilations.tolist()}
    pads = np.concatenate([reach - window.padding, reach - overhang])
    if (window.strides == 1).all() and pads.min() >= 0:
        # A plain convolution with flipped, transposed weights is much quicker than ConvTranspose.
        grouped = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
        flipped = np.flip(grouped, tuple(range(3, grouped.ndim))).reshape(-1, *grouped.shape[2:])
        return t.op("Conv", gradient, t.floats(flipped), pads=pads.tolist(), **shared)
    return t.op(
        "ConvTranspose",
        gradient,
        t.floats(weights),
        strides=window.strides.tolist(),
        pads=[*window.padding.tolist(), *overhang.clip(0).tolist()],
        output_padding=(-overhang).clip(0).tolist(),
        **shared,
    )


def _conv(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    return _spread_back(t, node, gradient, _weights(t, node, place), attribute(node, "group", 1))


def _conv_transpose(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    kernel = _weights(t, node, place).shape[2:]
    if attribute(node, "output_shape"):
        raise NoRule("ConvTranspose with a stated output shape")
    small = t.shape(node.input[0])[2:]
    large = t.shape(node.output[0])[2:]
    window = SlidingWindow.of(node, kernel, large, small)
    covered = (np.array(small) - 1) * window.strides + (window.kernel - 1) * window.dilations + 1
    overhang = (covered - window.padding - large).clip(0)
    return t.op(
        "Conv",
        gradient,
        node.input[1],
        strides=window.strides.tolist(),
        dilations=window.dilations.tolist(),
        pads=[*window.padding.tolist(), *overhang.tolist()],
        group=attribute(node, "group", 1),
    )


def _average_pool(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    _, channels, *sides = t.shape(node.input[0])
    kernel = attribute(node, "kernel_shape")
    # A window at the edge may be divided by fewer pixels. Pooling a picture of ones tells.
    ones = t.floats(np.ones((1, 1, *sides)))
    after = t.shape(node.output[0])[2:]
    window = SlidingWindow.of(node, tuple(kernel), tuple(sides), after)
    inside = np.ones(())
    for axis, side in enumerate(sides):
        starts = np.arange(after[axis]) * window.strides[axis] - window.padding[axis]
        pixels = starts[:, None] + np.arange(kernel[axis]) * window.dilations[axis]
        inside = np.multiply.outer(inside, ((pixels >= 0) & (pixels < side)).sum(axis=1))
    shares = t.times(gradient, t.op("Div", t.like(node, ones), t.floats(inside)))
    return _spread_back(t, node, shares, np.ones((channels, 1, *kernel)), channels)


def _max_pool(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    """Scatter and add, since MaxUnpool would overwrite where windows overlap."""
    if attribute(node, "storage_order"):
        raise NoRule("MaxPool that counts by columns")
    if len(node.output) == 1:
        node.output.append(f"{node.output[0]}/sources")
    return scattered(t, gradient, node.output[1], t.shape(node.input[0]))


def _gemm(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    if place or attribute(node, "transA"):
        raise NoRule("Gemm that takes its samples as columns")
    transposed = 1 - attribute(node, "transB", 0)
    alpha = attribute(node, "alpha", 1.0)
    return t.op("Gemm", gradient, node.input[1], transB=transposed, alpha=alpha)


def _matmul(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    own = t.shape(node.input[place])
    other = node.input[1 - place]
    rank = len(t.shape(other))
    if min(rank, len(own)) < 2:
        raise NoRule("MatMul with a vector")
    turned = t.op("Transpose", other, perm=[*range(rank - 2), rank - 1, rank - 2])
    product = t.op("MatMul", turned, gradient) if place else t.op("MatMul", gradient, turned)
    return t.unbroadcast(product, t.shape(node.output[0])[:-2] + own[-2:], own)


def _reduce(t: Tape, node: NodeProto, gradient: str, place: int) -> str:
    shape = t.shape(node.input[0])
    kept = t.shape(node.output[0])
    if len(kept) < len(shape):
        axes = attribute(node, "axes", t.wiring.operand(node, 1))
        gone = range(len(shape)) if axes is None else np.mod(axes, len(shape))
        kept = tuple(1 if axis in gone else size for axis, size in enumerate(shape))
    gradient = t.reshape(gradient, kept)
    if node.op_type in ("GlobalMaxPool", "ReduceMax", "ReduceMin"):
        return t.times(gradient, t.where("Equal", node.input[0], t.reshape(node.output[0], kept)))
    if node.op_type != "ReduceSum":
        gradient = t.times(gradient, math.prod(kept) / math.prod(shape))
    return t.op("Expand", gradient, t.ints(shape))


RULES: dict[str, GradientRule] = {
    "Conv": _conv,
    "ConvTranspose": _conv_transpose,
    "AveragePool": _average_pool,
    "MaxPool": _max_pool,
    "Gemm": _gemm,
    "MatMul": _matmul,
    **dict.fromkeys(("GlobalAveragePool", "GlobalMaxPool"), _reduce),
    **dict.fromkeys(("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin"), _reduce),
}
