"""CSV, TSV and tables separated by spaces."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast
from unicodedata import normalize

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.control import report
from fieldlab.core.errors import Ambiguous, FieldlabError, reading, require_room
from fieldlab.data.readers.raw import Raw, image_shape, open_unzipped
from fieldlab.data.readers.table_layout import (
    INDEX_HEADER,
    LABEL_HEADER,
    Layout,
    cells_of,
    is_blank,
    survey,
)
from fieldlab.data.source import MOST_INPUTS, ReadOptions

SURVEYED_LINES = 60
VALUES_IN_CHUNK = 1_000_000
LONGEST_LINE = 32 * MOST_INPUTS
MOST_LINES = 10_000_000
NO_LABEL = re.compile(r"|#?n/a|nan|#\S+[!?]", re.I)
TOTALS = re.compile(r"\W*(grand )?(total|sum|mean|average)s?\b", re.I)


def read_table(path: Path, options: ReadOptions) -> Raw:
    with (
        reading(path, "a table"),
        io.TextIOWrapper(open_unzipped(path), encoding="utf-8-sig") as text,
    ):
        require_room(path.name, [path.stat().st_size // 8], 4)
        try:
            lines = _lines(text, path.name)
            head = list(islice(lines, SURVEYED_LINES))
            layout = survey(head, options, path.name)
            body = islice(enumerate(chain(head, lines), 1), layout.first_line, None)
            parser = _Parser(layout, path, _named_label(layout, options, path.name))
            table = parser.parse((number, line) for number, line in body if not is_blank(line))
        except UnicodeDecodeError:
            raise FieldlabError(
                f"{path.name} is no format that Fieldlab reads. If it is a table, save it as UTF-8 "
                "(in Excel, “CSV UTF-8”)."
            ) from None
    return _split_columns(table, parser, options, path.name)


def _lines(text: io.TextIOWrapper, file: str) -> Iterator[str]:
    for _ in range(MOST_LINES):
        if not (line := text.readline(LONGEST_LINE)):
            return
        if len(line) == LONGEST_LINE:
            raise FieldlabError(
                f"{file} has a line of over {LONGEST_LINE:,} characters, the limit."
            )
        yield line
    raise FieldlabError(f"{file} has over {MOST_LINES:,} lines, the limit.")


class _Parser:
    """Reads the body in chunks. A column of words comes out as numbers into `words`."""

    def __init__(self, layout: Layout, path: Path, label: int | None) -> None:
        self.layout, self.label, self._path = layout, label, path
        self.notes: list[str] = []
        worded = layout.text_columns | layout.empty_columns | ({label} - {None})
        self.words: dict[int, dict[str, int]] = {c: {} for c in worded if c is not None}

    def parse(self, lines: Iterable[tuple[int, str]]) -> Array:
        chunks, read, lines = [], 0, iter(lines)
        size = self._path.stat().st_size
        while chunk := list(islice(lines, max(1, VALUES_IN_CHUNK // self.layout.width))):
            report(f"Reading {self._path.name}", min(read, size), size)
            read += sum(len(line) for _, line in chunk)
            values = self._quickly(chunk)
            values = self._carefully(chunk) if values is None else values
            with np.errstate(invalid="ignore"):
                chunks.append(
                    small if np.array_equal(small := values.astype(np.uint8), values) else values
                )
            require_room(self._path.name, [sum(c.size for c in chunks)], 0)
        return np.concatenate(chunks)

    def _word(self, column: int, cell: str) -> int:
        return self.words[column].setdefault(
            normalize("NFKC", cell).strip(), len(self.words[column])
        )

    def _quickly(self, chunk: Sequence[tuple[int, str]]) -> Array | None:
        if self.layout.decimal_comma or TOTALS.match(chunk[-1][1]):
            return None
        converters = {c: lambda cell, c=c: self._word(c, cell) for c in self.words}
        lines, parse = [line for _, line in chunk], cast(Any, np.loadtxt)
        for dtype in (np.int32, np.float64):  # whole numbers parse ten times as fast
            with suppress(ValueError, IndexError):
                values: Array = parse(
                    lines, dtype, None, self.layout.separator, converters, quotechar='"', ndmin=2
                )
                return values if values.shape == (len(chunk), self.layout.width) else None
        return None

    def _carefully(self, chunk: Sequence[tuple[int, str]]) -> Array:
        """Line by line: for decimal commas and stray lines, and to say where a fault is."""
        layout, rows = self.layout, []
        marks = str.maketrans(
            {",": ".", ".": None, "−": "-"} if layout.decimal_comma else {",": None, "−": "-"}
        )
        for number, line in chunk:
            cells, where = cells_of(line, layout.separator), f"Line {number} of {self._path.name}"
            remark = (
                sum(map(bool, cells)) == 1 and layout.width > 2 and not re.match(r"[\s\d.+-]", line)
            )
            totals = number == chunk[-1][0] and TOTALS.match(line)
            if (
                (line.startswith("#") and len(cells) != layout.width)
                or remark
                or totals
                or cells == layout.names
            ):
                self.notes.append(f"{where} is no sample, and is left out.")
                continue
            if len(cells) < layout.width - len(layout.empty_columns) or any(cells[layout.width :]):
                raise FieldlabError(
                    f"{where} has {len(cells)} values, and the others {layout.width}."
                )
            row = []
            for column, cell in enumerate([*cells, *[""] * layout.width][: layout.width]):
                try:
                    if (
                        layout.decimal_comma
                        and re.search(r"\.(?!\d{3}(\D|$))", cell)
                        and column not in self.words
                    ):
                        raise ValueError
                    row.append(
                        self._word(column, cell)
                        if column in self.words
                        else float(cell.translate(marks))
                    )
                except ValueError:
                    found = f"{cell[:40]!r}, not a number" if cell else "empty"
                    raise FieldlabError(
                        f"{where}: column {layout.name(column)} is {found}."
                    ) from None
            rows.append(row)
        return np.array(rows, np.float64).reshape(-1, layout.width)


def _named_label(layout: Layout, options: ReadOptions, file: str) -> int | None:
    """The label column, if the user or the header names it."""
    names = [layout.name(column) for column in range(layout.width)]
    if options.label is None:
        found = [c for c, name in enumerate(names) if LABEL_HEADER.fullmatch(name)]
        found = [c for c in found if names[c].lower() != "y" or "x" not in map(str.lower, names)]
        if len(found) > 1:
            raise Ambiguous(
                f"{file} has several label columns.", "label", [*(names[c] for c in found), "none"]
            )
        return found[0] if found else None
    wanted = options.label.strip().lower()
    if wanted == "none":
        return None
    if wanted.isdecimal() and 1 <= int(wanted) <= layout.width:
        return int(wanted) - 1
    if wanted not in (lowered := [name.lower() for name in names]):
        raise Ambiguous(f"{file} has no column {options.label!r}.", "label", ["none", *names])
    return lowered.index(wanted)


def _split_columns(table: Array, parser: _Parser, options: ReadOptions, file: str) -> Raw:
    layout, label, notes = parser.layout, parser.label, parser.notes[:10]
    if not len(table):
        raise FieldlabError(f"{file} has no rows of numbers.")
    for column in layout.empty_columns:
        if any(parser.words[column]) and column != label:
            raise FieldlabError(
                f"Column {layout.name(column)} of {file} is empty in its first rows."
            )
    values = [c for c in range(layout.width) if c not in parser.words]
    for column in [c for c in values if _is_index(table[:, c], c, layout)][: len(values) - 1]:
        values.remove(column)
        notes.append(f"Column {layout.name(column)} counts the rows, and is left out.")
    if label is None and options.label is None:
        label = _guess_label(table, values, parser, options, file)
        if label is not None:
            notes.append(f"Column {layout.name(label)} is taken for the labels (see --label).")
    notes += [
        f"Column {layout.name(c)} holds words, and is left out."
        for c in sorted(layout.text_columns - {label})
    ]
    raw = Raw(table[:, [c for c in values if c != label]], notes=notes)
    if label is not None:
        raw.y = _labels(table[:, label], parser.words.get(label), file)
    return raw


def _labels(column: Array, words: dict[str, int] | None, file: str) -> Array:
    if words is None:
        return column
    labels = np.array(list(words))[column.astype(np.intp)]
    if (blank := np.flatnonzero([bool(NO_LABEL.fullmatch(label)) for label in labels])).size:
        raise FieldlabError(
            f"Sample {blank[0] + 1} of {file} has no label. Fill it in, or use --label none."
        )
    try:
        return np.char.replace(labels, ",", ".").astype(np.float64)
    except ValueError:
        # Cat and cat are one class, under its first spelling.
        _, first, same = np.unique(np.char.lower(labels), return_index=True, return_inverse=True)
        return np.asarray(labels[first][same])


def _is_index(column: Array, position: int, layout: Layout) -> bool:
    name = layout.names[position] if layout.names else ""
    if name and INDEX_HEADER.fullmatch(name):
        return True
    counts_up = (
        column[0] in (0, 1) and position == 0 and (np.diff(column.astype(np.float64)) == 1).all()
    )
    return bool(counts_up and len(column) >= 5) or (
        position == 0 and bool(layout.names) and not name
    )


def _guess_label(
    table: Array, values: list[int], parser: _Parser, options: ReadOptions, file: str
) -> int | None:
    """A column of repeated words; or a column of classes that is one too many for an image."""
    layout = parser.layout
    found = [c for c in sorted(layout.text_columns) if len(parser.words[c]) < len(table)]
    pixels = len(values) - 1
    one_too_many = (
        np.prod(options.shape) == pixels
        if options.shape
        else image_shape(pixels) and not image_shape(pixels + 1)
    )
    if not found and one_too_many:
        ends = [values[0], values[-1]]
        found = [c for c in ends if _looks_like_classes(table[:, c])]
        if len(found) != 1:
            raise Ambiguous(
                f"{file} has one column more than an image needs.",
                "label",
                [*(str(c + 1) for c in ends), "none"],
            )
    if len(found) > 1:
        raise Ambiguous(
            f"{file} has several columns of words.", "label", [*map(layout.name, found), "none"]
        )
    return found[0] if found else None


def _looks_like_classes(column: Array) -> bool:
    """Whole numbers, few of them missing from their range, and none nearly all of the rows."""
    values, counts = np.unique(column.astype(np.float64), return_counts=True)
    dense = (values % 1 == 0).all() and values[-1] - values[0] < max(10, 1.2 * len(values))
    return bool(dense and 2 <= len(values) <= 100 and counts.max() < 0.9 * len(column))
