"""Autosave. A clean exit removes its files; those of a process that died are offered back."""

import itertools
import os
from pathlib import Path

import platformdirs
import psutil

from fieldlab.runs.file import SUFFIX, save_run
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue

Unsaved = dict[str, list[AnyRun]]  # by workspace, the newest first


def folder() -> Path:
    return platformdirs.user_data_path("fieldlab") / "recovery"


def _owner(pid: int) -> str:
    """Return a process's number and birth time, since the number may be given out again."""
    try:
        return f"{pid}_{psutil.Process(pid).create_time():.0f}"
    except psutil.Error:
        return ""


def abandoned() -> list[Path]:
    """Return the files of dead processes, oldest first, so that the newest ends up on show."""
    owners = {path: path.name.split("-")[0] for path in folder().glob(f"[0-9]*_*{SUFFIX}")}
    found = [path for path, owner in owners.items() if _owner(int(owner.split("_")[0])) != owner]
    return sorted(found, key=lambda path: path.stat().st_mtime_ns)


class Autosave:
    """The writer of a file for each unsaved run, which it removes once the run is safe."""

    def __init__(self) -> None:
        self._prefix = f"{_owner(os.getpid())}-{id(self):x}"
        self._written: dict[AnyRun, Path] = {}
        self._numbers = itertools.count()
        self._adopted: list[Path] = []
        self.writer = BackgroundValue(self._write)

    def keep(self, unsaved: Unsaved) -> None:
        self.writer.want(unsaved)

    def adopt(self, path: Path, unsaved: Unsaved) -> None:
        """Take over a recovered file, which is removed once its run has been autosaved again."""
        ours = path.with_name(f"{self._prefix}-recovered{len(self._adopted)}{SUFFIX}")
        self._adopted.append(path.replace(ours))
        self.keep(unsaved)

    def close(self, unsaved: Unsaved) -> None:
        """Stop autosaving, and leave on disk only the files of these runs."""
        self.writer.close()
        self._write(unsaved)

    def _write(self, unsaved: Unsaved) -> None:
        adopted = list(self._adopted)
        runs = [run for own in unsaved.values() for run in reversed(own)]
        for run in runs:
            if run not in self._written:
                folder().mkdir(parents=True, exist_ok=True)
                path = folder() / f"{self._prefix}-{next(self._numbers)}{SUFFIX}"
                save_run(run, path)
                self._written[run] = path
        # Only now, so that there is never a moment without a copy.
        for run in self._written.keys() - set(runs):
            self._written.pop(run).unlink(missing_ok=True)
        for path in adopted:
            path.unlink(missing_ok=True)
