"""What runs on the workers."""

from dataclasses import dataclass

import numpy as np

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.cluster.tiling import Block
from shiftmatch.kernels.engine import local_kernel_sum


@dataclass(frozen=True)
class Operands:
    """All of a pass but its points. Every worker gets these whole."""

    values: Array
    gamma: float | None
    x_cuts: list[slice]
    y_cuts: list[slice]

    def __sizeof__(self) -> int:
        """Dask weighs a transfer by this."""
        return self.values.nbytes


def sum_block(block: Block, x: list[Rows], y: list[Rows], operands: Operands) -> Array:
    """Return the sums for the rows of ``block.pieces``; x and y hold the pieces that it names."""
    X = stack_rows(*x)
    if block.others is not None:
        sums = _sum(X, stack_rows(*y), block.others, operands)
    else:
        sums = _sum(X, X, block.pieces, operands)
    if block.repeats:
        own = [_sum(P, P, [i], operands) for i, P in zip(block.pieces, x, strict=True)]
        sums -= block.repeats * np.concatenate(own)
    return sums.astype(operands.values.dtype, copy=False)  # float32 halves the traffic


def _sum(X: Rows, Y: Rows, others: list[int], operands: Operands) -> Array:
    values = stack_rows(*(operands.values[operands.y_cuts[i]] for i in others))
    # One thread: a worker already runs as many tasks at once as it has threads.
    return local_kernel_sum(X, Y, values, operands.gamma, threads=1)
