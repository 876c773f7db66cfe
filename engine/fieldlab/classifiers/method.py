"""How a classifier's run retrains and sums itself up."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from fieldlab.autoencoders.method import Autoencoder
from fieldlab.core.errors import FieldlabError

if TYPE_CHECKING:
    from fieldlab.classifiers.settings import ClassifySettings
    from fieldlab.data.dataset import Dataset
    from fieldlab.runs.run import AnyRun
    from fieldlab.runs.stage import Stage


class Classifier(Autoencoder):
    name = command = "classify"
    can_carry_on = False
    _settings: "ClassifySettings"

    def __init__(self, settings: "ClassifySettings", title: str) -> None:
        super().__init__(settings, title)
        self.retraining = settings.planned_finetuning // 2

    def retrain(self, stage: "Stage", data: "Dataset") -> Iterator["Stage"]:
        from fieldlab.classifiers.finetuning import fit_classifier

        if not self.can_score(stage):
            raise FieldlabError(
                "This classifier was stopped before it had a softmax. Train it again."
            )
        return fit_classifier(stage, data, self._settings)

    def can_score(self, stage: "Stage") -> bool:
        return stage.network.classifies

    def figures(self, run: "AnyRun") -> dict[str, Any]:
        before, after = run.accuracies
        taus = [record.tau for stage in run.stages for record in stage.merged]
        return {"accuracy_before": before, "accuracy_after": after, "taus": taus}
