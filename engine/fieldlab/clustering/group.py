"""A group of filters that can merge: a dense layer's, or a convolution's."""

from functools import cached_property

import numpy as np

from fieldlab.clustering.dendrogram import Tree
from fieldlab.clustering.similarity import similarities
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import Doubles, Floats, Ints, Mask
from fieldlab.nn.dead_units import dead_units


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
    def most_duplicated(self) -> int:
        """Return a living unit from the earliest join that has one."""
        joined = self.tree.by_first_join
        living = joined[~self.dead[joined]]
        return int(living[0]) if len(living) else 0

    def worked_out(self) -> "FilterGroup":
        """Fill every cache, so that a view that asks never waits, and return the group."""
        _ = self.most_duplicated
        return self

    def nearest(self, unit: int, count: int) -> Ints:
        """Return the other units that are most like this one."""
        order = np.argsort(-self.similarity[unit], kind="stable")
        return np.asarray(order[order != unit][:count])
