"""How a grown network's run retrains and sums itself up."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from fieldlab.runs.method import Method

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage


class Growing(Method["AnyRun"]):
    name = command = "grow"
    title = "Grown"
    dead_remedy = "Grow again with a lower RBM rate, or remove them by merging."

    def __init__(self, finetune_epochs: int, seed: int) -> None:
        self.retraining = finetune_epochs
        self._seed = seed

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        from fieldlab.growth.finetuning import fit_autoencoder

        return fit_autoencoder(stage, data, self._seed)

    def remarks(self, run: "AnyRun") -> list[str]:
        from fieldlab.growth.search import read_layers

        if not (run.growth and run.data):
            return []
        readings = read_layers(run.settings, run.growth, run.data.inputs)
        return [reading.remark(run.settings) for reading in readings]
