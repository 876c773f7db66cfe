"""What every workspace's model has: one job at a time, and something to say when it fails."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from fieldlab.core.errors import FieldlabError
from fieldlab.core.jobs import Job
from fieldlab.data.catalog import CATALOG
from fieldlab.data.load import adopt
from fieldlab.runs.run import AnyRun
from fieldlab_app.state import warmup
from fieldlab_app.state.background_value import BackgroundValue
from fieldlab_app.state.data_cache import DataCache, DataChoice

T = TypeVar("T")
Facts = dict[str, bool | int | float | str | None]


class WorkspaceState(Generic[T]):
    """The state of one workspace, which runs one job at a time and takes its snapshots."""

    trains = True  # and so has data to choose
    trains_autoencoders_only = False  # and so need not wait for the other methods' compiler
    settings_width = 0  # as the user has dragged the columns
    side_share = 0.26
    settings_open = False

    def __init__(self, data_cache: DataCache, choice: DataChoice) -> None:
        self.data_cache = data_cache
        self.choice = choice
        self.newly_chosen: DataChoice | None = None  # until the session has passed it on
        self.colour_map = "light"
        self.closer = ""  # the title of the page that is open in the upper side panel
        self.plot = ""  # and in the lower one
        self.chosen_data = BackgroundValue(data_cache.load, lambda: self.choice)
        self.job: Job[T] | None = None
        self.problem: Exception | None = None
        self.hint = ""  # shown until the next job starts
        self._stopping: Job[T] | None = None
        self._taken: T | None = None

    @property
    def running(self) -> bool:
        return self.job is not None and not self.job.control.paused

    @property
    def settled(self) -> bool:
        """Return whether all that is shown is up to date."""
        return self.ready and all(part.settled for part in self.parts())

    @property
    def ready(self) -> bool:
        """Return whether the figures are up to date, though a curve or a map may be to come."""
        return not self.running and all(part.settled or part.leisurely for part in self.parts())

    @property
    def status(self) -> str:
        """Return the text for the bar at the top of the window."""
        if self.job is None:
            return ""
        activity, done, total = self.job.status
        count = f" {done}/{total}" if total else ""
        if total > 100_000:
            count = f" {100 * done // total}%"
        return f"{'' if self.running else 'Paused · '}{activity or 'Working'}{count}"

    @property
    def failure(self) -> Exception | None:
        """Return the job's error, or else that of any background value."""
        errors = (self.problem, self.data_problem, *(part.error for part in self.parts()))
        return next(filter(None, errors), None)

    @property
    def data_problem(self) -> Exception | None:
        """Return the reason why the data of the run on show could not be loaded."""
        return None

    @property
    def finished_run(self) -> AnyRun | None:
        """Return the run whose remarks are worth showing."""
        return None

    def facts(self) -> Facts:
        """Return the values that a lesson may check and quote."""
        return {"busy": int(self.job is not None)}

    def scene(self) -> dict[str, Any]:
        """Return the controls' values with which a lesson would set up this state."""
        return {}

    def choose_data(self, choice: DataChoice) -> None:
        """Take the data that the user has chosen here. The session passes it on to the others."""
        self.use_data(choice)
        self.newly_chosen = choice

    def follow_data(self, chosen: DataChoice) -> None:
        """Take data that was chosen in another workspace, but keep this one's number of samples."""
        own = self.choice
        is_limited = not (own.for_growth or chosen.options.per_class)
        options = replace(chosen.options, samples=own.options.samples if is_limited else None)
        self.use_data(replace(own, location=chosen.location, options=options))

    def use_data(self, choice: DataChoice) -> None:
        """Make this the data of the next run. What is on show stays."""
        self.choice = choice
        self.problem = None

    def point_at_data(self, path: Path) -> None:
        """Use the file in which the user has found data that was missing."""
        name = self.choice.location
        self.problem = None
        if name not in CATALOG or not CATALOG[name].shape:
            self.choice = replace(self.choice, location=str(path))
            return
        try:
            adopt(name, path)
        except FieldlabError as error:
            self.problem = error
        self.chosen_data.forget()

    def parts(self) -> list[BackgroundValue[Any]]:
        """Return every background value, so that all can be waited for, pruned and closed."""
        return [self.chosen_data]

    def begin(self, one_step: bool = False) -> None:
        """Start the workspace's main method afresh, with the settings in its form."""
        raise NotImplementedError

    def begin_at_request(self, one_step: bool = False) -> None:
        """Start the main method because the user has pressed its button."""
        self.begin(one_step)

    def take(self, snapshot: T, first: bool) -> None:
        raise NotImplementedError

    def start(self, method: Callable[[], Iterable[T]], one_step: bool = False) -> None:
        for_training_only = self.trains_autoencoders_only

        def warmed() -> Iterator[T]:
            warmup.wait(for_training_only)
            yield from method()

        self.stop()
        self.problem = None
        self._taken = None
        self.hint = ""
        self.job = Job(warmed, self._stopping, one_step)

    def play_or_pause(self) -> None:
        if self.job is None:
            self.begin_at_request()
        elif self.running:
            self.job.control.pause()
        else:
            self.job.resume()

    def step(self) -> None:
        if self.job is None:
            self.begin_at_request(one_step=True)
        else:
            self.job.step()

    def stop(self) -> None:
        """Stop the job. What it had reached stays, and nothing later arrives from it."""
        if self.job:
            self.job.control.cancel()
            self.collect()
        self._stopping = self.job or self._stopping
        self.job = None

    def poll(self) -> None:
        self.collect()
        for part in self.parts():
            part.forget_if_stale()
        if self.trains:
            self.chosen_data.want(self.choice, interrupt=True)

    def close(self) -> None:
        self.stop()
        if self._stopping:
            self._stopping.close()
        for part in self.parts():
            part.close()

    def collect(self) -> None:
        """Take the job's newest snapshot, and its error if it has ended."""
        if self._stopping and self._stopping.ended:
            self._stopping.close()
            self._stopping = None
        if (job := self.job) is None:
            self._taken = None
            return
        ended = job.ended
        latest = job.latest
        if latest is not None and job.first is not None and self._taken is None:
            self._taken = job.first
            self.take(job.first, first=True)
        if latest is not None and latest is not self._taken:
            self._taken = latest
            self.take(latest, first=False)
        if ended:
            self._stopping = job
            self.job = None
            self.problem = job.error
