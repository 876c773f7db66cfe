"""What a classifier's open settings become: the paper's on pictures, and others on a table."""

from dataclasses import replace
from typing import Any

import numpy as np

from fieldlab.autoencoders import training
from fieldlab.classifiers.method import Guessing
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.core.arrays import Samples
from fieldlab.data.dataset import Dataset

# At the paper's activity of 0.05 a unit lies in the sigmoid's flat tail, and answers only a few
# rows. It takes many rows to use such units. At 0.5 it is nearly linear, and passes on all that it
# is given, as long as the decay does not shrink it to the strongest directions.
PLENTY_OF_ROWS = 2000
SMALL_TABLE_ACTIVITY = 0.5
SMALL_TABLE_DECAY = 1e-4
# Over the number of rows. The loss is a mean, so this is one fixed prior that more rows outweigh.
TABLE_PRIOR = 0.03
MOST_FINAL_DECAY = 1e-4  # with more, a few rows can no longer teach XOR
# With more columns than rows, an autoencoder that trains for longer learns the rows by heart.
WIDE_TABLE_ITERATIONS = 2
WIDE_TABLE_HISTORY = 4  # each step that L-BFGS keeps is two copies of the weights


def has_table_defaults(data: Dataset, settings: ClassifySettings) -> bool:
    """Return whether the data is a table. The paper's optimiser keeps the paper's settings."""
    return len(data.shape) == 1 and settings.fast


def suited(settings: ClassifySettings, data: Dataset) -> ClassifySettings:
    """Return the settings with values for those that the user has left open."""
    if has_table_defaults(data, settings):
        settings = _for_table(settings, data.train)
    return replace(
        settings,
        sparsity_target=settings.activity,
        finetune_decay=settings.final_decay,
        history=settings.steps_kept,
        guessing=_guessing(data),
    )


def _for_table(settings: ClassifySettings, samples: Samples) -> ClassifySettings:
    rows, columns = samples.rows.shape
    final_decay = min(TABLE_PRIOR / rows, MOST_FINAL_DECAY)
    settings = _unless_set(settings, finetune_decay=float(f"{final_decay:.2g}"))
    if rows < max(PLENTY_OF_ROWS, columns):
        settings = _unless_set(settings, sparsity_target=SMALL_TABLE_ACTIVITY)
        if not settings.nonnegative:
            bearable = training.suited(settings.for_layer(0), samples).alpha
            settings = _unless_set(settings, decay=min(SMALL_TABLE_DECAY, bearable))
    if rows < columns:
        settings = _unless_set(settings, history=WIDE_TABLE_HISTORY)
        if not (settings.tau or settings.keep or settings.auto):  # a merge needs trained filters
            settings = _unless_set(settings, iterations=WIDE_TABLE_ITERATIONS)
    return settings


def _unless_set(settings: ClassifySettings, **values: Any) -> ClassifySettings:
    left_open = {name: value for name, value in values.items() if getattr(settings, name) is None}
    return replace(settings, **left_open)


def _guessing(data: Dataset) -> Guessing:
    assert data.train.labels is not None
    commonest = np.bincount(data.train.labels).argmax()
    judged = data.test or data.train
    return Guessing(int(np.count_nonzero(judged.labels == commonest)), len(judged))
