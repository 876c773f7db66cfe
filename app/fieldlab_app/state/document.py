"""A run being worked on: its history of edits, its file and its data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import DataSource
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import saved_runs
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.timeline import Timeline
from fieldlab_app.state.workspace import Facts, WorkspaceState

MOST_UNDOS = 50


class Document(WorkspaceState[AnyRun]):
    run: AnyRun
    settings: Any  # the form's, for the next run
    index = 0  # of the layer on show
    for_growth = False

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        super().__init__(data_cache, DataChoice("mnist"))
        self._loader = BackgroundValue(self._load)
        self._fresh = False
        self.seconds_before = 0.0  # of the run, as the job in hand began
        self.open(run)

    def open(self, run: AnyRun, path: Path | None = None, undoable: bool = False) -> None:
        """With `undoable`, unsaved work that this replaces stays one Undo away."""
        self.stop()
        kept = self._history() if undoable else []
        self.run = run
        self.path = path
        self.problem = None
        self.undos: list[AnyRun] = kept
        self.redos: list[AnyRun] = []
        self.timeline = Timeline()
        self.scrubbed: AnyRun | None = None
        self._opened = run
        self.edits = 0
        self.adopt_settings()

    def adopt_settings(self) -> None:
        """Fill the form from the run."""
        if self.run.method.name == self.settings.method.name:
            self.settings = self.run.settings
        if (source := self.run.data) and source.location:
            self.choice = DataChoice(source.whereabouts, source.options, self.for_growth)

    @property
    def shown(self) -> AnyRun:
        return self.scrubbed or self.run

    @property
    def data(self) -> Dataset | None:
        """The shown run's data, once it is in memory."""
        self._want_data()
        return self._loader.value

    @property
    def data_problem(self) -> Exception | None:
        return self._loader.error

    @property
    def finished_run(self) -> AnyRun | None:
        return None if self.job else self.run

    @property
    def status(self) -> str:
        run = self.run
        if past := self.scrubbed:
            done, planned = past.progress
            return f"Looking back: {past.activity or 'the end'}, {done}/{planned}"
        if self.job and self.job.latest:
            return f"{super().status} · {max(run.seconds - self.seconds_before, 0):.0f} s"
        if self.job:
            return super().status
        if run.activity:
            return f"Stopped · {run.activity} {run.progress[0]}/{run.progress[1]}"
        name = "Not saved"
        if saved_runs.is_saved(run):
            if self.path is None:
                return "A trained example"
            name = self.path.name
        return f"{name} · trained in {run.seconds:.1f} s" if run.seconds else name

    def facts(self) -> Facts:
        run = self.shown
        scores = run.stages[-1].scores if run.stages else None
        ours = scores.test_error if scores else None
        fair = run.as_printed[-1].scores if run.as_printed else scores
        opponent = fair.test_error if fair else None
        theirs = run.rival.scores.test_error if run.rival and run.rival.scores else None
        taus = (record.tau for stage in run.stages[::-1] for record in stage.merged)
        return {
            **super().facts(),
            **run.method.facts(),
            "edits": self.edits,
            "looking_back": int(self.scrubbed is not None),
            "iterations": sum(stage.iterations for stage in run.stages),
            "test_error": ours,
            "rival_error": theirs,
            "rival_gap": 100 * abs(theirs / opponent - 1) if opponent and theirs else None,
            "merged_at": next(taus, None),
            "scan_steps": len(run.scan),
        }

    @property
    def runs(self) -> list[AnyRun]:
        """The present run, and then all that Undo and Redo can reach, the nearest first."""
        return [self.run, *reversed(self.redos), *reversed(self.undos)]

    @property
    def unsaved_runs(self) -> list[AnyRun]:
        """What closing would lose."""
        return saved_runs.would_be_lost(self.runs)

    def _history(self) -> list[AnyRun]:
        """What Undo holds once another run takes over. Unsaved runs that were undone stay too."""
        undone = [run for run in reversed(self.redos) if not saved_runs.is_saved(run)]
        return [*self.undos, *undone, self.run][-MOST_UNDOS:]

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._loader]

    def poll(self) -> None:
        super().poll()
        self._want_data()

    def _want_data(self) -> None:
        source = self.shown.data
        self._loader.want(source, self._opened, about=(source, self._opened), interrupt=True)

    def take(self, snapshot: AnyRun, first: bool) -> None:
        if first:
            self.edits = self.edits + 1
            self.seconds_before = snapshot.seconds
            self.undos = self._history()
            self.redos = []
            self.scrubbed = None
        if first and self._fresh:
            # A new run is not the file's: saving must not replace that without asking.
            self.timeline = Timeline()
            self.path = None
        self.run = snapshot
        self.timeline.add(snapshot)

    def start_fresh(self, method: Callable[[Dataset], Iterable[AnyRun]], one_step: bool) -> None:
        choice = self.choice
        self.start(lambda: method(self.data_cache.load(choice)), one_step)
        self._fresh = True

    def build_on(self, run: AnyRun, method: Callable[[Any], Iterable[AnyRun]]) -> None:
        """Start a method that takes the run's own data."""
        self.start(lambda: method(self.data_cache.data_of(run)))
        self._fresh = False

    def restart(self, new_seed: bool = False) -> None:
        if new_seed:
            self.settings = replace(self.settings, seed=(self.settings.seed + 1) % 2**31)
        self.begin()

    def undo(self) -> None:
        self.stop()
        self._travel(self.undos, self.redos)

    def redo(self) -> None:
        self.stop()
        self._travel(self.redos, self.undos)

    def scrub(self, frame: int) -> None:
        frames = self.timeline.frames
        self.scrubbed = frames[frame] if frame < len(frames) else None

    def save(self, path: Path, run: AnyRun | None = None) -> None:
        saved_runs.write(run := run or self.run, path)
        if run is self.run:
            self.path = path

    def point_at_data(self, path: Path) -> None:
        if not self.data_problem:
            super().point_at_data(path)
            return
        run = self.run
        self.choice = replace(self.choice, location=str(path))

        def found() -> Iterator[AnyRun]:
            yield with_data(run, path)[0]

        self.start(found)
        self._fresh = False

    def _travel(self, source: list[AnyRun], destination: list[AnyRun]) -> None:
        if source:
            destination.append(self.run)
            self.run = source.pop()
            self.scrubbed = None
            self.problem = None
            self.timeline = Timeline()

    def _load(self, source: DataSource | None, opened: AnyRun) -> Dataset | None:
        # Only an imported run's first network bears on its data, and such runs are always opened.
        run = opened if opened.data == source else replace(self.shown, data=source)
        try:
            return self.data_cache.data_of(run)
        except FieldlabError as error:
            raise MissingData(str(error)) from error
