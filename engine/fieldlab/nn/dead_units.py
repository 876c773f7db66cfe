"""Units that tell the next layer nothing."""

import numpy as np

from fieldlab.core.arrays import Array, Floats, Mask

# A unit whose activation varies less than this over the images tells the next layer nothing.
DEAD_ACTIVATION_SD = 1e-3
# float32 cannot tell a filter this flat, relative to its mean, from a constant one.
FLAT = 1e-6
# Of the strongest filter in its layer.
VANISHED = 1e-4


def constant_rows(rows: Array) -> Mask:
    return np.asarray(np.ptp(rows, axis=1) <= FLAT * np.abs(rows).max(axis=1) + 1e-30)


def dead_units(filters: Floats, activations: Floats | None) -> Mask:
    """Mark the units whose filter is constant or has vanished, or whose activation is constant."""
    dead: Mask = constant_rows(filters) & (filters.shape[1] > 1)
    peaks = np.abs(filters).max(axis=1)
    dead |= peaks < VANISHED * peaks.max()
    if activations is not None:
        dead |= activations.std(axis=0) < DEAD_ACTIVATION_SD
    return dead
