"""What an ONNX model makes of one picture: its feature maps and its answer."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fieldlab.core.arrays import Floats, Rows
from fieldlab.core.errors import FieldlabError
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.new_data import new_samples
from fieldlab.graphs.importing import classifies, feed_of
from fieldlab.graphs.looking.pictures import feature_maps
from fieldlab.graphs.running.feeding import RowFeed, picture_shape
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.graph_record import Signature
from fieldlab.runs.run import AnyRun


@dataclass(frozen=True, eq=False)
class SampleTrace:
    """A trace holds one sample, and every layer's response to it."""

    row: Rows  # one row, in `shape`
    shape: tuple[int, ...]
    sample: Floats  # as the model takes it
    maps: dict[str, Floats]  # by layer


def trace_of_row(run: AnyRun, graph: Graph, row: Rows) -> SampleTrace:
    sample = feed_of(run, graph, row)[:1][0]
    return SampleTrace(row, run.shape, sample, feature_maps(graph, sample))


def trace_of_file(run: AnyRun, graph: Graph, path: Path) -> SampleTrace:
    shape = picture_shape(graph)
    if run.preparation:
        row = new_samples(path, run.preparation, ReadOptions(), run.data).rows[:1]
        return trace_of_row(run, graph, row)
    if shape is None:
        raise FieldlabError("This model does not take pictures.")
    preparation = Preparation(shape, high=(255.0,), flat=False)
    row = new_samples(path, preparation, ReadOptions(), None).rows[:1]
    signature = Signature(own_values=graph.input.ports[0].dtype.kind != "f")
    sample = RowFeed(graph, row, preparation, run.settings, signature)[:1][0]
    return SampleTrace(row, shape, sample, feature_maps(graph, sample))


def class_name(run: AnyRun, index: int) -> str:
    names = run.class_names or (run.preparation.classes if run.preparation else ())
    return names[index] if 0 <= index < len(names) else f"output {index}"


def verdict(run: AnyRun, graph: Graph, sample: Floats) -> str:
    """Return the model's answer, in words."""
    outputs = graph.outputs(sample[None])
    if not classifies(run, graph):
        values = ", ".join(f"{value:.3g}" for value in outputs.ravel()[:3])
        return f"{values}, …" if outputs.size > 3 else values
    if graph.output.kind == "classes":
        return class_name(run, int(outputs[0]))
    probabilities = graph.output.probabilities(outputs)[0]
    best = int(np.argmax(probabilities))
    return f"{class_name(run, best)}, {probabilities[best]:.0%} sure"
