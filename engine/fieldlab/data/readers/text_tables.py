"""CSV, TSV and tables separated by spaces."""

import csv
import io
import re
from functools import partial
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, require_memory
from fieldlab.core.text import NUMBER, decoded
from fieldlab.data.readers.raw import SURVEYED_ROWS, Row, Table
from fieldlab.data.source import MOST_INPUTS

SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier wins
LONGEST_LINE = 32 * MOST_INPUTS
MOST_LINES = 10_000_000
BLOCK_BYTES = 1 << 24


def read_text_table(stream: IO[bytes], file: str) -> Table:
    """Return every cell as it was typed."""
    text = decoded(_content(stream, file)).rstrip("\r\n\x1a\0") + "\n"
    separator = max(SEPARATORS, key=partial(_fit, text[: 2 * LONGEST_LINE]))
    if separator == " ":
        text = _single_spaced(text)
    top = _first_rows(text[: 2 * LONGEST_LINE], separator)
    width = _usual_width(top)
    if not width or (separator == " " and not re.search(r"\d", text[:LONGEST_LINE])):
        raise FieldlabError(f"{file} is no picture, array or table that Fieldlab can read.")
    if width > 2 * MOST_INPUTS:
        raise FieldlabError(f"{file} has {width:,} columns; the limit is {MOST_INPUTS:,}.")
    columns, odd_rows = _parse(text, separator, width, threads=len(text) > BLOCK_BYTES)

    is_odd = np.zeros(len(columns[0]) + len(odd_rows), bool)
    is_odd[[row.number - 1 for row in odd_rows]] = True
    heights = np.ones(len(is_odd), np.intp)
    if text.count("\n") > len(heights):  # some cells hold line breaks
        heights[is_odd] += np.array([row.text.count("\n") for row in odd_rows], np.intp)
        for column in columns:
            heights[~is_odd] += pc.count_substring(column, "\n").fill_null(0).to_numpy()
    lines = np.cumsum(heights) - heights + 1
    cells = csv.reader((row.text for row in odd_rows), delimiter=separator)
    ragged = dict(zip(lines[is_odd].tolist(), cells, strict=True))
    options = {"header", "decimal", "sample_axis"}
    points = separator in ", "
    return Table(file, columns, lines[~is_odd], top, ragged, writes_points=points, options=options)


def _content(stream: IO[bytes], file: str) -> bytes:
    """Read piece by piece, so that a file that unpacks without end is soon refused."""
    pieces = []
    lines = 0
    while piece := stream.read(LONGEST_LINE):
        report(f"Reading {file}", 0, 0)
        if len(piece) == LONGEST_LINE and b"\n" not in piece and b"\r" not in piece:
            raise FieldlabError(
                f"{file} has a line of over {LONGEST_LINE:,} characters, the limit."
            )
        lines += piece.count(b"\n")
        if lines > MOST_LINES:
            raise FieldlabError(f"{file} has over {MOST_LINES:,} lines, the limit.")
        pieces.append(piece)
        require_memory(6 * LONGEST_LINE * len(pieces), f"Reading {file}", "Use a part of it.")
    return b"".join(pieces)


def _single_spaced(text: str) -> str:
    return "\n".join(" ".join(line.split()) for line in text.splitlines()) + "\n"


def _first_rows(text: str, separator: str) -> dict[int, Row]:
    """Return the cells of the first rows, by the line on which each row begins."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows: dict[int, Row] = {}
    line = 1
    while len(rows) < SURVEYED_ROWS and (row := next(reader, None)) is not None:
        rows[line] = [cell.strip() for cell in row]
        line = reader.line_num + 1
    return rows


def _usual_width(rows: dict[int, Row]) -> int:
    """Return the commonest width of the later rows, which lie below any title."""
    widths = [len(row) for row in rows.values() if any(row)]
    later = widths[len(widths) // 2 :]
    return max(later, key=lambda width: (later.count(width), width), default=0)


def _fit(text: str, separator: str) -> tuple[int, bool]:
    """Return how many rows the separator cuts alike, and whether it cuts them into numbers."""
    if separator == " ":
        text = _single_spaced("\n".join(text.split("\n", SURVEYED_ROWS)[:SURVEYED_ROWS]))
    try:
        rows = _first_rows(text, separator)
    except csv.Error:
        return 0, False
    width = _usual_width(rows)
    if width < 2:
        return 0, False
    alike = [row for row in rows.values() if len(row) == width]
    return len(alike), all(NUMBER.fullmatch(c) and not re.search(r"\s|,$", c) for c in alike[-1])


def _parse(text: str, separator: str, width: int, threads: bool) -> tuple[list[Any], list[Any]]:
    """Return the columns of the rows that have this width, and the other rows."""
    odd_rows: list[Any] = []

    def set_aside(row: Any) -> str:
        odd_rows.append(row)
        return "skip"

    types = {str(column): pa.string() for column in range(width)}
    parsed = arrow_csv.read_csv(
        pa.py_buffer(text.encode()),
        arrow_csv.ReadOptions(
            use_threads=threads, block_size=BLOCK_BYTES, column_names=list(types)
        ),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values='"' in text,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True),
    )
    if odd_rows and threads:  # only a single thread tells where they are
        return _parse(text, separator, width, threads=False)
    return parsed.columns, odd_rows
