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
    """`train` and `test` each have `rows` (samples × inputs) and `labels`, counted from 0."""

    source: DataSource
    train: Samples
    test: Samples
    classes: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # what was assumed in reading it
    skipped: tuple[str, ...] = ()  # files left out, each with the reason
    applicable: frozenset[str] = frozenset()  # the reading options that bear on this file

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
        """The test samples behind live curves and previews; training samples if there are none."""
        chosen = (self.test or self.train).subset(PROBE_SAMPLES)
        return chosen[np.random.RandomState(0).permutation(len(chosen))]  # files are often sorted

    def with_training_subset(self, count: int) -> "Dataset":
        return replace(self, train=self.train.subset(count), test=self.test.subset(PROBE_SAMPLES))

    def through(self, layer: Layer) -> "Dataset":
        """What the layer above `layer` sees."""
        train, test = (
            replace(s, rows=forward_all([layer], s.rows)) for s in (self.train, self.test)
        )
        return replace(self, train=train, test=test)
