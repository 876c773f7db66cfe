"""The "chosen" rule: keep the channels that the others explain worst, and that matter most."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import serial_blas, spread
from fieldlab.core.arrays import Array, Doubles, Floats, Ints, Mask
from fieldlab.core.control import checkpoint, report
from fieldlab.core.errors import require_memory
from fieldlab.graphs.editing.calibration import Calibration, require_sane
from fieldlab.graphs.editing.draft import EditableGraph
from fieldlab.graphs.editing.patches import rows_at, some_places
from fieldlab.graphs.inputs import Feed
from fieldlab.graphs.reading.groups import ChannelGroup
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.sessions import OnnxSession

ROWS_FOR_A_CHANNEL = 64
LEAST_ROWS = 16_000
# A filter is dead if its activation varies by less than this share of the layer's liveliest.
FAINTEST = 1e-4
# On less evidence than this, a filter that seldom fires would pass for dead.
LEAST_SAMPLES_FOR_DEAD = 10
LEAST_PLACES_FOR_DEAD = 1000


@dataclass(frozen=True, eq=False)
class Ranking:
    """A ranking orders one group's channels, as measured where the first reader takes them in."""

    mean: Doubles
    covariance: Doubles  # with a little added to its diagonal, so that it has an inverse
    order: Ints  # the channels, from the first to go to the last
    needed: Mask  # the channels that are neither dead nor a twin of an earlier one

    def kept(self, size: int) -> Ints:
        """Return the channels that stay at this size, in rising order."""
        return np.sort(self.order[len(self.order) - size :])


Rankings = dict[str, Ranking]  # by the group's name


def dead_by_range(ranges: Array) -> Mask:
    """Return which of a layer's filters are dead, given the range of each one's activation."""
    return np.asarray(ranges <= FAINTEST * ranges.max())


def rank_channels(graph: Graph, feed: Feed) -> Rankings:
    """Return every group's ranking, from one pass over the samples. It serves for any sizes."""
    graph = graph.for_feed(feed)
    groups = list(graph.structure.groups.values())
    entries = [group.units**2 for group in groups]
    needed = 8 * (3 * sum(entries) + 6 * max(entries, default=0))
    require_memory(needed, "Choosing among this model's filters", "Use the centroids.")
    measured = _moments_and_ranges(Calibration(graph, feed), groups) if groups else []
    rankings = {}
    for done, (group, (moment, ranges)) in enumerate(zip(groups, measured, strict=True)):
        report("Ranking the channels", done, len(groups))
        with serial_blas():
            rankings[group.name] = _ranking(group, moment, ranges, len(feed))
    return rankings


def removal_order(covariance: Doubles, outgoing: Doubles) -> Ints:
    """Remove the channel whose loss changes the readers least, fold it into the rest, and repeat.

    With C the `covariance`, and K = WWᵀ for the `outgoing` weights W (a row for each channel),
    that change is Kⱼⱼ / (C⁻¹)ⱼⱼ. Each removal changes C⁻¹ and K by a few outer products. Only
    their diagonals and one row are ever needed, so those products are kept as their factors.
    """
    count = len(covariance)
    inverse = np.linalg.inv(covariance)
    gram = outgoing @ outgoing.T
    inverse_diagonal = inverse.diagonal().copy()
    gram_diagonal = gram.diagonal().copy()
    folds = np.zeros((count, count))  # row t: how the t-th channel to go is shared out
    pushes = np.zeros((count, count))
    pivots = np.zeros(count)
    left = np.arange(count)
    order = []
    for step in range(count):
        checkpoint()
        channel = left[np.argmin(gram_diagonal[left] / inverse_diagonal[left])]
        left = left[left != channel]
        order.append(channel)
        past = folds[:step, channel]
        inverse_row = inverse[channel] - (past * pivots[:step]) @ folds[:step]
        gram_row = gram[channel] - past @ pushes[:step] - pushes[:step, channel] @ folds[:step]
        pivots[step] = inverse_row[channel]
        folds[step] = inverse_row / pivots[step]
        pushes[step] = gram_row - gram_row[channel] / 2 * folds[step]
        inverse_diagonal -= pivots[step] * folds[step] ** 2
        gram_diagonal -= 2 * folds[step] * pushes[step]
    return np.array(order)


def _ranking(group: ChannelGroup, moment: Doubles, ranges: Doubles, samples: int) -> Ranking:
    """Return a group's ranking, from the sum of the outer products of the rows (activations, 1)."""
    rows = moment[-1, -1]
    mean = moment[-1, :-1] / rows
    covariance = moment[:-1, :-1] / rows - np.outer(mean, mean)
    variances = covariance.diagonal().clip(0)
    # With few rows for its channels, a group only seems to explain itself.
    doubt = 1e-4 + group.units / rows
    rounding = 1e-5 * mean**2 + 1e-6 * (variances.mean() or 1)
    covariance += np.diag(doubt * variances + rounding)

    first, ratios = group.twins
    distinct = np.flatnonzero(first == np.arange(group.units))
    outgoing = _outgoing(group)
    twins = np.setdiff1d(np.arange(group.units), distinct)
    np.add.at(outgoing, first[twins], ratios[twins, None] * outgoing[twins])
    # Large outgoing weights can make a faint channel matter.
    is_dead = dead_by_range(ranges) & dead_by_range(ranges * np.linalg.norm(outgoing, axis=1))
    is_dead &= samples >= LEAST_SAMPLES_FOR_DEAD and rows >= LEAST_PLACES_FOR_DEAD
    living = distinct[~is_dead[distinct]]
    if not len(living):
        living = distinct[:1]
    order = removal_order(covariance[np.ix_(living, living)], outgoing[living])
    dead = np.setdiff1d(distinct, living)
    needed = np.isin(np.arange(group.units), living)
    return Ranking(mean, covariance, np.concatenate([twins, dead, living[order]]), needed)


def _outgoing(group: ChannelGroup) -> Doubles:
    """Return the weights that read each channel, with a row for each channel."""
    parts = [
        reader.weights.swapaxes(0, 1)[place.positions()].reshape(group.units, -1)
        for reader, place in group.readers.items()
    ]
    return np.hstack(parts, dtype=np.float64)


def _moments_and_ranges(
    calibration: Calibration, groups: list[ChannelGroup]
) -> list[tuple[Doubles, Doubles]]:
    """Return each group's moments at some places, and its channels' ranges over all places."""
    wiring = calibration.graph.wiring
    taps = [next(iter(group.readers.items())) for group in groups]
    positions = [place.positions() for _, place in taps]
    wanted = list(dict.fromkeys(reader.input for group in groups for reader in group.readers))
    computed = EditableGraph(wiring).part(calibration.batch(0), wanted)
    session = OnnxSession(computed)
    batches = calibration.batches
    totals = [np.zeros((group.units + 1, group.units + 1)) for group in groups]
    waiting: list[list[Floats]] = [[] for _ in groups]
    ends: list[Array] = []
    done = 0

    def measure(batch: int) -> tuple[list[Floats], list[Array]]:
        results = dict(zip(wanted, session.run(wanted, calibration.batch(batch)), strict=True))
        drawn = []
        for (reader, place), where in zip(taps, positions, strict=True):
            tensor = results[reader.input]
            rows = max(LEAST_ROWS, ROWS_FOR_A_CHANNEL * len(where))
            count = math.ceil(rows / batches / where.shape[1])
            places = some_places(tensor.size // len(place.channels), count, (batch,))
            values = rows_at(tensor, place.axis, places)[:, where.T].reshape(-1, len(where))
            require_sane(values, reader)
            drawn.append(np.hstack([values, np.ones((len(values), 1), np.float32)]))
        return drawn, [_ends(group, results) for group in groups]

    def add(found: tuple[list[Floats], list[Array]]) -> None:
        nonlocal done
        drawn, new_ends = found
        ends[:] = map(np.maximum, ends or new_ends, new_ends)
        done += 1
        report("Measuring the channels", done, batches)
        for total, pile, rows in zip(totals, waiting, drawn, strict=True):
            pile.append(rows)
            # A product of many rows at once is much faster than many small ones.
            if len(pile) * len(rows) >= 1024 or done == batches:
                block = np.vstack(pile, dtype=np.float64)
                total += block.T @ block
                pile.clear()

    spread(measure, range(batches), add)
    return [(total, own.sum(axis=0).max(axis=0)) for total, own in zip(totals, ends, strict=True)]


def _ends(group: ChannelGroup, tensors: Mapping[str, Array]) -> Doubles:
    """Return each channel's highest value and its negated lowest, as 2 × readers × channels."""
    highest = []
    lowest = []
    for reader, place in group.readers.items():
        tensor = np.moveaxis(tensors[reader.input], place.axis, 0)
        others = tuple(range(1, tensor.ndim))
        positions = place.positions()
        highest.append(tensor.max(axis=others)[positions].max(axis=1))
        lowest.append(tensor.min(axis=others)[positions].min(axis=1))
    return np.stack([highest, np.negative(lowest)], dtype=np.float64)
