"""The merging paper's Algorithms 1 and 2, on any run that has a network."""

from collections.abc import Generator, Iterator
from dataclasses import replace

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.merging.merger import agglomerate, merger_for, paying_as_members
from fieldlab.merging.scan import Scan
from fieldlab.nn import metrics
from fieldlab.nn.network import Network
from fieldlab.runs.run import AnyRun, finish, watched
from fieldlab.runs.stage import Stage

# Algorithm 2 may stop only once its error is this close to the uncut network's. Further off, a
# small gain only means that this step of τ happened to free few filters.
NEAR_UNCUT = 1.05
# Half of the 1% that is promised, because the test samples move a little differently.
ALLOWED_RISE = 0.005


def offline_feature_extraction(
    data: Dataset, settings: TrainSettings, tau: float, merging: MergeSettings | None = None
) -> Iterator[AnyRun]:
    """Pretrain an autoencoder, merge its filters and retrain it, as Algorithm 1 is printed.

    Parameters
    ----------
    data : Dataset
        The samples to train on.
    settings : TrainSettings
        How to pretrain.
    tau : float
        Clusters whose mean similarity is above this, from −1 to 1, are merged.
    merging : MergeSettings, optional
        How to merge and retrain.

    Yields
    ------
    Run
        The run after each iteration of the pretraining, and then of the retraining.
    """
    from fieldlab.autoencoders.training import train

    cut = Cut(tau)
    merging = replace(merging or MergeSettings(), objective="paper")
    run = yield from watched(train(data, settings))  # TRAIN_AE
    merger = merger_for(run, data, 0, merging)  # the filters, and their similarities
    merged = agglomerate([(merger, cut)])  # AGGLOMCLUSTERING
    yield from retrained(run, data, merged, merging.iterations)  # TRAIN_AE, from the centroids


def choose_tau(scan: Scan, tolerance: float) -> Generator[AnyRun, None, float]:
    """Raise τ for as long as that lowers the error, and return the last that did (Algorithm 2)."""
    chosen = scan.taus[0]
    previous = yield from scan.error_at(chosen)
    for tau in scan.taus[1:]:
        error = yield from scan.error_at(tau)  # cut the pretrained filters, and retrain briefly
        if stops_paying(previous, error, scan.uncut_error, tolerance):
            break
        chosen = tau
        previous = error
    return chosen


def stops_paying(previous: float, error: float, uncut: float, tolerance: float) -> bool:
    """Return whether the error has stopped falling (Algorithm 2, line 10, with a tolerance)."""
    return previous <= NEAR_UNCUT * uncut and error >= previous * (1 - tolerance)


def merge(run: AnyRun, data: Dataset, cut: Cut, settings: MergeSettings) -> Iterator[AnyRun]:
    """Merge the first layer of a trained run, and yield the run as it retrains."""
    merged = agglomerate([(merger_for(run, data, 0, settings), cut)])
    yield from retrained(run, data, merged, settings.iterations)


def auto_merge(
    run: AnyRun, data: Dataset, settings: MergeSettings | None = None, layer: int = 0
) -> Iterator[AnyRun]:
    """Yield the run after each τ that Algorithm 2 tries, and then as its choice retrains."""
    settings = settings or MergeSettings()
    scan = Scan(run, data, merger_for(run, data, layer, settings))
    yield scan.run
    tau = yield from choose_tau(scan, settings.scan_tolerance)
    yield from retrained(
        scan.run, data, scan.stage_at(tau), scan.final_iterations, scan.merged(tau).network
    )


def retrained(
    run: AnyRun,
    data: Dataset | None,
    stage: Stage,
    iterations: int | None,
    previewed: Network | None = None,
) -> Iterator[AnyRun]:
    """Yield the run with this merge added, as it trains on in the run's own way.

    `previewed` is the network that the merge gave at once, if the stage's has trained since.
    """
    stage = paying_as_members(run, stage)
    stage = replace(stage, planned=run.method.retraining if iterations is None else iterations)
    if stage.planned and data is None:
        raise FieldlabError("A network can be retrained only with its data.")
    run = replace(
        run,
        scan=run.scan if stage.scanned else (),
        scanning=False,
        rival=run.rival if run.growth else None,
        as_printed=(),
    )
    for now in run.method.retrain(stage, data) if data else [stage]:
        if now.scores and data:
            now = _no_worse(now, previewed or stage.network, run, data)
        yield run.working_on(now, "Retraining" if stage.planned else "")


def _no_worse(stage: Stage, previewed: Network, run: AnyRun, data: Dataset) -> Stage:
    """Return the stage, or the previewed network if retraining raised the training error.

    Retraining lowers the objective, and that can cost some error.
    """
    assert stage.merging and stage.scores
    if not stage.iterations or stage.merging.objective == "paper":
        return stage
    promised = metrics.error(previewed, data.train)
    allowed = promised + ALLOWED_RISE * (1 if previewed.classifies else promised)
    if stage.scores.train_error <= allowed:
        return stage
    kept = replace(stage, network=previewed, planned=0, history=(), inherited=0, scores=None)
    return replace(finish(run.method.retrain(kept, data)), planned=stage.planned, reverted=True)
