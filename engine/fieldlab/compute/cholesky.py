"""Solving A·x = b for a positive definite A that grows by rows, through A = L·Lᵀ.

The first rows of L depend only on the first rows of A, so systems that begin alike share them.
LAPACK cannot carry on from such a beginning, nor pause. Here nearly all of the work is matrix
products in float32.
"""

from dataclasses import dataclass

import numpy as np

from fieldlab.compute.pool import collect, product, product_slices
from fieldlab.core.arrays import Floats
from fieldlab.core.control import checkpoint

ROWS_IN_BLOCK = 192


@dataclass(frozen=True, eq=False)
class Block:
    """A block holds some consecutive rows of the factor L."""

    left: Floats  # the part left of the diagonal
    inverse: Floats  # of the square on the diagonal
    half_solved: Floats  # these rows of L⁻¹·b

    @property
    def place(self) -> slice:
        start = self.left.shape[1]
        return slice(start, start + len(self.left))

    def first(self, count: int) -> "Block":
        """Return the first rows. The inverse of a triangle's corner is its inverse's corner."""
        return Block(self.left[:count], self.inverse[:count, :count], self.half_solved[:count])


def extended(blocks: list[Block], rows: Floats, right: Floats) -> list[Block]:
    """Return the factor with more rows of A and of b. Both arrays are overwritten.

    `rows` reach from the first column to the diagonal. What is right of it is not read.
    """
    first = rows.shape[1] - len(rows)
    _eliminate(blocks, rows, right)
    new = []
    for top in range(0, len(rows), ROWS_IN_BLOCK):
        bottom = top + ROWS_IN_BLOCK
        left = rows[top:bottom, : first + top]
        square = rows[top:bottom, first + top : first + bottom] - left @ left.T
        factor = np.linalg.cholesky(square.astype(np.float64))
        inverse = np.linalg.inv(factor).astype(np.float32)
        block = Block(left, inverse, inverse @ right[top:bottom])
        _eliminate([block], rows[bottom:], right[bottom:])
        new.append(block)
    return blocks + new


def _eliminate(blocks: list[Block], rows: Floats, right: Floats) -> None:
    """Turn the blocks' columns of later rows from A's into L's, and take their share off b."""

    def work(part: slice) -> None:
        for block in blocks:
            before = rows[part, : block.place.start]
            columns = (rows[part, block.place] - before @ block.left.T) @ block.inverse.T
            rows[part, block.place] = columns
            right[part] -= columns @ block.half_solved

    work_in_row = sum(block.left.size + block.half_solved.size for block in blocks)
    collect(work, product_slices(len(rows), work_in_row))


def solution(blocks: list[Block]) -> Floats:
    """Solve for x by back substitution, from the last block to the first."""
    x = np.vstack([block.half_solved for block in blocks])
    for block in reversed(blocks):
        checkpoint()
        x[block.place] = block.inverse.T @ x[block.place]
        x[: block.place.start] -= product(block.left.T, x[block.place])
    return x
