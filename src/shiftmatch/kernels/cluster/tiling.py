"""How a pass over all pairs is cut into blocks. Only the sizes decide, never the workers.

A point set is cut into q × q pieces, for a prime q, laid out as a square. A pass of one set against
another pairs each row of the one's square with each row of the other's.

A set against itself would lose its symmetry that way, and cost double. Its blocks are instead the
lines of the square, of every slope modulo q, each against itself. Two pieces share exactly one
line, so each pair is computed once. Only a piece meets itself on all its q + 1 lines, and its row
takes q of these meetings off again.
"""

from dataclasses import dataclass
from itertools import pairwise

# Beyond 23, that is 552 blocks, the scheduler's work for a pass grows faster than it pays.
_ORDERS = (1, 3, 5, 7, 11, 13, 17, 19, 23)


@dataclass(frozen=True)
class Block:
    """One task: the sums of some pieces of X over some pieces of Y, or else over themselves."""

    pieces: list[int]
    others: list[int] | None = None
    repeats: int = 0  # how many times to take off each piece's sum over itself


def order(n_rows: int, block_rows: int) -> int:
    """Return q: the least that keeps a block within ``block_rows``, where there is one."""
    return next((q for q in _ORDERS if q * block_rows >= n_rows), _ORDERS[-1])


def cut(n_rows: int, q: int) -> list[slice]:
    """Return the rows of each piece."""
    return [slice(*ends) for ends in pairwise(n_rows * i // q**2 for i in range(q**2 + 1))]


def cross_layers(q: int, q_others: int) -> list[list[Block]]:
    """Return the blocks of one set against another, in layers that each cover X once."""
    return [[Block(pieces, others) for pieces in _rows(q)] for others in _rows(q_others)]


def symmetric_layers(q: int) -> list[list[Block]]:
    """Return the blocks of a set against itself, in layers that each cover it once."""
    slanted = [
        [Block([row * q + (start + slope * row) % q for row in range(q)]) for start in range(q)]
        for slope in range(q)
    ]
    return [[Block(pieces, repeats=q) for pieces in _rows(q)], *slanted]


def _rows(q: int) -> list[list[int]]:
    return [list(range(row * q, (row + 1) * q)) for row in range(q)]
