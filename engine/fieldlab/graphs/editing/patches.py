"""A convolution as a dense layer: a row for each place, holding the patch that it sees there."""

import math
from dataclasses import dataclass

import numpy as np
from onnx import NodeProto

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.graphs.inputs import Shape
from fieldlab.graphs.reading.nodes import attribute


@dataclass(frozen=True)
class SlidingWindow:
    """A window says how a convolution or a pooling slides.

    Each field has an entry for each axis.
    """

    kernel: Ints
    strides: Ints
    dilations: Ints
    padding: Ints  # before the first pixel

    @classmethod
    def of(cls, node: NodeProto, kernel: Shape, before: Shape, after: Shape) -> "SlidingWindow":
        """Return a node's window, from the height and width of its input and of its output."""
        rank = len(kernel)
        strides = np.array(attribute(node, "strides", [1] * rank))
        dilations = np.array(attribute(node, "dilations", [1] * rank))
        padding = np.array(attribute(node, "pads", [0] * rank)[:rank])
        automatic = attribute(node, "auto_pad", b"NOTSET")
        if automatic.startswith(b"SAME"):
            covered = (np.array(after) - 1) * strides + (np.array(kernel) - 1) * dilations + 1
            total = np.maximum(covered - before, 0)
            padding = total // 2 if automatic == b"SAME_UPPER" else total - total // 2
        return cls(np.array(kernel), strides, dilations, padding)

    def patches(self, maps: Array, after: Shape, places: Ints) -> Floats:
        """Return places × (kernel · channels), cut from samples × channels × the picture's axes.

        A place counts through the samples, and within each through the output's pixels.
        """
        samples, *pixels = np.unravel_index(places, (len(maps), *after))
        offsets = np.indices(self.kernel.tolist()).reshape(len(after), -1)
        flat = np.zeros((len(places), offsets.shape[1]), np.intp)
        outside = np.zeros(flat.shape, bool)
        for axis, side in enumerate(maps.shape[2:]):
            corner = pixels[axis] * self.strides[axis] - self.padding[axis]
            along = corner[:, None] + offsets[axis] * self.dilations[axis]
            outside |= (along < 0) | (along >= side)
            flat = flat * side + along.clip(0, side - 1)
        by_pixel = maps.reshape(*maps.shape[:2], -1).swapaxes(1, 2)
        if flat.size > len(maps) * by_pixel.shape[1]:  # then a copy pays for itself
            by_pixel = np.ascontiguousarray(by_pixel)
        rows = by_pixel[samples[:, None], flat].astype(np.float32, copy=False)
        rows[outside] = 0
        return np.asarray(rows.reshape(len(places), -1))


def rows_at(tensor: Array, axis: int, places: Ints) -> Floats:
    """Return the tensor's values as places × channels. A place counts through the other axes."""
    axis %= tensor.ndim
    inner = math.prod(tensor.shape[axis + 1 :])
    blocks = tensor.reshape(-1, tensor.shape[axis], inner)
    return np.asarray(blocks[places // inner, :, places % inner], np.float32)


def some_places(total: int, count: int, seed: tuple[int, ...]) -> Ints:
    """Return at most `count` of `total` places, in order, and always the same for a seed."""
    if count >= total:
        return np.arange(total)
    return np.sort(np.random.default_rng(seed).choice(total, count, replace=False))
