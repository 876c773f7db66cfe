"""Data for a network that was trained elsewhere: it goes in as that network expects it."""

import csv
import io
import math
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from unicodedata import category

import numpy as np

from fieldlab.core.errors import FieldlabError, reading
from fieldlab.core.text import counted, decoded, listed, spelt
from fieldlab.core.unused import given, refuse_unused
from fieldlab.data.building import check_samples, prepare
from fieldlab.data.dataset import Dataset
from fieldlab.data.fitting import fit_preparation
from fieldlab.data.folders import with_split
from fieldlab.data.labels import class_codes, class_indices
from fieldlab.data.load import read_samples
from fieldlab.data.pixels import square_shape
from fieldlab.data.preparation import Preparation
from fieldlab.data.readers.raw import Raw
from fieldlab.data.source import NEW_DATA_OPTIONS, ReadOptions
from fieldlab.runs.reload import with_outputs

MOST_MODEL_INPUTS = 4_000_000
MOST_BYTES_OF_NAMES = 10_000_000
# The options for picture files that a network's input settles.
SHAPING = ("size", "colour", "patch", "whiten", "pages")
Shape = tuple[int, ...]


@dataclass(frozen=True)
class ExpectedInput:
    """This is what a network says of the data that it takes."""

    shape: Shape  # of a sample, in the network's own order; 0 where it takes any size
    layout: str = "flat"  # or, if it takes pictures, "channels first" or "channels last"
    preparation: Preparation | None = None  # where that is settled, as in Fieldlab's own exports

    def as_picture(self, shape: Shape) -> Shape:
        """Return one of the network's shapes as height × width × channels."""
        return (*shape[1:], shape[0]) if self.layout == "channels first" else shape

    def for_pictures(self, picture: Shape) -> Shape:
        """Return the network's shape, with the open sizes taken from such a picture."""
        height, width, channels = (*picture, 1)[:3]
        first = self.layout == "channels first"
        given = (channels, height, width) if first else (height, width, channels)
        return tuple(stated or size for stated, size in zip(self.shape, given, strict=True))

    def matching(self, shape: Shape) -> Shape | None:
        """Return the network's shape, filled in, if samples of this shape go straight in.

        Axes of length 1 make no difference to the order of the values, and may be left out.
        """
        axes = list(range(len(self.shape)))
        if len(shape) != len(axes) or any(self.shape[i] not in (0, shape[i]) for i in axes):
            axes = [i for i in axes if self.shape[i] != 1]
            shape = tuple(size for size in shape if size != 1)
        sizes = dict(zip(axes, shape, strict=False))
        if len(shape) != len(axes) or any(self.shape[i] not in (0, sizes[i]) for i in axes):
            return None
        return tuple(sizes.get(i, 1) for i in range(len(self.shape)))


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
    wanted = _picture_shape(expected, options)
    _check_size(wanted)
    for_pictures = Preparation(
        wanted, high=(255.0,), flat=False, invert=options.invert, crop=options.crop, fit=options.fit
    )
    if is_numpy_file(location) and options.sample_axis == "auto" and not expected.preparation:
        # An array that has the input's shape leaves nothing to guess, now or in later files.
        straight = replace(options, sample_axis="first")
        if expected.matching(read_samples(location, straight, for_pictures)[0].x.shape[1:]):
            options = straight
    raw, where, name = read_samples(location, options, expected.preparation or for_pictures)
    raw = with_split(raw)
    _check_size(raw.x.shape[1:])
    check_samples(raw, name, Preparation((MOST_MODEL_INPUTS,)))
    # A stack of pictures has a shape of its own, so the option is the size that the network gets.
    resizes = expected.layout != "flat" and (raw.x.ndim > 2 or bool(raw.shape))
    if expected.preparation:
        preparation = expected.preparation
    elif raw.pictures and raw.full_scale:
        preparation = replace(for_pictures, shape=raw.x.shape[1:])
    else:
        preparation = _as_stored(
            raw, replace(options, shape=None) if resizes else options, expected
        )
    seen = preparation.shape
    if resizes and len(options.shape or ()) > 1:
        seen = (*wanted[:2], *(options.shape or ())[2:], *seen[2:])[:3]
    if expected.preparation:
        shape = expected.shape
    else:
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
        raw.notes += [note] if note else []
        if count and not names:
            raw.y = raw.y_test = None
        return prepare(raw, options, where, name, replace(preparation, classes=names))

    return ModelData(shape, preparation, options, labelled)


def is_numpy_file(data: object) -> bool:
    return isinstance(data, str | os.PathLike) and Path(data).suffix.lower() in (".npy", ".npz")


def _check_size(shape: Shape) -> None:
    if math.prod(shape) > MOST_MODEL_INPUTS:
        raise FieldlabError(
            f"A sample of {spelt(shape)} has over {MOST_MODEL_INPUTS:,} values, the limit. If the "
            "model leaves the size of its pictures open, choose a smaller one with --shape."
        )


def _picture_shape(expected: ExpectedInput, options: ReadOptions) -> Shape:
    """Return the shape to read picture files in. A height or a width of 0 is left to them."""
    if expected.layout != "flat":
        asked = options.shape if options.shape and len(options.shape) > 1 else (0, 0)
        return _without_one_channel(expected.as_picture(expected.for_pictures((*asked, 3))))
    if options.shape or (len(expected.shape) == 2 and 1 not in expected.shape):
        return options.shape or expected.shape
    return square_shape(math.prod(expected.shape)) or (math.prod(expected.shape),)


def _without_one_channel(shape: Shape) -> Shape:
    return shape[:2] if shape[2:] == (1,) else shape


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
        shape = _without_one_channel(expected.as_picture(straight))
        options = replace(options, shape=shape, channels=channels)
    return fit_preparation(raw.x, raw, options, False)


def model_shape(
    expected: ExpectedInput, stored: Shape, seen: Shape, name: str, notes: Sequence[str] = ()
) -> Shape:
    """Return the network's shape for samples that are `stored` so, and are `seen` so."""
    if expected.layout != "flat" and len(seen) > 1:
        return expected.for_pictures(seen)
    if straight := expected.matching(stored) or expected.matching(seen):
        return straight
    # Values that lie in one row on either side can have only one order.
    is_row = any(sum(size != 1 for size in shape) <= 1 for shape in (stored, expected.shape))
    is_picture = len(seen) > 1 and math.prod(seen[2:]) == 3
    values = math.prod(stored)
    stated = math.prod(size for size in expected.shape if size)
    shape = tuple(size or values // stated for size in expected.shape)
    if (is_row or is_picture) and math.prod(shape) == values and expected.shape.count(0) <= 1:
        return shape
    wanted = "×".join(str(size or "any") for size in expected.shape)
    advice = " Give the shape of a sample with --shape." * (0 in expected.shape)
    advice += " If a column holds the classes, name it with --label." * (values == stated + 1)
    raise FieldlabError(
        f"The network takes {wanted} inputs, and {name} has {spelt(stored)}.{advice} "
        f"{' '.join(notes)}".strip()
    )


def _not_honoured(
    options: ReadOptions, raw: Raw, preparation: Preparation, size: Shape
) -> dict[str, str]:
    """Compare the options with what was in fact made of the samples, which is of this `size`."""
    size = _without_one_channel(size)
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
    for_readers = {"size", "crop", "fit", "ignore", "use", "missing", *NEW_DATA_OPTIONS} - {
        "invert"
    }
    for_readers |= {"label"} if options.wants_labels else set()
    reasons |= dict.fromkeys(for_readers - raw.options, "it has no bearing on such a file")
    return reasons


def output_names(
    count: int, names: tuple[str, ...], found: Sequence[str], order: Sequence[str] = ()
) -> tuple[tuple[str, ...], str]:
    """Return the class of each of `count` outputs, and what was assumed.

    `names` are the outputs' own, where they are known. `found` are the classes of the data.
    """
    if names:
        if (class_indices(names, tuple(found)) >= 0).any() or not found:
            return names, ""
        return names, (
            f"The data's classes ({listed(tuple(found), 4)}) are not among the outputs' names "
            f"({listed(names, 4)}), so the labels are not used."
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


def read_class_names(file: str, count: int) -> tuple[str, ...]:
    """Return the names in a file that has one a line, in the order of the outputs."""
    path = Path(file)
    advice = "Give a text file with one name a line, and nothing else."
    with reading(path, "a list of names"), path.open("rb") as stream:
        text = decoded(stream.read(MOST_BYTES_OF_NAMES))
        if re.match(r"""\s*(\{|\[\s*["'])""", text):
            raise FieldlabError(f"{path.name} holds JSON or code. {advice}")
        # In plain text a comma is part of the name, as in "tench, Tinca tinca".
        rows = [line.split("\t") for line in text.splitlines()]
        if path.suffix.lower() == ".csv":
            separator = max(",;\t", key=text.partition("\n")[0].count)
            rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=separator))
    names = []
    for number, row in enumerate(rows, 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if any(category(letter) == "Cc" for letter in "".join(cells)):
            raise FieldlabError(f"Line {number} of {path.name} has a control character. {advice}")
        if len(cells) > 1:
            raise FieldlabError(f"Line {number} of {path.name} has several columns. {advice}")
        names += cells
    if len(names) != count:
        found = f" ({listed(names, 3)})" if names else ""
        raise FieldlabError(
            f"{path.name} has {counted(len(names), 'name')}{found}, and the network tells "
            f"{count:,} classes apart. {advice}"
        )
    return tuple(names)
