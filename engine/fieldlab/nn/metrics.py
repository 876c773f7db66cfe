"""How good a network is: error, sparsity, dead units and kept distances."""

import math
import time
from typing import NamedTuple

import numpy as np

from fieldlab.compute.pool import collect, row_blocks, serial_blas
from fieldlab.core.arrays import Array, Floats, Samples, as_floats
from fieldlab.core.control import checkpoint
from fieldlab.nn.dead_units import constant_rows
from fieldlab.nn.network import Network, forward_all

DISTANCE_SAMPLES = 2000


def error_of(outputs: Floats, network: Network, samples: Samples) -> float:
    """Return a sample's mean summed squared error, or a classifier's share of mistakes."""
    if network.classifies:
        return float(np.mean(outputs.argmax(axis=1) != samples.labels))
    miss = outputs - (as_floats(samples.rows) if samples.targets is None else samples.targets)
    return float(np.einsum("ij,ij->i", miss, miss).mean(dtype=np.float64))


def error(network: Network, samples: Samples) -> float:
    """Return `error_of` for any number of samples, using all of the cores."""

    def total(block: slice) -> float:
        part = samples[block]
        return len(part) * error_of(network.outputs(part.rows), network, part)

    return sum(collect(total, row_blocks(len(samples), network.parameters))) / len(samples)


class Worsening(NamedTuple):
    """This is how much worse a network has become: in points for a classifier, else in percent."""

    amount: float
    standard_error: float = 0.0  # known only where the amount is a count of answers


def worsening(before: Floats, after: Floats, network: Network, samples: Samples) -> Worsening:
    """Return how much worse a network's outputs for these samples have become."""
    if network.classifies:
        assert samples.labels is not None
        return points_lost(before.argmax(axis=1), after.argmax(axis=1), samples.labels)
    if samples.targets is not None:  # the outputs have only themselves to be judged against
        return output_error(squared_length(after - before), before)
    old = error_of(before, network, samples)
    return Worsening(100 * (error_of(after, network, samples) - old) / max(old, 1e-9))


def points_lost(before: Array, after: Array, labels: Array) -> Worsening:
    """Return the points of accuracy lost between two sets of answers for the same samples."""
    lost = int(np.count_nonzero((before == labels) & (after != labels)))
    gained = int(np.count_nonzero((before != labels) & (after == labels)))
    point = 100 / len(labels)
    return Worsening(point * (lost - gained), point * math.sqrt(lost + gained))


def output_error(squared_gap: float, outputs: Floats) -> Worsening:
    """Return the length of a change to the outputs, in percent of their own length."""
    return Worsening(100 * math.sqrt(squared_gap / (squared_length(outputs) or 1)))


def squared_length(values: Floats) -> float:
    return float(np.square(values, dtype=np.float64).sum())


def distance_correlation(network: Network, samples: Samples) -> float | None:
    """Return Pearson's r between the distances of inputs and of their codes (growth, 3.2.2)."""
    rows = samples.subset(DISTANCE_SAMPLES).rows
    pairs = np.triu_indices(len(rows), 1)
    distances = [
        np.sqrt(squared_distances(points)[pairs])
        for points in (as_floats(rows), forward_all(network.encoder, rows))
    ]
    if len(rows) < 3 or constant_rows(np.array(distances)).any():
        return None
    return float(np.corrcoef(distances)[0, 1])


def squared_distances(points: Floats) -> Floats:
    centred = points - points.mean(axis=0)
    gram = centred @ centred.T
    return np.asarray(np.maximum(gram.diagonal() + gram.diagonal()[:, None] - 2 * gram, 0))


def near_chance(accuracy: float, classes: int) -> list[str]:
    """Return a warning if a trained classifier is hardly better than guessing."""
    chance = 1 / classes
    if accuracy > chance + 0.25 * (1 - chance):
        return []
    return [
        f"The accuracy is {accuracy:.1%}, where guessing gives {chance:.1%}. The data may not be "
        "going in as the network expects: check --mean, --std, --bgr, --scale and --classes."
    ]


def confusion(predicted: Array, labels: Array, classes: int) -> Array:
    """Return the confusion matrix, with a row for each true class and a column for each answer."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


@serial_blas()
def usage_seconds(network: Network, samples: Samples) -> float:
    """Return the processor time for one core to classify `samples`, as the best of three."""

    def once() -> float:
        start = time.thread_time()
        for block in row_blocks(len(samples), 0):
            checkpoint()
            network.outputs(samples.rows[block]).argmax(axis=1)
        return time.thread_time() - start

    return min(once() for _ in range(3))
