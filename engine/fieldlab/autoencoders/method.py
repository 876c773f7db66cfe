"""How a sparse autoencoder's run retrains and sums itself up."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fieldlab.nn.loss import TrainingRecipe
from fieldlab.runs.method import Method

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage

LITTLE = 0.5  # of the variance


class Autoencoder(Method["AnyRun"]):
    name = command = "train"
    can_carry_on = True

    def __init__(
        self, title: str, recipe: TrainingRecipe, retraining: int, facts: dict[str, Any]
    ) -> None:
        self._recipe = recipe
        self._facts = facts
        self.title = title
        self.nonnegative = recipe.nonnegative
        self.is_literal = not recipe.fast
        weaker = "a smaller sparsity β" if recipe.nonnegative else "a smaller decay α"
        self.dead_remedy = f"Train again with {weaker}, or with fewer filters."
        self.retraining = retraining

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        from fieldlab.autoencoders.fitting import fit

        return fit(stage, data, self._recipe)

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        return {} if self.nonnegative else {"decay": self._facts["decay"]}

    def explains_little(self, run: "AnyRun") -> bool:
        """Tell whether most variance is unexplained, though no merge gave it up on purpose."""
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
        return self._facts
