"""Fitting an autoencoder's weights, whether they are new or have just been merged."""

from collections.abc import Iterator
from dataclasses import replace

from fieldlab.data.dataset import Dataset
from fieldlab.nn.centring import Centring
from fieldlab.nn.loss import TrainingRecipe
from fieldlab.runs.stage import Stage
from fieldlab.runs.trainer import Conditioning, Trainer, growing_subsets, record


def fit(stage: Stage, data: Dataset, recipe: TrainingRecipe) -> Iterator[Stage]:
    """Train the stage's network for the iterations that it plans."""
    loss = replace(recipe.loss, members=stage.members)
    samples = data.train
    centring = Conditioning(lambda net: Centring(net, samples, loss, recipe.nonnegative), 5)
    trainer = Trainer(
        stage.network, loss, recipe.history, centring if recipe.fast else None, recipe.seed
    )
    subsets = growing_subsets(samples, stage.planned, warm=stage.kind != "train")
    rounds = subsets if recipe.fast else [(samples, stage.planned)]
    return record(stage, trainer.steps(rounds), data, loss)
