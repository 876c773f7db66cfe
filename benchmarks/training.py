"""Sparse autoencoders against NumPy + SciPy, PyTorch and JAX."""

import time
from dataclasses import replace
from functools import partial

import numpy as np

import fieldlab as fl
import inputs
import peers
from common import command, race, rest, say
from fieldlab.autoencoders.training import starting_network
from fieldlab.compute.pool import collect, row_blocks
from fieldlab.core.arrays import as_floats
from fieldlab.nn.backprop import Objective

ADAM_RATES = (3e-3, 1e-2, 3e-2)


def judge(data, settings):
    """network → its objective on all of the samples."""
    return lambda net: Objective(net, data.train, settings.loss)(net.vector()).objective


def default_run(targets, objective_of, data, settings):
    """What a user gets: the whole run's seconds and objective; and the seconds until a snapshot
    first met each target, or infinity. Judging a snapshot is not timed."""
    rest()
    met = [float("inf")] * len(targets)
    spent, start = 0.0, time.perf_counter()
    for run in fl.train(data, settings):
        spent += time.perf_counter() - start
        for index, target in enumerate(targets):
            near = spent < met[index] and run.stages[0].history[-1].objective < 1.02 * target
            if near and objective_of(run.network) <= target:
                met[index] = spent
        start = time.perf_counter()
    return spent, objective_of(run.network), met


def one_evaluation(name, data, settings, start, x, rounds):
    vector, (up, down) = start.vector(), start.layers
    ours, plain = (
        Objective(start, data.train, settings.loss),
        peers.numpy_objective(start, x, settings),
    )
    if settings.model != "dropout":  # whose masks differ
        same = np.allclose(ours(vector).gradient, plain(vector)[1], rtol=1e-2, atol=1e-2)
        assert same, "the peer computes something else"

    def five_products(block):
        h = x[block] @ up.weight.T
        y = h @ down.weight.T
        return y.T @ h, (y @ down.weight).T @ x[block]

    loss, parameters = peers.torch_sparse_loss(start, x, settings), peers.torch_parameters(start)
    own, numpy, torch, jax, *products = race(
        partial(ours, vector),
        partial(plain, vector),
        lambda: loss(parameters).backward(),
        partial(peers.jax_objective(start, x, settings), vector),
        partial(five_products, slice(None)),
        partial(collect, five_products, row_blocks(len(x), start.parameters)),
        rounds=rounds,
    )
    gains = {"numpy": numpy / own, "torch": torch / own, "jax": jax / own}
    ratios = {f"times_{peer}": gain for peer, gain in gains.items()}
    say(f"{name}, one evaluation", ms=1000 * own, over_products=own / min(products), **ratios)


def compare(name, data, settings, heat=200, adam_steps=400):
    """Every peer runs a `heat` of plain iterations, and the quickest runs the paper's 200."""
    x, objective_of = as_floats(data.train.rows), judge(data, settings)
    start = starting_network(data.train, replace(settings, optimizer="paper"))
    one_evaluation(name, data, settings, start, x, rounds=10 if heat == 200 else 3)
    loss = peers.torch_sparse_loss(start, x, settings)
    runners = {
        "numpy": partial(peers.scipy_lbfgs, peers.numpy_objective(start, x, settings), start),
        "torch": lambda iterations: next(peers.torch_lbfgs(start, loss, iterations)),
        "jax": partial(peers.scipy_lbfgs, peers.jax_objective(start, x, settings), start),
    }
    results = {peer: run(heat) for peer, run in runners.items()}
    say(f"{name}, seconds for {heat} plain iterations", **{p: r[1] for p, r in results.items()})
    fastest = min(results, key=lambda peer: results[peer][1])
    network, theirs = results[fastest] if heat == 200 else runners[fastest](200)
    target = objective_of(network)
    if settings.model == "dropout":  # fresh masks do better than the peers' one, so ask for that
        fresh = fl.finish(fl.train(data, replace(settings, optimizer="paper")))
        target = min(target, objective_of(fresh.network))
    epochs, warm = -(-adam_steps // -(-len(x) // 256)), starting_network(data.train, settings)
    tries = [fl.finish(peers.torch_adam(warm, loss, len(x), rate, epochs)) for rate in ADAM_RATES]
    adams = min((objective_of(network), spent) for network, spent in tries)
    whole, reached, met = default_run((target, adams[0]), objective_of, data, settings)
    say(f"{name}, our default run", seconds=whole, objective=reached)
    peers_results = {fastest: (target, theirs), "Adam": adams}
    for (peer, (objective, spent)), equal in zip(peers_results.items(), met, strict=True):
        say(
            f"{name}, {peer}",
            seconds=spent,
            objective=objective,
            times_our_whole_run=spent / whole,
            times_ours_to_that_objective=spent / equal if equal <= whole else "not reached",
        )


def headline(folder):
    """Full MNIST, SAE, 200 filters."""
    data, settings = fl.load_data("mnist"), fl.TrainSettings()
    compare("MNIST SAE 200", data, settings, heat=8, adam_steps=2000)

    figures, spent, peak = command("train", "mnist", "-o", folder / "a.fieldlab")
    say(
        "fieldlab train mnist",
        objective=figures["objective"],
        training_seconds=figures["seconds"],
        wall=spent,
        MB=peak,
    )


def wide(folder):
    """Inputs that the optimiser was not tuned on."""
    fashion, settings = inputs.fashion(4000), fl.TrainSettings
    compare("Fashion SAE 200", fashion, settings())
    compare("Fashion NCAE 200", fashion, settings(model="ncae"))
    compare("Fashion L1/L2-NCAE 200", fashion, settings(model="l1l2-ncae"))
    compare("Fashion DpAE 200", fashion, settings(model="dropout"))
    compare("Fashion SAE 16", fashion, settings(hidden=16))
    compare("MFEAT SAE 2000", fl.load_data("mfeat"), settings(hidden=2000))
    compare("Colour patches SAE 100", inputs.colour_patches(), settings(hidden=100))
    if faces := inputs.faces():
        compare("165 faces SAE 100", faces, settings(hidden=100))


def tenfold(folder):
    """Time and memory on ten times MNIST."""
    images, found = fl.load_data("mnist").train.rows, []
    for copies in (1, 10):
        np.savez(folder / "d.npz", x_train=np.tile(images, (copies, 1)), x_test=images[:1000])
        found.append(command("train", folder / "d.npz", "-o", folder / "a.fieldlab")[1:])
    say(
        "Ten times MNIST",
        seconds=found[1][0],
        times_the_time=found[1][0] / found[0][0],
        MB=found[1][1],
        times_the_memory=found[1][1] / found[0][1],
    )
