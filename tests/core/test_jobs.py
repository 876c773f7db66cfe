import itertools
import os
import subprocess
import sys
import threading
import time

from threadpoolctl import threadpool_limits

import fieldlab as fl
from fieldlab.compute import pool
from fieldlab.core.control import checkpoint, stopwatch
from fieldlab.core.jobs import Job


def until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_stepping_gives_one_snapshot_at_a_time_and_the_same_result(digits, trained):
    job = Job(lambda: fl.train(digits, trained.settings), one_step=True)
    for iteration in range(3):
        until(lambda: job.control.paused)
        assert job.latest.stages[0].iterations == iteration
        job.step()
    until(lambda: job.control.paused)
    job.resume()
    job.wait()
    assert (job.latest.network.vector() == trained.network.vector()).all()


def test_a_new_job_ends_the_old_one_in_mid_computation():
    def endless():
        yield "partial"
        while True:
            checkpoint()

    old = Job(endless)
    until(lambda: old.latest)
    new = Job(lambda: [old.ended], after=old)
    new.wait()
    assert (old.latest) == ("partial")
    assert (old.error) is None
    assert new.latest


def test_an_error_keeps_the_last_snapshot():
    job = Job(lambda: (1 / n for n in (2, 0)))
    job.wait()
    assert job.latest == 0.5
    assert isinstance(job.error, ZeroDivisionError)


def test_time_spent_paused_is_not_counted(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(
        "fieldlab.core.control.time", type("Clock", (), {"perf_counter": lambda: now[0]})
    )

    def timed():
        clock = stopwatch()
        return (clock() for _ in itertools.count())

    job = Job(timed, one_step=True)
    until(lambda: job.control.paused and job.control._may_run._cond._waiters)
    now[0], job.latest = 100.0, None
    job.step()
    until(lambda: job.latest is not None)
    job.close()
    assert job.latest == 0
    assert not [t for t in threading.enumerate() if t.name == "fieldlab-job"]


def test_any_thread_can_hold_blas_to_one_thread_and_let_it_go():
    def counts():
        return {library["num_threads"] for library in pool._blas().info()}

    def held():
        with pool.serial_blas():
            inside = counts()
        yield inside, counts()

    usual = counts()
    assert next(held()) == ({1}, usual)
    job = Job(held)
    job.wait()
    assert job.latest == ({1}, usual)


def threads_used():
    def work(_):
        time.sleep(0.01)
        return threading.get_ident()

    return len(set(pool.collect(work, range(8))))


def test_the_pool_keeps_to_the_limits_that_a_program_sets(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    with threadpool_limits(pool.CORES):
        assert threads_used() > 1 or pool.CORES == 1
    with threadpool_limits(1):
        assert threads_used() == 1
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads_used() == 1


def test_a_damaged_kernel_cache_is_made_again(tmp_path):
    (tmp_path / "k.py").write_text(
        "from fieldlab.compute.jit import f64, kernel\n"
        "@kernel(f64)\ndef twice(x): return 2 * x\nassert twice(2) == 4"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for emptied in ("nothing", "*.nbc", "*.nbi"):
        for file in (tmp_path / "cache").rglob(emptied):
            file.write_bytes(b"")
        subprocess.run([sys.executable, tmp_path / "k.py"], env=environment, check=True)
        assert min(file.stat().st_size for file in (tmp_path / "cache").rglob("*.nb?")) > 0
