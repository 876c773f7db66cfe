"""A run from an ONNX model, and what is measured of each of its graphs."""

import os
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array, Rows
from fieldlab.data.dataset import Dataset
from fieldlab.data.for_model import data_for_model, read_class_names
from fieldlab.data.source import ReadOptions
from fieldlab.graphs.feeding import RowFeed, class_count, expected_by, fitted_to
from fieldlab.graphs.graph import Graph
from fieldlab.graphs.search import Judge
from fieldlab.graphs.settings import GraphSettings
from fieldlab.nn.metrics import near_chance
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun, Run

GRAPHS_KEPT_OPEN = 3


def import_graph(
    graph: Graph,
    data: Dataset | str | os.PathLike[str] | None,
    options: ReadOptions,
    settings: GraphSettings,
) -> tuple[Run[GraphSettings], Dataset | None]:
    """The run, with the model's accuracy on the test samples; and the data as it takes it."""
    names = read_class_names(settings.classes, class_count(graph)) if settings.classes else ()
    if data is None:
        note = "Without data the filters can be explored, but a merge is not refitted or measured."
        stage = replace(stage_of(graph), notes=(note,))
        return Run(settings, None, graphs=(stage,), class_names=names), None
    data = data_for_model(data, options, expected_by(graph, names))
    graph = fitted_to(graph, data.shape)
    run = Run(settings, data.source, graphs=(stage_of(graph),), class_names=names)
    stage = measured(run.graphs[0], graph, run, data)
    notes = list(data.notes)
    if stage.accuracy is not None:
        notes += near_chance(stage.accuracy, class_count(graph))
    return replace(run, graphs=(replace(stage, notes=tuple(notes)),)), data


def stage_of(graph: Graph) -> GraphStage:
    structure = graph.structure
    stage = GraphStage(
        np.frombuffer(graph.content, np.uint8),
        graph.sample_shape,
        {name: group.units for name, group in structure.groups.items()},
        dict(structure.reasons),
        graph.parameters,
        graph.multiply_adds,
    )
    assert stage.content is not None
    _keep_open(stage.content, graph)
    return stage


# By the identity of their bytes, which are kept beside them so that it is not given out again.
_open: dict[int, tuple[Array, Graph]] = {}


def _keep_open(content: Array, graph: Graph) -> None:
    _open.pop(id(content), None)
    _open[id(content)] = content, graph
    for key in list(_open)[:-GRAPHS_KEPT_OPEN]:
        _open.pop(key, None)


def graph_of(stage: GraphStage) -> Graph:
    """Opening takes a moment and several times the file's size, so the last few stay open."""
    assert stage.content is not None
    known = _open.get(id(stage.content))
    graph = known[1] if known else Graph(stage.content.tobytes(), stage.sample_shape)
    _keep_open(stage.content, graph)
    return graph


def feed_of(run: AnyRun, graph: Graph, rows: Rows) -> RowFeed:
    preparation = preparation_of(run)
    scale = run.data.options.scale if run.data else "none"
    # Arrays in memory were scaled when they were loaded, which a table's must not stay.
    is_bytes = (preparation.low, preparation.high) == ((0,), (255,))
    unscaled = run.data is not None and not run.data.location and scale == "auto" and not is_bytes
    return RowFeed(graph, rows, preparation, run.settings, scale == "none" or unscaled)


def classifies(run: AnyRun, graph: Graph) -> bool:
    """A row of unbounded numbers may also be a regression's. It counts as class scores only if
    the classes have names, or if it describes a picture."""
    names = run.class_names or (run.preparation.classes if run.preparation else ())
    if graph.output.kind == "logits":
        return bool(names) or graph.input.layout != "flat"
    return graph.output.is_scores


def measured(stage: GraphStage, graph: Graph, run: AnyRun, data: Dataset) -> GraphStage:
    """With its figures on the test samples."""
    samples = data.test or data.train
    feed = feed_of(run, graph, samples.rows)
    first = run.graphs[0]
    if not classifies(run, graph):
        if stage is first:
            graph.outputs(feed[:1])  # whether the data fits at all
            return stage
        error, _ = Judge(graph_of(first), feed, classifies=False).loss(graph)
        return replace(stage, output_error=error)
    answers = graph.classes(feed)
    accuracy = None if samples.labels is None else float(np.mean(answers == samples.labels))
    agreement = None if first.answers is None else float(np.mean(answers == first.answers))
    return replace(stage, answers=answers, accuracy=accuracy, agreement=agreement)
