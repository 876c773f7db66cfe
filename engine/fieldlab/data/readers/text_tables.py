"""CSV, TSV and tables separated by spaces."""

import csv
import io
import re
from collections.abc import Collection
from functools import partial
from itertools import islice
from typing import IO, Any

import pyarrow as pa
from pyarrow import csv as arrow_csv

from fieldlab.core.control import report
from fieldlab.core.errors import FieldlabError, require_memory
from fieldlab.core.text import decoded
from fieldlab.data.readers.headers import NUMBER, SURVEYED_ROWS, find_header, usual_width
from fieldlab.data.readers.raw import Table
from fieldlab.data.source import MOST_INPUTS

SEPARATORS = "\t;|, "  # of two that fit equally well, the earlier wins
LONGEST_LINE = 32 * MOST_INPUTS
MOST_LINES = 10_000_000
BLOCK_BYTES = 1 << 24


def read_text_table(
    stream: IO[bytes], file: str, header: str = "auto", expected: Collection[str] = ()
) -> Table:
    text = decoded(_content(stream, file))
    separator = max(SEPARATORS, key=partial(_fit, text))
    if separator == " ":
        text = _single_spaced(text)
    rows, ends = _first_rows(text, separator)
    if not re.search(r"\d", text[:LONGEST_LINE]) and separator == " ":
        rows = []  # prose
    names, first = find_header(rows, header, expected, file)
    body = text[ends[first] :]
    if not body or body.isspace():
        raise FieldlabError(f"{file} has a header and no rows.")
    table = Table(file, names, [], writes_points=separator in ", ", options={"header"})
    lines_above = text.count("\n", 0, ends[first])
    del text  # it may be large
    width = usual_width(rows)
    types = {}
    if '"' in body or not table.writes_points:
        # Where 1.234 can be read two ways, cells stay text until the whole column has been seen.
        types = dict.fromkeys(range(width), pa.string())
    try:
        _parse(body, separator, width, types | _byte_columns(rows[first:]), lines_above, table)
    except pa.ArrowInvalid:
        _parse(body, separator, width, types, lines_above, table)
    return table


def _content(stream: IO[bytes], file: str) -> bytes:
    """Piece by piece, so that a file that unpacks without end is soon refused."""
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


def _first_rows(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """Their cells, and where in the text each one begins and the last one ends."""
    head = io.StringIO(text[: 2 * LONGEST_LINE], newline="")
    rows = []
    ends = [0]
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    for row in islice(reader, SURVEYED_ROWS):
        rows.append([cell.strip() for cell in row])
        ends.append(head.tell())
    return rows, ends


def _fit(text: str, separator: str) -> tuple[int, bool]:
    """How many rows the separator cuts alike, and whether it cuts them into numbers."""
    head = text[: 2 * LONGEST_LINE]
    if separator == " ":
        head = _single_spaced("\n".join(head.split("\n", SURVEYED_ROWS)[:SURVEYED_ROWS]))
    try:
        rows, _ = _first_rows(head, separator)
    except csv.Error:
        return 0, False
    width = usual_width(rows)
    if width < 2:
        return 0, False
    alike = [row for row in rows if len(row) == width]
    last = alike[-1]
    numbers = sum(bool(NUMBER.fullmatch(cell)) and not re.search(r"\s|,$", cell) for cell in last)
    return len(alike), numbers == width


def _byte_columns(rows: list[list[str]]) -> dict[int, Any]:
    """Pixels are worth trying as bytes, which take an eighth of the memory and half the time."""
    columns = zip(*(row for row in rows if any(row)), strict=False)
    fits = [all(cell.isdecimal() and len(cell) < 4 for cell in column) for column in columns]
    if sum(fits) < max(len(fits) - 2, 25):
        return {}
    return {column: pa.uint8() for column in range(1, len(fits) - 1) if fits[column]}


def _parse(
    body: str, separator: str, width: int, types: dict[int, Any], lines_above: int, table: Table
) -> None:
    odd_rows: list[Any] = []

    def set_aside(row: Any) -> str:
        odd_rows.append(row)
        return "skip"

    quoted = '"' in body
    names = [str(column) for column in range(width)]
    parsed = arrow_csv.read_csv(
        pa.py_buffer(body.encode()),
        arrow_csv.ReadOptions(
            column_names=names, block_size=BLOCK_BYTES, use_threads=len(body) > BLOCK_BYTES
        ),
        arrow_csv.ParseOptions(
            delimiter=separator, newlines_in_values=quoted, invalid_row_handler=set_aside
        ),
        arrow_csv.ConvertOptions(
            column_types={names[i]: kind for i, kind in types.items() if i < width},
            null_values=[""],
            strings_can_be_null=True,
            true_values=[],
            false_values=[],
        ),
    )
    table.columns = parsed.columns
    for row in odd_rows[:1000]:
        cells = [cell for cell in row.text.strip("\x1a\0").split(separator) if cell.strip(' "')]
        if not cells:
            continue
        found = re.search(rf"(?<![^\r\n]){re.escape(row.text)}(?![^\r\n])", body)
        line = lines_above + body.count("\n", 0, found.start() if found else 0) + 1
        if any(NUMBER.fullmatch(cell.strip(' "')) for cell in cells) and row.text[0] != "#":
            raise FieldlabError(
                f"Line {line} of {table.file} has {row.actual_columns} values, and the others "
                f"{width}."
            )
        table.notes.append(f"Line {line} is no sample, and is left out.")
    if len(odd_rows) > 1000 and any(re.search(r"\d", row.text) for row in odd_rows[1000:]):
        raise FieldlabError(f"Over 1,000 lines of {table.file} do not have {width} values.")
    del table.notes[10:]
