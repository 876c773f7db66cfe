"""A finished network's scores. This needs no gradient, and so no kernels."""

from dataclasses import replace

import numpy as np

from fieldlab.data.dataset import Dataset
from fieldlab.nn import metrics
from fieldlab.nn.dead_units import dead_units
from fieldlab.nn.network import Network, forward_all
from fieldlab.nn.yardsticks import mean_error
from fieldlab.runs.run import AnyRun, finish
from fieldlab.runs.stage import Scores, Stage

DEAD_UNIT_SAMPLES = 2000


def measured(stage: Stage, data: Dataset) -> Stage:
    """Return the stage with its scores, for a network that has no objective here."""
    return replace(
        stage, scores=scores_of(stage.network, data, metrics.error(stage.network, data.train))
    )


def scores_of(
    network: Network,
    data: Dataset,
    error: float,
    objective: float | None = None,
    sparsity: float = 0.0,
) -> Scores:
    h = data.train.subset(DEAD_UNIT_SAMPLES).rows
    dead = 0
    for layer in network.encoder:
        h = forward_all([layer], h)
        dead += int(np.count_nonzero(dead_units(layer.weight, h)))
    test_error = metrics.error(network, data.test) if len(data.test) else None
    if not network.reconstructs:
        return Scores(objective, error, test_error, sparsity, dead)
    kept = metrics.distance_correlation(network, data.probe)
    variance = mean_error(data.train, data.probe)
    explained = 1 - metrics.error(network, data.probe) / variance if variance > 0 else None
    return Scores(objective, error, test_error, sparsity, dead, kept, explained)


def scored(run: AnyRun, data: Dataset) -> AnyRun:
    """Return a run that was stopped part-way with scores for the network that it had reached."""
    if not run.stages or run.stages[-1].scores or not run.method.can_score(run.stages[-1]):
        return run
    last = run.stages[-1]
    scores = finish(run.method.retrain(replace(last, planned=0), data)).scores
    return replace(run, stages=(*run.stages[:-1], replace(last, scores=scores)))
