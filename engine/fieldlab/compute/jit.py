"""How kernels are compiled: serial, without the GIL, at import, cached in the user's folder.

Kernels that call each other share a file, because Numba's cache misses edits in other files.
"""

import itertools
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

from fieldlab.core.files import try_writing_in

F = TypeVar("F", bound=Callable[..., Any])

# Everything that vectorises sums, and nothing that assumes away NaN or infinity.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}
_lock = threading.Lock()

f32 = numba.float32
f64 = numba.float64
i64 = numba.int64
u8 = numba.uint8
flag = numba.boolean


def reads(dtype: Any, dimensions: int) -> Any:
    return numba.types.Array(dtype, dimensions, "C", readonly=True)


def writes(dtype: Any, dimensions: int) -> Any:
    return numba.types.Array(dtype, dimensions, "C")


def layouts(matrix: Any) -> list[Any]:
    """Return the types of a matrix as it is, and transposed."""
    return [matrix, matrix.copy(layout="F")]


def kernel(*arguments: Any) -> Callable[[F], F]:
    """Compile a function for these arguments. Each is a type, or a list of its possible types."""
    signatures = list(itertools.product(*(a if isinstance(a, list) else [a] for a in arguments)))

    def compiled(function: F) -> F:
        folder = _cache_folder(Path(function.__code__.co_filename))
        if folder is None:  # compile on each start
            return cast(F, numba.njit(signatures, **_OPTIONS)(function))
        with _lock:
            others_folder = numba.config.CACHE_DIR
            numba.config.CACHE_DIR = str(folder)
            try:
                return cast(F, numba.njit(signatures, cache=True, **_OPTIONS)(function))
            except (RuntimeError, OSError):  # a full disk, or a function with no source file
                return cast(F, numba.njit(signatures, **_OPTIONS)(function))
            except Exception:  # a cache that was emptied or cut short raises many kinds
                return cast(F, _compiled_afresh(function, signatures))
            finally:
                numba.config.CACHE_DIR = others_folder

    return compiled


def _cache_folder(source: Path) -> Path | None:
    """Return a writable folder for the cache. Left to find one, Numba would use `tempfile`."""
    ours = platformdirs.user_cache_path("fieldlab") / "kernels"
    chosen = Path(os.environ.get("NUMBA_CACHE_DIR") or ours)
    if getattr(sys, "frozen", False):
        # Numba dates a bundle's kernels by the program, and on Windows there are two programs.
        folders = [chosen / Path(sys.executable).name]
    else:
        folders = [chosen, source.parent / "__pycache__"]
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            # Numba writes in a folder within, which it names after the source's.
            for place in (folder, *folder.glob(f"{source.parent.name}_*/")):
                try_writing_in(place)
            return folder
    return None


def _compiled_afresh(function: Any, signatures: list[Any]) -> Any:
    """Compile, and replace the cache's damaged files if they can be written."""
    try:
        dispatcher = numba.njit(cache=True, **_OPTIONS)(function)
        dispatcher.recompile()  # which starts its cache anew
        return numba.njit(signatures, cache=True, **_OPTIONS)(function)
    except OSError:
        return numba.njit(signatures, **_OPTIONS)(function)


def inline(function: F) -> F:
    """Compile a scalar helper for kernels, which is evaluated in the order written."""
    options = {**_OPTIONS, "fastmath": {"contract"}}
    return cast(F, numba.njit(forceinline=True, **options)(function))
