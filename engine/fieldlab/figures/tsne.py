"""t-SNE (van der Maaten and Hinton, 2008), exact, for a few thousand points.

It is written here because the window must cancel a map at once, and start one map from another
so that the two can be compared.
"""

import numpy as np

from fieldlab.compute.jit import f32, kernel, reads, writes
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import Floats
from fieldlab.core.control import checkpoint
from fieldlab.nn.metrics import squared_distances

PERPLEXITY = 30.0
LEAST_SPREAD = 5e-5
EXAGGERATION = 12.0
EXAGGERATED_STEPS = 150
STEPS = 400


@kernel(reads(f32, 2), reads(f32, 2), writes(f32, 2), writes(f32, 2))
def _forces(p: Floats, y: Floats, pull: Floats, push: Floats) -> float:
    """Fill in the attractive and the repulsive forces, and return Σw.

    pull ← Σⱼ pᵢⱼ·wᵢⱼ·(yᵢ − yⱼ) and push ← Σⱼ wᵢⱼ²·(yᵢ − yⱼ), where w = 1/(1 + d²).
    """
    total = 0.0
    xs = y[0]
    ys = y[1]
    for i in range(xs.size):
        row = p[i]
        pull_x = pull_y = push_x = push_y = weights = np.float32(0)
        for j in range(xs.size):
            dx = xs[i] - xs[j]
            dy = ys[i] - ys[j]
            w = np.float32(1) / (np.float32(1) + dx * dx + dy * dy)
            weights += w
            pull_x += row[j] * w * dx
            pull_y += row[j] * w * dy
            push_x += w * w * dx
            push_y += w * w * dy
        pull[0, i] = pull_x
        pull[1, i] = pull_y
        push[0, i] = push_x
        push[1, i] = push_y
        total += float(weights) - 1
    return total


def affinities(points: Floats, perplexity: float) -> Floats:
    """Return the symmetric pᵢⱼ, from each point's 3 × perplexity nearest neighbours."""
    distances = squared_distances(points)
    np.fill_diagonal(distances, np.inf)
    count = min(len(points) - 1, int(3 * perplexity))
    neighbours = np.argpartition(distances, count - 1, axis=1)[:, :count]
    near = np.take_along_axis(distances, neighbours, axis=1).astype(np.float64)
    near -= near.min(axis=1, keepdims=True)
    near /= near.mean(axis=1, keepdims=True) + 1e-30
    log_precision = np.zeros((len(points), 1))
    for stride in 8 * 0.5 ** np.arange(20):  # bisection
        scaled = near * np.exp(log_precision)
        total = (weights := np.exp(-np.minimum(scaled, 50))).sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * scaled).sum(axis=1, keepdims=True) / total
        log_precision += np.where(entropy > np.log(perplexity), stride, -stride)
    p = np.zeros_like(distances)
    np.put_along_axis(p, neighbours, weights / total, axis=1)
    return np.asarray((p + p.T) / np.float32(2 * len(points)))


@serial_blas()
def tsne(points: Floats, start: Floats | None = None) -> Floats:
    """Return a place in the plane for each row, from `start` or the principal plane."""
    count = len(points)
    if count < 4:
        return np.eye(count, 2, dtype=np.float32)
    p = affinities(points, min(PERPLEXITY, (count - 1) / 3))
    y = np.ascontiguousarray(
        (_principal_plane(points) if start is None else start).T, np.float32
    ).copy()
    pull, push, velocity = np.zeros((3, 2, count), np.float32)
    gains = np.ones_like(y)
    rate = max(count / EXAGGERATION, 50)
    for step in range(-EXAGGERATED_STEPS if start is None else 0, STEPS):
        checkpoint()
        early = step < 0
        total = _forces(p, y, pull, push)
        gradient = (EXAGGERATION if early else 1) * pull - push / np.float32(total)
        gains = np.maximum(np.where(gradient * velocity < 0, gains + 0.2, gains * 0.8), 0.01)
        momentum = 0.5 if early else 0.8
        velocity = momentum * velocity - (rate if early else 4 * rate) * gains * gradient
        y += velocity
        if step <= 0:
            _keep_open(y, velocity)
    return y.T


def _keep_open(y: Floats, velocity: Floats) -> None:
    """Stretch the map where it has grown too thin.

    Without clear clusters, exaggeration draws the map together, one direction faster than the
    other, until float32 has only a line or a dot left.
    """
    y -= y.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(np.cov(y))
    spreads = np.sqrt(np.maximum(variances, 1e-30))
    least = max(LEAST_SPREAD, spreads[-1] / 100)
    if spreads[0] < least:
        stretch = (axes * np.maximum(least / spreads, 1)) @ axes.T
        y[:] = stretch @ y
        velocity[:] = 0


def _principal_plane(points: Floats) -> Floats:
    centred = np.pad(points - points.mean(axis=0), ((0, 0), (0, 1)))
    axes = np.random.default_rng(0).standard_normal((centred.shape[1], 2), np.float32)
    for _ in range(10):
        axes = np.linalg.qr(centred.T @ (centred @ axes))[0]
    plane = centred @ axes
    # Codes that lie on one line would give a map that can never leave it.
    noise = np.random.default_rng(0).standard_normal(plane.shape)
    return np.asarray(1e-4 * plane / (plane.std() + 1e-30) + 1e-7 * noise, np.float32)
