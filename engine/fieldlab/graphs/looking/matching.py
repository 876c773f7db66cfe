"""Two networks' filters, paired one to one."""

from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.similarity import correlations
from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.core.errors import FieldlabError, require_memory
from fieldlab.core.text import spelt
from fieldlab.graphs.looking.model import InspectedModel, opened
from fieldlab.graphs.looking.responses import measure_responses
from fieldlab.graphs.looking.tensors import require_maps
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.nn.dead_units import constant_rows
from fieldlab.runs.run import AnyRun

MEASURES = ("auto", "weights", "activations")


@dataclass(frozen=True, eq=False)
class FilterMatching:
    """A filter matching pairs the filters of one layer in two networks, the most alike first.

    Attributes
    ----------
    layers : tuple of str
        The layer's name in each network.
    measure : str
        What was correlated: "weights" or "activations".
    first, second : ndarray of shape (pairs,)
        Each pair's filter in either network, from 0. The larger layer has some left over.
    similarities : ndarray of shape (pairs,)
        Each pair's correlation. It is 0 for a filter that never varies.
    """

    layers: tuple[str, str]
    measure: str
    first: Ints
    second: Ints
    similarities: Doubles


def match_filters(
    first: AnyRun | InspectedModel,
    second: AnyRun | InspectedModel,
    layer: str | int = 0,
    measure: str = "auto",
) -> FilterMatching:
    """Pair two networks' filters one to one, so that the pairs are as alike as can be in total.

    Parameters
    ----------
    first, second : Run or InspectedModel
        Such as two seeds, or a model before and after fine-tuning.
    layer : str or int
        The layer's name in both, or its place counted from 0.
    measure : {"auto", "weights", "activations"}
        Two seeds order their filters differently, so only their first layers' weights compare.
        "auto" takes those, and for a deeper layer the activations, if there is data.

    Returns
    -------
    FilterMatching
    """
    from scipy.optimize import linear_sum_assignment

    if measure not in MEASURES:
        raise FieldlabError(f"The measure must be one of {', '.join(MEASURES)}, not {measure}.")
    models = opened(first), opened(second)
    layers = models[0].layer(layer), models[1].layer(layer)
    if measure == "auto":
        is_first = layers[0] is models[0].layers[0]
        is_plain = is_first and layers[0].filter_shape == layers[1].filter_shape
        has_data = any(model.run.data for model in models)
        measure = "activations" if has_data and not is_plain else "weights"
    if measure == "activations":
        a, b = _activations(models, layers)
    elif layers[0].filter_shape == layers[1].filter_shape:
        a, b = layers[0].filters, layers[1].filters
    else:
        sizes = " and ".join(spelt(own.filter_shape) for own in layers)
        raise FieldlabError(f"The filters are {sizes}, so only their activations compare.")
    require_memory(24 * (len(a) + len(b)) ** 2, "Matching these filters", "Choose another layer.")
    alike = correlations(np.vstack([a, b]))[: len(a), len(a) :]
    alike[constant_rows(a)] = 0
    rows, columns = linear_sum_assignment(alike, maximize=True)
    order = np.argsort(-alike[rows, columns], kind="stable")
    rows, columns = rows[order], columns[order]
    names = layers[0].name, layers[1].name
    return FilterMatching(names, measure, rows, columns, alike[rows, columns])


def _activations(
    models: tuple[InspectedModel, InspectedModel], layers: tuple[WeightedLayer, WeightedLayer]
) -> tuple[Floats, Floats]:
    """Return both layers' activations, filters × places, for the same samples."""
    owner = models[0] if models[0].run.data else models[1]
    rows = owner.some(owner.needed_data("Comparing activations").train).rows
    if models[0].shape != models[1].shape:
        sizes = " and ".join(spelt(model.shape) for model in models)
        raise FieldlabError(f"The networks take samples of {sizes}, so no data suits both.")
    found = []
    maps = set()
    for model, layer in zip(models, layers, strict=True):
        require_maps(model.graph, layer)
        maps.add(tuple(np.delete(model.graph.wiring.shapes[layer.output], [0, layer.axis])))
        if len(maps) > 1:
            raise FieldlabError("The two layers' maps differ in size, so they do not compare.")
        has_same_rows = model.run.data and model.run.shape == owner.run.shape
        if not has_same_rows and model.graph.sample_shape != owner.graph.sample_shape:
            raise FieldlabError("The networks lay their samples out differently.")
        feed = (model if has_same_rows else owner).feed(rows)
        found.append(measure_responses(model.graph, feed, [layer])[layer.name].after.T)
    return found[0], found[1]
