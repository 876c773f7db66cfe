"""From a reader's values to a `Dataset`: check, label, split, and apply the preparation."""

import math
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array, Ints, Rows, Samples
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted, listed, natural, spelt
from fieldlab.data.dataset import Dataset
from fieldlab.data.fitting import fit_preparation
from fieldlab.data.preparation import Preparation, ground_of, indices_in
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import MOST_INPUTS, MOST_SAMPLES, DataSource, ReadOptions
from fieldlab.data.splitting import as_many_as_asked, fingerprint, held_out

MOST_CLASSES = 1000


def prepare(
    raw: Raw,
    options: ReadOptions,
    location: str,
    name: str,
    known: Preparation | None = None,
    splits_prepared: bool = False,
) -> Dataset:
    """With `known`, that preparation is applied, and none is fitted."""
    check_samples(raw, name, known)
    notes = list(raw.notes)
    parts, classes = _labelled(raw, name, notes, known)
    if options.per_class and not classes:
        raise FieldlabError(f"{name} has no labels, so it cannot be sampled per class.")
    # Where the format gives the scale, nothing is learnt from the values, and the split can wait
    # for the prepared rows. Otherwise it comes first, to keep the test samples out of the fit.
    if len(parts) == 1 and not (splits_prepared or (raw.full_scale and options.scale != "columns")):
        parts = _split(parts[0], options)
    preparation = known or fit_preparation(parts[0].rows, raw, options, in_code=not location)
    preparation = replace(preparation, classes=preparation.classes or classes)
    parts = [replace(part, rows=_rows(part.rows, raw, preparation)) for part in parts]
    if len(parts) == 1:
        parts = _split(parts[0], options)
    if (known is None or splits_prepared) and not preparation.as_they_are:
        preparation = replace(preparation, ground=ground_of(parts[0].rows, preparation.shape))
    notes += gap_notes(raw, preparation) + _notes(preparation)
    train, test = as_many_as_asked(parts[0], parts[1], classes, options)
    source = DataSource(
        location, name, options, preparation.shape, fingerprint(train, test), preparation
    )
    applicable = _applicable_options(raw, preparation)
    return Dataset(source, train, test, classes, tuple(notes), tuple(raw.skipped), applicable)


def _rows(x: Array, raw: Raw, preparation: Preparation) -> Rows:
    if not len(x):
        return np.zeros((0, preparation.inputs), np.float32)
    return preparation.rows(x, raw)


def _split(samples: Samples, options: ReadOptions) -> list[Samples]:
    held = held_out(samples.rows, samples.labels, options)
    return [samples[~held], samples[held]]


def check_samples(raw: Raw, name: str, known: Preparation | None = None) -> None:
    most_inputs = max(MOST_INPUTS, known.inputs if known else 0)
    for x in (raw.x, raw.x_test):
        if x is None:
            continue
        if x.dtype.kind not in "biuf":
            raise FieldlabError(
                f"{name} holds {x.dtype.name} values; samples must be real numbers."
            )
        if not 2 <= x.ndim <= 4 or not x.size:
            raise FieldlabError(
                f"{name} holds an array of shape {x.shape}. Samples must be the rows of a table, "
                "or a stack of images."
            )
        if x[0].size > most_inputs or len(x) > MOST_SAMPLES:
            raise FieldlabError(
                f"{name} has {len(x):,} samples of {x[0].size:,} values; the limits are "
                f"{MOST_SAMPLES:,} and {MOST_INPUTS:,}."
            )
        if x.shape[1:] != raw.x.shape[1:]:
            raise FieldlabError(
                f"The training samples of {name} are {spelt(raw.x.shape[1:])} and its test "
                f"samples {spelt(x.shape[1:])}: they must be alike."
            )
        if x.dtype.kind == "f" and not (math.isfinite(x.min()) and math.isfinite(x.max())):
            fills_gaps = bool(raw.columns or (known and known.columns))
            _refuse_bad_values(np.isinf(x) if fills_gaps else ~np.isfinite(x), name)


def _refuse_bad_values(is_bad: Array, name: str) -> None:
    bad = np.flatnonzero(is_bad.reshape(len(is_bad), -1).any(axis=1))
    if len(bad):
        raise FieldlabError(
            f"{name} has NaN or infinite values in {len(bad):,} of its samples, first in number "
            f"{bad[0] + 1}. Remove those samples or fill the values in."
        )


def class_codes(labels: Array) -> tuple[tuple[str, ...], Ints]:
    """The classes in order, and each sample's index into them; −1 if it has no label."""
    values, codes = np.unique(labels, return_inverse=True)
    if values.dtype.kind == "f":
        names = [f"{value:.15g}" if np.isfinite(value) else "" for value in values]
    else:
        names = [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]
    order = [i for i, name in enumerate(names) if name]
    if values.dtype.kind in "USO":
        order.sort(key=lambda i: natural(names[i]))
    places = np.full(len(names), -1)
    places[order] = np.arange(len(order))
    return tuple(names[i] for i in order), places[codes]


def _labelled(
    raw: Raw, name: str, notes: list[str], known: Preparation | None
) -> tuple[list[Samples], tuple[str, ...]]:
    """The file's one or two parts, with their values as they are, and the classes."""
    pairs = [(x, y) for x, y in ((raw.x, raw.y), (raw.x_test, raw.y_test)) if x is not None]
    unlabelled = [Samples(x) for x, _ in pairs]
    if raw.y is None:
        return unlabelled, ()
    if pairs[-1][1] is None:
        notes.append("The test samples have no labels, and are set aside.")
        pairs.pop()
    labels = [np.ravel(y) for _, y in pairs if y is not None]
    for (x, _), y in zip(pairs, labels, strict=True):
        if len(y) != len(x):
            raise FieldlabError(f"{name} has {len(x):,} samples and {len(y):,} labels for them.")
    classes, codes = class_codes(np.concatenate(labels))
    if known and known.classes:
        codes = np.append(indices_in(known.classes, classes), -1)[codes]
        classes = known.classes
    elif len(classes) > MOST_CLASSES:
        notes.append(f"The labels take {len(classes):,} values, too many for classes: not used.")
        return unlabelled, ()
    own_codes = np.split(codes, [len(raw.x)])
    if (own_codes[0] < 0).all():
        notes.append("The labels are empty, or name other classes than the run's: not used.")
        return unlabelled, ()
    parts = [Samples(x, own) for (x, _), own in zip(pairs, own_codes, strict=False)]
    if missing := np.count_nonzero(codes < 0):
        notes.append(f"{counted(int(missing), 'sample')} without a label set aside.")
        parts = [part[own >= 0] for part, own in zip(parts, own_codes, strict=False)]
    return [part for part in parts if len(part)], classes


def gap_notes(raw: Raw, preparation: Preparation) -> list[str]:
    """What was done about a table's empty cells and unknown words."""
    if len(raw.columns) != len(preparation.columns) or not raw.columns:
        return []
    gaps = np.isnan(raw.x).sum(axis=0) if raw.x.dtype.kind == "f" else [0] * len(raw.columns)
    notes = []
    for column, words, count in zip(preparation.columns, raw.columns.values(), gaps, strict=True):
        if count:
            done = f"filled with {column.fill:g}, the training rows' median"
            done = "counted as no category" if column.categories else done
            notes.append(f"Column {column.name}: {counted(int(count), 'empty cell')} {done}.")
        places = indices_in(column.categories, words or ())
        if new := [word for word, place in zip(words or (), places, strict=True) if place < 0]:
            notes.append(
                f"Column {column.name}: no training row has {listed(new)}, counted as no category."
            )
    more = [f"{len(notes) - 12:,} more columns are treated alike."] if len(notes) > 12 else []
    return notes[:12] + more


def _notes(preparation: Preparation) -> list[str]:
    notes = [
        f"Column {column.name} holds categories, and gives one input for each: "
        f"{listed(column.categories)}."
        for column in preparation.columns
        if column.categories
    ]
    if len(preparation.low) > 1:
        notes.append("Each column is scaled on its own to run from 0 to 1 (see --scale).")
    for column in preparation.columns:
        if column.missing:
            codes = " and ".join(f"{code:g}" for code in column.missing)
            notes.append(f"Column {column.name}: an empty cell is assumed for {codes} (see --use).")
    if preparation.ground == "light" and not preparation.invert:
        notes.append(
            "These look like dark marks on a light ground; light on dark trains better (see "
            "--invert)."
        )
    return notes


def _applicable_options(raw: Raw, preparation: Preparation) -> frozenset[str]:
    is_image = len(preparation.shape) > 1
    applies = {
        "samples": True,
        "per_class": bool(preparation.classes),
        "test_share": raw.x_test is None,
        "shape": preparation.flat and not any(raw.columns.values()),
        "scale": not raw.full_scale,
        "invert": is_image,
        "orientation": is_image and not raw.pictures,
        "channels": len(preparation.shape) == 3 and not raw.pictures,
        "label": raw.y is not None,
    }
    return frozenset(raw.options | {name for name, wanted in applies.items() if wanted})
