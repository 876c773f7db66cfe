"""Reading an ONNX file, with the weights that it keeps in other files."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from onnx import GraphProto, ModelProto, SparseTensorProto, TensorProto, numpy_helper
from onnx.inliner import inline_local_functions

from fieldlab.core.errors import FieldlabError, reading, require_memory
from fieldlab.graphs.reading.nodes import inner_graphs
from fieldlab.graphs.running.graph import Graph

MOST_BYTES = 1_000_000_000
COPIES_IN_MEMORY = 8  # the bytes, the parsed model, its filters, onnxruntime's own, and the edit


def read_graph(path: Path) -> Graph:
    return Graph(read_model(path))


def read_model(path: Path) -> bytes:
    """Return the model in an ONNX file as one plain graph that holds all of its weights.

    It may have at most `MOST_BYTES`, counting its external data.
    """
    with reading(path, "an ONNX model"):
        _check_size(path, path.stat().st_size)
        content = path.read_bytes()
        model = ModelProto.FromString(content)
        graph = model.graph
        if not graph.node:
            raise ValueError("it holds no graph")
        outside = [t for t in _tensors(graph) if t.data_location == TensorProto.EXTERNAL]
        if not (outside or graph.sparse_initializer or model.functions):
            return content
        places = [_place(tensor, path) for tensor in outside]
        size = len(content) + sum(length for _, _, length in places)
        size += sum(4 * math.prod(sparse.dims) for sparse in graph.sparse_initializer)
        _check_size(path, size)
        for tensor, (file, offset, length) in zip(outside, places, strict=True):
            with file.open("rb") as stream:
                stream.seek(offset)
                tensor.raw_data = stream.read(length)
            tensor.ClearField("external_data")
            tensor.ClearField("data_location")
        graph.initializer.extend(map(_dense, graph.sparse_initializer))
        graph.ClearField("sparse_initializer")
        if model.functions:
            model = inline_local_functions(model)
        return bytes(model.SerializeToString())


def _dense(sparse: SparseTensorProto) -> TensorProto:
    values = numpy_helper.to_array(sparse.values)
    places = numpy_helper.to_array(sparse.indices)
    if places.ndim == 2:  # a row of coordinates for each value
        places = np.ravel_multi_index(tuple(places.T), tuple(sparse.dims))
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense.flat[places] = values
    return numpy_helper.from_array(dense, sparse.values.name)


def _check_size(path: Path, size: int) -> None:
    if size > MOST_BYTES:
        raise FieldlabError(
            f"{path.name} holds {size / 1e6:,.0f} MB, and Fieldlab opens models of up to "
            f"{MOST_BYTES / 1e6:,.0f} MB."
        )
    require_memory(COPIES_IN_MEMORY * size, f"Opening {path.name}", "Close other programs.")


def _tensors(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    for sparse in graph.sparse_initializer:
        yield from (sparse.values, sparse.indices)
    for node in graph.node:
        yield from (found.t for found in node.attribute if found.HasField("t"))
        for inner in inner_graphs(node):
            yield from _tensors(inner)


def _place(tensor: TensorProto, path: Path) -> tuple[Path, int, int]:
    """Return the file that holds a tensor's bytes, where they start, and how many they are."""
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    # The model may be a link, as in Hugging Face's cache, where its data is a link beside it
    # and both lead to one other folder.
    folders = [path.parent.resolve(), path.resolve().parent]
    files = [(folder / location).resolve() for folder in folders]
    file = next((file for file in files if file.is_file()), files[0])
    if not any(file.is_relative_to(folder) for folder in folders):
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
