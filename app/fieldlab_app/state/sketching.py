"""Makes a drawing or a pasted picture look like the data that a network learnt from."""

import numpy as np
from PIL import Image, ImageOps

from fieldlab.core.arrays import Array, Floats, as_floats
from fieldlab.data.dataset import Dataset
from fieldlab.figures import mosaic

INK = 0.2
DARK_BORDER = 0.1


def like_the_data(picture: mosaic.Pixels, shape: tuple[int, ...], data: Dataset | None) -> Floats:
    if len(shape) == 1:  # a profile: the height of the ink in each column
        ink = np.asarray(Image.fromarray(picture).convert("L").resize((shape[0], 100))) > 60
        return np.asarray(ink.any(axis=0) * (1 - ink.argmax(axis=0) / 100), np.float32)
    if shape[2:] not in ((), (3,)):  # the same picture in every band
        return np.repeat(like_the_data(picture, shape[:2], None), shape[2])
    image = Image.fromarray(picture).convert("RGB" if shape[2:] else "L")
    (height, width) = shape[:2]
    examples = as_floats(data.probe.rows[:200]).reshape(-1, *shape) if data else None
    if examples is None or shape[2:] or np.median(_border(examples)) > DARK_BORDER:
        return as_floats(
            np.asarray(ImageOps.fit(image, (width, height), Image.Resampling.BILINEAR))
        ).ravel()

    # Light marks on a dark ground, as in MNIST: match their polarity, size and centre.
    if np.median(_border(np.asarray(image)[None])) > 127:
        image = ImageOps.autocontrast(ImageOps.invert(image))
    marks = image.point(lambda level: level > 255 * INK).getbbox()
    sheet = np.zeros((height, width), np.float32)
    if marks is None:
        return sheet.ravel()
    rows, columns = (
        max(2, int(np.percentile((examples > INK).any(axis).sum(axis=1), 95))) for axis in (2, 1)
    )
    mark = image.crop(marks)
    scale = min(rows / mark.height, columns / mark.width)
    small = as_floats(
        np.asarray(
            mark.resize(
                (max(1, round(mark.width * scale)), max(1, round(mark.height * scale))),
                Image.Resampling.LANCZOS,
            )
        )
    )
    centre = [
        int(np.rint(np.average(np.arange(small.shape[1 - a]), weights=small.sum(axis=a) + 1e-9)))
        for a in (1, 0)
    ]
    top, left = np.clip(
        [height // 2 - centre[0], width // 2 - centre[1]], 0, np.subtract(shape, small.shape)
    )
    sheet[top : top + len(small), left : left + small.shape[1]] = small
    return sheet.ravel()


def _border(images: Array) -> Array:
    return np.concatenate([images[:, [0, -1]].ravel(), images[:, :, [0, -1]].ravel()])
