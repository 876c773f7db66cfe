"""Networks to and from ONNX."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.files import write_bytes
from fieldlab.exchange.weight_files import Found, FoundLayer, description, named_arrays
from fieldlab.runs.run import AnyRun

OPERATORS = {
    "sigmoid": "Sigmoid",
    "relu": "Relu",
    "tanh": "Tanh",
    "softmax": "Softmax",
    "linear": "Identity",
}
ACTIVATIONS = {op: name for name, op in OPERATORS.items() if name != "linear"} | {
    "LogSoftmax": "softmax"
}
HARMLESS = {
    "Identity",
    "Flatten",
    "Reshape",
    "Cast",
    "Dropout",
    "Constant",
    "Shape",
    "Gather",
    "Unsqueeze",
}


def write_onnx(run: AnyRun, path: Path) -> None:
    if not run.knows_activations:
        raise FieldlabError(
            "ONNX needs the activations, and this network's file did not give them. Import it "
            "again with --activation, or with its data."
        )
    arrays, layers = named_arrays(run), run.network.layers
    names, nodes, flowing = list(arrays), [], "input"
    for i, layer in enumerate(layers):
        nodes.append(
            helper.make_node("Gemm", [flowing, *names[2 * i : 2 * i + 2]], [f"z{i}"], transB=1)
        )
        flowing = "output" if i == len(layers) - 1 else f"h{i}"
        nodes.append(helper.make_node(OPERATORS[layer.activation], [f"z{i}"], [flowing]))
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["samples", width])]
        for name, width in (("input", layers[0].inputs), ("output", layers[-1].units))
    ]
    weights = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    graph = helper.make_graph(nodes, "fieldlab", ends[0], ends[1], weights)
    # Old enough for any onnxruntime still in use.
    model = helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=7, producer_name="Fieldlab"
    )
    helper.set_model_props(
        model, {name: json.dumps(value) for name, value in description(run).items()}
    )
    write_bytes(path, model.SerializeToString())


def read_onnx_layers(path: Path) -> Found:
    with reading(path, "a safetensors, .npz or ONNX file"):
        graph = onnx.load(path, format="protobuf").graph
        stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        layers: list[FoundLayer] = []
        strange_after = []  # how many layers had been met at each operation that we cannot repeat
        for node in graph.node:
            given = [stored[name] for name in node.input if name in stored]
            bare = bool(layers) and layers[-1].activation == "linear"
            if node.op_type in ("Gemm", "MatMul", "Conv") and given and node.input[1] in stored:
                layers.append(_layer(node, given))
            elif node.op_type == "Add" and bare and given and layers[-1].bias is None:
                layers[-1] = replace(layers[-1], bias=given[0].ravel())
            elif node.op_type in ACTIVATIONS and bare:
                layers[-1] = replace(layers[-1], activation=ACTIVATIONS[node.op_type])
            elif node.op_type not in HARMLESS:
                strange_after.append(len(layers))
    if not layers:
        raise FieldlabError(f"{path.name} holds no dense or convolutional layer.")
    # What follows a softmax only picks and names the class.
    return Found(
        layers, all(n == len(layers) and layers[-1].activation == "softmax" for n in strange_after)
    )


def _layer(node: onnx.NodeProto, given: list[Array]) -> FoundLayer:
    attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
    weight = given[0] if node.op_type == "Conv" or attributes.get("transB") else given[0].T
    bias = np.ravel(given[1]) * attributes.get("beta", 1) if len(given) > 1 else None
    return FoundLayer(
        node.input[1].removesuffix(".weight"), weight * attributes.get("alpha", 1), bias, "linear"
    )
