"""The one kind of error that Fieldlab expects, and the checks of size that raise it."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import psutil

from fieldlab.core.control import Cancelled


class FieldlabError(ValueError):
    """This error reports bad input or a failed run, in a sentence that names the cause."""


def flag_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")


class Ambiguous(FieldlabError):
    """A file can be read in several ways. The window asks; the command line names the flag."""

    def __init__(self, problem: str, option: str = "", choices: Sequence[str] = ()) -> None:
        listed = ", ".join(choices[:12]) + (", …" if len(choices) > 12 else "")
        advice = f" Choose with {flag_name(option)}: {listed}." if option else ""
        super().__init__(problem + advice)
        self.problem = problem
        self.option = option
        self.choices = tuple(choices)


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a parser raises on a bad file into one sentence about that file."""
    try:
        yield
    except (FieldlabError, Cancelled):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise FieldlabError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    except MemoryError as error:
        raise FieldlabError(f"{path.name} claims to hold more than fits in memory.") from error
    except Exception as error:
        cause = str(error).strip().rstrip(".")[:200] or type(error).__name__
        raise FieldlabError(f"{path.name} is damaged, or is not {kind} ({cause}).") from error


def require_memory(needed_bytes: float, task: str, remedy: str) -> None:
    """Refuse at once what would otherwise swap for minutes or be killed."""
    free = psutil.virtual_memory().available
    if needed_bytes > free:
        raise FieldlabError(
            f"{task} needs about {needed_bytes / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is free. {remedy}"
        )


def explain(error: BaseException) -> str:
    """Return a sentence for the user about any failure."""
    if isinstance(error, FieldlabError):
        return str(error)
    if isinstance(error, MemoryError):
        return "The computer ran out of memory. Use fewer filters or fewer images."
    return f"Fieldlab met an error that it did not expect ({type(error).__name__}: {error})."


MOST_VALUES = 2_000_000_000


def require_room(name: str, shape: Sequence[int], bytes_each: int) -> None:
    """Refuse an array from its declared size, before any of it is read."""
    values = math.prod(shape)
    if values > MOST_VALUES:
        raise FieldlabError(
            f"{name} claims to hold {values:,} values; the limit is {MOST_VALUES:,}."
        )
    require_memory(values * (bytes_each + 2), f"Reading {name}", "Use a part of it.")
