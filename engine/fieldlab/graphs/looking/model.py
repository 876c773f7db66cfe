"""A run's network, opened to be looked at. A dense network is looked at as an ONNX graph too."""

import difflib
import math
import threading
import zlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar

from onnx import TensorProto, ValueInfoProto, helper, numpy_helper

from fieldlab.core.arrays import Rows, Samples, as_floats
from fieldlab.core.control import checkpoint
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed, name_key
from fieldlab.data.dataset import Dataset
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.importing import classifies, feed_of, graph_of
from fieldlab.graphs.inputs import Feed, Shape
from fieldlab.graphs.looking.responses import samples_in_pass
from fieldlab.graphs.looking.tensors import scores_tensor
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.running.feeding import picture_shape
from fieldlab.graphs.running.graph import Graph, parsed
from fieldlab.nn.activations import ACTIVATIONS
from fieldlab.nn.network import Network
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun

T = TypeVar("T")


class InspectedModel:
    """An inspected model is a run's present network, with what has been worked out about it.

    Making one is instant. `ideal`, `explain` and `inspect` take it in place of a run, and are
    quicker from their second call on. Any thread may use it.

    Parameters
    ----------
    run : Run
        Any run that has a network.
    data : Dataset, optional
        The run's own data, if it is at hand. Otherwise it is read when first needed.
    """

    def __init__(self, run: AnyRun, data: Dataset | None = None) -> None:
        self.run = run
        self._data = data
        self._remembered: dict[str, tuple[Hashable, Any]] = {}
        self._locks: dict[str, threading.Lock] = {}

    @cached_property
    def graph(self) -> Graph:
        if self.run.graphs:
            return graph_of(self.run.graphs[-1])
        if len(self.run.network.layers) > 1 and not self.run.method.knows_activations:
            raise FieldlabError(
                "A file of weights alone does not say what the activations are. Import it again "
                "with --activation."
            )
        return _as_graph(self.run.network)

    @cached_property
    def scoring(self) -> Graph:
        """Return the graph, with the scores as its output if it gives out only its choice."""
        graph = self.graph
        if graph.output.kind != "classes":
            return graph
        scores = scores_tensor(graph)
        rows = graph.input.noise(graph.wiring.batch, graph.sample_shape)
        model = parsed(EditableGraph(graph.wiring).part(graph.input.prepare(rows, None), [scores]))
        model.graph.ClearField("input")
        inputs = graph.wiring.model.graph.input
        model.graph.input.extend(port for port in inputs if port.name in graph.input.names)
        signature = replace(graph.signature, output=scores, kind="scores")
        return Graph(model.SerializeToString(), graph.sample_shape, signature)

    @cached_property
    def checksum(self) -> int:
        return zlib.crc32(self.graph.content)

    @cached_property
    def data(self) -> Dataset | None:
        if self._data is None:
            return with_data(self.run)[1]
        return self.run.method.judged(self.run, self._data)

    def needed_data(self, task: str) -> Dataset:
        if self.data is None:
            raise FieldlabError(f"{task} needs data. Import the network again with --data.")
        return self.data

    def some(self, samples: Samples) -> Samples:
        """Return as many of the samples as the model gets through in a few seconds."""
        return samples.subset(samples_in_pass(self.graph))

    def feed(self, rows: Rows) -> Feed:
        """Return the data's rows as the model takes them."""
        return feed_of(self.run, self.graph, rows) if self.run.graphs else as_floats(rows)

    @cached_property
    def shape(self) -> Shape:
        """Return the input's height, width and channels. A signal or a row has a height of 1."""
        inputs = math.prod(self.graph.sample_shape)
        shape = picture_shape(self.graph)
        is_stated = self.run.data is not None or not self.run.graphs
        if shape is None and is_stated and math.prod(self.run.shape) == inputs:
            shape = self.run.shape
        if not shape or shape[0] == inputs:  # a signal may be stored as a column
            return 1, inputs, 1
        return (*shape, 1)[:3]

    @property
    def layers(self) -> Sequence[WeightedLayer]:
        return self.graph.structure.layers

    def layer(self, which: str | int) -> WeightedLayer:
        """Return a layer by its name, or by its place counted from 0."""
        if isinstance(which, str):
            return self.graph.structure.layer(which)
        if not 0 <= which < len(self.layers):
            raise FieldlabError(f"There is no layer {which + 1}: there are {len(self.layers)}.")
        return self.layers[which]

    @property
    def classifies(self) -> bool:
        return classifies(self.run, self.graph) if self.run.graphs else self.run.network.classifies

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """Return the classes as the data names them, such as by its folders."""
        if not self.classifies:
            return ()
        run = self.run
        output = self.graph.output
        given = (run.class_names, output.class_names, run.preparation and run.preparation.classes)
        fitting = (names for names in given if names and len(names) == output.class_count)
        return next(fitting, tuple(f"output {index}" for index in range(output.class_count)))

    @property
    def class_names(self) -> tuple[str, ...]:
        """Return the classes in the words to show."""
        return self.run.shown_names or self.labels

    def class_index(self, which: str | int) -> int:
        """Return the place of a class, given its name, its label or that place itself."""
        if not self.classifies:
            raise FieldlabError("The model's output is no choice among classes.")
        if isinstance(which, str):
            for names in (self.class_names, self.labels):
                found = [i for i, name in enumerate(names) if name_key(name) == name_key(which)]
                if len(found) > 1:
                    labels = listed([self.labels[index] for index in found])
                    raise FieldlabError(f"Several classes are called {which}. Say which: {labels}.")
                if found:
                    return found[0]
        if str(which).isdecimal() and int(which) < len(self.labels):
            return int(which)
        near = difflib.get_close_matches(str(which), self.class_names) or self.class_names
        raise FieldlabError(f"There is no class {which}. There are: {listed(list(near))}.")

    def remembered(self, kind: str, key: Hashable, work: Callable[[], T]) -> T:
        """Return the result of the work. Only the last of each kind is kept, to bound memory."""
        lock = self._locks.setdefault(kind, threading.Lock())
        while not lock.acquire(timeout=0.05):  # another thread may be doing this very work
            checkpoint()
        try:
            known = self._remembered.get(kind)
            if known is None or known[0] != key:
                known = None
                self._remembered.pop(kind, None)
                known = self._remembered[kind] = key, work()
        finally:
            lock.release()
        result: T = known[1]
        return result


def opened(run: AnyRun | InspectedModel) -> InspectedModel:
    return run if isinstance(run, InspectedModel) else InspectedModel(run)


def checked_units(units: Sequence[int], count: int, owner: str) -> list[int]:
    """Return the units without repeats, having refused any that does not exist."""
    for unit in units:
        if not 0 <= unit < count:
            raise FieldlabError(f"There is no filter {unit + 1}: {owner} has {count:,}.")
    return list(dict.fromkeys(map(int, units)))


def _as_graph(network: Network) -> Graph:
    nodes = []
    weights = []
    flowing = "input"
    for number, layer in enumerate(network.layers, 1):
        name = f"layer {number}"
        weights.append(numpy_helper.from_array(layer.weight, f"{name}.weight"))
        weights.append(numpy_helper.from_array(layer.bias, f"{name}.bias"))
        inputs = [flowing, f"{name}.weight", f"{name}.bias"]
        nodes.append(helper.make_node("Gemm", inputs, [name], transB=1))
        flowing = f"{name}.activation"
        operator = ACTIVATIONS[layer.activation].onnx_operator
        nodes.append(helper.make_node(operator, [name], [flowing]))
    given = helper.make_tensor_value_info("input", TensorProto.FLOAT, ["samples", network.inputs])
    graph = helper.make_graph(nodes, "dense", [given], [ValueInfoProto(name=flowing)], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return Graph(model.SerializeToString())
