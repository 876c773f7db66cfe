"""The folder that a sweep or a report goes into. The user names only the folder, so a file in it
is replaced only if it is an earlier state of the same work."""

import csv
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.files import SIGNATURE, require_not_input, require_replaceable
from fieldlab.experiments.settings import ReproduceSettings
from fieldlab.experiments.sweep_file import SUFFIX, SweepResult, open_sweep

TABLE = "results.csv"
SAVED = f"results{SUFFIX}"
REPORT = "report.html"
REPORT_HEADING = "<h1>The papers' experiments, repeated by Fieldlab</h1>"
REPORT_COLUMNS = (
    *("experiment", "scale", "row", "measure", "mean", "sd"),
    *("seeds", "p", "paper", "merges_nothing", "remark"),
)
# No table or figure that we write is larger, so there is no need to read more of a file.
MOST_LINES = 100_000
MOST_BYTES = 100_000_000


def require_apart(folder: Path, files: Iterable[Path], inputs: Iterable[str]) -> None:
    """Refuse a folder within the data, and any of these files that is an input or is read-only."""
    places = [place for place in inputs if Path(place).is_absolute()]
    if any(folder.resolve().is_relative_to(Path(place).resolve()) for place in places):
        raise FieldlabError(f"{folder} is within the data. Choose a folder outside it.")
    for path in files:
        require_not_input(path, places)
        require_replaceable(path)


def sweep_in(folder: Path, figures: Iterable[Path] = ()) -> SweepResult | None:
    """Return the folder's saved sweep, if any. Refuse a table or figure that it did not write."""
    saved = None
    if (folder / SAVED).exists():
        try:
            saved = open_sweep(folder / SAVED)
        except FieldlabError as error:
            raise FieldlabError(
                f"{error} Choose another folder, or move the results out of {folder}."
            ) from error
    if (folder / TABLE).exists() and not (saved and _is_table_of(saved, folder / TABLE)):
        raise _in_the_way(folder / TABLE, "sweep")
    for path in figures:
        if path.exists() and not (saved and _holds(path, SIGNATURE)):
            raise _in_the_way(path, "sweep")
    return saved


def require_same_report(folder: Path, how: ReproduceSettings, seeds: Mapping[str, int]) -> None:
    """Refuse to replace a report, unless the new one will hold everything that it does.

    `seeds` has each experiment that is to run, with its number of seeds.
    """
    page = folder / REPORT
    table = folder / TABLE
    if page.exists() and not _holds(page, REPORT_HEADING):
        raise _in_the_way(page, "report")
    columns, lines = _read_table(table) if table.exists() else (REPORT_COLUMNS, [])
    if columns != REPORT_COLUMNS:
        raise _in_the_way(table, "report")
    keeps_every_line = all(
        line["scale"] == how.scale_in_words
        and line["seeds"].isdecimal()
        and int(line["seeds"]) <= seeds.get(line["experiment"], 0)
        for line in lines
    )
    # Without its table, nothing says which experiments a page holds.
    page_matches = not page.exists() or (lines and _holds(page, f"Optimiser: {how.optimizer}."))
    if not (keeps_every_line and page_matches):
        raise FieldlabError(
            f"{folder} holds another report, whose results this one would replace. "
            "Choose another folder, or move that report away."
        )


def _is_table_of(saved: SweepResult, path: Path) -> bool:
    """Tell whether the sweep wrote this table. It may be behind, but may not have gained cells."""
    columns, lines = _read_table(path)
    known = {name for row in saved.rows for name in row}
    return "seed" in columns and set(columns) <= known and len(lines) <= len(saved.rows)


def _read_table(path: Path) -> tuple[tuple[str, ...], list[dict[str, str]]]:
    """Return a CSV file's columns and lines, or none of either if it is no CSV."""
    with reading(path, "a table"), path.open(encoding="utf-8-sig", newline="") as file:
        try:
            reader = csv.DictReader(file, restval="")
            return tuple(reader.fieldnames or ()), list(islice(reader, MOST_LINES))
        except (csv.Error, UnicodeDecodeError):
            return (), []


def _holds(path: Path, text: str) -> bool:
    with reading(path, "a file"), path.open("rb") as file:
        return text.encode() in file.read(MOST_BYTES)


def _in_the_way(path: Path, work: str) -> FieldlabError:
    return FieldlabError(
        f"{path} is already there, and is not as this {work} would have left it. "
        "Choose another folder, or move that file away."
    )
