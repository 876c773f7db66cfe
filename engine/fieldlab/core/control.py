"""Pause and cancel, felt inside long computations as well as between snapshots."""

import threading
import time
from collections.abc import Callable
from contextvars import ContextVar


class Cancelled(Exception):
    """This exception unwinds a computation whose result nobody wants any more."""


class Control:
    """A control lets one thread pause or cancel the work of another."""

    def __init__(self) -> None:
        self._may_run = threading.Event()
        self._may_run.set()
        self.cancelled = False
        self.seconds_paused = 0.0
        # For work that has no snapshots, such as reading a file: (what, done, total).
        self.progress: tuple[str, int, int] | None = None

    @property
    def paused(self) -> bool:
        return not self._may_run.is_set()

    def pause(self) -> None:
        self._may_run.clear()
        if self.cancelled:
            self._may_run.set()

    def resume(self) -> None:
        self._may_run.set()

    def cancel(self) -> None:
        self.cancelled = True
        self._may_run.set()

    def govern_this_thread(self) -> None:
        _current.set(self)

    def obey(self) -> None:
        if self.paused:
            since = time.perf_counter()
            self._may_run.wait()
            self.seconds_paused += time.perf_counter() - since
        if self.cancelled:
            raise Cancelled


_current: ContextVar[Control | None] = ContextVar("control", default=None)


def checkpoint() -> None:
    """Wait here while this thread's job is paused; raise `Cancelled` if it was cancelled."""
    if control := _current.get():
        control.obey()


def report(activity: str, done: int, total: int) -> None:
    """Say how far the work is, and then pause or cancel as `checkpoint` does."""
    if control := _current.get():
        control.progress = (activity, done, total)
        control.obey()


def idle(seconds: float) -> None:
    """Wait this long, as a pause that `stopwatch` does not count. A cancel ends it at once."""
    control = _current.get() or Control()
    end = time.perf_counter() + seconds
    while (since := time.perf_counter()) < end:
        time.sleep(min(end - since, 0.02))
        control.seconds_paused += time.perf_counter() - since
        control.obey()


def stopwatch() -> Callable[[], float]:
    """Return a function that gives the seconds since now, less the time spent paused."""
    control = _current.get() or Control()
    start = time.perf_counter() - control.seconds_paused
    return lambda: time.perf_counter() - control.seconds_paused - start
