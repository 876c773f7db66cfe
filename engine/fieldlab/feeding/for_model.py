"""Data for a network that was trained elsewhere: it goes in as that network expects it."""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import spelt
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.building import check_samples, prepare
from fieldlab.data.dataset import Dataset
from fieldlab.data.fitting import fit_preparation
from fieldlab.data.folders import with_split
from fieldlab.data.labels import class_codes
from fieldlab.data.load import read_samples
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import NEW_DATA_OPTIONS, ReadOptions
from fieldlab.feeding.class_names import output_names
from fieldlab.feeding.expected_input import (
    ExpectedInput,
    Shape,
    model_shape,
    shape_to_read,
    without_one_channel,
)
from fieldlab.runs.reload import with_outputs

MOST_MODEL_INPUTS = 4_000_000
# The options for picture files that a network's input settles.
SHAPING = ("size", "colour", "patch", "whiten", "pages")


@dataclass(frozen=True, eq=False)
class ModelData:
    """These are samples for a network, whose labels wait until its outputs are known."""

    shape: Shape  # of a sample as the network gets it, with no size left open
    preparation: Preparation
    options: ReadOptions
    # Gives the data set, from the number of classes and their names, as far as those are known.
    labelled: Callable[[int, tuple[str, ...]], Dataset]
    in_order: bool = False  # whether the rows lie as a network for pictures takes them


def data_for_model(
    data: Dataset | str | os.PathLike[str], options: ReadOptions, expected: ExpectedInput
) -> ModelData:
    """Read a path or a name; or take a data set, whose file is then read again."""
    if not isinstance(data, Dataset):
        return _from_file(data, options, expected)
    reason = "a data set is read with its own options"
    differing = [
        n for n, value in given(options).items() if value != getattr(data.source.options, n)
    ]
    refuse_unused(differing, dict.fromkeys(differing, reason))
    if not data.source.location:
        return _from_memory(data, expected)
    return _from_file(data.source.location, left_to_model(data.source.options), expected)


def left_to_model(options: ReadOptions) -> ReadOptions:
    """Return the options without those that a network's input settles."""
    return replace(options, **{name: getattr(ReadOptions, name) for name in SHAPING})


def _from_memory(data: Dataset, expected: ExpectedInput) -> ModelData:
    known = data.source.preparation
    assert known
    stored = data.shape
    if expected.layout == "channels first" and len(stored) == 2 and not known.flat:
        # The channels of an array in memory are kept one below another.
        channels, height, _ = expected.shape
        if stored[0] == channels * (height or stored[1]):
            stored = (channels, stored[0] // channels, stored[1])
    straight = None if known.channels_first or known.column_major else expected.matching(stored)

    def labelled(count: int, names: tuple[str, ...]) -> Dataset:
        if not count:
            return data
        names, note = output_names(count, names, data.classes)
        return replace(with_outputs(data, names), notes=(note,) if note else ())

    shape = straight or model_shape(expected, (data.inputs,), data.shape, data.name)
    return ModelData(shape, known, data.source.options, labelled, in_order=bool(straight))


def _from_file(
    location: str | os.PathLike[str], options: ReadOptions, expected: ExpectedInput
) -> ModelData:
    _check_size(expected.shape)
    wanted = shape_to_read(expected, options)
    _check_size(wanted)
    for_pictures = Preparation(
        wanted, high=(255.0,), flat=False, invert=options.invert, crop=options.crop, fit=options.fit
    )
    if not expected.preparation:
        options = _with_sample_axis(location, options, expected, for_pictures)
    raw, where, name = read_samples(location, options, expected.preparation or for_pictures)
    raw = with_split(raw)
    _check_size(raw.x.shape[1:])
    check_samples(raw, name, Preparation((MOST_MODEL_INPUTS,)))
    # A stack of pictures has a shape of its own, so the option is the size that the network gets.
    resizes = expected.layout != "flat" and (raw.x.ndim > 2 or bool(raw.shape))
    if preparation := expected.preparation:
        shape = expected.shape
    else:
        if raw.pictures and raw.full_scale:
            preparation = replace(for_pictures, shape=raw.x.shape[1:])
        else:
            own_options = replace(options, shape=None) if resizes else options
            preparation = _as_stored(raw, own_options, expected)
        seen = preparation.shape
        if resizes and options.shape and len(options.shape) > 1:
            channels = options.shape[2:] or seen[2:]
            seen = (*wanted[:2], *channels[:1])
        stored = raw.x.shape[1:] if raw.x.ndim > 2 else (preparation.inputs,)
        shape = model_shape(expected, stored, seen, name, raw.notes)
    size = expected.as_picture(shape) if resizes else preparation.shape
    refuse_unused(given(options), _not_honoured(options, raw, preparation, size))

    def labelled(count: int, names: tuple[str, ...]) -> Dataset:
        found: tuple[str, ...] = ()
        if raw.y is not None:
            labels = [np.ravel(y) for y in (raw.y, raw.y_test) if y is not None]
            found = class_codes(np.concatenate(labels))[0]
        names, note = output_names(count, names, found, raw.class_order)
        if note:
            raw.notes.append(note)
        if count and not names:
            raw.y = raw.y_test = None
        return prepare(raw, options, where, name, replace(preparation, classes=names))

    return ModelData(shape, preparation, options, labelled)


def _with_sample_axis(
    location: str | os.PathLike[str],
    options: ReadOptions,
    expected: ExpectedInput,
    for_pictures: Preparation,
) -> ReadOptions:
    """Settle that the samples come first, where an array's other axes are the input's shape."""
    if not is_numpy_file(location) or options.sample_axis != "auto":
        return options
    straight = replace(options, sample_axis="first")
    raw, _, _ = read_samples(location, straight, for_pictures)
    return straight if expected.matching(raw.x.shape[1:]) else options


def is_numpy_file(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in (".npy", ".npz")


def _check_size(shape: Shape) -> None:
    if math.prod(shape) > MOST_MODEL_INPUTS:
        raise FieldlabError(
            f"A sample of {spelt(shape)} has over {MOST_MODEL_INPUTS:,} values, the limit. If the "
            "model leaves the size of its pictures open, choose a smaller one with --shape."
        )


def _as_stored(raw: Raw, options: ReadOptions, expected: ExpectedInput) -> Preparation:
    """Return a preparation that scales pictures and bytes to 0…1.

    Tables and other arrays stay as they are, unless `options.scale` says otherwise.
    """
    is_bytes = raw.x.dtype == np.uint8 and not raw.columns
    if (raw.full_scale or is_bytes) and options.scale in ("auto", "none"):
        raw = replace(raw, full_scale=raw.full_scale or 255)
        options = replace(options, scale="together")
    elif options.scale == "auto":
        options = replace(options, scale="together" if raw.pictures else "none")
    if expected.layout == "flat":
        if raw.x.ndim > 4:  # such as a video, which is no picture
            rows = raw.x.reshape(len(raw.x), -1)
            found = fit_preparation(rows, raw, options, True)
            return replace(found, shape=rows.shape[1:], column_major=False, channels_first=False)
        if options.orientation == "auto" and not raw.full_scale:
            options = replace(options, orientation="rows")
        return fit_preparation(raw.x, raw, options, True)
    straight = None if raw.pictures else expected.matching(raw.x.shape[1:])
    channels = expected.layout.removeprefix("channels ")
    if raw.x.ndim == 2 and raw.x.shape[1] == math.prod(expected.shape):
        straight = expected.shape
        if expected.as_picture(straight)[2] == 3:  # rows of colours come in either order
            channels = options.channels
    if straight and not options.shape and options.channels in ("auto", channels):
        shape = without_one_channel(expected.as_picture(straight))
        options = replace(options, shape=shape, channels=channels)
    return fit_preparation(raw.x, raw, options, False)


def _not_honoured(
    options: ReadOptions, raw: Raw, preparation: Preparation, size: Shape
) -> dict[str, str]:
    """Return the options that the samples, now of this `size`, do not follow, with the reasons."""
    size = without_one_channel(size)
    is_scaled_apart = len(preparation.low) > 1
    done = {
        "shape": options.shape in (size, size[:2], (*size, 1)),
        "size": raw.pictures and options.size == max(size[:2]),
        "colour": size[2:] == (3,),
        "patch": options.patch == preparation.patch,
        "whiten": preparation.whitened,
        "pages": raw.pictures and (options.pages == "bands") == bool(size[2:]),
    }
    reason = f"the network gets samples of {spelt(size)} (where it leaves that open, see --shape)"
    reasons = {name: reason for name, is_done in done.items() if not is_done}
    done = {
        "crop": options.crop == preparation.crop,
        "fit": options.fit == preparation.fit,
        "invert": preparation.invert,
        "scale": options.scale == "none" or (options.scale == "columns") == is_scaled_apart,
        "orientation": (options.orientation == "columns") == preparation.column_major,
        "channels": (options.channels == "first") == preparation.channels_first,
    }
    reason = "the network's input settles how these samples go in"
    reasons |= {name: reason for name, is_done in done.items() if not is_done}
    for_readers = {"size", "crop", "fit", "ignore", "use", "missing", *NEW_DATA_OPTIONS}
    for_readers.discard("invert")
    if options.wants_labels:
        for_readers.add("label")
    reasons |= dict.fromkeys(for_readers - raw.options, "it has no bearing on such a file")
    return reasons
