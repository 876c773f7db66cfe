"""A group of filters that can merge: a dense layer's, or a convolution's."""

from functools import cached_property

import numpy as np

from fieldlab.clustering.dendrogram import Cut, Tree
from fieldlab.clustering.similarity import similarities
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import Doubles, Floats, Ints, Mask
from fieldlab.nn.dead_units import dead_units

CLUSTER_COLOURS = 7


class FilterGroup:
    """A group holds `filters` (units × weights) and any `activations` (samples × units).

    All that follows from them is worked out when first asked for, and kept.
    """

    def __init__(
        self, filters: Floats, activations: Floats | None = None, measure: str = "ngc"
    ) -> None:
        self.filters = filters
        self.activations = activations
        self.measure = measure

    @property
    def units(self) -> int:
        return len(self.filters)

    @cached_property
    @serial_blas()
    def similarity(self) -> Doubles:
        return similarities(self.measure, self.filters, self.activations)

    @cached_property
    def tree(self) -> Tree:
        return Tree.of(self.similarity)

    @cached_property
    def dead(self) -> Mask:
        return dead_units(self.filters, self.activations)

    @cached_property
    def join_colours(self) -> Ints:
        return _join_colours(self.tree)

    @cached_property
    def most_duplicated(self) -> int:
        """Return a living unit from the earliest join that has one."""
        joined = self.tree.by_first_join
        living = joined[~self.dead[joined]]
        return int(living[0]) if len(living) else 0

    def worked_out(self) -> "FilterGroup":
        """Fill every cache, so that a view that asks never waits, and return the group."""
        _ = self.most_duplicated, self.join_colours
        return self

    def colours(self, cut: Cut) -> Ints:
        """Return each cluster's colour, which is that of its last join. A lone unit has −1."""
        tree = self.tree
        count = tree.count(cut)
        last = np.full(count, -1)
        made = tree.seams < tree.units - count
        np.maximum.at(last, tree.clusters(cut)[tree.order[:-1][made]], tree.seams[made])
        return np.take(np.append(self.join_colours, -1), last)

    def nearest(self, unit: int, count: int) -> Ints:
        """Return the other units that are most like this one."""
        order = np.argsort(-self.similarity[unit], kind="stable")
        return np.asarray(order[order != unit][:count])


def _join_colours(tree: Tree) -> Ints:
    """Return each join's colour: its larger part's, so that a cluster keeps it as τ moves."""
    n = tree.units
    children = tree.children.tolist()
    colours = [0] * (2 * n - 1)
    sizes = [1] * (2 * n - 1)
    previous = -1
    for join in tree.seams.tolist():  # pairs, in their order on screen: neighbours differ
        if max(children[join]) < n:
            colour = min(children[join]) % CLUSTER_COLOURS
            colours[n + join] = previous = (colour + (colour == previous)) % CLUSTER_COLOURS
    for join, (left, right) in enumerate(children):
        sizes[n + join] = sizes[left] + sizes[right]
        if sizes[n + join] > 2:
            colours[n + join] = colours[left if sizes[left] >= sizes[right] else right]
    return np.array(colours[n:], np.intp)
