"""What goes to each of a model's inputs: an array of the data's, or a constant."""

import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.core.npy import read_npz
from fieldlab.core.text import listed
from fieldlab.data.dataset import Dataset
from fieldlab.data.preparation import NamedArray
from fieldlab.graphs.inputs import Port, in_words, main_port
from fieldlab.runs.graph_record import Signature

MOST_VALUES_IN_CONSTANT = 100_000


def named_arrays(data: Any) -> dict[str, Array]:
    """Return the arrays of an .npz file or of a dictionary, and nothing for any other data."""
    if isinstance(data, Mapping):
        return {name: np.asarray(array) for name, array in data.items()}
    if isinstance(data, Dataset):
        data = data.source.location
    if not isinstance(data, str | os.PathLike):
        return {}
    path = Path(data).expanduser()
    return read_npz(path) if path.suffix.lower() == ".npz" and zipfile.is_zipfile(path) else {}


def signature_for(ports: list[Port], typed: str | None, data: Any) -> Signature:
    """Share the inputs out among the `typed` constants and the data, which may be None."""
    by_name = {port.name: port for port in ports}
    constants = _typed_constants(typed or "", list(by_name))
    arrays = named_arrays(data) if len(ports) > 1 else {}
    rest = [port for port in ports if port.name not in constants]
    fed = []
    if len(rest) > 1 and data is not None:
        main = main_port(rest)
        missing = [port.name for port in rest if port.name not in arrays and port is not main]
        if missing or main.name not in arrays:
            raise FieldlabError(
                f"The model has {len(ports)} inputs ({listed(list(by_name))}). Give an .npz file "
                "with an array under each one's name, or a constant, as in "
                f"--input {(missing or [main.name])[0]}=VALUE."
            )
        count = arrays[main.name].shape[:1]
        for port in rest:
            array = arrays[port.name]
            if port is main or _has_samples(port, array, count, main):
                fed.append(_part_of_sample(port, array))
            else:
                constants[port.name] = _constant(port, array, main)
    for name, values in constants.items():
        by_name[name].check_values(np.array(values))
    require_same_constants(constants, arrays)
    # One array alone is read as any other data is, unless a constant could be taken for it.
    by_names = len(fed) > 1 or any(arrays[name].ndim > 1 for name in constants.keys() & arrays)
    return Signature(tuple(fed) if by_names else (), constants)


def require_same_constants(
    constants: Mapping[str, tuple[float, ...]], arrays: Mapping[str, Array]
) -> None:
    """Refuse data that has other values for an input than the constant which it will get."""
    for name in constants.keys() & arrays.keys():
        found = arrays[name].ravel()
        if found.dtype.kind not in "biuf" or not np.allclose(
            found, np.resize(constants[name], found.size), rtol=1e-6, atol=0
        ):
            values = listed([f"{value:g}" for value in constants[name]], 4)
            raise FieldlabError(
                f"The input {name} is fixed at {values}, and the data has other values for it. "
                "To use those, import the model with this data and no constant for that input."
            )


def _typed_constants(text: str, names: list[str]) -> dict[str, tuple[float, ...]]:
    constants: dict[str, tuple[float, ...]] = {}
    for pair in filter(str.strip, text.split(";")):
        name, _, numbers = (part.strip() for part in pair.rpartition("="))
        words = numbers.lower().replace("true", "1").replace("false", "0").split(",")
        try:
            values = tuple(map(float, words))
        except ValueError:
            values = ()
        if not (name and values and np.isfinite(values).all()):
            raise FieldlabError(f"--input takes NAME=NUMBER, not {pair.strip()!r}.")
        if name not in names:
            raise FieldlabError(f"The model has no input {name}. It has: {listed(names)}.")
        if name in constants:
            raise FieldlabError(f"--input gives {name} twice.")
        constants[name] = values
    return constants


def _has_samples(port: Port, array: Array, count: tuple[int, ...], main: Port) -> bool:
    """Return whether an input's first axis counts the samples, as the main input's does."""
    if not port.may_have_batch_of(main):
        return False
    is_same_axis = isinstance(port.sizes[0], str) and port.sizes[0] == main.sizes[0]
    return is_same_axis or array.shape[:1] == count


def _part_of_sample(port: Port, array: Array) -> NamedArray:
    _require_shape(port, array, ("", *port.sizes[1:]))
    return NamedArray(port.name, array.shape[1:])


def _constant(port: Port, array: Array, main: Port) -> tuple[float, ...]:
    if array.size != 1:
        _require_shape(port, array, port.sizes)
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise FieldlabError(f"The array {port.name} holds something other than finite numbers.")
    if array.size and (array == array.flat[0]).all():
        return (float(array.flat[0]),)
    if main.sizes[0] and isinstance(main.sizes[0], str) and main.sizes[0] in port.sizes:
        raise FieldlabError(
            f"The input {port.name} counts the samples along a later axis than its first, so it "
            "can be given only one value for all of them."
        )
    if array.size > MOST_VALUES_IN_CONSTANT:
        raise FieldlabError(
            f"The array {port.name} has no row for each sample, and a constant may have at most "
            f"{MOST_VALUES_IN_CONSTANT:,} values."
        )
    return tuple(map(float, array.flat))


def _require_shape(port: Port, array: Array, sizes: tuple[int | str, ...]) -> None:
    pairs = zip(sizes, array.shape, strict=False)
    if array.ndim != len(sizes) or any(
        isinstance(want, int) and want != got for want, got in pairs
    ):
        raise FieldlabError(
            f"The input {port.name} takes {in_words(sizes) or 'one number'}, and the array of "
            f"that name is {in_words(array.shape) or 'one number'}."
        )
