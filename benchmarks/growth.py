"""Growth against Figures 3 and 4 written literally, PyTorch and scikit-learn."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from sklearn.neural_network import BernoulliRBM
from torch.nn.functional import binary_cross_entropy_with_logits

import fieldlab as fl
import peers
from common import command, race, rest, say
from fieldlab.compute.pool import collect, row_blocks
from fieldlab.core.arrays import as_floats
from fieldlab.growth.coefficient import leave_one_out
from fieldlab.growth.finetuning import CROSS_ENTROPY, fit_autoencoder
from fieldlab.growth.grow import Grower
from fieldlab.growth.rbm import band_slices, train_rbm
from fieldlab.nn.backprop import Objective
from fieldlab.nn.metrics import error
from fieldlab.runs.stage import Stage

random = np.random.default_rng(0)
SAMPLED = 4


def literal_seconds(nodes):
    """Every node costs the same PCA, so a few are timed and scaled up."""
    return len(nodes) * race(lambda: peers.corr_without(nodes, 0), rounds=SAMPLED, turns=1)[0]


def rbm_state(units, inputs):
    shapes = [(units, inputs), (units,), (inputs,)] * 2
    return [
        0.1 * (i == 0) * random.standard_normal(shape, np.float32) for i, shape in enumerate(shapes)
    ]


def numpy_epoch(rows, units):
    batches, state = np.split(rows, len(rows) // 100), rbm_state(units, rows.shape[1])
    return lambda: peers.rbm_epoch(
        np, peers.sigmoid, lambda shape: random.random(shape, np.float32), batches, state
    )


def kernels(folder):
    """The leave-one-out, and one RBM epoch."""
    for count in (600, 1000):
        nodes = random.standard_normal((count, 1000))
        assert abs(leave_one_out(nodes)[0] - peers.corr_without(nodes, 0)) < 1e-8
        (ours,) = race(lambda nodes=nodes: leave_one_out(nodes), rounds=2)
        say(
            f"Leave-one-out, {count} nodes",
            seconds=ours,
            times_literal=literal_seconds(nodes) / ours,
        )

    rows, state = random.random((2500, 1000), np.float32), rbm_state(650, 1000)
    epochs, tensors = train_rbm(rows, (650,), fl.GrowSettings()), [torch.tensor(a) for a in state]
    batches, weight, learner = (
        torch.from_numpy(rows).split(100),
        state[0],
        BernoulliRBM(650, batch_size=100, n_iter=5),
    )

    def products(band):
        for v in np.split(rows, 25):
            h = v @ weight[band].T
            dreamt = h @ weight[band]
            h2 = dreamt @ weight[band].T
            h.T @ v, h2.T @ dreamt

    ours, banded = race(
        lambda: next(epochs), lambda: collect(products, band_slices(650, 1000, 100)), rounds=10
    )
    (whole,), (plain,) = (
        race(lambda: products(slice(None)), rounds=10),
        race(numpy_epoch(rows, 650)),
    )
    (theirs,) = race(
        lambda: peers.rbm_epoch(torch, torch.sigmoid, torch.rand, batches, tensors), rounds=10
    )
    learnt = race(lambda: learner.fit(rows), rounds=2)[0] / 5
    say(
        "One RBM epoch, 1000 → 650 on 2500 rows",
        ms=1000 * ours,
        over_products=ours / min(whole, banded),
        times_numpy=plain / ours,
        times_torch=theirs / ours,
        times_sklearn=learnt / ours,
    )


def unrolled(folder):
    """Fine-tuning the standard deep autoencoder, with the same batches and steps in PyTorch."""
    data, settings = fl.load_for_growth("fashion"), fl.GrowSettings(epochs=10, finetune_epochs=0)
    start = fl.finish(Grower(data, settings).build((1000, 500, 250))).network
    x, epochs = torch.from_numpy(as_floats(data.train.rows)), 5
    batches = [x[rows] for _ in range(epochs) for rows in torch.randperm(len(x)).chunk(2)]

    def loss(parameters, batch):
        logits = peers.torch_logits(start, parameters, batch)
        return binary_cross_entropy_with_logits(logits, batch, reduction="sum") / len(batch)

    rest()
    ours = fl.finish(fit_autoencoder(Stage("finetune", start, epochs), data, 0))
    network, theirs = start, 0
    for batch in batches:
        network, spent = next(peers.torch_lbfgs(network, partial(loss, batch=batch), 3))
        theirs += spent
    objective, vector = Objective(start, data.train[:1000], CROSS_ENTROPY), start.vector()

    def products(rows):
        h = x[rows].numpy()
        for i, layer in enumerate(start.layers):
            below, h = h, h @ layer.weight.T
            h.T @ below, h @ layer.weight if i else None

    own, *bare = race(
        partial(objective, vector),
        partial(products, slice(1000)),
        partial(collect, products, row_blocks(1000, start.parameters)),
    )
    say(
        f"Fine-tuning 784-1000-500-250-30 for {epochs} epochs",
        seconds=ours.seconds,
        times_torch=theirs / ours.seconds,
        train_errors=tuple(round(error(n, data.train), 2) for n in (ours.network, network)),
        evaluation_over_products=own / min(bare),
    )


def search(folder):
    """The whole search on MFEAT, with the paper's settings.

    The literal time is the cost of each epoch and PCA that Figure 4 needs, measured at every
    size and multiplied out; running them all takes twenty minutes.
    """
    figures, _, peak = command("grow", "mfeat", "-o", folder / "g.fieldlab")
    run, data = fl.open_run(folder / "g.fieldlab"), fl.load_for_growth("mfeat")
    sizes, settings = figures["layers"], run.settings

    def rbm_seconds(units, inputs):
        return (
            settings.epochs
            * race(
                numpy_epoch(random.random((1500, inputs), np.float32), units), rounds=3, turns=1
            )[0]
        )

    literal = rbm_seconds(1000, data.inputs)
    for inputs, start, size in zip(sizes, settings.starts, sizes[1:], strict=False):
        for units in range(start + 25, size + 26, 25):
            literal += rbm_seconds(units, inputs) + literal_seconds(
                random.standard_normal((units, inputs))
            )
    ours = run.growth.seconds
    say(
        "fieldlab grow mfeat",
        layers=sizes,
        rbms_measured=[m.path[-1] for m in run.growth.measurements],
        search_seconds=ours,
        literal_seconds=literal,
        times_literal=literal / ours,
        whole_run_seconds=figures["seconds"],
        MB=peak,
    )


def stepping(folder):
    """The bracket's sizes against those of trying every size. This times nothing."""
    data = fl.load_for_growth("mfeat")
    run = fl.finish(fl.grow(data, settings := fl.GrowSettings(finetune_epochs=0)))
    stepped = fl.finish(fl.grow(data, replace(settings, search="step"), run))
    say("MFEAT's layers", bracket=run.network.sizes, step=stepped.network.sizes)
