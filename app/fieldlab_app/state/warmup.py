"""Compiles the kernels in other processes, because compiling holds the GIL for seconds."""

import gc
import importlib
import subprocess
import sys
import threading

from fieldlab.core.control import report

# Each of these modules is compiled by a process of its own, and the quicker is loaded first.
FOR_TRAINING = ("fieldlab.compute.skip_zeros", "fieldlab.compute.kernels")
# Training an autoencoder does not wait for these, which share one process.
FOR_THE_REST = (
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
_can_train = threading.Event()


def start() -> None:
    """Start compiling. Without this call, kernels compile where they are first imported."""
    global _thread
    _thread = threading.Thread(target=_warm, name="fieldlab-warmup")
    _thread.start()


def wait(for_training_only: bool = False) -> None:
    """Return once all kernels are loaded, or only those that train an autoencoder."""
    _wanted.set()
    while _thread and _thread.is_alive() and not (for_training_only and _can_train.is_set()):
        report("Getting ready", 0, 0)
        _thread.join(0.03)


def stop() -> None:
    _stop.set()
    _wanted.set()
    if _thread:
        _thread.join()


def _start_compiler(*modules: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-c", f"import {', '.join(modules)}"]
    if getattr(sys, "frozen", False):
        command = [sys.executable, IMPORT_FLAG, *modules]
    return subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def _load(compiler: subprocess.Popen[bytes], *modules: str) -> None:
    """Import the modules from the cache once the compiler has filled it, unless stopped first."""
    while compiler.poll() is None:
        if _stop.wait(0.02):
            compiler.kill()
    if not _stop.is_set():
        for module in modules:
            importlib.import_module(module)
        gc.freeze()  # or every full collection would walk Numba's objects, for a visible pause


def _warm() -> None:
    _wanted.wait(SECONDS_FOR_THE_WINDOW)
    compilers = {module: _start_compiler(module) for module in FOR_TRAINING}
    for module, compiler in compilers.items():
        _load(compiler, module)
    _can_train.set()
    _load(_start_compiler(*FOR_THE_REST), *FOR_THE_REST)
