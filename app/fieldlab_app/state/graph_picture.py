"""One picture, sent through an ONNX model: the answer, what drove it, and what a merge changes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fieldlab.core.arrays import Floats
from fieldlab.figures.looking import as_tiles, laid_over
from fieldlab.figures.mosaic import Pixels
from fieldlab.graphs.importing import graph_of
from fieldlab.graphs.looking.explaining import Explanation, explain_sample, read_sample
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab.graphs.looking.previews import verdict
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue


@dataclass(frozen=True, eq=False)
class ExplainedPicture:
    """This is an explanation, with its sample and the tiles that show it."""

    sample: Floats  # as the model takes it
    explanation: Explanation
    picture: Pixels
    heat: Pixels | None


class PictureAnswers:
    """These are one picture's explanation, and the original and the previewed model's answers."""

    def __init__(
        self, subject: Callable[[], object], preview: Callable[[], GraphStage | None]
    ) -> None:
        self._preview = preview
        self.explained = BackgroundValue(_explain, subject)
        self.before = BackgroundValue(_verdict, subject)
        self.after = BackgroundValue(_verdict, lambda: (subject(), preview()))

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self.explained, self.before, self.after]

    def follow(self, model: InspectedModel, picture: int | Path, class_: int | None) -> None:
        self.explained.want(model, picture, class_)
        if found := self.explained.value:
            self.before.want(model.run, model.run.graphs[0], found)
            if stage := self._preview():
                self.after.want(model.run, stage, found)


def _explain(model: InspectedModel, picture: int | Path, class_: int | None) -> ExplainedPicture:
    if isinstance(picture, int) and model.data:
        picture %= len(model.data.test or model.data.train)
    sample, label = read_sample(model, picture)
    found = explain_sample(model, sample, label, class_)
    heat = None if found.heat is None else laid_over(found.picture, found.heat)
    return ExplainedPicture(sample, found, as_tiles(found.picture[None])[0], heat)


def _verdict(run: AnyRun, stage: GraphStage, found: ExplainedPicture) -> str:
    return verdict(run, graph_of(stage), found.sample)
