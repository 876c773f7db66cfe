"""Training a whole deep network: an unrolled autoencoder, or a classifier."""

from collections.abc import Iterator

from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.data.dataset import Dataset
from fieldlab.nn.whitening import Whitening
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import Conditioning, Trainer, record

EARLY_SAMPLES = 10_000


def fit_classifier(stage: Stage, data: Dataset, settings: ClassifySettings) -> Iterator[Stage]:
    """Minimise mean cross-entropy with the labels, for the iterations that the stage plans."""
    loss, samples = settings.supervised_loss, data.train
    conditioning = Conditioning(lambda net: Whitening(net, samples), 20) if settings.fast else None
    trainer = Trainer(stage.network, loss, settings.history, conditioning)
    # Labels are learnt by heart sooner than pixels, so most iterations need every sample.
    early = min(stage.planned // 3, 25) if settings.fast and len(samples) > 2 * EARLY_SAMPLES else 0
    rounds = [(samples.subset(EARLY_SAMPLES), early)] if early else []
    return record(stage, trainer.steps([*rounds, (samples, stage.planned - early)]), data, loss)
