"""Data for a network that was trained elsewhere: it goes in as that network expects it."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.text import decoded, listed
from fieldlab.data.dataset import Dataset
from fieldlab.data.fitting import fit_preparation
from fieldlab.data.folders import with_split
from fieldlab.data.load import read_samples
from fieldlab.data.preparation import Preparation, indices_in
from fieldlab.data.prepare import check_samples, class_codes, prepare
from fieldlab.data.readers.raw import Raw, image_shape
from fieldlab.data.source import ReadOptions

MOST_MODEL_INPUTS = 4_000_000
MOST_BYTES_OF_NAMES = 10_000_000


@dataclass(frozen=True)
class Expected:
    """What a network says of its data."""

    shape: tuple[int, ...]  # of a sample; a picture's channels come last
    is_picture: bool  # else a file's values are passed on in the file's own order
    classes: int = 0  # how many it tells apart, if it may be a classifier
    class_names: tuple[str, ...] = ()  # in the order of its outputs, where known
    preparation: Preparation | None = None  # where Fieldlab itself exported it


def data_for_model(
    data: Dataset | str | os.PathLike[str], options: ReadOptions, expected: Expected
) -> Dataset:
    """From a path or a name; or from a data set, whose file is then read again."""
    if not isinstance(data, Dataset):
        return load_for_model(data, options, expected)
    if data.source.location:
        return load_for_model(data.source.location, data.source.options, expected)
    if not expected.classes:
        return data
    names, note = output_names(expected, data.classes)
    return replace(with_outputs(data, names), notes=(note,) if note else ())


def load_for_model(
    location: str | os.PathLike[str], options: ReadOptions, expected: Expected
) -> Dataset:
    """Pictures and bytes become 0…1. Tables and other arrays stay as they are, unless
    `options.scale` says otherwise."""
    if math.prod(expected.shape) > MOST_MODEL_INPUTS:
        raise FieldlabError(f"The model takes over {MOST_MODEL_INPUTS:,} values, the limit.")
    shape = expected.shape
    if not expected.is_picture:
        shape = options.shape or image_shape(math.prod(shape)) or (math.prod(shape),)
    for_pictures = Preparation(
        shape, high=(255.0,), flat=False, invert=options.invert, crop=options.crop
    )
    raw, where, name = read_samples(location, options, expected.preparation or for_pictures)
    raw = with_split(raw)
    check_samples(raw, name, for_pictures)
    preparation = expected.preparation
    if preparation is None:
        is_bytes = raw.pictures and raw.full_scale
        preparation = for_pictures if is_bytes else _as_stored(raw, options, expected)
    if not expected.is_picture and preparation.inputs != math.prod(expected.shape):
        raise FieldlabError(
            f"The network takes {math.prod(expected.shape):,} inputs, and {name} has "
            f"{preparation.inputs:,}. {' '.join(raw.notes)}".strip()
        )
    found: tuple[str, ...] = ()
    if raw.y is not None:
        labels = [np.ravel(y) for y in (raw.y, raw.y_test) if y is not None]
        found = class_codes(np.concatenate(labels))[0]
    names, note = output_names(expected, found, raw.class_order)
    raw.notes += [note] if note else []
    if expected.classes and not names:
        raw.y = raw.y_test = None
    return prepare(raw, options, where, name, replace(preparation, classes=names))


def _as_stored(raw: Raw, options: ReadOptions, expected: Expected) -> Preparation:
    is_pixels = raw.full_scale or (raw.x.dtype == np.uint8 and not raw.columns)
    if is_pixels and options.scale in ("auto", "none"):
        raw.full_scale = raw.full_scale or 255
        options = replace(options, scale="together")
    elif options.scale == "auto":
        options = replace(options, scale="none")
    if expected.is_picture and raw.x.ndim == 2 and raw.x.shape[1] == math.prod(expected.shape):
        options = replace(options, shape=options.shape or expected.shape)
    keeps_order = not expected.is_picture
    if keeps_order and options.orientation == "auto" and not raw.full_scale:
        options = replace(options, orientation="rows")
    return fit_preparation(raw.x, raw, options, keeps_order)


def output_names(
    expected: Expected, found: Sequence[str], order: Sequence[str] = ()
) -> tuple[tuple[str, ...], str]:
    """The class of each output, given the classes `found` in the data; and what was assumed."""
    count = expected.classes
    if expected.class_names:
        if (indices_in(expected.class_names, tuple(found)) >= 0).any() or not found:
            return expected.class_names, ""
        return expected.class_names, (
            f"The data's classes ({listed(tuple(found), 4)}) are not among the outputs' names "
            f"({listed(expected.class_names, 4)}), so the labels are not used."
        )
    if not (count and found):
        return (), ""
    if len(order) == count:
        return tuple(order), ""
    if all(name.isdecimal() and str(int(name)) == name and int(name) < count for name in found):
        return tuple(map(str, range(count))), ""
    if len(found) != count:
        return (), (
            f"The data has {len(found):,} classes and the network {count:,} outputs, so the "
            "labels are not used. Name the outputs with --classes."
        )
    # PyTorch and scikit-learn sort words letter by letter, and numbers by their value.
    are_numbers = all(name.lstrip("-").replace(".", "", 1).isdecimal() for name in found)
    names = tuple(found) if are_numbers else tuple(sorted(found))
    return names, f"The outputs are taken to be, in order: {listed(names, 12)} (see --classes)."


def with_outputs(data: Dataset, names: tuple[str, ...]) -> Dataset:
    """Data that is already in memory, with its labels counted as these outputs are."""
    known = data.source.preparation
    source = replace(data.source, preparation=known and replace(known, classes=names))
    if data.classes == names or not data.classes:
        return replace(data, source=source)
    places = indices_in(names, data.classes)
    if (places < 0).any():
        train, test = (replace(part, labels=None) for part in (data.train, data.test))
        return replace(data, source=source, train=train, test=test, classes=())
    train, test = (replace(part, labels=places[part.labels]) for part in (data.train, data.test))
    return replace(data, source=source, train=train, test=test, classes=names)


def read_class_names(file: str, count: int) -> tuple[str, ...]:
    """One name a line, in the order of the outputs."""
    path = Path(file)
    with reading(path, "a list of names"), path.open("rb") as stream:
        lines = decoded(stream.read(MOST_BYTES_OF_NAMES)).splitlines()
    names = tuple(line.strip() for line in lines if line.strip())
    if len(names) != count:
        raise FieldlabError(
            f"{path.name} has {len(names):,} names, and the network tells {count:,} classes apart."
        )
    return names
