"""Our own networks, written as ONNX."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import helper, numpy_helper

from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import write_bytes
from fieldlab.data.preparation import Preparation
from fieldlab.exporting.weight_files import named_arrays
from fieldlab.nn.activations import ACTIVATIONS
from fieldlab.runs.description import description
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun


class _GraphBuilder:
    """A builder collects the nodes and the constants of a graph that is being written."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, name: str, values: ArrayLike, dtype: type = np.float32) -> str:
        self.constants.append(numpy_helper.from_array(np.array(values, dtype), name))
        return name

    def add(self, operator: str, inputs: list[str], output: str, **attributes: Any) -> str:
        self.nodes.append(helper.make_node(operator, inputs, [output], output, **attributes))
        return output


def _prepared(graph: _GraphBuilder, preparation: Preparation) -> str:
    """Add the nodes that turn a table's values into inputs. A category comes as its index."""
    flowing = "input"
    columns = preparation.columns
    if columns:
        fills = graph.constant("fill", [-1 if c.categories else c.fill for c in columns])
        is_empty = graph.add("IsNaN", [flowing], "is_empty")
        for turn in range(max(len(column.missing) for column in columns)):
            codes = [c.missing[turn] if turn < len(c.missing) else np.nan for c in columns]
            code = graph.constant(f"code_{turn}", codes)
            is_code = graph.add("Equal", [flowing, code], f"is_code_{turn}")
            is_empty = graph.add("Or", [is_empty, is_code], f"is_empty_{turn}")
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
    """Write the network as ONNX. It takes a table in its own units, and images in [0, 1]."""
    if not run.method.knows_activations:
        raise FieldlabError(
            "ONNX needs the activations, and a file of weights alone does not give them. Import it "
            "again with --activation."
        )
    layers = run.network.layers
    graph = _GraphBuilder()
    is_table = run.data is not None and len(run.shape) == 1
    preparation = preparation_of(run) if is_table else run.preparation
    inverted = preparation is not None and preparation.invert
    flowing = _prepared(graph, preparation) if is_table and preparation else "input"
    if inverted:
        flowing = graph.add("Sub", [graph.constant("one", 1), flowing], "inverted")
    names = [graph.constant(name, array) for name, array in named_arrays(run.network).items()]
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
    # Old enough for any onnxruntime still in use, unless it needs GELU.
    opset = 20 if "gelu" in run.network.activation_names else 13
    model = helper.make_model(
        whole,
        opset_imports=[helper.make_opsetid("", opset)],
        ir_version=7 if opset == 13 else 9,
        producer_name="Fieldlab",
    )
    helper.set_model_props(
        model, {name: json.dumps(value) for name, value in description(run).items()}
    )
    write_bytes(path, model.SerializeToString())
