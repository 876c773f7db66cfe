"""One pool of threads for the whole engine, with BLAS held to one thread in each.

Work is cut into pieces by its size alone and gathered in order, so a result does not depend on
the number of cores.
"""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from fieldlab.core.arrays import Floats
from fieldlab.core.control import checkpoint

T = TypeVar("T")
R = TypeVar("R")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
MOST_ROWS_IN_BLOCK = 1024
# Each block makes a whole gradient, which costs as much as ten rows.
ROWS_WORTH_A_CORE = 512
CORES_TO_FILL = 8
# Multiply-adds in a block's forward pass: the least worth a thread, and the most between two
# chances to pause.
LEAST_WORK_IN_BLOCK = 4e6
MOST_WORK_IN_BLOCK = 1e9
# One matrix product is cut more sparingly, because each piece reads the other matrix again.
LEAST_WORK_IN_PIECE = 20_000_000
LEAST_ROWS_IN_PIECE = 64
GOOD_ROWS_IN_PIECE = 256

_lock = threading.Lock()
_serial_users = 0
_usual_threads = 1


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(CORES, thread_name_prefix="fieldlab-pool")


if hasattr(os, "register_at_fork"):  # a forked child inherits the pool but not its threads
    os.register_at_fork(after_in_child=_pool.cache_clear)


@functools.cache
def _blas() -> Any:
    import numpy  # noqa: F401  (only a library that is loaded can be found)

    return ThreadpoolController().select(user_api="blas")


def workers() -> int:
    """Return how many threads may work, within OMP_NUM_THREADS and `threadpool_limits`."""
    with _lock:
        allowed = _usual_threads if _serial_users else _blas_threads()
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, min(CORES, allowed, int(asked) if asked.isdecimal() else CORES))


def _blas_threads() -> int:
    return max((library["num_threads"] for library in _blas().info()), default=CORES)


def _set_blas_threads(count: int) -> None:
    _blas().limit(limits=count)
    # From 3.8 threadpoolctl ignores every other thread until the one that set a limit has left a
    # `with`. This one restores the count just set, and gives that control up.
    with _blas().limit(limits=count):
        pass


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread. The limit is process-wide, so the last to leave restores it."""
    global _serial_users, _usual_threads
    with _lock:
        if _serial_users == 0:
            _usual_threads = _blas_threads()
            _set_blas_threads(1)
        _serial_users += 1
    try:
        yield
    finally:
        with _lock:
            _serial_users -= 1
            if _serial_users == 0:
                _set_blas_threads(_usual_threads)


def spread(work: Callable[[T], R], pieces: Iterable[T], gather: Callable[[R], object]) -> None:
    """Run `work` on each piece across the cores, and pass the results to `gather` in order."""
    pieces = list(pieces)
    running: deque[Future[R]] = deque()
    with serial_blas():
        count = workers()
        if len(pieces) == 1 or count == 1:
            for piece in pieces:
                checkpoint()
                gather(work(piece))
            return
        # With every core allowed, the next pieces may as well wait in the pool's queue.
        most_running = count + 2 if count == CORES else count
        try:
            for piece in pieces:
                checkpoint()
                running.append(_pool().submit(work, piece))
                if len(running) >= most_running:
                    gather(running.popleft().result())
            while running:
                gather(running.popleft().result())
        finally:
            for future in running:
                future.cancel()


def collect(work: Callable[[T], R], pieces: Iterable[T]) -> list[R]:
    results: list[R] = []
    spread(work, pieces, results.append)
    return results


def together(work: Callable[[T], object], pieces: list[T]) -> None:
    """Run one piece here and the others in the pool, for work so brief that waking one more
    thread would show. There must be no more pieces than `workers()`, and BLAS must be serial."""
    checkpoint()
    others = [_pool().submit(work, piece) for piece in pieces[1:]]
    work(pieces[0])
    for future in others:
        future.result()


def product(a: Floats, b: Floats, out: Floats | None = None) -> Floats:
    """Return a @ b, with its longer side shared among the cores if it is large."""
    rows = len(a)
    columns = b.shape[1]
    result = np.empty((rows, columns), np.float32) if out is None else out

    def fill_rows(part: slice) -> None:
        np.matmul(a[part], b, out=result[part])

    def fill_columns(part: slice) -> None:
        np.matmul(a, b[:, part], out=result[:, part])

    if rows >= columns:
        collect(fill_rows, product_slices(rows, b.size))
    else:
        collect(fill_columns, product_slices(columns, a.size))
    return result


def product_slices(rows: int, work_per_row: int) -> list[slice]:
    """Split the rows of a product into an even number of pieces, or leave them whole."""
    worthwhile = min(rows * work_per_row // LEAST_WORK_IN_PIECE, rows // LEAST_ROWS_IN_PIECE)
    pieces = min(worthwhile, max(2, rows // GOOD_ROWS_IN_PIECE), CORES_TO_FILL)
    return even_slices(rows, pieces // 2 * 2)


def even_slices(total: int, count: int) -> list[slice]:
    count = max(1, min(count, total))
    return [slice(total * i // count, total * (i + 1) // count) for i in range(count)]


def row_blocks(rows: int, work_per_row: int) -> list[slice]:
    """Split rows into an even number of equal blocks, which two cores share evenly."""
    work = rows * work_per_row
    if work < 2 * LEAST_WORK_IN_BLOCK and rows <= MOST_ROWS_IN_BLOCK:
        return [slice(0, rows)]
    for_cores = min(CORES_TO_FILL, rows / ROWS_WORTH_A_CORE, work / (20 * LEAST_WORK_IN_BLOCK))
    count = max(rows / MOST_ROWS_IN_BLOCK, min(work / MOST_WORK_IN_BLOCK, rows / 64), for_cores)
    return even_slices(rows, 2 * int(-(-count // 2)))
