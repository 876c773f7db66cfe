"""Samples in [0, 1], split for training and testing."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fieldlab.core.arrays import Samples
from fieldlab.data.source import DataSource
from fieldlab.nn.network import Layer, forward_all

PROBE_SAMPLES = 1000


@dataclass(frozen=True, eq=False)
class Dataset:
    """Samples that are ready for a network, split for training and testing.

    Attributes
    ----------
    source : DataSource
        Where the samples came from, with the `preparation` that was applied to them.
    train, test : Samples
        Each has `rows` of shape (samples, inputs), as float32 in [0, 1] or as bytes that stand for
        that, and `labels` of shape (samples,), which count from 0 and may be None.
    classes : tuple of str
        The name of each label.
    notes : tuple of str
        What was assumed in reading the data.
    skipped : tuple of str
        The lines, pages and files that were left out, each with the reason.
    applicable : frozenset of str
        The fields of `ReadOptions` that bear on this data.
    """

    source: DataSource
    train: Samples
    test: Samples
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()
    applicable: frozenset[str] = frozenset()

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.source.shape

    @property
    def inputs(self) -> int:
        return int(self.train.rows.shape[1])

    @property
    def mean(self) -> float:
        parts = (self.train.rows, self.test.rows)
        total = sum(
            rows.sum(dtype="float64") / (255 if rows.itemsize == 1 else 1) for rows in parts
        )
        return float(total / sum(rows.size for rows in parts))

    @cached_property
    def probe(self) -> Samples:
        """Return test samples for live curves and previews, or training ones if there are none."""
        chosen = (self.test or self.train).subset(PROBE_SAMPLES)
        return chosen[np.random.RandomState(0).permutation(len(chosen))]  # files are often sorted

    def with_training_subset(self, count: int) -> "Dataset":
        return replace(self, train=self.train.subset(count), test=self.test.subset(PROBE_SAMPLES))

    def through(self, layer: Layer) -> "Dataset":
        """Return the data as the layer above `layer` sees it."""
        train, test = (
            replace(s, rows=forward_all([layer], s.rows)) for s in (self.train, self.test)
        )
        return replace(self, train=train, test=test)
