"""The comparison's columns. The paper's choose their settings by cross-validation on the source.

Only the ceiling receives the target's labels. The baselines adapt without any labels, so their
features or weights are computed once, and only the SVM after them is refitted in each fold.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, Self, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.model_selection import ParameterGrid, StratifiedKFold

import shiftmatch
from shiftmatch.base.types import Array, Rows
from shiftmatch.datasets import Task
from shiftmatch.methods.subspace import SubspaceMethod
from shiftmatch.selection import NeighbourScorer

_Fitted: TypeAlias = tuple[Any, dict[str, Any]]  # a model, and the settings chosen for it

_N_FOLDS = 3
_SVM_GRID = {"kernel": ["linear", "rbf"], "C": [1.0, 10.0]}
_SIZES = (10, 30)  # the low end of the paper's range for r, and the baselines' usual value
_DMM_GRID = {"n_components": [4, 8, 16, 32], "C": [0.1, 0.3, 1.0]}
CEILING = "ceiling"


def _choose(
    fit: Callable[[dict[str, Any], Array], Any],
    grid: dict[str, Any],
    X: Rows,
    y: Array,
    seed: int,
) -> tuple[dict[str, Any], float]:
    """Return the first setting with the best accuracy on held-out rows, and that accuracy."""
    folds = list(StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed).split(X, y))
    candidates = list(ParameterGrid(grid))
    correct = [
        sum(np.sum(fit(settings, train).predict(X[test]) == y[test]) for train, test in folds)
        for settings in candidates
    ]
    return candidates[np.argmax(correct)], max(correct) / len(y)


def _with_same_dot_products(X: Rows) -> Rows:
    """Rotate n wide rows into n columns, so that no fold pays for the other columns."""
    if sparse.issparse(X) or X.shape[1] < 2 * len(X):
        return X
    gram = X @ X.T
    return np.linalg.cholesky(gram + 1e-10 * gram.max() * np.eye(len(X)))


class TunedSVC(ClassifierMixin, BaseEstimator):
    """`WeightedSVC` with the kernel and C that cross-validate best. Held-out rows count equally."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def fit(self, X: Rows, y: Array, sample_weight: Array | None = None) -> Self:
        weights = np.ones(len(y)) if sample_weight is None else sample_weight
        narrow = _with_same_dot_products(X)

        def fit_svm(settings: dict[str, Any], rows: Array) -> Any:
            return shiftmatch.WeightedSVC(**settings).fit(narrow[rows], y[rows], weights[rows])

        self.settings_, self.accuracy_ = _choose(fit_svm, _SVM_GRID, narrow, y, self.seed)
        self.svm_ = shiftmatch.WeightedSVC(**self.settings_).fit(X, y, weights)
        self.classes_ = self.svm_.classes_
        return self

    def predict(self, X: Rows) -> Array:
        return self.svm_.predict(X)


def _svm(X: Rows, y: Array, X_target: Rows, seed: int) -> _Fitted:
    model = TunedSVC(seed).fit(X, y)
    return model, model.settings_


def _kmm(X: Rows, y: Array, X_target: Rows, seed: int) -> _Fitted:
    model = shiftmatch.KMM(TunedSVC(seed), ridge=0).fit(X, y, X_target=X_target)
    return model, model.estimator_.settings_


def _subspace(method: SubspaceMethod, X: Rows, y: Array, X_target: Rows, seed: int) -> _Fitted:
    model = clone(method).set_params(estimator=TunedSVC(seed), random_state=seed)
    fits = model.fit_each_size(_SIZES, X, y, X_target)
    best = max(fits, key=lambda fitted: fitted.estimator_.accuracy_)
    return best, {"n_components": best.n_components, **best.estimator_.settings_}


def _paper_dmm(X: Rows, y: Array, X_target: Rows, seed: int, **variant: bool) -> _Fitted:
    model = shiftmatch.DMM(match="marginal", random_state=seed, **variant)

    def fit_dmm(settings: dict[str, Any], rows: Array | slice) -> Any:
        return clone(model).set_params(**settings).fit(X[rows], y[rows], X_target=X_target)

    settings, _ = _choose(fit_dmm, {"n_components": _SIZES}, X, y, seed)
    return fit_dmm(settings, slice(None)), settings


def _best_of_grid(
    X: Rows, y: Array, X_target: Rows, seed: int, score: Callable[[Any], float]
) -> _Fitted:
    def fitted(settings: dict[str, Any]) -> _Fitted:
        model = shiftmatch.DMM(match="marginal", random_state=seed, **settings)
        return model.fit(X, y, X_target=X_target), settings

    return max(map(fitted, ParameterGrid(_DMM_GRID)), key=lambda pair: score(pair[0]))


def _dmm_by_neighbours(X: Rows, y: Array, X_target: Rows, seed: int) -> _Fitted:
    scorer = NeighbourScorer(X_target, np.full(X_target.shape[0], -1))
    return _best_of_grid(X, y, X_target, seed, scorer)


def _default_dmm(X: Rows, y: Array, X_target: Rows, seed: int) -> _Fitted:
    return shiftmatch.DMM(random_state=seed).fit(X, y, X_target=X_target), {}


WITHOUT_LABELS: dict[str, Callable[[Rows, Array, Rows, int], _Fitted]] = {
    "SVM": _svm,
    "KMM": _kmm,
    "TCA": partial(_subspace, shiftmatch.TCA(unit_rows=True)),
    "TJM": partial(_subspace, shiftmatch.TJM(unit_rows=True)),
    "LSSA": partial(_subspace, shiftmatch.LSSA()),
    "DMM_A": partial(_paper_dmm, reweight=False),
    "DMM_2": partial(_paper_dmm, two_step=True),
    "DMM": _paper_dmm,
    "neighbours": _dmm_by_neighbours,
    "default": _default_dmm,
}
COLUMNS = (*list(WITHOUT_LABELS)[:-1], CEILING, "default")


def fit_column(column: str, task: Task, seed: int) -> _Fitted:
    """The ceiling is the best of the grid on the target's labels. It is no method."""
    given = task.X_source, task.y_source, task.X_target, seed
    if column == CEILING:
        return _best_of_grid(*given, lambda model: model.score(task.X_target, task.y_target))
    return WITHOUT_LABELS[column](*given)
