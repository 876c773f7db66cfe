"""A matrix product that skips zero pixels. Four fifths of MNIST's are zero."""

import numpy as np

from fieldlab.arrays import Floats, Rows, Samples
from fieldlab.jit import f32, kernel, reads, strided_bytes, writes

# Past these BLAS is quicker, though it multiplies every zero.
MOST_DENSITY, LEAST_UNITS, LEAST_ROWS = 0.25, 150, 2000
# Rows of `dense` are taken about this many floats at a time, which the cache can hold.
FLOATS_IN_CACHE = 100_000


def pays(samples: Samples, units: int) -> bool:
    if samples.rows.dtype != np.uint8 or units < LEAST_UNITS or len(samples) < LEAST_ROWS:
        return False
    some = samples.rows[:: len(samples) // 200]
    return bool(np.count_nonzero(some) < MOST_DENSITY * some.size)


@kernel(strided_bytes, reads(f32, 2), writes(f32, 2))
def sparse_product(x: Rows, dense: Floats, out: Floats) -> None:
    """out ← (x / 255) @ dense, adding eight of dense's rows in each pass over a row of out."""
    span = max(64, FLOATS_IN_CACHE // dense.shape[1])
    at, by = np.zeros(span + 8, np.uint32), np.zeros(span + 8, np.float32)
    out[:] = 0
    for first in range(0, x.shape[1], span):
        for i in range(x.shape[0]):
            pixels, count = x[i, first : first + span], np.uint64(0)
            for k in range(pixels.size):  # no branch: a zero is overwritten by the next pixel
                at[count], by[count] = first + k, np.float32(pixels[k]) * np.float32(1 / 255)
                count += np.uint64(pixels[k] != 0)
            for k in range(8):
                at[count + np.uint64(k)], by[count + np.uint64(k)] = first, 0
            row = out[i]
            for k in range(0, np.int64(count), 8):
                a, b, c, d = dense[at[k]], dense[at[k + 1]], dense[at[k + 2]], dense[at[k + 3]]
                e, f, g, h = dense[at[k + 4]], dense[at[k + 5]], dense[at[k + 6]], dense[at[k + 7]]
                p, q, r, s = by[k], by[k + 1], by[k + 2], by[k + 3]
                t, u, v, w = by[k + 4], by[k + 5], by[k + 6], by[k + 7]
                for j in range(row.size):
                    half = p * a[j] + q * b[j] + r * c[j] + s * d[j]
                    row[j] += half + t * e[j] + u * f[j] + v * g[j] + w * h[j]
