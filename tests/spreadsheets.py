"""Writes a table as other programs do. A cell is a number, a word or None."""

import csv
import gzip
import io
import zipfile

import openpyxl
import pyarrow as pa
from odf import opendocument, table, text
from pyarrow import parquet

# separator, decimal mark, thousands mark, encoding, line ending
TEXTS = {
    "plain": (",", ".", "", "utf-8", "\n"),
    "Excel": (",", ".", ",", "utf-8-sig", "\r\n"),
    "German": (";", ",", ".", "cp1252", "\r\n"),
    "French": (";", ",", "\xa0", "cp1252", "\r\n"),
    "Swiss": (";", ".", "'", "utf-8", "\n"),
    "quoted commas": (",", ",", "", "utf-8", "\n"),
    "Unicode text": ("\t", ".", "", "utf-16", "\r\n"),
    "bars": ("|", ".", "", "utf-8", "\r"),
}
DIALECTS = (*TEXTS, "gzip", "zip", "xlsx", "ods", "parquet")


def as_text(rows, dialect="plain"):
    separator, decimal, thousands, encoding, ending = TEXTS[dialect]
    marks = str.maketrans({".": decimal, ",": thousands})
    written = io.StringIO()
    csv.writer(written, delimiter=separator, lineterminator=ending).writerows(
        [f"{cell:,}".translate(marks) if isinstance(cell, float) else cell for cell in row]
        for row in rows
    )
    return written.getvalue().encode(encoding)


def save_as(dialect, rows, folder, name="table"):
    path = folder / f"{name}.{dialect if dialect not in TEXTS else 'csv'}"
    if dialect in TEXTS:
        path.write_bytes(as_text(rows, dialect))
    elif dialect == "gzip":
        path.write_bytes(gzip.compress(as_text(rows)))
    elif dialect == "zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("data/table.csv", as_text(rows))
            archive.writestr("__MACOSX/data/._table.csv", bytes(30))
    elif dialect == "parquet":
        parquet.write_table(pa.table(list(zip(*rows[1:], strict=True)), rows[0]), path)
    elif dialect == "xlsx":
        book = openpyxl.Workbook()
        for row in (["A title"], [], *rows):
            book.active.append(row)
        book.save(path)
    else:
        _save_ods(rows, path)
    return path


def _save_ods(rows, path):
    book = opendocument.OpenDocumentSpreadsheet()
    sheet = table.Table(name="Sheet")
    for row in rows:
        line = table.TableRow()
        for value in row:
            cell = table.TableCell()
            if isinstance(value, str):
                cell = table.TableCell(valuetype="string")
                cell.addElement(text.P(text=value))
            elif value is not None:
                cell = table.TableCell(valuetype="float", value=value)
            line.addElement(cell)
        sheet.addElement(line)
    book.spreadsheet.addElement(sheet)
    book.save(str(path))
