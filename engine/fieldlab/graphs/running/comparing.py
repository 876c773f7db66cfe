"""How much worse than the original another model is."""

import math

import numpy as np

from fieldlab.core.arrays import Floats, Ints
from fieldlab.graphs.inputs import Feed, Subset
from fieldlab.graphs.running.graph import Graph
from fieldlab.nn.metrics import Worsening, output_error, points_lost, squared_length

MOST_VALUES_COMPARED = 50_000_000  # of outputs that are not class scores


class Comparison:
    """A comparison holds the original's answers on some samples, to set other models against.

    Parameters
    ----------
    labels : each sample's index among the outputs. Without them, a classifier is judged by its
        agreement with the original. Any other model is judged by its output error.
    classifies : False where outputs that look like class scores are known to be none.
    """

    def __init__(
        self, original: Graph, feed: Feed, labels: Ints | None = None, classifies: bool = True
    ) -> None:
        self._classifies = classifies and original.output.is_scores
        self._feed = feed
        if self._classifies:
            self._answers = original.classes(feed)
            self._labels = self._answers if labels is None else labels
        else:
            count = max(1, MOST_VALUES_COMPARED // math.prod(original.output.shape))
            self._feed = Subset(feed, np.arange(min(count, len(feed))))
            self._outputs = original.outputs(self._feed)
        self.samples = len(self._feed)

    def loss(self, graph: Graph) -> Worsening:
        if self._classifies:
            return points_lost(self._answers, graph.classes(self._feed), self._labels)

        def squared_gap(rows: slice, outputs: Floats) -> float:
            return squared_length(outputs - self._outputs[rows])

        return output_error(sum(graph.map_outputs(self._feed, squared_gap)), self._outputs)
