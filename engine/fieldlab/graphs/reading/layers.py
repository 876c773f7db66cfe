"""A graph's convolutions and dense layers, each with its BatchNorm and bias folded in."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from onnx import NodeProto

from fieldlab.clustering.group import FilterGroup
from fieldlab.core.arrays import Array, Floats
from fieldlab.graphs.reading.nodes import attribute, operator
from fieldlab.graphs.reading.wiring import Wiring

Kind = Literal["convolution", "depthwise", "dense"]
# Which input holds the weights, for each operator that has any.
WEIGHTS_AT = {
    "Conv": 1,
    "ConvTranspose": 1,
    "Gemm": 1,
    "MatMul": 1,
    "ConvInteger": 1,
    "MatMulInteger": 1,
    "QLinearConv": 3,
    "QLinearMatMul": 3,
    "com.microsoft.QGemm": 3,
    "com.microsoft.FusedConv": 1,
    "com.microsoft.FusedGemm": 1,
}


@dataclass(frozen=True, eq=False)
class WeightedLayer:
    name: str
    kind: Kind
    weights: Floats  # units × input channels × the kernel's sizes (a dense layer has none)
    bias: Floats | None
    multiply_adds: int  # for one sample
    nodes: tuple[int, ...]  # the product, then whatever is folded into it
    input: str
    output: str
    obstacle: str  # why the weights cannot be rewritten; empty if they can
    measure: str = "ngc"  # by which its filters are compared
    activations: Floats | None = None  # places × units, where that measure needs them

    @property
    def units(self) -> int:
        return len(self.weights)

    @property
    def filters(self) -> Floats:
        """Return the filters as units × inputs. A row has the shape `filter_shape`."""
        return self.weights.reshape(self.units, -1)

    @property
    def filter_shape(self) -> tuple[int, ...]:
        return self.weights.shape[1:]

    @cached_property
    def filter_group(self) -> FilterGroup:
        return FilterGroup(self.filters, self.activations, self.measure)

    @property
    def axis(self) -> int:
        """Return the axis of the channels, in the layer's input and output."""
        return -1 if self.kind == "dense" else 1


def find_layers(wiring: Wiring) -> list[WeightedLayer]:
    """Return every layer with weights of its own, in running order, each with a different name."""
    layers: dict[str, WeightedLayer] = {}
    for index, node in enumerate(wiring.nodes):
        if operator(node) not in WEIGHTS_AT or not wiring.varies(node):
            continue
        layer = _layer(wiring, index)
        if layer is None:
            continue
        layer = _with_followers_folded(wiring, layer)
        name = _name(wiring, layer) or f"{layer.kind} {len(layers) + 1}"
        while name in layers:
            name += f" ({len(layers) + 1})"
        layers[name] = replace(layer, name=name)
    return list(layers.values())


def multiply_adds(wiring: Wiring, node: NodeProto) -> int:
    """Return a node's products for one sample.

    As is usual, only convolutions and matrices count.
    """
    if operator(node) not in WEIGHTS_AT or not wiring.varies(node):
        return 0
    given = wiring.shapes.get(node.input[0], ())
    weights = wiring.shapes.get(node.input[WEIGHTS_AT[operator(node)]], ())
    made = wiring.shapes.get(node.output[0], ())
    if node.op_type == "ConvTranspose":
        total = math.prod(given) * math.prod(weights[1:])
    elif "Conv" in node.op_type:
        total = math.prod(made) * math.prod(weights[1:])
    else:
        total = math.prod(made) * math.prod(given[:1] if attribute(node, "transA") else given[-1:])
    return total // wiring.batch


def per_channel(constant: Array, rank: int, axis: int) -> bool:
    """Return whether a constant, broadcast to this rank, varies along `axis` alone."""
    if constant.ndim > rank:
        return False
    shape = (1,) * (rank - constant.ndim) + constant.shape
    return bool(shape[axis] == constant.size)


def _layer(wiring: Wiring, index: int) -> WeightedLayer | None:
    node = wiring.nodes[index]
    stored = wiring.operand(node, WEIGHTS_AT[operator(node)])
    from_the_left = stored is None and node.op_type in ("MatMul", "Gemm")
    if from_the_left:
        stored = wiring.operand(node, 0)
    if stored is None or ("Conv" not in node.op_type and stored.ndim != 2):
        return None
    weights = stored.astype(np.float32, copy=False)
    kind: Kind = "convolution"
    if "Conv" not in node.op_type:
        kind = "dense"
        if not from_the_left and not attribute(node, "transB"):
            weights = weights.T
        weights = weights * np.float32(attribute(node, "alpha", 1))
    elif node.op_type == "ConvTranspose":
        weights = weights.swapaxes(0, 1)
    elif attribute(node, "group", 1) == len(weights) > 1 and weights.shape[1] == 1:
        kind = "depthwise"
    obstacle = _obstacle(wiring, node, kind)
    if not obstacle and not np.isfinite(weights).all():
        obstacle = "some of its weights are not numbers"
    bias = None if obstacle else wiring.operand(node, 2)
    if bias is not None:
        bias = np.broadcast_to(bias.ravel(), len(weights)) * attribute(node, "beta", 1)
        bias = bias.astype(np.float32)
    return WeightedLayer(
        name="",
        kind=kind,
        weights=np.ascontiguousarray(np.nan_to_num(weights) if obstacle else weights),
        bias=bias,
        multiply_adds=multiply_adds(wiring, node),
        nodes=(index,),
        input=node.input[1 if from_the_left else 0],
        output=node.output[0],
        obstacle=obstacle,
    )


def _obstacle(wiring: Wiring, node: NodeProto, kind: Kind) -> str:
    if node.op_type == "ConvTranspose":
        return "it is a transposed convolution"
    if node.op_type.startswith("Fused"):
        return "onnxruntime's optimiser has fused it (import the model as it was before that)"
    if node.op_type not in ("Conv", "Gemm", "MatMul") or node.input[1] in wiring.quantised:
        return "its weights are quantised"
    if node.input[1] in wiring.varying or attribute(node, "transA"):
        return "it takes its samples as columns"
    if kind == "convolution" and attribute(node, "group", 1) > 1:
        return "it is a grouped convolution"
    if node.input[0] not in wiring.shapes or node.output[0] not in wiring.shapes:
        return "the shape of its input is not known"
    if len(node.input) > 2 and node.input[2]:
        bias = wiring.operand(node, 2)
        if bias is None or not per_channel(bias, 2, -1):
            return "its bias is not one number for each unit"
    return ""


def _with_followers_folded(wiring: Wiring, layer: WeightedLayer) -> WeightedLayer:
    while not layer.obstacle and (index := wiring.only_reader(layer.output)) is not None:
        node = wiring.nodes[index]
        change = _scale_and_shift(wiring, node, layer)
        if change is None:
            break
        scale, shift = change
        weights = layer.filters * scale.astype(np.float32).reshape(-1, 1)
        bias = shift if layer.bias is None else layer.bias * scale + shift
        layer = replace(
            layer,
            weights=weights.reshape(layer.weights.shape),
            bias=np.broadcast_to(bias, layer.units).astype(np.float32),
            nodes=(*layer.nodes, index),
            output=node.output[0],
        )
    return layer


def _scale_and_shift(
    wiring: Wiring, node: NodeProto, layer: WeightedLayer
) -> tuple[Array, Array] | None:
    """Return what a node does to each of the layer's channels, if that is all that it does."""
    rank = len(wiring.shapes[layer.output])
    values = [wiring.constant(name) for name in node.input if name != layer.output]
    constants = [value.astype(np.float64) for value in values if value is not None]
    if not constants or len(constants) != len(values) or len(node.output) > 1:
        return None
    if operator(node) == "BatchNormalization" and layer.axis % rank == 1:
        gamma, beta, mean, variance = constants
        scale = gamma / np.sqrt(variance + attribute(node, "epsilon", 1e-5))
        return (scale, beta - mean * scale) if scale.shape == (layer.units,) else None
    if not per_channel(constants[0], rank, layer.axis) or constants[0].size > layer.units:
        return None
    if operator(node) == "Add":
        return np.ones(1), constants[0].ravel()
    if operator(node) == "Mul" and layer.bias is not None:
        return constants[0].ravel(), np.zeros(1)
    return None


def _name(wiring: Wiring, layer: WeightedLayer) -> str:
    """Return the layer's name in its author's program, as far as the exporter kept it."""
    node = wiring.nodes[layer.nodes[0]]
    if node.name.startswith("/") and node.name.count("/") > 1:
        # PyTorch's older exporter: /layer1/layer1.0/conv1/Conv
        parts = node.name.split("/")[1:-1]
        pairs = zip(parts, [*parts[1:], ""], strict=True)
        return ".".join(part for part, after in pairs if not after.startswith(part + "."))
    for index in layer.nodes:
        for name in wiring.nodes[index].input:
            match = re.fullmatch(r"(.+?)([._/](weights?|bias|kernel)|_[wW])(_\d+)?", name)
            if match and name not in wiring.varying:
                return match.group(1)
    return str(node.name)
