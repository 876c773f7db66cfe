"""What one column of a table holds: numbers, words or dates."""

import re
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldlab.core.arrays import Array, Ints
from fieldlab.core.text import name_key, natural
from fieldlab.data.readers.headers import NO_VALUE, NUMBER

# The decimal mark, and the mark between thousands that goes with it.
MARKS = {"point": (".", ","), "comma": (",", ".")}
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d|\d\d?:\d\d"
    r"|\d\d?\.?[- ][^\W\d]{3,9}\.?,?[- ]\d{2,4}|([^\W\d]{3,9}[.,]* ){1,2}\d\d?,? \d{4})"
    r"([T :,].*)?"
)
UNIT = re.compile(r" ?(°|[^\W\d])[\w/]{0,6}")
SURVEYED = 200


class Cells:
    def __init__(self, array: Any) -> None:
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        self.array = array
        kind = array.type
        self._typed = (
            pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        )
        # Lists, pictures and the like, which a Parquet file may hold.
        self.is_strange = pa.types.is_nested(kind) or "binary" in str(kind)

    @cached_property
    def readings(self) -> dict[str, Array]:
        """The column as numbers, under each decimal mark that reads all of it; under "" if the
        mark makes no difference. An empty cell is NaN. Empty if it holds other things."""
        if self._typed:
            numbers = self.array.cast(pa.float64()) if "dec" in str(self.array.type) else self.array
            return {"": numbers.to_numpy()}
        if self.is_strange or pa.types.is_temporal(self.array.type):
            return {}
        text = self.array.cast(pa.string())
        if found := _readings(text):
            return found
        found = _readings(_bare_numbers(text))
        percent = pc.match_substring(text, "%").fill_null(False).to_numpy()
        return {mark: np.where(percent, values / 100, values) for mark, values in found.items()}

    @cached_property
    def is_empty(self) -> bool:
        values = self.readings.get("")
        return values is not None and values.dtype.kind == "f" and bool(np.isnan(values).all())

    @cached_property
    def words(self) -> tuple[tuple[str, ...], Ints]:
        """The different words, in order, and each cell's index into them; −1 if it is empty.

        Cat and cat are one word, under its commonest spelling.
        """
        coded = self.array.cast(pa.string()).combine_chunks().dictionary_encode()
        spellings = [" ".join(normalize("NFC", w).split()) for w in coded.dictionary.to_pylist()]
        # In an alphabet, A and a are two classes.
        is_alphabet = sum(len(word) == 1 for word in spellings) > 6
        keys = spellings if is_alphabet else [name_key(word) for word in spellings]
        counts = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(keys))
        spelt = {keys[i]: spellings[i] for i in np.argsort(-counts, kind="stable")[::-1]}
        spelt.pop("", None)
        order = sorted(spelt, key=natural)
        index = {key: i for i, key in enumerate(order)}
        renumbered = np.array([*(index.get(key, -1) for key in keys), -1])
        return tuple(spelt[key] for key in order), renumbered[coded.indices.fill_null(-1)]

    @property
    def holds_dates(self) -> bool:
        if pa.types.is_temporal(self.array.type):
            return True
        some = self.array.drop_null()[:SURVEYED].cast(pa.string()).to_pylist()
        return 2 * sum(bool(DATE.fullmatch(cell.strip())) for cell in some) > len(some)

    @property
    def share_of_numbers(self) -> float:
        words, codes = self.words
        is_number = np.array([bool(NUMBER.fullmatch(word)) for word in words])
        return float(is_number[codes[codes >= 0]].mean())

    def first_stray(self) -> tuple[int, str]:
        """The first row at which the column stops being numbers, and its cell."""
        good = 0
        bad = len(self.array)
        while bad - good > 1:
            middle = (good + bad) // 2
            if Cells(self.array[:middle]).readings:
                good = middle
            else:
                bad = middle
        return good, str(self.array[good].as_py())[:40]


def _readings(text: Any) -> dict[str, Array]:
    present = {mark for mark in ".," if pc.any(pc.match_substring(text, mark)).as_py()}
    found = {}
    for name, (decimal, thousands) in MARKS.items():
        plain = text
        if thousands in present:
            grouped = rf"^-?([1-9]\d{{0,2}}(\{thousands}\d{{3}})+|\d*)(\{decimal}\d*)?$"
            parts = (text[:SURVEYED], text)  # most columns fail at once
            if not all(pc.all(pc.match_substring_regex(p, grouped)).as_py() for p in parts):
                continue
            plain = pc.replace_substring(plain, thousands, "")
        if decimal == ",":
            plain = pc.replace_substring(plain, ",", ".")
        try:
            values = plain.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            continue
        if not present:
            return {"": values}
        found[name] = values
    return found


def _bare_numbers(text: Any) -> Any:
    """Without the signs that a spreadsheet puts around a number, or writes in place of one."""
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC"))
    missing = pc.match_substring_regex(text, f"^({NO_VALUE})$", ignore_case=True)
    text = pc.if_else(missing, None, text)
    for pattern, replacement in (
        (r"^[$€£¥]\pZ?|\pZ?[%$€£¥]$|^\+", ""),
        (r"^\([$€£¥]?([\d.,]+)\)$", r"-\1"),
        (r"^[-−][$€£¥]?", "-"),
        (r"^([\d.,]+)-$", r"-\1"),
        (r"[\pZ'’](\d{3})", r"\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    # A unit goes only if every cell has the same one.
    units = pc.unique(pc.replace_substring_regex(text.drop_null(), r"^-?[\d.,]+", "")).to_pylist()
    shared = len(units) == 1 and UNIT.fullmatch(units[0])
    if shared and not pc.any(pc.equal(text, units[0])).as_py():
        return pc.replace_substring(text, units[0], "")
    return text
