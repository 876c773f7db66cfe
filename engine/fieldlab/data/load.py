"""The ways to get a `Dataset`: by name or path, from arrays, or again for a saved run."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fieldlab.core.errors import FieldlabError
from fieldlab.data import catalog, format1
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.folders import with_labels, with_split
from fieldlab.data.preparation import Preparation
from fieldlab.data.prepare import prepare
from fieldlab.data.readers.known import from_table
from fieldlab.data.readers.raw import Raw, Table
from fieldlab.data.readers.variables import side_by_side
from fieldlab.data.source import DataSource, ReadOptions

GROWTH_SAMPLES = 2500


def load_data(location: str | os.PathLike[str], options: ReadOptions | None = None) -> Dataset:
    """Read data to train on, and fit its preparation. New data for a run goes to `apply`.

    `location` is a built-in name, or the path of a file or folder.
    """
    return load_prepared(location, options or ReadOptions(), None)


def load_prepared(
    location: str | os.PathLike[str], options: ReadOptions, known: Preparation | None
) -> Dataset:
    """As `load_data`; but with `known`, that preparation is applied and none is fitted."""
    raw, where, name = read_samples(location, options, known)
    raw = with_split(raw)
    if known and not known.classes:  # then the labels were not used
        raw.y = raw.y_test = None
    return prepare(raw, options, where, name, known)


def load_for_growth(
    location: str | os.PathLike[str], options: ReadOptions | None = None
) -> Dataset:
    """As `load_data`, but unless the options choose the samples, as many as the growth paper
    uses: its split of its own data sets, and 2500 of any other."""
    options = options or ReadOptions()
    raw, where, name = read_samples(location, options, None)
    raw = with_split(raw)
    if options.samples is None and options.per_class is None:
        if raw.paper_split and raw.y is not None:
            options = replace(options, per_class=raw.paper_split)
        elif len(raw.x) > GROWTH_SAMPLES:
            options = replace(options, samples=GROWTH_SAMPLES)
            raw.notes.append(
                f"At most {GROWTH_SAMPLES} samples are used for growing (see --samples)."
            )
    return prepare(raw, options, where, name)


def from_arrays(
    x: ArrayLike, y: ArrayLike | None = None, options: ReadOptions | None = None
) -> Dataset:
    """A data set from samples in memory. The values of a sample keep their order.

    `x` is samples × values, samples × height × width (× channels), or a data frame.
    `y` has a label for each sample.
    """
    options = options or ReadOptions()
    raw = in_memory(x, options, None)
    if y is not None:
        raw.y = np.asarray(y)
    return prepare(raw, options, "", "The array")


def in_memory(x: Any, options: ReadOptions, known: Preparation | None) -> Raw:
    if known and known.arrays and isinstance(x, Mapping):
        arrays = {name: np.asarray(array) for name, array in x.items()}
        return side_by_side(arrays, known.arrays, options, "The dictionary")
    if not hasattr(x, "columns"):
        return Raw(np.array(x))
    import pyarrow

    frame = pyarrow.table(x)
    names = [name for name in frame.column_names if not name.startswith("__index_level")]
    table = Table("The data frame", names, [frame[name] for name in names])
    if known is None:  # the caller has chosen the columns
        options = replace(options, label=options.label or "none")
    return _from_table(table, options, known, in_code=True)


def reload(source: DataSource, moved_to: str | os.PathLike[str] | None = None) -> Dataset:
    """The very data that a run was made with, from wherever it is now."""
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
    data = None
    cause = ""
    try:
        if source.format == 1:
            _require_place(place)
            data = format1.recover(source, lambda options: _read(place, options, None))
            cause = " If it has not, version 0.2 misread it, and the run should be trained again."
        else:
            data = load_prepared(place, source.options, source.preparation)
    except MissingData:
        raise
    except FieldlabError as error:
        cause = f" {error}"
    if data is None or data.source.fingerprint != source.fingerprint:
        raise MissingData(
            f"{place} has changed, or is other data than this run was made with.{cause} "
            "Point at the original."
        )
    return data


def adopt(name: str, path: Path) -> None:
    """Use the user's own file for a set that would be downloaded."""
    if name not in CATALOG or not CATALOG[name].shape:
        single = ", ".join(key for key, entry in CATALOG.items() if entry.shape)
        raise FieldlabError(f"Your own copy can stand for {single}. Give other data by its path.")
    _require_shape(name, load_data(path))
    catalog.keep_copy(name, path)


def _require_shape(name: str, data: Dataset) -> None:
    entry = CATALOG[name]
    if entry.shape and (data.shape != entry.shape or not data.classes):
        raise MissingData(
            f"{data.source.location} is not {entry.label}: its samples have another shape, or no "
            "labels."
        )


def read_samples(
    location: str | os.PathLike[str], options: ReadOptions, known: Preparation | None
) -> tuple[Raw, str, str]:
    """Every sample, with its label if it has one; where they are; and their name."""
    raw, where, name = _read(location, options, known)
    if isinstance(raw, Table):
        raw = _from_table(raw, options, known, in_code=False)
    elif raw.pictures and raw.names:
        raw = with_labels(raw, options)
    if (options.label or "").lower() == "none":
        raw.y = raw.y_test = None
    return raw, where, name


def _from_table(
    table: Table, options: ReadOptions, known: Preparation | None, in_code: bool
) -> Raw:
    from fieldlab.data.columns import chosen_columns, matched_columns

    if known and known.columns:
        return matched_columns(table, options, known)
    raw = chosen_columns(table, options, keeps_all=in_code)
    return raw if in_code else from_table(raw)


def _require_place(location: str | os.PathLike[str]) -> None:
    if isinstance(location, str) and location.lower() in CATALOG:
        if CATALOG[location.lower()].address:
            catalog.fetch(location.lower())
    elif not os.fspath(location) or not Path(location).expanduser().exists():
        raise MissingData(
            f"There is no file or folder {location}. The built-in names are {', '.join(CATALOG)}."
        )


def _read(
    location: str | os.PathLike[str], options: ReadOptions, known: Preparation | None
) -> tuple[Raw | Table, str, str]:
    _require_place(location)
    name = location.lower() if isinstance(location, str) else ""
    if name in CATALOG:
        read = _read_download if CATALOG[name].address else catalog.read_bundled
        return read(name, options), name, CATALOG[name].label
    from fieldlab.data.readers.formats import read_path

    path = Path(location).expanduser().resolve()
    return read_path(path, options, known), str(path), path.name


def _read_download(name: str, options: ReadOptions) -> Raw:
    from fieldlab.data.readers.formats import read_path

    path = catalog.fetch(name)
    try:
        raw = read_path(path, options)
        if isinstance(raw, Table):
            raise FieldlabError(f"{path} is not {CATALOG[name].label}.")
        if CATALOG[name].shape:
            _require_shape(name, prepare(raw, ReadOptions(), str(path), path.name))
    except FieldlabError as error:
        if path.parent == catalog.download_folder() and not options.variable:
            path.unlink()  # a hotel's login page, say: the next try downloads it again
        raise MissingData(f"{error} If you have the file, point at it instead.") from error
    return raw
