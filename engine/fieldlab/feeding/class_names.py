"""The names of a network's outputs: from a file, or from the classes of its data."""

import csv
import io
import re
from collections.abc import Sequence
from pathlib import Path
from unicodedata import category

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.text import counted, decoded, listed
from fieldlab.data.labels import class_indices

MOST_BYTES_OF_NAMES = 10_000_000


def output_names(
    count: int, names: tuple[str, ...], found: Sequence[str], order: Sequence[str] = ()
) -> tuple[tuple[str, ...], str]:
    """Return the class of each of `count` outputs, and what was assumed.

    `names` are the outputs' own, where they are known. `found` are the classes of the data.
    """
    if names:
        if (class_indices(names, tuple(found)) >= 0).any() or not found:
            return names, ""
        return names, (
            f"The data's classes ({listed(tuple(found), 4)}) are not among the outputs' names "
            f"({listed(names, 4)}), so the labels are not used."
        )
    if not (count and found):
        return (), ""
    if len(order) == count:
        return tuple(order), ""
    if all(name.isdecimal() and str(int(name)) == name and int(name) < count for name in found):
        return tuple(map(str, range(count))), ""
    if len(found) != count:
        return (), (
            f"The data has {len(found):,} classes and the network {count:,} outputs, so the "
            "labels are not used. Name the outputs with --classes."
        )
    # PyTorch and scikit-learn sort words letter by letter, and numbers by their value.
    are_numbers = all(name.lstrip("-").replace(".", "", 1).isdecimal() for name in found)
    names = tuple(found) if are_numbers else tuple(sorted(found))
    return names, f"The outputs are taken to be, in order: {listed(names, 12)} (see --classes)."


def read_class_names(file: str, count: int) -> tuple[str, ...]:
    """Return the names in a file that has one a line, in the order of the outputs."""
    path = Path(file)
    advice = "Give a text file with one name a line, and nothing else."
    with reading(path, "a list of names"), path.open("rb") as stream:
        text = decoded(stream.read(MOST_BYTES_OF_NAMES))
        if re.match(r"""\s*(\{|\[\s*["'])""", text):
            raise FieldlabError(f"{path.name} holds JSON or code. {advice}")
        # In plain text a comma is part of the name, as in "tench, Tinca tinca".
        rows = [line.split("\t") for line in text.splitlines()]
        if path.suffix.lower() == ".csv":
            separator = max(",;\t", key=text.partition("\n")[0].count)
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    names = []
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if any(category(letter) == "Cc" for letter in "".join(cells)):
            raise FieldlabError(f"Line {number} of {path.name} has a control character. {advice}")
        if len(cells) > 1:
            raise FieldlabError(f"Line {number} of {path.name} has several columns. {advice}")
        names += cells
    if len(names) != count:
        found = f" ({listed(names, 3)})" if names else ""
        raise FieldlabError(
            f"{path.name} has {counted(len(names), 'name')}{found}, and the network tells "
            f"{count:,} classes apart. {advice}"
        )
    return tuple(names)
