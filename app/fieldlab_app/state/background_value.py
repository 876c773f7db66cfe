"""A value that follows its inputs, computed off the GUI thread."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

from fieldlab.compute.pool import serial_blas
from fieldlab.core.control import Cancelled, Control

V = TypeVar("V")


class BackgroundValue(Generic[V]):
    """`compute(*inputs)` for the newest inputs wanted. It may yield values as it improves them.

    Inputs are compared with ==, which for networks and runs is identity. The thread lives only
    while there is work.

    While newer inputs are being worked on, `value` is the one before, so that nothing flickers;
    but only if both are `about` the same thing. That is the one test for a stale value.
    """

    def __init__(self, compute: Callable[..., V | Iterator[V]], leisurely: bool = False) -> None:
        self._compute = compute
        self.leisurely = leisurely  # nothing else waits for it
        self._found: tuple[object, V | None] = None, None  # what it is about, and the value
        self._about: object = None
        self._error: Exception | None = None
        self.control = Control()
        self._wanted: tuple[Any, ...] | None = None
        self._done: tuple[Any, ...] | None = None
        self._rest = 0.0
        self._lock = threading.Lock()
        self._wake = threading.Event()
        self._thread: threading.Thread | None = None
        self._closed = False

    @property
    def settled(self) -> bool:
        return self._wanted == self._done

    @property
    def value(self) -> V | None:
        return self.value_about(self._about)

    def value_about(self, subject: object) -> V | None:
        """For a subject that may have changed since the last `want`."""
        about, value = self._found
        return value if about == subject else None

    @property
    def error(self) -> Exception | None:
        """Why the newest inputs gave no value."""
        return self._error if self.settled else None

    def want(
        self, *inputs: Any, about: object = None, interrupt: bool = False, rest: float = 0.0
    ) -> None:
        """`interrupt` abandons the work in hand. `rest` idles that many times as long as the work
        took, which leaves the cores to training."""
        with self._lock:
            if rest < self._rest:
                self._wake.set()
            self._rest = rest
            if (inputs, about) == self._wanted or self._closed:
                return
            self._wanted = inputs, about
            self._about = about
            if interrupt:
                self.control.cancel()
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="fieldlab-background")
                self._thread.start()

    def keep_only_if(self, about: object) -> None:
        """For while there are no inputs to want: a value about something else is let go."""
        if about != self._about and self._wanted:
            self.forget()

    def forget(self) -> None:
        """Let go of the value and its inputs, which may be large. The next `want` starts afresh."""
        with self._lock:
            self.control.cancel()
            self._wanted = self._done = self._error = None
            self._found = None, None

    def close(self) -> None:
        with self._lock:
            self._closed = True
            thread = self._thread
            self.control.cancel()
            self._wake.set()
        if thread:
            thread.join()

    def _work(self) -> None:
        while True:
            with self._lock:
                wanted = self._wanted
                if wanted is None or wanted == self._done or self._closed:
                    self._thread = None
                    return
                inputs, about = wanted
                self.control = Control()
                self._done = None
                self._wake.clear()
            self.control.govern_this_thread()
            start = time.perf_counter()
            try:
                value = None
                with serial_blas():
                    result = self._compute(*inputs)
                    for value in result if isinstance(result, Iterator) else [result]:
                        self._publish(about, value, None)
                self._publish(about, value, None, wanted)
            except Cancelled:
                continue
            except Exception as error:
                with suppress(Cancelled):
                    self._publish(about, None, error, wanted)
            self._wake.wait(self._rest * (time.perf_counter() - start))

    def _publish(
        self,
        about: object,
        value: V | None,
        error: Exception | None,
        done: tuple[Any, ...] | None = None,
    ) -> None:
        with self._lock:
            self.control.obey()
            self._found = about, value
            self._error = error
            self._done = done
