"""A matrix product that skips zeros: four fifths of MNIST's pixels, and of an RBM's states.

The other matrix is taken a panel at a time, small enough for the first-level cache, and one row of
the panel's result is added up in registers.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from fieldlab.compute.jit import f32, i64, kernel, layouts, reads, u8, writes
from fieldlab.core.arrays import Array, Floats, Ints, Rows

PANEL_ROWS = 192
LANES = 8
VECTORS = 5
PANEL_COLUMNS = LANES * VECTORS
# Past this share of nonzeros BLAS is as quick, though it multiplies every zero.
MOST_DENSITY = 0.35


def pays(density: float, columns: int) -> bool:
    """Tell whether skipping zeros beats BLAS, at this share of nonzeros and this width."""
    padded = -(-columns // PANEL_COLUMNS) * PANEL_COLUMNS
    return density * padded < MOST_DENSITY * columns


class SparseRows:
    """This lists the nonzeros of bytes that stand for 0…1, once for many products."""

    def __init__(self, rows: Rows) -> None:
        self._nonzeros = _list_nonzeros(rows)

    def times(self, dense: Floats, out: Floats) -> None:
        _product(*self._nonzeros, dense, out)


@kernel(layouts(reads(u8, 2)))
def _list_nonzeros(x: Rows) -> tuple[Ints, Array, Array]:
    """Return where each row's nonzeros start, their places in the panel, and their values.

    They are listed panel by panel, and within a panel row by row.
    """
    starts = np.zeros(len(x) * -(-x.shape[1] // PANEL_ROWS) + 1, np.int64)
    places = np.empty(x.size + 1, np.uint8)
    values = np.empty(x.size + 1, np.uint8)
    count = np.uint64(0)
    listed = 0
    for top in range(0, x.shape[1], PANEL_ROWS):
        for i in range(len(x)):
            part = x[i, top : top + PANEL_ROWS]
            for k in range(part.size):  # no branch: a zero is overwritten by the next value
                places[count] = k
                values[count] = part[k]
                count += np.uint64(part[k] != 0)
            listed += 1
            starts[listed] = count
    return starts, places[:count].copy(), values[:count].copy()


@extending.intrinsic  # type: ignore[untyped-decorator]
def _add_rows(_: Any, places: Any, values: Any, start: Any, stop: Any, panel: Any, row: Any) -> Any:
    """Add Σ values[k]·panel[places[k]] to the row, for k in start…stop−1.

    As a plain loop, Numba would keep the row in memory, which takes half as long again.
    """

    def write(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        places, values, panel, row = (
            context.make_array(signature.args[i])(context, code, arguments[i]).data
            for i in (0, 1, 4, 5)
        )
        vector = ir.VectorType(ir.FloatType(), LANES)
        index = ir.IntType(32)
        fused = ["contract"]
        panel, row = (code.bitcast(floats, vector.as_pointer()) for floats in (panel, row))
        parts = [code.gep(row, [index(j)]) for j in range(VECTORS)]
        sums = [cgutils.alloca_once_value(code, code.load(part, align=4)) for part in parts]
        with cgutils.for_range(code, arguments[3], arguments[2]) as loop:
            place, value = (code.load(code.gep(a, [loop.index])) for a in (places, values))
            first = code.gep(panel, [code.mul(code.zext(place, index), index(VECTORS))])
            lone = code.insert_element(vector(None), code.uitofp(value, vector.element), index(0))
            factor = code.shuffle_vector(lone, lone, ir.VectorType(index, LANES)(None))
            for j, total in enumerate(sums):
                term = code.load(code.gep(first, [index(j)]), align=4)
                term = code.fmul(factor, term, flags=fused)
                code.store(code.fadd(code.load(total), term, flags=fused), total)
        for total, part in zip(sums, parts, strict=True):
            code.store(code.load(total), part, align=4)

    return types.void(places, values, start, stop, panel, row), write


@kernel(reads(i64, 1), reads(u8, 1), reads(u8, 1), layouts(reads(f32, 2)), layouts(writes(f32, 2)))
def _product(starts: Ints, places: Array, values: Array, dense: Floats, out: Floats) -> None:
    panel = np.zeros((PANEL_ROWS, PANEL_COLUMNS), np.float32)
    sums = np.empty((len(out), PANEL_COLUMNS), np.float32)
    for left in range(0, dense.shape[1], PANEL_COLUMNS):
        width = np.uint64(min(PANEL_COLUMNS, dense.shape[1] - left))
        listed = 0
        first = np.uint64(left)  # unsigned, or each index is checked for a minus sign
        sums[:] = 0
        for top in range(0, len(dense), PANEL_ROWS):
            for k in range(min(PANEL_ROWS, len(dense) - top)):
                for j in range(width):
                    panel[k, j] = dense[top + k, first + j]
            for i in range(len(out)):
                _add_rows(places, values, starts[listed], starts[listed + 1], panel, sums[i])
                listed += 1
        for i in range(len(out)):
            for j in range(width):
                out[i, first + j] = sums[i, j] * np.float32(1 / 255)
