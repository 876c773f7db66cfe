"""Works out a `Preparation`. Each guess is made here, once, from the training samples."""

import math
import re
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array, Rows, as_floats
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import name_key, spelt
from fieldlab.data.pixels import is_planar, picture_shape
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import MOST_INPUTS, ReadOptions
from fieldlab.data.transforming import arranged, encoded

FEW_COLUMNS = 25  # fewer are never a spectrum
MOST_VALUES_FOR_MEDIAN = 2_000_000
NINES = [sign * (10.0**digits - 1) for digits in range(2, 8) for sign in (1, -1)]
FAR_FOR_A_CODE = 3  # in spans of the column's other values
LEAST_ROWS_TO_JUDGE = 20


def fit_preparation(x: Array, raw: Raw, options: ReadOptions, in_code: bool) -> Preparation:
    """Fit to `x`, the training part of `raw`. Arrays passed `in_code` keep their order."""
    columns = _columns(x, raw, options, in_code)
    inputs = sum(len(column.categories) or 1 for column in columns) or x[0].size
    if inputs > max(MOST_INPUTS, x[0].size):  # the categories have made it so
        raise FieldlabError(f"A sample has {inputs:,} values; the limit is {MOST_INPUTS:,}.")
    values = encoded(columns, x, raw) if columns else x
    shape, channels_first = _shape(values, raw, options, in_code)
    if math.prod(shape) != inputs:
        raise FieldlabError(
            f"The shape {spelt(shape)} has {math.prod(shape)} values, and a sample has {inputs}."
        )
    by_columns = (
        raw.column_major if options.orientation == "auto" else options.orientation == "columns"
    )
    if by_columns and x.ndim > 2 and not options.shape:
        shape = (*shape[:2][::-1], *shape[2:])
    found = Preparation(
        shape,
        invert=options.invert,
        flat=x.ndim == 2,
        column_major=by_columns and len(shape) > 1,
        channels_first=channels_first,
        columns=columns,
        **raw.recipe,
    )
    if options.scale == "none":
        return replace(found, as_they_are=True)
    if options.scale == "columns" or (options.scale == "auto" and _has_mixed_units(values, found)):
        return with_column_ranges(found, arranged(found, values, raw))
    low, high = (0.0, float(raw.full_scale)) if raw.full_scale else value_range(values)
    return replace(found, low=(low,), high=(high,))


def with_column_ranges(preparation: Preparation, rows: Array) -> Preparation:
    low = rows.min(axis=0).astype(np.float64)
    high = rows.max(axis=0).astype(np.float64)
    high = np.where(high > low, high, low + np.maximum(np.abs(low), 1))  # a constant becomes 0
    return replace(preparation, low=tuple(low.tolist()), high=tuple(high.tolist()))


def value_range(x: Array) -> tuple[float, float]:
    """Return the values that become 0 and 1: a usual range if the data fills most of one, and
    otherwise its own."""
    low = float(x.min())
    high = float(x.max())
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    if -1 <= low < -0.5 and 0.5 < high <= 1:
        return -1.0, 1.0
    if low >= 0 and 127 < high <= 255:
        return 0.0, 255.0
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


def ground_of(rows: Rows, shape: tuple[int, ...]) -> str:
    """Return "dark" or "light" for grey pictures of marks on a plain ground, and otherwise ""."""
    if len(shape) != 2:
        return ""
    some = as_floats(rows[:: max(1, len(rows) // 100)]).reshape(-1, *shape)
    low, high = np.percentile(some[:, [0, -1]], (5, 95))
    if low > 0.7 and some.min() < 0.5:
        return "light"
    return "dark" if high < 0.3 and some.max() > 0.5 else ""


def _columns(x: Array, raw: Raw, options: ReadOptions, in_code: bool) -> tuple[Column, ...]:
    """Return a table's columns, each with its categories or with what fills an empty cell."""
    used = {name_key(name) for name in (options.use or "").split(",")}
    has_codes = not in_code and options.scale != "none" and x.dtype != np.uint8
    some = x[:: 1 + x.size // MOST_VALUES_FOR_MEDIAN].T.copy() if raw.columns else x
    columns = []
    for i, column in enumerate(raw.columns):
        values = some[i][~np.isnan(some[i])]
        if column.categories or not len(values):
            values = x[:, i][~np.isnan(x[:, i])]
        if column.categories:
            seen = np.unique(values).astype(np.intp).tolist() or [0]
            columns.append(replace(column, categories=tuple(column.categories[c] for c in seen)))
            continue
        is_as_typed = name_key(column.name) in used
        codes: tuple[float, ...] = ()
        if options.missing not in (None, "none") and not is_as_typed:
            codes = (float(options.missing or 0),)
        if has_codes and options.missing != "none" and not is_as_typed:
            codes += _far_codes(column.name, x[:, i], values, codes)
        values = values[~np.isin(values, codes)] if codes else values
        fill = float(np.median(values.astype(np.float64))) if len(values) else 0.0
        columns.append(replace(column, fill=fill, missing=codes))
    return tuple(columns)


def _far_codes(
    name: str, column: Array, some: Array, stated: tuple[float, ...]
) -> tuple[float, ...]:
    """Return numbers such as −999 that lie far from the others. `some` are of the column.

    Any other negative whole number that comes often and lies as far off is a question.
    """
    least = some.min(initial=0)
    is_doubtful = least < 0 and least % 1 == 0 and np.count_nonzero(some == least) >= 3
    if not (is_doubtful or np.any(np.abs(column) >= NINES[0])):  # as in most columns
        return ()
    suspects = [*NINES, *([least] if is_doubtful else [])]
    rest = some[~np.isin(some, [*suspects, *stated])]
    if len(rest) < LEAST_ROWS_TO_JUDGE or not (reach := FAR_FOR_A_CODE * np.ptp(rest)):
        return ()
    is_far = (column < rest.min() - reach) | (column > rest.max() + reach)
    far = np.intersect1d(column[is_far], suspects)
    if not (stated or np.isin(far, NINES).all()):
        problem = f"In column {name}, does {least:.0f} stand for an empty cell? It lies far off."
        raise Ambiguous(problem, "missing", [f"{least:.0f}", "none"])
    return tuple(np.setdiff1d(np.intersect1d(far, NINES), stated).tolist())


def _has_mixed_units(x: Array, found: Preparation) -> bool:
    """Return whether the columns need scales of their own, as ages beside incomes do."""
    if len(found.shape) > 1 or not found.flat:
        return False
    stems = {re.sub(r"[\d.,]", "", column.name) for column in found.columns}
    has_own_names = found.named and (len(stems) > 1 or x.shape[1] < FEW_COLUMNS)
    if has_own_names or any(column.categories for column in found.columns):
        return True
    if value_range(x) == (0, 1) or _is_spectrum(found.columns if found.named else ()):
        return False
    lows = x.min(axis=0) / 2
    highs = x.max(axis=0) / 2
    spans = (highs - lows)[highs > lows] / max(highs.max() - lows.min(), 1e-300)
    return x.shape[1] < FEW_COLUMNS or bool(len(spans) and np.percentile(spans, 10) < 1 / 20)


def _is_spectrum(columns: tuple[Column, ...]) -> bool:
    """Return whether the header is a scale, such as wavelengths, that does not merely count."""
    names = [column.name for column in columns]
    is_scale = bool(names) and all(re.fullmatch(r"-?[\d.,]+", name) for name in names)
    return is_scale and names[:2] not in (["0", "1"], ["1", "2"])


def _shape(x: Array, raw: Raw, options: ReadOptions, in_code: bool) -> tuple[tuple[int, ...], bool]:
    """Return one sample's shape, and whether its channels are stored one after another."""
    stored = x.shape[1:]
    first = options.channels == "first"
    if x.ndim == 4:
        if options.channels == "auto" and not raw.pictures:
            first = stored[0] < stored[2] and stored[2] not in (3, 4)
            if first and in_code and not options.shape:
                return (stored[0] * stored[1], stored[2]), False  # drawn one below another
        stored = (*stored[1:], stored[0]) if first else stored
    shape = options.shape or raw.shape
    if shape is None and x.ndim == 2 and not any(column.categories for column in raw.columns):
        shape = picture_shape(x, [column.name for column in raw.columns])
        if shape and shape[2:] and in_code and options.channels == "auto":
            shape = None  # it could not be shown without reordering its values
    shape = shape or stored
    if shape[2:] == (1,):
        shape = shape[:2]
    if x.ndim == 2 and shape[2:] and options.channels == "auto" and x.shape[1] % shape[2] == 0:
        first = not in_code and is_planar(x, shape[2])
    return shape, first and len(shape) == 3
