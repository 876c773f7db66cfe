"""New samples for a run. They go through its preparation, and nothing is fitted to them."""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array, Ints, Rows
from fieldlab.core.errors import Ambiguous, FieldlabError
from fieldlab.core.text import counted, listed
from fieldlab.data.load import in_memory, read_samples
from fieldlab.data.preparation import Preparation, ground_of, indices_in, inverted
from fieldlab.data.prepare import check_samples, class_codes, gap_notes
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import FINDING_OPTIONS, DataSource, ReadOptions

FAR = 3  # in spans of the training values


@dataclass(frozen=True, eq=False)
class NewSamples:
    rows: Rows
    names: Array
    labels: Ints | None  # among the preparation's classes; −1 for none, or another
    notes: tuple[str, ...]
    location: str


def new_samples(
    data: Any, preparation: Preparation, options: ReadOptions, source: DataSource | None
) -> NewSamples:
    """`source` is the run's own data, whose answers serve if this file asks the same things."""
    if isinstance(data, str | os.PathLike):
        raw, location, name = _read(data, preparation, options, source)
    else:
        raw = in_memory(data, options, preparation)
        location = ""
        name = "The array"
        if raw.x.shape == preparation.shape or raw.x.ndim == 1:
            raw.x = raw.x[None]  # a single sample
    check_samples(raw, name, preparation)
    parts = [x for x in (raw.x, raw.x_test) if x is not None]
    rows = np.concatenate([preparation.rows(x, raw) for x in parts])
    notes = raw.notes + gap_notes(raw, preparation) + _range_notes(raw, rows, preparation, name)
    ground = ground_of(rows, preparation.shape)
    if {ground, preparation.ground} == {"dark", "light"}:
        rows = inverted(rows)
        notes.append("These pictures have dark and light the other way round, and were inverted.")
    notes += [f"Skipped {line}." for line in raw.skipped if "hidden" not in line][:10]
    names = np.array(raw.names) if raw.names else np.arange(1, len(rows) + 1)
    return NewSamples(rows, names, _labels(raw, len(rows), preparation), tuple(notes), location)


def _read(
    location: str | os.PathLike[str],
    preparation: Preparation,
    options: ReadOptions,
    source: DataSource | None,
) -> tuple[Raw, str, str]:
    options = ReadOptions(**{name: getattr(options, name) for name in FINDING_OPTIONS})
    options = replace(options, patch=preparation.patch or None)
    while True:
        try:
            return read_samples(location, options, preparation)
        except Ambiguous as question:
            before = getattr(source.options, question.option, None) if source else None
            if question.option == "label":  # they are not needed
                before = before if before in question.choices else "none"
            if before not in question.choices or getattr(options, question.option) == before:
                raise
            answer: dict[str, Any] = {question.option: before}
            options = replace(options, **answer)


def _labels(raw: Raw, count: int, preparation: Preparation) -> Ints | None:
    given = [np.ravel(y) for y in (raw.y, raw.y_test) if y is not None]
    if sum(map(len, given)) != count:
        return None
    classes, codes = class_codes(np.concatenate(given))
    return np.asarray(np.append(indices_in(preparation.classes, classes), -1)[codes])


def _range_notes(raw: Raw, rows: Rows, preparation: Preparation, name: str) -> list[str]:
    """Other units are the commonest way to get confident, wrong answers."""
    if rows.dtype == np.uint8 or preparation.as_they_are:
        return []
    if len(preparation.low) == 1 and len(preparation.shape) > 1 and not raw.pictures:
        low = float(raw.x.min())
        high = float(raw.x.max())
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
