"""What each of a model's outputs is for, guessed from its operators and from a few samples."""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast, get_args

import numpy as np

from fieldlab.core.arrays import Array, Floats, sample_indices
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed
from fieldlab.graphs.inputs import Feed, Subset
from fieldlab.graphs.reading.nodes import needed_nodes
from fieldlab.graphs.running.answers import last_operators, numeric_outputs
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.graph_record import Criterion, Purpose

SAMPLES_LOOKED_AT = 8
SELECTING = {"NonMaxSuppression", "NonZero", "Compress", "Unique"}  # their results vary in size
BOUNDING = {"Sigmoid", "HardSigmoid", "Softmax"}
LEAST_SIDE = 4  # of a picture
LEAST_EMBEDDING = 32  # an embedding's length is nearly always a multiple of this
LOW_SCORE = 0.25  # most of a detector's scores lie below this
MOST_UNSURE = 0.3  # the share of scores that may lie between 0.25 and 0.75
WORDS: dict[Purpose, str] = {
    "classes": "its classes",
    "responses": "its strong responses",
    "picture": "PSNR, as a picture",
    "embedding": "cosine, as an embedding",
    "values": "how far its values move",
}


def asked_purposes(text: str | None, graph: Graph) -> dict[str, Purpose]:
    """Return the purposes in a text such as "mask=responses; depth=values", by output."""
    asked = {}
    for part in filter(str.strip, (text or "").split(";")):
        name, _, purpose = (word.strip() for word in part.rpartition("="))
        if purpose not in get_args(Purpose):
            raise FieldlabError(f"An output is judged as {listed(list(WORDS))}, not {purpose}.")
        if name and name not in graph.wiring.outputs:
            names = listed(graph.wiring.outputs)
            raise FieldlabError(f"The model has no output {name}. It has: {names}.")
        asked[name or graph.output.name] = cast(Purpose, purpose)
    return asked


def guess_criteria(
    graph: Graph, feed: Feed, classifies: bool, has_names: bool, asked: Mapping[str, Purpose]
) -> tuple[Criterion, ...]:
    """Return how to judge each output that can be compared, with the main output first.

    Parameters
    ----------
    classifies : whether the main output may be class scores.
    has_names : whether the classes have names, which settles that it is.
    asked : the purposes that the user gave, by output.
    """
    few = Subset(feed, sample_indices(len(feed), SAMPLES_LOOKED_AT))
    inputs = few[:]
    outputs = _comparable_outputs(graph, few)
    if unfit := [name for name in asked if name not in outputs]:
        raise FieldlabError(f"{unfit[0]} does not hold as many numbers for every sample.")
    criteria: list[Criterion] = []
    for name, values in outputs.items():
        is_main = name == graph.output.name
        if name in asked:
            purpose = asked[name]
        elif is_main and classifies and has_names:
            purpose = "classes"
        else:
            purpose = _purpose(graph, name, values, inputs, classifies)
        if purpose == "classes" and not graph.output_named(name).is_scores:
            raise FieldlabError(f"The output {name} is no choice among classes.")
        is_second = not is_main and name not in asked and criteria[0].purpose == "classes"
        if is_second and _repeats_the_answer(graph, name, outputs):
            continue
        criteria.append(_criterion(graph, name, purpose, values))
    return tuple(_beside_scores(own, criteria, outputs, asked) for own in criteria)


def criteria_notes(graph: Graph, criteria: tuple[Criterion, ...]) -> list[str]:
    """Return what was decided about the outputs, unless the model plainly classifies."""
    notes = []
    if [own.purpose for own in criteria] != ["classes"]:
        ways = "; ".join(f"{own.output} by {WORDS[own.purpose]}" for own in criteria)
        notes.append(f"A merge is judged by its worst output: {ways} (see --judge).")
    if varying := [name for name in graph.wiring.outputs if _varies_in_size(graph, name)]:
        notes.append(f"The size of {listed(varying)} depends on the sample, so it is not judged.")
    return notes


def _comparable_outputs(graph: Graph, feed: Feed) -> dict[str, Floats]:
    """Return the outputs that hold as many numbers for every sample, with the main one first."""
    found = {graph.output.name: graph.outputs(feed)}
    for name, rows in numeric_outputs(graph.wiring).items():
        if name in found or name not in graph.wiring.varying or _varies_in_size(graph, name):
            continue
        if rows.size:
            try:
                parts = graph.map_named(feed, [name], lambda _, outputs: outputs[0])
            except FieldlabError:  # its first axis only seemed to be that of the samples
                continue
            found[name] = np.concatenate(parts)
    return found


def _repeats_the_answer(graph: Graph, name: str, outputs: Mapping[str, Floats]) -> bool:
    """Return whether an output is the main one in another form, such as its label or its logits."""
    main = graph.output
    other = graph.output_named(name)
    if not other.is_scores or other.class_count != main.class_count:
        return False
    if "classes" in (main.kind, other.kind):
        return np.array_equal(other.classes(outputs[name]), main.classes(outputs[main.name]))
    expected = main.probabilities(outputs[main.name])
    return np.allclose(other.probabilities(outputs[name]), expected, atol=1e-3)


def _varies_in_size(graph: Graph, name: str) -> bool:
    if name == graph.output.name:
        return False
    nodes = needed_nodes(graph.wiring.nodes, [name])
    return any(node.op_type in SELECTING and graph.wiring.varies(node) for node in nodes)


def _purpose(graph: Graph, name: str, values: Floats, inputs: Floats, classifies: bool) -> Purpose:
    output = graph.output_named(name)
    last = last_operators(graph.wiring, name)
    shape = tuple(size for size in values.shape[1:] if size > 1)
    is_rebuilt = values[0].size == inputs[0].size
    if output.is_scores and output.kind != "logits":
        return "classes"
    if shape and "ArgMax" in last:
        return "responses"
    if graph.input.layout != "flat" and _is_picture(values, inputs, last):
        return "picture"
    if last & BOUNDING and _score_channels(values)[1]:
        # A sigmoid may also end a regression or a table's autoencoder, where every value matters.
        is_graded = "Softmax" not in last and np.mean(np.abs(values - 0.5) < 0.25) > MOST_UNSURE
        return "values" if is_graded or (is_rebuilt and len(shape) == 1) else "responses"
    if _is_map(values) and graph.input.layout != "flat":
        # A segmenter's logits are as large as its input, and a backbone's features are smaller.
        is_full_size = set(shape) >= {size for size in inputs.shape[1:] if size > LEAST_SIDE}
        return "responses" if is_full_size and values.min() < 0 else "values"
    if shape and not is_rebuilt and "LogSoftmax" not in last:
        lengths = np.linalg.norm(values.reshape(-1, shape[-1]), axis=1)
        if shape[-1] % LEAST_EMBEDDING == 0 or np.allclose(lengths, 1, atol=1e-3):
            return "embedding" if len(shape) <= 2 else "values"
    return "classes" if output.is_scores and classifies and name == graph.output.name else "values"


def _is_map(values: Floats) -> bool:
    """Return whether each sample has a height and a width, and perhaps channels."""
    sizes = sorted(values.shape[1:])
    return len(sizes) == 3 and sizes[1] >= LEAST_SIDE


def _is_picture(values: Floats, inputs: Floats, last: set[str]) -> bool:
    """Return whether an output is a picture, and not a mask of the same shape."""
    if not _is_map(values) or min(values.shape[1:]) not in (1, 3) or "Softmax" in last:
        return False
    is_comparable = values.shape == inputs.shape and np.ptp(values) and np.ptp(inputs)
    if is_comparable and np.corrcoef(values.ravel(), inputs.ravel())[0, 1] > 0.8:
        return True
    if last & BOUNDING:  # a mask is sure of most of its pixels
        return bool(np.mean(np.abs(values - 0.5) > 0.4) < 0.5)
    is_logits = values.min() < inputs.min() - np.ptp(inputs) / 2 and np.median(values) < 0
    return not is_logits


def _score_channels(values: Floats) -> tuple[int | None, tuple[int, ...]]:
    """Return the axis of a sample's channels, and those of them that hold scores.

    A detector may put boxes and scores in one output. Its scores lie in 0…1, and most are low.
    """
    axis = _channel_axis(values)
    rows = np.moveaxis(values, axis + 1, 0).reshape(values.shape[axis + 1], -1)
    bounded = (rows.min(axis=1) >= 0) & (rows.max(axis=1) <= 1)
    if bounded.all():
        return None, tuple(range(len(rows)))
    return axis, tuple(np.flatnonzero(bounded & (np.median(rows, axis=1) < LOW_SCORE)).tolist())


def _channel_axis(values: Floats) -> int:
    """Return the axis of a sample's channels: for a map the odd one out, and else the shortest."""
    shape = values.shape[1:]
    if len(shape) == 3 and shape[0] != shape[1] == shape[2]:
        return 0
    if len(shape) == 3 and shape[0] == shape[1] != shape[2]:
        return 2
    return int(np.argmin(shape))


def _criterion(graph: Graph, name: str, purpose: Purpose, values: Floats) -> Criterion:
    plain = Criterion(name, purpose)
    if purpose == "picture":
        return replace(plain, peak=_peak(values))
    if purpose != "responses":
        return plain
    last = last_operators(graph.wiring, name)
    if "ArgMax" in last:
        return replace(plain, background=_commonest(values))
    if values.ndim == 1:
        values = values[:, None]
    for axis in range(1, values.ndim):
        sums = values.sum(axis=axis)
        if values.shape[axis] > 1 and values.min() >= 0 and np.allclose(sums, 1, atol=5e-3):
            # With no other axis, every sample's winner is a response.
            background = _commonest(values.argmax(axis=axis)) if sums.ndim > 1 else -1
            return replace(plain, axis=axis - 1, background=background)
    scores_axis, channels = _score_channels(values)
    if channels:
        return replace(plain, axis=scores_axis, channels=() if scores_axis is None else channels)
    axis = _channel_axis(values)
    if _is_map(values) and values.shape[axis + 1] > 1:
        return replace(plain, axis=axis, background=_commonest(values.argmax(axis=axis + 1)))
    return replace(plain, threshold=0.0)


def _commonest(labels: Array) -> int:
    return int(np.bincount(labels.astype(np.intp).ravel()).argmax())


def _peak(pictures: Floats) -> float:
    """Return the width of the pixels' range: that of 0…1, −1…1 or 0…255 if they fill it."""
    low, high = np.percentile(pictures, [1, 99])
    for least, most in ((0, 1), (-1, 1), (0, 255)):
        width = most - least
        if least - width / 10 <= low and high <= most + width / 10 and high - low > width / 10:
            return float(width)
    return float(np.ptp(pictures)) or 1.0


def _beside_scores(
    own: Criterion,
    criteria: list[Criterion],
    outputs: Mapping[str, Floats],
    asked: Mapping[str, Purpose],
) -> Criterion:
    """Return the criterion for boxes, which matter only where their scores are strong."""
    shape = outputs[own.output].shape
    if own.purpose != "values" or own.output in asked or len(shape) != 3:
        return own
    for other in criteria:
        scores = outputs[other.output].shape
        has_same_places = len(scores) == 3 and scores[1] == shape[1] > shape[2]
        if other.purpose == "responses" and has_same_places and other.axis != 0:
            return replace(own, scored_by=other.output)
    return own
