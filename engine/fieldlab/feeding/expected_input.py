"""The shape that a network takes, and how samples of another shape can fit it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import spelt
from fieldlab.data.pixels import square_shape
from fieldlab.data.preparation import Preparation
from fieldlab.data.source import ReadOptions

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


def shape_to_read(expected: ExpectedInput, options: ReadOptions) -> Shape:
    """Return the shape to read picture files in. A height or a width of 0 is left to them."""
    if expected.layout != "flat":
        asked = options.shape if options.shape and len(options.shape) > 1 else (0, 0)
        return without_one_channel(expected.as_picture(expected.for_pictures((*asked, 3))))
    if options.shape or (len(expected.shape) == 2 and 1 not in expected.shape):
        return options.shape or expected.shape
    return square_shape(math.prod(expected.shape)) or (math.prod(expected.shape),)


def without_one_channel(shape: Shape) -> Shape:
    return shape[:2] if shape[2:] == (1,) else shape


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
    advice = " Give the shape of a sample with --shape." if 0 in expected.shape else ""
    if values == stated + 1:
        advice += " If a column holds the classes, name it with --label."
    raise FieldlabError(
        f"The network takes {wanted} inputs, and {name} has {spelt(stored)}.{advice} "
        f"{' '.join(notes)}".strip()
    )
