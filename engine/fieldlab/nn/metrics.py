"""How good a network is: error, sparsity, dead units and kept distances."""

import time

import numpy as np

from fieldlab.compute.pool import collect, row_blocks, serial_blas
from fieldlab.core.arrays import Array, Floats, Samples, as_floats
from fieldlab.core.control import checkpoint
from fieldlab.nn.dead_units import constant_rows
from fieldlab.nn.network import Network, forward_all

DISTANCE_SAMPLES = 2000


def error_of(outputs: Floats, network: Network, samples: Samples) -> float:
    """Squared error summed over an image and averaged over images; or a classifier's mistakes."""
    if network.classifies:
        return float(np.mean(outputs.argmax(axis=1) != samples.labels))
    miss = outputs - (as_floats(samples.rows) if samples.targets is None else samples.targets)
    return float(np.einsum("ij,ij->i", miss, miss).mean(dtype=np.float64))


def error(network: Network, samples: Samples) -> float:
    """`error_of` on any number of samples, across the cores."""

    def total(block: slice) -> float:
        part = samples[block]
        return len(part) * error_of(network.outputs(part.rows), network, part)

    return sum(collect(total, row_blocks(len(samples), network.parameters))) / len(samples)


def distance_correlation(network: Network, samples: Samples) -> float | None:
    """Pearson's r between the Euclidean distances of inputs and of their codes (growth, 3.2.2)."""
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
    """A warning, if a trained classifier is hardly better than guessing."""
    chance = 1 / classes
    if accuracy > chance + 0.25 * (1 - chance):
        return []
    return [
        f"The accuracy is {accuracy:.1%}, where guessing gives {chance:.1%}. The data may not be "
        "going in as the network expects: check --mean, --std, --bgr, --scale and --classes."
    ]


def confusion(predicted: Array, labels: Array, classes: int) -> Array:
    """Counts, with a row for each true class and a column for each answer."""
    return np.bincount(labels * classes + predicted, minlength=classes**2).reshape(classes, classes)


@serial_blas()
def usage_seconds(network: Network, samples: Samples) -> float:
    """Processor time for one core to classify `samples`: the best of three."""

    def once() -> float:
        start = time.thread_time()
        for block in row_blocks(len(samples), 0):
            checkpoint()
            network.outputs(samples.rows[block]).argmax(axis=1)
        return time.thread_time() - start

    return min(once() for _ in range(3))
