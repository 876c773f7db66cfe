"""The crops of the data that excite a filter most, cut to the part that matters."""

from contextlib import suppress

import numpy as np
from PIL import Image

from fieldlab.core.arrays import Array, Doubles, Ints
from fieldlab.core.control import checkpoint
from fieldlab.core.errors import FieldlabError
from fieldlab.graphs.gradient.backward import BackwardPass
from fieldlab.graphs.gradient.forward import forward_part
from fieldlab.graphs.inputs import Feed
from fieldlab.graphs.looking.canvas import PixelScale
from fieldlab.graphs.looking.model import InspectedModel, checked_units
from fieldlab.graphs.looking.pictures import Crops, exciting_crops
from fieldlab.graphs.looking.tensors import as_maps, require_maps
from fieldlab.graphs.reading.layers import WeightedLayer

CROPS_KEPT = 8
PROBES = 6
INFLUENCE_KEPT = 0.9  # of the gradient's squares, along each axis
LEAST_SIDE = 8


def strongest_crops(
    model: InspectedModel, which: str | int, units: list[int], count: int = 4, side: int = 96
) -> Array:
    """Return bytes: filters × crops × side × side × channels, each filter's strongest first.

    The first call passes the data through the model, and serves every layer. A dense layer's crops
    are whole samples, and a signal's are left at their own size.
    """
    layer = model.layer(which)
    units = checked_units(units, layer.units, layer.name)
    require_maps(model.graph, layer)
    feed = model.feed(model.some(model.needed_data("Showing crops").train).rows)
    every = model.remembered("crops", None, lambda: exciting_crops(model.graph, feed, CROPS_KEPT))
    crops = every[layer.name]
    boxes = model.remembered("boxes", layer.name, lambda: tight_boxes(model, layer, crops, feed))
    samples = crops.samples[units, :count]
    scale = PixelScale.of(model)
    height, width, channels = model.shape
    size = (side, side) if height > 1 else (1, width)
    tiles = np.empty((*samples.shape, *size, channels), np.uint8)
    for sample in np.unique(samples):
        checkpoint()
        planes = 255 * scale.pictures(feed[sample : sample + 1], model.shape)[0]
        pictures = [Image.fromarray(np.rint(plane).astype(np.uint8)) for plane in planes]
        for row, rank in np.argwhere(samples == sample):
            top, left, bottom, right = boxes[units[row], rank].tolist()
            box = left, top, right, bottom
            parts = [own.crop(box).resize(size[::-1], Image.Resampling.BICUBIC) for own in pictures]
            tiles[row, rank] = np.dstack([np.asarray(part) for part in parts])
    return tiles


def tight_boxes(model: InspectedModel, layer: WeightedLayer, crops: Crops, feed: Feed) -> Ints:
    """Return boxes like the crops' own, but of the size of the effective receptive field.

    A deep filter's receptive field is the whole picture, but nearly all that moves it lies in a
    small part of that (Luo and others, 2016).
    """
    graph = model.graph
    picture = np.array(model.shape[:2])
    shape = graph.wiring.shapes[layer.output]
    others = np.delete(shape, [0, layer.axis])
    # Each place's number, as the crops count them, laid out as a map.
    numbers = np.expand_dims(np.arange(others.prod()).reshape(1, *others), layer.axis)
    grid = as_maps(graph, layer, numbers)[0, 0]
    if graph.input.layout == "flat" or grid.ndim != 2 or grid.size == 1:
        return np.broadcast_to(np.array([0, 0, *picture]), crops.boxes.shape)
    places = crops.places - grid.flat[0]  # negative for a class token
    cells = np.stack(np.unravel_index(places.clip(0), grid.shape), axis=-1)
    cell = picture / grid.shape
    size = (crops.boxes[..., 2:] - crops.boxes[..., :2]).max(axis=(0, 1))
    with suppress(FieldlabError):  # with no gradient, the whole receptive field must do
        size = np.minimum(size, np.maximum(_effective_size(model, layer, crops, feed), 2 * cell))
    size = np.minimum(np.maximum(size, LEAST_SIDE), picture).astype(np.intp)
    corners = np.rint((cells + 0.5) * cell - size / 2).clip(0, picture - size).astype(np.intp)
    boxes = np.concatenate([corners, corners + size], axis=-1)
    return np.where(places[..., None] < 0, [0, 0, *picture], boxes)


def _effective_size(
    model: InspectedModel, layer: WeightedLayer, crops: Crops, feed: Feed
) -> Doubles:
    """Return the side that holds most of the gradient, for some filters' strongest crops."""
    graph = model.graph
    name = graph.input.ports[0].name
    shape = (graph.fixed_batch or 1, *graph.sample_shape)
    backward = BackwardPass(forward_part(graph.wiring, shape, [layer.output]), [name])
    scale = PixelScale.of(model)
    sides = []
    for unit in np.linspace(0, layer.units - 1, PROBES).astype(int):
        checkpoint()
        seed = np.zeros(backward.target_shape, np.float32)
        np.moveaxis(seed, layer.axis, 1)[0, unit : unit + 1].flat[crops.places[unit, 0]] = 1
        samples = np.resize(feed[crops.samples[unit, :1]], shape)
        gradient = scale.laid_out(backward.run(samples, seed)[1][name], model.shape)[0]
        influence = np.square(gradient, dtype=np.float64).sum(axis=0)
        for profile in (influence.sum(axis=1), influence.sum(axis=0)):
            tails = np.array([1 - INFLUENCE_KEPT, 1 + INFLUENCE_KEPT]) / 2
            first, last = np.searchsorted(profile.cumsum(), tails * profile.sum())
            sides.append(last + 1 - first)
    return np.full(2, np.median(sides))
