"""Training a whole deep network: an unrolled autoencoder, or a classifier."""

from collections.abc import Iterator

import numpy as np

from fieldlab.classify_settings import ClassifySettings
from fieldlab.data.dataset import Dataset
from fieldlab.loss import Loss
from fieldlab.parallel import even_slices
from fieldlab.stage import Stage
from fieldlab.trainer import Conditioning, Step, Trainer, record
from fieldlab.whitening import Whitening

# Hinton and Salakhutdinov's batching; the growth paper does not give its own.
BATCH, LINE_SEARCHES = 1000, 3
CROSS_ENTROPY = Loss("cross_entropy")
HISTORY = 5
EARLY_SAMPLES = 10_000


def fit_autoencoder(stage: Stage, data: Dataset, seed: int) -> Iterator[Stage]:
    """Minimise cross-entropy for the epochs that the stage plans.

    There is no preconditioner on purpose. Nothing regularises this objective but stopping early,
    so a faster descent only learns the training images by heart.
    """
    trainer = Trainer(stage.network, CROSS_ENTROPY, HISTORY)
    random, count = np.random.default_rng(seed), len(data.train)
    batches = even_slices(count, round(count / BATCH))

    def epochs() -> Iterator[Step]:
        for epoch in range(max(stage.planned, 1)):
            order, searches = random.permutation(count), LINE_SEARCHES if stage.planned else 0
            steps = trainer.steps((data.train[order[batch]], searches) for batch in batches)
            last = next(steps)
            if epoch == 0:
                yield last
            for last in steps:  # noqa: B007
                pass
            if stage.planned:
                yield last

    return record(stage, epochs(), data, CROSS_ENTROPY)


def fit_classifier(stage: Stage, data: Dataset, settings: ClassifySettings) -> Iterator[Stage]:
    """Minimise mean cross-entropy with the labels, for the iterations that the stage plans."""
    loss, samples = settings.supervised_loss, data.train
    conditioning = Conditioning(lambda net: Whitening(net, samples), 20) if settings.fast else None
    trainer = Trainer(stage.network, loss, settings.history, conditioning)
    # Labels are learnt by heart sooner than pixels, so most iterations need every sample.
    early = min(stage.planned // 3, 25) if settings.fast and len(samples) > 2 * EARLY_SAMPLES else 0
    rounds = [(samples.subset(EARLY_SAMPLES), early)] if early else []
    return record(stage, trainer.steps([*rounds, (samples, stage.planned - early)]), data, loss)
