"""Average-linkage clustering (equation 10). The tree is built once; every τ is then only a cut."""

from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Doubles, Ints
from fieldlab.core.errors import FieldlabError


@dataclass(frozen=True)
class Cut:
    """A cut says where to divide a dendrogram into clusters. Give one of its two fields.

    Parameters
    ----------
    tau : float, optional
        Clusters whose mean similarity is above this, from −1 to 1, are merged.
    keep : int, optional
        The number of clusters to leave.
    """

    tau: float | None = None
    keep: int | None = None

    def __post_init__(self) -> None:
        if (self.tau is None) == (self.keep is None):
            raise FieldlabError("Give either tau or a number of filters to keep.")
        if self.tau is not None and not -1 <= self.tau <= 1:
            hint = " The paper's values are about ten times these." if 1 < self.tau < 20 else ""
            raise FieldlabError(f"tau must be from -1 to 1, not {self.tau:g}.{hint}")
        if self.keep is not None and self.keep < 1:
            raise FieldlabError(f"At least one filter must be kept, not {self.keep}.")


@dataclass(frozen=True, eq=False)
class Tree:
    """A tree is a dendrogram. Nodes 0…n−1 are the units, and node n + i is made by join i."""

    children: Ints  # joins × 2
    heights: Doubles  # each join's mean similarity, falling
    order: Ints  # the units, such that every cluster is one unbroken stretch
    seams: Ints  # the join that ties each place in `order` to the next

    @classmethod
    def of(cls, similarity: Doubles) -> "Tree":
        from scipy.cluster.hierarchy import linkage

        n = len(similarity)
        if n == 1:
            return cls(
                np.zeros((0, 2), np.intp), np.zeros(0), np.zeros(1, np.intp), np.zeros(0, int)
            )
        joins = linkage(1 - similarity[~np.tri(n, dtype=bool)], "average")
        children = joins[:, :2].astype(np.intp)
        sizes = np.concatenate([np.ones(n), joins[:, 3]]).astype(np.intp)
        starts = np.zeros(2 * n - 1, np.intp)
        seams = np.zeros(n - 1, np.intp)
        for join in range(n - 2, -1, -1):
            left, right = children[join]
            starts[left] = starts[n + join]
            starts[right] = starts[left] + sizes[left]
            seams[starts[right] - 1] = join
        return cls(children, np.clip(1 - joins[:, 2], -1, 1), np.argsort(starts[:n]), seams)

    @property
    def units(self) -> int:
        return len(self.order)

    @property
    def by_first_join(self) -> Ints:
        """Return the units, in the order in which they stop being alone as τ falls."""
        joined: Ints = self.children[self.children < self.units]
        return joined if len(joined) else self.order

    def count(self, cut: Cut) -> int:
        """Return how many clusters are left."""
        if cut.keep is not None:
            return min(cut.keep, self.units)
        return self.units - int(np.count_nonzero(self.heights > float(cut.tau or 0)))

    def tau(self, cut: Cut) -> float:
        """Return the cut's τ. For a count, that is the middle of the range that leaves it."""
        if cut.tau is not None:
            return cut.tau
        joins = self.units - self.count(cut)
        bounds = np.concatenate([[1], self.heights, [-1]])
        return float(bounds[joins] + bounds[joins + 1]) / 2

    def clusters(self, cut: Cut) -> Ints:
        """Return each unit's cluster. Clusters are numbered in the order of their first units."""
        stretch = np.empty(self.units, np.intp)
        stretch[self.order] = np.cumsum(np.append(0, self.seams >= self.units - self.count(cut)))
        _, first = np.unique(stretch, return_index=True)
        return np.asarray(np.argsort(np.argsort(first))[stretch])
