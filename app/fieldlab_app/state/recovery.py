"""Autosave. A clean exit removes its files; those of a process that died are offered back."""

import os
from pathlib import Path

import platformdirs
import psutil

from fieldlab.runs.file import SUFFIX, save_run
from fieldlab.runs.run import AnyRun
from fieldlab_app.state.background_value import BackgroundValue


def folder() -> Path:
    return platformdirs.user_data_path("fieldlab") / "recovery"


def _owner(pid: int) -> str:
    """A process's number and birth: the number alone may be given out again."""
    try:
        return f"{pid}_{psutil.Process(pid).create_time():.0f}"
    except psutil.Error:
        return ""


def abandoned() -> list[Path]:
    files = [(path, path.name.split("-")[0]) for path in sorted(folder().glob(f"[0-9]*_*{SUFFIX}"))]
    return [path for path, owner in files if _owner(int(owner.split("_")[0])) != owner]


class Autosave:
    def __init__(self) -> None:
        self._prefix = f"{_owner(os.getpid())}-{id(self):x}"
        self._written: dict[str, AnyRun] = {}
        self._adopted: list[Path] = []
        self.writer = BackgroundValue(self._write)

    def keep(self, runs: dict[str, AnyRun]) -> None:
        self.writer.want(runs)

    def adopt(self, path: Path, runs: dict[str, AnyRun]) -> None:
        """A recovered file is ours now, and goes once its run is in our own files."""
        self._adopted.append(
            path.replace(path.with_name(f"{self._prefix}-recovered{len(self._adopted)}{SUFFIX}"))
        )
        self.keep(runs)

    def close(self) -> None:
        self.writer.close()
        self._write({})

    def _write(self, runs: dict[str, AnyRun]) -> None:
        adopted = list(self._adopted)
        for name in runs.keys() | self._written.keys():
            path = folder() / f"{self._prefix}-{name}{SUFFIX}"
            if name not in runs:
                path.unlink(missing_ok=True)
            elif runs[name] is not self._written.get(name):
                path.parent.mkdir(parents=True, exist_ok=True)
                save_run(runs[name], path)
        self._written = runs
        for path in adopted:
            path.unlink(missing_ok=True)
