"""Merging to a budget: of multiply-adds, or of error. One τ serves all of the layers."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fieldlab.clustering.dendrogram import Cut
from fieldlab.clustering.settings import MergeSettings
from fieldlab.clustering.shared_tau import falling_taus, tau_for_share
from fieldlab.core.control import report
from fieldlab.data.dataset import Dataset
from fieldlab.merging.algorithms import retrained
from fieldlab.merging.merger import Merger, agglomerate, merger_for
from fieldlab.nn import metrics
from fieldlab.runs.run import AnyRun

JUDGING_SAMPLES = 6000  # twice what the refit sees
CHECKED_BELOW = 3  # the error does not rise quite steadily, so a few smaller sizes get a look too


def merge_to(
    run: AnyRun,
    data: Dataset | None,
    flops: float | None,
    within: float | None,
    settings: MergeSettings,
    layers: Sequence[int] = (),
) -> Iterator[AnyRun]:
    """By default every hidden layer shrinks, but a grown network's linear code stays."""
    network = run.network
    hidden = [i for i in range(network.depth) if network.activation_names[i] != "linear"]
    mergers = [merger_for(run, data, index, settings) for index in layers or hidden or [0]]
    if flops is not None:
        tau = tau_for_flops(mergers, flops)
    else:
        assert data and within is not None
        tau = tau_within(mergers, data, within)
    stage = replace(agglomerate([(merger, Cut(tau)) for merger in mergers]), within=within)
    yield from retrained(run, data, stage, settings.iterations)


def tau_for_flops(mergers: Sequence[Merger], share: float) -> float:
    """The highest τ that leaves at most this share of the multiply-adds."""
    network = mergers[0].network

    def share_at(tau: float) -> float:
        widths = [network.inputs, *(layer.units for layer in network.layers)]
        for merger in mergers:
            widths[merger.index + 1] = merger.tree.count(Cut(tau))
        return float(np.dot(widths[:-1], widths[1:]) / network.multiply_adds)

    return tau_for_share(falling_taus(merger.tree for merger in mergers), share_at, share)


def tau_within(mergers: Sequence[Merger], data: Dataset, percent: float) -> float:
    """The lowest τ whose merge raises the training error by at most that many percent; for a
    classifier, lowers the accuracy by at most that many points."""
    samples = data.train.subset(JUDGING_SAMPLES)
    network = mergers[0].network
    before = metrics.error(network, samples)
    scale = 1.0 if network.classifies else before
    if samples.targets is not None:  # the outputs are judged against themselves, so by their size
        scale = float(np.mean(np.sum(samples.targets**2, axis=1)))
    allowed = before + percent / 100 * scale + 1e-9

    def costs_too_much(tau: float) -> bool:
        report("Looking for the smallest network", 0, 0)
        merged = agglomerate([(merger, Cut(tau)) for merger in mergers]).network
        return metrics.error(merged, samples) > allowed

    taus = falling_taus(merger.tree for merger in mergers)
    best = bisect_left(taus, True, 1, key=costs_too_much) - 1
    below = range(best + 2, min(best + 2 + CHECKED_BELOW, len(taus)))
    return taus[max([best, *(i for i in below if not costs_too_much(taus[i]))])]
