from collections.abc import Callable
from typing import Any, TypeAlias

from shiftmatch.base.types import Array

# A matrix with contiguous rows, or CSR as (data, int32 indices, int64 indptr, columns).
_Points: TypeAlias = Array | tuple[Array, Array, Array, int]

def kernel_sum(
    x: _Points, y: _Points | None, values: Array, gamma: float | None, threads: int
) -> Array: ...
def kernel_matrix(x: _Points, y: _Points, gamma: float | None, threads: int) -> Array: ...
def nearest_neighbours(points: Array, count: int, trees: int, seed: int, threads: int) -> Array: ...
def solve_duals(
    points: _Points,
    gamma: float | None,
    signs: Array,
    caps: Array,
    start: Array,
    tolerance: float,
    max_steps: int,
    cache_bytes: float,
    threads: int,
) -> tuple[Array, Array, list[tuple[str, int, float, float]]]: ...
def run_rounds(
    plans: tuple[Any, ...], on_progress: Callable[[int], None], threads: int
) -> list[dict[str, Any]]: ...
def max_threads() -> int: ...
def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...
