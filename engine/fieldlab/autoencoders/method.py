"""How a sparse autoencoder's run retrains and sums itself up."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fieldlab.runs.method import Method

if TYPE_CHECKING:
    from fieldlab.autoencoders.settings import SparseSettings
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage

LITTLE = 0.5  # of the variance


class Autoencoder(Method["AnyRun"]):
    name = command = "train"
    can_carry_on = True

    def __init__(self, settings: "SparseSettings", title: str) -> None:
        self._settings = settings
        self.title = title
        self.nonnegative = settings.nonnegative
        self.is_literal = not settings.fast
        weaker = "a smaller sparsity β" if settings.nonnegative else "a smaller decay α"
        self.dead_remedy = f"Train again with {weaker}, or with fewer filters."
        self.retraining = settings.retraining_iterations

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        from fieldlab.autoencoders.training import fit

        return fit(stage, data, self._settings)

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        return {} if self.nonnegative else {"decay": self._settings.alpha}

    def explains_little(self, run: "AnyRun") -> bool:
        """Of a run that was not merged, where a smaller error was not given up on purpose."""
        scores = run.stages[-1].scores
        if self.nonnegative or not scores or any(stage.merged for stage in run.stages):
            return False
        return scores.variance_explained is not None and scores.variance_explained < LITTLE

    def remarks(self, run: "AnyRun") -> list[str]:
        scores = run.stages[-1].scores
        if not (scores and self.explains_little(run)):
            return []
        return [
            f"The network explains only {max(scores.variance_explained or 0, 0):.0%} of the data's "
            "variance. A smaller decay α gives more faithful pictures, and noisier filters."
        ]

    def facts(self) -> dict[str, Any]:
        return {
            "model": self._settings.model,
            "sparsity_target": self._settings.sparsity_target,
            "decay": self._settings.alpha,
        }
