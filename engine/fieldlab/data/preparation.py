"""How a file's values become a network's inputs. It is fitted once, and saved with the run."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fieldlab.core.arrays import Doubles, Floats, Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed, name_key, spelt


@dataclass(frozen=True)
class Column:
    """One column of a table. A column of words gives one input of 0 or 1 for each category."""

    name: str
    fill: float = 0.0  # for an empty cell among numbers
    categories: tuple[str, ...] = ()
    missing: tuple[float, ...] = ()  # numbers such as −999 that stand for an empty cell
    unit: str | None = None  # written beside each number; None where it was not recorded
    subheading: str = ""  # written under its name


@dataclass(frozen=True)
class NamedArray:
    """One of the arrays that make up a sample, for a model with several inputs."""

    name: str
    shape: tuple[int, ...]  # for one sample


@dataclass(frozen=True)
class Preparation:
    """The whole recipe that turns a file's samples into a network's inputs.

    A run saves it as `run.preparation`, and `in_words()` gives it as sentences.

    Attributes
    ----------
    shape : tuple of int
        One sample's shape: (values,), (height, width) or (height, width, channels).
    low, high : tuple of float
        The values that become 0 and 1: one pair for all inputs, or a pair for each.
    as_they_are : bool
        Whether the values were left unscaled, and so may have any range.
    invert : bool
        Whether light and dark were swapped.
    ground : str
        "dark" or "light", if the network learnt from marks on such a ground.
    classes : tuple of str
        The classes, in the order of the network's outputs.
    flat, column_major, channels_first : bool
        Whether the samples were stored as rows, column by column, and with their channels first.
    patch : int
        The side of the patches that pictures were cut into, or 0.
    whitened : bool
        Whether pictures were whitened before they were cut.
    crop : float
        The share of a picture file's height and width that is kept.
    fit : str
        How a picture of other proportions gets this shape.
    deep, bands : bool
        Whether picture files had more than eight bits, and whether their pages were bands.
    sample_axis : str
        "first" or "last", where it was recorded.
    arrays : tuple of NamedArray
        The arrays that lie side by side in each row.
    columns : tuple of Column
        A table's input columns, each with its name, unit, categories and fill for an empty cell.
    header : tuple of str
        All of a table's columns, whether they are used or not.
    named : bool
        Whether the table named its columns. If not, a column's name is its number.
    label, identifier : str
        The column of classes, and the column that names the rows.
    decimal : str
        The table's decimal mark.
    """

    shape: tuple[int, ...]
    low: tuple[float, ...] = (0.0,)
    high: tuple[float, ...] = (1.0,)
    as_they_are: bool = False
    invert: bool = False
    ground: str = ""
    classes: tuple[str, ...] = ()

    flat: bool = True
    column_major: bool = False
    channels_first: bool = False
    patch: int = 0
    whitened: bool = False
    crop: float = 1.0
    fit: str = "trim"
    deep: bool = False
    bands: bool = False
    sample_axis: str = "auto"
    arrays: tuple[NamedArray, ...] = ()

    columns: tuple[Column, ...] = ()
    header: tuple[str, ...] = ()
    named: bool = False
    label: str = ""
    identifier: str = ""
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
        """Return the names of a table's inputs, in the network's order."""
        names = []
        for column in self.columns:
            names += [f"{column.name} = {word}" for word in column.categories] or [column.name]
        return names

    def in_words(self) -> list[str]:
        """Return the recipe as sentences."""
        lines = []
        if len(self.shape) > 1:
            lines.append(f"Each {'patch' if self.patch else 'picture'} is {spelt(self.shape)}.")
        if self.channels_first:
            lines.append("Its channels are stored one after another.")
        if self.crop < 1:
            lines.append(f"Each picture is cropped to its middle {100 * self.crop:g}%.")
        if self.fit != "trim":
            lines.append(f"A picture of other proportions is made to fit: {self.fit}.")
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
            unit = f", in {column.unit}" if column.unit else ""
            lines.append(f"Column {column.name}{unit}: {'; '.join(facts)}.")
            place += len(column.categories) or 1
        return lines

    def restored(self, rows: Floats) -> Floats:
        """Return rows in 0…1, such as a reconstruction, in the data's own units."""
        low = np.array(self.low)
        upright = 1 - rows if self.invert else rows
        return np.asarray(low + self.spans * upright, np.float32)

    @property
    def spans(self) -> Doubles:
        return np.subtract(self.high, self.low)


def indices_in(known: tuple[str, ...], words: tuple[str, ...]) -> Ints:
    """Return each word's place among the known ones, in any letter case, or −1 if it is new."""
    alike = {name_key(word): i for i, word in enumerate(known)}
    exact = {word: i for i, word in enumerate(known)}
    return np.array([exact.get(w, alike.get(name_key(w), -1)) for w in words], np.intp)
