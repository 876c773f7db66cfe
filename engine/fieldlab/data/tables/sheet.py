"""A table's columns by name, without the rows that are no samples."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldlab.compute.pool import collect
from fieldlab.core.arrays import Array, Mask
from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.core.text import NUMBER, name_key
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Raw, Table
from fieldlab.data.source import ReadOptions
from fieldlab.data.tables.cells import Cells
from fieldlab.data.tables.headers import left_out, under_header

TOTAL = r"^\W*(grand )?(total|sum|summe|gesamt|mean|average)s?\W*$"
NO_LABEL = re.compile(r"#?n/a|nan|\?|#\S+[!?]", re.I)
EITHER_MARK = r"(^|[^\d.,])[1-9]\d{0,2}[.,]\d{3}($|[^\d.,])"


class Sheet:
    """With `known`, the rows are new samples for that preparation, and each is read by itself."""

    def __init__(self, table: Table, options: ReadOptions, known: Preparation | None) -> None:
        if options.sample_axis == "last" and "sample_axis" in table.options:
            table = _transposed(under_header(table, options.header, None))
        table = under_header(table, options.header, known)
        self.table = table
        self.file = table.file
        self._asked_mark = options.decimal
        self._saved_mark = known.decimal if known else ""
        names = _unique_names(table)
        self._rows = np.flatnonzero(_is_sample(table, names, known))
        if not len(self._rows):
            raise FieldlabError(f"{table.file} has {'a header and ' * bool(table.header)}no rows.")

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


def _transposed(table: Table) -> Table:
    """Return a table whose samples are its columns. Words in its first column name the inputs."""
    _set_ragged_aside(table)
    is_filled = _filled_cells(table) > 0
    columns = [column.filter(is_filled) for column in table.columns]
    skip = 0 if Cells(columns[0]).readings else 1
    names = [cell or "" for cell in columns[0].to_pylist()] if skip else None
    cells = pa.concat_arrays([chunk for column in columns[skip:] for chunk in column.chunks])
    height = len(columns[0])
    rows = [pa.chunked_array([cells[row::height]]) for row in range(height)]
    if table.header:
        rows.insert(0, pa.chunked_array([table.header[skip:]]))
        names = ["id", *(names or map(str, range(1, height + 1)))]
    lines = np.arange(skip, len(columns)) + 1
    numeric = range(len(rows)) if table.numeric else ()
    table = replace(table, columns=rows, lines=lines, numeric=numeric, line_word="column")
    return replace(table, header=names or [], subheading=None, ragged={})


def _filled_cells(table: Table) -> Array:
    filled = np.full(len(table.lines), len(table.columns))
    for column in table.columns:
        if column.null_count:
            filled -= column.is_null().to_numpy()
    return filled


def _set_ragged_aside(table: Table) -> None:
    """Name the rows of another width as remarks, but refuse one that may be a broken sample."""
    for line, row in table.ragged.items():
        if any(NUMBER.fullmatch(cell.strip()) for cell in row) and not row[0].startswith("#"):
            raise FieldlabError(
                f"Line {line} of {table.file} has {len(row)} values, and the others "
                f"{len(table.columns)}."
            )
        table.skipped.append(left_out(table, line, row, "a remark"))


def _is_sample(table: Table, names: list[str], known: Preparation | None) -> Mask:
    """Return which rows are samples, and name the others: blanks, headers, remarks and totals."""
    _set_ragged_aside(table)
    filled = _filled_cells(table)
    lead = next((i for i, c in enumerate(table.columns) if c.null_count < len(c)), 0)
    first = table.columns[lead]
    others = {"": (filled == 0) & bool(table.top)}  # a data frame's rows are all samples
    if table.top and table.header and not all(map(NUMBER.fullmatch, table.header[lead:][:2])):
        pairs = zip(table.columns[lead:][:2], table.header[lead:], strict=False)
        same = [pc.equal(column, name).fill_null(False).to_numpy() for column, name in pairs]
        others["the header again"] = np.all(same, axis=0)
    if table.top:  # Parquet and data frames have no remarks
        is_word = pc.match_substring_regex(first, r"^\W*\pL").fill_null(False).to_numpy()
        remarks = is_word & (filled == 1) & (len(names) > 2)
        totals = np.zeros(len(first), bool)
        if is_word.any():
            totals |= (
                pc.match_substring_regex(first, TOTAL, ignore_case=True).fill_null(False).to_numpy()
            )
        if known is None:
            totals[np.flatnonzero(filled > 0)[:-3]] = False
            values = pc.unique(first.filter(is_word & ~remarks & ~totals)).to_pylist()
        else:
            values = [*known.classes, *(w for column in known.columns for w in column.categories)]
            used = [known.label, known.identifier, *(column.name for column in known.columns)]
            totals &= names[lead] in used or names[lead] not in known.header
        if (remarks | totals).any():  # but "average" may be a rating
            keys = set(map(name_key, values))
            for row in np.flatnonzero(remarks | totals):
                if name_key(first[row].as_py()) in keys:
                    remarks[row] = totals[row] = False
        others |= {"a remark": remarks, "a total": totals}
    is_sample = np.ones(len(filled), bool)
    for what, rows in others.items():
        for row in np.flatnonzero(rows & is_sample):
            cells = [first[row].as_py()] if what else []
            table.skipped.append(left_out(table, table.lines[row], cells, what))
        is_sample &= ~rows
    return is_sample


def _side_by_side(columns: Sequence[Array], file: str) -> Array:
    """Return the columns as bytes if they all are, which takes an eighth of the memory."""
    with np.errstate(invalid="ignore"):
        are_bytes = all(np.array_equal(column.astype(np.uint8), column) for column in columns)
    require_room(file, (len(columns), len(columns[0])), 1 if are_bytes else 16)
    stack = np.stack(columns, dtype=np.uint8 if are_bytes else np.float64, casting="unsafe")
    return np.ascontiguousarray(stack.T)
