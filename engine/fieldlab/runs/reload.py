"""The data behind a run."""

import os
from dataclasses import replace
from functools import partial

from fieldlab.core.errors import FieldlabError
from fieldlab.data.building import prepare
from fieldlab.data.catalog import MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.folders import with_split
from fieldlab.data.labels import class_indices
from fieldlab.data.load import read_samples, read_values, require_place
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import DataSource
from fieldlab.runs import format1
from fieldlab.runs.run import AnyRun


def with_data(
    run: AnyRun, moved_to: str | os.PathLike[str] | None = None
) -> tuple[AnyRun, Dataset | None]:
    """Find and read the data that a run was made with.

    Parameters
    ----------
    run : Run
        The run, such as one from `open_run`.
    moved_to : str or path, optional
        The data's new place. Data that has changed is refused.

    Returns
    -------
    run : Run
        The same run, knowing where its data is now.
    data : Dataset or None
        The data, or None if the run was made without any.
    """
    if run.data is None:
        return run, None
    data = reload(run.data, moved_to)
    if data.source != run.data:
        run = replace(run, data=data.source)
    return run, run.method.judged(run, data)


def as_the_run_read_it(run: AnyRun, data: Dataset) -> Dataset:
    """Return the data as the run needs it. A program may have loaded the file in another way."""
    if run.data is None or data.source == run.data:
        return data
    if run.data.location and data.source.location == run.data.location:
        return reload(run.data)
    return with_outputs(data, run.preparation.classes) if run.preparation else data


def preparation_of(run: AnyRun) -> Preparation:
    """Return how new data becomes the run's inputs. A run of format 1 needs its data to tell."""
    if run.data is None:
        return Preparation(run.shape, as_they_are=True)
    known = run.preparation or reload(run.data).source.preparation
    assert known
    return known


def reload(source: DataSource, moved_to: str | os.PathLike[str] | None = None) -> Dataset:
    """Return the very data that a run was made with, from wherever it is now."""
    places = [moved_to] if moved_to else [p for p in (source.location, source.beside) if p]
    if not places:
        raise MissingData(
            "This run was made from arrays in Python. Point at a file that holds them."
        )
    failures = []
    for place in dict.fromkeys(places):
        try:
            return _same_data(source, place)
        except MissingData as error:
            failures.append(error)
    raise failures[0]


def _same_data(source: DataSource, place: str | os.PathLike[str]) -> Dataset:
    require_place(place)
    cause = ""
    try:
        if source.format == 1:
            data = format1.recover(source, partial(read_values, place))
        else:
            data = _read_again(source, place)
        if data and data.source.fingerprint == source.fingerprint:
            return replace(data, source=replace(data.source, format=source.format))
    except FieldlabError as error:
        cause = f" {error}"
    if source.format < DataSource.format:
        cause += " If it has not changed, an earlier Fieldlab misread it: train the run again."
    raise MissingData(
        f"{place} has changed, or is other data than this run was made with.{cause} "
        "Point at the original."
    )


def _read_again(source: DataSource, place: str | os.PathLike[str]) -> Dataset:
    known = source.preparation
    assert known
    raw, where, name = read_samples(place, source.options, known, is_new=False)
    raw = with_split(raw)
    if not known.classes:  # then the labels were not used
        raw.y = raw.y_test = None
    return prepare(raw, source.options, where, name, known)


def with_outputs(data: Dataset, names: tuple[str, ...]) -> Dataset:
    """Return the data with its labels counted in the order of these outputs."""
    known = data.source.preparation
    source = replace(data.source, preparation=known and replace(known, classes=names))
    if data.classes == names or not data.classes:
        return replace(data, source=source)
    places = class_indices(names, data.classes)
    if (places < 0).any():
        train, test = (replace(part, labels=None) for part in (data.train, data.test))
        return replace(data, source=source, train=train, test=test, classes=())
    train, test = (replace(part, labels=places[part.labels]) for part in (data.train, data.test))
    return replace(data, source=source, train=train, test=test, classes=names)
