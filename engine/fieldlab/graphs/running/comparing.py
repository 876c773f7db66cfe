"""How much worse than the original another model is, output by output."""

import math
from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array, Doubles, Floats, Ints, sample_indices
from fieldlab.graphs.inputs import Feed, Subset
from fieldlab.graphs.running.graph import Graph
from fieldlab.nn.metrics import points_lost
from fieldlab.runs.graph_record import Criterion, Judgement
from fieldlab.runs.quality import psnr

MOST_VALUES_COMPARED = 50_000_000  # of outputs that are not class scores


class Comparison:
    """A comparison holds the original's outputs for some samples, to set other models against.

    Parameters
    ----------
    criteria : how to judge each output.
    labels : each sample's index among the main output's classes. Without them, a classifier is
        judged by its agreement with the original.
    """

    def __init__(
        self, original: Graph, feed: Feed, criteria: Sequence[Criterion], labels: Ints | None = None
    ) -> None:
        self._original = original
        self._criteria = {own.output: own for own in criteria}
        kept = [original.output_named(own.output) for own in criteria if own.purpose != "classes"]
        size = sum(math.prod(output.shape) for output in kept)
        most = max(1, MOST_VALUES_COMPARED // size) if size else len(feed)
        drawn = sample_indices(len(feed), most)
        self._feed = Subset(feed, drawn)
        self._labels = None if labels is None else labels[drawn]
        self.samples = len(drawn)
        names = list(self._criteria)
        parts = original.map_named(self._feed, names, lambda _, outputs: self._kept(outputs))
        self._before = {name: np.concatenate([part[name] for part in parts]) for name in names}

    def judge(self, graph: Graph) -> tuple[Judgement, ...]:
        """Return a judgement of each output."""

        def compare(rows: slice, outputs: list[Floats]) -> list[Array]:
            return [self._tally(name, rows, after) for name, after in self._kept(outputs).items()]

        parts = graph.map_named(self._feed, list(self._criteria), compare)
        tallies = (np.concatenate(own) for own in zip(*parts, strict=True))
        return tuple(map(self._judgement, self._criteria.values(), tallies))

    def _kept(self, outputs: list[Floats]) -> dict[str, Array]:
        """Return what is compared of each output: its classes, or else its finite values."""
        kept: dict[str, Array] = {}
        for (name, own), values in zip(self._criteria.items(), outputs, strict=True):
            if own.purpose == "classes":
                kept[name] = self._original.output_named(name).classes(values)
            else:
                kept[name] = np.nan_to_num(values, posinf=0, neginf=0)
        return kept

    def _tally(self, name: str, rows: slice, after: Array) -> Array:
        """Return each sample's class, or its misses and their whole by two measures.

        The first measure is the output's own. The second is the output error, which serves where
        the first finds nothing to measure.
        """
        own = self._criteria[name]
        if own.purpose == "classes":
            return after
        before = self._before[name][rows]
        gaps = np.square(after - before, dtype=np.float64)
        squares = np.square(before, dtype=np.float64)
        error = _sums(gaps), _sums(squares)
        misses, whole = error
        if own.purpose == "picture":
            whole = np.full(len(before), before[0].size * own.peak**2)
        elif own.purpose == "embedding":
            misses = _sums(1 - _cosines(before, after))
            whole = np.full(len(before), float(before[0].size // _width(before)))
        elif own.purpose == "responses":
            old = strong_responses(own, before)
            new = strong_responses(own, after)
            # A model that responds everywhere would keep every response, so new ones count too.
            whole = np.maximum(_sums(old > 0), _sums(new > 0))
            misses = whole - _sums((old > 0) & (old == new))
        elif own.scored_by:
            scores = self._before[own.scored_by][rows]
            strong = strong_responses(self._criteria[own.scored_by], scores)
            places = strong.reshape(*before.shape[:2], -1).any(axis=2, keepdims=True)
            misses = _sums(gaps * places)
            whole = _sums(squares * places)
        return np.column_stack([misses, whole, *error])

    def _judgement(self, own: Criterion, tally: Array) -> Judgement:
        name = own.output
        if own.purpose == "classes":
            labels = self._labels if name == self._original.output.name else None
            truth = self._before[name] if labels is None else labels
            right = 100 * float(np.mean(tally == truth))
            lost = points_lost(self._before[name], tally, truth)
            return Judgement(name, "same answers" if labels is None else "accuracy", right, *lost)
        is_measured = bool(tally[:, 1].any())
        share, doubt = _ratio(*(tally[:, :2] if is_measured else tally[:, 2:]).T)
        if is_measured and own.purpose == "responses":
            return Judgement(name, "same responses", 100 * (1 - share), 100 * share, 100 * doubt)
        if own.purpose == "embedding":
            return Judgement(name, "cosine", 100 * (1 - share), 100 * share, 100 * doubt)
        root = 100 * math.sqrt(share)
        doubt = 100 * math.sqrt(share + doubt) - root
        if own.purpose == "picture":
            return Judgement(name, "PSNR", psnr(share), root, doubt)
        return Judgement(name, "output error", root, root, doubt)


def strong_responses(criterion: Criterion, values: Array) -> Ints:
    """Return a positive number for each strong response, which tells its class, and else 0."""
    axis = criterion.axis
    if criterion.background is not None:
        winners = values.astype(np.intp) if axis is None else values.argmax(axis=axis + 1)
        return np.where(winners == criterion.background, 0, winners + 1)
    if axis is not None:
        values = values.take(criterion.channels, axis + 1)
    return (values > criterion.threshold).astype(np.intp)


def _sums(values: Array) -> Doubles:
    return np.asarray(values.reshape(len(values), -1).sum(axis=1, dtype=np.float64))


def _width(embeddings: Array) -> int:
    """Return the length of the last axis that has more than one value."""
    return next((size for size in embeddings.shape[:0:-1] if size > 1), 1)


def _cosines(before: Array, after: Array) -> Doubles:
    """Return samples × vectors. Two vectors of zeros count as equal."""
    shape = len(before), -1, _width(before)
    old = before.reshape(shape).astype(np.float64)
    new = after.reshape(shape).astype(np.float64)
    lengths = np.linalg.norm(old, axis=2) * np.linalg.norm(new, axis=2)
    are_equal = (old == new).all(axis=2)
    cosines = (old * new).sum(axis=2) / np.where(lengths > 0, lengths, 1)
    return np.where(are_equal, 1.0, cosines.clip(-1, 1))


def _ratio(misses: Doubles, wholes: Doubles) -> tuple[float, float]:
    """Return the ratio of two sums over the samples, and its standard error."""
    whole = float(wholes.sum()) or 1.0
    ratio = float(misses.sum()) / whole
    return ratio, float(np.linalg.norm(misses - ratio * wholes)) / whole
