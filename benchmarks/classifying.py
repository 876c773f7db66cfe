"""The classifier, inference and t-SNE against PyTorch, onnxruntime and scikit-learn."""

import numpy as np
import onnxruntime
import torch
from sklearn.manifold import TSNE

import fieldlab as fl
import peers
from common import command, race, say, seconds
from fieldlab import metrics
from fieldlab.arrays import as_floats
from fieldlab.embedding import tsne
from fieldlab.network import forward_all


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
    x, labels = torch.from_numpy(as_floats(data.train.rows)), torch.from_numpy(data.train.labels)

    def batch_loss(parameters, chosen):
        h = x[chosen]
        for i in range(0, len(parameters) - 2, 2):
            h = torch.sigmoid(torch.nn.functional.linear(h, *parameters[i : i + 2]))
        decay = run.settings.finetune_decay / 2 * sum((w**2).sum() for w in parameters[::2])
        return (
            torch.nn.functional.cross_entropy(
                torch.nn.functional.linear(h, *parameters[-2:]), labels[chosen]
            )
            + decay
        )

    say("Our fine-tuning", seconds=run.stages[-1].seconds, accuracy=figures["accuracy_after"])
    network, spent = fl.finish(
        peers.torch_adam(run.stages[-2].network, batch_loss, len(x), 1e-2, 15)
    )
    say("PyTorch Adam's, 15 epochs", seconds=spent, accuracy=1 - metrics.error(network, data.test))

    fl.export(run, folder / "c.onnx")
    rows, session = as_floats(data.test.rows), onnxruntime.InferenceSession(folder / "c.onnx")
    (ours,), (theirs,) = (
        race(lambda: forward_all(run.network.layers, rows), rounds=20),
        race(lambda: session.run(None, {"input": rows}), rounds=20),
    )
    say("Classifying the test set", ms=1000 * ours, times_onnxruntime=theirs / ours)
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
