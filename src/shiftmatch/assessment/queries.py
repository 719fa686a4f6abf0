"""Which target rows are worth a label."""

from typing import Any

import numpy as np
from sklearn.cluster import KMeans

from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.domains import learnt_target_rows
from shiftmatch.base.given import check_given, take_given
from shiftmatch.base.types import Array, Given, RowsLike, Seed
from shiftmatch.base.validation import check_choice, check_count, seeded_generator
from shiftmatch.base.warn import silenced
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.tables.compare.samples import sample_rows
from shiftmatch.tables.components import leading_components

_CANDIDATES, _MOST_TO_LEARN = 10_000, 5000
_DIRECTIONS, _STEPS = 32, 20


def rows_to_label(
    model: Any, X_target: RowsLike, n: int, *, purpose: str = "learn", random_state: Seed = None
) -> Array:
    """Choose the target rows to have labelled.

    Parameters
    ----------
    model : classifier or regressor
        Any fitted one. Rows whose labels one of shiftmatch's estimators has learnt are passed over.
    X_target : array-like or data frame
    n : int
        How many; at most 5,000 to learn from.
    purpose : {"learn", "assess"}, default="learn"
        To learn, the rows are spread over the target, more densely where a classifier is in doubt.
        A score on those is too low. To assess, every row has the same chance, and each predicted
        class and level of confidence gets its share, so that `assess` stays unbiased.
    random_state : int or RandomState, optional

    Returns
    -------
    ndarray of shape (n,)
        Different positions in ``X_target``, in a random order.

    Examples
    --------
    >>> from shiftmatch import DMM, datasets
    >>> task = datasets.make_shifted(300, 300, random_state=0)
    >>> X, y, new = task.X_source, task.y_source, task.X_target
    >>> ask = rows_to_label(DMM().fit(X, y, X_target=new), new, 20)
    >>> known = {"X_target_labeled": new[ask], "y_target": task.y_target[ask]}
    >>> better = DMM().fit(X, y, X_target=np.delete(new, ask, axis=0), **known)
    """
    check_choice(purpose, "purpose", ("learn", "assess"))
    adapter, X = ModelAdapter.of(model), check_given(X_target, "X_target")
    return choose_rows(adapter, X, check_count(n, "n"), purpose, seeded_generator(random_state))


def choose_rows(
    model: ModelAdapter, X: Given, n: int, purpose: str, rng: np.random.Generator
) -> Array:
    """`rows_to_label`, of rows that are already checked."""
    seed, most = int(rng.integers(2**31 - 1)), max(_CANDIDATES, 2 * n)
    learnt = learnt_target_rows(model.estimator)
    free = sample_rows(X.shape[0], most + (0 if learnt is None else len(learnt)), seed)
    free = free[~model.has_learnt(take_given(X, free))]
    if n > len(free):
        raise ValueError(f"{n:,} rows are asked for, but only {len(free):,} lack a label.")
    if purpose == "learn" and n > _MOST_TO_LEARN:
        raise ValueError(
            f"At most {_MOST_TO_LEARN:,} rows can be chosen to learn from. For more, choose them "
            "to assess: so many random rows teach nearly as much."
        )
    free = rng.permutation(free[sample_rows(len(free), most, seed)])
    X = take_given(X, free)
    beliefs = _beliefs(model, X)
    if purpose == "assess" or n == len(free):
        return rng.permutation(free[_stratified(beliefs, n, rng)])
    rows = model.rows(X) if model.is_encoded else X
    points = leading_components(rows, _DIRECTIONS, seed, is_encoded=model.is_encoded)
    return rng.permutation(free[_spread(points, beliefs, n, seed)])


def _beliefs(model: ModelAdapter, X: Given) -> Array:
    """Return a probability for each class, or one column of predicted quantities."""
    if model.labels is None:
        return model.quantities(X)[:, None]
    return np.exp(model.answers(X, np.unique(model.labels)).log_proba())


def _stratified(beliefs: Array, n: int, rng: np.random.Generator) -> Array:
    """Take rows at equal steps from a random start, in the order of class and confidence."""
    order = np.lexsort((beliefs.max(axis=1), beliefs.argmax(axis=1)))
    return order[(rng.integers(len(order)) + len(order) * np.arange(n)) // n]


def _spread(points: Array, beliefs: Array, n: int, seed: int) -> Array:
    """Return the row nearest to each centre of a k-means in which doubtful rows weigh more."""
    doubt = np.ones(len(points))
    if beliefs.shape[1] > 1:
        second, first = np.sort(beliefs, axis=1)[:, -2:].T
        doubt = 1 - (first - second) + 1e-3
    points = np.hstack([_of_unit_spread(points), _of_unit_spread(beliefs)])
    # KMeans warns of repeated rows. It also limits BLAS, and beside another thread's fit would
    # restore the wrong limit.
    with silenced(), single_threaded_blas():
        cells = KMeans(n, max_iter=_STEPS, random_state=seed).fit(points, sample_weight=doubt)
    squares, chosen = np.sum(points**2, axis=1), []
    for centre in cells.cluster_centers_:
        chosen.append(np.argmin(squares - 2 * points @ centre))
        squares[chosen[-1]] = np.inf
    return np.array(chosen)


def _of_unit_spread(points: Array) -> Array:
    return points / (np.sqrt(points.var(axis=0).sum()) or 1)
