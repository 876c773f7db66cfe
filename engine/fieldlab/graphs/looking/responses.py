"""What the data does to a model's filters: how they vary, and how alike they respond."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fieldlab.clustering.similarity import MEASURES
from fieldlab.compute.pool import spread
from fieldlab.core.arrays import Array, Doubles, Floats, Mask, sample_indices
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, require_memory
from fieldlab.graphs.editing.choosing import dead_by_range
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.inputs import Feed, Subset, batches
from fieldlab.graphs.looking.tensors import activated, has_maps
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.structure import Structure
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.sessions import OnnxSession

# A pass over the data takes as many samples as this many multiply-adds allow, within these limits.
WORK_IN_PASS = 2e11
LEAST_IN_PASS = 100
MOST_IN_PASS = 1000
PLACES_KEPT = 2000


@dataclass(frozen=True, eq=False)
class LayerResponses:
    before: Floats  # some places of the samples × filters, before the activation
    after: Floats  # the same places, after it
    ranges: Floats  # of each filter's activation, over every place of every sample

    @property
    def dead(self) -> Mask:
        """Return which filters give the same activation whatever the sample."""
        return dead_by_range(self.ranges)


def measure_responses(
    graph: Graph, feed: Feed, layers: Sequence[WeightedLayer]
) -> dict[str, LayerResponses]:
    """Return the responses of these layers, by name, from one pass over the samples.

    The places depend only on the number of samples and on a map's size, so two networks' responses
    can be compared place by place.
    """
    if not layers:
        return {}
    needed = 16 * PLACES_KEPT * sum(layer.units for layer in layers)
    require_memory(needed, "Measuring the filters", "Close other programs.")
    pairs = [(layer.output, activated(graph, layer)) for layer in layers]
    wanted = list(dict.fromkeys(name for pair in pairs for name in pair))
    size = graph.fixed_batch or max(graph.wiring.batch, min(graph.batch_size, len(feed)))
    session = OnnxSession(
        EditableGraph(graph.wiring).part(graph.input.prepare(feed[:1], size), wanted)
    )
    each = math.ceil(PLACES_KEPT / len(feed))
    found: list[list[tuple[Array, ...]]] = []

    def measure(rows: slice) -> list[tuple[Array, ...]]:
        results = session.run(wanted, graph.input.prepare(feed[rows], size))
        numbers = range(rows.start, rows.stop)
        shares = np.array([np.random.default_rng(number).random(each) for number in numbers])
        parts: list[tuple[Array, ...]] = []
        for layer, pair in zip(layers, pairs, strict=True):
            tensors = [results[wanted.index(name)][: len(numbers)] for name in pair]
            before, after = (
                np.moveaxis(tensor, layer.axis, 1).reshape(len(numbers), layer.units, -1)
                for tensor in tensors
            )
            count = before.shape[2]
            places = (shares * count).astype(np.intp) if count > each else np.arange(count)
            drawn = np.arange(len(numbers))[:, None], slice(None), places
            ends = np.stack([after.min(axis=(0, 2)), after.max(axis=(0, 2))])
            parts.append((np.vstack(before[drawn]), np.vstack(after[drawn]), ends))
        return parts

    def gather(parts: list[tuple[Array, ...]]) -> None:
        found.append(parts)
        report("Measuring the filters", min(len(found) * size, len(feed)), len(feed))

    spread(measure, batches(len(feed), size), gather)
    responses = {}
    for layer, parts in zip(layers, zip(*found, strict=True), strict=True):
        columns = zip(*parts, strict=True)
        before, after, ends = (np.nan_to_num(np.vstack(own, dtype=np.float32)) for own in columns)
        responses[layer.name] = LayerResponses(before, after, np.ptp(ends, axis=0))
    return responses


def compared_by(graph: Graph, measure: str, feed: Feed | None) -> Graph:
    """Return the same model, with its filters clustered by another measure of similarity."""
    layers = [replace(layer, measure=measure) for layer in graph.structure.layers]
    if MEASURES[measure].uses_activations:
        if feed is None:
            raise FieldlabError("Comparing filters by their activations needs data.")
        drawn = Subset(feed, sample_indices(len(feed), samples_in_pass(graph)))
        found = measure_responses(graph, drawn, [own for own in layers if has_maps(graph, own)])
        for index, layer in enumerate(layers):
            if layer.name not in found:
                raise FieldlabError(f"The activations of {layer.name} cannot be measured.")
            layers[index] = replace(layer, activations=found[layer.name].after)
    other = copy.copy(graph)
    other.structure = Structure(graph.wiring, layers)
    return other


def samples_in_pass(graph: Graph) -> int:
    """Return how many samples the model gets through in a few seconds."""
    return int(np.clip(WORK_IN_PASS / max(graph.multiply_adds, 1), LEAST_IN_PASS, MOST_IN_PASS))


def stand_ins(responses: LayerResponses, unit: int, kept: Sequence[int]) -> tuple[Doubles, float]:
    """Return the mixture of the kept filters that best gives this one's activation.

    The first result has a weight for every filter, in standard deviations. The second is the share
    of the variance that the mixture explains, on places that it was not fitted to.
    """
    values = responses.after.astype(np.float64)
    values -= values.mean(axis=0)
    values /= np.where(values.any(axis=0), values.std(axis=0), 1)
    others = [other for other in kept if other != unit]
    fitting, held_out = np.split(values, [len(values) * 3 // 4])
    x = fitting[:, others]
    # With few places for its filters, a layer only seems to explain itself.
    ridge = 1e-4 * len(x) + len(others)
    weights = np.zeros(values.shape[1])
    weights[others] = np.linalg.solve(x.T @ x + ridge * np.eye(len(others)), x.T @ fitting[:, unit])
    left = np.square(held_out[:, unit] - held_out @ weights).sum()
    whole = np.square(held_out[:, unit]).sum()
    return weights, max(0.0, float(1 - left / whole)) if whole else 1.0
