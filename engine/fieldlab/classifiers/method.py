"""How a classifier's run retrains and sums itself up."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from fieldlab.autoencoders.method import Autoencoder
from fieldlab.core.errors import FieldlabError
from fieldlab.nn.loss import TrainingRecipe

if TYPE_CHECKING:
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage


@dataclass(frozen=True)
class Guessing:
    """This is the score of always answering with the commonest training class.

    It is counted on the test samples, or on the training samples if there are none.
    """

    right: int
    samples: int


class Classifier(Autoencoder):
    name = command = "classify"
    can_carry_on = False

    def __init__(
        self,
        title: str,
        recipe: TrainingRecipe,
        finetuning: int,
        facts: dict[str, Any],
        guessing: Guessing | None,
    ) -> None:
        retraining = max(finetuning // 2, 1) if finetuning else 0
        super().__init__(title, recipe, retraining, facts)
        self._guessing = guessing

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        from fieldlab.classifiers.finetuning import fit_classifier

        if not self.can_score(stage):
            raise FieldlabError(
                "This classifier was stopped before it had a softmax. Train it again."
            )
        return fit_classifier(stage, data, self._recipe)

    def can_score(self, stage: "Stage") -> bool:
        return stage.network.classifies

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        before, after = run.accuracies
        taus = [record.tau for stage in run.stages for record in stage.merged]
        return {"accuracy_before": before, "accuracy_after": after, "taus": taus}

    def remarks(self, run: "AnyRun") -> list[str]:
        return [*self._against_guessing(run.stages[-1]), *super().remarks(run)]

    def _against_guessing(self, stage: "Stage") -> list[str]:
        """Return a remark unless the accuracy beats guessing by more than its standard error."""
        guessing = self._guessing
        scores = stage.scores
        if not (guessing and scores and stage.network.classifies):
            return []
        error = scores.train_error if scores.test_error is None else scores.test_error
        right = round((1 - error) * guessing.samples)
        luck = math.sqrt(guessing.right * (1 - guessing.right / guessing.samples))
        if right > guessing.right + luck:
            return []
        verdict = "no better" if right <= guessing.right else "hardly better"
        part = "training" if scores.test_error is None else "test"
        return [
            f"This classifier is {verdict} than guessing the commonest class: it gets {right:,} of "
            f"the {guessing.samples:,} {part} samples right, and guessing gets {guessing.right:,}. "
            "The samples may be too few, or say too little about their classes."
        ]
