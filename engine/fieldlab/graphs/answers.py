"""Which of a model's outputs is its answer, and how two sets of answers compare."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.nodes import attribute
from fieldlab.graphs.wiring import Wiring, has_rows

Kind = Literal["logits", "probabilities", "values"]
SQUASHING = ("Sigmoid", "Tanh", "Relu", "Clip")
ONLY_MOVING = ("Identity", "Cast", "Reshape", "Flatten", "Squeeze")


@dataclass(frozen=True)
class Output:
    """The main output.

    The graph cannot tell logits from a regression's values or an encoder's codes: "logits" says
    only that a sample gets one row of numbers, unbounded, and not as many as it came with.
    """

    name: str
    shape: tuple[int, ...]  # for one sample
    kind: Kind
    class_names: tuple[str, ...] | None  # where the model carries them

    @property
    def is_scores(self) -> bool:
        return self.kind != "values"

    @classmethod
    def of(cls, wiring: Wiring) -> "Output":
        """The first output that holds class scores, or else the first that holds numbers."""
        found = []
        labels = _class_names(wiring)
        for name, value in zip(wiring.outputs, wiring.first_outputs, strict=True):
            rows = _as_rows(value, wiring.batch, labels)
            if rows is not None:
                names = labels if labels and len(labels) == rows[0].size else None
                found.append(cls(name, rows.shape[1:], _kind(wiring, name, rows), names))
        if not found:
            raise FieldlabError("None of the model's outputs holds numbers for each sample.")
        return min(found, key=lambda output: not output.is_scores)

    def rows(self, value: Any, count: int) -> Floats:
        """What onnxruntime gives for `count` samples, as samples × `shape`."""
        rows = _as_rows(value, count, self.class_names)
        if rows is None:
            raise FieldlabError(f"The output {self.name} has no row for each sample.")
        return rows

    def probabilities(self, outputs: Floats) -> Floats:
        """Samples × classes, from this output's values. One value stands for the second of two."""
        scores = outputs.reshape(len(outputs), -1)
        if self.kind == "probabilities":
            return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores
        if scores.shape[1] == 1:
            scores = np.hstack([np.zeros_like(scores), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def classes(self, outputs: Floats) -> Ints:
        """Each sample's most likely class."""
        return np.asarray(self.probabilities(outputs).argmax(axis=1))


def _as_rows(value: Any, count: int, names: tuple[str, ...] | None) -> Floats | None:
    """An output for `count` samples as an array, samples first; None if it is nothing like one."""
    if isinstance(value, list) and value and isinstance(value[0], dict):  # from a ZipMap
        # Its keys come sorted, which need not be the order of the classes.
        keys = {str(key): key for key in value[0]}
        value = np.array([[row[keys[name]] for name in names or keys] for row in value])
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiu":
        return None
    if has_rows(value, count):
        return value.astype(np.float32, copy=False)
    return value[None].astype(np.float32) if count == 1 else None


def _kind(wiring: Wiring, name: str, rows: Array) -> Kind:
    per_sample = rows[0].size
    if max(rows.shape[1:], default=1) != per_sample:
        return "values"
    last = _last_operator(wiring, name)
    sums = rows.reshape(len(rows), -1).sum(axis=1)
    if per_sample > 1 and rows.min() >= 0 and np.allclose(sums, 1, atol=5e-3):
        return "probabilities"
    if per_sample == 1:
        return "probabilities" if last == "Sigmoid" else "values"
    if last == "LogSoftmax":
        return "logits"
    if per_sample == np.prod(wiring.sample_shape) or last in SQUASHING:
        return "values"
    return "logits"


def _last_operator(wiring: Wiring, name: str) -> str:
    for node in reversed(wiring.nodes):
        if name in node.output:
            if node.op_type not in ONLY_MOVING:
                return str(node.op_type)
            name = node.input[0]
    return ""


def _class_names(wiring: Wiring) -> tuple[str, ...] | None:
    """scikit-learn's converter leaves them on a node, or in the table that gives the label."""
    for node in reversed(wiring.nodes):
        labels = None
        for field in ("classlabels_strings", "classlabels_int64s", "classlabels_ints"):
            labels = labels or attribute(node, field)
        if node.op_type == "ArrayFeatureExtractor":
            labels = wiring.operand(node, 0)
        if labels is not None:
            return tuple(x.decode() if isinstance(x, bytes) else str(x) for x in labels)
    return None
