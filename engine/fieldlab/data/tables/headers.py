"""Where a table's samples begin, under its title and its header."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import NUMBER, listed, name_key
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Row, Table
from fieldlab.data.tables.cells import NO_VALUE

LABEL_NAME = re.compile(
    r"(class|target)?[ _-]?(label|class|target|digit|category|y)(e?s)?([ _-]?(id|name))?", re.I
)
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid)|unnamed: 0|__index_level_\d__)|\w*[a-z](Id|ID)")
FIRST_UNNAMED = "column 1"
SURVEYED_COLUMNS = 200


def under_header(table: Table, asked: str, known: Preparation | None) -> Table:
    """Return the table from its first sample on, with its header if it has one.

    `asked` is the user's "auto", "yes", "two" or "no". With `known`, the header is the line that
    has the run's names, and the samples are not looked at.
    """
    if table.header is not None:
        return table
    rows = table.top
    width = len(table.columns)
    numeric = _number_columns(rows, width)
    if known is None:
        top, first = _guess_header(table, asked, numeric)
    else:
        top, first = _find_header(table, asked, known)
    header = None
    below = [line for line in rows if line >= first]
    subheadings: list[int] = []
    if top is not None:
        header = rows[top]
        is_from_r = any(rows[line][width - 1 : width] not in ([], [""]) for line in below)
        if len(header) < width and (is_from_r or (known and FIRST_UNNAMED in known.header)):
            header = ["", *header]  # R leaves out the name of its index column
        header = [*header, *[""] * width][:width]
        subheadings = _subheadings(table, below, asked, _number_inputs(header, numeric, known))
        if known is None and asked == "auto":
            _ask_about_second_header(table, below[len(subheadings) :], numeric)
    first = max([first, *(line + 1 for line in subheadings)])
    start = int(np.searchsorted(table.lines, first))
    above = [line for line in rows if line < first and line != top]
    return replace(
        table,
        header=header,
        subheading=rows[subheadings[0]] if subheadings else None,
        columns=[column[start:] for column in table.columns],
        lines=table.lines[start:],
        ragged={line: row for line, row in table.ragged.items() if line >= first},
        skipped=table.skipped + [left_out(table, line, rows[line], "a heading") for line in above],
    )


def left_out(table: Table, line: int, cells: Sequence[str | None], what: str) -> str:
    """Return the words that name a row which is no sample."""
    start = " ".join(next((cell for cell in cells if cell and cell.strip()), "").split())[:30]
    return f"{table.line_word} {line}: " + (f"it is {what} ({start})" if start else "it is empty")


def _words(cells: Sequence[str]) -> list[str]:
    return [c for c in cells if not (NUMBER.fullmatch(c) or re.fullmatch(NO_VALUE, c, re.I))]


def _counts(row: Row, columns: Sequence[int]) -> tuple[int, int]:
    """Return how many of these cells are words, and how many are numbers."""
    cells = [row[column] for column in columns if column < len(row)]
    return len(_words(cells)), sum(bool(NUMBER.fullmatch(cell)) for cell in cells)


def _number_columns(rows: dict[int, Row], width: int) -> list[int]:
    """Return the columns that hold mostly numbers in the later rows."""
    whole = [row[:SURVEYED_COLUMNS] for row in rows.values() if len(row) == width and any(row)]
    columns = zip(*whole[len(whole) // 2 :], strict=True)
    counts = [_counts(list(cells), range(len(cells))) for cells in columns]
    return [column for column, (words, numbers) in enumerate(counts) if numbers > words]


def _find_header(table: Table, asked: str, known: Preparation) -> tuple[int | None, int]:
    """Return the line of the header that a run expects, and the line after it."""
    rows = table.top
    if known.named and asked != "no":
        names = {name_key(column.name) for column in known.columns}
        top = max(rows, key=lambda line: len(names.intersection(map(name_key, rows[line]))))
        if names.isdisjoint(map(name_key, rows[top])):
            problem = (
                f"{table.file} has none of the run's columns, "
                f"{listed([column.name for column in known.columns])}. Has it a header?"
            )
            raise Ambiguous(problem, "header", ["no"])
        return top, top + 1
    first = int(table.lines[0])
    return (first, first + 1) if asked in ("yes", "two") else (None, 1)


def _guess_header(table: Table, asked: str, numeric: list[int]) -> tuple[int | None, int]:
    """Return the line of the header, if there is one, and the first line after all headings."""
    rows = table.top
    width = len(table.columns)
    filled = {line: sum(map(bool, row)) for line, row in rows.items() if any(row)}
    least = max(min(2, width), np.median(list(filled.values())[len(filled) // 2 :]) / 2)
    # A title has few cells.
    full = [n for n in filled if filled[n] >= least and len(rows[n]) >= width - 1]
    full = [line for line in full if not _words(rows[line][width:])] or list(filled)

    def is_heading(line: int) -> bool:
        words, numbers = _counts(rows[line], numeric)
        return 2 * words >= max(numbers, 1) or (
            len(rows[line]) < width and bool(_words(rows[line]))
        )

    start = next((line for line in full if not is_heading(line)), full[0])
    above = [line for line in full if line < start] or [start]
    gaps = [line for line in rows if line < above[-1] and line not in filled]
    # A line of units has fewer different words than the names have.
    adjoining = [line for line in above if line > max(gaps, default=0)]
    top = max(adjoining, key=lambda line: len(set(_words(rows[line]))))
    below = [rows[line] for line in full if line > top and len(rows[line]) == width]
    if asked in ("yes", "two") or (asked == "auto" and _is_header(table, top, below, numeric)):
        return top, top + 1
    samples = (line for line in filled if _counts(rows[line], numeric[:1])[1])
    return None, min(start, next((line for line in samples if line not in table.ragged), start))


def _is_header(table: Table, line: int, below: list[Row], numeric: list[int]) -> bool:
    """Return whether the file shows that this line names the columns. Ask if it is in doubt."""
    row = table.top[line]
    words, numbers = _counts(row, numeric)
    if words > numbers or line in table.ragged:
        return True
    once = [cell for i, cell in enumerate(row) if all(other[i] != cell for other in below)]
    if not numeric:
        return len(once) == len(row)
    if below and any(LABEL_NAME.fullmatch(cell) or ID_NAME.fullmatch(cell) for cell in once):
        return True
    values = _values([row, *below], [column for column in numeric if row[column]])
    counts = numbers > 2 and np.array_equal(values[0], np.arange(numbers))
    if counts and (numbers >= 10 or np.any(values % 1 > 0)):  # as pandas numbers its columns
        return True
    if words or (counts and numbers > 3) or _is_scale(values):
        problem = f"Does {table.line_word} {line} of {table.file} name the columns?"
        raise Ambiguous(f"{problem} It has {listed(row, 4)}.", "header", ["yes", "no"])
    return False


def _ask_about_second_header(table: Table, lines: list[int], numeric: list[int]) -> None:
    rows = [table.top[line] for line in lines if line not in table.ragged and any(table.top[line])]
    values = _values(rows, numeric)
    if len(numeric) >= 10 and _is_scale(values) and _is_far(values):
        problem = f"Has {table.file} a second header? It has {listed(rows[0], 4)}."
        raise Ambiguous(problem, "header", ["two", "yes"])


def _values(rows: list[Row], columns: list[int]) -> np.ndarray:
    def value(cell: str) -> float:
        return float(cell.replace(",", ".")) if re.fullmatch(r"-?\d*[.,]?\d+", cell) else np.nan

    return np.array([[value(row[column]) for column in columns] for row in rows], ndmin=2)


def _is_scale(values: np.ndarray) -> bool:
    """Return whether the first row only rises or only falls, as wavelengths and years do, in a
    way that is no chance."""
    steps = np.sign(np.diff(values))
    is_steady = np.abs(steps.sum(axis=1)) == steps.shape[1]
    if len(values) < 3 or steps.shape[1] < 2 or not is_steady[0]:
        return False
    return _is_far(values) or bool(steps.shape[1] >= 9 and is_steady[1:].mean() <= 0.1)


def _is_far(values: np.ndarray) -> bool:
    """Return whether the first row lies well outside the others in nearly every column."""
    low = np.fmin.reduce(values[1:])
    high = np.fmax.reduce(values[1:])
    outside = np.maximum(values[0] - high, low - values[0])
    return bool(np.mean(outside > 3 * (high - low)) > 0.9)


def _number_inputs(header: Row, numeric: list[int], known: Preparation | None) -> dict[int, Column]:
    """Return the columns of numbers, by their places in this header."""
    if known is None:
        return {place: Column(header[place]) for place in numeric}
    places = {name_key(name): place for place, name in enumerate(header)}
    wanted = {name_key(column.name): column for column in known.columns if not column.categories}
    return {places[key]: column for key, column in wanted.items() if key in places}


def _subheadings(
    table: Table, lines: list[int], asked: str, inputs: dict[int, Column]
) -> list[int]:
    """Return the lines under the header that say more about the columns, such as their units."""
    found: list[int] = []
    for line in lines:
        row = [*table.top[line], *[""] * len(table.columns)]
        words, numbers = _counts(row, list(inputs))
        saved = {place: column for place, column in inputs.items() if column.subheading}
        changed = [place for place, column in saved.items() if row[place] != column.subheading]
        is_expected = not found and (asked == "two" or (saved and not changed))
        if not is_expected and (numbers or not words):
            break
        if changed and not found:
            column = saved[changed[0]]
            raise FieldlabError(
                f"{table.file} has {row[changed[0]]!r} under {column.name}, where the run's own "
                f"data has {column.subheading!r}. Give it in the same units."
            )
        found.append(line)
    return found
