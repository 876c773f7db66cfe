"""A data set's rows, as an ONNX model takes them: in its size, layout and scale."""

import json
import math
from contextlib import suppress
from dataclasses import replace

import msgspec
import numpy as np
from onnx import ModelProto
from PIL import Image

from fieldlab.core.arrays import Floats, Ints, Rows, as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.core.text import spelt
from fieldlab.data.preparation import Preparation
from fieldlab.feeding.expected_input import ExpectedInput
from fieldlab.graphs.inputs import Input
from fieldlab.graphs.running.graph import Graph
from fieldlab.graphs.settings import FeedSettings
from fieldlab.runs.graph_record import Signature


def picture_shape(graph: Graph) -> tuple[int, ...] | None:
    """Return height × width (× channels), or None if the model takes no pictures."""
    if graph.input.layout == "flat":
        return None
    shape = graph.sample_shape
    shape = (*shape[1:], shape[0]) if graph.input.layout == "channels first" else shape
    return shape[:2] if shape[2] == 1 else shape


def expected_by(model: ModelProto, given: Input) -> ExpectedInput:
    shape = tuple(size or 0 for size in given.shape)
    if given.arrays:
        side_by_side = Preparation(shape, as_they_are=True, arrays=given.arrays)
        return ExpectedInput(shape, preparation=side_by_side)
    return ExpectedInput(shape, given.layout, _own_preparation(model))


def _own_preparation(model: ModelProto) -> Preparation | None:
    """Return the preparation in a model that Fieldlab exported, less what its graph does."""
    for entry in model.metadata_props:
        if entry.key == "preparation":
            with suppress(ValueError):
                known = msgspec.convert(json.loads(entry.value), Preparation)
                if len(known.shape) == 1:
                    known = replace(known, low=(0.0,), high=(1.0,), as_they_are=True)
                return replace(known, invert=False)
    return None


class RowFeed:
    """This feed converts a batch when it is asked for, so the rows stay as small as they are.

    With `strict`, values that the model could take only by changing them are refused.
    """

    def __init__(
        self,
        graph: Graph,
        rows: Rows,
        preparation: Preparation,
        settings: FeedSettings,
        signature: Signature,
        strict: bool = True,
    ) -> None:
        self._graph = graph
        self._rows = rows
        self._preparation = preparation
        self._settings = settings
        self._signature = signature
        self._strict = strict
        self._picture = picture_shape(graph)

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, which: Ints | slice, /) -> Floats:
        x = as_floats(self._rows[which])
        if self._signature.own_values:
            x = self._preparation.restored(x)
        is_picture = len(self._preparation.shape) > 1 or self._signature.in_order
        x = self._as_pictures(x) if self._picture and is_picture else self._as_values(x)
        if self._strict:
            # Resizing gives pixels between the whole numbers.
            is_resized = x[:1].size != self._rows[:1].size
            for port, values in self._graph.input.parts(x).items():
                port.check_values(values, may_round=is_resized)
        return x

    def _as_pictures(self, x: Floats) -> Floats:
        channels = 1 if self._graph.input.layout == "channels first" else -1
        if self._signature.in_order:
            x = np.moveaxis(x.reshape(len(x), *self._graph.sample_shape), channels, -1)
        else:
            x = self._resized(x)
        x = self._normalised(x[..., ::-1] if self._settings.bgr else x)
        return np.ascontiguousarray(np.moveaxis(x, -1, channels), np.float32)

    def _as_values(self, x: Floats) -> Floats:
        x = self._normalised(self._with_category_indices(x))
        if x.shape[1] != math.prod(self._graph.sample_shape):
            raise FieldlabError(
                f"The model takes samples of {spelt(self._graph.sample_shape)}, and these have "
                f"{x.shape[1]:,} values."
            )
        return x.reshape(len(x), *self._graph.sample_shape)

    def _resized(self, x: Floats) -> Floats:
        """Return the rows as samples × height × width × channels, in the model's size."""
        assert self._picture
        height, width, channels = (*self._picture, 1)[:3]
        x = x.reshape(len(x), *self._preparation.shape[:2], -1)
        if x.shape[3] == 3 and channels == 1:
            x = (x @ np.array([0.299, 0.587, 0.114], np.float32))[..., None]
        if x.shape[3] not in (1, channels):
            raise FieldlabError(
                f"The model takes {channels} channels, and these have {x.shape[3]}."
            )
        if x.shape[1:3] != (height, width):
            planes = np.moveaxis(x, -1, 1).reshape(-1, *x.shape[1:3])
            sized = [
                Image.fromarray(p).resize((width, height), Image.Resampling.BILINEAR)
                for p in planes
            ]
            x = np.moveaxis(np.array(sized).reshape(len(x), -1, height, width), 1, -1)
        return np.broadcast_to(x, (len(x), height, width, channels))

    def _normalised(self, x: Floats) -> Floats:
        """Apply the mean and the deviation to a picture's channels, or to a table's columns."""
        for name in ("mean", "std"):
            values = getattr(self._settings, name)
            if values and len(values) not in (1, x.shape[-1]):
                raise FieldlabError(f"{name} has {len(values)} values, and needs {x.shape[-1]}.")
        if self._settings.mean:
            x = x - np.array(self._settings.mean, np.float32)
        if self._settings.std:
            x = np.divide(x, self._settings.std, dtype=np.float32)
        return x

    def _with_category_indices(self, x: Floats) -> Floats:
        """Turn one-hot columns back into indices, which is how our own exports take a category."""
        columns = self._preparation.columns
        if not len(columns) == math.prod(self._graph.sample_shape) < x.shape[1]:
            return x
        ends = np.cumsum([len(column.categories) or 1 for column in columns])
        parts = zip(columns, np.split(x, ends[:-1], axis=1), strict=True)
        values = [
            np.where(part.any(axis=1), part.argmax(axis=1), -1) if column.categories else part[:, 0]
            for column, part in parts
        ]
        return np.stack(values, axis=1, dtype=np.float32)
