"""The weights that leave merged units, such that the weighted sums after them change least."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldlab.clustering.clusters import REMOVED, cluster_sums
from fieldlab.compute.pool import product
from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.core.control import checkpoint

CONSTRAINED_STEPS = 12


@dataclass(frozen=True, eq=False)
class _Centroids:
    """The clusters of several units, in one merge."""

    places: dict[bytes, int]  # each one's row, by its members
    centred: Floats  # activations, less their means
    mean: Floats
    by_old: Floats  # products with the original units
    gram: Floats  # and with each other


class Refit:
    """Ridge least squares for any clusters of one group of units.

    `z` holds the units' weighted sums and `h` their activations, both units × samples, so that
    picking units copies whole rows. `activate` turns the first into the second, in place.
    """

    def __init__(
        self,
        z: Floats,
        h: Floats,
        activate: Callable[[Floats], Floats],
        ridge: float,
        nonnegative: bool = False,
    ) -> None:
        self._z = z
        self._activate = activate
        self._ridge = ridge
        self._nonnegative = nonnegative
        self._mean = h.mean(axis=1)
        self._centred = h - self._mean[:, None]
        self._gram = self._centred @ self._centred.T
        self._last = _Centroids({}, h[:0], self._mean[:0], self._gram[:0], self._gram[:0, :0])

    def outgoing(self, clusters: Ints, weight: Floats, bias: Floats) -> tuple[Floats, Floats]:
        """From `weight` (outputs × units) and `bias`, the same for the clusters' centroids.

        The answer is a correction to the sum of each cluster's weights, kept small by the ridge.
        """
        summed = cluster_sums(weight.T, clusters)
        sizes = np.bincount(clusters[clusters != REMOVED])
        lost = np.flatnonzero((clusters == REMOVED) | (sizes[clusters] > 1))
        mean, new_by_old, gram = self._statistics(clusters, sizes, lost)
        checkpoint()

        # What the sum misses: each lost unit's activation less its centroid's.
        missed = new_by_old.take(lost, axis=1)
        missed -= gram.take(clusters[lost], axis=1) * (clusters[lost] != REMOVED)
        system = gram.astype(np.float64)
        variance = float(system.diagonal().mean())
        system[np.diag_indices(len(system))] += self._ridge * variance + 1e-6 * self._z.shape[1]
        if self._nonnegative:
            change = _least_squares_above(system, missed @ weight.T[lost], -np.maximum(summed, 0))
        else:
            change = _solved(system, missed, weight.T[lost])
        outgoing = summed + change
        return outgoing.T, bias + weight @ self._mean - mean @ outgoing

    def _statistics(self, clusters: Ints, sizes: Ints, lost: Ints) -> tuple[Floats, Floats, Floats]:
        """The new units' means, and their centred products with the old units and each other.

        Only the centroids are new, so the rest is already known. A centroid's weighted sum is the
        mean of its members'.
        """
        first = np.unique(clusters, return_index=True)[1][-len(sizes) :]
        fused = np.flatnonzero(sizes > 1)
        members = lost[clusters[lost] != REMOVED]
        members = members[np.argsort(clusters[members], kind="stable")]
        new = self._centroids(np.split(members, np.cumsum(sizes[fused]))[:-1])
        mean = self._mean[first]
        mean[fused] = new.mean
        new_by_old = self._gram[first]
        new_by_old[fused] = new.by_old
        gram = new_by_old.take(first, axis=1)
        gram[:, fused] = gram[fused].T
        gram[np.ix_(fused, fused)] = new.gram
        return mean, new_by_old, gram

    def _centroids(self, groups: list[Ints]) -> _Centroids:
        """A small move of τ changes few clusters, so most of the last merge's products hold."""
        last = self._last
        keys = [members.tobytes() for members in groups]
        rows = np.array([last.places.get(key, -1) for key in keys], np.intp)
        fresh = np.flatnonzero(rows < 0)
        z = np.empty((len(fresh), self._z.shape[1]), np.float32)
        for row, index in enumerate(fresh):
            z[row] = self._z[groups[index]].mean(axis=0)
        h = self._activate(z)
        own_mean = h.mean(axis=1)
        h -= own_mean[:, None]

        def joined(old: Floats, new: Floats) -> Floats:
            both = old[rows] if len(old) else np.empty((len(rows), *new.shape[1:]), np.float32)
            both[fresh] = new
            return both

        centred = joined(last.centred, h)
        checkpoint()
        by_old = joined(last.by_old, product(h, self._centred.T))
        checkpoint()
        gram = joined(last.gram[:, rows] if last.places else last.gram, product(h, centred.T))
        gram[:, fresh] = gram[fresh].T
        places = {key: row for row, key in enumerate(keys)}
        self._last = found = _Centroids(places, centred, joined(last.mean, own_mean), by_old, gram)
        return found


def _solved(system: Doubles, left: Floats, right: Floats) -> Floats:
    """system⁻¹ · left · right, solving for whichever has fewer columns."""
    if left.shape[1] <= right.shape[1]:
        return product(np.linalg.solve(system, left).astype(np.float32), right)
    return np.linalg.solve(system, product(left, right)).astype(np.float32)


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
