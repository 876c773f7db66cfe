"""Excel's and LibreOffice's workbooks."""

import re
from collections.abc import Collection, Sequence
from typing import IO, Any

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.data.readers.headers import NO_VALUE, SURVEYED_ROWS, find_header
from fieldlab.data.readers.raw import Table
from fieldlab.data.source import ReadOptions

BYTES_IN_CELL = 40  # as a Python object


def read_workbook(
    stream: IO[bytes], file: str, options: ReadOptions, expected: Collection[str] = ()
) -> Table:
    book = CalamineWorkbook.from_filelike(stream)
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if options.sheet in book.sheet_names:
        visible = [options.sheet]
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in visible}
    filled = [name for name, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1]
    if not filled:
        raise FieldlabError(f"{file} has no sheet with a table on it.")
    if len(filled) > 1:
        raise Ambiguous(f"{file} has several sheets.", "sheet", filled)
    sheet = sheets[filled[0]]
    require_room(file, (sheet.height, sheet.width), BYTES_IN_CELL)
    rows = sheet.to_python()
    head = [[_text(cell) for cell in row] for row in rows[:SURVEYED_ROWS]]
    names, first = find_header(head, options.header, expected, file)
    columns = [_column(cells) for cells in zip(*rows[first:], strict=True)]
    asked = {"header", "sheet"} if len(book.sheet_names) > 1 else {"header"}
    return Table(file, names, columns, writes_points=False, options=asked)


def _text(cell: object) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else str(cell).strip()


def _column(cells: Sequence[Any]) -> Any:
    """What the workbook holds as numbers stays numbers, and so has no decimal mark to guess."""
    is_number = [type(cell) in (int, float) for cell in cells]
    others = {_text(cell) for cell, number in zip(cells, is_number, strict=True) if not number}
    if any(is_number) and all(re.fullmatch(NO_VALUE, text, re.I) for text in others):
        numbers = [c if number else None for c, number in zip(cells, is_number, strict=True)]
        return pa.chunked_array([numbers], pa.float64())
    return pa.chunked_array([[_unmistakable(cell) or None for cell in cells]], pa.string())


def _unmistakable(cell: object) -> str:
    """Among words, a number such as 1.234 gets a last zero, which no thousands have."""
    text = _text(cell)
    return text + "0" if isinstance(cell, float) and re.search(r"\.\d{3}$", text) else text
