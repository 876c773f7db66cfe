"""A run being worked on: its history of edits, its file and its data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import DataSource
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import saved_runs
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.timeline import Timeline
from fieldlab_app.state.workspace import WorkspaceState

MOST_UNDOS = 50


@dataclass(frozen=True)
class _Loaded:
    source: DataSource | None
    data: Dataset | None


class Document(WorkspaceState[AnyRun]):
    run: AnyRun
    settings: Any  # the form's, for the next run

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        super().__init__(data_cache, DataChoice("mnist"))
        self._loader = BackgroundValue(self._load)
        self._fresh, self.seconds_before = False, 0.0  # of the run, as the job in hand began
        self.open(run)

    def open(self, run: AnyRun, path: Path | None = None, undoable: bool = False) -> None:
        """With `undoable`, unsaved work that this replaces stays one Undo away."""
        self.stop()
        kept = self._history() if undoable else []
        self.run, self.path, self.problem = run, path, None
        self.undos: list[AnyRun] = kept
        self.redos: list[AnyRun] = []
        self.timeline = Timeline()
        self.scrubbed: AnyRun | None = None
        self._opened, self.edits = run, 0
        self.adopt_settings()

    def adopt_settings(self) -> None:
        """Fill the form from the run."""
        if isinstance(self.run.settings, type(self.settings)):
            self.settings = self.run.settings
        if (source := self.run.data) and source.location:
            for_growth = isinstance(self.settings, GrowSettings)
            self.choice = DataChoice(source.whereabouts, source.options, for_growth)

    @property
    def shown(self) -> AnyRun:
        return self.scrubbed or self.run

    @property
    def data(self) -> Dataset | None:
        """The shown run's data, once it is in memory."""
        loaded = self._loader.value
        return loaded.data if loaded and loaded.source == self.shown.data else None

    @property
    def data_problem(self) -> Exception | None:
        return self._loader.error if self._loader.settled else None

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
        self._loader.want(self.shown.data, self._opened, interrupt=True)

    def take(self, snapshot: AnyRun, first: bool) -> None:
        if first:
            self.edits, self.seconds_before = self.edits + 1, snapshot.seconds
            self.undos = self._history()
            self.redos, self.scrubbed = [], None
        if first and self._fresh:
            # A new run is not the file's: saving must not replace that without asking.
            self.timeline, self.path = Timeline(), None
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

    def relocate_data(self, path: Path) -> None:
        run = self.run

        def found() -> Iterator[AnyRun]:
            yield with_data(run, path)[0]

        self.start(found)
        self._fresh = False

    def _travel(self, source: list[AnyRun], destination: list[AnyRun]) -> None:
        if source:
            destination.append(self.run)
            self.run, self.scrubbed, self.problem, self.timeline = (
                source.pop(),
                None,
                None,
                Timeline(),
            )

    def _load(self, source: DataSource | None, opened: AnyRun) -> _Loaded:
        # Only an imported run's first network bears on its data, and such runs are always opened.
        run = opened if opened.data == source else replace(self.shown, data=source)
        try:
            return _Loaded(source, self.data_cache.data_of(run))
        except FieldlabError as error:
            raise MissingData(str(error)) from error
