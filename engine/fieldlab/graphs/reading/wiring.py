"""What feeds what in a graph, with every tensor's shape and every weight's value.

Shapes and computed weights come from running the graph once, which is right for any model that
onnxruntime can run at all.
"""

from collections import defaultdict
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto, helper, numpy_helper

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.inputs import Input, Shape
from fieldlab.graphs.reading.nodes import in_running_order, inner_graphs, reads
from fieldlab.graphs.sessions import OnnxSession
from fieldlab.runs.graph_record import Signature

# Operators with these in their names may take or give lists and maps, which have no shape.
NOT_ARRAYS = ("ZipMap", "Sequence", "Optional", "Identity")


class Wiring:
    """The wiring holds the facts that editing a model needs. A node is known by its index.

    Parameters
    ----------
    model : which is never changed.
    sample_shape : settles the sizes that the model's input leaves open.
    signature : says what goes to each input, if there are several.
    """

    def __init__(self, model: ModelProto, sample_shape: Shape | None, signature: Signature) -> None:
        self.model = model
        self.input = Input.of(model, signature)
        self.nodes = in_running_order(list(model.graph.node))
        self.outputs = [output.name for output in model.graph.output]
        self.initializers = {tensor.name: tensor for tensor in model.graph.initializer}
        self.readers: dict[str, list[int]] = defaultdict(list)
        self.varying = set(self.input.names)  # the tensors that depend on the input
        self.quantised: set[str] = set()
        for index, node in enumerate(self.nodes):
            self._note(index, node)
        self.shapes: dict[str, Shape] = {}  # with `batch` samples in the input
        self.batch = 0
        self.first_outputs: list[Any] = []
        self._computed: dict[str, Array] = {}
        self.sample_shape: Shape = ()
        self._probe(sample_shape)

    def constant(self, name: str) -> Array | None:
        """Return the tensor's value, if it does not depend on the input."""
        return self.value(name) if name in self.initializers or name in self._computed else None

    def value(self, name: str) -> Array:
        """Return the value of a tensor that is known to be constant."""
        if name in self.initializers:
            return numpy_helper.to_array(self.initializers[name])
        return self._computed[name]

    def operand(self, node: NodeProto, place: int) -> Array | None:
        """Return the value of one of a node's inputs, if it is there and constant."""
        return self.constant(node.input[place]) if place < len(node.input) else None

    def only_reader(self, name: str) -> int | None:
        """Return the node that reads a tensor, if nothing else does."""
        if len(self.readers[name]) == 1 and name not in self.outputs:
            return self.readers[name][0]
        return None

    def varies(self, node: NodeProto) -> bool:
        return not self.varying.isdisjoint(node.output)

    def _note(self, index: int, node: NodeProto) -> None:
        names = reads(node)
        for name in names:
            self.readers[name].append(index)
        if not self.varying.isdisjoint(names) or node.op_type.startswith("Random"):
            self.varying.update(name for name in node.output if name)
        elif node.op_type == "DequantizeLinear" or not self.quantised.isdisjoint(names):
            self.quantised.update(node.output)

    def _probe(self, sample_shape: Shape | None) -> None:
        measured, computed = self._worth_asking()
        session = OnnxSession(self._telling_model(measured, computed), optimised=False)
        wanted = self.outputs + [_shape_name(name) for name in measured] + computed
        shapes = [sample_shape] if sample_shape else self.input.likely_shapes()
        samples, results = self._first_run(session, wanted, shapes)
        found = dict(zip(wanted, results, strict=True))
        self.batch = len(samples)
        self.first_outputs = results[: len(self.outputs)]
        self._computed = {name: found[name] for name in computed}
        self.shapes = {name: tuple(found[_shape_name(name)].tolist()) for name in measured}
        self.shapes |= {name: value.shape for name, value in self._computed.items()}
        self.shapes |= {name: tuple(tensor.dims) for name, tensor in self.initializers.items()}
        self.shapes |= {name: a.shape for name, a in self.input.prepare(samples, None).items()}
        self.sample_shape = samples.shape[1:]

    def _first_run(
        self, session: OnnxSession, wanted: list[str], shapes: list[Shape]
    ) -> tuple[Array, list[Array]]:
        """Run two samples at once, or else one: some models claim any batch and take only one."""
        counts = [self.input.batch] if self.input.batch else [2, 1]
        errors = []
        for shape in shapes:
            for count in counts:
                samples = self.input.noise(count, shape)
                given = self.input.prepare(samples, None)
                try:
                    results = session.run(wanted, given)
                except FieldlabError as error:
                    errors.append(error)
                    continue
                outputs = results[: len(self.outputs)]
                if count == counts[-1] or any(has_rows(output, count) for output in outputs):
                    return samples, results
        raise errors[0]

    def _worth_asking(self) -> tuple[list[str], list[str]]:
        """Return the tensors whose shapes we want, and the constants whose values we want."""
        measured = []
        computed = []
        for node in self.nodes:
            for name in node.output:
                users = [self.nodes[index] for index in self.readers[name]]
                if not name or not any(map(_handles_only_arrays, [node, *users])):
                    continue
                if name in self.varying and (users or name in self.outputs):
                    measured.append(name)
                elif any(self.varies(user) for user in users):
                    computed.append(name)
        return measured, computed

    def _telling_model(self, measured: list[str], computed: list[str]) -> bytes:
        """Return the model, with those shapes and values as further outputs."""
        extra = ModelProto()
        for name in measured:
            extra.graph.node.append(helper.make_node("Shape", [name], [_shape_name(name)]))
        for name in [*map(_shape_name, measured), *computed]:
            if name not in self.outputs:
                extra.graph.output.append(ValueInfoProto(name=name))
        if not any(opset.domain in ("", "ai.onnx") for opset in self.model.opset_import):
            extra.opset_import.append(helper.make_opsetid("", 13))
        # Protocol buffers that are written one after the other are read as one.
        return bytes(self.model.SerializeToString() + extra.SerializeToString())


def has_rows(output: object, count: int) -> bool:
    """Return whether an output has one entry for each of `count` samples."""
    if isinstance(output, np.ndarray):
        return bool(output.shape[:1] == (count,))
    return isinstance(output, list) and len(output) == count


def _handles_only_arrays(node: NodeProto) -> bool:
    if any(word in node.op_type for word in NOT_ARRAYS):
        return False
    return not any(inner_graphs(node))


def _shape_name(name: str) -> str:
    return f"fieldlab/shape of/{name}"
