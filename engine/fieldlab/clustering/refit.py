"""The weights that leave merged units, such that the weighted sums after them change least."""

from collections.abc import Callable

import numpy as np

from fieldlab.clustering.clusters import REMOVED, centroids, cluster_sums
from fieldlab.compute import cholesky
from fieldlab.compute.cholesky import ROWS_IN_BLOCK, Block
from fieldlab.compute.pool import collect, even_slices, product, product_slices
from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.core.control import checkpoint

CONSTRAINED_STEPS = 12
VALUES_WORTH_A_CORE = 1_000_000
LEAST_ROWS_SHARED = 48
ROUNDING = float(np.finfo(np.float32).eps)


class Refit:
    """A refit solves ridge least squares for any clusters of one group of units.

    The ridge ties the answer to the sum of each cluster's weights.

    `z` holds the units' weighted sums, as units × samples, and `activate` turns such sums into
    activations in place. `weight` is the next layer's, outputs × units.

    `order` lists the units from the last to join a cluster to the first. Whatever τ is, the units
    that are still alone then come first, so every τ's equations begin alike. That beginning is
    factorised once, as far as it has been needed.
    """

    def __init__(
        self,
        z: Floats,
        activate: Callable[[Floats], Floats],
        weight: Floats,
        order: Ints,
        ridge: float,
        nonnegative: bool = False,
    ) -> None:
        self._z = z
        self._activate = activate
        self._weight = weight
        self._order = order
        self._nonnegative = nonnegative
        self._centred = activate(z[order])
        self._mean = _centre(self._centred)
        self._mean_sums = weight[:, order] @ self._mean
        squares = np.einsum("ij,ij->i", self._centred, self._centred)
        self._ridge = ridge * float(squares.mean()) + 1e-6 * z.shape[1]
        # With fewer units than outputs it is less work to fit the units themselves, and to
        # multiply by the weights afterwards.
        self._fits_units = len(z) < len(weight) and not nonnegative
        if self._fits_units:
            self._readers = np.eye(len(z), dtype=np.float32)[:, order]
            self._targets = self._centred
        else:
            self._readers = np.ascontiguousarray(weight.T)
            self._targets = product(weight[:, order], self._centred)
        self._beginning: list[Block] = []

    def outgoing(self, clusters: Ints, bias: Floats) -> tuple[Floats, Floats]:
        """Return the next layer's weight and bias, for the clusters' centroids."""
        shared = 0 if self._nonnegative else self._rows_shared(clusters)
        # The equations have the shared units first, and then the other clusters by their numbers.
        first = self._order[:shared]
        rest = clusters.copy()
        rest[first] = REMOVED
        numbers = np.concatenate([clusters[first], np.unique(rest[rest != REMOVED])])
        fitted = np.empty((len(numbers), len(self._targets)), np.float32)
        mean = np.empty(len(numbers), np.float32)

        h = self._activations(rest)
        mean[numbers] = np.concatenate([self._mean[:shared], _centre(h)])
        summed = cluster_sums(self._readers, rest)
        rows, right = self._equations(shared, h, summed)
        if self._nonnegative:
            system = np.tril(rows) + np.tril(rows, -1).T
            missed = right - product(system, summed)
            change = _least_squares_above(system.astype(np.float64), missed, -np.maximum(summed, 0))
            fitted[numbers] = summed + change
        else:
            fitted[numbers] = cholesky.solution(cholesky.extended(self._begun(shared), rows, right))
        if self._fits_units:
            fitted = product(fitted, self._weight.T[self._order])
        return fitted.T, bias + self._mean_sums - mean @ fitted

    def _activations(self, clusters: Ints) -> Floats:
        """Return the centroids' activations. A centroid's weighted sum is its members' mean."""
        members = np.sort(clusters[clusters != REMOVED])
        pieces = min(self._z.size // VALUES_WORTH_A_CORE, 2)
        # Each piece has about as many members, and begins with a whole cluster.
        starts = np.unique([members[part.start] for part in even_slices(len(members), pieces)])
        piece_of = np.searchsorted(starts, clusters, side="right")

        def work(piece: int) -> Floats:
            own = np.where(piece_of == piece, clusters, REMOVED)
            return self._activate(centroids(self._z, own))

        return np.vstack(collect(work, range(1, len(starts) + 1)))

    def _rows_shared(self, clusters: Ints) -> int:
        """Return how many units at the start of the order are alone, or 0 if few are."""
        sizes = np.bincount(clusters[clusters != REMOVED])
        alone = (clusters != REMOVED) & (sizes[clusters] == 1)
        count = int(np.argmin(alone[self._order])) - 1  # leave a row for the rest
        return count if count >= LEAST_ROWS_SHARED else 0

    def _begun(self, shared: int) -> list[Block]:
        """Return the shared start of the Cholesky factor.

        It grows a block at a time, so that the numbers do not depend on which cuts came before.
        """
        for start in range(len(self._beginning) * ROWS_IN_BLOCK, shared, ROWS_IN_BLOCK):
            block = slice(start, start + ROWS_IN_BLOCK)
            own = self._readers[self._order[block]]
            rows, right = self._equations(start, self._centred[block], own)
            before = self._beginning[: start // ROWS_IN_BLOCK]
            grown = cholesky.extended(before, rows, right)
            self._beginning = max(self._beginning, grown, key=len)  # another thread may be ahead
        blocks = [block for block in self._beginning if block.place.start < shared]
        return [block.first(shared - block.place.start) for block in blocks]

    def _equations(self, shared: int, h: Floats, summed: Floats) -> tuple[Floats, Floats]:
        """Return the normal equations of centred activations `h`, after the shared units'."""
        rows = np.zeros((len(h), shared + len(h)), np.float32)
        product(h, self._centred[:shared].T, out=rows[:, :shared])
        own = rows[:, shared:]

        def up_to_diagonal(part: slice) -> None:
            np.matmul(h[part], h[: part.start].T, out=own[part, : part.start])
            own[part, part] = h[part] @ h[part].T

        collect(up_to_diagonal, reversed(product_slices(len(h), h.size // 2)))
        # However small the ridge, it must outweigh the rounding of the products.
        ridge = self._ridge + ROUNDING * (len(self._z) + 100) * own.diagonal()
        own[np.diag_indices(len(h))] += ridge
        return rows, product(h, self._targets.T) + ridge[:, None] * summed


def _centre(h: Floats) -> Floats:
    """Take each unit's mean off, and give the means."""
    mean: Floats = h.mean(axis=1)
    h -= mean[:, None]
    return mean


def _least_squares_above(system: Doubles, right: Floats, floor: Floats) -> Floats:
    """Nearly solve system·x = right subject to x ≥ floor, by ADMM. The floor holds exactly, so a
    refit leaves no weight more negative than the sum rule would."""
    stiffness = np.maximum(system.diagonal(), 0)[:, None].astype(np.float32) / 2
    inverse = np.linalg.inv(system + np.diag(stiffness[:, 0])).astype(np.float32)
    x = np.zeros_like(right)
    excess = np.zeros_like(right)
    for _ in range(CONSTRAINED_STEPS):
        checkpoint()
        excess += product(inverse, right + stiffness * (x - excess))
        x = np.maximum(excess, floor)
        excess -= x
    return x
