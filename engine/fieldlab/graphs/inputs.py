"""What a model takes in, and how samples reach it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from onnx import ModelProto, TensorProto, helper

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import listed
from fieldlab.data.preparation import NamedArray
from fieldlab.runs.graph_record import Signature

Shape = tuple[int, ...]
Layout = Literal["channels first", "channels last", "flat"]
COLOUR_COUNTS = (1, 3, 4)
USUAL_SIDE = 224  # only for counting the work of a model that has no data
LARGEST_EXACT = 2**24 - 1  # rows are float32, which skips whole numbers beyond this
ROUNDING_ERROR = 0.01


class Feed(Protocol):
    """A feed gives samples on demand, in the model's layout and scale. A NumPy array is one.

    Several threads may ask at once.
    """

    def __len__(self) -> int: ...

    def __getitem__(self, which: Ints | slice, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Subset:
    """A subset is a feed of some of another feed's samples."""

    feed: Feed
    indices: Ints

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, which: Ints | slice, /) -> Floats:
        return self.feed[self.indices[which]]


@dataclass(frozen=True)
class Port:
    """A port is one of a model's inputs, as its file declares it."""

    name: str
    sizes: tuple[int | str, ...]  # of every axis; an open one has a name, which may be empty
    dtype: np.dtype[Any]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Return the shape of one sample, with None where the model takes any size."""
        return tuple(size if isinstance(size, int) else None for size in self.sizes[1:])

    def may_have_batch_of(self, other: "Port") -> bool:
        """Return whether this input's first axis can be as long as the other's."""
        if not (self.sizes and other.sizes):
            return False
        return isinstance(self.sizes[0], str) or self.sizes[0] == other.sizes[0]

    def cast(self, values: Array) -> Array:
        if self.dtype.kind in "iu":
            limits = np.iinfo(self.dtype)
            values = np.clip(np.rint(values), limits.min, limits.max)
        return np.asarray(values, self.dtype, order="C")

    def check_values(self, values: Array, may_round: bool = False) -> None:
        """Refuse numbers that an input of whole numbers could take only by changing them."""
        if self.dtype.kind == "f" or not values.size:
            return
        low, high = 0, 1
        if self.dtype.kind != "b":
            low = max(np.iinfo(self.dtype).min, -LARGEST_EXACT)
            high = min(np.iinfo(self.dtype).max, LARGEST_EXACT)
        whole = np.rint(values)
        wrong = (whole < low) | (whole > high)
        if not may_round:
            wrong |= np.abs(values - whole) > ROUNDING_ERROR
        if wrong.any():
            raise FieldlabError(
                f"The model's input {self.name} takes whole numbers from {low:,} to {high:,}, "
                f"and would get {values[wrong].flat[0]:g}."
            )

    def filled(self, values: tuple[float, ...], known: Mapping[str, int], count: int) -> Array:
        """Return a constant for this input, beside `count` samples.

        `known` has the lengths of the open axes that the samples settle, by their names.
        """
        unknown = [count if axis == 0 else 1 for axis in range(len(self.sizes))]
        if len(values) > 1 and unknown:
            unknown[-1] = len(values)
        shape = [
            size if isinstance(size, int) else known.get(size, otherwise)
            for size, otherwise in zip(self.sizes, unknown, strict=True)
        ]
        if len(values) not in (math.prod(shape[axis:]) for axis in range(len(shape) + 1)):
            raise FieldlabError(
                f"The input {self.name} is {in_words(self.sizes) or 'one number'}, and "
                f"{len(values)} values do not fill that."
            )
        return self.cast(np.resize(values, shape))


def ports_of(model: ModelProto) -> list[Port]:
    # Old files list their weights among the inputs.
    weights = {tensor.name for tensor in model.graph.initializer}
    ports = []
    for value in model.graph.input:
        if value.name in weights:
            continue
        tensor = value.type.tensor_type
        if tensor.elem_type in (TensorProto.UNDEFINED, TensorProto.STRING):
            raise FieldlabError(f"The model's input, {value.name}, is not an array of numbers.")
        sizes = [d.dim_value if d.dim_value > 0 else d.dim_param for d in tensor.shape.dim]
        dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        ports.append(Port(value.name, tuple(sizes), dtype))
    return ports


def main_port(ports: Sequence[Port]) -> Port:
    """Return the input whose first axis most surely counts the samples."""
    return max(
        ports,
        key=lambda port: (bool(port.shape), bool(port.shape) and isinstance(port.sizes[0], str)),
    )


def in_words(shape: tuple[int | str | None, ...]) -> str:
    return " × ".join(str(size) if isinstance(size, int) else "any" for size in shape)


@dataclass(frozen=True)
class Input:
    """The input is all that a model is given. Several ports share one row of a sample's values."""

    ports: tuple[Port, ...]  # that the samples fill
    arrays: tuple[NamedArray, ...]  # what each of them takes of a row, if there are several
    constants: dict[Port, tuple[float, ...]]

    @classmethod
    def of(cls, model: ModelProto, signature: Signature) -> "Input":
        every = ports_of(model)
        constants = {p: signature.constants[p.name] for p in every if p.name in signature.constants}
        ports = tuple(port for port in every if port not in constants)
        if not ports:
            raise FieldlabError("The model has no input for the samples.")
        if not any(port.shape for port in ports):
            raise FieldlabError(
                f"The model's input, {ports[0].name}, does not state a shape with an axis for the "
                "samples. Export it with one."
            )
        if bare := [port.name for port in ports if not port.may_have_batch_of(main_port(ports))]:
            raise FieldlabError(
                f"The model also takes {listed(bare)}. Give a value with --input {bare[0]}=VALUE."
            )
        arrays = signature.arrays
        if len(ports) > 1 and not arrays:
            alone = {port.name: cls((port,), (), {}) for port in ports}
            arrays = tuple(NamedArray(name, own.likely_shapes()[0]) for name, own in alone.items())
        return cls(ports, arrays, constants)

    @property
    def names(self) -> list[str]:
        return [port.name for port in (*self.ports, *self.constants)]

    @property
    def shape(self) -> tuple[int | None, ...]:
        """Return the shape of one sample, with None where the model takes any size."""
        if self.arrays:
            return (sum(math.prod(array.shape) for array in self.arrays),)
        return self.ports[0].shape

    @property
    def batch(self) -> int | None:
        """Return the number of samples at a time, if the model insists on one."""
        return next((p.sizes[0] for p in self.ports if isinstance(p.sizes[0], int)), None)

    @property
    def layout(self) -> Layout:
        """Return where a picture has its colours, or "flat" for whatever is no picture."""
        if len(self.shape) != 3:
            return "flat"
        if self.shape[2] in COLOUR_COUNTS and self.shape[0] not in COLOUR_COUNTS:
            return "channels last"
        return "channels first"

    def likely_shapes(self) -> list[Shape]:
        """Return the shapes to try, where the model leaves sizes open and no data settles them."""
        shapes = []
        for side in (USUAL_SIDE, 32, 28):
            for colours in (3, 1):
                guess = [side] * len(self.shape)
                if self.layout == "channels first":
                    guess[0] = colours
                sizes = zip(self.shape, guess, strict=True)
                shapes.append(tuple(stated or guessed for stated, guessed in sizes))
        return list(dict.fromkeys(shapes))

    def check(self, shape: Shape) -> None:
        """Refuse a shape of sample that the model does not take."""
        sizes = zip(self.shape, shape, strict=False)
        if len(shape) != len(self.shape) or any(want not in (None, got) for want, got in sizes):
            raise FieldlabError(
                f"The model takes samples of {in_words(self.shape)}, and these are "
                f"{in_words(shape)}."
            )

    def parts(self, samples: Array) -> dict[Port, Array]:
        """Return each input's share of the samples."""
        if not self.arrays:
            return {self.ports[0]: samples}
        ends = np.cumsum([math.prod(array.shape) for array in self.arrays])
        pieces = zip(self.ports, self.arrays, np.split(samples, ends[:-1], axis=1), strict=True)
        return {port: piece.reshape(len(samples), *array.shape) for port, array, piece in pieces}

    def prepare(self, samples: Array, batch: int | None) -> dict[str, Array]:
        """Return an array for each input, with the samples repeated as needed to fill `batch`."""
        self.check(samples.shape[1:])
        if batch is not None and len(samples) < batch:
            samples = np.resize(samples, (batch, *samples.shape[1:]))
        given = {}
        known: dict[str, int] = {}
        for port, values in self.parts(samples).items():
            given[port.name] = port.cast(values)
            axes = zip(port.sizes, values.shape, strict=True)
            known |= {size: length for size, length in axes if size and isinstance(size, str)}
        for port, constant in self.constants.items():
            given[port.name] = port.filled(constant, known, len(samples))
        return given

    def noise(self, count: int, shape: Shape) -> Floats:
        """Return random samples, for running the model where there is no data."""
        values = np.random.default_rng(0).random(count * math.prod(shape), np.float32)
        return values.reshape(count, *shape)


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
