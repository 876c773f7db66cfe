"""Training a sparse autoencoder (merging paper, section 2)."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fieldlab.autoencoders.fitting import fit
from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.compute.pool import serial_blas
from fieldlab.core.arrays import Array, Samples, as_floats
from fieldlab.data.dataset import Dataset
from fieldlab.nn.centring import relative_spread
from fieldlab.nn.network import Layer, Network
from fieldlab.runs.run import AnyRun, Run
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import (
    require_training_memory,
)

START_SAMPLES = 5000
START_SCALE = 0.5
# Positive weights on bright images would go past 17, where a float32 sigmoid is 1 and has no slope.
MOST_STARTING_INPUT = 10


def train(data: Dataset, settings: TrainSettings | None = None) -> Iterator[Run[TrainSettings]]:
    """Train a sparse autoencoder from a random start (the paper's TRAIN_AE).

    Parameters
    ----------
    data : Dataset
        It is trained on `data.train`, and scored on `data.test` too.
    settings : TrainSettings, optional
        The model, its size and its penalties.

    Yields
    ------
    Run
        The run after each iteration. Its filters, `network.layers[0].weight`, have the shape
        (settings.hidden, data.inputs).
    """
    run = Run(suited(settings or TrainSettings(), data.train), data.source)
    for stage in from_scratch(data, run.settings):
        yield run.working_on(stage, "Training")


@serial_blas()
def suited(settings: TrainSettings, samples: Samples) -> TrainSettings:
    """Return the settings with a decay that the data can bear, unless the user has set one.

    Near zero weights the error pulls the filters out at a rate set by the data's strongest
    direction, and the decay pulls them in at α. If α wins, every filter dies.
    """
    if settings.decay is not None or settings.nonnegative:
        return settings
    x = as_floats(samples.subset(500).rows)
    p = settings.sparsity_target
    mean = x.mean(axis=0)
    centred = x - mean
    direction = np.random.default_rng(0).standard_normal(x.shape[1])
    for _ in range(8):  # power iteration
        unit = np.float32(direction / (np.linalg.norm(direction) + 1e-30))
        direction = centred.T @ (centred @ unit) / len(x)
    pull = p * (1 - p) * float(np.linalg.norm(direction * mean * (1 - mean)))
    if not 1e-9 < pull < 2 * settings.alpha:
        return settings
    return replace(settings, decay=float(f"{pull / 30:.1g}"))


def from_scratch(data: Dataset, settings: TrainSettings) -> Iterator[Stage]:
    parameters = 2 * data.inputs * settings.hidden
    require_training_memory(data.train, parameters, settings.hidden, settings.history)
    network = starting_network(data.train, settings)
    return fit(Stage("train", network, settings.planned_iterations), data, settings.recipe)


@serial_blas()
def starting_network(samples: Samples, settings: TrainSettings) -> Network:
    random = np.random.default_rng(settings.seed)
    hidden = settings.hidden
    inputs = samples.rows.shape[1]
    reach = math.sqrt(6 / (inputs + hidden + 1))
    x = as_floats(samples.subset(START_SAMPLES).rows)
    mean = x.mean(axis=0, dtype=np.float64)
    p = settings.sparsity_target
    if not settings.fast:
        low = 0 if settings.nonnegative else -reach
        up, down = (random.uniform(low, reach, s) for s in ((hidden, inputs), (inputs, hidden)))
        bias = np.minimum(MOST_STARTING_INPUT - up @ mean, 0)
        return Network((_layer(up, bias), _layer(down, np.zeros(inputs))))
    # Each unit starts at activity p, and each output at its pixel's mean.
    weight = random.uniform(-reach, reach, (hidden, inputs)) * START_SCALE * relative_spread(x)
    encoder = _layer(weight, _logit(np.full(hidden, p)) - weight @ mean)
    return Network((encoder, _layer(weight.T, _logit(mean) - p * weight.sum(axis=0))))


def _layer(weight: Array, bias: Array) -> Layer:
    return Layer(weight.astype(np.float32), bias.astype(np.float32))


def _logit(p: Array) -> Array:
    p = np.clip(p, 1e-3, 1 - 1e-3)
    return np.asarray(np.log(p / (1 - p)))


def from_scratch_as(
    run: Run[TrainSettings], data: Dataset, hidden: int, iterations: int
) -> Iterator[Stage]:
    """Train a new network of another size, with the run's objective and seed."""
    return from_scratch(data, replace(run.settings, hidden=hidden, iterations=iterations))


def carry_on(
    run: Run[TrainSettings],
    data: Dataset,
    changes: Mapping[str, Any],
    iterations: int | None = None,
) -> Iterator[AnyRun]:
    """Train an autoencoder further, perhaps with other penalties.

    Parameters
    ----------
    run : Run
        A run of `train`, merged or not.
    data : Dataset
        The run's own data.
    changes : dict
        New values for penalties, such as {"decay": 1e-3}. The run records the old ones.
    iterations : int, optional
        By default, those left of a stopped stage, and at least as many as follow a merge.

    Yields
    ------
    Run
        The run after each iteration, with one more stage.
    """
    before = {name: getattr(run.settings, name) for name in changes}
    run = replace(
        run, settings=replace(run.settings, **changes), scan=(), rival=None, as_printed=()
    )
    if iterations is None:
        last = run.stages[-1]
        iterations = max(last.planned - last.iterations, run.settings.retraining_iterations)
    start = Stage(
        "change", run.network, iterations, changed_from=before, members=run.stages[-1].members
    )
    for stage in fit(start, data, run.settings.recipe):
        yield run.working_on(stage, "Training")
