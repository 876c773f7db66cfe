"""What a sweep has found, and the file that keeps it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from fieldlab.core import archive
from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.files import require_not_input
from fieldlab.data.source import DataSource
from fieldlab.experiments.plan import MOST_TRIALS, Plan
from fieldlab.experiments.rows import Row, failed

SUFFIX = ".sweep"
FORMAT = 1
_KIND = "a Fieldlab sweep"


@dataclass(frozen=True, eq=False)
class SweepResult:
    """A sweep's `rows` have a dictionary for each finished trial: its settings and its figures."""

    plan: Plan
    data: DataSource
    found: dict[str, Row]  # in the plan's order, each under a key that tells what it is of
    planned: int
    notes: tuple[str, ...] = ()

    @property
    def rows(self) -> list[Row]:
        return list(self.found.values())

    @property
    def successes(self) -> int:
        return sum(not failed(row) for row in self.found.values())

    @property
    def is_complete(self) -> bool:
        return self.successes == self.planned

    @property
    def progress(self) -> tuple[int, int]:
        return len(self.found), self.planned

    @property
    def activity(self) -> str:
        return "Running trials" if len(self.found) < self.planned else ""

    @property
    def inputs(self) -> list[str]:
        """Return the file or folder that it was run on, which nothing may write over."""
        return [self.data.location] if Path(self.data.location).is_absolute() else []

    @property
    def remarks(self) -> list[str]:
        problems = [row["problem"] for row in self.rows if failed(row)]
        if not problems:
            return list(self.notes)
        return [*self.notes, f"{len(problems)} of the trials failed. The first: {problems[0]}"]

    def __repr__(self) -> str:
        varied = " and ".join(self.plan.vary)
        return f"<Sweep of {varied} on {self.data.name}: {len(self.found)}/{self.planned} trials>"


def save_sweep(result: SweepResult, path: str | os.PathLike[str]) -> None:
    """Write a sweep as a file that the window and `open_sweep` read.

    Parameters
    ----------
    result : SweepResult
        What `sweep` yields. It need not be finished.
    path : path
        The file to write. It ends in .sweep.
    """
    if Path(path).suffix.lower() != SUFFIX:
        raise FieldlabError(f"A sweep's name ends in {SUFFIX}, and {Path(path).name} does not.")
    require_not_input(Path(path), result.inputs)
    archive.write(Path(path), {"format": FORMAT, "sweep": result})


def open_sweep(path: str | os.PathLike[str]) -> SweepResult:
    """Read a saved sweep. Its data is not needed until it is to go on.

    Parameters
    ----------
    path : path
        A .sweep file of any released version.

    Returns
    -------
    SweepResult
        Its `rows` have a dictionary for each finished trial, and its `plan` says what was tried.
    """
    path = Path(path)
    document = archive.read_document(path, _KIND)
    if "sweep" in document and document.get("format") != FORMAT:
        raise FieldlabError(f"{path.name} was saved by a newer Fieldlab. Update to open it.")
    result = archive.rebuild(path, _KIND, document.get("sweep"), SweepResult)
    plan = result.plan.checked()
    with reading(path, _KIND):
        if not len(result.found) <= result.planned <= MOST_TRIALS:
            raise ValueError("it has too many trials")
        if any(column not in row for row in result.rows for column in plan.columns):
            raise ValueError("a trial lacks its settings")
        if not all(failed(row) or isinstance(row.get("filters"), int) for row in result.rows):
            raise ValueError("a trial lacks its figures")
    return replace(result, plan=plan)
