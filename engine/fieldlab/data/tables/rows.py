"""Which rows of a table are samples. Each of the others is named by its line."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldlab.core.arrays import Array, Mask
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import NUMBER, name_key
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers.raw import Table
from fieldlab.data.tables.cells import Cells
from fieldlab.data.tables.headers import left_out

TOTAL = r"(?i)^\W*(grand )?(total|sum|summe|gesamt|mean|average)s?\W*$"
LAST_ROWS = 3  # where a total may be


def sample_rows(table: Table, names: list[str], known: Preparation | None) -> Mask:
    """Return which rows are samples, and name the others: blanks, headers, remarks and totals."""
    _set_ragged_aside(table)
    filled = _filled_cells(table)
    lead = next((i for i, c in enumerate(table.columns) if c.null_count < len(c)), 0)
    others = {} if table.in_memory else {"empty": filled == 0}
    if table.top:  # Parquet files and data frames hold nothing but samples
        others["the header again"] = _repeats_header(table, lead)
        others |= _remarks_and_totals(table.columns[lead], names[lead], filled, len(names), known)
    is_sample = np.ones(len(filled), bool)
    for what, rows in others.items():
        for row in np.flatnonzero(rows & is_sample):
            cells = [table.columns[lead][row].as_py()]
            table.skipped.append(left_out(table, table.lines[row], cells, what))
        is_sample &= ~rows
    return is_sample


def _where(condition: Any) -> Mask:
    return np.array(condition.fill_null(False))


def _repeats_header(table: Table, lead: int) -> Mask:
    names = (table.header or [])[lead : lead + 2]
    if all(map(NUMBER.fullmatch, names)):  # then a sample may well be the same
        return np.zeros(len(table.lines), bool)
    pairs = zip(table.columns[lead:], names, strict=False)
    return np.asarray(np.all([_where(pc.equal(column, name)) for column, name in pairs], axis=0))


def _remarks_and_totals(
    first: Any, name: str, filled: Array, width: int, known: Preparation | None
) -> dict[str, Mask]:
    """Judge the rows by their `first` cells. A word that is one of the column's values, as
    "average" may be among ratings, makes neither a remark nor a total."""
    is_word = _where(pc.match_substring_regex(first, r"^\W*\pL"))
    remarks = is_word & (filled == 1) & (width > 2)
    totals = is_word & _where(pc.match_substring_regex(first, TOTAL))
    if known is None:
        totals[np.flatnonzero(filled > 0)[:-LAST_ROWS]] = False
        values = pc.unique(first.filter(is_word & ~remarks & ~totals)).to_pylist()
    else:
        values = [*known.classes, *(word for c in known.columns for word in c.categories)]
        used = [known.label, known.identifier, *(column.name for column in known.columns)]
        totals &= name in used or name not in known.header
    suspects = np.flatnonzero(remarks | totals)
    keys = set(map(name_key, values)) if len(suspects) else set()
    for row in suspects:
        if name_key(first[row].as_py()) in keys:
            remarks[row] = totals[row] = False
    return {"a remark": remarks, "a total": totals}


def transposed(table: Table) -> Table:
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
