"""A table's columns by name, without the rows that are no samples."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldlab.compute.pool import collect
from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.core.text import counted, name_key
from fieldlab.data.readers.cells import Cells
from fieldlab.data.readers.headers import NUMBER
from fieldlab.data.readers.raw import Raw, Table
from fieldlab.data.source import MOST_INPUTS

TOTAL = re.compile(r"\W*(grand )?(total|sum|summe|gesamt|mean|average)s?\W*", re.I)
NO_LABEL = re.compile(r"#?n/a|nan|\?|#\S+[!?]", re.I)


class Sheet:
    def __init__(self, table: Table, decimal: str = "auto", usual_decimal: str = "") -> None:
        """`decimal` is the user's word; `usual_decimal` is the mark of a run's own data."""
        if len(table.columns) > 2 * MOST_INPUTS:
            raise FieldlabError(
                f"{table.file} has {len(table.columns):,} columns; the limit is {MOST_INPUTS:,}."
            )
        self.file = table.file
        self.header = table.header or []
        self._table = table
        self._asked = decimal
        self._usual = usual_decimal
        columns = [Cells(array) for array in _sample_rows(table)]
        if not columns or not len(columns[0].array):
            raise FieldlabError(f"{table.file} has no rows.")
        self.cells = dict(zip(_unique_names(table), columns, strict=True))
        self._by_key = {name_key(name): name for name in reversed(self.cells)}
        collect(lambda cells: cells.readings, columns)
        # The marks of the columns that can be read in only one way.
        self._marks = {mark for c in columns if len(c.readings) == 1 for mark in c.readings} - {""}

    def find(self, name: str) -> str | None:
        """The column that has this name, whatever its letter case and spacing."""
        return name if name in self.cells else self._by_key.get(name_key(name))

    def numbers(self, name: str) -> Array:
        readings = self.cells[name].readings
        if not readings:
            row, cell = self.cells[name].first_stray()
            remedy = "" if row or self.header else " If that row is a header, use --header yes."
            raise FieldlabError(
                f"Sample {row + 1} of {self.file}: column {name} is {cell!r}, not a number like "
                f"the others. Mend the cell, or leave the column out with --ignore.{remedy}"
            )
        if len(readings) == 1:
            return next(iter(readings.values()))
        return readings[self._decimal_mark(name)]

    def texts(self, name: str) -> list[str]:
        return [cell or "" for cell in self.cells[name].array.cast(pa.string()).to_pylist()]

    def labels(self, name: str) -> Array:
        """Numbers with NaN, or words with "", where a row has no label."""
        cells = self.cells[name]
        if len(cells.readings) == 1:
            return self.numbers(name)
        words, codes = cells.words
        names = ["" if NO_LABEL.fullmatch(word) else word for word in words]
        return np.array([*names, ""])[codes]

    def raw(self, inputs: Sequence[str], categories: Collection[str], label: str | None) -> Raw:
        """A category becomes the index of its word."""
        table = self._table
        words: dict[str, tuple[str, ...] | None] = dict.fromkeys(inputs)
        columns = []
        for name in inputs:
            if name in categories:
                words[name], codes = self.cells[name].words
                columns.append(np.where(codes < 0, np.nan, codes))
            else:
                columns.append(self.numbers(name))
        raw = Raw(_side_by_side(columns, self.file), columns=words, notes=table.notes)
        raw.named = bool(self.header)
        raw.options = table.options | {"label", "ignore", "use"}
        raw.decimal = min(self._marks) if len(self._marks) == 1 else ""
        if any(len(cells.readings) > 1 for cells in self.cells.values()):
            raw.options.add("decimal")
        if label is not None:
            raw.y = self.labels(label)
            raw.label = label
        return raw

    def _decimal_mark(self, name: str) -> str:
        """For a column whose every mark may stand between thousands."""
        if self._asked != "auto":
            self._marks = {self._asked}
        if len(self._marks) == 1:
            return min(self._marks)
        example = next(text for text in self.texts(name) if re.search("[.,]", text)).strip()
        if self._table.writes_points and "." in example:
            return "point"
        if self._usual:
            return self._usual
        whole = re.sub("[.,]", "", example)
        raise Ambiguous(
            f"In column {name} of {self.file}, is {example} the number {whole}? That depends on "
            "the decimal mark.",
            "decimal",
            ["comma", "point"],
        )


def _unique_names(table: Table) -> list[str]:
    """A column that has no name goes by its number."""
    names: dict[str, None] = {}
    for number, given in enumerate(table.header or [""] * len(table.columns), 1):
        name = " ".join(given.split()) or str(number)
        if not given and table.header:
            name = f"column {number}"
        names[f"{name} ({number})" if name in names else name] = None
    return list(names)[: len(table.columns)]


def _sample_rows(table: Table) -> list[pa.ChunkedArray]:
    """The columns without blank rows, repeated headers, remarks and a total."""
    columns = table.columns
    if not columns:
        return []
    filled = np.full(len(columns[0]), len(columns))
    for column in columns:
        if column.null_count:
            filled -= column.is_null().to_numpy()
    keep = filled > 0
    blank = np.count_nonzero(~keep)
    lead = next((i for i, column in enumerate(columns) if column.null_count < len(column)), 0)
    first = columns[lead]
    if pa.types.is_string(first.type):
        if table.header and len(columns) > lead + 1:
            second = columns[lead + 1].cast(pa.string())
            again = pc.and_(
                pc.equal(first, table.header[lead]), pc.equal(second, table.header[lead + 1])
            )
            keep &= ~again.fill_null(False).to_numpy()
        for row in np.flatnonzero(keep & (filled == 1)) if len(columns) > 2 else ():
            keep[row] = bool(NUMBER.fullmatch(first[row].as_py() or "0"))
        for row in np.flatnonzero(keep)[::-1][:3]:
            cell = first[row].as_py() or ""
            if not TOTAL.fullmatch(cell) or pc.sum(pc.equal(first, cell)).as_py() > 1:
                break
            keep[row] = False
    if others := int(np.count_nonzero(~keep) - blank):
        table.notes.append(f"{counted(others, 'row')} of headings, remarks or totals left out.")
    return columns if keep.all() else [column.filter(keep) for column in columns]


def _side_by_side(columns: Sequence[Array], file: str) -> Array:
    """As bytes if they all are, which takes an eighth of the memory."""
    with np.errstate(invalid="ignore"):
        small = []
        for column in columns:
            as_bytes = column.astype(np.uint8)
            if not np.array_equal(as_bytes, column):
                break
            small.append(as_bytes)
        else:
            return np.ascontiguousarray(np.stack(small).T)
    require_room(file, (len(columns), len(columns[0])), 16)
    return np.ascontiguousarray(np.stack(columns, dtype=np.float64).T)
