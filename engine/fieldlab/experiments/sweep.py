"""Runs many trials through an executor, keeping each finished one so that a sweep resumes."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import msgspec

from fieldlab.core import archive
from fieldlab.core.control import checkpoint, stopwatch
from fieldlab.core.errors import FieldlabError
from fieldlab.core.files import require_writable
from fieldlab.experiments.rows import Outcome, Picture, Row, failed
from fieldlab.experiments.trials import Trial
from fieldlab.runs.run import finish

# Raise this when a change to the methods makes kept trials untrue.
METHODS_VERSION = 4
_KIND = "a finished trial"

# Yields each trial with its outcome, in any order. It may also yield unfinished outcomes.
Executor = Callable[[Sequence[Trial]], Iterator[tuple[Trial, Outcome]]]


@dataclass(frozen=True, eq=False)
class Sweep:
    outcomes: dict[Trial, Outcome]
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> list[Row]:
        return [row for outcome in self.outcomes.values() for row in outcome.rows]

    @property
    def progress(self) -> tuple[int, int]:
        return sum(o.seconds is not None for o in self.outcomes.values()), len(self.outcomes)

    @property
    def activity(self) -> str:
        return "Running trials" if self.progress[0] < self.progress[1] else ""


def run_trials(
    trials: Sequence[Trial], folder: Path | None = None, executor: Executor | None = None
) -> Iterator[Sweep]:
    outcomes = {trial: _kept(trial, folder) for trial in trials}
    yield Sweep(dict(outcomes))
    waiting = [trial for trial, outcome in outcomes.items() if outcome.seconds is None]
    for trial, outcome in (executor or local)(waiting) if waiting else ():
        outcomes[trial] = outcome
        if folder and outcome.seconds is not None and not any(map(failed, outcome.rows)):
            archive.write(_file(trial, folder), {"trial": _declared(trial), "outcome": outcome})
        yield Sweep(dict(outcomes))


def trials_folder(folder: Path) -> Path:
    """Where a folder of results keeps its finished trials."""
    try:
        (folder / "trials").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise FieldlabError(f"Cannot make the folder {folder}: {error.strerror}.") from error
    require_writable(folder / "trials" / "trial")
    return folder / "trials"


def local(trials: Sequence[Trial]) -> Iterator[tuple[Trial, Outcome]]:
    """One after another; each spreads over the cores by itself."""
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
    """On the workers of a Dask scheduler, which gives a dead worker's trials to the others."""
    try:
        from distributed import Client, TimeoutError, wait
    except ImportError:
        raise FieldlabError("A cluster needs Dask: pip install 'dask[distributed]'.") from None

    def execute(trials: Sequence[Trial]) -> Iterator[tuple[Trial, Outcome]]:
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


def _outcome_of(trial: Trial) -> Outcome:
    return finish(local([trial]))[1]


def key_of(trial: Trial) -> str:
    """The same for two trials only if they would find the same."""
    declaration = [METHODS_VERSION, type(trial).__name__, _declared(trial)]
    return hashlib.sha256(json.dumps(declaration, sort_keys=True).encode()).hexdigest()[:20]


def _declared(trial: Trial) -> object:
    return msgspec.to_builtins({f.name: getattr(trial, f.name) for f in fields(trial) if f.compare})


def _file(trial: Trial, folder: Path) -> Path:
    return folder / f"{key_of(trial)}.trial"


def _kept(trial: Trial, folder: Path | None) -> Outcome:
    if folder is None:
        return Outcome()
    try:
        path = _file(trial, folder)
        return archive.rebuild(
            path, _KIND, archive.read_document(path, _KIND).get("outcome"), Outcome
        )
    except FieldlabError:  # not there, or damaged: it is run again
        return Outcome()
