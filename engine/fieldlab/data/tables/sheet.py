"""A table's columns by name, without the rows that are no samples."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from fieldlab.compute.pool import collect
from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.core.text import name_key
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Raw, Table
from fieldlab.data.source import ReadOptions
from fieldlab.data.tables.cells import Cells
from fieldlab.data.tables.headers import under_header
from fieldlab.data.tables.rows import sample_rows, transposed

NO_LABEL = re.compile(r"#?n/a|nan|\?|#\S+[!?]", re.I)
EITHER_MARK = r"(^|[^\d.,])[1-9]\d{0,2}[.,]\d{3}($|[^\d.,])"


class Sheet:
    """With `known`, the rows are new samples for that preparation, and each is read by itself."""

    def __init__(self, table: Table, options: ReadOptions, known: Preparation | None) -> None:
        if options.sample_axis == "last" and "sample_axis" in table.options:
            table = transposed(under_header(table, options.header, None))
        table = under_header(table, options.header, known)
        self.table = table
        self.file = table.file
        self._asked_mark = options.decimal
        self._saved_mark = known.decimal if known else ""
        names = _unique_names(table)
        self._rows = np.flatnonzero(sample_rows(table, names, known))
        if not len(self._rows):
            lack = "a header and no rows" if table.header else "no rows"
            raise FieldlabError(f"{table.file} has {lack}.")

        def cells_of(place: int) -> Cells:
            column = table.columns[place]
            is_whole = len(self._rows) == len(column)
            return Cells(column if is_whole else column.take(self._rows), place in table.numeric)

        self.cells = dict(zip(names, collect(cells_of, range(len(names))), strict=True))
        self._by_key = {name_key(name): name for name in reversed(names)}
        readings = {tuple(cells.readings) for cells in self.cells.values()} - {(), ("",)}
        # The marks of the columns that can be read in only one way.
        self._marks = {marks[0] for marks in readings if len(marks) == 1}
        table.options |= {"decimal"} if readings else set()
        if readings and not any(self._asked_mark in ("auto", *marks) for marks in readings):
            raise FieldlabError(f"{self.file} has no decimal {self._asked_mark} (see --decimal).")

    def find(self, name: str) -> str | None:
        """Return the column that has this name, whatever its letter case and spacing."""
        return name if name in self.cells else self._by_key.get(name_key(name))

    def place(self, sample: int) -> str:
        return f"{self.table.line_word} {self.table.lines[self._rows[sample]]}"

    def texts(self, name: str) -> Array:
        return np.array(pc.utf8_trim_whitespace(self.cells[name].text).fill_null("").to_pylist())

    def numbers(self, name: str) -> Array:
        """Return a column's numbers, with NaN for an empty cell, or name a cell that is none."""
        cells = self.cells[name]
        if not cells.readings:
            row = cells.first_stray()
            remedy = "" if row or self.table.header else " If it is a header, give --header yes."
            raise FieldlabError(
                f"In {self.place(row)} of {self.file}, column {name} is "
                f"{str(cells.array[row])[:40]!r}, not a number like the others. Mend the cell, or "
                f"train without the column (--ignore).{remedy}"
            )
        return cells.readings[self._decimal_mark(name)]

    def labels(self, name: str, classes: tuple[str, ...] = ()) -> Array:
        """Return each row's label as it was typed, or "" if it has none."""
        cells = self.cells[name]
        words, codes = cells.words(classes)
        labels = np.array([*("" if NO_LABEL.fullmatch(w) else w for w in words), ""])[codes]
        for numbers in cells.readings.values():
            labels[np.isnan(numbers)] = ""
        return labels

    def raw(self, inputs: Sequence[Column], label: str | None, identifier: str | None) -> Raw:
        """Return these columns side by side. A category becomes the index of its word."""
        table = self.table
        under = dict(zip(self.cells, table.subheading or (), strict=False))
        columns = []
        values = []
        for column in inputs:
            cells = self.cells[column.name]
            if column.categories:
                words, codes = cells.words(column.categories)
                columns.append(Column(column.name, categories=words))
                values.append(np.where(codes < 0, np.nan, codes))
            else:
                subheading = under.get(column.name, "")
                columns.append(Column(column.name, unit=cells.unit, subheading=subheading))
                values.append(self.numbers(column.name))
        every_line = np.sort([*table.ragged, *table.lines] if table.ragged else table.lines)
        numbers = np.searchsorted(every_line, table.lines[self._rows]) + 1
        # A file with commas between its cells shows by that alone that it has decimal points.
        marks = self._marks - {"point"} if table.writes_points else self._marks
        return Raw(
            _side_by_side(values, self.file),
            None if label is None else self.labels(label),
            names=numbers if identifier is None else self.texts(identifier),
            place=self.place,
            columns=tuple(columns),
            recipe={
                "header": tuple(self.cells),
                "named": bool(table.header),
                "label": label or "",
                "identifier": identifier or "",
                "decimal": min(marks) if len(self._marks) == len(marks) == 1 else "",
                "sample_axis": "last" if table.line_word == "column" else "first",
            },
            options=table.options | {"label", "ignore", "use", "missing"},
            notes=table.notes,
            skipped=table.skipped,
        )

    def _decimal_mark(self, name: str) -> str:
        """Return the mark to read a column with. Where the evidence disagrees, ask."""
        cells = self.cells[name]
        marks = list(cells.readings)
        if self._asked_mark in marks:
            self._marks = {self._asked_mark}
            return self._asked_mark
        if len(marks) == 1 and (marks[0] in ("", self._saved_mark) or not self._saved_mark):
            return marks[0]
        doubtful = cells.text.filter(pc.match_substring_regex(cells.text, EITHER_MARK))
        if not len(doubtful):
            return marks[0] if len(marks) == 1 else min(self._marks or {"point"})
        example = doubtful[0].as_py().strip()
        votes = (self._marks | {self._saved_mark}) - {""}
        votes |= {"point"} if self.table.writes_points and "." in example else set()
        if len(votes) == 1:
            return votes.pop()
        whole = re.sub("[.,]", "", example)
        problem = f"In column {name} of {self.file}, is {example} the number {whole}?"
        raise Ambiguous(
            f"{problem} That depends on the decimal mark.", "decimal", ["comma", "point"]
        )


def _unique_names(table: Table) -> list[str]:
    """Return the columns' names. One that has none goes by its number."""
    names: dict[str, None] = {}
    for number, given in enumerate(table.header or [""] * len(table.columns), 1):
        name = " ".join(given.split()) or (f"column {number}" if table.header else str(number))
        names[f"{name} ({number})" if name in names else name] = None
    return list(names)


def _side_by_side(columns: Sequence[Array], file: str) -> Array:
    """Return the columns as bytes if they all are, which takes an eighth of the memory."""
    with np.errstate(invalid="ignore"):
        are_bytes = all(np.array_equal(column.astype(np.uint8), column) for column in columns)
    require_room(file, (len(columns), len(columns[0])), 1 if are_bytes else 16)
    stack = np.stack(columns, dtype=np.uint8 if are_bytes else np.float64, casting="unsafe")
    return np.ascontiguousarray(stack.T)
