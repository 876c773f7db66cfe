"""A merge and Algorithm 2, against SciPy and PyTorch doing as the paper says."""

import time
from functools import partial

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist

import fieldlab as fl
import inputs
import peers
from common import race, rest, say, seconds
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import as_floats
from fieldlab.mergeable import as_mergeable
from fieldlab.mergeable.interface import MergePlan
from fieldlab.merging.algorithms import stops_paying
from fieldlab.merging.merger import Merger
from fieldlab.nn.metrics import error


def shared_by_merges(network, x):
    """The tree, and the weighted sums that a refit should keep."""
    up, down = network.layers
    wanted = peers.sigmoid(up.preactivation(x)) @ down.weight.T + down.bias
    return linkage(pdist(up.weight, "correlation"), "average"), wanted


def plain_merge(network, x, tau, shared):
    """Cut, take the centroids, and refit the decoder by ridge least squares."""
    up, (tree, wanted) = network.layers[0], shared
    clusters = fcluster(tree, 1 - tau, "distance")
    members = np.float32(np.unique(clusters)[:, None] == clusters)
    members /= members.sum(axis=1, keepdims=True)
    merged = fl.Layer(members @ up.weight, members @ up.bias)
    h = np.column_stack([peers.sigmoid(merged.preactivation(x)), np.ones(len(x), np.float32)])
    fit = np.linalg.solve(h.T @ h + 1e-2 * np.eye(h.shape[1]), h.T @ wanted)
    return fl.Network((merged, fl.Layer(fit[:-1].T, fit[-1])))


def retrained(network, data, settings, iterations):
    loss = peers.torch_sparse_loss(network, as_floats(data.train.rows), settings)
    return next(peers.torch_lbfgs(network, loss, iterations))[0]


def plain_scan(run, data):
    """Algorithm 2 with the paper's 50 and 150 plain iterations, and our rule for stopping."""
    x, start, best = as_floats(data.train.rows)[:3000], time.perf_counter(), None
    uncut, shared = error(run.network, data.train), shared_by_merges(run.network, x)
    for tau in np.arange(0.1, 1, 0.05):
        merged = plain_merge(run.network, x, tau, shared)
        if best and merged.sizes == best[0].sizes:
            continue
        now = error(network := retrained(merged, data, run.settings, 50), data.train)
        if best and stops_paying(best[1], now, uncut, 0.01):
            break
        best = network, now
    return retrained(best[0], data, run.settings, 150), time.perf_counter() - start


def one_merge(data, hidden):
    network = fl.finish(fl.train(data, fl.TrainSettings(hidden=hidden, iterations=20))).network
    merger = Merger(network, 0, data.train, fl.MergeSettings())
    x = as_floats(merger.samples.rows)
    shared = shared_by_merges(network, x)
    taus = (0.7, 0.4, 0.6, 0.3, 0.5)

    def merge(merger, tau):
        return merger.merged(merger.tree.clusters(fl.Cut(tau)))

    first, their_first, further, their_further = race(
        lambda: merge(Merger(network, 0, data.train, merger.settings), 0.7),
        lambda: plain_merge(network, x, 0.7, shared_by_merges(network, x)),
        lambda: [merge(merger, tau) for tau in taus],
        lambda: [plain_merge(network, x, tau, shared) for tau in taus],
        rounds=1,
    )
    assert merge(merger, 0.7).sizes == plain_merge(network, x, 0.7, shared).sizes
    say(
        f"One merge of {hidden} filters",
        ms=1000 * first,
        times_scipy=their_first / first,
        times_scipy_at_further_taus=their_further / further,
    )


def merging(folder):
    data = inputs.fashion(4000)
    for hidden in (16, 200, 2000):
        one_merge(data, hidden)
    run = fl.finish(fl.train(data))
    network, theirs = plain_scan(run, data)
    say(
        "The peer's Algorithm 2",
        seconds=theirs,
        filters=network.sizes[0],
        error=error(network, data.test),
    )
    x = as_floats(data.train.rows)[:3000]
    for objective in ("members", "paper"):
        rest()
        start = time.perf_counter()
        ours = fl.finish(fl.auto_merge(run, data, fl.MergeSettings(objective=objective)))
        spent = time.perf_counter() - start
        tau = ours.stages[-1].merged[0].tau
        alike = plain_merge(run.network, x, tau, shared_by_merges(run.network, x))
        say(
            f"Algorithm 2 on 200 filters, retraining as {objective}",
            seconds=spent,
            times_torch=theirs / spent,
            filters=ours.network.sizes[0],
            error=error(ours.network, data.test),
            peers_error_at_that_size=error(retrained(alike, data, run.settings, 200), data.test),
        )


def previews(folder):
    """From τ to the previewed error, wherever τ is. The first preview of a layer also works out
    what the later ones share, and takes longest if it merges least."""
    data = fl.load_data("mnist", fl.ReadOptions(samples=8000))
    for hidden, iterations in ((1000, 15), (10_000, 4)):
        settings = fl.TrainSettings(hidden=hidden, iterations=iterations)
        network = as_mergeable(fl.finish(fl.train(data, settings)), data).prepare()
        times = {}
        with serial_blas():  # as in the window
            first = seconds(partial(network.preview, MergePlan(cuts={0: fl.Cut(keep=hidden - 1)})))
            for percent in (50, 90, 10, 70, 30, 99):
                plan = MergePlan(cuts={0: fl.Cut(keep=hidden * percent // 100)})
                times[f"to_{percent}%"] = seconds(partial(network.preview, plan))
        say(f"Previewing {hidden} filters, seconds", first=first, **times)
