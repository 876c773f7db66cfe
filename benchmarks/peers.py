"""The papers' methods as one would ordinarily write them, in float32. None of this is shipped."""

import time

import numpy as np
import torch
from scipy.optimize import minimize

from common import seconds


def sigmoid(z):
    """In place. Several times faster than scipy.special.expit."""
    with np.errstate(over="ignore"):
        np.exp(np.negative(z, out=z), out=z)
    z += 1
    return np.reciprocal(z, out=z)


def strengths(s):
    """α, α₂ and α₁."""
    return (
        (0, s.negative_l2, s.negative_l1 * (s.model != "ncae"))
        if s.nonnegative
        else (s.alpha, 0, 0)
    )


def dropout_mask(network, count, s):
    """One for the whole run, as these optimisers need."""
    if s.model != "dropout":
        return None
    luck = np.random.default_rng(1).random((count, network.sizes[0]), np.float32)
    return (luck >= s.dropout) / np.float32(1 - s.dropout)


def numpy_objective(network, x, s):
    (decay, l2, l1), p, n = strengths(s), s.sparsity_target, len(x)
    mask = dropout_mask(network, n, s)

    def objective(vector):
        (w1, b1), (w2, b2) = network.split(vector.astype(np.float32))
        h = sigmoid(x @ w1.T + b1)
        fed = h if mask is None else h * mask
        y = fed @ w2.T
        y += b2
        miss = sigmoid(y) - x
        q = np.clip(h.mean(axis=0, dtype=np.float64), 1e-9, 1 - 1e-9)
        value = np.einsum("ij,ij->i", miss, miss).mean(dtype=np.float64) / 2
        value += s.sparsity_weight * np.sum(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))
        miss *= y
        miss *= np.subtract(1, y, out=y)
        back = miss @ w2 if mask is None else miss @ w2 * mask
        back += np.float32(s.sparsity_weight * ((1 - p) / (1 - q) - p / q))
        back *= h * (1 - h)
        gradient = []
        for w, delta, below in ((w1, back, x), (w2, miss, fed)):
            negative = np.minimum(w, 0)
            value += (
                decay / 2 * np.vdot(w, w)
                + l2 / 2 * np.vdot(negative, negative)
                - l1 * negative.sum()
            )
            gradient += [
                (delta.T @ below / n + decay * w + l2 * negative - l1 * (w < 0)).ravel(),
                delta.mean(axis=0),
            ]
        return float(value), np.concatenate(gradient).astype(np.float64)

    return objective


def scipy_lbfgs(objective, network, iterations=200):
    """The network reached, and the seconds."""
    start, options = (
        time.perf_counter(),
        {"maxiter": iterations, "maxcor": 10, "ftol": 0, "gtol": 0},
    )
    found = minimize(
        objective, network.vector().astype(float), jac=True, method="L-BFGS-B", options=options
    )
    return network.with_vector(found.x), time.perf_counter() - start


def traced_loss(xp, squash, parameters, x, s, mask=None):
    """For PyTorch or JAX."""
    (w1, b1, w2, b2), (decay, l2, l1), p = parameters, strengths(s), s.sparsity_target
    h = squash(x @ w1.T + b1)
    q = h.mean(0).clip(1e-6, 1 - 1e-6)
    fed = h if mask is None else h * mask
    loss = ((squash(fed @ w2.T + b2) - x) ** 2).sum() / (2 * len(x))
    loss += s.sparsity_weight * (p * xp.log(p / q) + (1 - p) * xp.log((1 - p) / (1 - q))).sum()
    for w in (w1, w2):
        negative = (w - abs(w)) / 2
        loss += (
            l2 / 2 * (negative**2).sum() - l1 * negative.sum() if l2 else decay / 2 * (w**2).sum()
        )
    return loss


def torch_parameters(network):
    return [
        torch.tensor(a, requires_grad=True)
        for layer in network.layers
        for a in (layer.weight, layer.bias)
    ]


def torch_network(network, parameters):
    return network.with_vector(np.concatenate([p.detach().numpy().ravel() for p in parameters]))


def torch_sparse_loss(network, x, s):
    mask = dropout_mask(network, len(x), s)
    x, mask = torch.from_numpy(x), None if mask is None else torch.from_numpy(mask)

    def loss(parameters, rows=slice(None)):
        own = None if mask is None else mask[rows]
        return traced_loss(torch, torch.sigmoid, parameters, x[rows], s, own)

    return loss


def torch_logits(network, parameters, h):
    for i, layer in enumerate(network.layers[:-1]):
        h = torch.nn.functional.linear(h, *parameters[2 * i : 2 * i + 2])
        h = h.sigmoid_() if layer.activation == "sigmoid" else h
    return torch.nn.functional.linear(h, *parameters[-2:])


def torch_lbfgs(network, loss_of, iterations=200, stretches=1):
    """The network and the seconds so far, after each stretch of so many iterations."""
    parameters, spent = torch_parameters(network), 0.0
    optimiser = torch.optim.LBFGS(
        parameters,
        max_iter=iterations,
        max_eval=5 * iterations,
        history_size=10,
        line_search_fn="strong_wolfe",
        tolerance_grad=0,
        tolerance_change=0,
    )

    def closure():
        optimiser.zero_grad()
        (loss := loss_of(parameters)).backward()
        return loss

    for stretch in range(stretches):
        # Each step begins with an evaluation that one long run would not need.
        spared = seconds(closure) if stretch else 0
        spent += seconds(lambda: optimiser.step(closure)) - spared
        yield torch_network(network, parameters), spent


def torch_adam(network, batch_loss, count, rate, epochs, batch=256):
    """The network and the seconds after each epoch, with the rate falling linearly."""
    torch.manual_seed(0)
    parameters, spent = torch_parameters(network), 0.0
    optimiser = torch.optim.Adam(parameters, rate, fused=True)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0.02, epochs * -(-count // batch))
    for _ in range(epochs):
        start = time.perf_counter()
        for chosen in torch.randperm(count).split(batch):
            optimiser.zero_grad()
            batch_loss(parameters, chosen).backward()
            optimiser.step()
            schedule.step()
        spent += time.perf_counter() - start
        yield (torch_network(network, parameters), spent)


def jax_objective(network, x, s):
    import jax

    def loss(vector, x, mask):
        parameters = [a for pair in network.split(vector) for a in pair]
        return traced_loss(jax.numpy, jax.nn.sigmoid, parameters, x, s, mask)

    compiled = jax.jit(jax.value_and_grad(loss))
    on_device = jax.device_put((x, dropout_mask(network, len(x), s)))

    def objective(vector):
        value, gradient = compiled(vector.astype(np.float32), *on_device)
        return float(value), np.asarray(gradient, np.float64)

    objective(network.vector())  # compiling is not timed, for it or for us
    return objective


def rbm_epoch(xp, squash, uniform, batches, state):
    """Hinton's CD-1, for NumPy or PyTorch. `state` is [w, hidden, visible] and their velocities."""
    w, hidden, visible, *velocities = state
    for v in batches:
        h = squash(v @ w.T + hidden)
        v2 = squash(xp.asarray(h > uniform(h.shape), dtype=h.dtype) @ w + visible)
        h2 = squash(v2 @ w.T + hidden)
        gradients = (h.T @ v - h2.T @ v2) / len(v) - 2e-4 * w, (h - h2).mean(0), (v - v2).mean(0)
        for value, velocity, gradient in zip(state, velocities, gradients, strict=False):
            velocity *= 0.9
            velocity += 0.1 * gradient
            value += velocity


def corr_without(nodes, i):
    """Figure 3 for one node, with the PCA by the smaller Gram matrix: the quickest literal way."""
    main = np.delete(nodes, i, axis=0)
    main -= main.mean(axis=0)
    values, vectors = np.linalg.eigh(main @ main.T)
    kept = values > 1e-10 * values[-1]
    components = (main @ nodes[i]) @ vectors[:, kept] / np.sqrt(values[kept])
    length, along = np.linalg.norm(nodes[i]), np.linalg.norm(components)
    tune = np.abs(components) @ values[kept] / (length * values[kept].sum())
    return along / (along + np.sqrt(max(length**2 - along**2, 0))) * (0.8 + 0.2 * tune)
