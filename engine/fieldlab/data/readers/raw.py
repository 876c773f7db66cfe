"""What a reader hands over: the file's own values, before scaling, shaping and splitting."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import IO, Any

from fieldlab.core.arrays import Array, Ints
from fieldlab.data.preparation import Column

Opener = Callable[[], IO[bytes]]
Row = list[str]
SURVEYED_ROWS = 80


@dataclass(eq=False, kw_only=True)
class ReaderReport:
    """What a reader has to tell the user."""

    options: set[str] = field(default_factory=set)  # the reading options that it honours
    notes: list[str] = field(default_factory=list)  # what it assumed
    skipped: list[str] = field(default_factory=list)  # what it left out, each with the reason


@dataclass(eq=False)
class Raw(ReaderReport):
    x: Array  # samples first
    y: Array | None = None  # "" or NaN for a sample that has no label
    x_test: Array | None = None
    y_test: Array | None = None
    shape: tuple[int, ...] | None = None  # of a flat row, where it is known
    column_major: bool = False  # flat rows only
    full_scale: float | None = None  # the value that means 1, where the format says
    paper_split: tuple[int, int] | None = None
    class_order: tuple[str, ...] = ()  # where the set has an order of its own
    names: Array | None = None  # of the samples: their files, their IDs or their rows' numbers
    place: Callable[[int], str] = lambda index: f"sample {index + 1}"  # where one is in the file
    columns: tuple[Column, ...] = ()  # of a table; x has the index of a cell's category
    pictures: bool = False
    tables: dict[str, bytes] = field(default_factory=dict)  # that lie beside picture files
    recipe: dict[str, Any] = field(default_factory=dict)  # fields of `Preparation` that it settled


@dataclass(eq=False)
class Table(ReaderReport):
    """A table's cells, before anyone has said which are names and which are samples."""

    file: str
    columns: list[Any]  # pyarrow arrays
    lines: Ints  # the line on which each of their rows begins
    top: dict[int, Row] = field(default_factory=dict)  # the first rows of any width, by line
    ragged: dict[int, Row] = field(default_factory=dict)  # the rows of another width, by line
    header: Row | None = None
    subheading: Row | None = None  # such as a line of units
    index: Collection[str] = ()  # the columns that the file itself marks as the rows' names
    numeric: Collection[int] = ()  # the columns in which a workbook holds numbers, and not text
    writes_points: bool = False  # true where 1.234 cannot be a thousand and more
    line_word: str = "line"  # or "row" or "column", as a message should call one
    in_memory: bool = False  # then the caller counts on an answer for every row
