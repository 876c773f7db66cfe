"""Reads the data of a run of format 1, which did not save its preparation.

The rules of that format left few choices. Each is tried, and the run's fingerprint tells the one.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from fieldlab.core.errors import FieldlabError
from fieldlab.data.building import MOST_CLASSES, prepare
from fieldlab.data.dataset import Dataset
from fieldlab.data.fitting import value_range, with_column_ranges
from fieldlab.data.folders import classes_by_first_word
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers import known
from fieldlab.data.readers.raw import Raw, Table
from fieldlab.data.source import DataSource, ReadOptions
from fieldlab.data.transforming import arranged

# What format 1 decided by itself, where we now decide otherwise or ask.
DECISIONS: tuple[dict[str, Any], ...] = (
    {},
    {"decimal": "point"},
    {"sample_axis": "first"},
    {"sample_axis": "last"},
    {"header": "no"},
    {"header": "yes"},
    {"patch": 16},
)
INDEX_NAME = re.compile(
    r"column 1|#|id|idx|index|row|no\.?|unnamed: 0|(image|sample)[ _]?id|file ?(name)?", re.I
)


def recover(
    source: DataSource,
    read: Callable[[ReadOptions, Preparation | None], tuple[Raw | Table, str, str]],
) -> Dataset | None:
    """Return the run's data, or None. `read` gives a file's contents, location and name."""
    # One picture of eight bits brought all of the others down to eight.
    as_bytes = Preparation(source.shape, high=(255.0,), flat=False)
    for depth, decision in [*((None, decision) for decision in DECISIONS), (as_bytes, {})]:
        options = replace(source.options, **decision)
        with suppress(FieldlabError):
            found, location, name = read(replace(options, shape=None), depth)  # it never resized
            for raw in _readings(found, options, source.inputs):
                if not options.wants_labels:
                    raw.y = raw.y_test = None
                for preparation in _preparations(raw, options, source.shape):
                    data = prepare(raw, source.options, location, name, preparation, True)
                    if data.source.fingerprint == source.fingerprint:
                        return data
    return None


def _readings(found: Raw | Table, options: ReadOptions, inputs: int) -> Iterator[Raw]:
    if isinstance(found, Raw):
        yield found if found.names is None else _by_folders(found, found.names.tolist())
        return
    from fieldlab.data.tables.sheet import Sheet

    sheet = Sheet(found, replace(options, sample_axis="auto"), None)
    filled = [name for name, cells in sheet.cells.items() if not cells.is_empty]
    numeric = [n for n in filled if sheet.cells[n].readings and not INDEX_NAME.fullmatch(n)]
    for columns, label in product((numeric, numeric[1:]), (None, *filled)):
        used = [name for name in columns if name != label]
        if len(used) == inputs and not (
            label and len(sheet.cells[label].words()[0]) > MOST_CLASSES
        ):
            yield known.from_table(sheet.raw([Column(name) for name in used], label, None))


def _by_folders(raw: Raw, names: list[str]) -> Raw:
    """Take the top folders for the classes, unless they are just train and test."""
    folders = [name.split("/")[:-1] for name in names]
    while all(folders) and len({parts[0] for parts in folders}) == 1:
        folders = [parts[1:] for parts in folders]

    def under(pattern: str) -> list[bool]:
        return [bool(parts and re.fullmatch(pattern, parts[0], re.I)) for parts in folders]

    tests = under("test(ing)?")
    test = np.array(tests if any(tests) else under("val(id(ation)?)?"))
    split = any(under("train(ing)?")) and test.any()
    if split:
        folders = [parts[1:] for parts in folders]
    y = np.array([parts[0] if parts else "(no folder)" for parts in folders])
    labels = y if any(folders) else classes_by_first_word(names)
    if not split:
        return replace(raw, y=labels)
    raw = replace(raw, x=raw.x[~test], x_test=raw.x[test])
    return raw if labels is None else replace(raw, y=labels[~test], y_test=labels[test])


def _preparations(raw: Raw, options: ReadOptions, shape: tuple[int, ...]) -> Iterator[Preparation]:
    """Yield the recipes that format 1 may have used. Its scales came from the test samples too."""
    x = raw.x if raw.x_test is None else np.concatenate([raw.x, raw.x_test])
    low, high = (0.0, float(raw.full_scale)) if raw.full_scale else value_range(x)
    by_columns = options.orientation == "columns"
    if options.orientation == "auto":
        by_columns = raw.column_major
    columns = (replace(c, fill=float(np.median(x[:, i]))) for i, c in enumerate(raw.columns))
    together = Preparation(
        shape,
        (low,),
        (high,),
        invert=options.invert,
        flat=x.ndim == 2,
        column_major=by_columns and len(shape) > 1,
        columns=tuple(columns),
        **raw.recipe,
    )
    for channels_first in (False, True) if len(shape) == 3 else (False,):
        yield (candidate := replace(together, channels_first=channels_first))
        yield with_column_ranges(candidate, arranged(candidate, x, raw))
