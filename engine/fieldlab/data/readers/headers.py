"""Where a table's rows begin, under its title and its header."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np

from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import name_key

SURVEYED_ROWS = 80
NUMBER = re.compile(r"[-+−($€£¥ ]*[.,]?\d[\d.,'’\s]*(e[-+]?\d+)?[-)%$€£¥\s]*|[-+]?inf", re.I)
NO_VALUE = r"|n/?a|nan|null|none|missing|\?|-+|–|—|\.|#n/a|#nv|#\S+[!?]"

Row = Sequence[str]


def usual_width(rows: Sequence[Row]) -> int:
    """Of the later rows, which lie below any title."""
    filled = [row for row in rows if any(row)]
    widths = Counter(len(row) for row in filled[len(filled) // 2 :])
    return max(widths, key=lambda width: (widths[width], width), default=0)


def find_header(
    rows: Sequence[Row], header: str, expected: Collection[str], file: str
) -> tuple[list[str] | None, int]:
    """The columns' names, if a row gives them, and the index of the first row of samples.

    `rows` are the table's first ones. `header` is the user's "yes", "no" or "auto", and
    `expected` has the names that a run is looking for.
    """
    width = usual_width(rows)
    full = _full_rows(rows, width)
    if not full:
        raise FieldlabError(f"{file} is no picture, array or table that Fieldlab can read.")
    later = [rows[i] for i in full[len(full) // 2 :] if len(rows[i]) == width]
    numeric = [c for c in range(width) if _mostly_numbers([row[c] for row in later])]
    first = next((i for i in full if _is_sample(rows[i], numeric, width)), full[0])
    if header == "no":
        return None, first

    # A title stands apart from the rows, and a line of units has fewer different words.
    above = [i for i in full if i < first and len(rows[i]) >= width - 1]
    adjoining = [i for i in above if all(any(row) for row in rows[i : above[-1]])]
    below = [rows[i] for i in full if i > first and len(rows[i]) == width]
    if adjoining:
        names = max((rows[i] for i in adjoining), key=lambda row: len(set(row) - {""}))
    elif header == "yes" or _is_header(rows[first], below, numeric, expected):
        names = rows[first]
        first += 1
    else:
        return None, first
    if len(names) < width and any(row[-1] for row in later):
        names = ["", *names]  # R leaves out the name of its index column
    return [*names, ""][:width], first


def _full_rows(rows: Sequence[Row], width: int) -> list[int]:
    """The indices of the rows that are no title, remark or blank."""
    counts = [sum(map(bool, row)) for row in rows]
    usual = np.median([count for count in counts[len(counts) // 2 :] if count] or [0])
    return [
        i
        for i, row in enumerate(rows)
        if counts[i] >= max(min(2, width), usual / 2, 1)
        and (len(row) >= width - 1 or NUMBER.fullmatch(row[0]))
        and not _words(row[width:])
    ]


def _words(cells: Row) -> list[str]:
    return [c for c in cells if not (NUMBER.fullmatch(c) or re.fullmatch(NO_VALUE, c, re.I))]


def _mostly_numbers(cells: Row) -> bool:
    return sum(bool(NUMBER.fullmatch(cell)) for cell in cells) > len(_words(cells))


def _is_sample(row: Row, numeric: list[int], width: int) -> bool:
    """A few words among many numbers are slips, which are reported later."""
    cells = [row[c] for c in numeric if c < len(row)]
    slips = len(_words(cells))
    numbers = sum(bool(NUMBER.fullmatch(cell)) for cell in cells)
    return (not slips or 2 * slips < numbers) and (len(row) >= width or not _words(row))


def _is_header(row: Row, below: list[Row], numeric: list[int], expected: Collection[str]) -> bool:
    """For a first row that could be a sample."""
    keys = {name_key(cell) for cell in row}
    if expected and all(name_key(name) in keys for name in expected):
        return True
    if not numeric:
        return not any(a == b for other in below for a, b in zip(row, other, strict=False))
    # Wavelengths, times, or pandas' 0, 1, 2: a scale, where the rows below are none.
    for is_scale in (_rises_evenly, _only_rises):
        if is_scale(_steps(row, numeric)):
            return sum(is_scale(_steps(other, numeric)) for other in below) <= len(below) / 10
    return False


def _steps(row: Row, numeric: list[int]) -> list[float]:
    cells = [row[c] for c in numeric if c < len(row) and NUMBER.fullmatch(row[c])]
    try:
        values = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return []
    with np.errstate(all="ignore"):
        return list(np.diff(values))


def _rises_evenly(steps: list[float]) -> bool:
    return len(steps) >= 3 and steps[0] > 0 and all(step == steps[0] for step in steps)


def _only_rises(steps: list[float]) -> bool:
    """Or only falls. Ten measurements do that by chance once in a million rows."""
    return len(steps) >= 9 and (min(steps) > 0 or max(steps) < 0)
