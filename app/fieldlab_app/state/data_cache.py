"""The data sets in memory, shared by the workspaces."""

import os
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fieldlab.core.control import checkpoint
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import load_data, load_for_growth
from fieldlab.data.source import DataSource, ReadOptions
from fieldlab.runs.reload import reload
from fieldlab.runs.run import AnyRun

MOST_KEPT = 4


@dataclass(frozen=True)
class DataChoice:
    """The data that the user has chosen for the next run, and how to read it."""

    location: str
    options: ReadOptions = field(default_factory=ReadOptions)
    for_growth: bool = False


class DataCache:
    """The data sets that were used last. Any thread may ask for one."""

    def __init__(self) -> None:
        # Each data set, with what it was asked for by. The most recently used is last.
        self._kept: dict[Dataset, set[Hashable]] = {}
        self._reading: dict[str, threading.Lock] = {}  # so that two threads read a file once
        self._lock = threading.Lock()  # for both of the above

    def load(self, choice: DataChoice) -> Dataset:
        """Return the data that the chosen file holds now."""
        read = load_for_growth if choice.for_growth else load_data
        key = (choice, _stamp(choice.location))
        return self._get(key, choice.location, lambda: read(choice.location, choice.options))

    def data_of(self, run: AnyRun) -> Dataset | None:
        """Return the data that a run was made with, even if its file has changed since."""
        if (source := run.data) is None:
            return None
        return run.method.judged(run, self.reload(source))

    def reload(self, source: DataSource) -> Dataset:
        return self._get(source, source.location, lambda: reload(source))

    def _get(self, key: Hashable, location: str, read: Callable[[], Dataset]) -> Dataset:
        if data := self._find(key):
            return data
        with self._lock:
            reading = self._reading.setdefault(location, threading.Lock())
        while not reading.acquire(timeout=0.05):
            checkpoint()
        try:
            return self._find(key) or self._keep(key, read())
        finally:
            reading.release()

    def _find(self, key: Hashable) -> Dataset | None:
        with self._lock:
            data = next((data for data, keys in self._kept.items() if key in keys), None)
            if data:
                self._kept[data] = self._kept.pop(data)
            return data

    def _keep(self, key: Hashable, data: Dataset) -> Dataset:
        with self._lock:
            twins = (
                old for old in self._kept if (old.source, old.notes) == (data.source, data.notes)
            )
            data = next(twins, data)
            self._kept[data] = self._kept.pop(data, set()) | {key, data.source}
            while len(self._kept) > MOST_KEPT:
                del self._kept[next(iter(self._kept))]
            return data


def _stamp(location: str) -> int:
    """Return a number that changes when the file does, or any file in the folder."""
    path = Path(location)
    if not path.is_absolute():  # a built-in name
        return 0
    files = [path]
    if path.is_dir():
        files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    elif "idx" in path.name or "norb-" in path.name:  # such a file is read with its siblings
        files = list(path.parent.glob("*"))
    stamps = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            stamps.append((str(file), status.st_size, status.st_mtime_ns, status.st_ctime_ns))
    return hash(frozenset(stamps))
