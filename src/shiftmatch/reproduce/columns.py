"""The comparison's columns. Each chooses its settings by cross-validation on the source.

A column never receives the target's labels. The baselines adapt without any labels, so their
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
from shiftmatch.methods.subspace import SubspaceMethod

_Fitted: TypeAlias = tuple[Any, dict[str, Any]]  # a model, and the settings chosen for it

_N_FOLDS = 3
_SVM_GRID = {"kernel": ["linear", "rbf"], "C": [1.0, 10.0]}
_SIZES = (10, 30)  # the low end of the paper's range for r, and the baselines' usual value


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


def _default_dmm(X: Rows, y: Array, X_target: Rows, seed: int) -> _Fitted:
    return shiftmatch.DMM(random_state=seed).fit(X, y, X_target=X_target), {}


COLUMNS: dict[str, Callable[[Rows, Array, Rows, int], _Fitted]] = {
    "SVM": _svm,
    "KMM": _kmm,
    "TCA": partial(_subspace, shiftmatch.TCA(unit_rows=True)),
    "TJM": partial(_subspace, shiftmatch.TJM(unit_rows=True)),
    "LSSA": partial(_subspace, shiftmatch.LSSA()),
    "DMM_A": partial(_paper_dmm, reweight=False),
    "DMM_2": partial(_paper_dmm, two_step=True),
    "DMM": _paper_dmm,
    "default": _default_dmm,
}
