"""The guesses behind a `Preparation`. Each is made here, once, from the training samples."""

import math
import re
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import name_key, spelt
from fieldlab.data.preparation import Column, Preparation
from fieldlab.data.readers.raw import Raw, image_shape
from fieldlab.data.source import MOST_INPUTS, ReadOptions

FEW_COLUMNS = 25  # fewer are never pixels or a spectrum
MOST_VALUES_FOR_MEDIAN = 2_000_000
MISSING_CODES = [sign * (10.0**digits - 1) for digits in range(2, 8) for sign in (1, -1)]
FAR_FOR_A_CODE = 3  # in spans of the column's other values
LEAST_ROWS_TO_JUDGE = 20


def fit_preparation(x: Array, raw: Raw, options: ReadOptions, in_code: bool) -> Preparation:
    """From `x`, the training part of `raw`. Arrays passed `in_code` keep their order."""
    columns = _columns(x, raw, options, in_code)
    inputs = sum(len(column.categories) or 1 for column in columns) or x[0].size
    if inputs > max(MOST_INPUTS, x[0].size):  # the categories have made it so
        raise FieldlabError(f"A sample has {inputs:,} values; the limit is {MOST_INPUTS:,}.")
    found = Preparation((inputs,), columns=columns, named=raw.named)
    values = found.encoded(x, raw) if columns else x
    apart = _scales_apart(values, raw, options)
    shape, channels_first = _shape(values, raw, options, in_code, apart)
    if math.prod(shape) != inputs:
        raise FieldlabError(
            f"The shape {spelt(shape)} has {math.prod(shape)} values, and a sample has {inputs}."
        )
    by_columns = options.orientation == "columns"
    if options.orientation == "auto":
        by_columns = raw.column_major
    if by_columns and x.ndim > 2 and not options.shape:
        shape = (*shape[:2][::-1], *shape[2:])
    found = replace(
        found,
        shape=shape,
        invert=options.invert,
        flat=x.ndim == 2,
        column_major=by_columns and len(shape) > 1,
        channels_first=channels_first,
        patch=raw.patch,
        whitened=raw.whitened,
        crop=raw.crop,
        fit=raw.fit,
        label=raw.label,
        decimal=raw.decimal,
    )
    if options.scale == "none":
        return replace(found, as_they_are=True)
    if apart:
        return with_column_ranges(found, found.arranged(values, raw))
    low, high = (0.0, float(raw.full_scale)) if raw.full_scale else value_range(values)
    return replace(found, low=(low,), high=(high,))


def with_column_ranges(preparation: Preparation, rows: Array) -> Preparation:
    low = rows.min(axis=0).astype(np.float64)
    high = rows.max(axis=0).astype(np.float64)
    high = np.where(high > low, high, low + np.maximum(np.abs(low), 1))  # a constant becomes 0
    return replace(preparation, low=tuple(low.tolist()), high=tuple(high.tolist()))


def value_range(x: Array) -> tuple[float, float]:
    """The values that become 0 and 1: a usual range if the data fills most of one, else its own."""
    low = float(x.min())
    high = float(x.max())
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    if -1 <= low < -0.5 and 0.5 < high <= 1:
        return -1.0, 1.0
    if low >= 0 and 127 < high <= 255:
        return 0.0, 255.0
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


def _columns(x: Array, raw: Raw, options: ReadOptions, in_code: bool) -> tuple[Column, ...]:
    some = x[:: 1 + x.size // MOST_VALUES_FOR_MEDIAN].T.astype(np.float64, order="C")
    used = {name_key(name) for name in (options.use or "").split(",")}
    columns = []
    for i, (name, words) in enumerate(raw.columns.items()):
        values = some[i][~np.isnan(some[i])]
        if words is not None or not len(values):
            values = x[:, i][~np.isnan(x[:, i])]
        if words:
            seen = np.unique(values).astype(np.intp).tolist() or [0]
            columns.append(Column(name, categories=tuple(words[code] for code in seen)))
        else:
            as_given = in_code or options.scale == "none" or name_key(name) in used
            codes = () if as_given or x.dtype == np.uint8 else _missing_codes(x[:, i], values)
            values = values[~np.isin(values, codes)]
            columns.append(
                Column(name, float(np.median(values)) if len(values) else 0.0, (), codes)
            )
    return tuple(columns)


def _missing_codes(column: Array, some: Array) -> tuple[float, ...]:
    """Numbers such as −999, where they lie far from all of the others. `some` are of the column."""
    if not np.any(np.abs(column) >= MISSING_CODES[0]):  # as in most columns
        return ()
    rest = some[~np.isin(some, MISSING_CODES)]
    if len(rest) < LEAST_ROWS_TO_JUDGE or not (span := np.ptp(rest)):
        return ()
    low = rest.min() - FAR_FOR_A_CODE * span
    high = rest.max() + FAR_FOR_A_CODE * span
    far = column[(column < low) | (column > high)]
    return tuple(np.intersect1d(far, MISSING_CODES).tolist())


def _scales_apart(x: Array, raw: Raw, options: ReadOptions) -> bool:
    """Ages beside incomes are scaled apart, or most columns would be flat. Pixels are not."""
    if options.scale != "auto":
        return options.scale == "columns"
    if x.ndim > 2 or raw.shape or raw.full_scale or len(options.shape or ()) > 1:
        return False
    if any(raw.columns.values()):
        return True
    if raw.named:
        stems = {re.sub(r"[\d.,]", "", name) for name in raw.columns}
        if len(stems) > 1 or x.shape[1] < FEW_COLUMNS:
            return True
    if value_range(x) == (0, 1) or _is_spectrum(raw):
        return False
    if x.shape[1] < FEW_COLUMNS:
        return True
    lows = x.min(axis=0) / 2
    highs = x.max(axis=0) / 2
    spans = (highs - lows)[highs > lows] / max(highs.max() - lows.min(), 1e-300)
    if not len(spans):
        return False
    if image_shape(x.shape[1]):  # a picture's corners may hardly vary
        return bool(np.percentile(spans, 25) < 1 / 20 and np.median(spans) < 1 / 5)
    return bool(np.percentile(spans, 10) < 1 / 20)


def _is_spectrum(raw: Raw) -> bool:
    """Whether the header is a scale, such as wavelengths, that does not merely count."""
    names = list(raw.columns)
    is_scale = raw.named and all(re.fullmatch(r"-?[\d.,]+", name) for name in names)
    return is_scale and names[:2] not in (["0", "1"], ["1", "2"])


def _shape(
    x: Array, raw: Raw, options: ReadOptions, in_code: bool, apart: bool
) -> tuple[tuple[int, ...], bool]:
    """One sample's shape, and whether its channels are stored one after another."""
    stored = x.shape[1:]
    first = options.channels == "first"
    if x.ndim == 4:
        if options.channels == "auto" and not raw.pictures:
            first = stored[0] < stored[2] and stored[2] not in (3, 4)
            if first and in_code and not options.shape:
                return (stored[0] * stored[1], stored[2]), False  # drawn one below another
        stored = (*stored[1:], stored[0]) if first else stored
    guessed = None
    if x.ndim == 2 and not (apart or _is_spectrum(raw) or any(raw.columns.values())):
        guessed = image_shape(x.shape[1])
    if guessed and guessed[2:] and options.channels == "auto" and (in_code or x.min() < 0):
        guessed = None  # 300 or 768 features are more often no colour picture
    shape = options.shape or raw.shape or guessed or stored
    if shape[2:] == (1,):
        shape = shape[:2]
    if x.ndim == 2 and shape[2:] and options.channels == "auto" and x.shape[1] % shape[2] == 0:
        first = not in_code and _is_planar(x, shape[2])
    return shape, first and len(shape) == 3


def _is_planar(x: Array, channels: int) -> bool:
    """Whether rows hold all red, then green, then blue, as in CIFAR. The channels of one pixel
    are more alike than different pixels are."""
    some = x[:200].astype(np.float64)
    some /= np.abs(some).max() or 1
    apart = some.reshape(len(some), channels, -1).var(axis=1).mean()
    together = some.reshape(len(some), -1, channels).var(axis=2).mean()
    return bool(apart < together)
