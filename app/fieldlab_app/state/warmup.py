"""Compiles the kernels in another process, because compiling holds the GIL for seconds."""

import gc
import importlib
import subprocess
import sys
import threading

from fieldlab.core.control import report

MODULES = (
    "fieldlab.classifiers.stacking",
    "fieldlab.growth.grow",
    "fieldlab.growth.secular",
    "fieldlab.figures.tsne",
)
IMPORT_FLAG = "--import"  # a bundle has no `python -c`, so it imports the modules named after this
# The first picture gets both cores, unless the kernels are wanted sooner.
SECONDS_FOR_THE_WINDOW = 0.8

_thread: threading.Thread | None = None
_stop = threading.Event()
_wanted = threading.Event()


def start() -> None:
    """Start compiling. Without this call, kernels compile where they are first imported."""
    global _thread
    _thread = threading.Thread(target=_warm, name="fieldlab-warmup")
    _thread.start()


def wait() -> None:
    _wanted.set()
    while _thread and _thread.is_alive():
        report("Preparing the kernels", 0, 0)
        _thread.join(0.03)


def stop() -> None:
    _stop.set()
    _wanted.set()
    if _thread:
        _thread.join()


def _compiler_command() -> list[str]:
    if getattr(sys, "frozen", False):
        return [sys.executable, IMPORT_FLAG, *MODULES]
    return [sys.executable, "-P", "-c", f"import {', '.join(MODULES)}"]


def _warm() -> None:
    _wanted.wait(SECONDS_FOR_THE_WINDOW)
    command = _compiler_command()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as compiler:
        while compiler.poll() is None:
            if _stop.wait(0.02):
                compiler.kill()
                return
    for module in MODULES:
        importlib.import_module(module)  # from the cache, now
    gc.freeze()  # or every full collection would walk Numba's objects, for a visible pause
