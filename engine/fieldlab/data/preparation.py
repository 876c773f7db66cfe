"""How a file's values become a network's inputs. It is fitted once, and saved with the run."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldlab.core.arrays import Array, Doubles, Floats, Ints, Rows, as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted, listed, name_key, spelt
from fieldlab.data.readers.raw import Raw

ROWS_AT_ONCE = 4096


@dataclass(frozen=True)
class Column:
    """One column of a table. A column of words gives one input of 0 or 1 for each category."""

    name: str
    fill: float = 0.0  # for an empty cell among numbers
    categories: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()  # numbers such as −999 that stand for an empty cell


@dataclass(frozen=True)
class NamedArray:
    """One of the arrays that make up a sample, for a model with several inputs."""

    name: str
    shape: tuple[int, ...]  # for one sample


@dataclass(frozen=True)
class Preparation:
    shape: tuple[int, ...]  # of one sample: values, height × width, or height × width × channels
    # The values that become 0 and 1: one pair for all inputs, or a pair for each.
    low: tuple[float, ...] = (0.0,)
    high: tuple[float, ...] = (1.0,)
    as_they_are: bool = False  # the values were not scaled, and may have any range
    invert: bool = False
    ground: str = ""  # "dark" or "light", if the network learnt from marks on such a ground
    classes: tuple[str, ...] = ()
    # How the samples were stored.
    flat: bool = True  # as rows, and not as a stack of images
    column_major: bool = False
    channels_first: bool = False
    patch: int = 0  # the side of the patches that pictures were cut into
    whitened: bool = False  # before they were cut
    crop: float = 1.0  # the share of a picture file's height and width that is kept
    fit: str = "trim"  # how a picture of other proportions gets this shape
    arrays: tuple[NamedArray, ...] = ()  # which lie side by side in each row
    # Of a table.
    columns: tuple[Column, ...] = ()
    named: bool = False  # else a column's name is its number
    label: str = ""
    decimal: str = ""

    def __post_init__(self) -> None:
        sizes = {1, self.inputs}
        columns_fit = not self.columns or len(self.input_names) == self.inputs
        if len(self.low) != len(self.high) or len(self.low) not in sizes or not columns_fit:
            raise FieldlabError("The preparation's columns and scales do not fit its shape.")

    @property
    def inputs(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def input_names(self) -> list[str]:
        """For a table, in the network's order."""
        names = []
        for column in self.columns:
            names += [f"{column.name} = {word}" for word in column.categories] or [column.name]
        return names

    def in_words(self) -> list[str]:
        """All of it, a sentence a line."""
        lines = []
        if len(self.shape) > 1:
            stored = " stored column by column," * self.column_major
            stored += " stored channel after channel," * self.channels_first
            what = "patch" if self.patch else "image"
            lines.append(f"Each {what} is {spelt(self.shape)},{stored}".rstrip(",") + ".")
        if self.crop < 1:
            lines.append(f"Each picture is cropped to its middle {100 * self.crop:g}%.")
        if self.as_they_are:
            lines.append("Values are passed on as they are.")
        elif len(self.low) == 1:
            result = "1 to 0" if self.invert else "0 to 1"
            lines.append(f"Values from {self.low[0]:g} to {self.high[0]:g} become {result}.")
        if len(self.low) > 1 or (self.named and len(self.shape) == 1):
            lines += self._column_lines()
        elif self.columns:
            lines.append(f"Columns: {listed([column.name for column in self.columns])}.")
        if self.classes:
            source = f", from column {self.label}" if self.label else ""
            lines.append(f"Classes{source}: {listed(self.classes, 100)}.")
        return lines

    def _column_lines(self) -> list[str]:
        columns = self.columns or [Column(str(i + 1)) for i in range(self.inputs)]
        lines = []
        place = 0
        for column in columns:
            facts = [f"one input for each of {listed(column.categories, 20)}"]
            if not column.categories:
                facts = [f"an empty cell is {column.fill:g}"] if self.columns else []
                if len(self.low) > 1:
                    facts.insert(0, f"scaled from {self.low[place]:g} to {self.high[place]:g}")
            lines.append(f"Column {column.name}: {'; '.join(facts)}.")
            place += len(column.categories) or 1
        return lines

    def rows(self, x: Array, raw: Raw) -> Rows:
        """The network's inputs for `x`, which is `raw`'s samples or its test samples."""
        if self.columns and x.ndim == 2:
            x = self.encoded(x, raw)
        x = self.arranged(x, raw)
        if raw.pictures and raw.full_scale and len(self.low) == 1 and not self.as_they_are:
            rows = scaled(x, 0.0, raw.full_scale)  # a picture file says what its white is
        else:
            rows = scaled(x, np.squeeze(self.low), np.squeeze(self.high))
        return inverted(rows) if self.invert else rows

    def restored(self, rows: Floats) -> Floats:
        """Rows in 0…1, such as a reconstruction, in the data's own units."""
        low = np.array(self.low)
        upright = 1 - rows if self.invert else rows
        return np.asarray(low + self.spans * upright, np.float32)

    @property
    def spans(self) -> Doubles:
        return np.subtract(self.high, self.low)

    def encoded(self, x: Array, raw: Raw) -> Array:
        """A table with its empty cells filled and its categories spread out."""
        if x.shape[1] != len(self.columns):
            names = [column.name for column in self.columns]
            raise FieldlabError(
                f"These samples have {counted(x.shape[1], 'value')}, and the run takes "
                f"{len(names):,}: {listed(names)}."
            )
        if any(column.missing for column in self.columns):
            pairs = zip(x.T, self.columns, strict=True)
            x = np.where(np.column_stack([np.isin(own, c.missing) for own, c in pairs]), np.nan, x)
        if x.dtype.kind == "f" and np.isnan(x).any():
            fills = [-1 if column.categories else column.fill for column in self.columns]
            x = np.where(np.isnan(x), fills, x)
        if not any(column.categories for column in self.columns):
            return x
        # An array has no words: it gives each category by its index.
        spoken = list(raw.columns.values()) or [column.categories for column in self.columns]
        parts = []
        for column, words, values in zip(self.columns, spoken, x.T, strict=True):
            if column.categories:
                index = np.append(indices_in(column.categories, words or ()), -1)
                found = index[np.clip(values.astype(np.intp), -1, len(index) - 1)]
                parts.append(found[:, None] == np.arange(len(column.categories)))
            else:
                parts.append(values[:, None])
        return np.hstack(parts, dtype=np.float64)

    def arranged(self, x: Array, raw: Raw) -> Array:
        """One sample a row: upright, with each pixel's channels together."""
        flat = x.ndim == 2
        by_columns = self.column_major if flat == self.flat else raw.column_major
        plane = self.shape[:2][::-1] if by_columns else self.shape[:2]
        channels = self.shape[2:]
        if channels == (3,) and x.shape[1:] == (*plane, 4):
            x = x[..., :3]  # opacity
        stored = tuple(size for size in x.shape[1:] if size > 1)
        last = tuple(size for size in (*plane, *channels) if size > 1)
        first = tuple(size for size in (*channels, *plane) if size > 1)
        reshapes = flat or len(self.shape) == 1 or len(stored) != len(last) or stored != last[::-1]
        if x[0].size != self.inputs or not (reshapes or stored in (last, first)):
            raise FieldlabError(
                f"These samples are {spelt(x.shape[1:])}, and the run takes {spelt(self.shape)}."
            )
        undecided = first == last or stored not in (first, last)
        if channels and (self.channels_first if undecided else stored == first):
            x = np.moveaxis(x.reshape(len(x), *channels, *plane), 1, -1)
        else:
            x = x.reshape(len(x), *plane, *channels)
        if by_columns and len(plane) == 2:
            x = x.swapaxes(1, 2)
        return np.ascontiguousarray(x.reshape(len(x), -1))


def inverted(rows: Rows) -> Rows:
    return (255 if rows.dtype == np.uint8 else 1) - rows


def ground_of(rows: Rows, shape: tuple[int, ...]) -> str:
    """For grey images, "dark" or "light" if they are marks on a plain ground of that kind."""
    if len(shape) != 2:
        return ""
    some = as_floats(rows[:: max(1, len(rows) // 100)]).reshape(-1, *shape)
    low, high = np.percentile(some[:, [0, -1]], (5, 95))
    if low > 0.7 and some.min() < 0.5:
        return "light"
    return "dark" if high < 0.3 and some.max() > 0.5 else ""


def indices_in(known: tuple[str, ...], words: tuple[str, ...]) -> Ints:
    """Each word's place among the known ones, however it is spelt; −1 if it is new."""
    alike = {name_key(word): i for i, word in enumerate(known)}
    exact = {word: i for i, word in enumerate(known)}
    return np.array([exact.get(w, alike.get(name_key(w), -1)) for w in words], np.intp)


def scaled(x: Array, low: float | Doubles, high: float | Doubles) -> Rows:
    """So that `low` is 0 and `high` is 1. Bytes stay bytes."""
    if np.ndim(low) == 0 and (low, high) == (0, 255):
        with np.errstate(invalid="ignore"):
            whole = x.astype(np.uint8, copy=False)
        if whole is x or np.array_equal(whole, x):
            return whole
    rows = np.empty(x.shape, np.float32)
    # In float64 and in halves, so that no range overflows or loses digits.
    span = high / 2 - low / 2
    for start in range(0, len(x), ROWS_AT_ONCE):
        part = x[start : start + ROWS_AT_ONCE].astype(np.float64)
        rows[start : start + ROWS_AT_ONCE] = np.clip((part / 2 - low / 2) / span, -1e15, 1e15)
    return rows
