"""Reading an ONNX file, with the weights that it keeps in other files."""

from collections.abc import Iterator
from pathlib import Path

from onnx import GraphProto, ModelProto, TensorProto

from fieldlab.core.errors import FieldlabError, reading, require_memory
from fieldlab.graphs.graph import Graph
from fieldlab.graphs.nodes import inner_graphs

MOST_BYTES = 1_000_000_000
COPIES_IN_MEMORY = 8  # the bytes, the parsed model, its filters, onnxruntime's own, and the edit


def read_graph(path: Path) -> Graph:
    """The model in an ONNX file of at most `MOST_BYTES`, counting its external data."""
    with reading(path, "an ONNX model"):
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
        model = ModelProto.FromString(content)
        if not model.graph.node:
            raise ValueError("it holds no graph")
        tensors = _tensors(model.graph)
        outside = [tensor for tensor in tensors if tensor.data_location == TensorProto.EXTERNAL]
        places = [_place(tensor, path) for tensor in outside]
        _check_size(path, len(content) + sum(length for _, _, length in places))
        for tensor, (file, offset, length) in zip(outside, places, strict=True):
            with file.open("rb") as stream:
                stream.seek(offset)
                tensor.raw_data = stream.read(length)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        if outside:
            content = model.SerializeToString()
    return Graph(content)


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise FieldlabError(
            f"{path.name} holds {size / 1e6:,.0f} MB, and Fieldlab opens models of up to "
            f"{MOST_BYTES / 1e6:,.0f} MB."
        )
    require_memory(COPIES_IN_MEMORY * size, f"Opening {path.name}", "Close other programs.")


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for node in graph.node:
        yield from (found.t for found in node.attribute if found.HasField("t"))
        for inner in inner_graphs(node):
            yield from _tensors(inner)


def _place(tensor: TensorProto, path: Path) -> tuple[Path, int, int]:
    """The file that holds a tensor's bytes, where they start, and how many they are."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    folder = path.parent.resolve()
    file = (folder / location).resolve()
    if not file.is_relative_to(folder):
        raise FieldlabError(
            f"{path.name} keeps its weights in {location}, which is outside the model's folder. "
            "Fieldlab does not read such files."
        )
    if not file.is_file():
        raise FieldlabError(
            f"{path.name} keeps its weights in {location}, which is missing. "
            "Put that file beside the model."
        )
    size = file.stat().st_size
    offset = int(entries.get("offset", 0))
    length = int(entries.get("length", size - offset))
    if offset < 0 or length < 0 or offset + length > size:
        raise FieldlabError(f"{location}, which holds the weights of {path.name}, is cut short.")
    return file, offset, length
