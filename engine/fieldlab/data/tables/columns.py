"""What each column of a table is for: an input, the labels, a name for the row, or nothing."""

import re
from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import NUMBER, listed
from fieldlab.data.pixels import picture_shape, square_shape
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import ReadOptions
from fieldlab.data.tables.headers import FIRST_UNNAMED, ID_NAME, LABEL_NAME
from fieldlab.data.tables.sheet import Sheet

MOST_CATEGORIES = 100
COUNTER_NAME = re.compile(r"(.*[\W_])?(#|idx|index|row|no|nr|num|number|key)\.?", re.I)
NAMES_ROWS = "names the rows"
FREE_TEXT = "holds names or free text"
UNCOMPUTED = " If it holds formulas, save the file in a spreadsheet program to work them out."


def chosen_columns(sheet: Sheet, options: ReadOptions) -> Raw:
    """Return a table's samples for training, with a note on each column that is no input."""
    notes = sheet.table.notes
    ignored = _listed_columns(sheet, options.ignore, "ignore")
    wanted = _listed_columns(sheet, options.use, "use")
    label = named_label(sheet, options)
    reasons = {}
    for name, cells in sheet.cells.items():
        if name in ignored and name != label:
            notes.append(f"Column {name} is left out, as asked.")
        elif cells.is_empty and name != label:
            formulas = UNCOMPUTED if sheet.table.numeric else ""
            notes.append(f"Column {name} is empty, and is left out.{formulas}")
        elif name != label:
            reasons[name] = "" if name in wanted else _reason_to_leave_out(sheet, name)
    notes += [
        f"Column {n} {why}, and is left out (see --use)." for n, why in reasons.items() if why
    ]
    inputs = [name for name, reason in reasons.items() if not reason]
    if label and options.label is None and _holds_measurements(sheet, label):
        notes.append(f"Column {label} holds measurements, not classes (see --label).")
        label = None
    elif (
        options.label is None and label is None and (label := _guess_label(sheet, inputs, options))
    ):
        inputs.remove(label)
        notes.append(f"Column {label} is taken for the labels (see --label).")
    if not inputs:
        raise FieldlabError(
            f"{sheet.file} is no picture, array or table of numbers or categories that Fieldlab "
            "can read."
        )
    identifiers = [name for name in reasons if reasons[name] == NAMES_ROWS]
    identifiers += [name for name in list(sheet.cells)[:1] if reasons.get(name) == FREE_TEXT]
    columns = [_as_input(sheet, name) for name in inputs]
    return sheet.raw(columns, label, next(iter(identifiers), None))


def matched_columns(sheet: Sheet, known: Preparation) -> Raw:
    """Return the columns that a preparation takes, in its order. Nothing is guessed."""
    own = _by_name(sheet, known) if known.named and sheet.table.header else _by_place(sheet, known)
    if missing := [column.name for column in known.columns if column.name not in own]:
        raise FieldlabError(f"{sheet.file} has no column {listed(missing)}, which the run needs.")
    inputs = [Column(own[column.name], categories=column.categories) for column in known.columns]
    label = own.get(known.label)
    used = {label, *(column.name for column in inputs)}
    others = [name for name in sheet.cells if name not in used]
    identifier = own.get(known.identifier)
    identifier = identifier or next((name for name in others if _names_rows(sheet, name)), None)
    raw = sheet.raw(inputs, None, identifier)
    raw.y = None if label is None else sheet.labels(label, known.classes)
    for column, found in zip(known.columns, raw.columns, strict=True):
        if found.unit and column.unit not in (None, found.unit):
            raise FieldlabError(
                f"Column {found.name} of {sheet.file} is in {found.unit}, and the run's own data "
                f"is in {column.unit or 'bare numbers'}. Give it in the same way."
            )
    if unused := [name for name in others if name != identifier]:
        raw.notes.append(f"Columns that the run does not use: {listed(unused, 100)}.")
    return raw


def _by_name(sheet: Sheet, known: Preparation) -> dict[str, str]:
    names = (known.label, known.identifier, *(column.name for column in known.columns))
    return {name: found for name in names if (found := sheet.find(name))}


def _by_place(sheet: Sheet, known: Preparation) -> dict[str, str]:
    """Match a file that has all of the run's columns, all but its labels, or only its inputs."""
    inputs = [column.name for column in known.columns]
    width = len(sheet.cells)
    whole = list(known.header)
    if not (whole or known.named):  # an older run knows only the numbers of those that it uses
        whole = [str(number + 1) for number in range(width)] if width != len(inputs) else inputs
    if whole and all(cells.is_empty for cells in list(sheet.cells.values())[len(whole) :]):
        width = min(width, len(whole))
    for layout in (whole, [name for name in whole if name != known.label], inputs):
        if len(layout) == width:
            return dict(zip(layout, sheet.cells, strict=False))
    raise FieldlabError(
        f"{sheet.file} has {width} columns and no names to match. Give the run's "
        f"{len(inputs)} inputs in order: {listed(inputs)}."
    )


def named_label(sheet: Sheet, options: ReadOptions) -> str | None:
    """Return the column of labels, if the user or the header names it."""
    if options.label is not None:
        return _column_called(sheet, options.label, "label") if options.wants_labels else None
    found = [name for name in sheet.cells if LABEL_NAME.fullmatch(name)]
    if sheet.find("x"):  # then y is a coordinate
        found = [name for name in found if name.lower() != "y"]
    if len(found) > 1:
        raise Ambiguous(f"{sheet.file} has several label columns.", "label", [*found, "none"])
    return found[0] if found else None


def _listed_columns(sheet: Sheet, text: str | None, option: str) -> set[str]:
    names = [text] if text and sheet.find(text) else text.split(",") if text else []
    return {_column_called(sheet, name, option) for name in names}


def _column_called(sheet: Sheet, wanted: str, option: str) -> str:
    """Return the column that has this number, counted from 1, or this name."""
    names = list(sheet.cells)
    if wanted.strip().isdecimal() and 1 <= int(wanted) <= len(names):
        return names[int(wanted) - 1]
    if found := sheet.find(wanted):
        return found
    raise Ambiguous(f"{sheet.file} has no column {wanted!r}.", option, names)


def _as_input(sheet: Sheet, name: str) -> Column:
    cells = sheet.cells[name]
    words = () if cells.readings or cells.is_strange else cells.words()[0]
    if cells.is_strange or len(words) > 10 * MOST_CATEGORIES:
        raise FieldlabError(f"Column {name} of {sheet.file} holds no numbers or categories.")
    return Column(name, categories=words)


def _names_rows(sheet: Sheet, name: str) -> bool:
    """Return whether the header says that this column tells the rows apart."""
    is_named_so = name in (FIRST_UNNAMED, *sheet.table.index) or bool(ID_NAME.fullmatch(name))
    return is_named_so and not sheet.cells[name].is_strange


def _reason_to_leave_out(sheet: Sheet, name: str) -> str:
    cells = sheet.cells[name]
    if cells.is_strange:
        return "holds neither numbers nor words"
    if name in sheet.table.index or (_names_rows(sheet, name) and not cells.readings):
        return NAMES_ROWS
    if cells.readings:
        return NAMES_ROWS if not sheet.table.in_memory and _is_index(sheet, name) else ""
    if cells.holds_dates:
        return "holds dates or times"
    words, codes = cells.words()
    repeats = np.bincount(codes[codes >= 0])
    is_number = np.array([bool(NUMBER.fullmatch(word)) for word in words])
    has_few_slips = np.count_nonzero(~is_number) <= max(3, len(words) / 20)
    is_measured = repeats.min() < 2 or len(words) > MOST_CATEGORIES
    if has_few_slips and is_measured and repeats[is_number].sum() > repeats.sum() / 2:
        sheet.numbers(name)  # this names the cell
    return FREE_TEXT if len(words) > min(MOST_CATEGORIES, max(len(codes) / 2, 2)) else ""


def _is_index(sheet: Sheet, name: str) -> bool:
    """Return whether whole numbers only count the rows. A name is not enough: NO is a gas too."""
    values = sheet.numbers(name)
    if _names_rows(sheet, name):
        return _are_whole(values)
    if len(values) < 5 or not np.all(values[1:] > values[:-1]):
        return False
    if values[0] in (0, 1) and np.array_equal(values, np.arange(len(values)) + values[0]):
        return True
    return len(values) >= 10 and bool(COUNTER_NAME.fullmatch(name)) and _are_whole(values)


def _are_whole(values: Array) -> bool:
    return bool(np.all(np.nan_to_num(values, posinf=0.5, neginf=0.5) % 1 == 0))


def _guess_label(sheet: Sheet, inputs: Sequence[str], options: ReadOptions) -> str | None:
    """Return the one column of words, or a column of classes beside the pixels of a picture."""
    worded = [name for name in inputs if not sheet.cells[name].readings]
    if len(worded) == 1 and worded[0] in (inputs[0], inputs[-1]):
        return worded[0]
    if worded:
        problem = f"Which column of {sheet.file} holds the classes?"
        raise Ambiguous(problem, "label", [*dict.fromkeys([*worded, inputs[-1]]), "none"])
    pixels = len(inputs) - 1
    if pixels != np.prod(options.shape or square_shape(pixels) or 0) or not pixels:
        return None
    some = np.column_stack([sheet.numbers(name)[:500] for name in inputs[1:]])
    if not (options.shape or picture_shape(some, inputs[1:-1])):
        return None
    ends = [inputs[0], inputs[-1]]
    found = [name for name in ends if _looks_like_classes(sheet, name)]
    if len(found) != 1:
        problem = f"{sheet.file} has one column more than a picture needs."
        raise Ambiguous(problem, "label", [*ends, "none"])
    return found[0]


def _holds_measurements(sheet: Sheet, name: str) -> bool:
    """Return whether a column has many different numbers, most of which come only a few times."""
    codes = sheet.cells[name].words()[1] if sheet.cells[name].readings else np.zeros(1, int)
    counts = np.bincount(codes + 1)[1:]
    return len(counts) > 20 and bool(np.median(counts) <= 3)


def _looks_like_classes(sheet: Sheet, name: str) -> bool:
    """Return whether a column has whole numbers, with few gaps, and none in nearly every row."""
    values, counts = np.unique(sheet.numbers(name).astype(np.float64), return_counts=True)
    dense = (values % 1 == 0).all() and values[-1] - values[0] < max(10, 1.2 * len(values))
    return bool(dense and 2 <= len(values) <= 100 and counts.max() < 0.9 * counts.sum())
