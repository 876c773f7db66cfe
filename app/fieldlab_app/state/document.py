"""A run being worked on: its history of edits, its file and its data."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.history import Cuts, History, HistoryEntry
from fieldlab_app.state.timeline import Timeline
from fieldlab_app.state.workspace import Facts, WorkspaceState


class Document(WorkspaceState[AnyRun]):
    """The state of a workspace that works on one run at a time, and can undo."""

    settings: Any  # the form's, for the next run
    index = 0  # of the layer on show
    for_growth = False

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        super().__init__(data_cache, DataChoice("mnist"))
        self.history = History(HistoryEntry(run, run))
        self._loader = BackgroundValue(partial(_data_of, data_cache), lambda: self.entry.origin)
        self._fresh = False  # whether the job in hand makes a new run, or builds on the present
        self.seconds_before = 0.0  # the run's training time as the job in hand began
        self.begin_anew()

    @property
    def entry(self) -> HistoryEntry:
        return self.history.present

    @property
    def run(self) -> AnyRun:
        return self.entry.run

    def open(self, run: AnyRun, path: Path | None = None) -> None:
        """Show another run. The one that it replaces stays one Undo away."""
        self.stop()
        self.history.add(HistoryEntry(run, run, path, self.next_cuts()))
        self.begin_anew()

    def begin_anew(self) -> None:
        """Reset the forms and the view for a run that has just been opened."""
        self.edits = 0
        self.problem = None
        self.timeline = Timeline()
        self.adopt_settings()
        self.arrive()

    def arrive(self) -> None:
        """Drop what belonged to the last entry. This follows every change of the present entry."""
        self.scrubbed: AnyRun | None = None

    def next_cuts(self) -> Cuts:
        """Return the cuts with which a new entry starts."""
        return Cuts()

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
        """Return the run's data, or None until it is in memory."""
        self._loader.want(self.entry.origin, interrupt=True)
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
        if self.entry.is_saved:
            if self.entry.path is None:
                return "A trained example"
            name = self.entry.path.name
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

    def parts(self) -> list[BackgroundValue[Any]]:
        return [*super().parts(), self._loader]

    def poll(self) -> None:
        super().poll()
        self._loader.want(self.entry.origin, interrupt=True)

    def take(self, snapshot: AnyRun, first: bool) -> None:
        if first:
            entry = HistoryEntry(snapshot, snapshot, cuts=self.next_cuts())
            if self._fresh:
                self.timeline = Timeline()
            else:  # only a run that is built on the file's may replace the file without a question
                entry.path = self.entry.path
                if snapshot.data == self.run.data:
                    entry.origin = self.entry.origin
            self.history.add(entry)
            self.edits += 1
            self.seconds_before = snapshot.seconds
            self.arrive()
        self.entry.run = snapshot
        self.timeline.add(snapshot)

    def start_fresh(self, method: Callable[[Dataset], Iterable[AnyRun]], one_step: bool) -> None:
        """Start a method that makes a new run from the chosen data."""
        load = partial(self.data_cache.load, self.choice)
        self.start(lambda: method(load()), one_step)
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
        self.travel(self.history.undo)

    def redo(self) -> None:
        self.travel(self.history.redo)

    def travel(self, step: Callable[[], None]) -> None:
        """Stop the job, and take a step through the history."""
        self.stop()
        step()
        self.problem = None
        self.timeline = Timeline()
        self.arrive()

    def scrub(self, frame: int) -> None:
        frames = self.timeline.frames
        self.scrubbed = frames[frame] if frame < len(frames) else None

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


def _data_of(data_cache: DataCache, run: AnyRun) -> Dataset | None:
    try:
        return data_cache.data_of(run)
    except FieldlabError as error:
        raise MissingData(str(error)) from error
