"""The eigenvectors of a scatter matrix that has lost one node, without a new decomposition.

In the old eigenbasis the new matrix is diag(λ) − ρ·z·zᵀ. Its eigenvalues μ are the roots of the
secular equation 1/ρ = Σₖ zₖ²/(λₖ − μ), one below each λₖ, and its eigenvectors are ∝ z/(λ − μ).
"""

import math

import numpy as np

from fieldlab.compute.jit import f64, i64, inline, kernel, reads, writes
from fieldlab.core.arrays import Doubles

EPSILON = float(np.finfo(np.float64).eps)


@inline
def _distance(origin: float, pole: float, t: float) -> float:
    """Return μ − pole for μ = origin − t. In this order it keeps its digits next to a pole."""
    return (origin - pole) - t


@kernel(reads(f64, 1), reads(f64, 1), reads(f64, 1), f64, f64)
def _sums(
    poles: Doubles, z: Doubles, p: Doubles, origin: float, t: float
) -> tuple[float, float, float]:
    """Return Σ z²/Δ, Σ z²/Δ² and Σ z·p/Δ, for Δ = μ − λ."""
    value = slope = product = 0.0
    for k in range(poles.size):
        component = z[k] / _distance(origin, poles[k], t)
        value += z[k] * component
        slope += component * component
        product += p[k] * component
    return value, slope, product


@kernel(reads(f64, 1), reads(f64, 1), reads(f64, 1), f64, i64)
def _root(poles: Doubles, z: Doubles, p: Doubles, rho: float, j: int) -> tuple[float, float]:
    """Return the eigenvalue below poles[j], and p's component along its eigenvector.

    μ is held as a distance t from the nearer pole. Each step solves a model with the two
    neighbouring poles (Li's middle way, as in LAPACK); bisection catches a step that strays.
    """
    last = j == poles.size - 1
    gap = rho * np.sum(z * z) * (1 + 1e-9) if last else poles[j] - poles[j + 1]
    origin = poles[j]
    low = 0.0
    high = gap
    t = gap / 2
    k = j + 1
    for attempt in range(300):
        above, above_slope, above_product = _sums(poles[:k], z[:k], p[:k], origin, t)
        below, below_slope, below_product = _sums(poles[k:], z[k:], p[k:], origin, t)
        g = 1 / rho + above + below
        slope = above_slope + below_slope
        if attempt == 0 and g < 0 and not last:
            origin = poles[k]
            high = 0.0
            t = -gap / 2
        low, high = (t, high) if g < 0 else (low, t)
        near = _distance(origin, poles[j], t)
        if last:
            step = near + near * near * above_slope / (g - near * above_slope)
        else:
            far = _distance(origin, poles[k], t)
            a = (near + far) * g - near * far * slope
            b = near * far * g
            c = g - near * above_slope - far * below_slope
            root = math.sqrt(abs(a * a - 4 * b * c))
            step = (a - root) / (2 * c) if a <= 0 else 2 * b / (a + root)
        if abs(step) <= 1e-11 * abs(t) or high - low <= 4 * EPSILON * abs(t):
            break
        t = t + step if low < t + step < high else (low + high) / 2
    return origin - t, (above_product + below_product) / math.sqrt(slope)


@kernel(reads(f64, 1), reads(f64, 1), reads(f64, 1), f64, writes(f64, 1), writes(f64, 1))
def downdate(
    spectrum: Doubles, z: Doubles, p: Doubles, rho: float, values: Doubles, components: Doubles
) -> None:
    """Fill in the new eigenvalues, in any order, and p's component along each eigenvector.

    `spectrum` falls. An eigenpair with no z, or with a twin, survives as it is (deflation).
    """
    n = spectrum.size
    poles = np.empty(n)
    zs = np.empty(n)
    ps = np.empty(n)
    moved = 0
    kept = n
    for k in range(n):
        zk = z[k]
        pk = p[k]
        if moved and poles[moved - 1] - spectrum[k] <= 32 * EPSILON * spectrum[0]:
            # Turn the twins so that the earlier one has all of z.
            length = math.hypot(zs[moved - 1], zk)
            cos = zs[moved - 1] / length
            sin = zk / length
            ps[moved - 1], pk = cos * ps[moved - 1] + sin * pk, cos * pk - sin * ps[moved - 1]
            zs[moved - 1] = length
            zk = 0.0
        if abs(zk) <= 8 * EPSILON * math.sqrt(spectrum[0]):
            kept -= 1
            values[kept] = spectrum[k]
            components[kept] = pk
        else:
            poles[moved] = spectrum[k]
            zs[moved] = zk
            ps[moved] = pk
            moved += 1
    for j in range(moved):
        values[j], components[j] = _root(poles[:moved], zs[:moved], ps[:moved], rho, j)
