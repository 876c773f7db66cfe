"""The part of a model that a backward pass is added to: in float32, and in a recent opset."""

from collections.abc import Sequence

import numpy as np
from onnx import ModelProto, TensorProto, defs, helper, numpy_helper, version_converter

from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.inputs import Shape
from fieldlab.graphs.reading.wiring import Wiring
from fieldlab.runs.graph_record import Signature

LEAST_OPSET = 16  # the first whose ScatterElements can add
FILE_VERSION = 8  # which that opset needs
OTHER_FLOATS = (TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE)


def forward_part(wiring: Wiring, shape: Shape, wanted: Sequence[str]) -> Wiring:
    """Return the part that computes the `wanted` tensors from a batch of this shape."""
    if wiring.input.arrays:
        raise FieldlabError("Fieldlab takes no gradients in a model that has several inputs.")
    given = {wiring.input.ports[0].name: np.zeros(shape, np.float32)}
    model = ModelProto.FromString(EditableGraph(wiring).part(given, wanted))
    others = wiring.input.prepare(wiring.input.noise(shape[0], wiring.sample_shape), None)
    for port in wiring.input.constants:
        model.graph.initializer.append(numpy_helper.from_array(others[port.name], port.name))
    _use_float32(model)
    model = _in_recent_opset(model)
    # Shapes are measured only for tensors that are used, and a Split's gradient needs them all.
    parts = [name for node in model.graph.node if node.op_type == "Split" for name in node.output]
    model.graph.node.extend(
        helper.make_node("Size", [name], [f"{name}/size"])
        for name in dict.fromkeys([*parts, *wanted])
    )
    return Wiring(model, None, Signature())


def _use_float32(model: ModelProto) -> None:
    """Widen half precision, in which small gradients would vanish."""
    tensors = list(model.graph.initializer)
    for node in model.graph.node:
        for found in node.attribute:
            if found.HasField("t"):
                tensors.append(found.t)
            elif node.op_type == "Cast" and found.name == "to" and found.i in OTHER_FLOATS:
                found.i = TensorProto.FLOAT
    for tensor in tensors:
        if tensor.data_type in OTHER_FLOATS:
            values = numpy_helper.to_array(tensor).astype(np.float32)
            tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def _in_recent_opset(model: ModelProto) -> ModelProto:
    versions = [entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")]
    if not versions:
        model.opset_import.append(helper.make_opsetid("", LEAST_OPSET))
    elif versions[0] < LEAST_OPSET:
        try:
            model = version_converter.convert_version(model, LEAST_OPSET)
        except (RuntimeError, version_converter.ConvertError) as error:
            retired = sorted(
                {node.op_type for node in model.graph.node if not defs.has(node.op_type)}
            )
            cause = (
                f"it uses {listed(retired)}" if retired else str(error).rpartition("failed: ")[2]
            )
            raise FieldlabError(
                f"Gradients need opset {LEAST_OPSET}, and this model of opset {versions[0]} cannot "
                f"be converted ({cause.rstrip('.')})."
            ) from error
    model.ir_version = max(model.ir_version, FILE_VERSION)
    return model
