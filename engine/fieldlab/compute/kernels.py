"""Everything between the matrix products, fused into single passes.

`z` is always a block of pre-activations without its bias, samples × units, and is overwritten.
"""

import numpy as np

from fieldlab.compute.jit import f32, f64, flag, i64, inline, kernel, reads, u8, writes
from fieldlab.core.arrays import Doubles, Floats, Ints, Rows

F = np.float32
ROWS = [reads(f32, 2), reads(u8, 2)]
# The sigmoid is within 2e-9 of 0 or 1 past this, and stopping here keeps slow denormals away.
SATURATION = F(20)
# Adding this rounds to a whole number, and leaves it in the low bits with an exponent's bias.
ROUNDER = F(1.5 * 2**23 + 127)


@inline
def exp(x: np.float32) -> np.float32:
    """Return eˣ for |x| ≤ 20, to float32's precision. Unlike libm's, this vectorises."""
    rounded = x * F(1.442695041) + ROUNDER
    r = x - (rounded - ROUNDER) * F(0.693147181)
    q = r * r  # a minimax polynomial, in halves that need not wait for each other
    tail = (F(0.499991461) + F(0.166676401) * r) + q * (F(0.0418983919) + F(0.00829022953) * r)
    power_of_two = np.uint32(F(rounded).view(np.uint32) << np.uint32(23)).view(np.float32)
    return F(((F(1) + F(0.999999705) * r) + q * tail) * power_of_two)


@inline
def clamp(x: np.float32) -> np.float32:
    x = SATURATION if x > SATURATION else x
    return -SATURATION if x < -SATURATION else x


@inline
def sigmoid(x: np.float32) -> np.float32:
    return F(1) / (F(1) + exp(-clamp(x)))


@inline
def softplus(x: np.float32) -> np.float32:
    """Return log(1 + eˣ), using log(1 + u) = 2·atanh(u / (2 + u))."""
    u = exp(-abs(clamp(x)))
    s = u / (F(2) + u)
    q = s * s
    tail = F(1 / 7) + q * (F(1 / 9) + q * (F(1 / 11) + q * F(1 / 13)))
    return (x if x > 0 else F(0)) + F(2) * s * (F(1) + q * (F(1 / 3) + q * (F(1 / 5) + q * tail)))


@inline
def unit_of(x: Rows) -> np.float32:
    return F(1 / 255) if x.itemsize == 1 else F(1)


@kernel(writes(f32, 2), reads(f32, 1), flag)
def activate(z: Floats, bias: Floats, squash: bool) -> None:
    """Replace z by σ(z + bias), or by z + bias for linear units."""
    for i in range(z.shape[0]):
        row = z[i]
        if squash:
            for j in range(row.size):
                row[j] = sigmoid(row[j] + bias[j])
        else:
            for j in range(row.size):
                row[j] += bias[j]


@kernel(writes(f32, 2), reads(f32, 1), ROWS, writes(f32, 1))
def squared_loss(z: Floats, bias: Floats, x: Rows, bias_gradient: Floats) -> tuple[float, float]:
    """Return (½·error, error) for error = Σ(σ(z + bias) − x)², which is equation 2.

    The gradient with respect to z is left in z.
    """
    error = 0.0
    unit = unit_of(x)
    bias_gradient[:] = 0
    for i in range(z.shape[0]):
        row = z[i]
        target = x[i]
        row_error = F(0)
        for j in range(row.size):
            y = sigmoid(row[j] + bias[j])
            miss = y - unit * F(target[j])
            row_error += miss * miss
            delta = miss * y * (F(1) - y)
            row[j] = delta
            bias_gradient[j] += delta
        error += float(row_error)
    return error / 2, error


@kernel(writes(f32, 2), reads(f32, 1), ROWS, writes(f32, 1))
def cross_entropy_loss(
    z: Floats, bias: Floats, x: Rows, bias_gradient: Floats
) -> tuple[float, float]:
    """Return (−Σ x·log y + (1 − x)·log(1 − y), squared error) for y = σ(z + bias).

    The gradient with respect to z is left in z.
    """
    loss = 0.0
    error = 0.0
    unit = unit_of(x)
    bias_gradient[:] = 0
    for i in range(z.shape[0]):
        row = z[i]
        target = x[i]
        row_loss = F(0)
        row_error = F(0)
        for j in range(row.size):
            logit = row[j] + bias[j]
            wanted = unit * F(target[j])
            miss = sigmoid(logit) - wanted
            row_loss += softplus(logit) - wanted * logit
            row_error += miss * miss
            row[j] = miss
            bias_gradient[j] += miss
        loss += float(row_loss)
        error += float(row_error)
    return loss, error


@kernel(writes(f32, 2), reads(f32, 1), reads(i64, 1), writes(f32, 1))
def softmax_loss(
    z: Floats, bias: Floats, labels: Ints, bias_gradient: Floats
) -> tuple[float, float]:
    """Return (−Σ log y[label], mistakes) for y = softmax(z + bias).

    The gradient with respect to z is left in z.
    """
    loss = mistakes = 0.0
    bias_gradient[:] = 0
    for i in range(z.shape[0]):
        row = z[i]
        label = labels[i]
        best = 0
        for j in range(row.size):
            row[j] += bias[j]
            best = j if row[j] > row[best] else best
        top = row[best]
        truth = row[label]
        total = F(0)
        for j in range(row.size):
            row[j] = exp(clamp(row[j] - top))
            total += row[j]
        loss += float(np.log(total) + top - truth)
        mistakes += best != label
        for j in range(row.size):
            row[j] = row[j] / total - F(j == label)
            bias_gradient[j] += row[j]
    return loss, mistakes


@kernel(writes(f32, 2), reads(f32, 2), reads(f32, 1), flag, writes(f32, 1))
def backward(delta: Floats, h: Floats, pull: Floats, squash: bool, bias_gradient: Floats) -> None:
    """Replace delta by (delta + pull)·h′, the gradient with respect to the pre-activations."""
    bias_gradient[:] = 0
    for i in range(delta.shape[0]):
        row = delta[i]
        active = h[i]
        for j in range(row.size):
            slope = active[j] * (F(1) - active[j]) if squash else F(1)
            value = (row[j] + pull[j]) * slope
            row[j] = value
            bias_gradient[j] += value


@kernel(reads(f32, 2), writes(f64, 1))
def add_column_sums(h: Floats, sums: Doubles) -> None:
    for i in range(h.shape[0]):
        row = h[i]
        for j in range(row.size):
            sums[j] += row[j]


@kernel(writes(f32, 1), reads(f32, 1), f32)
def add_scaled(total: Floats, part: Floats, scale: float) -> None:
    for i in range(total.size):
        total[i] += scale * part[i]


@kernel(writes(f32, 1), reads(f32, 1), f32, reads(f32, 1))
def add_then_dot(q: Floats, v: Floats, scale: float, u: Floats) -> float:
    """Add scale·v to q, and return u·q. That is one step of the two-loop recursion."""
    total = 0.0
    for start in range(0, q.size, 4096):  # float32 within a run, float64 across runs
        qs = q[start : start + 4096]
        vs = v[start : start + 4096]
        us = u[start : start + 4096]
        run = F(0)
        for i in range(qs.size):
            value = qs[i] + scale * vs[i]
            qs[i] = value
            run += us[i] * value
        total += float(run)
    return total


@kernel(reads(f32, 2), reads(f32, 2), reads(f32, 1), writes(f32, 2), writes(f32, 1), reads(f32, 1))
def centred_step(
    by_weight: Floats, centres: Floats, by_bias: Floats, weight: Floats, bias: Floats, gain: Floats
) -> None:
    """Take a gradient step in the coordinates w·(x − centre) + b′, and write it in w·x + b.

    `centres` has one row, or one for each unit; `gain` scales the step input by input.
    """
    for j in range(weight.shape[0]):
        gradient = by_weight[j]
        step = weight[j]
        centre = centres[j % centres.shape[0]]
        shift = F(0)
        for i in range(step.size):
            value = gain[i] * (gradient[i] - by_bias[j] * centre[i])
            step[i] = value
            shift += value * centre[i]
        bias[j] = by_bias[j] - shift


@kernel(writes(f32, 2), reads(f32, 1), writes(f32, 2), flag)
def sample_hidden(z: Floats, bias: Floats, noise: Floats, binary: bool) -> float:
    """Replace z by an RBM's hidden means, and return how many binary units are on.

    `noise` is uniform for binary units and Gaussian for linear ones. The sampled states replace it.
    """
    on = F(0)
    for i in range(z.shape[0]):
        row = z[i]
        state = noise[i]
        if binary:
            for j in range(row.size):
                mean = sigmoid(row[j] + bias[j])
                row[j] = mean
                state[j] = F(1) if mean > state[j] else F(0)
                on += state[j]
        else:
            for j in range(row.size):
                row[j] += bias[j]
                state[j] += row[j]
    return float(on)


@kernel(writes(f32, 2), reads(f32, 1), reads(f32, 2), flag, writes(f32, 1))
def contrast_hidden(z: Floats, bias: Floats, data: Floats, binary: bool, gradient: Floats) -> None:
    """Replace z by minus the reconstructions' hidden means, and set gradient to Σ (data + z)."""
    gradient[:] = 0
    for i in range(z.shape[0]):
        row = z[i]
        positive = data[i]
        for j in range(row.size):
            mean = sigmoid(row[j] + bias[j]) if binary else row[j] + bias[j]
            row[j] = -mean
            gradient[j] += positive[j] - mean


@kernel(reads(f32, 3), reads(f32, 1), reads(f32, 1), reads(f32, 2), writes(f32, 2), writes(f32, 1))
def reconstruct_visible(
    partial: Floats, bias: Floats, centre: Floats, v: Floats, both: Floats, gradient: Floats
) -> float:
    """Reconstruct the centred visible units `v`, and return the sum of the squared errors.

    `both` gets v above its reconstruction, σ(Σ partial + bias) − centre. `gradient` gets the sum of
    their differences.
    """
    error = 0.0
    gradient[:] = 0
    for i in range(v.shape[0]):
        seen = v[i]
        copy = both[i]
        dreamt = both[v.shape[0] + i]
        row_error = F(0)
        for j in range(seen.size):
            copy[j] = seen[j]
            dreamt[j] = bias[j]
        for part in range(partial.shape[0]):
            term = partial[part, i]
            for j in range(seen.size):
                dreamt[j] += term[j]
        for j in range(seen.size):
            mean = sigmoid(dreamt[j]) - centre[j]
            dreamt[j] = mean
            gradient[j] += seen[j] - mean
            row_error += (seen[j] - mean) ** 2
        error += float(row_error)
    return error


@kernel(writes(f32, 1), writes(f32, 1), reads(f32, 1), f32, f32, f32)
def momentum_step(
    w: Floats, velocity: Floats, gradient: Floats, momentum: float, gain: float, decay: float
) -> None:
    """Set velocity to momentum·velocity + gain·gradient − decay·w, and add it to w."""
    for i in range(w.size):
        step = momentum * velocity[i] + gain * gradient[i] - decay * w[i]
        step = F(0) if abs(step) < F(1e-30) else step  # no denormals
        velocity[i] = step
        w[i] += step
