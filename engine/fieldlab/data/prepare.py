"""From a reader's values to a `Dataset`: check, shape, scale, label and split."""

import math
import re
import zlib
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array, Ints, Mask, Rows, Samples, as_floats, sample_indices
from fieldlab.core.errors import FieldlabError
from fieldlab.data.dataset import Dataset
from fieldlab.data.readers.raw import Raw, image_shape
from fieldlab.data.source import MOST_INPUTS, MOST_SAMPLES, DataSource, ReadOptions

MOST_CLASSES = 1000


def prepare(raw: Raw, options: ReadOptions, location: str, name: str) -> Dataset:
    parts = [_checked(x, name) for x in (raw.x, raw.x_test) if x is not None]
    if parts[0].shape[1:] != parts[-1].shape[1:]:
        raise FieldlabError(
            f"The training samples of {name} are {_spelt(parts[0].shape[1:])} and its test "
            f"samples {_spelt(parts[-1].shape[1:])}: they must be alike."
        )
    notes = list(raw.notes)
    if options.scale == "columns" or (
        options.scale == "auto" and _has_mixed_units(parts[0], raw, options)
    ):
        parts = _each_column_scaled(parts)
        raw = replace(raw, full_scale=None, shape=raw.shape or parts[0].shape[1:])
        notes.append("Each column is scaled on its own to run from 0 to 1 (see --scale).")
    low, high = value_range(*parts) if raw.full_scale is None else (0.0, raw.full_scale)
    if (low, high) not in ((0, 1), (0, 255)):
        notes.append(f"Values from {low:g} to {high:g} are scaled to run from 0 to 1.")
    images = [_shaped(scaled(x, low, high), raw, options) for x in parts]
    shape = images[0].shape[1:]
    rows = [np.ascontiguousarray(x.reshape(len(x), -1)) for x in images]
    if options.invert:
        rows = [(255 if x.dtype == np.uint8 else 1) - x for x in rows]

    if len(shape) == 2 and not options.invert and _on_light_ground(images[0]):
        notes.append(
            "These look like dark marks on a light ground; light on dark trains better (see "
            "--invert)."
        )

    labels, classes = _encode_labels([raw.y, raw.y_test][: len(rows)], rows, name, notes)
    train, *given = (Samples(x, y) for x, y in zip(rows, labels, strict=True))
    train, test = _split(train, given[0] if given else None, classes, options, name)
    source = DataSource(location, name, options, shape, _fingerprint(train, test))
    return Dataset(source, train, test, classes, tuple(notes), tuple(raw.skipped))


def value_range(*parts: Array) -> tuple[float, float]:
    """The values that become 0 and 1: a usual range if the data fills most of one, else its own."""
    low, high = min(float(x.min()) for x in parts), max(float(x.max()) for x in parts)
    if low >= 0 and high <= 1:
        return 0.0, 1.0
    if -1 <= low < -0.5 and 0.5 < high <= 1:
        return -1.0, 1.0
    if low >= 0 and 127 < high <= 255:
        return 0.0, 255.0
    return (low, high) if low < high else (min(low, 0.0), max(high, 1.0))


def scaled(x: Array, low: float, high: float) -> Rows:
    if (low, high) == (0, 255) and np.array_equal(whole := x.astype(np.uint8, copy=False), x):
        return whole
    rows = np.empty(x.shape, np.float32)
    for start in range(0, len(x), 4096):  # in float64, so that no range overflows or loses digits
        part = x[start : start + 4096].astype(np.float64)
        rows[start : start + 4096] = (part / 2 - low / 2) / (high / 2 - low / 2)
    return rows


def _has_mixed_units(x: Array, raw: Raw, options: ReadOptions) -> bool:
    """Such as ages beside incomes: scaled together, most columns would be flat."""
    if x.ndim > 2 or raw.shape or options.shape or x.dtype == np.uint8 or value_range(x) == (0, 1):
        return False
    lows, highs = x.min(axis=0) / 2, x.max(axis=0) / 2
    spans = (highs - lows)[highs > lows]
    return bool(
        len(spans)
        and np.percentile(spans, 25) < (highs.max() - lows.min()) / 20
        and np.median(spans) < (highs.max() - lows.min()) / 5
    )


def _each_column_scaled(parts: list[Array]) -> list[Array]:
    lows = np.min([x.min(axis=0) for x in parts], axis=0).astype(np.float64) / 2
    spans = np.max([x.max(axis=0) for x in parts], axis=0).astype(np.float64) / 2 - lows
    return [
        ((x / 2.0 - lows) / np.where(spans > 0, spans, 1)).clip(0, 1).astype(np.float32)
        for x in parts
    ]


def _spelt(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def _checked(x: Array, name: str) -> Array:
    if x.dtype.kind not in "biuf":
        raise FieldlabError(f"{name} holds {x.dtype.name} values; samples must be real numbers.")
    if not 2 <= x.ndim <= 4 or not x.size:
        raise FieldlabError(
            f"{name} holds an array of shape {x.shape}. Samples must be the rows of a table, or a "
            "stack of images."
        )
    if x[0].size > MOST_INPUTS or len(x) > MOST_SAMPLES:
        raise FieldlabError(
            f"{name} has {len(x):,} samples of {x[0].size:,} values; the limits are "
            f"{MOST_SAMPLES:,} and {MOST_INPUTS:,}."
        )
    if x.dtype.kind == "f" and not (math.isfinite(x.min()) and math.isfinite(x.max())):
        bad = np.flatnonzero(~np.isfinite(x).reshape(len(x), -1).all(axis=1))
        raise FieldlabError(
            f"{name} has NaN or infinite values in {len(bad):,} of its samples, first in number "
            f"{bad[0] + 1}. Remove those samples or fill the values in."
        )
    return x


def _shaped(x: Rows, raw: Raw, options: ReadOptions) -> Rows:
    """Upright images, channels last; or flat rows if they are no images."""
    if x.ndim == 4 and x.shape[-1] not in (1, 3, 4) and x.shape[1] in (1, 3):
        x = np.moveaxis(x, 1, -1)
    if x.ndim == 4:
        if x.shape[-1] not in (1, 3, 4):
            raise FieldlabError(f"Images need 1, 3 or 4 channels; these are {_spelt(x.shape[1:])}.")
        x = x[..., 0] if x.shape[-1] == 1 else x[..., :3]
    values, flat = x[0].size, x.ndim == 2
    shape = options.shape or raw.shape or (image_shape(values) if flat else None) or x.shape[1:]
    shape = shape[:2] if shape[2:] == (1,) else shape
    if math.prod(shape) != values:
        raise FieldlabError(
            f"The shape {_spelt(shape)} has {math.prod(shape)} values, and a sample has {values}."
        )
    by_columns = (
        raw.column_major if options.orientation == "auto" else options.orientation == "columns"
    )
    if len(shape) == 1 or not flat:
        x = x.reshape(len(x), *shape)
        return x.swapaxes(1, 2) if by_columns and len(shape) > 1 else x
    height, width, *channels = shape
    plane = (width, height) if by_columns else (height, width)
    if channels and _is_planar(x):
        x = np.moveaxis(x.reshape(len(x), 3, *plane), 1, -1)
    else:
        x = x.reshape(len(x), *plane, *channels)
    return x.swapaxes(1, 2) if by_columns else x


def _on_light_ground(images: Rows) -> bool:
    some = as_floats(images[:: max(1, len(images) // 100)])
    return bool(np.percentile(some[:, [0, -1]], 5) > 0.9 and some.min() < 0.5)


def _is_planar(x: Rows) -> bool:
    """Whether rows hold all red, then green, then blue, as in CIFAR. The channels of one pixel
    are more alike than different pixels are."""
    some = x[:200].astype(np.float32)
    return bool(
        some.reshape(len(some), 3, -1).var(1).mean() < some.reshape(len(some), -1, 3).var(2).mean()
    )


def _encode_labels(
    given: list[Array | None], rows: list[Rows], name: str, notes: list[str]
) -> tuple[list[Ints | None], tuple[str, ...]]:
    labels = [np.ravel(y) for y in given if y is not None]
    none: list[Ints | None] = [None] * len(rows)
    if len(labels) < len(rows):
        if labels:
            notes.append("Only one part of the split has labels, so none are used.")
        return none, ()
    for y, x in zip(labels, rows, strict=True):
        if len(y) != len(x):
            raise FieldlabError(f"{name} has {len(x):,} samples and {len(y):,} labels for them.")
    values, codes = np.unique(np.concatenate(labels), return_inverse=True)
    if values.dtype.kind == "f" and not np.isfinite(values).all():
        raise FieldlabError(f"{name} has NaN among its labels.")
    if len(values) > MOST_CLASSES:
        notes.append(f"The labels take {len(values):,} values, too many for classes: not used.")
        return none, ()
    names = [
        f"{v:g}" if values.dtype.kind == "f" else str(v)
        for v in values.astype(str if values.dtype.kind == "S" else values.dtype)
    ]
    order = (
        sorted(range(len(names)), key=lambda i: natural(names[i]))
        if values.dtype.kind in "USO"
        else range(len(names))
    )
    codes = np.argsort(order)[codes]
    return list(np.split(codes, [len(rows[0])])[: len(rows)]), tuple(names[i] for i in order)


def natural(text: str) -> list[object]:
    """A key that sorts 2 before 10."""
    return [
        int(part) if i % 2 else part.lower()
        for i, part in enumerate(re.split(r"([0-9]{1,18})", text))
    ]


def _split(
    train: Samples, test: Samples | None, classes: tuple[str, ...], options: ReadOptions, name: str
) -> tuple[Samples, Samples]:
    if options.per_class and not classes:
        raise FieldlabError(f"{name} has no labels, so it cannot be sampled per class.")
    if test is None:
        held = _held_out(train, options)
        train, test = train[~held], train[held]
    if options.per_class:
        train = _per_class(train, options.per_class[0], classes, "training")
        test = _per_class(test, options.per_class[1], classes, "testing")
    return train.subset(options.samples or len(train)), test


def _held_out(samples: Samples, options: ReadOptions) -> Mask:
    """The same share of each class, by a hash of the pixels: so equal images stay on one side,
    and the order of a file's rows does not matter."""
    hashes = np.fromiter(map(zlib.crc32, samples.rows), np.int64, len(samples))
    labels = np.zeros(len(samples), np.intp) if samples.labels is None else samples.labels
    chosen = []
    for label in np.unique(labels):
        own = np.sort(hashes[labels == label])
        count = options.per_class[1] if options.per_class else round(len(own) * options.test_share)
        # Twins would tip a class past its count, so images without one go first.
        values, copies = np.unique(own, return_counts=True)
        order = (
            np.argsort(copies > 1, kind="stable") if options.per_class else np.arange(len(values))
        )
        enough = int(np.searchsorted(np.cumsum(copies[order]), count)) + 1 if count else 0
        chosen.append(values[order][: min(enough, len(values) - 1)])
    held = np.isin(hashes, np.concatenate(chosen))
    return held & (not held.all())


def _per_class(samples: Samples, count: int, classes: tuple[str, ...], purpose: str) -> Samples:
    chosen = []
    for label, name in enumerate(classes):
        own = np.flatnonzero(samples.labels == label)
        if len(own) < count:
            raise FieldlabError(
                f"Class {name} has {len(own)} samples for {purpose}, fewer than the {count} asked "
                "for."
            )
        chosen.append(own[sample_indices(len(own), count)])
    return samples[np.sort(np.concatenate(chosen))]


def _fingerprint(*parts: Samples) -> str:
    crc = 0
    for part in parts:
        crc = zlib.crc32(part.rows.ravel().data, crc)
        if part.labels is not None:
            crc = zlib.crc32(part.labels.astype("<i4").tobytes(), crc)
    return f"{len(parts[0])}-{len(parts[1])}-{crc:08x}"
