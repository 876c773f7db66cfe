"""The nodes of a backward pass while they are being written."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from onnx import NodeProto, TensorProto, helper, numpy_helper

from fieldlab.graphs.inputs import Shape
from fieldlab.graphs.reading.wiring import Wiring

Operand = str | float  # a tensor's name, or a number


class NoRule(Exception):
    """A rule does not cover this use of its operator. The message names the use."""


class Tape:
    """A tape collects new nodes and constants. Its methods return the name of what they add."""

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def shape(self, name: str) -> Shape:
        """Return the shape of a tensor of the forward pass."""
        return self.wiring.shapes[name]

    def op(self, kind: str, *operands: Operand, **attributes: Any) -> str:
        inputs = [x if isinstance(x, str) else self.floats(x) for x in operands]
        name = f"fieldlab/back/{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def like(self, node: NodeProto, *inputs: str) -> str:
        """Apply a node's operator, with its attributes, to other inputs."""
        name = self.op(node.op_type, *inputs)
        self.nodes[-1].attribute.extend(node.attribute)
        return name

    def floats(self, values: ArrayLike) -> str:
        return self._constant(np.asarray(values, np.float32))

    def ints(self, values: ArrayLike) -> str:
        return self._constant(np.asarray(values, np.int64))

    def zeros(self, shape: Shape) -> str:
        return self.op("ConstantOfShape", self.ints(shape))

    def times(self, first: Operand, *others: Operand) -> str:
        for other in others:
            first = self.op("Mul", first, other)
        return str(first)

    def where(self, comparison: str, a: Operand, b: Operand) -> str:
        """Return 1 where the comparison holds, and 0 elsewhere."""
        return self.op("Cast", self.op(comparison, a, b), to=TensorProto.FLOAT)

    def reshape(self, name: str, shape: Sequence[int]) -> str:
        return self.op("Reshape", name, self.ints(shape))

    def total(self, name: str, axes: Sequence[int]) -> str:
        """Sum over some axes, and keep each with a length of 1."""
        return self.op("ReduceSum", name, self.ints(axes))

    def unbroadcast(self, gradient: str, shape: Shape, wanted: Shape) -> str:
        """Sum a gradient of this shape over the axes along which an input was repeated."""
        if shape == wanted:
            return gradient
        padded = (1,) * (len(shape) - len(wanted)) + wanted
        axes = [axis for axis, size in enumerate(shape) if size != padded[axis]]
        return self.reshape(self.total(gradient, axes) if axes else gradient, wanted)

    def _constant(self, values: np.ndarray[Any, Any]) -> str:
        name = f"fieldlab/constant/{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(values, name))
        return name


# Given a node, the gradient of its output and the place of one input, return that input's gradient.
GradientRule = Callable[[Tape, NodeProto, str, int], str]
