"""A convolution's filters laid out as pictures, and back."""

import math

import numpy as np

from fieldlab.core.arrays import Array, Ints


def picture_order(shape: tuple[int, ...]) -> tuple[Ints, tuple[int, ...] | None]:
    """Return the order of a filter's weights as a picture, and that picture's shape.

    `shape` is channels × height × width. Three channels are colours, and others lie side by side.
    """
    places = np.arange(math.prod(shape)).reshape(shape)
    if len(shape) == 1:
        return places, None
    if len(shape) == 2:
        return places.ravel(), shape
    channels, height, width = shape
    if channels == 3:
        return places.transpose(1, 2, 0).ravel(), (height, width, 3)
    down = max(n for n in range(1, math.isqrt(channels) + 1) if channels % n == 0)
    tiled = places.reshape(down, -1, height, width).swapaxes(1, 2)
    return tiled.ravel(), (down * height, channels // down * width)


def as_rows(weight: Array) -> Array:
    return weight.reshape(len(weight), -1)[:, picture_order(weight.shape[1:])[0]]


def from_rows(rows: Array, shape: tuple[int, ...]) -> Array:
    """Undo `as_rows`, for any number of filters of this shape."""
    return np.reshape(rows[:, np.argsort(picture_order(shape)[0])], (len(rows), *shape))
