"""The smallest model that is still good enough."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fieldlab.core.arrays import Floats, Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.editing.choosing import rank_channels
from fieldlab.graphs.editing.shrinking import Rule, Shrunk, shrink
from fieldlab.graphs.inputs import Feed, Subset
from fieldlab.graphs.running.graph import Graph

Measure = Literal["accuracy", "agreement", "output error"]
HELD_OUT_SHARE = 0.3
MOST_HELD_OUT = 2000
MOST_VALUES_COMPARED = 50_000_000  # of outputs that are not class scores
LEAST_SAMPLES = 20
TRIALS = 6  # each halves the range of multiply-adds that is left
FINEST_STEP = 0.001
# A size must pass by this many standard errors, or the search would pick whichever had luck.
MARGIN = 1.645


@dataclass(frozen=True)
class Trial:
    tau: float
    share: float  # of the original's multiply-adds
    loss: float  # points of accuracy or of agreement, or percent of output error


@dataclass(frozen=True, eq=False)
class Search:
    shrunk: Shrunk  # the original itself, if nothing smaller was good enough
    best: Trial
    trials: tuple[Trial, ...]
    measure: Measure
    held_out: int  # samples that the losses were measured on


class Judge:
    """Says how much worse than the original a model is, on some samples.

    Parameters
    ----------
    labels : each sample's index among the outputs. Without them, a classifier is judged by its
        agreement with the original, and any other model by its output error: the root of the
        squared difference from the original's outputs, as a percentage of their own.
    classifies : False where outputs that look like class scores are known to be none.
    """

    def __init__(
        self, original: Graph, feed: Feed, labels: Ints | None = None, classifies: bool = True
    ) -> None:
        self.measure: Measure = "accuracy"
        self._feed = feed
        if not (classifies and original.output.is_scores):
            self.measure = "output error"
        elif labels is None:
            self.measure = "agreement"
        if self.measure == "output error":
            count = max(1, MOST_VALUES_COMPARED // math.prod(original.output.shape))
            self._feed = Subset(feed, np.arange(min(count, len(feed))))
            self._outputs = original.outputs(self._feed)
        else:
            answers = original.classes(feed)
            self._right = answers if labels is None else labels
            self._hits = answers == self._right
        self.samples = len(self._feed)

    def loss(self, graph: Graph) -> tuple[float, float]:
        """The loss, and its standard error where it is a count of answers."""
        if self.measure != "output error":
            hits = graph.classes(self._feed) == self._right
            lost = int(np.count_nonzero(self._hits & ~hits))
            gained = int(np.count_nonzero(hits & ~self._hits))
            point = 100 / self.samples
            return point * (lost - gained), point * math.sqrt(lost + gained)

        def squared_gap(rows: slice, outputs: Floats) -> float:
            return float(np.square(outputs - self._outputs[rows], dtype=np.float64).sum())

        gap = sum(graph.map_outputs(self._feed, squared_gap))
        size = float(np.square(self._outputs).sum(dtype=np.float64))
        return 100 * math.sqrt(gap / (size or 1)), 0.0


def smallest_within(
    graph: Graph,
    feed: Feed,
    labels: Ints | None,
    points: float,
    rule: Rule = "chosen",
    classifies: bool = True,
) -> Search:
    """The smallest model, of those that a bisection tries, that clearly loses at most `points`.

    Parameters
    ----------
    feed, labels : training samples. Some are held out from the refit, for a `Judge`.
    """
    if not points >= 0:
        raise FieldlabError(f"The loss to allow must be 0 or more, not {points:g}.")
    if len(feed) < LEAST_SAMPLES:
        raise FieldlabError(
            f"Judging the loss needs at least {LEAST_SAMPLES} training samples, and there are "
            f"{len(feed)}. Give more, or choose the size by τ or by the multiply-adds."
        )
    graph = graph.for_feed(feed)
    order = np.random.default_rng(0).permutation(len(feed))
    held_out, rest = np.split(order, [min(round(HELD_OUT_SHARE * len(feed)), MOST_HELD_OUT)])
    held_labels = None if labels is None else labels[held_out]
    judge = Judge(graph, Subset(feed, held_out), held_labels, classifies)
    fitting = Subset(feed, rest)
    rankings = rank_channels(graph, fitting) if rule == "chosen" else None
    structure = graph.structure

    # Every τ's share of the work is known at once, so bisect the shares and not τ itself.
    share_at = structure.share_at
    best = Trial(tau=1, share=1, loss=0)
    shrunk = shrink(graph, fitting, {}, rule, rankings)
    too_small = share_at(-1) if structure.groups else 1
    trials: dict[float, Trial] = {}  # by the share that was asked for
    while len(trials) < TRIALS and best.share - too_small > FINEST_STEP:
        middle = (too_small + best.share) / 2
        tau = structure.tau_for(middle)
        if share_at(tau) not in trials:  # sizes come in steps, so two shares may give one model
            candidate = shrink(graph, fitting, structure.sizes_at(tau), rule, rankings)
            share = candidate.graph.multiply_adds / graph.multiply_adds
            loss, doubt = judge.loss(candidate.graph)
            trial = Trial(tau, share, loss)
            trials[share_at(tau)] = trial
            if loss + MARGIN * doubt <= points and share < best.share:
                best = trial
                shrunk = candidate
                continue
        too_small = middle
    return Search(shrunk, best, tuple(trials.values()), judge.measure, judge.samples)
