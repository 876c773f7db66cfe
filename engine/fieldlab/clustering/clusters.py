"""Clusters, as the cluster of each unit, and their sums and centroids."""

from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.errors import FieldlabError

REMOVED = -1  # in place of a cluster: the unit is dropped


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
