"""What a model takes in, and how samples reach it."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from onnx import ModelProto, TensorProto, helper

from fieldlab.core.arrays import Array, Floats, Ints
from fieldlab.core.errors import FieldlabError

Shape = tuple[int, ...]
Layout = Literal["channels first", "channels last", "flat"]
COLOUR_COUNTS = (1, 3, 4)
USUAL_SIDE = 224


class Feed(Protocol):
    """Samples on demand, in the model's own layout and scale. A NumPy array is a feed.

    Several threads may ask at once.
    """

    def __len__(self) -> int: ...

    def __getitem__(self, which: Ints | slice, /) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Subset:
    """Some of a feed's samples, as a feed."""

    feed: Feed
    indices: Ints

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, which: Ints | slice, /) -> Floats:
        return self.feed[self.indices[which]]


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int | None, ...]  # of one sample; None where the model takes any size
    dtype: np.dtype[Any]
    batch: int | None  # the number of samples at a time, if the model insists on one

    @classmethod
    def of(cls, model: ModelProto) -> "Input":
        # Old files list their weights among the inputs.
        weights = {tensor.name for tensor in model.graph.initializer}
        inputs = [value for value in model.graph.input if value.name not in weights]
        if not inputs:
            raise FieldlabError("The model has no input.")
        if len(inputs) > 1:
            names = ", ".join(value.name for value in inputs[:6])
            raise FieldlabError(
                f"The model has {len(inputs)} inputs ({names}), and Fieldlab can feed only one. "
                "Export it with the others fixed."
            )
        name = inputs[0].name
        tensor = inputs[0].type.tensor_type
        if tensor.elem_type in (TensorProto.UNDEFINED, TensorProto.STRING):
            raise FieldlabError(f"The model's input, {name}, is not an array of numbers.")
        sizes = [size.dim_value if size.dim_value > 0 else None for size in tensor.shape.dim]
        if len(sizes) < 2:
            raise FieldlabError(
                f"The model's input, {name}, does not state a shape with an axis for the samples. "
                "Export it with one."
            )
        return cls(
            name, tuple(sizes[1:]), helper.tensor_dtype_to_np_dtype(tensor.elem_type), sizes[0]
        )

    @property
    def layout(self) -> Layout:
        """Where a picture has its colours. Whatever is not channels × height × width is "flat"."""
        if len(self.shape) != 3:
            return "flat"
        if self.shape[2] in COLOUR_COUNTS and self.shape[0] not in COLOUR_COUNTS:
            return "channels last"
        return "channels first"

    def likely_shapes(self) -> list[Shape]:
        """Shapes of a sample to try, where the model leaves sizes open and no data settles them."""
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
            wanted = " × ".join(str(size or "any") for size in self.shape)
            given = " × ".join(map(str, shape))
            raise FieldlabError(f"The model takes samples of {wanted}, and these are {given}.")

    def prepare(self, samples: Array, batch: int | None) -> Array:
        """The samples in the model's own type, repeated as needed to fill `batch`."""
        self.check(samples.shape[1:])
        if batch is not None and len(samples) < batch:
            samples = np.resize(samples, (batch, *samples.shape[1:]))
        if self.dtype.kind in "iu":
            limits = np.iinfo(self.dtype)
            samples = np.clip(np.rint(samples), limits.min, limits.max)
        return np.ascontiguousarray(samples, self.dtype)

    def noise(self, count: int, shape: Shape) -> Floats:
        """Made-up samples, for running the model where there is no data."""
        values = np.random.default_rng(0).random(count * math.prod(shape), np.float32)
        return values.reshape(count, *shape)


def batches(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
