"""A report on a whole model, and on one of its filters."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fieldlab.clustering.similarity import correlations
from fieldlab.core.arrays import Floats
from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.looking.links import FilterLink, connections, strongest_links
from fieldlab.graphs.looking.model import InspectedModel, checked_units, opened
from fieldlab.graphs.looking.responses import LayerResponses, measure_responses, stand_ins
from fieldlab.graphs.looking.tensors import has_maps
from fieldlab.graphs.looking.timing import time_shares
from fieldlab.graphs.reading.groups import MOST_CHANNELS
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.nn.dead_units import constant_rows
from fieldlab.runs.run import AnyRun

TWIN_TAU = 0.95
LINKS_SHOWN = 6
LEAST_VALUES = 8  # fewer weights or responses than this correlate by chance


class TwinPair(NamedTuple):
    first: int
    second: int
    correlation: float


@dataclass(frozen=True)
class LayerReport:
    """A layer report lists the filters that a layer could do without. All count from 0."""

    name: str
    filters: int
    dead: tuple[int, ...] | None  # None without data, since the weights cannot tell
    twins: tuple[TwinPair, ...]  # each filter that has a twin before it, with its closest one
    opposites: tuple[TwinPair, ...]
    time_share: float
    work_share: float  # of the multiply-adds


@dataclass(frozen=True)
class ModelReport:
    layers: tuple[LayerReport, ...]
    samples: int  # that the filters were measured on; 0 if twins were judged by their weights


@dataclass(frozen=True)
class FilterReport:
    """A filter report says where one filter stands in its network.

    Attributes
    ----------
    layer, filter : str, int
        The filter, counted from 0.
    fed_by, feeds : tuple of FilterLink
        The strongest links for it and then against it, from the layers before and to those after.
    stand_ins : tuple of FilterLink
        The filters of its own layer that a refit would put in its place. It needs data.
    explained : float or None
        The share of its variance that all of the stand-ins give.
    is_dead : bool or None
        Whether its activation is the same for every sample.
    """

    layer: str
    filter: int
    fed_by: tuple[FilterLink, ...]
    feeds: tuple[FilterLink, ...]
    stand_ins: tuple[FilterLink, ...] = ()
    explained: float | None = None
    is_dead: bool | None = None


def inspect(run: AnyRun | InspectedModel, tau: float = TWIN_TAU) -> ModelReport:
    """Return each layer's dead filters, twins, opposite twins and share of the time.

    Parameters
    ----------
    run : Run or InspectedModel
        An ONNX model, or a dense network.
    tau : float
        Twins correlate by at least this, and opposite twins by at most its negative. With data,
        that is of their responses before the activation. Without, it is of their weights.

    Returns
    -------
    ModelReport
        Its `layers` are in running order.
    """
    if not 0 < tau <= 1:
        raise FieldlabError(f"tau must be above 0 and at most 1, not {tau:g}.")
    model = opened(run)
    graph = model.graph
    responses = responses_of(model)
    times = model.remembered("times", None, lambda: time_shares(graph))
    work = graph.structure.shares({})
    layers: list[LayerReport] = []
    for layer in model.layers:
        report("Comparing the filters", len(layers), len(model.layers))
        own = responses.get(layer.name)
        dead = tuple(np.flatnonzero(own.dead).tolist()) if own else None
        pairs = _twins(layer, own, tau)
        shares = times[layer.name], work[layer.name]
        layers.append(LayerReport(layer.name, layer.units, dead, *pairs, *shares))
    return ModelReport(tuple(layers), len(model.some(model.data.train)) if model.data else 0)


def inspect_filter(
    run: AnyRun | InspectedModel, layer: str | int, filter: int, kept: list[int] | None = None
) -> FilterReport:
    """Return the filters that feed one filter, those that it feeds, and its stand-ins.

    Parameters
    ----------
    run : Run or InspectedModel
        An ONNX model, or a dense network.
    layer : str or int
        The layer's name, or its place counted from 0.
    filter : int
        The filter, counted from 0.
    kept : list of int, optional
        The layer's filters that a merge keeps, which alone may stand in. By default, all others.

    Returns
    -------
    FilterReport
    """
    model = opened(run)
    chosen = model.layer(layer)
    name = chosen.name
    (unit,) = checked_units([filter], chosen.units, name)
    fed_by, feeds = links_of(model, name, unit)
    own = responses_of(model).get(name)
    if own is None:
        return FilterReport(name, unit, fed_by, feeds)
    others = range(chosen.units) if kept is None else checked_units(kept, chosen.units, name)
    weights, explained = stand_ins(own, unit, others)
    links = strongest_links({name: weights.astype(np.float32)}, LINKS_SHOWN)
    best = sorted(links, key=lambda link: -abs(link.weight))[:LINKS_SHOWN]
    return FilterReport(name, unit, fed_by, feeds, tuple(best), explained, bool(own.dead[unit]))


def links_of(
    model: InspectedModel, layer: str, unit: int, count: int = LINKS_SHOWN
) -> tuple[tuple[FilterLink, ...], tuple[FilterLink, ...]]:
    """Return the strongest links into a filter and out of it. This needs no data."""
    weights = model.remembered("connections", None, lambda: connections(model.graph))
    into = {maker: own[unit] for (maker, reader), own in weights.items() if reader == layer}
    out = {reader: own[:, unit] for (maker, reader), own in weights.items() if maker == layer}
    return strongest_links(into, count), strongest_links(out, count)


def responses_of(model: InspectedModel) -> dict[str, LayerResponses]:
    """Return every layer's responses to training samples, or nothing if there is no data."""
    if model.data is None:
        return {}
    feed = model.feed(model.some(model.data.train).rows)
    layers = [layer for layer in model.layers if has_maps(model.graph, layer)]
    return model.remembered("responses", None, lambda: measure_responses(model.graph, feed, layers))


def _twins(
    layer: WeightedLayer, responses: LayerResponses | None, tau: float
) -> tuple[tuple[TwinPair, ...], tuple[TwinPair, ...]]:
    rows: Floats = responses.before.T if responses else layer.filters
    living = np.flatnonzero(~(constant_rows(rows) | (responses.dead if responses else False)))
    # A depthwise convolution's filters read different channels, so like weights make no twins.
    is_unfit = rows.shape[1] < LEAST_VALUES or (layer.kind == "depthwise" and not responses)
    if is_unfit or not 1 < len(living) <= MOST_CHANNELS:
        return (), ()
    earlier = np.tril(correlations(rows[living]), -1)

    def pairs(sign: int) -> tuple[TwinPair, ...]:
        closest = (sign * earlier).argmax(axis=1)
        values = earlier[np.arange(len(living)), closest]
        order = np.argsort(-sign * values, kind="stable")
        return tuple(
            TwinPair(int(living[closest[i]]), int(living[i]), float(values[i]))
            for i in order
            if sign * values[i] >= tau - 1e-6
        )

    return pairs(1), pairs(-1)
