"""Restricted Boltzmann machines, trained by CD-1 as in Hinton and Salakhutdinov (2006).

Batches follow one another, so the cores share a batch: each owns a band of the hidden units, and
they meet once a batch, to add up the reconstruction.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fieldlab.compute import kernels
from fieldlab.compute.pool import even_slices, serial_blas, together, workers
from fieldlab.compute.skip_zeros import SparseRows, pays
from fieldlab.core.arrays import Floats, Rows, as_floats
from fieldlab.core.errors import FieldlabError
from fieldlab.growth.settings import GrowSettings
from fieldlab.nn.network import Layer
from fieldlab.runs.growth_record import Path, Rbm

START_SD = 0.1
EARLY_EPOCHS = 5
EARLY_MOMENTUM = 0.5
LATE_MOMENTUM = 0.9
LINEAR_RATE_SHARE = 0.01
# Healthy weights stay below about 20.
DIVERGED = 1e3
SETTLING_EPOCHS = 10
LEAST_WORK_IN_BAND = 1.5e6
UNITS_IN_BAND = 256
# The paper's four data sets reach 70 and 1.7, so they are trained as the paper trains them.
MOST_BRIGHTNESS = 80
MOST_BRIGHTNESS_OVER_VARIANCE = 2
MOST_ROWS_TO_GUESS = 2500
# Centred units start mostly off. With half of a wide layer on, the first updates overshoot.
QUIET_BIAS = -2


@dataclass(frozen=True)
class _Update:
    momentum: float
    gain: float  # the rate over the batch's size
    decay: float  # the rate times the weight cost


class _Band:
    """A band is some of the hidden units, with their own weights, velocities and noise.

    The weights are held as inputs × units, in which the two upward products are quickest.
    """

    def __init__(
        self, weight: Floats, bias: Floats, batch: int, binary: bool, random: np.random.Generator
    ):
        self.weight = weight.T.copy()
        self._bias = bias
        self._binary = binary
        self._random = random
        self._velocity = np.zeros_like(self.weight)
        self._gradient = np.empty_like(self.weight)
        self._bias_velocity = np.zeros_like(bias)
        self._bias_gradient = np.empty_like(bias)
        # The data's hidden means above minus the reconstruction's: one product is the gradient.
        self._hidden = np.empty((2 * batch, len(bias)), np.float32)
        self._states = np.empty((batch, len(bias)), np.float32)

    def sample(self, v: Floats, partial: Floats) -> None:
        """Do the positive phase, and write this band's share of the reconstruction."""
        h = self._hidden[: len(v)]
        states = self._states[: len(v)]
        np.matmul(v, self.weight, out=h)
        draw = self._random.random if self._binary else self._random.standard_normal
        draw(dtype=np.float32, out=states)
        on = kernels.sample_hidden(h, self._bias, states, self._binary)
        if self._binary and pays(on / states.size, len(self.weight)):
            SparseRows(states.astype(np.uint8) * np.uint8(255)).times(
                self.weight.T, partial[: len(v)]
            )
        else:
            np.matmul(states, self.weight.T, out=partial[: len(v)])

    def learn(self, both: Floats, update: _Update) -> None:
        """Do the negative phase and the update. `both` is the data above its reconstruction."""
        n = len(both) // 2
        h = self._hidden[: 2 * n]
        np.matmul(both[n:], self.weight, out=h[n:])
        kernels.contrast_hidden(h[n:], self._bias, h[:n], self._binary, self._bias_gradient)
        np.matmul(both.T, h, out=self._gradient)
        weights = self.weight.ravel(), self._velocity.ravel(), self._gradient.ravel()
        kernels.momentum_step(*weights, update.momentum, update.gain, update.decay)
        biases = self._bias, self._bias_velocity, self._bias_gradient
        kernels.momentum_step(*biases, update.momentum, update.gain, 0)


def band_slices(units: int, inputs: int, batch: int) -> list[slice]:
    if units * inputs * batch < 2 * LEAST_WORK_IN_BAND:
        return [slice(0, units)]
    return even_slices(units, 2 * -(-units // (2 * UNITS_IN_BAND)))


def needs_centring(rows: Rows) -> bool:
    """Tell whether Hinton's recipe would kill units on this data.

    An update moves a unit's input for all images together, in proportion to the squared length of
    the mean image. If that is large, or drowns the differences between the images, a few updates
    switch the unit off for good.
    """
    x = as_floats(rows[:: -(-len(rows) // MOST_ROWS_TO_GUESS)])
    brightness = float(np.sum(x.mean(axis=0) ** 2))
    variance = float(np.sum(x.var(axis=0)))
    return brightness > min(MOST_BRIGHTNESS, MOST_BRIGHTNESS_OVER_VARIANCE * variance)


def _logit(mean: Floats) -> Floats:
    p = np.clip(mean, 0.01, 0.99)
    return np.asarray(np.log(p / (1 - p)), np.float32)


def train_rbm(
    rows: Rows, path: Path, settings: GrowSettings, linear: bool = False
) -> Iterator[Rbm]:
    """Yield the RBM after each epoch. Its seed is (seed, layer, size), whichever search asks."""
    random = np.random.default_rng([settings.seed, len(path), path[-1]])
    units = path[-1]
    inputs = rows.shape[1]
    weight = START_SD * random.standard_normal((units, inputs), np.float32)
    bias = np.zeros(units, np.float32)
    visible_bias, visible_velocity, visible_gradient = np.zeros((3, inputs), np.float32)
    shuffled = as_floats(rows[random.permutation(len(rows))])
    centre = np.zeros(inputs, np.float32)
    if settings.centring == "on":
        centre = shuffled.mean(axis=0)
        shuffled -= centre
        visible_bias[:] = _logit(centre)  # the first reconstruction is near the mean image
        bias[:] = 0 if linear else QUIET_BIAS
    batches = [shuffled[part] for part in even_slices(len(rows), -(-len(rows) // settings.batch))]
    most = max(len(batch) for batch in batches)
    parts = band_slices(units, inputs, most)
    bands = [
        _Band(weight[part], bias[part], most, not linear, noise)
        for part, noise in zip(parts, random.spawn(len(parts)), strict=True)
    ]
    partial = np.empty((len(bands), most, inputs), np.float32)
    stacked = np.empty((2 * most, inputs), np.float32)
    rate = settings.rate * (LINEAR_RATE_SHARE if linear else 1)

    shares = even_slices(len(bands), workers())

    def advance(finished: tuple[Floats, _Update] | None, upcoming: Floats | None) -> None:
        @np.errstate(all="ignore")  # divergence is caught once an epoch
        def work(share: slice) -> None:
            for band, own in zip(bands[share], partial[share], strict=True):
                if finished:
                    band.learn(*finished)
                if upcoming is not None:
                    band.sample(upcoming, own)

        together(work, shares)

    for epoch in range(1, settings.epochs + 1):
        momentum = EARLY_MOMENTUM if epoch <= EARLY_EPOCHS else LATE_MOMENTUM
        error = 0.0
        finished = None
        with serial_blas():
            for v in batches:
                advance(finished, v)
                both = stacked[: 2 * len(v)]
                gain = rate / len(v)
                error += kernels.reconstruct_visible(
                    partial, visible_bias, centre, v, both, visible_gradient
                )
                kernels.momentum_step(
                    visible_bias, visible_velocity, visible_gradient, momentum, gain, 0
                )
                finished = both, _Update(momentum, gain, rate * settings.weight_cost)
            advance(finished, None)
            weight = np.vstack([band.weight.T for band in bands])
            plain_bias = bias - weight @ centre  # w·(v − centre) + b, written as w·v + b′
        judged = epoch == settings.epochs >= SETTLING_EPOCHS and not linear
        useless = judged and error / len(rows) > 1.25 * shuffled.var(axis=0).sum() + 0.01 * inputs
        if useless or not -DIVERGED < weight.min() <= weight.max() < DIVERGED:
            symptom = "it rebuilds worse than the mean image" if useless else "its weights ran away"
            raise FieldlabError(
                f"The RBM of layer {len(path)} diverged by epoch {epoch}: {symptom}. "
                f"Lower the RBM rate from {settings.rate:g}."
            )
        up = Layer(weight, plain_bias, "linear" if linear else "sigmoid")
        yield Rbm(path, up, visible_bias.copy(), epoch, error / len(rows))
