"""Training the unrolled autoencoder as a whole."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from fieldlab.compute.pool import even_slices
from fieldlab.data.dataset import Dataset
from fieldlab.nn.loss import Loss
from fieldlab.runs.run import finish
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import Trainer, TrainingStep, record

# Hinton and Salakhutdinov's batching; the growth paper does not give its own.
BATCH = 1000
LINE_SEARCHES = 3
CROSS_ENTROPY = Loss("cross_entropy")
HISTORY = 5


def fit_autoencoder(stage: Stage, data: Dataset, seed: int) -> Iterator[Stage]:
    """Minimise cross-entropy for the epochs that the stage plans.

    There is no preconditioner on purpose. Nothing regularises this objective but stopping early,
    so a faster descent only learns the training images by heart.
    """
    trainer = Trainer(stage.network, CROSS_ENTROPY, HISTORY)
    random = np.random.default_rng(seed)
    count = len(data.train)
    batches = even_slices(count, round(count / BATCH))

    def epochs() -> Iterator[TrainingStep]:
        for epoch in range(max(stage.planned, 1)):
            order = random.permutation(count)
            searches = LINE_SEARCHES if stage.planned else 0
            steps = trainer.steps((data.train[order[batch]], searches) for batch in batches)
            start = next(steps)
            if epoch == 0:
                yield start
            if stage.planned:
                yield finish(chain([start], steps))

    return record(stage, epochs(), data, CROSS_ENTROPY)
