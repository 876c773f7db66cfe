"""The merging paper's Algorithms 1 and 2, on any run that has a network."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fieldlab.autoencoders import training
from fieldlab.autoencoders.settings import SparseSettings, TrainSettings
from fieldlab.classifiers import finetuning
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.core.errors import FieldlabError
from fieldlab.core.settings import Settings
from fieldlab.data.dataset import Dataset
from fieldlab.growth.finetuning import fit_autoencoder
from fieldlab.growth.settings import GrowSettings
from fieldlab.merging.merger import agglomerate, by_hand, merger_for
from fieldlab.nn import metrics
from fieldlab.runs.run import AnyRun, Run, ScanPoint, finish
from fieldlab.runs.stage import Merged, Stage
from fieldlab.runs.trainer import measured

SCAN_SAMPLES = 5000
# Algorithm 2 may stop only once its error is this close to the uncut network's. Further off, a
# small gain only means that this step of τ happened to free few filters.
NEAR_UNCUT = 1.05


def offline_feature_extraction(
    data: Dataset, settings: TrainSettings, tau: float, merging: MergeSettings | None = None
) -> Iterator[AnyRun]:
    """Algorithm 1: pretrain, merge at τ, retrain."""
    cut = Cut(tau)
    for run in training.train(data, settings):
        yield run
    yield from merge(run, data, cut, merging)


def merge(
    run: AnyRun,
    data: Dataset | None,
    cuts: Cut | Mapping[int, Cut],
    settings: MergeSettings | None = None,
) -> Iterator[AnyRun]:
    """Algorithm 1, lines 7 and 8. `cuts` is for the first layer, or for layers counted from 0."""
    settings = settings or MergeSettings()
    by_layer = {0: cuts} if isinstance(cuts, Cut) else cuts
    mergers = [merger_for(run, data, index, settings) for index in by_layer]
    stage = agglomerate([(merger, by_layer[merger.index]) for merger in mergers])
    yield from _commit(run, data, stage, settings.iterations)


def merge_by_hand(
    run: AnyRun,
    data: Dataset | None,
    join: Sequence[int] = (),
    drop: Sequence[int] = (),
    settings: MergeSettings | None = None,
    layer: int = 0,
) -> Iterator[AnyRun]:
    """Make one of the units `join`, and do without the units `drop`."""
    merger = merger_for(run, data, layer, settings or MergeSettings())
    units = by_hand(merger.layer.units, join, drop)
    stage = Stage(
        "merge", merger.merged(units), merged=(Merged(layer, units),), merging=merger.settings
    )
    yield from _commit(run, data, stage, merger.settings.iterations)


def _commit(
    run: AnyRun, data: Dataset | None, stage: Stage, iterations: int | None
) -> Iterator[AnyRun]:
    planned = _usual_retraining(run.settings) if iterations is None else iterations
    run = replace(
        run, scan=run.scan if stage.scanned else (), rival=run.rival if run.growth else None
    )
    for now in retrain(run.settings, replace(stage, planned=planned), data):
        yield run.working_on(now, "Retraining" if planned else "")


def auto_merge(
    run: AnyRun, data: Dataset, settings: MergeSettings | None = None, layer: int = 0
) -> Iterator[AnyRun]:
    """Algorithm 2: raise τ while that pays, merge at the last τ that did, and retrain."""
    settings = settings or MergeSettings()
    merger = merger_for(run, data, layer, settings)
    literal = isinstance(run.settings, SparseSettings) and not run.settings.fast
    trial_data = data if literal else data.with_training_subset(SCAN_SAMPLES)
    brief = settings.scan_iterations
    if brief is None:
        brief = 50 if literal else min(10, _usual_retraining(run.settings) // 2)

    def attempt(tau: float) -> tuple[Stage, ScanPoint]:
        stage = replace(agglomerate([(merger, Cut(tau))]), planned=brief)
        stage = finish(retrain(run.settings, stage, trial_data))
        error = metrics.error(stage.network, trial_data.train)
        test_error = metrics.error(stage.network, data.probe) if len(data.test) else None
        return stage, ScanPoint(tau, stage.network.sizes[layer], error, test_error)

    taus = distinct_taus(lambda tau: merger.tree.count(Cut(tau)), settings)
    run = replace(run, scan=(), activity="Scanning τ", progress=(0, len(taus)))
    yield run
    _, uncut = attempt(1.0)
    best: tuple[Stage, ScanPoint] | None = None
    for number, tau in enumerate(taus, 1):
        stage, point = attempt(tau)
        run = replace(run, scan=(*run.scan, point), progress=(number, len(taus)))
        yield run
        if best and stops_paying(best[1].error, point.error, uncut.error, settings.scan_tolerance):
            break
        best = stage, point

    assert best is not None
    planned = 150 if settings.iterations is None and literal else settings.iterations
    chosen = agglomerate([(merger, Cut(best[1].tau))]) if planned == 0 else best[0]
    chosen = replace(chosen, inherited=chosen.iterations, history=(), scores=None, scanned=True)
    yield from _commit(run, data, chosen, planned)


def stops_paying(previous: float, error: float, uncut: float, tolerance: float) -> bool:
    """Line 10, with a tolerance."""
    return previous <= NEAR_UNCUT * uncut and error >= previous * (1 - tolerance)


def distinct_taus(count_at: Callable[[float], int], settings: MergeSettings) -> list[float]:
    """The scan's values of τ, less those that cut as the one before does."""
    steps = np.arange(settings.scan_start, 1 - 1e-9, settings.scan_step)
    first_with_count: dict[int, float] = {}
    for tau in [*np.round(steps, 6).tolist(), 1.0]:
        first_with_count.setdefault(count_at(tau), tau)
    return list(first_with_count.values())


def retrain(settings: Settings, stage: Stage, data: Dataset | None) -> Iterator[Stage]:
    """Go on training the stage's network in the way that its run was trained."""
    if data is None or not isinstance(settings, SparseSettings | GrowSettings):
        if stage.planned:
            raise FieldlabError("Only a network trained here, with its data, can be retrained.")
        return iter([measured(stage, data) if data else stage])
    if isinstance(settings, GrowSettings):
        return fit_autoencoder(stage, data, settings.seed)
    if not isinstance(settings, ClassifySettings):
        return training.fit(stage, data, settings)
    if not stage.network.classifies:
        raise FieldlabError("This classifier was stopped before it had a softmax. Train it again.")
    return finetuning.fit_classifier(stage, data, settings)


def scored(run: AnyRun, data: Dataset) -> AnyRun:
    """A run that was stopped part-way, with scores for the network that it had reached."""
    if not run.stages or run.stages[-1].scores:
        return run
    last = run.stages[-1]
    if isinstance(run.settings, ClassifySettings) and not last.network.classifies:
        return run
    scores = finish(retrain(run.settings, replace(last, planned=0), data)).scores
    return replace(run, stages=(*run.stages[:-1], replace(last, scores=scores)))


def _usual_retraining(settings: Settings) -> int:
    if isinstance(settings, GrowSettings):
        return settings.finetune_epochs
    if isinstance(settings, ClassifySettings):
        return settings.planned_finetuning // 2
    return settings.retraining_iterations if isinstance(settings, SparseSettings) else 0


def rival(run: Run[TrainSettings], data: Dataset) -> Iterator[AnyRun]:
    """A network of the run's present size, from scratch, for as many iterations in all."""
    iterations = sum(stage.iterations + stage.inherited for stage in run.stages)
    settings = replace(run.settings, hidden=run.network.sizes[0], iterations=iterations)
    for stage in training.from_scratch(data, settings):
        yield run.rivalled_by(stage, "Training the rival")


def carry_on(
    run: Run[TrainSettings],
    data: Dataset,
    changes: Mapping[str, Any],
    iterations: int | None = None,
) -> Iterator[AnyRun]:
    """Train on, with some of `LIVE_SETTINGS` changed. The run keeps what they were."""
    before = {name: getattr(run.settings, name) for name in changes}
    run = replace(run, settings=replace(run.settings, **changes), scan=(), rival=None)
    if iterations is None:
        last = run.stages[-1]
        iterations = max(last.planned - last.iterations, run.settings.retraining_iterations)
    start = Stage("change", run.network, iterations, changed_from=before)
    for stage in training.fit(start, data, run.settings):
        yield run.working_on(stage, "Training")
