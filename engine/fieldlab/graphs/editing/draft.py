"""A graph while it is being edited. The original is never touched."""

import itertools
import math
from collections.abc import Mapping, Sequence

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

from fieldlab.core.arrays import Array, Floats
from fieldlab.graphs.reading.channels import SIZES_AT
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.nodes import attribute, needed_nodes, reads
from fieldlab.graphs.reading.wiring import Wiring

FIRST_WITH_PLAIN_WEIGHTS = 4  # files of an earlier version must list their weights as inputs


def overridable_weights(wiring: Wiring) -> set[str]:
    """Return the weights that are also listed as inputs, which onnxruntime cannot optimise.

    A single number is left out, since it may be a setting with a default.
    """
    if wiring.model.ir_version < FIRST_WITH_PLAIN_WEIGHTS:
        return set()
    listed = {value.name for value in wiring.model.graph.input}
    stored = wiring.initializers
    return {name for name in listed & stored.keys() if math.prod(stored[name].dims) > 1}


class EditableGraph:
    """An editable graph holds each node of the original, or the nodes that have replaced it.

    New weights get new names, so whatever else shares the old ones keeps them.
    """

    def __init__(self, wiring: Wiring) -> None:
        self.wiring = wiring
        self._steps = [[node] for node in wiring.nodes]
        self._tensors = dict(wiring.initializers)
        self._taken = {name for node in wiring.nodes for name in (*node.input, *node.output)}
        self._taken.update(self._tensors)

    def nodes(self, start: int = 0, stop: int | None = None) -> list[NodeProto]:
        """Return the nodes that now stand for the original's, from `start` up to `stop`."""
        return [node for step in self._steps[start:stop] for node in step]

    def write_layer(self, layer: WeightedLayer, weights: Floats, bias: Floats | None) -> None:
        """Replace a layer, BatchNorm and all. `weights` is laid out as `layer.weights` is."""
        old = self.wiring.nodes[layer.nodes[0]]
        dtype = self.wiring.value(old.input[1]).dtype
        for node in self._steps[layer.nodes[0]]:  # an earlier edit's weights are not needed again
            for name in set(node.input) - self.wiring.readers.keys():
                self._tensors.pop(name, None)
                self._taken.discard(name)
        if old.op_type == "MatMul":
            weights = weights.T
        inputs = [layer.input, self._add(f"{layer.name}.weight", weights.astype(dtype))]
        if bias is not None:
            inputs.append(self._add(f"{layer.name}.bias", bias.astype(dtype)))
        new = [helper.make_node(old.op_type, inputs, [layer.output], old.name)]
        if old.op_type == "Conv":
            new[0].attribute.extend(found for found in old.attribute if found.name != "group")
            groups = len(weights) if layer.kind == "depthwise" else 1
            new[0].attribute.append(helper.make_attribute("group", groups))
        elif old.op_type == "Gemm":
            new[0].attribute.append(helper.make_attribute("transB", 1))
        elif bias is not None:
            product = old.output[0]
            new = [
                helper.make_node("MatMul", inputs[:2], [product], old.name),
                helper.make_node("Add", [product, inputs[2]], [layer.output]),
            ]
        for index in layer.nodes:
            self._steps[index] = []
        self._steps[layer.nodes[0]] = new

    def write_constant(self, index: int, slot: int, value: Array) -> None:
        """Give a node another value for one of its inputs."""
        node = self._own_copy(index)
        node.input[slot] = self._add(node.input[slot], value)

    def write_size(self, index: int, axis: int, size: int) -> None:
        """Tell a Reshape or a Resize the new length of one axis of its result."""
        old = self.wiring.nodes[index]
        slot = SIZES_AT[old.op_type]
        rank = len(self.wiring.shapes[old.output[0]])
        sizes = old.input[slot]
        stated = self.wiring.constant(sizes)
        is_axis = np.array(attribute(old, "axes", range(rank))) % rank == axis
        if stated is not None:
            if (stated[is_axis] > 0).any():  # 0 and −1 adapt by themselves
                self.write_constant(index, slot, np.where(is_axis, size, stated))
        elif rank == 2 and old.op_type == "Reshape":
            self.write_constant(index, slot, np.where(is_axis, size, -1).astype(np.int64))
        else:
            # The shape is computed as the model runs, so overwrite that one entry then.
            others = self._add(f"{sizes}.others", (~is_axis).astype(np.int64))
            entry = self._add(f"{sizes}.size", size * is_axis.astype(np.int64))
            cleared = self._fresh(f"{sizes}.cleared")
            node = self._own_copy(index)
            node.input[slot] = self._fresh(sizes)
            self._steps[index] = [
                helper.make_node("Mul", [sizes, others], [cleared]),
                helper.make_node("Add", [cleared, entry], [node.input[slot]]),
                node,
            ]

    def content(self) -> bytes:
        """Return the whole model, with the inputs, outputs and metadata that it came with."""
        model = ModelProto()
        model.CopyFrom(self.wiring.model)
        graph = model.graph
        for stale in ("node", "initializer", "input", "value_info"):
            graph.ClearField(stale)
        graph.node.extend(needed_nodes(self.nodes(), self.wiring.outputs))
        graph.initializer.extend(self._used_by(graph.node, self.wiring.outputs))
        present = set(self.wiring.input.names) | {tensor.name for tensor in graph.initializer}
        wanted = present - overridable_weights(self.wiring)
        graph.input.extend(old for old in self.wiring.model.graph.input if old.name in wanted)
        if model.ir_version < FIRST_WITH_PLAIN_WEIGHTS:
            unlisted = present - {value.name for value in graph.input}
            graph.input.extend(
                helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
                for tensor in graph.initializer
                if tensor.name in unlisted
            )
        return bytes(model.SerializeToString())

    def part(self, given: Mapping[str, Array], wanted: Sequence[str]) -> bytes:
        """Return a model that computes the `wanted` tensors from arrays like those `given`."""
        whole = self.wiring.model
        model = ModelProto(ir_version=max(whole.ir_version, FIRST_WITH_PLAIN_WEIGHTS))
        model.opset_import.extend(whole.opset_import)
        model.functions.extend(whole.functions)
        graph = model.graph
        graph.name = "part"
        graph.node.extend(needed_nodes(self.nodes(), wanted, given))
        graph.initializer.extend(self._used_by(graph.node, wanted))
        for name, value in given.items():
            kind = helper.np_dtype_to_tensor_dtype(value.dtype)
            graph.input.append(helper.make_tensor_value_info(name, kind, value.shape))
        graph.output.extend(ValueInfoProto(name=name) for name in wanted)
        return bytes(model.SerializeToString())

    def _used_by(self, nodes: Sequence[NodeProto], outputs: Sequence[str]) -> list[TensorProto]:
        used = {name for node in nodes for name in reads(node)} | set(outputs)
        return [tensor for name, tensor in self._tensors.items() if name in used]

    def _own_copy(self, index: int) -> NodeProto:
        node = NodeProto()
        node.CopyFrom(self._steps[index][-1])
        self._steps[index][-1] = node
        return node

    def _add(self, name: str, value: Array) -> str:
        name = self._fresh(name)
        self._tensors[name] = numpy_helper.from_array(value, name)
        return name

    def _fresh(self, stem: str) -> str:
        numbered = (f"{stem}_{number}" for number in itertools.count(1))
        name = next(name for name in itertools.chain([stem], numbered) if name not in self._taken)
        self._taken.add(name)
        return name
