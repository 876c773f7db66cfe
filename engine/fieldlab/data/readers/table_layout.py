"""Where a text table begins, how it is separated, and what its columns are."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.data.source import ReadOptions

SEPARATORS = ("\t", ";", "|", ",", None)  # None: any run of spaces
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?(nan|inf)", re.I)
LABEL_HEADER = re.compile(
    r"(class|target)?[ _-]?(label|class|target|digit|category|y)(e?s)?([ _-]?(id|name))?", re.I
)
INDEX_HEADER = re.compile(
    r"|#|id|idx|index|row|no\.?|unnamed: 0|(image|sample)[ _]?id|file ?(name)?", re.I
)


@dataclass(frozen=True)
class Layout:
    separator: str | None
    first_line: int  # of the data, from 0
    names: list[str] | None
    width: int
    text_columns: frozenset[int]
    empty_columns: frozenset[int]
    decimal_comma: bool

    def name(self, column: int) -> str:
        return self.names[column] if self.names and self.names[column] else str(column + 1)


def cells_of(line: str, separator: str | None) -> list[str]:
    if separator is None:
        return line.split()
    return [
        cell.strip()
        for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    ]


def is_blank(line: str) -> bool:
    return not re.search(r'[^\s,;|"]', line)


def survey(lines: Sequence[str], options: ReadOptions, file: str) -> Layout:
    """From a table's first lines."""
    filled = [i for i, line in enumerate(lines) if not is_blank(line)]
    separator = max(SEPARATORS, key=lambda s: _fit([lines[i] for i in filled[-5:]], s))
    rows = {i: cells_of(lines[i], separator) for i in filled}
    numbers = {i: sum(bool(NUMBER.fullmatch(cell)) for cell in row) for i, row in rows.items()}
    usual = sorted(numbers.values())[len(numbers) * 2 // 3] if numbers else 0
    body = [i for i in filled if 2 * numbers[i] > usual and not lines[i].startswith("# ")]
    if not body:
        raise FieldlabError(
            f"{file} is no picture, array or table of numbers that Fieldlab can read."
        )
    width = Counter(len(rows[i]) for i in body).most_common(1)[0][0]

    above = [i for i in filled if i < body[0]][-1:]
    header = next(
        (i for i in above if len(rows[i]) >= width - 1 and 2 * sum(map(bool, rows[i])) > usual),
        None,
    )
    if options.header == "no":
        header = None
    elif header is None and (options.header == "yes" or _counts_columns(rows[body[0]])):
        header = body.pop(0)
    if not body:
        raise FieldlabError(f"{file} has a header and no rows.")
    names = None
    if header is not None:  # R leaves out the name of its index column
        names = ([""] * (width - len(rows[header])) + rows[header])[:width]
        if (
            lines[header].rstrip("\r\n").count(separator or " ")
            < lines[body[0]].count(separator or " ")
            and not rows[body[0]][-1]
        ):
            names = [*rows[header], ""]

    columns = list(zip(*(rows[i] for i in body if len(rows[i]) == width), strict=True))
    words = [
        sum(bool(cell) and not NUMBER.fullmatch(cell) for cell in column) for column in columns
    ]
    text = frozenset(c for c, count in enumerate(words) if 2 * count > len(columns[c]))
    empty = frozenset(c for c, column in enumerate(columns) if not any(column))
    numeric = {cell for c, column in enumerate(columns) if c not in text for cell in column}
    return Layout(
        separator, body[0], names, width, text, empty, _has_decimal_comma(numeric, options, file)
    )


def _fit(lines: Sequence[str], separator: str | None) -> float:
    """The share of cells that are numbers; of two equal fits, the earlier separator wins."""
    try:
        cells = [cell for line in lines for cell in cells_of(line, separator) if cell]
    except csv.Error:
        return 0
    good = sum(
        bool(NUMBER.fullmatch(cell))
        and (cell.count(",") < 2 or ("." in cell[-4:] and len(cell) < 16))
        for cell in cells
    )
    return good / len(cells) if len(cells) > len(lines) or (separator is None and cells) else 0


def _counts_columns(row: Sequence[str]) -> bool:
    """A header of 0, 1, 2, …, as pandas writes, perhaps with a label's or an index's name."""
    digits = [int(cell) for cell in row if cell.isdecimal() and len(cell) < 9]
    if len(digits) < max(4, len(row) - 2) or digits[0] > 1:
        return False
    return digits[:-1] == list(range(digits[0], digits[0] + len(digits) - 1))


def _has_decimal_comma(cells: set[str], options: ReadOptions, file: str) -> bool:
    if options.decimal != "auto":
        return options.decimal == "comma"
    for cell in sorted(cells):
        if "," in cell and "." in cell:
            return cell.rindex(",") > cell.rindex(".")
    with_comma = sorted(cell for cell in cells if "," in cell)
    if not with_comma or any("." in cell for cell in cells):
        return False
    if all(re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{3})+", cell) for cell in with_comma):
        raise Ambiguous(
            f"In {file}, the comma of {with_comma[0]} may mark decimals or thousands.",
            "decimal",
            ["comma", "point"],
        )
    return True
