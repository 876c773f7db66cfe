"""The classifier, inference and t-SNE against PyTorch, onnxruntime and scikit-learn."""

from functools import reduce
from itertools import product

import numpy as np
import torch
from sklearn.manifold import TSNE

import fieldlab as fl
import inputs
import peers
from common import command, race, rest, say, seconds
from fieldlab.classifiers.finetuning import fit_classifier
from fieldlab.core.arrays import as_floats
from fieldlab.figures.tsne import tsne
from fieldlab.nn import metrics
from fieldlab.nn.network import forward_all
from fieldlab.runs.stage import Stage

# isort: split
import onnxruntime  # after fieldlab, which turns its telemetry off

ADAM_RATES = (5e-3, 1e-2, 2e-2)
# Its rate falls over the run, so a shorter run may reach an accuracy sooner.
ADAM_EPOCHS = (8, 15)


def fine_tuning(name, run, data, against=("Adam", "L-BFGS")):
    """From the same start, to the test accuracy that both reach. Judging is not timed.

    The peer's accuracy is the best of its runs, and its time that of the soonest to get there.
    """
    start, settings = run.stages[-2].network, run.settings
    x, labels = torch.from_numpy(as_floats(data.train.rows)), torch.from_numpy(data.train.labels)

    def loss(parameters, rows=slice(None)):
        logits = peers.torch_logits(start, parameters, x[rows])
        decay = settings.finetune_decay / 2 * sum((w**2).sum() for w in parameters[::2])
        return torch.nn.functional.cross_entropy(logits, labels[rows]) + decay

    def accuracies(path):
        return [(1 - metrics.error(network, data.test), spent) for network, spent in list(path)]

    def runs_of(peer):
        if peer == "L-BFGS":
            return [peers.torch_lbfgs(start, loss, 10, stretches=40)]
        choices = product(ADAM_RATES, ADAM_EPOCHS)
        return [peers.torch_adam(start, loss, len(x), rate, epochs) for rate, epochs in choices]

    def seconds_to(level, path):
        return min((spent for reached, spent in path if reached >= level), default=np.inf)

    rest()
    stages = fit_classifier(
        Stage("finetune", start, settings.planned_finetuning), data, settings.recipe
    )
    # Ours is judged no more often than Adam is, so that it has no more chances of a lucky figure.
    judged = [stage for stage in stages if stage.iterations % 4 == 0]
    ours = accuracies((stage.network, stage.seconds) for stage in judged)
    for peer in against:
        paths = [accuracies(path) for path in runs_of(peer)]
        best = max(path[-1] for path in paths)
        level = min(ours[-1][0], best[0])
        own = seconds_to(level, ours)
        other = min(seconds_to(level, path) for path in paths)
        say(
            f"{name}, fine-tuning against PyTorch's {peer}",
            ours="{:.4f} in {:.2f} s".format(*ours[-1]),
            theirs="{:.4f} in {:.2f} s".format(*best),
            seconds_to_the_lower=own,
            times_sooner=other / own,
        )


def classifier(folder):
    """One run of Table 2's agglo-SAE, and what follows from it."""
    figures, spent, peak = command(
        "classify", "mnist", "--layers", "200,20", "--tau", "0.7,1", "-o", folder / "c.fieldlab"
    )
    say(
        "fieldlab classify mnist",
        layers=figures["layers"],
        accuracy=figures["accuracy_after"],
        wall=spent,
        MB=peak,
    )
    run, data = fl.with_data(fl.open_run(folder / "c.fieldlab"))
    fine_tuning("MNIST", run, data)
    fashion = inputs.fashion()
    fine_tuning("Fashion", fl.finish(fl.classify(fashion)), fashion)

    fl.export(run, folder / "c.onnx")
    rows, session = as_floats(data.test.rows), onnxruntime.InferenceSession(folder / "c.onnx")
    ours, theirs, products = race(
        lambda: forward_all(run.network.layers, rows),
        lambda: session.run(None, {"input": rows}),
        lambda: reduce(lambda h, layer: h @ layer.weight.T, run.network.layers, rows),
        rounds=20,
    )
    say(
        "Classifying the test set",
        ms=1000 * ours,
        times_onnxruntime=theirs / ours,
        over_products=ours / products,
    )
    for keep in (run.network.sizes[0], 100, 50):
        merged = fl.finish(
            fl.merge(run, data, fl.Cut(keep=keep), fl.MergeSettings(iterations=0))
        ).network
        say(f"Usage time with {keep} filters", ms=1000 * metrics.usage_seconds(merged, data.test))
    codes = np.ascontiguousarray(forward_all(run.network.layers[:1], data.probe.rows))
    ours = seconds(lambda: tsne(codes))
    say(
        "t-SNE of 1000 codes",
        seconds=ours,
        times_sklearn=seconds(lambda: TSNE(max_iter=550).fit_transform(codes)) / ours,
    )
