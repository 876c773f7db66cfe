"""The multiply-adds of recurrent layers, attention and other products that are never edited."""

import math
from collections.abc import Callable

from onnx import NodeProto

from fieldlab.graphs.inputs import Shape
from fieldlab.graphs.reading.nodes import attribute, operator
from fieldlab.graphs.reading.wiring import Wiring


def fused_work(wiring: Wiring, node: NodeProto) -> int:
    """Return the products for one sample of a node in `COUNTERS`, and 0 for any other."""
    if operator(node) not in COUNTERS or not wiring.varies(node):
        return 0
    shapes = [wiring.shapes.get(name, ()) for name in node.input]
    return COUNTERS[operator(node)](node, shapes) // wiring.batch


def _recurrent(node: NodeProto, shapes: list[Shape]) -> int:
    """Return the work of using each input weight and each recurrent weight once in every step."""
    steps, weights, recurrent_weights = shapes[:3]
    return math.prod(steps[:2]) * (math.prod(weights) + math.prod(recurrent_weights))


def _attention(node: NodeProto, shapes: list[Shape]) -> int:
    """Return the work of comparing each query with each key, and of mixing the values."""
    queries, keys, values = shapes[:3]
    if len(queries) == 5:  # samples × tokens × heads × (query, key, value) × width
        return 2 * math.prod(queries) // 3 * queries[1]
    if len(keys) == 5:  # samples × tokens × heads × (key, value) × width
        return 2 * math.prod(queries) * keys[1]
    # Several heads may share their keys, and a value may have another width than a key.
    return math.prod(queries) * keys[-2] * (keys[-1] + values[-1]) // keys[-1]


def _projected_attention(node: NodeProto, shapes: list[Shape]) -> int:
    """Return the work of attention that makes its own queries, keys and values."""
    (samples, tokens, _), weights = shapes[:2]
    _, key_width, value_width = attribute(node, "qkv_hidden_sizes", [weights[1] // 3] * 3)
    return int(samples * tokens * (math.prod(weights) + tokens * (key_width + value_width)))


def _einsum(node: NodeProto, shapes: list[Shape]) -> int:
    """Return a product for each combination of the indices, if there are two operands."""
    if len(shapes) != 2:
        return 0
    terms = attribute(node, "equation").decode().replace(" ", "").split("->")[0].split(",")
    lengths: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        before, _, after = term.partition("...")
        end = len(shape) - len(after)
        unnamed = math.prod(shape[len(before) : end])
        indices = [*before, "...", *after]
        sizes = [*shape[: len(before)], unnamed, *shape[end:]]
        for index, size in zip(indices, sizes, strict=True):
            lengths[index] = max(size, lengths.get(index, 1))
    return math.prod(lengths.values())


COUNTERS: dict[str, Callable[[NodeProto, list[Shape]], int]] = {
    "LSTM": _recurrent,
    "GRU": _recurrent,
    "RNN": _recurrent,
    "com.microsoft.DynamicQuantizeLSTM": _recurrent,
    "Attention": _attention,
    "com.microsoft.MultiHeadAttention": _attention,
    "com.microsoft.Attention": _projected_attention,
    "com.microsoft.QAttention": _projected_attention,
    "Einsum": _einsum,
}
