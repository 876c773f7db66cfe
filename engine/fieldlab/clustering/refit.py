"""The weights that leave merged units, such that the weighted sums after them change least."""

from collections.abc import Callable

import numpy as np

from fieldlab.clustering.clusters import REMOVED, centroids, cluster_sums
from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.core.control import checkpoint

CONSTRAINED_STEPS = 12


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
        missed = new_by_old[:, lost] - gram[:, clusters[lost]] * (clusters[lost] != REMOVED)
        system = gram.astype(np.float64)
        variance = float(system.diagonal().mean())
        system[np.diag_indices(len(system))] += self._ridge * variance + 1e-6 * self._z.shape[1]
        if self._nonnegative:
            change = _least_squares_above(system, missed @ weight.T[lost], -np.maximum(summed, 0))
        else:
            change = np.linalg.solve(system, missed).astype(np.float32) @ weight.T[lost]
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
        among_fused = np.searchsorted(fused, clusters[members])
        new = self._activate(centroids(self._z[members], among_fused))
        mean = self._mean[first]
        mean[fused] = new.mean(axis=1)
        new -= mean[fused, None]
        new_by_old = self._gram[first]
        new_by_old[fused] = new @ self._centred.T
        gram = new_by_old[:, first]
        gram[:, fused] = gram[fused].T
        gram[np.ix_(fused, fused)] = new @ new.T
        return mean, new_by_old, gram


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
