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
    """The result of `compute(*inputs)` for the newest inputs. It may yield ever better values.

    Inputs are compared with ==, which for networks and runs is identity. The thread lives only
    while there is work.

    `subject` returns what the value must be about, such as an entry of the history. Each value
    keeps the subject that it was asked for under, and is given out only while that is still the
    subject. Within one subject, the old value stays until the new one is ready, so that nothing
    flickers.
    """

    def __init__(
        self,
        compute: Callable[..., V | Iterator[V]],
        subject: Callable[[], object] = lambda: None,
        leisurely: bool = False,
    ) -> None:
        self._compute = compute
        self._subject = subject
        self.leisurely = leisurely  # whether the state is ready without it
        self._found: tuple[object, V | None] = None, None  # the subject, and the value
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
        about, value = self._found
        return value if about == self._subject() else None

    @property
    def error(self) -> Exception | None:
        """Return the reason why the newest inputs gave no value."""
        failed = self._error is not None and self.settled and not self._is_stale
        return self._error if failed else None

    @property
    def _is_stale(self) -> bool:
        return self._wanted is not None and self._wanted[1] != self._subject()

    def want(self, *inputs: Any, interrupt: bool = False, rest: float = 0.0) -> None:
        """Ask for the value of these inputs, and with `interrupt` abandon the work in hand.

        The thread then idles `rest` times as long as it worked, which leaves the cores to training.
        """
        about = self._subject()
        with self._lock:
            if rest < self._rest:
                self._wake.set()
            self._rest = rest
            if (inputs, about) == self._wanted or self._closed:
                return
            self._wanted = inputs, about
            if interrupt:
                self.control.cancel()
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="fieldlab-background")
                self._thread.start()

    def forget_if_stale(self) -> None:
        """Stop the work on an earlier subject, and free its memory."""
        if self._is_stale:
            self.forget()

    def pause(self) -> None:
        """Abandon the work in hand, but keep the value so far. The next `want` begins it again."""
        with self._lock:
            if not self.settled:
                self.control.cancel()
                self._wanted = self._done = None

    def forget(self) -> None:
        """Let go of the value and its inputs, which may be large. The next `want` starts afresh."""
        with self._lock:
            self.control.cancel()
            self._wanted = self._done = self._error = None
            self._found = None, None
            self._wake.set()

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
