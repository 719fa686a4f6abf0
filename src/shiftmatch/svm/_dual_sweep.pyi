from shiftmatch.base.types import Array

def squared_norms(data: Array, starts: Array, out: Array) -> None: ...
def score_rows(
    data: Array, indices: Array, starts: Array, bias: float, coef: Array, out: Array
) -> None: ...
def add_rows(
    data: Array, indices: Array, starts: Array, bias: float, factors: Array, coef: Array
) -> None: ...
def sweep(
    data: Array,
    indices: Array,
    starts: Array,
    bias: float,
    norms: Array,
    signs: Array,
    bounds: Array,
    duals: Array,
    coef: Array,
    active: Array,
    dual_offset: float,
    share: float,
    slack: float,
    reach: float,
    goal: float,
    budget: float,
    seed: int,
) -> float: ...
