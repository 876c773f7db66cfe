"""Names for the array types, and the few array helpers that everything shares."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Array = NDArray[Any]
# One sample a row: bytes that stand for 0…1, or float32. Bytes take a quarter of the memory.
Rows = NDArray[Any]


def as_floats(rows: Rows) -> Floats:
    if rows.dtype == np.uint8:
        floats = rows.astype(np.float32)
        floats *= np.float32(1 / 255)
        return floats
    return np.ascontiguousarray(rows, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Samples:
    """Samples are rows of values, with their labels or target outputs if they have any."""

    rows: Rows
    labels: Ints | None = None  # counted from 0
    targets: Floats | None = None  # the outputs wanted, where they are not the rows themselves

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Ints | Mask | slice) -> "Samples":
        labels = None if self.labels is None else self.labels[which]
        return Samples(
            self.rows[which], labels, None if self.targets is None else self.targets[which]
        )

    def subset(self, count: int) -> "Samples":
        """Return `count` samples, always the same ones. Smaller subsets lie inside larger ones."""
        return self if count >= len(self) else self[sample_indices(len(self), count)]


@functools.lru_cache(maxsize=16)
def sample_indices(total: int, count: int) -> Ints:
    # RandomState's stream is frozen, so saved runs find the same images under any NumPy.
    return np.sort(np.random.RandomState(0).permutation(total)[:count])
