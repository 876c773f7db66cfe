"""The papers' mathematics written plainly, in float64, sharing nothing with the engine."""

import numpy as np
from scipy.special import expit, log_softmax


def layers_of(network):
    return [(x.weight.astype(float), x.bias.astype(float), x.activation) for x in network.layers]


def activations(layers, x):
    hs = [x]
    for weight, bias, kind in layers:
        z = hs[-1] @ weight.T + bias
        hs.append(
            {
                "sigmoid": expit,
                "linear": np.asarray,
                "softmax": lambda z: np.exp(log_softmax(z, 1)),
            }[kind](z)
        )
    return hs


def sparse_objective(layers, x, s):
    """Equations 1 to 3 of the merging paper, with ½ on the error."""
    _, h, y = activations(layers, x)
    p, q = s.sparsity_target, h.mean(axis=0)
    kl = np.sum(p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)))
    w = np.concatenate([weight.ravel() for weight, _, _ in layers])
    penalty = {
        "sae": s.alpha / 2 * np.sum(w**2),
        "ncae": s.negative_l2 / 2 * np.sum(w[w < 0] ** 2),
        "l1l2-ncae": s.negative_l2 / 2 * np.sum(w[w < 0] ** 2) + s.negative_l1 * np.sum(-w[w < 0]),
    }[s.model]
    return np.sum((y - x) ** 2) / len(x) / 2 + s.sparsity_weight * kl + penalty


def numerical_gradient(function, layers, step=1e-6):
    gradient = []
    for array in (a for weight, bias, _ in layers for a in (weight, bias)):
        for index in np.ndindex(array.shape):
            array[index] += step
            above = function(layers)
            array[index] -= 2 * step
            gradient.append((above - function(layers)) / (2 * step))
            array[index] += step
    return np.array(gradient)


def agglomerate(filters, tau):
    """Equation 10: join the most similar pair of clusters while its mean NGC is above τ."""
    ngc, clusters = np.corrcoef(filters), [[i] for i in range(len(filters))]
    while len(clusters) > 1:
        pairs = [
            (ngc[np.ix_(a, b)].mean(), i, j)
            for i, a in enumerate(clusters)
            for j, b in enumerate(clusters[:i])
        ]
        best, i, j = max(pairs)
        if not best > tau:
            break
        clusters[j] += clusters.pop(i)
    return sorted(map(sorted, clusters))


def calculate_corr(main, other, alpha=0.8):
    """Figure 3 of the growth paper."""
    _, singular, axes = np.linalg.svd(main - main.mean(axis=0), full_matrices=False)
    nonzero = singular > 1e-7 * max(singular.max(), 1e-7 * np.abs(main).max(), 1e-300)
    values, vectors = singular[nonzero] ** 2, axes[nonzero]
    results = []
    for node in other:
        if not len(values) or not node.any():
            results.append(0.0)
            continue
        parallel = sum((node @ vector) * vector for vector in vectors)
        along, across = np.linalg.norm(parallel), np.linalg.norm(node - parallel)
        tune = np.sum(np.abs(vectors @ (node / np.linalg.norm(node)) * values)) / values.sum()
        results.append(along / (along + across) * (alpha + (1 - alpha) * tune))
    return np.mean(results)


def corr_each(nodes):
    return np.array([calculate_corr(np.delete(nodes, i, 0), nodes[[i]]) for i in range(len(nodes))])


def optimize_layer(weights_at, size, most, step, threshold):
    """Figure 4."""
    while size < most:
        size += step
        nodes = weights_at(size)
        selected = np.argsort(-corr_each(nodes))[:step]
        if calculate_corr(np.delete(nodes, selected, 0), nodes[selected]) > threshold:
            return size - step
    return size


def rbm_epochs(batches, weight, noise, epochs, rate, cost, linear):
    """Hinton and Salakhutdinov's CD-1. `noise(shape)` gives the random numbers of one batch."""
    hidden, visible = np.zeros(len(weight)), np.zeros(weight.shape[1])
    dw, dh, dv = 0, 0, 0
    mean = np.asarray if linear else expit
    for epoch in range(1, epochs + 1):
        momentum = 0.5 if epoch <= 5 else 0.9
        for v in batches:
            h = mean(v @ weight.T + hidden)
            states = h + noise(h.shape) if linear else h > noise(h.shape)
            v2 = expit(states @ weight + visible)
            h2 = mean(v2 @ weight.T + hidden)
            dw = momentum * dw + rate * ((h.T @ v - h2.T @ v2) / len(v) - cost * weight)
            dh = momentum * dh + rate * (h - h2).mean(axis=0)
            dv = momentum * dv + rate * (v - v2).mean(axis=0)
            weight, hidden, visible = weight + dw, hidden + dh, visible + dv
    return weight, hidden, visible
