"""Which of a model's outputs is its answer, and what that answer is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import NodeProto

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.reading.nodes import attribute
from fieldlab.graphs.reading.wiring import Wiring, has_rows
from fieldlab.runs.graph_record import OutputKind

SQUASHING = {"Sigmoid", "HardSigmoid", "Tanh", "Relu", "Clip"}
UNBOUNDED = {"Gemm", "MatMul", "Conv", "Add", "LogSoftmax"}
ONLY_MOVING = {"Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"}
ONLY_MOVING |= {"Concat", "QuantizeLinear", "DequantizeLinear"}
CUTTING = {"Split", "Slice", "Resize", "Upsample"}
LOOKING_UP = {"ArrayFeatureExtractor", "Gather"}  # in a table, such as one of class names


@dataclass(frozen=True)
class Output:
    """This describes one of a model's outputs, and turns its values into classes."""

    name: str
    shape: tuple[int, ...]  # for one sample
    kind: OutputKind
    class_count: int  # 0 for values
    class_names: tuple[str, ...] | None  # where the model carries them

    @property
    def is_scores(self) -> bool:
        return self.kind != "values"

    @classmethod
    def of(cls, wiring: Wiring, name: str, kind: OutputKind) -> "Output":
        if kind == "classes" and (choice := _choice(wiring, name)):
            return cls(name, (), kind, choice.count, choice.names)
        rows = numeric_outputs(wiring)[name]
        labels = _class_names(wiring)
        names = labels if labels and len(labels) == rows[0].size else None
        count = 0 if kind == "values" else max(rows[0].size, 2)
        return cls(name, rows.shape[1:], kind, count, names)

    def rows(self, value: Any, count: int) -> Floats:
        """Return what onnxruntime gives for `count` samples, as samples × `shape`."""
        if self.kind == "classes" and self.class_names:
            value = np.array([self.class_names.index(name) for name in _as_names(np.ravel(value))])
        rows = _as_rows(value, count, self.class_names)
        if rows is None or rows.size != count * math.prod(self.shape):
            raise FieldlabError(f"The output {self.name} is not of one size for every sample.")
        return rows.reshape(count, *self.shape)

    def probabilities(self, outputs: Floats) -> Floats:
        """Return samples × classes. One value stands for the second of two classes."""
        scores = outputs.reshape(len(outputs), -1)
        if self.kind == "probabilities":
            return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def classes(self, outputs: Floats) -> Ints:
        """Return each sample's most likely class."""
        if self.kind == "classes":
            return outputs.astype(np.intp)
        return np.asarray(self.probabilities(outputs).argmax(axis=1))


def main_output(wiring: Wiring) -> tuple[str, OutputKind]:
    """Return the first output of class scores; or else of classes; or else of any numbers."""
    kinds = {name: _kind(wiring, name, rows) for name, rows in numeric_outputs(wiring).items()}
    choices = {name: choice for name in wiring.outputs if (choice := _choice(wiring, name))}
    compared = {node.output[0] for choice in choices.values() for node in choice.scores}
    for name, kind in kinds.items():
        if kind != "values" and name not in choices:
            is_compared = any(node.output[0] in compared for node in _sources(wiring, name))
            return name, "scores" if kind == "logits" and is_compared else kind
    if choices:
        return next(iter(choices)), "classes"
    if not kinds:
        raise FieldlabError("None of the model's outputs holds numbers for each sample.")
    return next(iter(kinds)), "values"


def output_kind(wiring: Wiring, name: str) -> OutputKind:
    """Return the kind of an output that holds numbers."""
    return (
        "classes" if _choice(wiring, name) else _kind(wiring, name, numeric_outputs(wiring)[name])
    )


def last_operators(wiring: Wiring, name: str) -> set[str]:
    """Return the operators that compute an output's values, before they are cut up or resized."""
    return {node.op_type for node in _sources(wiring, name, ONLY_MOVING | CUTTING)}


def numeric_outputs(wiring: Wiring) -> dict[str, Floats]:
    """Return the outputs that hold numbers for each sample, with their values for some noise."""
    labels = _class_names(wiring)
    outputs = zip(wiring.outputs, wiring.first_outputs, strict=True)
    found = {name: _as_rows(value, wiring.batch, labels) for name, value in outputs}
    return {name: rows for name, rows in found.items() if rows is not None}


def adds_up_to_one(rows: Array) -> bool:
    sums = rows.reshape(len(rows), -1).sum(axis=1)
    return bool(rows[0].size > 1 and rows.min() >= 0 and np.allclose(sums, 1, atol=5e-3))


def _as_rows(value: Any, count: int, names: tuple[str, ...] | None) -> Floats | None:
    """Return an output as an array with `count` samples first, or None if it is no such thing."""
    if isinstance(value, list) and value and isinstance(value[0], dict):  # from a ZipMap
        # Its keys come sorted, which need not be the order of the classes.
        keys = {str(key): key for key in value[0]}
        value = np.array([[row[keys[name]] for name in names or keys] for row in value])
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiu":
        return None
    if has_rows(value, count):
        return value.astype(np.float32, copy=False)
    return value[None].astype(np.float32) if count == 1 else None


def _kind(wiring: Wiring, name: str, rows: Array) -> OutputKind:
    """Say what an output is, by the operators that make it.

    The graph cannot tell logits from a regression's values or an encoder's codes: "logits" says
    only that a sample gets one row of numbers, unbounded, and not as many as it came with.
    """
    per_sample = rows[0].size
    last = {node.op_type for node in _sources(wiring, name)}
    if per_sample == 1:
        return "probabilities" if last == {"Sigmoid"} else "values"
    if max(rows.shape[1:]) != per_sample or last <= SQUASHING:
        return "values"
    # A softmax can be written in many ways, so the other operators are judged by their results.
    if not last <= UNBOUNDED and adds_up_to_one(rows):
        return "probabilities"
    if per_sample == math.prod(wiring.sample_shape) and last != {"LogSoftmax"}:
        return "values"
    return "logits"


def _sources(wiring: Wiring, name: str, moving: set[str] = ONLY_MOVING) -> list[NodeProto]:
    """Return the nodes that compute a tensor's values, which others may since have moved."""
    wanted = {name}
    found = []
    for node in reversed(wiring.nodes):
        if wanted.isdisjoint(node.output) or not wiring.varies(node):
            continue
        if node.op_type == "Where":
            wanted.update(node.input[1:])
        elif node.op_type in moving:
            wanted.update(node.input if node.op_type == "Concat" else node.input[:1])
        else:
            found.append(node)
    return found


@dataclass(frozen=True)
class _ClassChoice:
    """This describes how a model picks one class for each sample."""

    count: int
    names: tuple[str, ...] | None
    scores: list[NodeProto]  # the nodes that compute what is compared


def _choice(wiring: Wiring, name: str) -> _ClassChoice | None:
    value = wiring.first_outputs[wiring.outputs.index(name)]
    sources = _sources(wiring, name)
    if not isinstance(value, np.ndarray) or value.size != wiring.batch or len(sources) != 1:
        return None
    table = wiring.operand(sources[0], 0) if sources[0].op_type in LOOKING_UP else None
    if table is not None:
        sources = _sources(wiring, sources[0].input[1])
    if [node.op_type for node in sources] not in (["ArgMax"], ["ArgMin"]):
        return None
    (node,) = sources
    if node.input[0] not in wiring.shapes:
        return None
    count = wiring.shapes[node.input[0]][attribute(node, "axis", 0)]
    names = None if table is None else _as_names(table.ravel().astype(value.dtype))
    return _ClassChoice(count, names, _sources(wiring, node.input[0]))


def _class_names(wiring: Wiring) -> tuple[str, ...] | None:
    """Return the class names that scikit-learn's converter left on a node or in a table."""
    for node in reversed(wiring.nodes):
        labels = None
        for field in ("classlabels_strings", "classlabels_int64s", "classlabels_ints"):
            labels = labels or attribute(node, field)
        if node.op_type == "ArrayFeatureExtractor":
            labels = wiring.operand(node, 0)
        if labels is not None:
            return _as_names(labels)
    return None


def _as_names(labels: Any) -> tuple[str, ...]:
    return tuple(x.decode() if isinstance(x, bytes) else str(x) for x in labels)
