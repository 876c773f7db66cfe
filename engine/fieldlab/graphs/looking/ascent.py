"""Gradient ascent on a model's input: feature visualisation, after Olah and others (2017)."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from fieldlab.core.arrays import Array, Floats
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.gradient.backward import BackwardPass
from fieldlab.graphs.gradient.forward import forward_part
from fieldlab.graphs.inputs import Shape
from fieldlab.graphs.looking.canvas import PixelScale, SpectralCanvas
from fieldlab.graphs.looking.model import InspectedModel
from fieldlab.graphs.looking.tensors import as_maps, class_seed, require_maps, scores_tensor
from fieldlab.graphs.reading.layers import WeightedLayer
from fieldlab.graphs.reading.wiring import Wiring


class Pace(NamedTuple):
    steps: int
    rate: float
    most_shift: int  # pixels


FILTER_PACE = Pace(32, 0.16, 2)
CLASS_PACE = Pace(128, 0.06, 8)  # a whole object takes longer to form
NOISE = 0.01
MOST_NOISE = 1.5
PICTURES_IN_BATCH = 4
FLAT_IN_BATCH = 64
# The canvas's side, by the most pixels between two neighbours in the layer's map.
SIDES = {4: 32, 8: 48, 16: 64, math.inf: 96}
CLASS_SIDE = 128
MOST_SIDE_OF_CENTRE = 4  # a larger map is judged by its middle half


class FilterResponse:
    """A filter response measures what pictures do to one layer's filters, or to the classes.

    It uses a small canvas where the graph can take one, which is what makes the ascent quick.
    """

    def __init__(self, model: InspectedModel, layer: WeightedLayer | None) -> None:
        self.model = model
        self.layer = layer
        graph = model.graph
        if layer:
            require_maps(graph, layer)
        self._target = layer.output if layer else scores_tensor(graph)
        self._input = graph.input.ports[0].name
        self.is_flat = graph.input.layout == "flat"
        self.batch = graph.fixed_batch or (FLAT_IN_BATCH if self.is_flat else PICTURES_IN_BATCH)
        self.shape, forward = self._on_smallest_canvas()
        self._backward = BackwardPass(forward, [self._input])
        self.scale = PixelScale.of(model)
        is_class = layer is None or (model.classifies and layer is model.layers[-1])
        is_large = not self.is_flat and min(self.shape[:2]) >= max(SIDES.values())
        self.pace = CLASS_PACE if is_class and is_large else FILTER_PACE

    def seed(self, units: list[int]) -> Floats:
        """Return the weights on the layer's output that give each picture's response."""
        shape = self._backward.target_shape
        if self.layer is None:
            return class_seed(shape, units)
        seed = np.zeros(shape, np.float32)
        maps = as_maps(self.model.graph, self.layer, seed)
        for own, unit in zip(maps, units, strict=True):
            middle = own[(slice(unit, unit + 1), *map(judged_part, maps.shape[2:]))]
            middle[...] = 1 / middle.size
        return seed

    def measure(self, pictures: Floats, seed: Floats) -> tuple[Floats, Floats]:
        """Return each picture's response, and its gradient."""
        values, gradients = self._backward.run(self.scale.samples(pictures), seed)
        responses = (values[self._target] * seed).reshape(len(seed), -1).sum(axis=1)
        gradient = self.scale.gradient(gradients[self._input], self.shape)
        return np.nan_to_num(responses), np.nan_to_num(gradient, posinf=0, neginf=0)

    def _on_smallest_canvas(self) -> tuple[Shape, Wiring]:
        graph = self.model.graph
        height, width, channels = self.model.shape
        side = self._side()
        if not self.is_flat and side < min(height, width):
            first = graph.input.layout == "channels first"
            sample = (channels, side, side) if first else (side, side, channels)
            with suppress(FieldlabError):  # many graphs take only their own size
                forward = forward_part(graph.wiring, (self.batch, *sample), [self._target])
                if self._is_sound(forward.shapes[self._target]):
                    return (side, side, channels), forward
        whole = (self.batch, *graph.sample_shape)
        return self.model.shape, forward_part(graph.wiring, whole, [self._target])

    def _side(self) -> int:
        graph = self.model.graph
        if self.layer is None:
            return CLASS_SIDE
        own = np.broadcast_to(0, graph.wiring.shapes[self.layer.output])
        places = math.prod(as_maps(graph, self.layer, own).shape[2:])
        stride = round(math.sqrt(math.prod(self.model.shape[:2]) / places))
        return next(side for most, side in SIDES.items() if stride <= most)

    def _is_sound(self, shape: Shape) -> bool:
        """Return whether the target kept its layout, which a Reshape to fixed sizes can spoil."""
        usual = self.model.graph.wiring.shapes[self._target]
        if self.layer is None:
            return shape == (self.batch, *usual[1:])
        return shape[0] == self.batch and shape[self.layer.axis] == self.layer.units


def judged_part(side: int) -> slice:
    """Return the part of one axis of a map that a response is the mean of."""
    if side <= MOST_SIDE_OF_CENTRE:
        return slice(side // 2, side // 2 + 1)
    return slice(side // 4, side - side // 4)


class Ascent:
    """An ascent improves one batch of pictures. Each depends on its own filter alone."""

    def __init__(self, response: FilterResponse, units: list[int]) -> None:
        self.units = units
        self._response = response
        filled = np.resize(units, response.batch).tolist()
        self._seed = response.seed(filled)
        self._begin(filled)
        self._steps = 0
        self.responses = np.zeros(response.batch, np.float32)

    def _begin(self, units: list[int]) -> None:
        self._canvas = SpectralCanvas(*self._response.shape)
        shape = self._canvas.parameters
        # Every filter starts from the same noise, so that twins get pictures that look alike.
        self._random = np.random.default_rng(0)
        noise = NOISE * self._random.standard_normal(shape, np.float32)
        self._parameters = np.repeat(noise[None], len(units), axis=0)
        self._mean = np.zeros_like(self._parameters)
        self._square = np.zeros_like(self._parameters)
        self.pictures = self._canvas.pictures(self._parameters)

    def step(self) -> None:
        """Take one step of Adam, on a picture that is shifted a little so that noise cannot pay."""
        pace = self._response.pace
        shift = self._random.integers(-pace.most_shift, pace.most_shift + 1, 2)
        shifted = np.roll(self.pictures, shift, (2, 3))
        self.responses, gradient = self._response.measure(shifted, self._seed)
        ascent = self._canvas.ascent(self.pictures, np.roll(gradient, -shift, (2, 3)))
        self._steps += 1
        self._mean += 0.1 * (ascent - self._mean)
        self._square += 0.001 * (ascent * ascent - self._square)
        rate = pace.rate * math.sqrt(1 - 0.999**self._steps) / (1 - 0.9**self._steps)
        self._parameters += rate * self._mean / (np.sqrt(self._square) + 1e-12)
        # Behind a ReLU that is off there is no gradient, so try other pictures until it comes on.
        is_lost = ~self._square.any(axis=(1, 2, 3))
        if is_lost.any():
            noise = np.random.default_rng(self._steps).standard_normal(self._canvas.parameters)
            loudness = min(pace.rate * self._steps, MOST_NOISE) if self._steps < pace.steps else 0
            self._parameters[is_lost] = loudness * noise
        self.pictures = self._canvas.pictures(self._parameters)

    @property
    def pixels(self) -> Array:
        """Return the pictures as bytes: filters × height × width × channels."""
        pictures = np.moveaxis(self.pictures[: len(self.units)], 1, -1)
        return np.rint(255 * pictures).astype(np.uint8)


class BoundedAscent(Ascent):
    """A bounded ascent stays as near to the mean sample as a typical sample is.

    It serves a dense network, which has no tolerance of shifts, and which with no bound would
    drive every input to 0 or 1 (Erhan and others, 2009).
    """

    def _begin(self, units: list[int]) -> None:
        response = self._response
        model = response.model
        self._centre, self._radius = model.remembered("spread", None, lambda: _spread(response))
        self.pictures = np.repeat(self._centre[None], len(units), axis=0)

    def step(self) -> None:
        self.responses, gradient = self._response.measure(self.pictures, self._seed)
        # An input that is at its limit cannot use a share of the step.
        is_stuck = np.where(gradient > 0, self.pictures >= 1, self.pictures <= 0)
        gradient = np.where(is_stuck, 0, gradient)
        pace = self._response.pace
        stride = 2 * pace.rate * self._radius * (1 - self._steps / pace.steps)
        away = np.clip(self.pictures + stride * gradient / _lengths(gradient), 0, 1) - self._centre
        self.pictures = self._centre + away * np.minimum(self._radius / _lengths(away), 1)
        self._steps += 1


def _spread(response: FilterResponse) -> tuple[Floats, float]:
    """Return the mean sample, and a typical sample's distance from it."""
    model = response.model
    height, width, channels = response.shape
    if model.data is None:
        grey = np.full((channels, height, width), 0.5, np.float32)
        return grey, 0.25 * math.sqrt(grey.size)
    samples = model.feed(model.some(model.data.train).rows)[:]
    pictures = response.scale.pictures(samples, response.shape)
    mean = pictures.mean(axis=0)
    return mean, float(np.median(_lengths(pictures - mean)))


def _lengths(pictures: Floats) -> Floats:
    squares = np.square(pictures).sum(axis=(1, 2, 3), keepdims=True)
    return np.asarray(np.sqrt(squares) + np.float32(1e-30))
