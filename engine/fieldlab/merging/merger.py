"""Merging one layer of a network: clusters become their centroids, and the next layer is mended."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fieldlab.clustering.clusters import REMOVED, by_hand, centroids, cluster_sums
from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.clustering.group import FilterGroup
from fieldlab.clustering.refit import Refit
from fieldlab.clustering.settings import MergeSettings
from fieldlab.compute.pool import product, serial_blas
from fieldlab.core.arrays import Ints, Samples
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.nn.network import Layer, Network, forward
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Merged, Stage

REFIT_SAMPLES = 3000
REFIT_SAMPLES_PER_UNIT = 4


def refit_samples(units: int) -> int:
    """Return the most samples that the refit of a layer of this size uses."""
    return max(REFIT_SAMPLES, REFIT_SAMPLES_PER_UNIT * units)


class Merger:
    """A merger merges one layer of one network. It works out once what all its merges share."""

    @serial_blas()
    def __init__(
        self,
        network: Network,
        index: int,
        samples: Samples | None,
        settings: MergeSettings,
        nonnegative: bool = False,
    ) -> None:
        if not 0 <= index < network.depth:
            raise FieldlabError(f"There is no layer {index + 1}: this network has {network.depth}.")
        self.network = network
        self.index = index
        self.layer = network.layers[index]
        self.settings = settings
        self._nonnegative = nonnegative
        self.samples = samples.subset(refit_samples(self.layer.units)) if samples else None
        activations = None
        if self.samples:
            x = forward(network.layers[:index], self.samples.rows)
            self._z = product(self.layer.weight, x.T)
            self._z += self.layer.bias[:, None]
            activations = self.layer.activate(self._z.copy()).T
        self.group = FilterGroup(self.layer.weight, activations, settings.measure)

    @property
    def tree(self) -> Tree:
        return self.group.tree

    def on(self, network: Network) -> "Merger":
        """Return the same layer, in a network whose other layers have been merged since."""
        if network is self.network:
            return self
        return Merger(network, self.index, self.samples, self.settings, self._nonnegative)

    @serial_blas()
    def merged(self, clusters: Ints, rule: str | None = None) -> Network:
        """Return the network with each cluster replaced by its centroid (Algorithm 1, line 14)."""
        if np.array_equal(clusters, np.arange(self.layer.units)):
            return self.network
        layers = list(self.network.layers)
        weight = centroids(self.layer.weight, clusters)
        bias = centroids(self.layer.bias, clusters)
        layers[self.index] = Layer(weight, bias, self.layer.activation)
        after = self.index + 1
        if after < len(layers):  # one layer of another's network has none after it
            layers[after] = self._mended(layers[after], clusters, rule or self.settings.outgoing)
        return replace(self.network, layers=tuple(layers))

    def _mended(self, following: Layer, clusters: Ints, rule: str) -> Layer:
        if rule == "refit":
            weight, bias = self._refit.outgoing(clusters, following.bias)
            return Layer(weight, bias, following.activation)
        combine = centroids if rule == "mean" else cluster_sums
        return replace(following, weight=combine(following.weight.T, clusters).T)

    @cached_property
    def _refit(self) -> Refit:
        if self.group.activations is None:
            raise FieldlabError(
                "The refit needs data. Give the run its data, or set the outgoing weights to sum."
            )
        weight = self.network.layers[self.index + 1].weight
        order = self.tree.by_first_join[::-1]
        ridge = self.settings.ridge
        return Refit(self._z, self.layer.activate, weight, order, ridge, self._nonnegative)


def merger_for(run: AnyRun, data: Dataset | None, index: int, settings: MergeSettings) -> Merger:
    samples = data.train if data else None
    return Merger(run.network, index, samples, settings, run.method.nonnegative)


def paying_as_members(run: AnyRun, stage: Stage) -> Stage:
    """Return the stage, set to charge each merged unit the penalties that its members paid.

    Duplicates share their outgoing weights, so they pay less decay than their centroid would, and
    retraining would shrink it. The paper's objective leaves this out.
    """
    assert stage.merging
    if not run.method.can_carry_on or stage.merging.objective == "paper":
        return stage
    units = stage.merged[0].units
    before = run.stages[-1].members
    counts = np.ones(len(units)) if before is None else before
    members = np.bincount(units[units != REMOVED], counts[units != REMOVED]).astype(np.intp)
    return replace(stage, members=members) if members.max() > 1 else stage


def merge_picked(merger: Merger, join: Sequence[int], drop: Sequence[int], outgoing: str) -> Stage:
    """Make one of the units `join`, and do without the units `drop`."""
    units = by_hand(merger.layer.units, join, drop)
    record = Merged(merger.index, units)
    settings = replace(merger.settings, outgoing=outgoing)
    return Stage("merge", merger.merged(units, outgoing), merged=(record,), merging=settings)


def agglomerate(cuts: Sequence[tuple[Merger, Cut]]) -> Stage:
    """Merge layers of one network, each clustered as it stands now (AGGLOMCLUSTERING)."""
    network = cuts[0][0].network
    records = []
    for merger, cut in sorted(cuts, key=lambda pair: pair[0].index):
        units = merger.tree.clusters(cut)
        if merger.tree.count(cut) < merger.tree.units:
            network = merger.on(network).merged(units)
        records.append(Merged(merger.index, units, cut, merger.tree.tau(cut)))
    return Stage("merge", network, merged=tuple(records), merging=cuts[0][0].settings)
