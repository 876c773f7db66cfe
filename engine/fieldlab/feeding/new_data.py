"""New samples for a run. They go through its preparation, and nothing is fitted to them."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array, Ints, Rows
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.settings import changes
from fieldlab.core.text import counted, listed, natural, spelt
from fieldlab.data.building import check_samples, gap_notes, skipped_note
from fieldlab.data.fitting import ground_of
from fieldlab.data.labels import class_codes, class_indices
from fieldlab.data.load import in_memory, read_samples
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import NEW_DATA_OPTIONS, DataSource, ReadOptions
from fieldlab.data.transforming import inverted, transform

FAR = 3  # in spans of the training values


@dataclass(frozen=True, eq=False)
class NewSamples:
    rows: Rows
    names: Array
    labels: Ints | None  # −1 for no label, and the number of classes for an unknown one
    notes: tuple[str, ...]
    skipped: tuple[str, ...]
    location: str


def new_samples(
    data: Any, preparation: Preparation, options: ReadOptions, source: DataSource | None
) -> NewSamples:
    """Return a file's or an array's samples as a run takes them. `source` is the run's own data."""
    own = source.options if source else ReadOptions()
    repeated = ReadOptions.specs().keys() - changes(options, own).keys()
    options.refuse_others({*NEW_DATA_OPTIONS, *repeated}, "the run's preparation settles it")
    options = ReadOptions(**{name: getattr(options, name) for name in NEW_DATA_OPTIONS})
    if isinstance(data, str | os.PathLike):
        raw, location, name = _read(data, preparation, options, own)
    else:
        raw = in_memory(data, options, preparation)
        location = ""
        name = "The array"
        if raw.x.shape == preparation.shape or raw.x.ndim == 1:
            raw.x = raw.x[None]  # a single sample
    can_invert = len(preparation.shape) > 1 and not preparation.as_they_are
    raw.options |= {"invert"} if can_invert else set()
    options.refuse_others({*raw.options, *repeated}, f"it has no bearing on {name}")
    check_samples(raw, name, preparation)
    _require_same_kind(raw, name, preparation, own)
    parts = [x for x in (raw.x, raw.x_test) if x is not None]
    rows = np.concatenate([transform(preparation, x, raw) for x in parts])
    rows = inverted(rows) if options.invert and can_invert else rows
    skipped = sorted(raw.skipped, key=natural)
    notes = raw.notes + gap_notes(raw, preparation) + _range_notes(raw, rows, preparation, name)
    if {ground_of(rows, preparation.shape), preparation.ground} == {"dark", "light"}:
        remedy = "leave out" if options.invert else "give"
        notes.append(
            "These pictures look inverted beside the run's own, and are answered as they are. If "
            f"dark and light should be swapped, {remedy} --invert."
        )
    labels = _labels(raw, len(rows), preparation.classes, notes)
    names = np.arange(1, len(rows) + 1) if raw.names is None else raw.names
    return NewSamples(rows, names, labels, (*notes, *skipped_note(skipped)), (*skipped,), location)


def _read(
    location: str | os.PathLike[str],
    preparation: Preparation,
    options: ReadOptions,
    own: ReadOptions,
) -> tuple[Raw, str, str]:
    """Read the file. Where it has several sheets or arrays, the one that the run used serves."""
    options = replace(options, patch=preparation.patch or None)
    while True:
        try:
            return read_samples(location, options, preparation)
        except Ambiguous as question:
            before = getattr(own, question.option)
            if question.option == "label" and before not in question.choices:
                before = "none"  # they are not needed
            is_part = question.option in ("sheet", "variable", "label")
            if not is_part or before not in question.choices or getattr(options, question.option):
                raise
            options = replace(options, **{question.option: before})


def _require_same_kind(raw: Raw, name: str, preparation: Preparation, own: ReadOptions) -> None:
    """Refuse samples that have the right number of values, but not the right meaning."""
    if raw.pictures and raw.full_scale and preparation.as_they_are and own.scale != "none":
        raise FieldlabError(
            f"{name} holds pictures, and the run takes values on a scale of their own. Give an "
            "array on that scale."
        )
    stored = [size for size in raw.x.shape[1:] if size > 1]
    wanted = [size for size in preparation.shape if size > 1]
    if len(stored) == len(wanted) == 2 and sorted(stored) != sorted(wanted) and not own.shape:
        raise FieldlabError(
            f"The samples of {name} are {spelt(raw.x.shape[1:])}, and the run takes "
            f"{spelt(preparation.shape)}."
        )


def _labels(raw: Raw, count: int, known: tuple[str, ...], notes: list[str]) -> Ints | None:
    given = [np.ravel(y) for y in (raw.y, raw.y_test) if y is not None]
    if sum(map(len, given)) != count or not known:
        return None
    classes, codes = class_codes(np.concatenate(given))
    places = class_indices(known, classes)
    labels = np.append(np.where(places < 0, len(known), places), -1)[codes]
    if unknown := np.count_nonzero(labels == len(known)):
        names = [name for name, place in zip(classes, places, strict=True) if place < 0]
        result = "They count as mistakes." if (places >= 0).any() else "There is no accuracy."
        notes.append(
            f"{unknown:,} of {np.count_nonzero(labels >= 0):,} labels are unknown to the run: "
            f"{listed(names)}. {result}"
        )
    return labels if (places >= 0).any() else None


def _range_notes(raw: Raw, rows: Rows, preparation: Preparation, name: str) -> list[str]:
    """Name values that seem to be in other units, the commonest cause of confident mistakes."""
    if rows.dtype == np.uint8 or preparation.as_they_are:
        return []
    if len(preparation.low) == 1 and len(preparation.shape) > 1 and not raw.pictures:
        low = float(np.nanmin(raw.x))
        high = float(np.nanmax(raw.x))
        shrunk = 0 <= low < high <= 1 < preparation.high[0] / 2 and bool(np.any(raw.x % 1))
        if shrunk or rows.max() > 10 * FAR:
            raise FieldlabError(
                f"{name} runs from {low:g} to {high:g}, and the run learnt from values from "
                f"{preparation.low[0]:g} to {preparation.high[0]:g}. Give it on that scale."
            )
    far = np.abs(rows - 0.5) > FAR + 0.5
    if not far.any():
        return []
    where = ""
    if preparation.named and len(preparation.shape) == 1:
        where = f" in {listed([preparation.input_names[i] for i in np.flatnonzero(far.any(0))])}"
    count = counted(int(far.any(axis=1).sum()), "sample")
    return [f"Values far outside the training data's{where}: {count}. Are the units the same?"]
