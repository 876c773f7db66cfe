"""Growth against Figures 3 and 4 written literally, PyTorch and scikit-learn."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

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
from fieldlab.growth.grow import PRODUCTS_IN_UPDATE, Grower
from fieldlab.growth.rbm import band_slices, train_rbm
from fieldlab.growth.settings import PRESETS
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


def epoch_products_seconds(rows, units):
    """An RBM epoch's five matrix products alone: whole or in bands, whichever is quicker."""
    weight = rbm_state(units, rows.shape[1])[0]

    def products(band):
        for v in np.split(rows, len(rows) // 100):
            h = v @ weight[band].T
            dreamt = h @ weight[band]
            h2 = dreamt @ weight[band].T
            h.T @ v, h2.T @ dreamt

    bands = band_slices(units, rows.shape[1], 100)
    return min(race(lambda: collect(products, bands), lambda: products(slice(None)), rounds=10))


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
    batches = torch.from_numpy(rows).split(100)
    learner = BernoulliRBM(650, batch_size=100, n_iter=5)
    (ours,) = race(lambda: next(epochs), rounds=10)
    (plain,) = race(numpy_epoch(rows, 650))
    (theirs,) = race(
        lambda: peers.rbm_epoch(torch, torch.sigmoid, torch.rand, batches, tensors), rounds=10
    )
    learnt = race(lambda: learner.fit(rows), rounds=2)[0] / 5
    say(
        "One RBM epoch, 1000 → 650 on 2500 rows",
        ms=1000 * ours,
        over_products=ours / epoch_products_seconds(rows, 650),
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


def stack_products_seconds(widths, rows, settings):
    """The bare matrix products of training RBMs of these widths once."""
    return settings.epochs * sum(
        epoch_products_seconds(random.random((rows, inputs), np.float32), units)
        for inputs, units in pairwise(widths)
    )


def work_over_the_stacks(run, data):
    """The search's multiply-adds, over those of training the chosen RBMs once."""
    weights = sum(a * b for a, b in pairwise((data.inputs, *run.growth.chosen)))
    once = PRODUCTS_IN_UPDATE * weights * len(data.train) * run.settings.epochs
    return run.growth.multiply_adds / once


def search(folder):
    """The whole search on MFEAT, with the paper's settings.

    The literal time is the cost of each epoch and PCA that Figure 4 needs, measured at every
    size and multiplied out; running them all takes twenty minutes. The search is also set against
    training the chosen stack once: by counting multiply-adds, and by timing its bare products.
    """
    figures, _, peak = command("grow", "mfeat", "-o", folder / "g.fieldlab")
    run, data = fl.open_run(folder / "g.fieldlab"), fl.load_for_growth("mfeat")
    sizes, settings, rows = figures["layers"], run.settings, len(data.train)

    def rbm_seconds(units, inputs):
        epoch = numpy_epoch(random.random((rows, inputs), np.float32), units)
        return settings.epochs * race(epoch, rounds=3, turns=1)[0]

    literal = rbm_seconds(1000, data.inputs)
    for inputs, start, size in zip(sizes, settings.starts, sizes[1:], strict=False):
        for units in range(start + 25, size + 26, 25):
            literal += rbm_seconds(units, inputs) + literal_seconds(
                random.standard_normal((units, inputs))
            )
    ours, widths = run.growth.seconds, (data.inputs, *sizes)
    say(
        "fieldlab grow mfeat",
        layers=sizes,
        judged_early=[m.path[-1] for m in run.growth.early],
        trained_in_full=[m.path[-1] for m in run.growth.measurements],
        search_seconds=ours,
        literal_seconds=literal,
        times_literal=literal / ours,
        multiply_adds_over_the_stacks=work_over_the_stacks(run, data),
        seconds_over_the_stacks_products=ours / stack_products_seconds(widths, rows, settings),
        whole_run_seconds=figures["seconds"],
        MB=peak,
    )


def scouting(folder):
    """The default search at the paper's scale, on data that it was not tuned on. It counts work."""
    for name in ("fashion", "patches", "mnist"):
        data = fl.load_for_growth(name)
        run = fl.finish(fl.grow(data, fl.GrowSettings(finetune_epochs=0)))
        early, full = (
            {"-".join(map(str, m.path[1:])): round(m.coefficient, 3) for m in measurements}
            for measurements in (run.growth.early, run.growth.measurements)
        )
        say(
            f"The search on {name}",
            layers=run.growth.chosen,
            judged_early=early,
            trained_in_full=full,
            multiply_adds_over_the_stacks=work_over_the_stacks(run, data),
        )


def stepping(folder):
    """The quick searches against trying every size, on data that they were not tuned on.

    This times nothing. It has the classroom's sizes, and enough epochs for the scout's early look.
    """
    settings = replace(PRESETS["classroom"].settings, epochs=120)
    for name in ("fashion", "patches"):
        data, run, found = fl.load_for_growth(name, fl.ReadOptions(samples=1000)), None, {}
        for way in ("bracket", "scout", "step"):  # only the bracket is swayed by earlier searches
            run = fl.finish(fl.grow(data, replace(settings, search=way), run))
            found[way] = f"{run.network.sizes}, test error {run.stages[0].scores.test_error:.2f}"
        say(f"Layers on {name}", **found)
