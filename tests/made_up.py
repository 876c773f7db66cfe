"""Seeded data for the tests."""

import numpy as np
from scipy.ndimage import gaussian_filter


def blobs(random, count, side):
    """Return square pictures of bytes from 0 to 255, whose neighbouring pixels vary together."""
    smooth = gaussian_filter(random.normal(size=(count, side, side)), (0, 0.9, 0.9))
    return np.rint(255 * (smooth - smooth.min()) / np.ptp(smooth)).astype(np.uint8)
