"""The correlation coefficient between two sets of nodes (Figure 3). A node is a row of weights."""

import math
from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import collect, even_slices, serial_blas
from fieldlab.core.arrays import Array, Doubles, Ints
from fieldlab.core.control import checkpoint

ALPHA = 0.8  # equation 5


@dataclass(frozen=True, eq=False)
class Parts:
    """For each of the other nodes, these are the lengths of I∥ and I⊥, and corr_tune."""

    parallel: Doubles
    perpendicular: Doubles
    tune: Doubles

    @classmethod
    def of(cls, values: Doubles, components: Doubles, outside: Doubles) -> "Parts":
        """Build them from components along eigenvectors, and squared lengths outside them all.

        Eigenvectors whose value is 0 are no part of the principal component space.
        """
        squares = components**2
        parallel = np.sqrt(np.sum(squares, axis=1, where=values > 0))
        perpendicular = np.sqrt(outside + np.sum(squares, axis=1, where=values <= 0))
        weighted = np.sum(values * np.abs(components), axis=1)
        length = np.hypot(parallel, perpendicular)
        return cls(parallel, perpendicular, _ratio(weighted, length * values.sum(axis=-1)))  # eq. 4

    @property
    def main(self) -> Doubles:
        return _ratio(self.parallel, self.parallel + self.perpendicular)  # equation 3

    @property
    def coefficients(self) -> Doubles:
        return self.main * (ALPHA + (1 - ALPHA) * self.tune)  # equation 5


@serial_blas()
def project(main: Array, other: Array) -> Parts:
    """Project the other nodes on the main nodes' principal components (equations 1 and 2).

    The PCA centres the main nodes, and the other nodes stay as they are.
    """
    spectrum, axes, _ = _principal_axes(main.astype(np.float64))
    return Parts.of(spectrum, *_split(other.astype(np.float64), axes))


@serial_blas()
def parallel_part(main: Array, other: Array) -> Doubles:
    """Return I∥ for each of the other nodes: the part that the main nodes' components can make."""
    _, axes, _ = _principal_axes(main.astype(np.float64))
    return np.asarray(other @ axes @ axes.T)


def coefficient(main: Array, other: Array) -> float:
    """Return the mean correlation of the other nodes with the main ones (CalculateCorr)."""
    return float(project(main, other).coefficients.mean())


def chance(nodes: float, inputs: int, step: int) -> float:
    """Return about what random weights score: α·√k / (√k + √(M − k)), for k nodes on M inputs.

    The k main nodes are all but one step of the `nodes`.
    """
    k = min(max(nodes - step, 0), inputs)
    return ALPHA * math.sqrt(k) / (math.sqrt(k) + math.sqrt(inputs - k))


@serial_blas()
def leave_one_out(weights: Array) -> Doubles:
    """Return each node's coefficient against all the others (Corr_Each), by one decomposition."""
    from fieldlab.growth.secular import downdate

    nodes = weights.astype(np.float64)
    count = len(weights)
    spectrum, axes, zero = _principal_axes(nodes)
    if count < 3 or not len(spectrum):
        return np.zeros(count)
    old_components, outside = _split(nodes, axes)
    offsets = old_components - old_components.mean(axis=0)

    def coefficients(block: slice) -> Doubles:
        values, components = np.empty((2, block.stop - block.start, len(spectrum)))
        for row, i in enumerate(range(block.start, block.stop)):
            downdate(
                spectrum,
                offsets[i],
                old_components[i],
                count / (count - 1),
                values[row],
                components[row],
            )
        values[values <= zero] = 0
        if len(spectrum) == count - 1:  # each node spans a direction alone, whatever rounding says
            values[np.arange(len(values)), values.argmin(axis=1)] = 0
        return Parts.of(values, components, outside[block]).coefficients

    blocks = even_slices(count, 2 + int(count * len(spectrum) ** 2 / 1e7))
    return np.concatenate(collect(coefficients, blocks))


def most_redundant(weights: Array, count: int) -> Ints:
    """Return the indices of the nodes with the largest Corr_Each (SltedNodes)."""
    return np.sort(np.argsort(-leave_one_out(weights), kind="stable")[:count])


def redundancy(weights: Array, count: int) -> tuple[float, Ints]:
    """Return the coefficient of the most redundant nodes against the rest, and their indices."""
    selected = most_redundant(weights, count)
    return coefficient(np.delete(weights, selected, axis=0), weights[selected]), selected


def _principal_axes(nodes: Doubles) -> tuple[Doubles, Doubles, float]:
    """Return the scatter matrix's nonzero eigenvalues, its eigenvectors, and what counts as 0.

    The largest eigenvalue comes first.
    """
    checkpoint()
    centred = nodes - nodes.mean(axis=0)
    few = len(nodes) <= nodes.shape[1]  # then the Gram matrix is the smaller
    values, vectors = np.linalg.eigh(centred @ centred.T if few else centred.T @ centred)
    epsilon = np.finfo(np.float64).eps
    zero = float(max(nodes.shape) * epsilon * (values[-1] + epsilon * np.vdot(nodes, nodes)))
    nonzero = np.flatnonzero(values > zero)[::-1]
    values = values[nonzero]
    vectors = vectors[:, nonzero]
    checkpoint()
    return values, centred.T @ (vectors / np.sqrt(values)) if few else vectors, zero


def _split(nodes: Doubles, axes: Doubles) -> tuple[Doubles, Doubles]:
    components = nodes @ axes
    return components, np.sum((nodes - components @ axes.T) ** 2, axis=1)


def _ratio(top: Doubles, bottom: Doubles) -> Doubles:
    return np.asarray(np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0))
