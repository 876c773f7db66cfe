"""A run: settings, data reference, history and networks. Every method yields runs as snapshots."""

from collections import deque
from collections.abc import Generator, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar, cast

import numpy as np

from fieldlab.core.arrays import Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.data.pixels import square_shape
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import DataSource
from fieldlab.nn.network import Network
from fieldlab.runs.graph_record import GraphStage
from fieldlab.runs.growth_record import Growth
from fieldlab.runs.ideal_record import IdealPictures
from fieldlab.runs.method import Method, MethodSettings
from fieldlab.runs.stage import AnyStage, Stage
from fieldlab.runs.stored_weights import StoredWeights

S = TypeVar("S", bound=MethodSettings, covariant=True)
T = TypeVar("T")


@dataclass(frozen=True)
class ScanPoint:
    """A scan point is one step of Algorithm 2."""

    tau: float
    filters: int
    error: float  # on training samples, after the brief retraining; this decides
    test_error: float | None  # only for drawing


@dataclass(frozen=True, eq=False)
class Run(Generic[S]):
    """A run is an immutable snapshot of a method's work: its settings, history and networks.

    Attributes
    ----------
    settings : TrainSettings, GrowSettings, ClassifySettings or ImportSettings
        The settings of the method that made it.
    data : DataSource or None
        Where the data is, and how it was prepared. `with_data` loads it.
    network : Network
        The dense network so far.
    stages : tuple of Stage
        Each stretch of training or merging, with its `history` and, once it has ended, `scores`.
    graphs : tuple of GraphStage
        An ONNX model's stages, in place of those, with `sizes`, `multiply_adds` and `accuracy`.
    scan : tuple of ScanPoint
        Algorithm 2's steps, if it chose the last merge.
    rival, as_printed : Stage or None, and tuple of Stage
        A network trained from scratch, and the merges done again in the paper's way to match it.
    growth : Growth or None
        What growing has measured and trained.
    stored : StoredWeights or None
        The file that a chain or a layer was imported from.
    class_names : tuple of str
        The names of the outputs, where a file gave them.
    shown_names : tuple of str
        The same classes in words, where a file gave those.
    ideal : tuple of IdealPictures
        The ideal pictures that have been kept, a layer in each.
    activity, progress, scanning : str, (int, int), bool
        What was under way, or "" at the end; its steps done and planned; whether it is the scan.
    """

    settings: S
    data: DataSource | None
    stages: tuple[Stage, ...] = ()
    scan: tuple[ScanPoint, ...] = ()
    rival: Stage | None = None
    as_printed: tuple[Stage, ...] = ()
    growth: Growth | None = None
    graphs: tuple[GraphStage, ...] = ()
    stored: StoredWeights | None = None
    class_names: tuple[str, ...] = ()
    shown_names: tuple[str, ...] = ()
    ideal: tuple[IdealPictures, ...] = ()
    activity: str = ""
    progress: tuple[int, int] = (0, 0)
    scanning: bool = False

    @cached_property
    def method(self) -> "Method[AnyRun]":
        return self.settings.method

    def __repr__(self) -> str:
        sizes = self.network.sizes if self.stages else []
        parts = [self.method.name]
        parts += [f"on {self.data.name}"] if self.data else []
        parts += [f"layers {'-'.join(map(str, sizes))}"] if sizes else []
        scores = self.stages[-1].scores if self.stages else None
        if scores and scores.test_error is not None:
            parts.append(f"test error {scores.test_error:.4g}")
        return f"<Run: {', '.join(parts)}>"

    @property
    def all_stages(self) -> tuple[AnyStage, ...]:
        """Return the stages of whichever kind of network the run holds."""
        return (*self.stages, *self.graphs)

    @property
    def preparation(self) -> Preparation | None:
        """Return how data becomes this run's inputs."""
        return self.data.preparation if self.data else None

    @property
    def input_names(self) -> list[str]:
        """Return the names of a table's columns, if they have names and are no pixels."""
        known = self.preparation
        return known.input_names if known and known.named and len(known.shape) == 1 else []

    @property
    def inputs(self) -> list[str]:
        """Return the files and folders that the run was made from, which nothing may write over."""
        places = [self.data.location, self.data.beside] if self.data else []
        places.append(self.method.file)
        places += [getattr(self.settings, name, None) or "" for name in ("classes", "names")]
        return [place for place in places if Path(place).is_absolute()]

    @property
    def network(self) -> Network:
        if self.graphs:
            raise FieldlabError(
                "This run holds an ONNX model, which is no chain of layers. It can be merged by "
                "τ, by its multiply-adds or within a loss, applied, and exported."
            )
        if not self.stages:
            raise FieldlabError("This run was stopped before it had a network. Grow it to the end.")
        return self.stages[-1].network

    @property
    def shape(self) -> tuple[int, ...]:
        """Return the shape of one sample, and so of one filter."""
        if self.data:
            return self.data.shape
        if self.graphs:
            return self.graphs[0].sample_shape
        inputs = self.network.inputs
        return self.method.input_shape() or square_shape(inputs) or (inputs,)

    def settings_at(self, index: int) -> S:
        """Return the settings as they were during a stage."""
        settings: Any = self.settings
        for stage in reversed(self.stages[index + 1 :]):
            settings = replace(settings, **(stage.changed_from or {}))
        return cast(S, settings)

    def unit_map(self, layer: int) -> Ints | None:
        """Return what each of a layer's first units became, or None if it never merged."""
        mapping = None
        for record in (r for stage in self.stages for r in stage.merged if r.layer == layer):
            mapping = record.units if mapping is None else np.append(record.units, -1)[mapping]
        return mapping

    @property
    def seconds(self) -> float:
        parts = (*self.all_stages, self.growth)
        return sum(part.seconds for part in parts if part)

    @property
    def accuracies(self) -> tuple[float | None, float | None]:
        """Return a classifier's Λb and Λa: its test accuracy before fine-tuning, and now."""
        known = [stage.accuracy for stage in self.stages if stage.network.classifies]
        return known[0] if known else None, known[-1] if len(known) > 1 else None

    def working_on(self, stage: Stage, activity: str) -> "Run[S]":
        """Return this run with one more stage, as that stage stands now."""
        return replace(
            self,
            stages=(*self.stages, stage),
            activity="" if stage.scores else activity,
            progress=(stage.iterations, stage.planned),
        )

    def rivalled_by(self, stage: Stage, activity: str) -> "Run[S]":
        return replace(self.working_on(stage, activity), stages=self.stages, rival=stage)


AnyRun = Run[Any]


def finish(snapshots: Iterable[T]) -> T:
    """Run a method to its end.

    Parameters
    ----------
    snapshots : iterable
        What `train`, `merge` or another method yields.

    Returns
    -------
    Run
        The last snapshot.
    """
    return deque(snapshots, maxlen=1)[0]


def watched(snapshots: Iterable[T]) -> Generator[T, None, T]:
    """Pass the snapshots on, and return the last: `run = yield from watched(…)`."""
    for snapshot in snapshots:
        yield snapshot
    return snapshot
