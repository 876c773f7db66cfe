"""From a reader's values to a `Dataset`: check, label, split, and apply the preparation."""

import math
from dataclasses import replace

import numpy as np

from fieldlab.core.arrays import Array, Samples
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import counted, listed, natural, spelt
from fieldlab.data.dataset import Dataset
from fieldlab.data.fitting import fit_preparation, ground_of
from fieldlab.data.labels import class_codes, class_indices
from fieldlab.data.preparation import Preparation, indices_in
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import MOST_INPUTS, MOST_SAMPLES, DataSource, ReadOptions
from fieldlab.data.splitting import as_many_as_asked, fingerprint, held_out
from fieldlab.data.transforming import empty_cells, transform

MOST_CLASSES = 1000
MOST_COLUMN_NOTES = 12


def prepare(
    raw: Raw,
    options: ReadOptions,
    location: str,
    name: str,
    known: Preparation | None = None,
    splits_prepared: bool = False,
) -> Dataset:
    """Return `raw` as a data set. With `known`, that preparation is applied, and none is fitted."""
    check_samples(raw, name, known)
    notes = list(raw.notes)
    skipped = list(raw.skipped)
    parts, classes = _labelled(raw, name, known, notes, skipped)
    if options.per_class and not classes:
        raise FieldlabError(f"{name} has no labels, so it cannot be sampled per class.")
    if len(parts) == 2 and options.test_share != ReadOptions.test_share:
        notes.append("The data has test samples of its own, so --test-share does not apply.")
    # Where the format gives the scale, nothing is learnt from the values, and the split can wait
    # for the prepared rows. Otherwise it comes first, to keep the test samples out of the fit.
    if len(parts) == 1 and not (splits_prepared or (raw.full_scale and options.scale != "columns")):
        parts = _split(parts[0], options)
    preparation = known or fit_preparation(parts[0].rows, raw, options, in_code=not location)
    preparation = replace(preparation, classes=preparation.classes or classes)
    parts = [replace(part, rows=transform(preparation, part.rows, raw)) for part in parts]
    if len(parts) == 1:
        parts = _split(parts[0], options)
    if (known is None or splits_prepared) and not preparation.as_they_are:
        preparation = replace(preparation, ground=ground_of(parts[0].rows, preparation.shape))
    skipped.sort(key=natural)
    notes += gap_notes(raw, preparation) + _notes(preparation, options) + skipped_note(skipped)
    train, test = as_many_as_asked(parts[0], parts[1], classes, options)
    source = DataSource(
        location, name, options, preparation.shape, fingerprint(train, test), preparation
    )
    applicable = _applicable_options(raw, preparation)
    return Dataset(source, train, test, classes, tuple(notes), tuple(skipped), applicable)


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
        if x.ndim < 2 or (x.ndim > 4 and not known) or not x.size:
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
            _refuse_bad_values(np.isinf(x) if fills_gaps else ~np.isfinite(x), raw, name)


def _refuse_bad_values(is_bad: Array, raw: Raw, name: str) -> None:
    bad = np.flatnonzero(is_bad.reshape(len(is_bad), -1).any(axis=1))
    if len(bad):
        raise FieldlabError(
            f"{name} has NaN or infinite values in {len(bad):,} of its samples, first in "
            f"{raw.place(bad[0])}. Remove those samples or fill the values in."
        )


def _labelled(
    raw: Raw, name: str, known: Preparation | None, notes: list[str], skipped: list[str]
) -> tuple[list[Samples], tuple[str, ...]]:
    """Return the file's one or two parts, with their values as they are, and the classes."""
    pairs = [(x, y) for x, y in ((raw.x, raw.y), (raw.x_test, raw.y_test)) if x is not None]
    unlabelled = [Samples(x) for x, _ in pairs]
    if raw.y is None:
        return unlabelled, ()
    if pairs[-1][1] is None:
        skipped.append(f"the {counted(len(pairs.pop()[0]), 'test sample')}: they have no labels")
    labels = [np.ravel(y) for _, y in pairs if y is not None]
    for (x, _), y in zip(pairs, labels, strict=True):
        if len(y) != len(x):
            raise FieldlabError(f"{name} has {len(x):,} samples and {len(y):,} labels for them.")
    classes, codes = class_codes(np.concatenate(labels))
    is_labelled = codes >= 0
    if known and known.classes:
        codes = np.append(class_indices(known.classes, classes), -1)[codes]
        classes = known.classes
    elif len(classes) > MOST_CLASSES:
        notes.append(f"The labels take {len(classes):,} values, too many for classes: not used.")
        return unlabelled, ()
    own_codes = np.split(codes, [len(raw.x)])
    if (own_codes[0] < 0).all():
        notes.append("The labels are empty, or name other classes than the run's: not used.")
        return unlabelled, ()
    parts = [Samples(x, own) for (x, _), own in zip(pairs, own_codes, strict=False)]
    if (codes < 0).any():
        for index in np.flatnonzero(codes < 0).tolist():
            reason = "its class is unknown" if is_labelled[index] else "it has no class"
            skipped.append(f"{raw.place(index)}: {reason}")
        parts = [part[own >= 0] for part, own in zip(parts, own_codes, strict=False)]
    return [part for part in parts if len(part)], classes


def skipped_note(skipped: list[str]) -> list[str]:
    """Return a note that names the first few things that were left out, if there are any."""
    own = [line for line in skipped if not line.endswith("a hidden or system file")]
    more = f"; and {len(own) - 5:,} more" if len(own) > 5 else ""
    return [f"Left out: {'; '.join(own[:5])}{more}."] if own else []


def gap_notes(raw: Raw, preparation: Preparation) -> list[str]:
    """Return notes on what was done about a table's empty cells and unknown words."""
    if len(raw.columns) != len(preparation.columns) or not raw.columns:
        return []
    gaps = empty_cells(preparation.columns, raw.x).sum(axis=0)
    notes = []
    for column, own, count in zip(preparation.columns, raw.columns, gaps.tolist(), strict=True):
        if count:
            done = f"filled with {column.fill:g}, the training rows' median"
            done = "counted as no category" if column.categories else done
            codes = " and ".join(f"{code:g}" for code in column.missing)
            also = f" An empty cell is assumed for {codes} (see --missing)." if codes else ""
            notes.append(f"Column {column.name}: {counted(count, 'empty cell')} {done}.{also}")
        if own.categories:
            places = indices_in(column.categories, own.categories)
            if new := [word for word, i in zip(own.categories, places, strict=True) if i < 0]:
                unknown = f"no training row has {listed(new)}, counted as no category"
                notes.append(f"Column {column.name}: {unknown}.")
    if len(notes) > MOST_COLUMN_NOTES:
        more = len(notes) - MOST_COLUMN_NOTES
        notes[MOST_COLUMN_NOTES:] = [f"{more:,} more columns are treated alike."]
    return notes


def _notes(preparation: Preparation, options: ReadOptions) -> list[str]:
    notes = [
        f"Column {column.name} holds categories, and gives one input for each: "
        f"{listed(column.categories)}."
        for column in preparation.columns
        if column.categories
    ]
    if units := [f"{c.name} in {c.unit}" for c in preparation.columns if c.unit]:
        notes.append(f"New data must come in the same units: {listed(units)}.")
    if len(preparation.low) > 1:
        notes.append("Each column is scaled on its own to run from 0 to 1 (see --scale).")
    if preparation.column_major and options.orientation == "auto":
        notes.append("Pixels are read column by column, as in MATLAB (see --orientation).")
    if preparation.ground == "light" and not preparation.invert:
        notes.append(
            "These look like dark marks on a light ground; light on dark trains better (see "
            "--invert)."
        )
    return notes


def _applicable_options(raw: Raw, preparation: Preparation) -> frozenset[str]:
    applies = {
        "samples": True,
        "per_class": bool(preparation.classes),
        "test_share": raw.x_test is None,
        "shape": not preparation.patch,
        "scale": True,
        "invert": len(preparation.shape) > 1,
        "orientation": len(preparation.shape) > 1 and not raw.pictures,
        "channels": (len(preparation.shape) == 3 or raw.x.ndim == 4) and not raw.pictures,
    }
    return frozenset(raw.options | {name for name, wanted in applies.items() if wanted})
