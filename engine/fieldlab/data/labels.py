"""From labels as a file has them to classes, counted from 0."""

from contextlib import suppress

import numpy as np

from fieldlab.core.arrays import Array, Ints
from fieldlab.core.text import natural
from fieldlab.data.preparation import indices_in


def class_codes(labels: Array) -> tuple[tuple[str, ...], Ints]:
    """Return the classes in order, and each sample's index into them, or −1 if it has no label."""
    values, codes = np.unique(labels, return_inverse=True)
    if values.dtype.kind == "f":
        names = [f"{value:.15g}" if np.isfinite(value) else "" for value in values]
    else:
        names = [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in values]
    order = sorted((i for i, name in enumerate(names) if name), key=lambda i: natural(names[i]))
    with suppress(ValueError):  # numbers go by their value
        order = sorted(order, key=lambda i: _number(names[i]))
    places = np.full(len(names), -1)
    places[order] = np.arange(len(order))
    return tuple(names[i] for i in order), places[codes]


def class_indices(known: tuple[str, ...], found: tuple[str, ...]) -> Ints:
    """Return each class's place among the known ones, or −1. The class 1 may be written 1.0."""
    places = indices_in(known, found)
    with suppress(ValueError):
        by_value = {_number(name): place for place, name in enumerate(known)}
        places = np.where(places < 0, [by_value.get(_number(name), -1) for name in found], places)
    return np.asarray(places, np.intp)


def _number(name: str) -> float:
    return float(name.replace(",", ".").replace("−", "-"))
