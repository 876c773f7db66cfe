"""Small square patches of photographs."""

from collections.abc import Sequence

import numpy as np

from fieldlab.core.arrays import Array
from fieldlab.core.errors import FieldlabError
from fieldlab.data.readers.raw import Raw

PATCH_SIDE = 16
TRAINING_PATCHES, TEST_PATCHES = 10_000, 2000
# Of the full scale: contrast below this is mostly noise, and is not amplified.
LEAST_CONTRAST = 0.02
CONTRAST = 0.35


def cut(photos: Sequence[Array], side: int) -> Raw:
    """Test patches come from each photograph's right-hand fifth, which training never sees."""
    if side < 2 or any(photo.shape[0] < side or photo.shape[1] < 2 * side for photo in photos):
        raise FieldlabError(
            f"Patches of {side} pixels need pictures at least that high and twice as wide, "
            "and a side of 2 or more."
        )
    random = np.random.RandomState(0)  # its stream is frozen, so a saved run finds the same patches
    edges = [photo.shape[1] - max(side, photo.shape[1] // 5) for photo in photos]
    left = [photo[:, :edge] for photo, edge in zip(photos, edges, strict=True)]
    right = [photo[:, edge:] for photo, edge in zip(photos, edges, strict=True)]
    train, test = (
        _sample(left, side, TRAINING_PATCHES, random),
        _sample(right, side, TEST_PATCHES, random),
    )
    note = f"Cut into patches of {side}×{side}, each with its brightness and contrast evened out."
    return Raw(train, x_test=test, full_scale=255, patch=side, options={"patch"}, notes=[note])


def _sample(photos: Sequence[Array], side: int, count: int, random: np.random.RandomState) -> Array:
    patches = np.empty((count, side, side, *photos[0].shape[2:]), np.float64)
    for i, (down, across) in enumerate(random.random_sample((count, 2))):
        photo = photos[i % len(photos)]
        top, left = (
            int(down * (photo.shape[0] - side + 1)),
            int(across * (photo.shape[1] - side + 1)),
        )
        patches[i] = photo[top : top + side, left : left + side]
    rows = patches.reshape(count, -1) / max(max(float(photo.max()) for photo in photos), 1e-12)
    rows -= rows.mean(axis=1, keepdims=True)
    rows *= CONTRAST / np.hypot(rows.std(axis=1, keepdims=True), LEAST_CONTRAST)
    return np.asarray(
        np.rint(255 * np.clip(rows + 0.5, 0, 1)).astype(np.uint8).reshape(patches.shape)
    )
