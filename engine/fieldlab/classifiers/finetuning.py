"""Training a classifier with its labels: by L-BFGS, or on plenty of data in small batches."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from fieldlab.compute.jit import f32, kernel, writes
from fieldlab.compute.pool import even_slices, serial_blas
from fieldlab.core.arrays import Floats, Samples
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.nn.backprop import Evaluation, Objective
from fieldlab.nn.loss import TrainingRecipe
from fieldlab.nn.network import Layer, Network
from fieldlab.nn.whitening import RoughWhitening, Whitening
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import Conditioning, Trainer, TrainingStep, record

EARLY_SAMPLES = 10_000
# With fewer samples a step on all of them is cheap, and L-BFGS needs no learning rate.
LEAST_SAMPLES_FOR_BATCHES = 5000
BATCH = 500
ITERATIONS_IN_PASS = 5
LEAST_BATCHES_IN_ITERATION = 4
WHITENING_LIFETIME = 15  # iterations
# Adam's β₁ and β₂: how much of its two running means each step keeps.
MEAN_KEPT = 0.9
SQUARE_KEPT = 0.999


def fit_classifier(stage: Stage, data: Dataset, recipe: TrainingRecipe) -> Iterator[Stage]:
    """Minimise mean cross-entropy with the labels, for the iterations that the stage plans."""
    # A softmax alone, or a merged network, has only a short way to go.
    if stage.kind == "finetune" and stage.planned and suits_batches(data.train, recipe):
        steps = adam_steps(stage, data.train, recipe)
    else:
        steps = lbfgs_steps(stage, data.train, recipe)
    return record(stage, steps, data, recipe.loss)


def blank_softmax(inputs: int, classes: int, iterations: int) -> Stage:
    """Return the start of training a softmax alone, with every class equally likely."""
    head = Layer(np.zeros((classes, inputs), np.float32), np.zeros(classes, np.float32), "softmax")
    return Stage("softmax", Network((head,), depth=0), iterations)


def batches_in_iteration(samples: Samples) -> int:
    return max(LEAST_BATCHES_IN_ITERATION, len(samples) // (ITERATIONS_IN_PASS * BATCH))


def suits_batches(samples: Samples, recipe: TrainingRecipe) -> bool:
    if recipe.nonnegative:
        return False  # noisy steps would leave many more weights below zero
    return recipe.fast and len(samples) >= LEAST_SAMPLES_FOR_BATCHES


def lbfgs_steps(stage: Stage, samples: Samples, recipe: TrainingRecipe) -> Iterator[TrainingStep]:
    conditioning = Conditioning(lambda net: Whitening(net, samples), 20) if recipe.fast else None
    trainer = Trainer(stage.network, recipe.loss, recipe.history, conditioning)
    # Labels are learnt by heart sooner than pixels, so most iterations need every sample.
    early = min(stage.planned // 3, 25) if recipe.fast and len(samples) > 2 * EARLY_SAMPLES else 0
    rounds = [(samples.subset(EARLY_SAMPLES), early)] if early else []
    return trainer.steps([*rounds, (samples, stage.planned - early)])


def adam_steps(stage: Stage, samples: Samples, recipe: TrainingRecipe) -> Iterator[TrainingStep]:
    """Yield the start, and then the mean objective and error of each iteration's few batches."""
    network = stage.network
    loss = recipe.loss
    first = samples.subset(LEAST_BATCHES_IN_ITERATION * BATCH)
    yield TrainingStep(network, Objective(network, first, loss)(network.vector()), len(first))

    batches = _batches(samples, recipe.seed)
    count = batches_in_iteration(samples)
    adam = _Adam(network, recipe.rate, stage.planned * count)
    for iteration in range(stage.planned):
        if iteration % WHITENING_LIFETIME == 0:
            whitening = RoughWhitening(network, samples)
        objective = 0.0
        error = 0.0
        seen = 0
        with serial_blas():
            for batch in islice(batches, count):
                at = Objective(network, batch, loss)(adam.vector)
                adam.step(at, whitening)
                objective += at.objective / count
                error += at.error / count
                seen += len(batch)
        network = network.with_vector(adam.vector.copy())
        yield TrainingStep(network, replace(at, objective=objective, error=error), seen)


def _batches(samples: Samples, seed: int) -> Iterator[Samples]:
    """Yield batches without end, in a new order for each pass over the samples."""
    random = np.random.default_rng(seed)
    while True:
        order = random.permutation(len(samples))
        for part in even_slices(len(samples), len(samples) // BATCH):
            yield samples[order[part]]


class _Adam:
    """This is Kingma and Ba's Adam, in whitened coordinates. Its rate falls to zero at `steps`."""

    def __init__(self, network: Network, rate: float, steps: int) -> None:
        self.vector = network.vector()
        self._mean = np.zeros_like(self.vector)
        self._square = np.zeros_like(self.vector)
        self._rate = rate
        self._steps = steps
        self._taken = 0

    def step(self, at: Evaluation, whitening: RoughWhitening) -> None:
        if not math.isfinite(at.objective):
            raise FieldlabError(
                "Fine-tuning diverged: the objective is no longer a finite number. "
                f"Lower the penalties, or the fine-tuning rate from {self._rate:g}."
            )
        rate = self._rate * (1 - self._taken / self._steps)
        self._taken += 1
        # Both running means start at zero, so at first they are too small.
        rate *= math.sqrt(1 - SQUARE_KEPT**self._taken) / (1 - MEAN_KEPT**self._taken)
        change = at.gradient
        whitening.whiten_gradient(change)
        _gradient_to_step(change, self._mean, self._square, rate)
        whitening.restore_step(change)
        self.vector -= change


@kernel(writes(f32, 1), writes(f32, 1), writes(f32, 1), f32)
def _gradient_to_step(gradient: Floats, mean: Floats, square: Floats, rate: float) -> None:
    """Update both running means, and replace the gradient by rate·mean / √square."""
    for i in range(gradient.size):
        # A gradient that stays at zero would let the means sink into slow denormals.
        value = gradient[i] + np.float32(1e-15)
        mean[i] += np.float32(1 - MEAN_KEPT) * (value - mean[i])
        square[i] += np.float32(1 - SQUARE_KEPT) * (value * value - square[i])
        gradient[i] = rate * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
