"""Which runs are on disk. A file holds one run, so saving over it unsaves the one that it held."""

from collections.abc import Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

from fieldlab.methods import open_run
from fieldlab.runs.file import save_run
from fieldlab.runs.run import AnyRun

_files: WeakKeyDictionary[AnyRun, set[Path]] = WeakKeyDictionary()


def read(path: Path) -> AnyRun:
    run = open_run(path)
    _files[run] = {path.resolve()}
    return run


def write(run: AnyRun, path: Path) -> None:
    save_run(run, path)
    for files in _files.values():
        files.discard(path.resolve())
    _files.setdefault(run, set()).add(path.resolve())


def is_saved(run: AnyRun) -> bool:
    return bool(_files.get(run))


def would_be_lost(runs: Iterable[AnyRun]) -> list[AnyRun]:
    """Return the runs that no file holds, less those that can be had again from another run."""
    runs = list(dict.fromkeys(runs))
    kept = [run for run in runs if is_saved(run)]
    for run in sorted(
        runs, key=lambda run: (len(run.stages + run.graphs), bool(run.rival)), reverse=True
    ):
        if not any(_contains(other, run) for other in kept):
            kept.append(run)
    return [run for run in runs if run in kept and not is_saved(run)]


def _contains(whole: AnyRun, part: AnyRun) -> bool:
    if whole is part:
        return True
    if part.graphs:  # only a model's first and last graphs are kept
        return len(part.graphs) == 1 and whole.graphs[:1] == part.graphs
    if part.stored and part.stored is whole.stored and len(part.stages) == 1 and not part.data:
        return True  # it is only another layer of the same file of weights
    same_start = bool(part.stages) and whole.stages[: len(part.stages)] == part.stages
    return same_start and part.rival in (None, whole.rival) and part.data == whole.data
