"""The one merge: clusters become their centroids, and the next layer is mended."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from fieldlab.autoencoders.settings import SparseSettings
from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.clustering.settings import MergeSettings
from fieldlab.clustering.similarity import similarities
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import Array, Doubles, Floats, Ints, Mask, Samples
from fieldlab.core.control import checkpoint
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.nn.metrics import dead_units
from fieldlab.nn.network import Layer, Network, forward
from fieldlab.runs.run import AnyRun
from fieldlab.runs.stage import Merged, Stage

REMOVED = -1  # in place of a cluster: the unit is dropped
REFIT_SAMPLES, REFIT_SAMPLES_PER_UNIT = 3000, 4
CONSTRAINED_STEPS = 12


def by_hand(units: int, join: Sequence[int] = (), drop: Sequence[int] = ()) -> Ints:
    """The clusters in which the units `join` are one, and the units `drop` are gone."""
    if not all(0 <= unit < units for unit in (*join, *drop)):
        raise FieldlabError(f"The filters of this layer are numbered from 1 to {units}.")
    owner = np.arange(units)
    owner[list(join)] = min(join, default=0)
    owner[list(drop)] = REMOVED
    kept = np.unique(owner[owner != REMOVED])
    if not len(kept):
        raise FieldlabError("At least one filter must be kept.")
    return np.where(owner == REMOVED, REMOVED, np.searchsorted(kept, owner))


def cluster_sums(rows: Array, clusters: Ints) -> Floats:
    order = np.argsort(clusters, kind="stable")
    order = order[clusters[order] != REMOVED]
    starts = np.flatnonzero(np.diff(clusters[order], prepend=REMOVED))
    sums: Floats = rows[order[starts]]
    sizes = np.diff(starts, append=len(order))
    for size in np.unique(sizes[sizes > 1]):  # all clusters of one size at once
        alike = np.flatnonzero(sizes == size)
        sums[alike] = rows[order[starts[alike, None] + np.arange(size)]].sum(axis=1)
    return sums


def centroids(rows: Array, clusters: Ints) -> Floats:
    sizes = np.bincount(clusters[clusters != REMOVED]).astype(np.float32)
    return np.asarray((cluster_sums(rows, clusters).T / sizes).T)


class Merger:
    """One layer of one network, with all that its merges share worked out once."""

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
        self.network, self.index, self.layer = network, index, network.layers[index]
        self.settings, self._nonnegative = settings, nonnegative
        self.activations: Floats | None = None  # samples × units
        count = max(REFIT_SAMPLES, REFIT_SAMPLES_PER_UNIT * self.layer.units)
        self.samples = samples.subset(count) if samples else None
        if self.samples:
            x = forward(network.layers[:index], self.samples.rows)
            # Units × samples, so that picking units copies whole rows.
            self._z: Floats = self.layer.weight @ x.T + self.layer.bias[:, None]
            self._h = self.layer.activate(self._z.copy())
            self.activations = self._h.T

    def on(self, network: Network) -> "Merger":
        """The same layer, in a network whose other layers have been merged since."""
        if network is self.network:
            return self
        return Merger(network, self.index, self.samples, self.settings, self._nonnegative)

    @cached_property
    @serial_blas()
    def similarity(self) -> Doubles:
        return similarities(self.settings.measure, self.layer.weight, self.activations)

    @cached_property
    def tree(self) -> Tree:
        return Tree.of(self.similarity)

    @cached_property
    def dead(self) -> Mask:
        return dead_units(self.layer, self.activations)

    @serial_blas()
    def merged(self, clusters: Ints, rule: str | None = None) -> Network:
        """The network with each cluster replaced by its centroid (Algorithm 1, line 14)."""
        if np.array_equal(clusters, np.arange(self.layer.units)):
            return self.network
        layer, layers = self.layer, list(self.network.layers)
        weight, bias = centroids(layer.weight, clusters), centroids(layer.bias, clusters)
        layers[self.index] = Layer(weight, bias, layer.activation)
        if self.index + 1 < len(layers):  # one layer of another's network has none after it
            layers[self.index + 1] = self._mended(
                layers[self.index + 1], clusters, rule or self.settings.outgoing
            )
        return replace(self.network, layers=tuple(layers))

    def _mended(self, following: Layer, clusters: Ints, rule: str) -> Layer:
        combine = centroids if rule == "mean" else cluster_sums
        outgoing, bias = combine(following.weight.T, clusters), following.bias
        if rule == "refit":
            outgoing, bias = self._refit(clusters, outgoing, following)
        return Layer(outgoing.T, bias, following.activation)

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Floats]:
        """The old units' means, their centred activations and the Gram matrix of those."""
        mean = self._h.mean(axis=1)
        centred = self._h - mean[:, None]
        return mean, centred, centred @ centred.T

    def _refit(self, clusters: Ints, summed: Floats, following: Layer) -> tuple[Floats, Floats]:
        """Ridge least squares for the next layer's pre-activations, as a correction to the sum."""
        if self.activations is None:
            raise FieldlabError(
                "The refit needs data. Give the run its data, or set the outgoing weights to sum."
            )
        old_mean, old, old_gram = self._centred
        first = np.unique(clusters, return_index=True)[1][-len(summed) :]
        sizes = np.bincount(clusters[clusters != REMOVED])
        fused = np.flatnonzero(sizes > 1)
        lost = np.flatnonzero((clusters == REMOVED) | (sizes[clusters] > 1))

        # Only the centroids are new, so the rest of each Gram matrix is already known. A
        # centroid's pre-activation is the mean of its members'.
        members = lost[clusters[lost] != REMOVED]
        among_fused = np.searchsorted(fused, clusters[members])
        new = self.layer.activate(centroids(self._z[members], among_fused))
        mean = old_mean[first]
        mean[fused] = new.mean(axis=1)
        new -= mean[fused, None]
        new_by_old = old_gram[first]
        new_by_old[fused] = new @ old.T
        gram = new_by_old[:, first]
        gram[:, fused] = gram[fused].T
        gram[np.ix_(fused, fused)] = new @ new.T
        checkpoint()

        # What the sum rule misses: each lost unit's activation less its centroid's.
        missed = new_by_old[:, lost] - gram[:, clusters[lost]] * (clusters[lost] != REMOVED)
        system = gram.astype(np.float64)
        variance = float(system.diagonal().mean())
        system[np.diag_indices(len(system))] += self.settings.ridge * variance + 1e-6 * old.shape[1]
        lost_outgoing = following.weight.T[lost]
        if self._nonnegative:
            change = _least_squares_above(system, missed @ lost_outgoing, -np.maximum(summed, 0))
        else:
            change = np.linalg.solve(system, missed).astype(np.float32) @ lost_outgoing
        outgoing = summed + change
        return outgoing, following.bias + following.weight @ old_mean - mean @ outgoing


def merger_for(run: AnyRun, data: Dataset | None, index: int, settings: MergeSettings) -> Merger:
    nonnegative = isinstance(run.settings, SparseSettings) and run.settings.nonnegative
    return Merger(run.network, index, data.train if data else None, settings, nonnegative)


def agglomerate(cuts: Sequence[tuple[Merger, Cut]]) -> Stage:
    """AGGLOMCLUSTERING on layers of one network: each is clustered as it stands now."""
    network, records = cuts[0][0].network, []
    for merger, cut in sorted(cuts, key=lambda pair: pair[0].index):
        units = merger.tree.clusters(cut)
        if merger.tree.count(cut) < merger.tree.units:
            network = merger.on(network).merged(units)
        records.append(Merged(merger.index, units, cut, merger.tree.tau(cut)))
    return Stage("merge", network, merged=tuple(records), merging=cuts[0][0].settings)


def _least_squares_above(system: Doubles, right: Floats, floor: Floats) -> Floats:
    """Nearly solve system·x = right subject to x ≥ floor, by ADMM. The floor holds exactly, so a
    refit leaves no weight more negative than the sum rule would."""
    stiffness = np.maximum(system.diagonal(), 0)[:, None].astype(np.float32) / 2
    inverse = np.linalg.inv(system + np.diag(stiffness[:, 0])).astype(np.float32)
    x, excess = np.zeros_like(right), np.zeros_like(right)
    for _ in range(CONSTRAINED_STEPS):
        checkpoint()
        excess += inverse @ (right + stiffness * (x - excess))
        x = np.maximum(excess, floor)
        excess -= x
    return x
