"""Networks to and from ONNX."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.files import write_bytes
from fieldlab.data.preparation import Preparation
from fieldlab.exchange.weight_files import Found, FoundLayer, description, named_arrays
from fieldlab.nn.activations import ACTIVATIONS
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun

ACTIVATION_OF = {a.onnx_operator: name for name, a in ACTIVATIONS.items() if name != "linear"}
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


class _Builder:
    """The nodes and the constants of a graph that is being written."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, name: str, values: ArrayLike, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add(self, operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output


def _prepared(graph: _Builder, preparation: Preparation) -> str:
    """From a table's own values to the network's inputs. A category comes as its index."""
    flowing = "input"
    columns = preparation.columns
    if columns:
        fills = graph.constant("fill", [-1 if c.categories else c.fill for c in columns])
        is_empty = graph.add("IsNaN", [flowing], "is_empty")
        flowing = graph.add("Where", [is_empty, fills, flowing], "filled")
    if any(column.categories for column in columns):
        owners = [i for i, c in enumerate(columns) for _ in c.categories or [""]]
        indices = [i for c in columns for i in range(len(c.categories) or 1)]
        is_category = [bool(columns[owner].categories) for owner in owners]
        owner = graph.constant("column_of_input", owners, np.int64)
        spread = graph.add("Gather", [flowing, owner], "spread", axis=1)
        equal = graph.add("Equal", [spread, graph.constant("category_index", indices)], "equal")
        one_hot = graph.add("Cast", [equal], "one_hot", to=onnx.TensorProto.FLOAT)
        choice = graph.constant("is_category", is_category, np.bool_)
        flowing = graph.add("Where", [choice, one_hot, spread], "encoded")
    flowing = graph.add("Sub", [flowing, graph.constant("low", preparation.low)], "shifted")
    return graph.add("Div", [flowing, graph.constant("span", preparation.spans)], "scaled")


def write_onnx(run: AnyRun, path: Path) -> None:
    """A table goes in, and is rebuilt, in its own units. Images do so in [0, 1]."""
    if not run.method.knows_activations:
        raise FieldlabError(
            "ONNX needs the activations, and this network's file did not give them. Import it "
            "again with --activation, or with its data."
        )
    layers = run.network.layers
    graph = _Builder()
    is_table = run.data is not None and len(run.shape) == 1
    preparation = preparation_of(run) if is_table else run.preparation
    inverted = preparation is not None and preparation.invert
    flowing = _prepared(graph, preparation) if is_table and preparation else "input"
    if inverted:
        flowing = graph.add("Sub", [graph.constant("one", 1), flowing], "inverted")
    names = [graph.constant(name, array) for name, array in named_arrays(run).items()]
    for i, layer in enumerate(layers):
        name = names[2 * i].removesuffix(".weight")
        flowing = graph.add("Gemm", [flowing, *names[2 * i : 2 * i + 2]], name, transB=1)
        flowing = graph.add(
            ACTIVATIONS[layer.activation].onnx_operator, [flowing], f"{name}.activation"
        )
    if run.network.reconstructs and inverted:
        flowing = graph.add("Sub", ["one", flowing], "upright")
    if run.network.reconstructs and is_table:
        flowing = graph.add("Mul", [flowing, "span"], "stretched")
        graph.add("Add", [flowing, "low"], "restored")
    graph.nodes[-1].output[0] = "output"

    inputs = len(preparation.columns) if preparation and is_table else 0
    ends = [
        [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["samples", width])]
        for name, width in (("input", inputs or layers[0].inputs), ("output", layers[-1].units))
    ]
    whole = helper.make_graph(graph.nodes, "fieldlab", ends[0], ends[1], graph.constants)
    # Old enough for any onnxruntime still in use.
    model = helper.make_model(
        whole, opset_imports=[helper.make_opsetid("", 13)], ir_version=7, producer_name="Fieldlab"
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
            elif node.op_type in ACTIVATION_OF and bare:
                layers[-1] = replace(layers[-1], activation=ACTIVATION_OF[node.op_type])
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
