"""Progress on stderr, results on stdout, and Ctrl-C that keeps the work."""

import json
import os
import signal
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, TypeVar

import click

from fieldlab.core.jobs import Job
from fieldlab_app.system import STOP_SIGNALS

T = TypeVar("T")
INTERRUPTED = 130
SECONDS_BETWEEN_LOG_LINES = 5
ONE_A_LINE = ("notes", "skipped", "scan", "preparation", "left_whole", "outputs")


def _interrupt(number: int, _: object) -> None:
    if number == getattr(signal, "SIGHUP", None):
        # The terminal has gone, and a failed write must not come before the save.
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for descriptor in (1, 2):
            with suppress(OSError):
                if stat.S_ISCHR(os.fstat(descriptor).st_mode):
                    os.dup2(nowhere, descriptor)
    raise KeyboardInterrupt


@contextmanager
def _signals_go_to(handler: Any) -> Iterator[None]:
    """Send the stopping signals to a handler, but for those that are ignored, as under nohup."""
    on_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in STOP_SIGNALS if on_main and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


def stoppable() -> AbstractContextManager[None]:
    """Make a kill or a closed terminal do what Ctrl-C does."""
    return _signals_go_to(_interrupt)


def uninterrupted() -> AbstractContextManager[None]:
    """Hold signals off while saving, since an impatient second Ctrl-C must not lose the run."""
    return _signals_go_to(signal.SIG_IGN)


def watch(method: Callable[[], Iterable[T]]) -> tuple[T | None, bool]:
    """Run a method, and return its last snapshot and whether Ctrl-C cut it short."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    interrupted = False
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    job = Job(method)
    logged = 0.0
    try:
        with Progress(
            *columns,
            console=console,
            transient=True,
            auto_refresh=False,
            disable=not console.is_terminal,
        ) as bar:
            task = bar.add_task("Starting", total=None)
            while not job.wait(0.1):
                activity, done, total = job.status
                bar.update(
                    task,
                    description=activity or "Working",
                    completed=done,
                    total=total or None,
                    refresh=True,
                )
                if (
                    not console.is_terminal
                    and job.latest
                    and activity
                    and time.monotonic() > logged
                ):
                    click.echo(f"{activity} {done}/{total}", err=True)
                    logged = time.monotonic() + SECONDS_BETWEEN_LOG_LINES
    except KeyboardInterrupt:
        interrupted = True
    with uninterrupted():
        job.close()
    if job.error:
        raise job.error
    return job.latest, interrupted


def wait_for(work: Callable[[], T]) -> T:
    """Run work that has no partial result, and return what it gives."""
    result, interrupted = watch(lambda: [work()])
    if interrupted:
        click.echo("Stopped.", err=True)
        sys.exit(INTERRUPTED)
    return result  # type: ignore[return-value]


def show(figures: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(figures, allow_nan=False))
        return
    # What a merge has cost comes first.
    for name, value in ({"quality": None} | dict(figures)).items():
        if value in (None, [], {}):
            continue
        for line in value if name in ONE_A_LINE else [value]:
            click.echo(f"{name.replace('_', ' '):<24} {_plain(line)}")


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(
            f"{name.replace('_', ' ')} {_plain(v)}" for name, v in value.items() if v is not None
        )
    if isinstance(value, list):
        return ", ".join(map(_plain, value))
    return f"{value:.5g}" if isinstance(value, float) else str(value)
