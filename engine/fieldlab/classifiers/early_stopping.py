"""How long to fine-tune on a table, by cross-validation on the training rows.

No one length suits all tables. Noisy labels are learnt by heart within ten iterations, and
intricate classes need hundreds.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fieldlab.classifiers import finetuning
from fieldlab.classifiers.settings import FAST_FINETUNING, PAPER_FINETUNING, ClassifySettings
from fieldlab.core.arrays import Samples
from fieldlab.core.control import report
from fieldlab.nn.network import Network, forward_all
from fieldlab.runs.run import finish
from fieldlab.runs.stage import Stage

ACTIVITY = "Choosing how long to fine-tune"
FOLDS = 5
LEAST_ROWS = 2 * FOLDS
ENOUGH_HELD_OUT = 1000  # rows; further folds would add little
# A fold ends once its score has not fallen by this much for so many iterations, on top of as many
# as it took to get there.
LEAST_GAIN = 0.001
PATIENCE = 25
# Adam's rate falls over the planned length, so each length is a training of its own.
ADAM_LENGTHS = (4, 15, 60, 240, 960)
MOST_ADAM_STEPS = 10_000


def best_iterations(network: Network, samples: Samples, settings: ClassifySettings) -> int:
    """Return the iterations of fine-tuning after which held-out samples are answered best."""
    if len(samples) < LEAST_ROWS:
        return settings.planned_finetuning
    parts = list(folds(samples, settings.seed))
    if finetuning.suits_batches(samples, settings.recipe):
        return _best_adam_length(network, *parts[0], settings)
    curves = []
    for number, (train, held_out) in enumerate(parts):
        report(ACTIVITY, number, len(parts))
        curves.append(_lbfgs_curve(network, train, held_out, settings))
    longest = max(map(len, curves))
    mean = np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], axis=0)
    return max(int(mean.argmin()), 1)


def folds(samples: Samples, seed: int) -> Iterator[tuple[Samples, Samples]]:
    """Yield pairs of training and held-out samples. Each class is dealt evenly among the folds."""
    assert samples.labels is not None
    shuffled = np.random.default_rng(seed).permutation(len(samples))
    by_class = shuffled[np.argsort(samples.labels[shuffled], kind="stable")]
    judged = 0
    for fold in range(FOLDS):
        held_out = by_class[fold::FOLDS]
        yield samples[np.setdiff1d(by_class, held_out)], samples[held_out]
        judged += len(held_out)
        if judged >= ENOUGH_HELD_OUT:
            return


def brier_score(network: Network, samples: Samples) -> float:
    """Return the mean squared error of the probabilities.

    It is smoother than accuracy, and one confident mistake cannot swamp it, as it can
    cross-entropy.
    """
    misses = forward_all(network.layers, samples.rows)
    misses[np.arange(len(samples)), samples.labels] -= 1
    return float(np.mean(np.sum(misses**2, axis=1)))


def _lbfgs_curve(
    network: Network, train: Samples, held_out: Samples, settings: ClassifySettings
) -> list[float]:
    """Return the held-out score at the start, and after each iteration."""
    start = Stage("finetune", _with_new_softmax(network, train, settings), PAPER_FINETUNING)
    scores = []
    best = 0
    for iteration, step in enumerate(finetuning.lbfgs_steps(start, train, settings.recipe)):
        scores.append(brier_score(step.network, held_out))
        if scores[iteration] < scores[best] - LEAST_GAIN:
            best = iteration
        if iteration >= 2 * best + PATIENCE:
            break
    return scores


def _best_adam_length(
    network: Network, train: Samples, held_out: Samples, settings: ClassifySettings
) -> int:
    network = _with_new_softmax(network, train, settings)
    most = max(MOST_ADAM_STEPS // finetuning.batches_in_iteration(train), FAST_FINETUNING)
    lengths = [length for length in ADAM_LENGTHS if length <= most]
    scores: dict[int, float] = {}
    for length in lengths:
        report(ACTIVITY, len(scores), len(lengths))
        last = finish(
            finetuning.adam_steps(Stage("finetune", network, length), train, settings.recipe)
        )
        scores[length] = brier_score(last.network, held_out)
        if scores[length] > min(scores.values()) + LEAST_GAIN:
            break
    return min(scores, key=scores.__getitem__)


def _with_new_softmax(network: Network, train: Samples, settings: ClassifySettings) -> Network:
    """Return the network with a softmax that has not seen the held-out labels."""
    codes = replace(train, rows=forward_all(network.encoder, train.rows))
    start = finetuning.blank_softmax(
        network.sizes[-1], network.output_units, settings.softmax_iterations
    )
    head = finish(finetuning.lbfgs_steps(start, codes, settings.recipe)).network
    return replace(network, layers=(*network.encoder, *head.layers))
