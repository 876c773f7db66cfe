"""The trials behind Algorithm 2: how long each trains, on how much, and their record."""

from collections.abc import Callable, Generator
from dataclasses import replace
from functools import cached_property

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.data.dataset import Dataset
from fieldlab.merging.merger import Merger, agglomerate, paying_as_members
from fieldlab.nn import metrics
from fieldlab.runs.run import AnyRun, ScanPoint, finish
from fieldlab.runs.stage import Stage

FAST_SAMPLES = 5000
FAST_SCAN_ITERATIONS = 10
PAPER_SCAN_ITERATIONS = 50
PAPER_FINAL_ITERATIONS = 150


class Scan:
    def __init__(self, run: AnyRun, data: Dataset, merger: Merger) -> None:
        settings = merger.settings
        self._merger = merger
        self._data = data
        self._tried: dict[float, Stage] = {}
        self.taus = distinct_taus(lambda tau: merger.tree.count(Cut(tau)), settings)
        self.run = replace(
            run, scan=(), scanning=True, activity="Scanning τ", progress=(0, len(self.taus))
        )
        self.final_iterations = settings.iterations
        if run.method.is_literal:
            self._trial_data = data
            usual = PAPER_SCAN_ITERATIONS
            if settings.iterations is None:
                self.final_iterations = PAPER_FINAL_ITERATIONS
        else:
            self._trial_data = data.with_training_subset(FAST_SAMPLES)
            usual = min(FAST_SCAN_ITERATIONS, run.method.retraining // 2)
        # Only the training error decides, so the trials need not follow the test error as they go.
        self._trial_data = replace(self._trial_data, test=data.test[:1] or data.train[:1])
        self._iterations = usual if settings.scan_iterations is None else settings.scan_iterations

    @cached_property
    def uncut_error(self) -> float:
        return _training_error(self._try(1.0))

    def error_at(self, tau: float) -> Generator[AnyRun, None, float]:
        """Return the training error after a brief retraining, and yield the run with that point."""
        stage = self._try(tau)
        self._tried = {**dict(list(self._tried.items())[-1:]), tau: stage}  # one of these wins
        error = _training_error(stage)
        data = self._data
        test_error = metrics.error(stage.network, data.probe) if len(data.test) else None
        point = ScanPoint(tau, stage.network.sizes[self._merger.index], error, test_error)
        scan = (*self.run.scan, point)
        self.run = replace(self.run, scan=scan, progress=(len(scan), len(self.taus)))
        yield self.run
        return error

    def stage_at(self, tau: float) -> Stage:
        """Return the stage to go on from. With no retraining wanted, the scan's is dropped too."""
        stage = self.merged(tau) if self.final_iterations == 0 else self._tried[tau]
        return replace(stage, inherited=stage.iterations, history=(), scores=None, scanned=True)

    def merged(self, tau: float) -> Stage:
        return paying_as_members(self.run, agglomerate([(self._merger, Cut(tau))]))

    def _try(self, tau: float) -> Stage:
        stage = replace(self.merged(tau), planned=self._iterations)
        return finish(self.run.method.retrain(stage, self._trial_data))


def _training_error(stage: Stage) -> float:
    assert stage.scores
    return stage.scores.train_error


def distinct_taus(count_at: Callable[[float], int], settings: MergeSettings) -> list[float]:
    """Return the scan's values of τ, less those that cut as the one before does."""
    steps = np.arange(settings.scan_start, 1 - 1e-9, settings.scan_step)
    first_with_count: dict[int, float] = {}
    for tau in [*np.round(steps, 6).tolist(), 1.0]:
        first_with_count.setdefault(count_at(tau), tau)
    return list(first_with_count.values())
