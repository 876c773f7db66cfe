"""What one column of a table holds: numbers, words or dates."""

import re
from contextlib import suppress
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fieldlab.core.arrays import Array, Ints
from fieldlab.core.text import name_key, natural

NO_VALUE = r"|n/?a|nan|null|none|missing|\?|-+|–|—|\.|#n/a|#nv|#\S+[!?]"
# The decimal mark, and the mark between thousands that goes with it.
MARKS = {"point": (".", ","), "comma": (",", ".")}
DATE = re.compile(
    r"(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}-\d\d|\d\d?:\d\d"
    r"|\d\d?\.?[- ][^\W\d]{3,9}\.?,?[- ]\d{2,4}|([^\W\d]{3,9}[.,]* ){1,2}\d\d?,? \d{4})"
    r"([T :,].*)?"
)
UNIT = re.compile(r" ?(°|[^\W\d])[\w/]{0,6}")
CURRENCIES = "$€£¥"
SURVEYED = 200


class Cells:
    """One column. `readings` has its numbers under each decimal mark that reads all of it, or
    under "" if the mark makes no difference. It is empty if the column holds other things.

    A column that is `numeric` was stored as numbers, so it has decimal points.
    """

    def __init__(self, array: Any, numeric: bool = False) -> None:
        if pa.types.is_dictionary(array.type):
            array = array.cast(array.type.value_type)
        if isinstance(array.type, pa.BaseExtensionType):  # such as a UUID
            array = pa.chunked_array([[cell and str(cell) for cell in array.to_pylist()]], "string")
        self.array = array
        # Lists, pictures and the like, which a Parquet file may hold.
        self.is_strange = pa.types.is_nested(array.type) or "binary" in str(array.type)
        self.unit = ""  # which every number has
        self.readings = self._numbers()
        if numeric and "point" in self.readings:
            self.readings = {"": self.readings["point"]}

    @cached_property
    def text(self) -> Any:
        return self.array.cast(pa.string())

    @cached_property
    def is_empty(self) -> bool:
        values = self.readings.get("")
        return values is not None and values.dtype.kind == "f" and bool(np.isnan(values).all())

    @property
    def holds_dates(self) -> bool:
        some = self.text.drop_null()[:SURVEYED].to_pylist()
        return 2 * sum(bool(DATE.fullmatch(cell.strip())) for cell in some) > len(some)

    def words(self, known: tuple[str, ...] = ()) -> tuple[tuple[str, ...], Ints]:
        """Return the different words in order, and each cell's index into them, or −1.

        Cat and cat are one word, under its commonest spelling. But A and a are two in an
        alphabet, and so are two words that a run already knows apart.
        """
        coded = self.text.combine_chunks().dictionary_encode()
        spellings = [" ".join(normalize("NFC", w).split()) for w in coded.dictionary.to_pylist()]
        keeps_case = sum(len(word) == 1 for word in spellings) > 6
        keeps_case |= len(set(map(name_key, known))) < len(known)
        keys = spellings if keeps_case else [name_key(word) for word in spellings]
        counts = np.bincount(coded.indices.drop_null().to_numpy(), minlength=len(keys))
        spelt = {keys[i]: spellings[i] for i in np.argsort(-counts, kind="stable")[::-1]}
        spelt.pop("", None)
        order = sorted(spelt, key=natural)
        index = {key: i for i, key in enumerate(order)}
        renumbered = np.array([*(index.get(key, -1) for key in keys), -1])
        return tuple(spelt[key] for key in order), renumbered[coded.indices.fill_null(-1)]

    def first_stray(self) -> int:
        """Return the first row at which the column stops being numbers."""
        good = 0
        bad = len(self.array)
        while bad - good > 1:
            middle = (good + bad) // 2
            if Cells(self.array[:middle]).readings:
                good = middle
            else:
                bad = middle
        return good

    def _numbers(self) -> dict[str, Array]:
        kind = self.array.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return {"": self.array.to_numpy()}
        if pa.types.is_decimal(kind):
            return {"": self.array.cast(pa.float64()).to_numpy()}
        if self.is_strange or pa.types.is_temporal(kind):
            return {}
        if found := _readings(self.text):
            return found
        bare, self.unit = _bare_numbers(self.text)
        percent = pc.match_substring(self.text, "%").fill_null(False).to_numpy()
        return {mark: np.where(percent, x / 100, x) for mark, x in _readings(bare).items()}


def _readings(text: Any) -> dict[str, Array]:
    some = text[:SURVEYED]  # most attempts fail at once on these
    with suppress(pa.ArrowInvalid):  # bytes take an eighth of the memory
        some.cast(pa.uint8())
        return {"": text.cast(pa.uint8()).to_numpy()}
    present = {mark for mark in ".," if pc.any(pc.match_substring(text, mark)).as_py()}
    found = {}
    for name, (decimal, thousands) in MARKS.items():
        plain = text
        if thousands in present:
            grouped = rf"^-?([1-9]\d{{0,2}}(\{thousands}\d{{3}})+|\d*)(\{decimal}\d*)?$"
            if not all(pc.all(pc.match_substring_regex(p, grouped)).as_py() for p in (some, text)):
                continue
            plain = pc.replace_substring(plain, thousands, "")
        if decimal == ",":
            plain = pc.replace_substring(plain, ",", ".")
        with suppress(pa.ArrowInvalid):
            found[name if present else ""] = plain.cast(pa.float64()).to_numpy()
        if not present:
            break
    return found


def _bare_numbers(text: Any) -> tuple[Any, str]:
    """Return the cells without the signs that a spreadsheet adds to numbers, and their unit."""
    text = pc.utf8_trim_whitespace(pc.utf8_normalize(text, "NFKC"))
    missing = pc.match_substring_regex(text, f"^({NO_VALUE})$", ignore_case=True)
    text = pc.if_else(missing, None, text)
    money = [sign for sign in CURRENCIES if pc.any(pc.match_substring(text, sign)).as_py()]
    sign = f"[{money[0] if money else '$'}]"  # a second currency is then no number
    for pattern, replacement in (
        (rf"^{sign}\pZ?|\pZ?(%|{sign})$|^\+", ""),
        (rf"^\({sign}?([\d.,]+)\)$", r"-\1"),
        (rf"^[-−]{sign}?", "-"),
        (r"^([\d.,]+)-$", r"-\1"),
        (r"[\pZ'’](\d{3})", r"\1"),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    units = pc.unique(pc.replace_substring_regex(text.drop_null(), r"^-?[\d.,]+", ""))
    unit = units[0].as_py() if len(units) == 1 else ""
    if UNIT.fullmatch(unit) and not pc.any(pc.equal(text, unit)).as_py():
        return pc.replace_substring(text, unit, ""), unit.strip()
    return text, "".join(money)
