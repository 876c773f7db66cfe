"""What a model does without some of its filters, and so which classes need them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from onnx import ModelProto, helper, numpy_helper

from fieldlab.graphs.inputs import batches
from fieldlab.graphs.looking.model import InspectedModel, checked_units, opened
from fieldlab.graphs.looking.tensors import activated, require_maps
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.run import AnyRun


class ClassNeed(NamedTuple):
    output: int  # the class's place among the outputs
    name: str
    loss: float  # the fall of the class's probability, on average over its own samples
    samples: int


@dataclass(frozen=True)
class SilencingEffect:
    """This is what silencing some filters does to the test samples, with nothing refitted."""

    samples: int
    output_change: float  # as a share of the outputs' length
    changed_answers: int | None = None
    accuracy_before: float | None = None
    accuracy: float | None = None
    needs: tuple[ClassNeed, ...] = ()  # the classes that lose most come first


def silenced(model: InspectedModel, which: str | int, units: Sequence[int]) -> Graph:
    """Return the model with these filters' activations held at zero. Any layer can be silenced."""
    graph = model.graph
    layer = model.layer(which)
    require_maps(graph, layer)
    tensor = activated(graph, layer)
    rank = len(graph.wiring.shapes[tensor])
    mask = np.ones(layer.units, _number_type(graph, layer.nodes[0]))
    mask[checked_units(units, layer.units, layer.name)] = 0
    mask = mask.reshape(-1, *[1] * (rank - 1 - layer.axis % rank))
    edited = ModelProto()
    edited.CopyFrom(model.scoring.wiring.model)
    nodes = edited.graph.node
    index = next(i for i, node in enumerate(nodes) if tensor in node.output)
    nodes[index].output[0] = "fieldlab/unsilenced"
    constant = helper.make_node("Constant", [], ["fieldlab/mask"])
    constant.attribute.append(helper.make_attribute("value", numpy_helper.from_array(mask)))
    nodes.insert(index + 1, constant)
    nodes.insert(
        index + 2, helper.make_node("Mul", [nodes[index].output[0], "fieldlab/mask"], [tensor])
    )
    return Graph(edited.SerializeToString(), graph.sample_shape, model.scoring.signature)


def _number_type(graph: Graph, index: int) -> np.dtype[np.generic]:
    """Return the type of number that a layer computes in, which its weights tell."""
    values = map(graph.wiring.constant, graph.wiring.nodes[index].input)
    return next(value.dtype for value in values if value is not None and value.ndim > 1)


def silencing_effect(
    run: AnyRun | InspectedModel, layer: str | int, filters: Sequence[int]
) -> SilencingEffect:
    """Return what silencing some filters does to the test samples, and which classes need them.

    Parameters
    ----------
    run : Run or InspectedModel
        A network with data. Without labels, a sample's class is what the network says it is.
    layer : str or int
        The layer's name, or its place counted from 0.
    filters : sequence of int
        The filters, counted from 0.

    Returns
    -------
    SilencingEffect
    """
    model = opened(run)
    data = model.needed_data("Silencing a filter")
    samples = model.some(data.test or data.train)
    feed = model.feed(samples.rows)
    graph = model.scoring
    quiet = silenced(model, layer, filters)
    if not model.classifies:  # its outputs may be too large to keep
        change = length = 0.0
        for rows in batches(len(feed), 4 * graph.batch_size):
            usual = graph.outputs(feed[rows]).astype(np.float64)
            change += np.square(quiet.outputs(feed[rows]) - usual).sum()
            length += np.square(usual).sum()
        return SilencingEffect(len(samples), float(np.sqrt(change / (length or 1))))
    before = model.remembered("odds", None, lambda: graph.output.probabilities(graph.outputs(feed)))
    after = quiet.output.probabilities(quiet.outputs(feed))
    answers = before.argmax(axis=1)
    labels = answers if samples.labels is None else samples.labels
    falls = np.take_along_axis(before - after, labels[:, None], axis=1)[:, 0]
    counts = np.bincount(labels)
    losses = np.bincount(labels, falls) / counts.clip(1)
    order = [index for index in np.argsort(-losses, kind="stable").tolist() if losses[index] > 0]
    is_labelled = samples.labels is not None
    return SilencingEffect(
        len(samples),
        float(np.linalg.norm(after - before) / np.linalg.norm(before)),
        int(np.count_nonzero(after.argmax(axis=1) != answers)),
        float(np.mean(answers == labels)) if is_labelled else None,
        float(np.mean(after.argmax(axis=1) == labels)) if is_labelled else None,
        tuple(ClassNeed(i, model.class_names[i], float(losses[i]), int(counts[i])) for i in order),
    )
