"""The ways to get a `Dataset`: by name or path, or from arrays."""

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fieldlab.core.errors import FieldlabError
from fieldlab.data import catalog
from fieldlab.data.building import prepare
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.folders import with_labels, with_split
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers.known import from_table
from fieldlab.data.readers.raw import Raw, Table
from fieldlab.data.readers.variables import side_by_side
from fieldlab.data.source import ReadOptions

GROWTH_SAMPLES = 2500


def load_data(location: str | os.PathLike[str], options: ReadOptions | None = None) -> Dataset:
    """Read data to train on, and fit its preparation. New data for a run goes to `apply`.

    Parameters
    ----------
    location : str or path
        A built-in name such as "mnist", or the path of a file or a folder.
    options : ReadOptions, optional
        How to read it. An option that has no bearing on this data is refused.

    Returns
    -------
    Dataset
        The samples, split for training and testing.
    """
    options = options or ReadOptions()
    raw, where, name = read_samples(location, options, None)
    return honouring_options(prepare(with_split(raw), options, where, name))


def load_for_growth(
    location: str | os.PathLike[str], options: ReadOptions | None = None
) -> Dataset:
    """Read data as `load_data` does, with as many samples as the growth paper uses.

    That is the paper's split of its own data sets, and 2,500 samples of any other, unless the
    options choose the samples.

    Parameters
    ----------
    location : str or path
        A built-in name such as "mnist", or the path of a file or a folder.
    options : ReadOptions, optional
        How to read it. An option that has no bearing on this data is refused.

    Returns
    -------
    Dataset
        The samples, split for training and testing.
    """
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
    return honouring_options(prepare(raw, options, where, name))


def from_arrays(
    x: ArrayLike, y: ArrayLike | None = None, options: ReadOptions | None = None
) -> Dataset:
    """Make a data set from samples in memory. The values of a sample keep their order.

    Parameters
    ----------
    x : array or data frame
        The samples, of shape (samples, values), (samples, height, width) or
        (samples, height, width, channels), in any range.
    y : array of shape (samples,), optional
        Each sample's class, as a number or a word.
    options : ReadOptions, optional
        How to scale, shape and split them.

    Returns
    -------
    Dataset
        The samples, split for training and testing.
    """
    options = options or ReadOptions()
    raw = in_memory(x, options, None)
    if y is not None:
        raw.y = np.asarray(y)
    return honouring_options(prepare(raw, options, "", "The array"))


def honouring_options(data: Dataset) -> Dataset:
    """Return the data, unless one of its options had no effect on it."""
    data.source.options.refuse_others(
        {*data.applicable, "test_share", "invert"}, f"it has no bearing on {data.name}"
    )
    return data


def in_memory(x: Any, options: ReadOptions, known: Preparation | None) -> Raw:
    """Return the samples of an array, a data frame, or a dictionary of a model's inputs."""
    if known and known.arrays and isinstance(x, Mapping):
        arrays = {name: np.asarray(array) for name, array in x.items()}
        return side_by_side(arrays, known.arrays, options, "The dictionary")
    if not hasattr(x, "columns"):
        samples = np.array(x)
        is_last = options.sample_axis == "last" and samples.ndim > 1
        return Raw(np.moveaxis(samples, -1, 0) if is_last else samples, options={"sample_axis"})
    from fieldlab.data.readers.parquet import read_frame

    options = replace(options, label=options.label or "none")  # the caller has chosen the columns
    return _from_table(replace(read_frame(x, "The data frame"), in_memory=True), options, known)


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
    location: str | os.PathLike[str],
    options: ReadOptions,
    known: Preparation | None,
    is_new: bool = True,
) -> tuple[Raw, str, str]:
    """Return every sample with its label, their location and their name.

    With `known` they are read for that preparation, either as new samples or as its own data.
    """
    raw, where, name = read_values(location, options, known)
    if isinstance(raw, Table):
        raw = _from_table(raw, options, known, is_new=is_new)
    elif raw.names is not None:
        raw = with_labels(raw, options)
    if not options.wants_labels:
        raw.y = raw.y_test = None
    return raw, where, name


def _from_table(
    table: Table, options: ReadOptions, known: Preparation | None, is_new: bool = True
) -> Raw:
    from fieldlab.data.tables.columns import chosen_columns, matched_columns
    from fieldlab.data.tables.sheet import Sheet

    if not (known and known.columns):
        raw = chosen_columns(Sheet(table, options, None), options)
        return raw if table.in_memory else from_table(raw)
    if options.sample_axis == "auto" or not is_new:
        options = replace(options, sample_axis=known.sample_axis)
    if not is_new and options.header == "auto" and known.sample_axis != "last":
        options = replace(options, header="yes" if known.named else "no")
    if not is_new:
        options = replace(options, decimal=known.decimal or "auto")
    return matched_columns(Sheet(table, options, known if is_new else None), known)


def require_place(location: str | os.PathLike[str]) -> None:
    if isinstance(location, str) and location.lower() in CATALOG:
        if CATALOG[location.lower()].address:
            catalog.fetch(location.lower())
    elif not os.fspath(location) or not Path(location).expanduser().exists():
        raise MissingData(
            f"There is no file or folder {location}. The built-in names are {', '.join(CATALOG)}."
        )


def read_values(
    location: str | os.PathLike[str], options: ReadOptions, known: Preparation | None
) -> tuple[Raw | Table, str, str]:
    require_place(location)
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
