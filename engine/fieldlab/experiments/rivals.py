"""Ways to reach a smaller layer, set fairly against one another.

A network trained from scratch knows only the plain objective. So all of these retrain on that one,
as Algorithm 1 is printed, and no merged unit pays as its members did.
"""

from dataclasses import replace

import numpy as np

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.clustering.clusters import REMOVED
from fieldlab.clustering.dendrogram import Cut
from fieldlab.core.arrays import Floats, Ints
from fieldlab.data.dataset import Dataset
from fieldlab.merging.merger import Merger
from fieldlab.nn.network import Network
from fieldlab.runs.run import Run, finish
from fieldlab.runs.stage import Stage


def shrunk(
    run: Run[TrainSettings], merger: Merger, cut: Cut, way: str, data: Dataset
) -> tuple[Network | None, Stage]:
    """Reach the cut's size in one way. Return the network before retraining, and the last stage.

    A network that is trained from scratch has no such earlier network, so that is None.
    """
    from fieldlab.autoencoders.training import from_scratch_as

    size = merger.tree.count(cut)
    planned = merger.settings.iterations
    if planned is None:
        planned = run.method.retraining
    if way == "from scratch":
        in_all = run.stages[0].iterations + planned
        return None, finish(from_scratch_as(run, data, size, in_all))
    if way == "clustering":
        clusters = merger.tree.clusters(cut)
    elif way == "smallest norm":
        clusters = keep_highest(np.linalg.norm(merger.layer.weight, axis=1), size)
    else:
        luck = np.random.default_rng(run.settings.seed).random(merger.layer.units, np.float32)
        clusters = keep_highest(luck, size)
    network = merger.merged(clusters)
    start = Stage("merge", network, planned, merging=replace(merger.settings, objective="paper"))
    return network, finish(run.method.retrain(start, data))


def keep_highest(merit: Floats, count: int) -> Ints:
    """Return clusters in which the `count` best units stand alone, and the rest are removed."""
    clusters = np.full(len(merit), REMOVED)
    clusters[np.sort(np.argsort(-merit, kind="stable")[:count])] = np.arange(count)
    return clusters
