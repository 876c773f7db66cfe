"""The data sets in memory, shared by the workspaces."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field

from fieldlab.core.control import checkpoint
from fieldlab.data.dataset import Dataset
from fieldlab.data.load import load_data, load_for_growth
from fieldlab.data.source import ReadOptions
from fieldlab.runs.reload import judged_by, with_data
from fieldlab.runs.run import AnyRun

MOST_KEPT = 4


@dataclass(frozen=True)
class DataChoice:
    location: str
    options: ReadOptions = field(default_factory=ReadOptions)
    for_growth: bool = False


class DataCache:
    def __init__(self) -> None:
        self._kept: OrderedDict[DataChoice, Dataset] = OrderedDict()
        self._loading: dict[str, threading.Lock] = {}

    def load(self, choice: DataChoice) -> Dataset:
        lock = self._loading.setdefault(choice.location, threading.Lock())
        while not lock.acquire(timeout=0.05):  # another thread is reading the same file
            checkpoint()
        try:
            if (data := self._kept.get(choice)) is None:
                read = load_for_growth if choice.for_growth else load_data
                self.keep(data := read(choice.location, choice.options), choice)
            return data
        finally:
            lock.release()

    def keep(self, data: Dataset, *choices: DataChoice) -> None:
        for choice in (*choices, DataChoice(data.source.location, data.source.options)):
            self._kept.pop(choice, None)
            self._kept[choice] = data
        while len(self._kept) > 2 * MOST_KEPT or len(set(self._kept.copy().values())) > MOST_KEPT:
            self._kept.popitem(last=False)

    def forget(self, location: str) -> None:
        for choice in list(self._kept):
            if choice.location == location:
                self._kept.pop(choice, None)

    def data_of(self, run: AnyRun) -> Dataset | None:
        if run.data and run.data.location:
            data = self.load(DataChoice(run.data.location, run.data.options))
            if data.source.fingerprint == run.data.fingerprint:
                return judged_by(run, data)
            self.forget(run.data.location)
        return with_data(run)[1]  # which says what is wrong
