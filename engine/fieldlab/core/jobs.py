"""Runs a method on its own thread. Whoever started it polls for the newest snapshot."""

import threading
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from fieldlab.core.control import Cancelled, Control

T = TypeVar("T")


class Job(Generic[T]):
    """A job runs one method on a thread. The job `after` is cancelled, and ends first."""

    def __init__(
        self,
        method: Callable[[], Iterable[T]],
        after: "Job[T] | None" = None,
        one_step: bool = False,
    ) -> None:
        self.control = Control()
        self.first: T | None = None  # however slowly it is polled, a timeline has its start
        self.latest: T | None = None
        self.error: Exception | None = None
        self._one_step = one_step
        self._ended = threading.Event()
        if after:
            after.control.cancel()
        # A Python thread: OpenBLAS overflows a QThread's stack on macOS.
        self._thread = threading.Thread(
            target=self._work, args=(method, after), name="fieldlab-job"
        )
        self._thread.start()

    @property
    def ended(self) -> bool:
        return self._ended.is_set()

    @property
    def status(self) -> tuple[str, int, int]:
        """Return what is under way, and how much of it is done and planned."""
        done, planned = getattr(self.latest, "progress", (0, 0))
        return self.control.progress or (getattr(self.latest, "activity", ""), done, planned)

    def step(self) -> None:
        """Run to the next snapshot, and pause there."""
        self._one_step = True
        self.control.resume()

    def resume(self) -> None:
        self._one_step = False
        self.control.resume()

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def close(self) -> None:
        self.control.cancel()
        self._thread.join()

    def _work(self, method: Callable[[], Iterable[T]], after: "Job[T] | None") -> None:
        self.control.govern_this_thread()
        try:
            if after:
                after.close()
            self.control.obey()
            for snapshot in method():
                if self.control.cancelled:
                    break
                self.first = snapshot if self.first is None else self.first
                self.control.progress = None
                self.latest = snapshot
                if self._one_step:
                    self.control.pause()
                self.control.obey()
        except Cancelled:
            pass
        except Exception as error:
            self.error = error
        finally:
            self._ended.set()
