from collections.abc import Callable
from typing import Any, TypeAlias

from shiftmatch.base.types import Array

# A matrix with contiguous rows, or CSR as (data, int32 indices, int64 indptr, columns).
_Points: TypeAlias = Array | tuple[Array, Array, Array, int]

def kernel_sum(
    x: _Points, y: _Points | None, values: Array, gamma: float | None, threads: int
) -> Array: ...
def kernel_matrix(x: _Points, y: _Points, gamma: float | None, threads: int) -> Array: ...
def quadratic_forms(x: _Points, vectors: Array, gammas: list[float], threads: int) -> Array: ...
def group_sums(
    x: _Points, y: _Points, rows: Array, starts: list[int], gammas: list[float], threads: int
) -> Array: ...
def soft_minima(
    x: Array, y: Array, v: Array, epsilon: float, values: Array, threads: int
) -> tuple[Array, Array]: ...
def scale_plan(
    x: Array, y: Array, u: Array, v: Array, a: Array, epsilon: float, threads: int
) -> tuple[Array, Array]: ...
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
    poll: Callable[[], None],
    threads: int,
) -> tuple[Array, Array, list[tuple[str, int, float, float]]]: ...
def run_rounds(
    plans: tuple[Any, ...], on_progress: Callable[[int], None], threads: int
) -> list[dict[str, Any]]: ...
def solve_weights(
    product: Callable[[Array], Array],
    shares: Array,
    pull: Array,
    start: Array,
    max_weight: float,
    ridge: float,
    tolerance: float,
    most_iterations: int,
) -> tuple[Array, bool]: ...
def boost(
    columns: Array,
    n_categories: int,
    y: Array,
    weights: Array,
    baseline: Array,
    settings: Any,
    threads: int,
) -> tuple[Array, Array, Array, Array]: ...
def forest_sums(rows: Array, term: Any, outputs: int, threads: int) -> Array: ...

class DoublePlan:
    def __init__(self, vote: Any, width: int) -> None: ...
    def pool(
        self, rows: Array, with_gaps: Array, domains: Array, given: list[Array], threads: int
    ) -> Array: ...

SinglePlan = DoublePlan

def max_threads() -> int: ...
def instruction_sets() -> list[str]: ...
def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...
