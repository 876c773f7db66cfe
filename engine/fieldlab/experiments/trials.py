"""A trial is one piece of work on one seed, for a user's sweep or for a paper's experiment.

Each finished trial is kept under a key made of its code, data and settings, so that work resumes.
"""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import msgspec

from fieldlab.autoencoders.settings import TrainSettings
from fieldlab.classifiers.settings import ClassifySettings
from fieldlab.core import archive
from fieldlab.core.control import checkpoint, stopwatch
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_writable
from fieldlab.data.dataset import Dataset
from fieldlab.data.source import DataSource
from fieldlab.experiments.rows import Outcome, Picture, Row, failed
from fieldlab.growth.settings import GrowSettings
from fieldlab.runs.method import MethodSettings
from fieldlab.runs.reload import reload
from fieldlab.runs.run import AnyRun, finish

ENGINE = Path(__file__).parents[1]
_KIND = "a finished trial"

Findings = Iterator[Row | Picture]
# An executor yields each trial with its outcome, in any order. It may yield unfinished ones too.
Executor = Callable[[Sequence["TrainingTrial"]], Iterator[tuple["TrainingTrial", Outcome]]]


class TrialData:
    """Trials on one data set share its samples, and the network that was last trained on them."""

    def __init__(self, source: DataSource, dataset: Dataset | None = None) -> None:
        self.source = source
        self._given = dataset
        self._last: tuple[MethodSettings, AnyRun] | None = None

    @cached_property
    def dataset(self) -> Dataset:
        return self._given or reload(self.source)

    def trained(self, settings: MethodSettings) -> AnyRun:
        last = self._last
        if last is None or last[0] != settings:
            last = self._last = settings, finish(_training(self.dataset, settings))
        return last[1]

    def __reduce__(self) -> tuple[Any, ...]:
        """Have a Dask worker read a file for itself. It refuses one that has changed."""
        if self.source.location:
            return _data_on_worker, (self.source,)
        return TrialData, (self.source, self._given)


@lru_cache(maxsize=1)
def _data_on_worker(source: DataSource) -> TrialData:
    return TrialData(source)


def _training(data: Dataset, settings: MethodSettings) -> Iterator[AnyRun]:
    from fieldlab.autoencoders.training import train
    from fieldlab.classifiers.stacking import classify
    from fieldlab.growth.grow import grow

    if isinstance(settings, GrowSettings):
        return grow(data, settings)
    if isinstance(settings, ClassifySettings):
        return classify(data, settings)
    assert isinstance(settings, TrainSettings)
    return train(data, settings)


@dataclass(frozen=True, eq=False)
class TrainingTrial:
    """A trial is the call `procedure(data, settings, *arguments)`, which is yet to be made."""

    procedure: Callable[..., Findings]
    data: TrialData
    settings: MethodSettings
    arguments: tuple[Any, ...] = ()

    def run(self) -> Findings:
        return self.procedure(self.data, self.settings, *self.arguments)

    @cached_property
    def key(self) -> str:
        """Return a name that two trials share only if they would find the same."""
        source = self.data.source
        data = source.location, source.options, source.shape, source.fingerprint
        call = msgspec.to_builtins([self.procedure.__name__, data, self.settings, self.arguments])
        return f"{code_fingerprint()}-{hashlib.sha256(json.dumps(call).encode()).hexdigest()[:20]}"


@cache
def code_fingerprint() -> str:
    """Return a hash of the engine's code. A bundle has its code in its program, not in files."""
    is_bundle = getattr(sys, "frozen", False)
    digest = hashlib.sha256()
    for path in [Path(sys.executable)] if is_bundle else sorted(ENGINE.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class TrialProgress:
    """This is a snapshot of what some trials have found so far."""

    outcomes: dict[str, Outcome]  # by each trial's key
    notes: tuple[str, ...] = ()
    is_reported: bool = False  # whether their report has been written

    @property
    def rows(self) -> list[Row]:
        return [row for outcome in self.outcomes.values() for row in outcome.rows]

    @property
    def progress(self) -> tuple[int, int]:
        return sum(outcome.has_ended for outcome in self.outcomes.values()), len(self.outcomes)

    @property
    def activity(self) -> str:
        return "Running trials" if self.progress[0] < self.progress[1] else ""


def run_trials(
    trials: Sequence[TrainingTrial], folder: Path | None = None, executor: Executor | None = None
) -> Iterator[TrialProgress]:
    """Run each of the trials that `folder` does not hold yet, and keep it there."""
    distinct = {trial.key: trial for trial in trials}
    outcomes = {key: _kept(folder / f"{key}.trial") if folder else Outcome() for key in distinct}
    yield TrialProgress(dict(outcomes))
    waiting = [trial for key, trial in distinct.items() if not outcomes[key].has_ended]
    for trial, outcome in (executor or local)(waiting) if waiting else ():
        outcomes[trial.key] = outcome
        if folder and outcome.has_ended and not any(map(failed, outcome.rows)):
            archive.write(folder / f"{trial.key}.trial", {"outcome": outcome})
        yield TrialProgress(dict(outcomes))


def _kept(path: Path) -> Outcome:
    try:
        document = archive.read_document(path, _KIND)
        return archive.rebuild(path, _KIND, document.get("outcome"), Outcome)
    except FieldlabError:  # not there, or damaged: it is run again
        return Outcome()


def trials_folder(folder: Path) -> Path:
    """Make and return the folder in which a folder of results keeps its finished trials."""
    try:
        (folder / "trials").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FieldlabError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    require_writable(folder / "trials" / "trial")
    return folder / "trials"


def local(trials: Sequence[TrainingTrial]) -> Iterator[tuple[TrainingTrial, Outcome]]:
    """Run trials here, one after another. Each spreads over the cores by itself."""
    for trial in trials:
        outcome = Outcome()
        clock = stopwatch()
        for found in trial.run():
            if isinstance(found, Picture):
                outcome = replace(outcome, pictures=(*outcome.pictures, found))
            else:
                outcome = replace(outcome, rows=(*outcome.rows, found))
            yield trial, outcome
        yield trial, replace(outcome, seconds=clock())


def on_dask(address: str) -> Executor:
    """Return an executor for a Dask cluster, which gives a dead worker's trials to the others."""
    try:
        from distributed import Client, TimeoutError, wait
    except ImportError:
        raise FieldlabError("A cluster needs Dask: pip install 'dask[distributed]'.") from None

    def execute(trials: Sequence[TrainingTrial]) -> Iterator[tuple[TrainingTrial, Outcome]]:
        try:
            client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise FieldlabError(f"No Dask scheduler answers at {address}.") from error
        with client, client.as_current():
            pending = {client.submit(_outcome_of, trial, pure=False): trial for trial in trials}
            while pending:
                checkpoint()
                try:
                    done = wait(list(pending), timeout=0.2, return_when="FIRST_COMPLETED").done
                except TimeoutError:
                    continue
                for future in done:
                    yield pending.pop(future), future.result()

    return execute


def _outcome_of(trial: TrainingTrial) -> Outcome:
    return finish(local([trial]))[1]
