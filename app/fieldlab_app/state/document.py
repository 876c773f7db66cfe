"""A run being worked on: its history of edits, its file and its data."""

import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fieldlab.core.control import idle
from fieldlab.core.errors import FieldlabError
from fieldlab.data.catalog import MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.runs.reload import with_data
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice
from fieldlab_app.state.examples import recordings
from fieldlab_app.state.history import Cuts, History, HistoryEntry
from fieldlab_app.state.replay import PACES, Fade, prepare_playback
from fieldlab_app.state.timeline import Timeline
from fieldlab_app.state.workspace import Facts, WorkspaceState

OTHER_DATA = "Your data is chosen. What is on show is still the earlier run."
SEEDS = 100_000  # from which a new one is drawn: few enough digits to note down


class Document(WorkspaceState[AnyRun]):
    """The state of a workspace that works on one run at a time, and can undo."""

    settings: Any  # the form's, for the next run
    index = 0  # of the layer on show
    for_growth = False
    pace = "full"  # a key of PACES
    seed_is_locked = False  # by a lesson, whose text counts on the seed in the form
    replaying = False
    fade: Fade | None = None  # where a replay stands, between two snapshots

    def __init__(self, data_cache: DataCache, run: AnyRun) -> None:
        super().__init__(data_cache, DataChoice("mnist"))
        self.history = History(HistoryEntry(run, run))
        self._loader = BackgroundValue(partial(_data_of, data_cache), lambda: self.entry.origin)
        self._playback = BackgroundValue(prepare_playback)
        self._arrivals: deque[AnyRun] = deque()  # the job's snapshots that the timeline is to get
        self._free_seed: int | None = self._seed  # the form's, if nobody has chosen it
        self._drawn_seed: int | None = None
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
        self.hint = ""
        self.timeline = Timeline()
        self.adopt_settings()
        self.arrive()

    def arrive(self) -> None:
        """Drop what belonged to the last entry. This follows every change of the present entry."""
        self.pause_replay()
        self.scrubbed: AnyRun | None = None

    def next_cuts(self) -> Cuts:
        """Return the cuts with which a new entry starts."""
        return Cuts()

    def adopt_settings(self) -> None:
        """Fill the form from the run."""
        if self.run.method.name == self.settings.method.name:
            self.fill_form(self.run.settings)
            self._drawn_seed = None
        if (source := self.run.data) and source.location:
            self.choice = DataChoice(source.whereabouts, source.options, self.for_growth)

    def use_data(self, choice: DataChoice) -> None:
        super().use_data(choice)
        source = self.run.data
        is_other = source is None or source.whereabouts != choice.location
        self.hint = OTHER_DATA if is_other else ""

    @property
    def shown(self) -> AnyRun:
        return self.scrubbed or self.run

    @property
    def drawn(self) -> AnyRun:
        """Return the snapshot whose filters are on the screen."""
        return self.shown

    @property
    def is_changing(self) -> bool:
        """Return whether the filters on show are being replaced by new ones all the time."""
        return self.replaying

    @property
    def ready(self) -> bool:
        return super().ready and not self.replaying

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
            if self.replaying:
                return f"Step {done} of {planned}"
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
        return [*super().parts(), self._loader, self._playback]

    def poll(self) -> None:
        super().poll()
        self._loader.want(self.entry.origin, interrupt=True)
        if self.replaying:
            self._advance_replay()

    @property
    def can_replay(self) -> bool:
        has_snapshots = len(self.timeline.frames) > 2 or self.run in recordings
        return has_snapshots and not (self.running or self.run.graphs)

    def replay(self, start: AnyRun | None = None) -> None:
        """Play the snapshots of training, from `start` or else from the first, if there are any."""
        if self.can_replay:
            self.pause_replay()
            frames = list(self.timeline.frames)
            self._playback.want(frames, self.run, recordings.get(self.run), self.index, start)
            self.replaying = True

    def pause_replay(self) -> None:
        """Hold the replay at the nearest snapshot."""
        self.replaying = False
        self.fade = None
        self._playback.forget()

    def replay_or_pause(self) -> None:
        if self.replaying:
            self.pause_replay()
        else:
            self.replay(self.scrubbed)

    def _advance_replay(self) -> None:
        if error := self._playback.error:
            self.problem = error
            self.pause_replay()
        if (playback := self._playback.value) is None:
            return
        if not self.timeline.frames:  # they are an example's, and have just been read
            for snapshot in playback.snapshots:
                self.timeline.add(snapshot)
        self.fade = playback.advance(PACES[self.pace])
        self.scrubbed = self.fade.nearest if self.fade else None
        if self.fade is None:
            self.pause_replay()

    def start(self, method: Callable[[], Iterable[AnyRun]], one_step: bool = False) -> None:
        arrivals: deque[AnyRun] = deque()

        def paced() -> Iterator[AnyRun]:
            for snapshot in method():
                arrivals.append(snapshot)
                shown_at = time.monotonic()
                yield snapshot
                idle(shown_at + PACES[self.pace].step_seconds - time.monotonic())

        super().start(paced, one_step)
        self._arrivals = arrivals

    def stop(self) -> None:
        super().stop()
        self.pause_replay()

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
        if self.running:
            self.scrub(len(self.timeline.frames))
        # Filters form in the first steps, so a replay needs those that came between two polls too.
        while snapshot in self._arrivals:
            self.timeline.add(self._arrivals.popleft())

    def start_fresh(self, method: Callable[[Dataset], Iterable[AnyRun]], one_step: bool) -> None:
        """Start a method that makes a new run from the chosen data."""
        load = partial(self.data_cache.load, self.choice)
        self.start(lambda: method(load()), one_step)
        self._fresh = True

    def build_on(self, run: AnyRun, method: Callable[[Any], Iterable[AnyRun]]) -> None:
        """Start a method that takes the run's own data."""
        self.start(lambda: method(self.data_cache.data_of(run)))
        self._fresh = False

    @property
    def _seed(self) -> int | None:
        """Return the form's seed. An imported model is not trained, and so has none."""
        return self.settings.seed if self.trains else None

    @property
    def new_noise(self) -> bool:
        """Return whether Train draws a new seed, which it does until the user types one."""
        return self._seed == self._free_seed

    @new_noise.setter
    def new_noise(self, is_wanted: bool) -> None:
        self._free_seed = self._seed if is_wanted else None

    def fill_form(self, settings: Any) -> None:
        """Put settings in the form, without their seed counting as one that the user typed."""
        was_free = self.new_noise
        self.settings = settings
        self.new_noise = was_free

    def lock_seed(self, is_locked: bool) -> None:
        """Keep Train from drawing seeds, and put the default back in place of one that it drew."""
        self.seed_is_locked = is_locked
        if is_locked and self.trains and self._seed == self._drawn_seed:
            self._set_seed(0)
            self._drawn_seed = None

    def _set_seed(self, seed: int) -> None:
        self.fill_form(replace(self.settings, seed=seed))

    def _draw_seed(self) -> None:
        self._drawn_seed = (self.settings.seed + random.randrange(1, SEEDS)) % SEEDS
        self._set_seed(self._drawn_seed)

    def begin_at_request(self, one_step: bool = False) -> None:
        if self.trains and self.new_noise and not self.seed_is_locked:
            self._draw_seed()
        self.begin(one_step)

    def restart(self, new_seed: bool = False) -> None:
        if new_seed and self.seed_is_locked:
            self._set_seed((self.settings.seed + 1) % 2**31)
        elif new_seed:
            self._draw_seed()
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
        """Show a frame of the timeline, or the run itself for any number past the last."""
        self.pause_replay()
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
