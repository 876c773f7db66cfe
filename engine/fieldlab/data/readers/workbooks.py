"""Excel's and LibreOffice's workbooks."""

from typing import IO

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from fieldlab.core.errors import Ambiguous, FieldlabError, require_room
from fieldlab.data.readers.raw import SURVEYED_ROWS, Table

BYTES_IN_CELL = 40  # as a Python object


def read_workbook(stream: IO[bytes], file: str, wanted: str | None) -> Table:
    """Return the wanted sheet, or else the only visible one that holds a table."""
    book = CalamineWorkbook.from_filelike(stream)
    visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if wanted and wanted not in book.sheet_names:
        raise Ambiguous(f"{file} has no sheet {wanted!r}.", "sheet", visible)
    names = [wanted] if wanted else visible
    sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
    filled = [name for name, sheet in sheets.items() if min(sheet.height, sheet.width) > 1]
    filled = filled or [name for name, sheet in sheets.items() if sheet.height]
    if not filled:
        raise FieldlabError(f"{file} has no sheet with a table on it.")
    if len(filled) > 1:
        raise Ambiguous(f"{file} has several sheets.", "sheet", filled)
    sheet = sheets[filled[0]]
    require_room(file, (sheet.height, sheet.width), BYTES_IN_CELL)
    rows = sheet.to_python()
    lines = np.arange(len(rows)) + sheet.total_height - len(rows) + 2
    first_rows = ([_text(cell) for cell in row] for row in rows[:SURVEYED_ROWS])
    stored = list(zip(*rows, strict=True))
    return Table(
        file,
        [pa.chunked_array([[_text(c) or None for c in cells]], pa.string()) for cells in stored],
        lines,
        dict(zip(lines.tolist(), first_rows, strict=False)),
        numeric={i for i, cells in enumerate(stored) if float in map(type, cells)},
        line_word="row",
        options={"header", "sample_axis", "sheet"},
    )


def _text(cell: object) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
