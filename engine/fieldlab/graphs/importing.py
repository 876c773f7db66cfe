"""A run from an ONNX model, and what is measured of each of its graphs."""

import math
import os
from dataclasses import replace
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array, Rows, sample_indices
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed, spelt
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.dataset import Dataset
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import ReadOptions
from fieldlab.feeding.class_names import read_class_names
from fieldlab.feeding.expected_input import ExpectedInput, model_shape
from fieldlab.feeding.for_model import ModelData, data_for_model, is_numpy_file
from fieldlab.graphs.inputs import Input, Shape, Subset, in_words, ports_of
from fieldlab.graphs.running import format2
from fieldlab.graphs.running.comparing import Comparison
from fieldlab.graphs.running.feeding import RowFeed, expected_by, picture_shape
from fieldlab.graphs.running.graph import Graph, parsed
from fieldlab.graphs.running.purposes import (
    SAMPLES_LOOKED_AT,
    asked_purposes,
    criteria_notes,
    guess_criteria,
)
from fieldlab.graphs.running.several_inputs import signature_for
from fieldlab.graphs.settings import GraphSettings
from fieldlab.nn.metrics import near_chance
from fieldlab.runs.graph_record import Criterion, GraphStage, Judgement, Signature
from fieldlab.runs.reload import preparation_of
from fieldlab.runs.run import AnyRun, Run

GRAPHS_KEPT_OPEN = 3


def import_graph(
    content: bytes,
    data: Dataset | str | os.PathLike[str] | None,
    options: ReadOptions,
    settings: GraphSettings,
) -> tuple[Run[GraphSettings], Dataset | None]:
    """Return the run, with the model's accuracy on the test samples, and its data."""
    model = parsed(content)
    signature = signature_for(ports_of(model), settings.input, data)
    inputs = Input.of(model, signature)
    expected = expected_by(model, inputs)
    del model  # it may be large
    if data is None:
        refuse_unused(given(settings), {"judge": "without data nothing is measured"})
        shape = _asked_shape(expected, options)
        graph = Graph(content, shape, replace(signature, own_values=True, in_order=True))
        notes = [
            "Without data the filters can be explored, but a merge is not refitted or measured.",
            *_size_notes(graph, "Its work is counted at"),
        ]
        return _first_run(graph, settings, notes), None
    found = data_for_model(data, options, expected)
    own_values = _takes_own_values(inputs, data, found)
    signature = replace(signature, own_values=own_values, in_order=found.in_order)
    graph = Graph(content, found.shape, signature)
    run = _first_run(graph, settings, [])
    known = expected.preparation.classes if expected.preparation else ()
    names = run.class_names or graph.output.class_names or known
    count = graph.output.class_count
    data = found.labelled(count, names if len(names) == count else ())
    run = replace(run, data=data.source)
    stage = measured(run.graphs[0], graph, run, data)
    notes = [*data.notes, *_size_notes(graph, "It gets samples of"), *stage.notes]
    notes += _feeding_notes(graph, data)
    notes += criteria_notes(graph, stage.criteria)
    if stage.accuracy is not None:
        notes += near_chance(stage.accuracy, count)
    return replace(run, graphs=(replace(stage, notes=tuple(notes)),)), data


def _first_run(graph: Graph, settings: GraphSettings, notes: list[str]) -> Run[GraphSettings]:
    unused = {}
    if (picture_shape(graph) or ())[2:] != (3,):
        unused["bgr"] = "the model takes no colour pictures"
    if graph.input.arrays:
        unused |= dict.fromkeys(("mean", "std"), "several arrays go in just as they are")
    if not graph.output.is_scores:
        unused["classes"] = unused["names"] = "the model's output is no choice among classes"
    refuse_unused(given(settings), unused)
    names = read_class_names(settings.classes, graph.output.class_count) if settings.classes else ()
    words = read_class_names(settings.names, graph.output.class_count) if settings.names else ()
    if unknown := graph.structure.unknown_operators:
        notes = [*notes, f"Fieldlab neither counts nor edits the work of {listed(unknown)}."]
    if any(node.op_type.startswith("Random") for node in graph.wiring.nodes):
        notes = [*notes, "The model draws random numbers, so its answers may differ each time."]
    stage = replace(stage_of(graph), notes=tuple(notes))
    return Run(settings, None, graphs=(stage,), class_names=names, shown_names=words)


def _asked_shape(expected: ExpectedInput, options: ReadOptions) -> Shape | None:
    """Return the shape of a sample that the options give, for a model without data."""
    asked = options.shape
    if asked is None:
        return None
    shape = expected.matching(asked)
    if expected.layout != "flat" and len(asked) > 1:
        shape = expected.for_pictures((*asked, 3))
        shape = shape if expected.as_picture(shape)[: len(asked)] == asked else None
    if shape is None:
        stated = in_words(tuple(size or None for size in expected.as_picture(expected.shape)))
        raise FieldlabError(f"--shape is {spelt(asked)}, and the model takes {stated}.")
    return shape


def _takes_own_values(inputs: Input, data: object, found: ModelData) -> bool:
    if found.options.scale != "auto":
        return found.options.scale == "none"
    # Arrays in memory were scaled when they were loaded, which only bytes must stay.
    if isinstance(data, Dataset) and not data.source.location and data.train.rows.itemsize > 1:
        return True
    return inputs.ports[0].dtype.kind != "f"


def _size_notes(graph: Graph, opening: str) -> list[str]:
    if not any(None in port.shape for port in graph.input.ports):
        return []
    arrays = [f"{spelt(array.shape) or 1} for {array.name}" for array in graph.input.arrays]
    size = listed(arrays) or f"{spelt(picture_shape(graph) or graph.sample_shape)} (see --shape)"
    return [f"The model leaves the size of its input open. {opening} {size}."]


def _feeding_notes(graph: Graph, data: Dataset) -> list[str]:
    notes = []
    picture = picture_shape(graph)
    if picture and picture != data.shape and len(data.shape) > 1 and not graph.signature.in_order:
        notes.append(
            f"The samples are taken for pictures of {spelt(data.shape)}, and are stretched to the "
            f"model's {spelt(picture)}."
        )
    are_bytes = data.train.rows.dtype == np.uint8 and is_numpy_file(data.source.location)
    if are_bytes and not graph.signature.own_values:
        notes.append("Bytes are taken for pixels, and go in as 0 to 1 (see --scale).")
    return notes


def stage_of(graph: Graph) -> GraphStage:
    structure = graph.structure
    unedited = [*structure.unknown_operators, *structure.fused_operators]
    stage = GraphStage(
        np.frombuffer(graph.content, np.uint8),
        graph.sample_shape,
        {name: group.units for name, group in structure.groups.items()},
        structure.reasons | dict.fromkeys(unedited, "Fieldlab does not edit this operator"),
        graph.parameters,
        graph.multiply_adds,
        signature=graph.signature,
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
    """Return a stage's graph. Opening is slow and takes memory, so only the last few stay open."""
    assert stage.content is not None
    known = _open.get(id(stage.content))
    graph = known[1] if known else _opened(stage.content.tobytes(), stage)
    _keep_open(stage.content, graph)
    return graph


def _opened(content: bytes, stage: GraphStage) -> Graph:
    if stage.signature:
        return Graph(content, stage.sample_shape, stage.signature)
    return Graph(content, stage.sample_shape, choose_output=format2.main_output)


def feed_of(run: AnyRun, graph: Graph, rows: Rows) -> RowFeed:
    preparation = preparation_of(run)
    if signature := run.graphs[0].signature:
        # Giving the model the data's own numbers must not undo an inversion that was asked for.
        return RowFeed(graph, rows, replace(preparation, invert=False), run.settings, signature)
    signature = Signature(own_values=format2.takes_own_values(run), in_order=run.data is None)
    return RowFeed(graph, rows, preparation, run.settings, signature, strict=False)


def straight_in(graph: Graph, data: Any) -> Preparation:
    """Return how arrays reach a model that was imported without data: just as they are."""
    expected = expected_by(graph.wiring.model, graph.input)
    shape = graph.sample_shape
    if graph.input.arrays:
        return Preparation(shape, as_they_are=True, arrays=graph.input.arrays)
    if not hasattr(data, "columns") and np.ndim(data) > 1 and np.shape(data) != shape:
        stored = np.shape(data)[1:]
        shape = model_shape(expected, stored, (math.prod(stored),), "the array")
    return Preparation(shape, as_they_are=True)


def classifies(run: AnyRun, graph: Graph) -> bool:
    """Return whether the model's outputs are class scores.

    A row of unbounded numbers may also be a regression's. It counts as class scores only if the
    classes have names, or if it describes a picture. What was decided with data holds.
    """
    if criteria := run.graphs[0].criteria:
        return criteria[0].purpose == "classes"
    names = run.class_names or (run.preparation.classes if run.preparation else ())
    if graph.output.kind == "logits":
        return bool(names) or graph.input.layout != "flat"
    return graph.output.is_scores


def criteria_of(run: AnyRun, data: Dataset) -> tuple[Criterion, ...]:
    """Return how the model's outputs are judged: as the run has saved it, or else by a guess."""
    if saved := run.graphs[-1].criteria:
        return saved
    graph = graph_of(run.graphs[0])
    feed = feed_of(run, graph, data.train.rows)
    has_names = bool(run.class_names or run.shown_names) or data.train.labels is not None
    asked = asked_purposes(run.settings.judge, graph)
    return guess_criteria(graph, feed, classifies(run, graph), has_names, asked)


def measured(stage: GraphStage, graph: Graph, run: AnyRun, data: Dataset) -> GraphStage:
    """Return the stage with its figures on the test samples filled in."""
    samples = data.test or data.train
    feed = feed_of(run, graph, samples.rows)
    first = run.graphs[0]
    criteria = criteria_of(run, data)
    main = criteria[0]
    judgements: list[Judgement] = []
    others = criteria
    if main.purpose == "classes" or first.answers is not None:
        # The original's answers are saved, so it need not run again.
        answers = graph.classes(feed)
        accuracy = None if samples.labels is None else float(np.mean(answers == samples.labels))
        agreement = None if first.answers is None else float(np.mean(answers == first.answers))
        stage = replace(stage, answers=answers, accuracy=accuracy, agreement=agreement)
        if main.purpose == "classes":
            judgements.append(_of_the_answers(main.output, stage, first))
            others = criteria[1:]
    if others:
        # The original matches itself on any samples, so a few show which measures apply.
        compared = feed if stage.cut else Subset(feed, sample_indices(len(feed), SAMPLES_LOOKED_AT))
        judgements += Comparison(graph_of(first), compared, others).judge(graph)
    if stage.cut and judgements[0].measure == "output error":
        stage = replace(stage, output_error=judgements[0].value)
    return replace(stage, criteria=criteria, judgements=tuple(judgements))


def _of_the_answers(output: str, stage: GraphStage, first: GraphStage) -> Judgement:
    if stage.accuracy is not None:
        before = stage.accuracy if first.accuracy is None else first.accuracy
        return Judgement(output, "accuracy", 100 * stage.accuracy, 100 * (before - stage.accuracy))
    same = 1.0 if stage.agreement is None else stage.agreement
    return Judgement(output, "same answers", 100 * same, 100 * (1 - same))
