"""Applies a `Preparation`. Each sample's inputs depend on that sample and the recipe alone."""

import numpy as np

from fieldlab.core.arrays import Array, Doubles, Rows
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted, listed, spelt
from fieldlab.data.preparation import Column, Preparation, indices_in
from fieldlab.data.readers.raw import Raw

ROWS_AT_ONCE = 4096


def transform(recipe: Preparation, x: Array, raw: Raw) -> Rows:
    """Return the network's inputs for `x`, which holds some of `raw`'s samples."""
    if not len(x):
        return np.zeros((0, recipe.inputs), np.float32)
    if recipe.columns and x.ndim == 2:
        x = encoded(recipe.columns, x, raw)
    x = arranged(recipe, x, raw)
    if raw.pictures and raw.full_scale and len(recipe.low) == 1 and not recipe.as_they_are:
        rows = _scaled(x, 0.0, raw.full_scale)  # a picture file says what its white is
    else:
        rows = _scaled(x, np.squeeze(recipe.low), np.squeeze(recipe.high))
    return inverted(rows) if recipe.invert else rows


def inverted(rows: Rows) -> Rows:
    return (255 if rows.dtype == np.uint8 else 1) - rows


def empty_cells(columns: tuple[Column, ...], x: Array) -> Array:
    """Return where a table has NaN, or a code that stands for an empty cell."""
    is_empty = np.isnan(x)
    for place, column in enumerate(columns):
        if column.missing:
            is_empty[:, place] |= np.isin(x[:, place], column.missing)
    return np.asarray(is_empty)


def encoded(columns: tuple[Column, ...], x: Array, raw: Raw) -> Array:
    """Return a table with its empty cells filled, and an input of 0 or 1 for each category."""
    if x.shape[1] != len(columns):
        raise FieldlabError(
            f"These samples have {counted(x.shape[1], 'value')}, and the run takes "
            f"{len(columns):,}: {listed([column.name for column in columns])}."
        )
    if (is_empty := empty_cells(columns, x)).any():
        x = np.where(is_empty, [-1.0 if c.categories else c.fill for c in columns], x)
    if not any(column.categories for column in columns):
        return x
    parts = []
    # An array has no words of its own, and gives each category by its index.
    for column, own, values in zip(columns, raw.columns or columns, x.T, strict=True):
        if column.categories:
            index = np.append(indices_in(column.categories, own.categories), -1)
            found = index[np.clip(values.astype(np.intp), -1, len(index) - 1)]
            parts.append(found[:, None] == np.arange(len(column.categories)))
        else:
            parts.append(values[:, None])
    return np.hstack(parts, dtype=np.float64)


def arranged(recipe: Preparation, x: Array, raw: Raw) -> Array:
    """Return one sample a row, upright and with each pixel's channels together."""
    flat = x.ndim == 2
    by_columns = recipe.column_major if flat == recipe.flat else raw.column_major
    plane = recipe.shape[:2][::-1] if by_columns else recipe.shape[:2]
    channels = recipe.shape[2:]
    if channels == (3,) and x.shape[1:] == (*plane, 4):
        x = x[..., :3]  # opacity
    stored = tuple(size for size in x.shape[1:] if size > 1)
    last = tuple(size for size in (*plane, *channels) if size > 1)
    first = tuple(size for size in (*channels, *plane) if size > 1)
    reshapes = flat or len(recipe.shape) == 1 or len(stored) != len(last) or stored != last[::-1]
    if x[0].size != recipe.inputs or not (reshapes or stored in (last, first)):
        raise FieldlabError(
            f"These samples are {spelt(x.shape[1:])}, and the run takes {spelt(recipe.shape)}."
        )
    undecided = first == last or stored not in (first, last)
    if channels and not raw.pictures and (recipe.channels_first if undecided else stored == first):
        x = np.moveaxis(x.reshape(len(x), *channels, *plane), 1, -1)
    else:
        x = x.reshape(len(x), *plane, *channels)
    if by_columns and len(plane) == 2:
        x = x.swapaxes(1, 2)
    return np.ascontiguousarray(x.reshape(len(x), -1))


def _scaled(x: Array, low: float | Doubles, high: float | Doubles) -> Rows:
    """Scale so that `low` is 0 and `high` is 1. Bytes stay bytes."""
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
