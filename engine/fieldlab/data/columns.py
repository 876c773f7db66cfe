"""What each column of a table is for: an input, the labels, a name for the row, or nothing."""

import re
from collections.abc import Sequence

import numpy as np

from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import listed, name_key
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers.raw import Raw, Table, image_shape
from fieldlab.data.sheet import Sheet
from fieldlab.data.source import ReadOptions

MOST_CATEGORIES = 100
LABEL_NAME = re.compile(
    r"(class|target)?[ _-]?(label|class|target|digit|category|y)(e?s)?([ _-]?(id|name))?", re.I
)
ID_NAME = re.compile(r"(?i:(.*[\W_])?(id|uid)|unnamed: 0|__index_level_\d__)|\w*[a-z](Id|ID)")
COUNTER_NAME = re.compile(r"(.*[\W_])?(#|idx|index|row|no|nr|num|number|key)\.?", re.I)


def chosen_columns(table: Table, options: ReadOptions, keeps_all: bool) -> Raw:
    """The table's samples, with each column's part guessed and noted.

    With `keeps_all`, no column of numbers is taken for an index.
    """
    sheet = Sheet(table, options.decimal)
    ignored = _listed_columns(sheet, options.ignore, "ignore")
    wanted = _listed_columns(sheet, options.use, "use")
    label = named_label(sheet, options)
    inputs = []
    for name in sheet.cells:
        if name == label or name in ignored or sheet.cells[name].is_empty:
            continue
        kept = name in wanted or (keeps_all and sheet.cells[name].readings)
        reason = "" if kept else _reason_to_leave_out(sheet, name)
        if reason:
            table.notes.append(f"Column {name} {reason}, and is left out (see --use).")
        else:
            inputs.append(name)
    if label and options.label is None and _holds_measurements(sheet, label):
        table.notes.append(f"Column {label} holds measurements, not classes (see --label).")
        label = None
    elif label is None and options.label is None:
        label = _guess_label(sheet, inputs, options)
        if label is not None:
            inputs.remove(label)
            table.notes.append(f"Column {label} is taken for the labels (see --label).")
    if not inputs:
        raise FieldlabError(
            f"{table.file} is no picture, array or table of numbers or categories that Fieldlab "
            "can read."
        )
    categories = {name for name in inputs if not sheet.cells[name].readings}
    for name in categories:
        if sheet.cells[name].is_strange or len(sheet.cells[name].words[0]) > 10 * MOST_CATEGORIES:
            raise FieldlabError(f"Column {name} of {table.file} holds no numbers or categories.")
    return sheet.raw(inputs, categories, label)


def matched_columns(table: Table, options: ReadOptions, known: Preparation) -> Raw:
    """The columns that a preparation takes, in its order. Nothing is guessed."""
    sheet = Sheet(table, options.decimal, known.decimal)
    wanted = [column.name for column in known.columns]
    filled = [name for name, cells in sheet.cells.items() if not cells.is_empty]
    if known.named and table.header:
        found = [sheet.find(name) for name in wanted]
        label = sheet.find(known.label)
    elif len(filled) == len(wanted):
        found = list(filled)
        label = None
        if known.named or table.header:
            table.notes.append("There are no names to match, so the columns are taken in order.")
    elif known.named:
        raise FieldlabError(
            f"{table.file} has no header, so its columns cannot be matched with the run's: "
            f"{listed(wanted)}."
        )
    else:  # the run knows its columns by their numbers
        by_number = {str(number): name for number, name in enumerate(sheet.cells, 1)}
        found = [by_number.get(number) for number in wanted]
        label = by_number.get(known.label)
    missing = [name for name, match in zip(wanted, found, strict=True) if match is None]
    if missing:
        raise FieldlabError(f"{table.file} has no column {listed(missing)}, which the run needs.")
    inputs = [name for name in found if name is not None]
    worded = {name for name, c in zip(inputs, known.columns, strict=True) if c.categories}
    raw = sheet.raw(inputs, worded, label)
    others = [name for name in filled if name not in raw.columns and name != label]
    raw.names = next((sheet.texts(name) for name in others if _names_rows(sheet, name)), [])
    return raw


def named_label(sheet: Sheet, options: ReadOptions) -> str | None:
    """The label column, if the user or the header names it."""
    names = list(sheet.cells)
    if options.label is None:
        found = [name for name in names if LABEL_NAME.fullmatch(name)]
        if "x" in map(str.lower, names):  # then y is a coordinate
            found = [name for name in found if name.lower() != "y"]
        if len(found) > 1:
            raise Ambiguous(f"{sheet.file} has several label columns.", "label", [*found, "none"])
        return found[0] if found else None
    if options.label.strip().lower() == "none":
        return None
    return _column_called(sheet, options.label, "label")


def _listed_columns(sheet: Sheet, text: str | None, option: str) -> set[str]:
    if not text:
        return set()
    names = [text] if sheet.find(text) else text.split(",")
    return {_column_called(sheet, name, option) for name in names}


def _column_called(sheet: Sheet, wanted: str, option: str) -> str:
    """By its number, counted from 1, or by its name."""
    names = list(sheet.cells)
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    if found := sheet.find(wanted):
        return found
    raise Ambiguous(f"{sheet.file} has no column {wanted!r}.", option, names)


def _reason_to_leave_out(sheet: Sheet, name: str) -> str:
    cells = sheet.cells[name]
    if cells.readings:
        return "numbers the rows" if _is_index(sheet, name) else ""
    if cells.is_strange:
        return "holds neither numbers nor words"
    if cells.holds_dates:
        return "holds dates or times"
    words, codes = cells.words
    if ID_NAME.fullmatch(name):
        return "names the rows"
    repeats = np.bincount(codes[codes >= 0])
    if cells.share_of_numbers > 0.5 and (repeats.min() < 2 or len(words) > MOST_CATEGORIES):
        sheet.numbers(name)  # a slip among numbers: this names the cell
    if len(words) > min(MOST_CATEGORIES, max(len(codes) / 2, 2)):
        return "holds names or free text"
    return ""


def _is_index(sheet: Sheet, name: str) -> bool:
    """Whole numbers that tell rows apart. A name alone is not enough: NO is also a gas."""
    first = name == next(iter(sheet.cells))
    unnamed = first and bool(sheet.header) and not sheet.header[0]
    values = sheet.numbers(name)
    if unnamed or ID_NAME.fullmatch(name):
        return bool(np.all(np.nan_to_num(values, posinf=0.5, neginf=0.5) % 1 == 0))
    counts_from_one = len(values) >= 5 and values[0] in (0, 1) and values[1] == values[0] + 1
    if not (first or counts_from_one or COUNTER_NAME.fullmatch(name)):
        return False
    if not np.isfinite(values).all() or np.any(values % 1):
        return False
    steps = np.diff(values.astype(np.float64))
    if counts_from_one and (steps == 1).all():
        return True
    if len(values) < 10 or len(np.unique(values)) < len(values):
        return False
    if COUNTER_NAME.fullmatch(name) and (steps > 0).all():
        return True
    return first and float(values.max()) - float(values.min()) < 1.5 * len(values)


def _names_rows(sheet: Sheet, name: str) -> bool:
    cells = sheet.cells[name]
    if cells.readings:
        return len(cells.readings) == 1 and _is_index(sheet, name)
    if cells.is_strange or cells.holds_dates:
        return False
    words, codes = cells.words
    first = name == next(iter(sheet.cells))
    return bool(ID_NAME.fullmatch(name)) or (first and len(words) == len(codes) > 4)


def _guess_label(sheet: Sheet, inputs: Sequence[str], options: ReadOptions) -> str | None:
    """The one column of words; or a column of classes that is one too many for an image."""
    worded = [name for name in inputs if not sheet.cells[name].readings]
    if len(worded) == 1 and worded[0] in (inputs[0], inputs[-1]):
        return worded[0]
    if worded:
        problem = f"Which column of {sheet.file} holds the classes?"
        raise Ambiguous(problem, "label", [*dict.fromkeys([*worded, inputs[-1]]), "none"])
    pixels = len(inputs) - 1
    if options.shape:
        one_too_many = np.prod(options.shape) == pixels
    else:
        stems = {re.sub(r"\d", "", name_key(name)) for name in inputs[1:-1]}
        one_too_many = len(stems) == 1 and image_shape(pixels) and not image_shape(pixels + 1)
    if not one_too_many:
        return None
    ends = [inputs[0], inputs[-1]]
    found = [name for name in ends if _looks_like_classes(sheet, name)]
    if len(found) == 1:
        return found[0]
    problem = f"{sheet.file} has one column more than an image needs."
    raise Ambiguous(problem, "label", [*ends, "none"])


def _holds_measurements(sheet: Sheet, name: str) -> bool:
    """Many different numbers, most of which come only a few times: a regression's target."""
    if len(sheet.cells[name].readings) != 1:
        return False
    counts = np.unique(sheet.numbers(name), return_counts=True)[1]
    return len(counts) > 20 and bool(np.median(counts) <= 3)


def _looks_like_classes(sheet: Sheet, name: str) -> bool:
    """Whole numbers, few of them missing from their range, and none nearly all of the rows."""
    values, counts = np.unique(sheet.numbers(name).astype(np.float64), return_counts=True)
    dense = (values % 1 == 0).all() and values[-1] - values[0] < max(10, 1.2 * len(values))
    return bool(dense and 2 <= len(values) <= 100 and counts.max() < 0.9 * counts.sum())
