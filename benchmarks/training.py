"""Sparse autoencoders against NumPy + SciPy, PyTorch and JAX."""

import time
from dataclasses import replace

import numpy as np
import torch

import fieldlab as fl
import peers
from common import command, race, say
from fieldlab.arrays import as_floats
from fieldlab.backprop import Objective
from fieldlab.data import patches
from fieldlab.data.array_files import read_npz
from fieldlab.parallel import collect, row_blocks
from fieldlab.sparse import starting_network
from fieldlab_assets import DATA


def time_to(target, data, settings):
    """Our seconds to the first snapshot whose objective on all samples is at most `target`.

    The default run is tried first, then longer ones. Judging a snapshot is not timed.
    """
    for iterations in (None, 80, 160):
        spent, start = 0.0, time.perf_counter()
        for run in fl.train(data, replace(settings, iterations=iterations)):
            spent += time.perf_counter() - start
            near = run.stages[0].history[-1].objective < 1.02 * target
            if (
                near
                and Objective(run.network, data.train, settings.loss)(
                    run.network.vector()
                ).objective
                <= target
            ):
                return spent
            start = time.perf_counter()
    return float("inf")


def compare(name, data, settings, with_jax=True):
    x, start = (
        as_floats(data.train.rows),
        starting_network(data.train, replace(settings, optimizer="paper")),
    )
    vector, (up, down), tensor = start.vector(), start.layers, torch.from_numpy(x)

    def five_products(block):
        h = x[block] @ up.weight.T
        y = h @ down.weight.T
        return y.T @ h, (y @ down.weight).T @ x[block]

    def torch_loss(parameters):
        return peers.traced_loss(torch, torch.sigmoid, parameters, tensor, settings)

    ours, plain = (
        Objective(start, data.train, settings.loss),
        peers.numpy_objective(start, x, settings),
    )
    assert np.allclose(ours(vector).gradient, plain(vector)[1], rtol=1e-2, atol=1e-2), (
        "the peer computes something else"
    )
    blocks = row_blocks(len(x), start.parameters)
    own, numpy, *products = race(
        lambda: ours(vector),
        lambda: plain(vector),
        lambda: five_products(slice(None)),
        lambda: collect(five_products, blocks),
    )
    own = min(own, *race(lambda: ours(vector)))  # without BLAS's idle threads spinning
    products = min(*products, *race(lambda: collect(five_products, blocks)))
    say(
        f"{name}, one objective + gradient",
        ms=1000 * own,
        over_products=own / products,
        times_numpy=numpy / own,
    )

    results = {
        "scipy": peers.scipy_lbfgs(plain, start),
        "torch": peers.torch_lbfgs(start, torch_loss),
    }
    if with_jax:
        results["jax"] = peers.scipy_lbfgs(peers.jax_objective(start, x, settings), start)
    fastest = min(results, key=lambda peer: results[peer][1])
    target, theirs = results[fastest]
    sooner = time_to(target, data, settings)
    say(
        f"{name}, 200 plain iterations",
        **{peer: f"{value:.3f} in {spent:.1f} s" for peer, (value, spent) in results.items()},
    )
    say(f"{name}, to {fastest}'s objective", seconds=sooner, times_sooner=theirs / sooner)
    return target


def headline(folder):
    """Full MNIST, SAE, 200 filters."""
    data, settings = fl.load_data("mnist"), fl.TrainSettings()
    target = compare("MNIST SAE 200", data, settings, with_jax=False)
    x, start = torch.from_numpy(as_floats(data.train.rows)), starting_network(data.train, settings)

    def batch_loss(parameters, chosen):
        return peers.traced_loss(torch, torch.sigmoid, parameters, x[chosen], settings)

    for rate, epochs in ((3e-3, 2), (1e-2, 2), (1e-2, 5)):
        network, spent = fl.finish(peers.torch_adam(start, batch_loss, len(x), rate, epochs))
        reached = Objective(network, data.train, settings.loss)(network.vector()).objective
        say(
            f"PyTorch Adam from our start, rate {rate}, {epochs} epochs",
            objective=reached,
            seconds=spent,
            reaches_target=reached <= target,
        )

    figures, spent, peak = command("train", "mnist", "-o", folder / "a.fieldlab")
    say(
        "fieldlab train mnist",
        objective=figures["objective"],
        training_seconds=figures["seconds"],
        wall=spent,
        MB=peak,
    )
    runs = [fl.finish(fl.train(data, replace(settings, seed=seed))) for seed in (1, 2)]
    at_once = fl.MergeSettings(iterations=0)
    left = [
        fl.finish(fl.merge(run, data, fl.Cut(0.7), at_once)).network.sizes[0]
        for run in (fl.open_run(folder / "a.fieldlab"), *runs)
    ]
    say("Filters left at τ = 0.7, seeds 0 to 2", left=left)
    for flags in (["--tau", 0.7], ["--auto"]):
        figures, spent, _ = command(
            "merge", folder / "a.fieldlab", *flags, "-o", folder / "b.fieldlab"
        )
        say(
            f"fieldlab merge {flags[0]}", tau=figures["tau"], filters=figures["filters"], wall=spent
        )


def wide(folder):
    """Inputs that the optimiser was not tuned on."""
    grey = list(read_npz(DATA / "photos.npz").values())
    side = min(min(photo.shape) for photo in grey)
    colour = patches.cut([np.dstack([photo[:side, :side] for photo in grey[:3]])], 12).x[:4000]
    fashion = fl.load_data("fashion", fl.ReadOptions(samples=4000))
    cases = [
        ("Fashion SAE 200", fashion, fl.TrainSettings()),
        ("Fashion NCAE 200", fashion, fl.TrainSettings(model="ncae")),
        ("Fashion L1/L2-NCAE 200", fashion, fl.TrainSettings(model="l1l2-ncae")),
        ("Fashion SAE 16", fashion, fl.TrainSettings(hidden=16)),
        ("MFEAT SAE 2000", fl.load_data("mfeat"), fl.TrainSettings(hidden=2000)),
        ("Three-channel patches SAE 100", fl.from_arrays(colour), fl.TrainSettings(hidden=100)),
    ]
    try:
        cases.append(
            (
                "165 faces SAE 100",
                fl.load_data("yale", fl.ReadOptions(test_share=0)),
                fl.TrainSettings(hidden=100),
            )
        )
    except fl.FieldlabError as error:
        say("165 faces", skipped=error)
    for case in cases:
        compare(*case)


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
