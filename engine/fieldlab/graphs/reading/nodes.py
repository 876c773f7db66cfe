"""Small questions about ONNX nodes."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

from onnx import GraphProto, NodeProto, helper


def operator(node: NodeProto) -> str:
    """Return the node's operator, with its domain unless it is one of ONNX's own."""
    if node.domain in ("", "ai.onnx"):
        return str(node.op_type)
    return f"{node.domain}.{node.op_type}"


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    for found in node.attribute:
        if found.name == name:
            return helper.get_attribute_value(found)
    return default


def inner_graphs(node: NodeProto) -> Iterator[GraphProto]:
    """Yield the branches of an If, or the body of a Loop or Scan."""
    for found in node.attribute:
        if found.HasField("g"):
            yield found.g


def reads(node: NodeProto) -> list[str]:
    """Return the tensors that a node needs. A branch may use any tensor of the graph around it."""
    names = [name for name in node.input if name]
    for graph in inner_graphs(node):
        used = [name for inner in graph.node for name in reads(inner)]
        used += [output.name for output in graph.output]
        own = {name for inner in graph.node for name in inner.output}
        own.update(value.name for value in graph.input)
        own.update(tensor.name for tensor in graph.initializer)
        names += [name for name in used if name not in own]
    return names


def needed_nodes(
    nodes: Sequence[NodeProto], wanted: Iterable[str], known: Collection[str] = ()
) -> list[NodeProto]:
    """Return the nodes, in order, that compute the `wanted` tensors from the `known` ones."""
    missing = {name for name in wanted if name not in known}
    needed = []
    for node in reversed(nodes):
        if not missing.isdisjoint(node.output):
            needed.append(node)
            missing.update(name for name in reads(node) if name not in known)
    return needed[::-1]


def in_running_order(nodes: Sequence[NodeProto]) -> list[NodeProto]:
    """Return the nodes, each after those that it reads.

    Some converters write them in another order.
    """
    unmade = {name for node in nodes for name in node.output}
    ordered = []
    while nodes:
        waiting = []
        for node in nodes:
            if unmade.isdisjoint(reads(node)):
                ordered.append(node)
                unmade.difference_update(node.output)
            else:
                waiting.append(node)
        if len(waiting) == len(nodes):  # a cycle, which onnxruntime will refuse
            return ordered + waiting
        nodes = waiting
    return ordered
