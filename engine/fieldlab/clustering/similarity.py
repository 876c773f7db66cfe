"""How alike two units are. A new row in `MEASURES` appears in the window and the command line."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fieldlab.core.arrays import Array, Doubles, Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.nn.dead_units import constant_rows, dead_units

MOST_SAMPLED_FILTERS = 256


def cosines(rows: Array) -> Doubles:
    """Return the cosine between all pairs of rows.

    A row of zeros has no direction. Such rows count as alike, so that they collapse into one, and
    as unrelated to every other row.
    """
    unit = rows.astype(np.float64)
    lengths = np.linalg.norm(unit, axis=1)
    empty = lengths == 0
    unit /= np.where(empty, 1, lengths)[:, None]
    matrix = np.clip(unit @ unit.T, -1, 1)
    matrix[np.ix_(empty, empty)] = 1
    np.fill_diagonal(matrix, 1)
    return np.asarray(matrix)


def correlations(rows: Array) -> Doubles:
    """Return Pearson's r between all pairs of rows. On filters it is the NGC of equation 11."""
    centred = rows - rows.mean(axis=1, keepdims=True, dtype=np.float64)
    centred[constant_rows(rows)] = 0
    return cosines(centred)


@dataclass(frozen=True)
class Measure:
    label: str
    compare: Callable[[Array], Doubles]
    uses_activations: bool = False  # else the filters


MEASURES = {
    "ngc": Measure("NGC", correlations),
    "cosine": Measure("Cosine", cosines),
    "activation": Measure("Activations", correlations, uses_activations=True),
}


def similarities(measure: str, filters: Floats, activations: Floats | None = None) -> Doubles:
    chosen = MEASURES[measure]
    if not chosen.uses_activations:
        return chosen.compare(filters)
    if activations is None:
        raise FieldlabError(
            "Comparing units by their activations needs data. Choose another measure."
        )
    return chosen.compare(activations.T)


def nearest_correlation(filters: Floats) -> float | None:
    """Return the mean NGC of a filter with the one that is most like it.

    Dead filters are left out, and there is no answer unless two live. This is measured at every
    step of training, so in a wide layer the mean is over an even sample of the filters.
    """
    living = filters[~dead_units(filters, None)]
    if len(living) < 2 or filters.shape[1] < 2:
        return None
    living -= living.mean(axis=1, keepdims=True)
    living /= np.abs(living).max(axis=1, keepdims=True)  # or tiny weights' squares would vanish
    living /= np.linalg.norm(living, axis=1, keepdims=True)
    sampled = np.arange(0, len(living), math.ceil(len(living) / MOST_SAMPLED_FILTERS))
    matrix = living[sampled] @ living.T
    matrix[np.arange(len(sampled)), sampled] = -1  # a filter is not its own neighbour
    return min(float(matrix.max(axis=1).mean()), 1.0)
