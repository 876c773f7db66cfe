"""Small square patches of photographs."""

from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.data.readers.raw import Raw

PATCH_SIDE = 16
TRAINING_PATCHES = 10_000
TEST_PATCHES = 2000
# Of the full scale: contrast below this is mostly noise, and is not amplified.
LEAST_CONTRAST = 0.02
CONTRAST = 0.35
WHITENING_CUTOFF = 0.25  # cycles a pixel


def cut(photos: Sequence[Array], side: int, whiten: bool = False) -> Raw:
    """Cut patches. The test ones come from each photograph's right fifth, and no others do."""
    if side < 2 or any(photo.shape[0] < side or photo.shape[1] < 2 * side for photo in photos):
        raise FieldlabError(
            f"Patches of {side} pixels need pictures at least that high and twice as wide, "
            "and a side of 2 or more."
        )
    if whiten:
        photos = [_whitened(photo) for photo in photos]
    random = np.random.RandomState(0)  # its stream is frozen, so a saved run finds the same patches
    edges = [photo.shape[1] - max(side, photo.shape[1] // 5) for photo in photos]
    left = [photo[:, :edge] for photo, edge in zip(photos, edges, strict=True)]
    right = [photo[:, edge:] for photo, edge in zip(photos, edges, strict=True)]
    train = _sample(left, side, TRAINING_PATCHES, random)
    test = _sample(right, side, TEST_PATCHES, random)
    if whiten:  # three standard deviations reach from 0.1 to 0.9
        scale = 0.4 / (3 * train.std() + 1e-12)
        train, test = (np.clip(scale * part, -0.4, 0.4) for part in (train, test))
        note = f"Whitened, and cut into patches of {side}×{side} that keep their contrast."
    else:
        for part in (train, test):
            part *= CONTRAST / np.hypot(part.std(axis=1, keepdims=True), LEAST_CONTRAST)
        note = (
            f"Cut into patches of {side}×{side}, each with its brightness and contrast evened out."
        )
    shape = (-1, side, side, *photos[0].shape[2:])
    x, x_test = (
        np.rint(255 * np.clip(part + 0.5, 0, 1)).astype(np.uint8).reshape(shape)
        for part in (train, test)
    )
    recipe = {"patch": side, "whitened": whiten}
    options = {"patch", "whiten"}
    return Raw(x, x_test=x_test, full_scale=255, recipe=recipe, options=options, notes=[note])


def _whitened(photo: Array) -> Array:
    """Even out a photograph's spectrum, which falls as 1/f, short of the finest noise."""
    frequency = np.hypot(np.fft.fftfreq(photo.shape[0])[:, None], np.fft.rfftfreq(photo.shape[1]))
    gain = frequency * np.exp(-((frequency / WHITENING_CUTOFF) ** 4))
    spectrum = np.fft.rfft2(photo, axes=(0, 1)) * gain.reshape(gain.shape + (1,) * (photo.ndim - 2))
    return np.fft.irfft2(spectrum, photo.shape[:2], axes=(0, 1))


def _sample(photos: Sequence[Array], side: int, count: int, random: np.random.RandomState) -> Array:
    patches = np.empty((count, side, side, *photos[0].shape[2:]), np.float64)
    for i, (down, across) in enumerate(random.random_sample((count, 2))):
        photo = photos[i % len(photos)]
        top = int(down * (photo.shape[0] - side + 1))
        left = int(across * (photo.shape[1] - side + 1))
        patches[i] = photo[top : top + side, left : left + side]
    rows = patches.reshape(count, -1) / max(max(float(photo.max()) for photo in photos), 1e-12)
    return np.asarray(rows - rows.mean(axis=1, keepdims=True))
