"""The ways to get a `Dataset`: by name or path, from arrays, or again for a saved run."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from fieldlab.core.errors import FieldlabError
from fieldlab.data import catalog
from fieldlab.data.catalog import CATALOG, MissingData
from fieldlab.data.dataset import Dataset
from fieldlab.data.prepare import prepare
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import DataSource, ReadOptions

GROWTH_SAMPLES = 2500


def load_data(location: str | os.PathLike[str], options: ReadOptions | None = None) -> Dataset:
    """A built-in name, or the path of a file or folder."""
    options = options or ReadOptions()
    raw, where, name = _read(location, options)
    return prepare(raw, options, where, name)


def load_for_growth(
    location: str | os.PathLike[str], options: ReadOptions | None = None
) -> Dataset:
    """As `load_data`, but unless the options choose the samples, as many as the growth paper
    uses: its split of its own data sets, and 2500 of any other."""
    options = options or ReadOptions()
    raw, where, name = _read(location, options)
    if options.samples is None and options.per_class is None:
        if raw.paper_split and raw.y is not None and options.label != "none":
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
    raw = Raw(np.array(x), None if y is None else np.asarray(y))
    return prepare(raw, options or ReadOptions(), "", "The array")


def reload(source: DataSource, moved_to: str | os.PathLike[str] | None = None) -> Dataset:
    """The very data that a run was made with."""
    if not (moved_to or source.location):
        raise MissingData(
            "This run was made from arrays in Python. Point at a file that holds them."
        )
    data = load_data(moved_to or source.location, source.options)
    if data.source.fingerprint != source.fingerprint:
        raise MissingData(
            f"{data.source.location} has changed, or is other data than this run was made with. "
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


def _read(location: str | os.PathLike[str], options: ReadOptions) -> tuple[Raw, str, str]:
    name = location.lower() if isinstance(location, str) else ""
    if name in CATALOG and not CATALOG[name].address:
        raw, where, label = catalog.read_bundled(name, options), name, CATALOG[name].label
    elif name in CATALOG:
        raw, where, label = _read_download(name, options), name, CATALOG[name].label
    else:
        from fieldlab.data.readers.formats import read_path

        path = Path(location).expanduser().resolve()
        if not os.fspath(location) or not path.exists():
            raise MissingData(
                f"There is no file or folder {location}. The built-in names are "
                f"{', '.join(CATALOG)}."
            )
        raw, where, label = read_path(path, options), str(path), path.name
    if (options.label or "").lower() == "none":
        raw.y = raw.y_test = None
    return raw, where, label


def _read_download(name: str, options: ReadOptions) -> Raw:
    from fieldlab.data.readers.formats import read_path

    path = catalog.fetch(name)
    try:
        raw = read_path(path, options)
        if CATALOG[name].shape:
            _require_shape(name, prepare(raw, ReadOptions(), str(path), path.name))
    except FieldlabError as error:
        if path.parent == catalog.download_folder() and not options.variable:
            path.unlink()  # a hotel's login page, say: the next try downloads it again
        raise MissingData(f"{error} If you have the file, point at it instead.") from error
    return raw
