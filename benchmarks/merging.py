"""A merge and Algorithm 2, against SciPy and PyTorch doing as the paper says."""

import time

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

import fieldlab as fl
import inputs
import peers
from common import race, say, seconds
from fieldlab.core.arrays import as_floats
from fieldlab.merging.algorithms import stops_paying
from fieldlab.merging.merger import Merger
from fieldlab.nn.metrics import error


def plain_merge(network, x, tau):
    """Cluster, take the centroids, and refit the decoder by ridge least squares."""
    up, down = network.layers
    clusters = fcluster(linkage(pdist(up.weight, "correlation"), "average"), 1 - tau, "distance")
    members = np.float32(np.unique(clusters)[:, None] == clusters)
    members /= members.sum(axis=1, keepdims=True)
    merged = fl.Layer(members @ up.weight, members @ up.bias)
    wanted = peers.sigmoid(up.preactivation(x)) @ down.weight.T + down.bias
    h = np.column_stack([peers.sigmoid(merged.preactivation(x)), np.ones(len(x), np.float32)])
    fit = np.linalg.solve(h.T @ h + 1e-2 * np.eye(h.shape[1]), h.T @ wanted)
    return fl.Network((merged, fl.Layer(fit[:-1].T, fit[-1])))


def plain_scan(run, data):
    """Algorithm 2 with the paper's 50 and 150 plain iterations, and our rule for stopping."""
    x, start, best = as_floats(data.train.rows), time.perf_counter(), None

    def retrained(network, iterations):
        loss = peers.torch_sparse_loss(network, x, run.settings)
        return next(peers.torch_lbfgs(network, loss, iterations))[0]

    uncut = error(run.network, data.train)
    for tau in np.arange(0.1, 1, 0.05):
        merged = plain_merge(run.network, x[:3000], tau)
        if best and merged.sizes == best[0].sizes:
            continue
        now = error(network := retrained(merged, 50), data.train)
        if best and stops_paying(best[1], now, uncut, 0.01):
            break
        best = network, now
    return retrained(best[0], 150), time.perf_counter() - start


def one_merge(data, hidden):
    network = fl.finish(fl.train(data, fl.TrainSettings(hidden=hidden, iterations=20))).network
    merger = Merger(network, 0, data.train, fl.MergeSettings())
    x, cut = as_floats(merger.samples.rows), fl.Cut(0.7)

    def merge(merger):
        return merger.merged(merger.tree.clusters(cut))

    first, again, theirs = race(
        lambda: merge(Merger(network, 0, data.train, merger.settings)),
        lambda: merge(merger),
        lambda: plain_merge(network, x, cut.tau),
        rounds=2,
    )
    assert merge(merger).sizes == plain_merge(network, x, cut.tau).sizes
    say(
        f"One merge of {hidden} filters",
        ms=1000 * first,
        times_scipy=theirs / first,
        times_scipy_at_another_tau=theirs / again,
    )


def merging(folder):
    data = inputs.fashion(4000)
    for hidden in (16, 200, 2000):
        one_merge(data, hidden)
    run, found = fl.finish(fl.train(data)), []
    ours = seconds(lambda: found.append(fl.finish(fl.auto_merge(run, data)).network))
    network, theirs = plain_scan(run, data)
    say(
        "Algorithm 2 on 200 filters",
        seconds=ours,
        times_torch=theirs / ours,
        filters=(found[0].sizes[0], network.sizes[0]),
        test_errors=tuple(round(error(n, data.test), 2) for n in (found[0], network)),
    )
