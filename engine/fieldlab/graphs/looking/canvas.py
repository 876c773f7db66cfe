"""How an ideal picture is held while it forms, and how it reaches the model."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import fft, special

from fieldlab.core.arrays import Array, Floats
from fieldlab.graphs.inputs import Shape
from fieldlab.graphs.looking.model import InspectedModel

# A square root of the covariance of ImageNet's colours, as Olah and others (2017) measured it.
COLOURS = np.array([[0.26, 0.09, 0.02], [0.27, 0.0, -0.05], [0.27, -0.09, 0.03]], np.float32)
COLOURS /= np.linalg.norm(COLOURS, axis=0).max()
DAMPING = 4


class SpectralCanvas:
    """A spectral canvas holds pictures as spectra scaled by 1/frequency, in decorrelated colours.

    A step of one size for every parameter then changes a picture as photographs vary, mostly in
    broad shapes and in brightness. Steps on the pixels themselves would give noise.
    Pictures are samples × channels × height × width.
    """

    def __init__(self, height: int, width: int, channels: int) -> None:
        self._size = height, width
        frequencies = np.hypot(fft.fftfreq(height)[:, None], fft.rfftfreq(width))
        self._scale = (1 / np.maximum(frequencies, 1 / max(self._size)) / DAMPING).astype("f4")
        self._colours = COLOURS if channels == 3 else np.eye(channels, dtype=np.float32)
        self.parameters = channels, height, 2 * (width // 2 + 1)  # real and imaginary, in turn

    def pictures(self, parameters: Floats) -> Floats:
        planes = fft.irfft2(parameters.view(np.complex64) * self._scale, self._size, norm="ortho")
        return np.asarray(special.expit(_mixed(self._colours, planes)))

    def ascent(self, pictures: Floats, gradient: Floats) -> Floats:
        """Return the parameters' gradient, up to a factor for each, which Adam divides out."""
        planes = _mixed(self._colours.T, gradient * pictures * (1 - pictures))
        spectrum: Array = fft.rfft2(planes, norm="ortho") * self._scale
        return np.ascontiguousarray(spectrum, np.complex64).view(np.float32)


def _mixed(matrix: Floats, planes: Array) -> Array:
    return np.asarray(matrix @ planes.reshape(*planes.shape[:2], -1)).reshape(planes.shape)


@dataclass(frozen=True, eq=False)
class PixelScale:
    """A pixel scale turns pictures with values from 0 to 1 into a model's samples, and back.

    Pictures are samples × channels × height × width, with red first.
    """

    black: Floats  # as the model takes it, laid out as one picture
    white: Floats
    is_channels_first: bool
    is_blue_first: bool
    flat_shape: Shape | None  # of a sample, if the model does not take it as a picture

    @classmethod
    def of(cls, model: InspectedModel) -> "PixelScale":
        """Return the scale by which the run feeds its data, found by feeding black and white."""
        graph = model.graph
        is_flat = graph.input.layout == "flat"
        is_blue_first = bool(model.run.graphs and model.run.settings.bgr)
        layout = graph.input.layout == "channels first", is_blue_first
        flat_shape = graph.sample_shape if is_flat else None
        levels = np.array(_range_of_rows(model), np.float32)
        ends = model.feed(levels[:, None].repeat(math.prod(model.run.shape), axis=1))[:2]
        black, white = cls(ends, ends, *layout, flat_shape).laid_out(ends, model.shape)
        if not is_flat:  # so that it serves a canvas of any size
            black, white = black[:, :1, :1], white[:, :1, :1]
        return cls(black, white, *layout, flat_shape)

    def samples(self, pictures: Floats) -> Floats:
        values = self.black + (self.white - self.black) * pictures
        values = values[:, ::-1] if self.is_blue_first else values
        values = values if self.is_channels_first else np.moveaxis(values, 1, -1)
        if self.flat_shape:
            values = values.reshape(len(values), *self.flat_shape)
        return np.ascontiguousarray(values, np.float32)

    def pictures(self, samples: Floats, shape: Shape) -> Floats:
        """Return the pictures behind some samples. `shape` is height × width × channels."""
        span = np.where(self.white == self.black, 1, self.white - self.black)
        return np.asarray((self.laid_out(samples, shape) - self.black) / span).clip(0, 1)

    def gradient(self, of_samples: Floats, shape: Shape) -> Floats:
        """Return the gradient of the pictures, given that of their samples."""
        return self.laid_out(of_samples, shape) * (self.white - self.black)

    def laid_out(self, samples: Floats, shape: Shape) -> Floats:
        """Return samples with their axes and colours in the order of pictures."""
        if not self.is_channels_first:
            samples = np.moveaxis(samples.reshape(len(samples), *shape), -1, 1)
        return samples[:, ::-1] if self.is_blue_first else samples


def _range_of_rows(model: InspectedModel) -> tuple[float, float]:
    known = model.run.preparation
    if known and known.as_they_are and model.data and model.data.train.rows.itemsize > 1:
        return float(model.data.train.rows.min()), float(model.data.train.rows.max())
    takes_bytes = model.graph.input.ports[0].dtype == np.uint8
    return 0, 255 if takes_bytes and model.run.data is None else 1
