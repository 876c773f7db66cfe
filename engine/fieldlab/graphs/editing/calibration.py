"""The samples that a model is measured and refitted on."""

import math

import numpy as np

from fieldlab.core.arrays import Array, Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.inputs import Feed
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.running.graph import Graph

MOST_PICTURES = 1024  # however long the feed is
MOST_ROWS = 8192  # for a table, whose rows are small and give one equation each
LEAST_PICTURES = 200  # fewer are filled up with views
MOST_VIEWS_OF_A_PICTURE = 16
MOST_WORK_ON_VIEWS = 4e11  # multiply-adds; large pictures have places enough
LARGEST_SHIFT = 1 / 8  # of a picture's side
LARGEST_ACTIVATION = 1e14  # sums of the squares of larger ones would overflow


class Calibration:
    """A calibration set gives equal batches in a fixed random order, so the first are a fair draw.

    A deep layer has few places in a picture and many weights, so a handful of pictures would be
    learnt by heart. Mirrored and shifted views then follow the pictures. They need not keep
    a picture's class, because the target is always what the original model makes of them.
    """

    def __init__(self, graph: Graph, feed: Feed) -> None:
        if len(feed) == 0:
            raise FieldlabError("There are no samples to measure the model on.")
        self.graph = graph
        self._feed = feed
        views = min(len(feed), MOST_ROWS)
        if graph.input.layout != "flat":
            affordable = int(MOST_WORK_ON_VIEWS / max(graph.multiply_adds, 1))
            filled = min(MOST_VIEWS_OF_A_PICTURE * len(feed), LEAST_PICTURES, affordable)
            views = min(max(len(feed), filled), MOST_PICTURES)
        self._order = np.random.default_rng(0).permutation(len(feed))[:views]
        self.batch_size = graph.fixed_batch or min(graph.batch_size, views)
        self.batches = math.ceil(views / self.batch_size)

    def batch(self, number: int) -> dict[str, Array]:
        """Return one batch, as the model takes it."""
        views = number * self.batch_size + np.arange(self.batch_size)
        rounds, places = np.divmod(views, len(self._order))
        samples = np.array(self._feed[self._order[places]], np.float32)
        self.graph.input.check(samples.shape[1:])
        if not np.isfinite(samples).all():
            raise FieldlabError("Some samples hold values that are not numbers.")
        if self.graph.input.layout != "flat":
            for row in np.flatnonzero(rounds):
                samples[row] = self._view(samples[row], int(rounds[row]), int(views[row]))
        return self.graph.input.prepare(samples, None)

    def _view(self, picture: Floats, turn: int, seed: int) -> Floats:
        down, across = (1, 2) if self.graph.input.layout == "channels first" else (0, 1)
        random = np.random.default_rng(seed)
        for axis in (down, across):
            side = picture.shape[axis]
            reach = int(LARGEST_SHIFT * side)
            source = np.abs(np.arange(side) + random.integers(-reach, reach + 1))
            source = np.minimum(source, 2 * (side - 1) - source)  # reflected at the edges
            picture = picture.take(source, axis)
        return np.flip(picture, across) if turn % 2 else picture


def require_sane(activations: Array, layer: WeightedLayer) -> None:
    """Refuse what overflowed, as half precision does on pixels that are scaled wrongly."""
    limit = np.float64(LARGEST_ACTIVATION)
    if not (-limit < activations.min() and activations.max() < limit):
        raise FieldlabError(
            f"The activations at {layer.name} overflow on these samples. Check their scale."
        )
