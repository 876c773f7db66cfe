"""One picture, sent through an ONNX model before and after a merge."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fieldlab.data.dataset import Dataset
from fieldlab.graphs.importing import graph_of
from fieldlab.graphs.looking import previews
from fieldlab.graphs.running.graph import Graph
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue


class PictureAnswers:
    """The feature maps of one picture, and the answers of the original and the previewed model."""

    def __init__(
        self, subject: Callable[[], object], preview: Callable[[], GraphStage | None]
    ) -> None:
        self._preview = preview
        self.trace = BackgroundValue(_trace, subject)
        self.before = BackgroundValue(_verdict, lambda: self.trace.value)
        self.after = BackgroundValue(_verdict, lambda: (self.trace.value, preview()))

    def parts(self) -> list[BackgroundValue[Any]]:
        return [self.trace, self.before, self.after]

    def follow(self, run: AnyRun, graph: Graph, data: Dataset | None, picture: int | Path) -> None:
        if data or isinstance(picture, Path):
            self.trace.want(run, graph, data, picture)
        if trace := self.trace.value:
            self.before.want(run, run.graphs[0], trace)
            if stage := self._preview():
                self.after.want(run, stage, trace)


def _trace(
    run: AnyRun, graph: Graph, data: Dataset | None, picture: int | Path
) -> previews.SampleTrace:
    if isinstance(picture, Path):
        return previews.trace_of_file(run, graph, picture)
    assert data
    rows = (data.test or data.train).rows
    place = picture % len(rows)
    return previews.trace_of_row(run, graph, rows[place : place + 1])


def _verdict(run: AnyRun, stage: GraphStage, trace: previews.SampleTrace) -> str:
    return previews.verdict(run, graph_of(stage), trace.sample)
