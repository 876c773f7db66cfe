"""Clusters, as the cluster of each unit, and their sums and centroids."""

from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.errors import FieldlabError

REMOVED = -1  # in place of a cluster: the unit is dropped


def by_hand(units: int, join: Sequence[int] = (), drop: Sequence[int] = ()) -> Ints:
    """Return the clusters in which the units `join` are one, and the units `drop` are gone."""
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
    """Return one row for each cluster that has members, in the order of their numbers."""
    from scipy.sparse import csr_array

    order = np.argsort(clusters, kind="stable")
    order = order[clusters[order] != REMOVED]
    bounds = np.flatnonzero(np.diff(clusters[order], prepend=REMOVED, append=REMOVED))
    shape = len(bounds) - 1, len(rows)
    members = csr_array((np.ones(len(order), rows.dtype), order, bounds), shape)
    return np.asarray(members @ rows)


def centroids(rows: Array, clusters: Ints) -> Floats:
    sizes = np.unique(clusters[clusters != REMOVED], return_counts=True)[1]
    sums = cluster_sums(rows, clusters)
    np.divide(sums.T, sizes.astype(np.float32), out=sums.T)
    return sums
