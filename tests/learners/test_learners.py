"""The members that the adapted estimators bring, each against its definition or its origin."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel

from shiftmatch import AdaptedClassifier
from shiftmatch.adapted.candidates import fit_alignment
from shiftmatch.adapted.dmm_member import DMMLearner
from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.learners.kernel_ridge import KernelRidgeLearner
from shiftmatch.learners.linear import RidgeLearner
from shiftmatch.learners.tree_inputs import TreeInputs
from shiftmatch.learners.trees import TreeLearner


def rows_of(X, y=None, weights=None):
    return replace(Dataset.of(np.nan_to_num(X), y, weights), X_gaps=X)


def with_a_category(n, seed, levels):
    """Two numbers with gaps, and then five 0/1 columns, of which the first ``levels`` occur."""
    rng = np.random.default_rng(seed)
    numbers, codes = rng.normal(size=(n, 2)), rng.integers(levels, size=n)
    value = numbers[:, 0] * np.cos(2 * codes) + np.sin(3 * codes)
    numbers[rng.random((n, 2)) < 0.1] = np.nan
    return np.c_[numbers, np.eye(5)[codes]], value


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_a_forest_predicts_as_the_booster_that_it_came_from(n_classes):
    (X, y), (new, _) = with_a_category(600, 0, 4), with_a_category(300, 1, 5)
    y = np.digitize(y, [0, 0.5][: n_classes - 1]) if n_classes else (y - y.mean()) / y.std()
    with defaults.changed(boosting_rounds=20):
        forest = TreeLearner(0).fit(rows_of(X, y))
    assert (forest.inputs.n_categories, len(forest.sets) > 0) == (1, True)
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    booster = kind(max_iter=20, categorical_features=[0]).fit(forest.inputs.gather(X), y)
    scores, inputs = forest.scores(rows_of(new)), forest.inputs.gather(new)
    if n_classes:
        assert_allclose(special.softmax(scores, axis=1), booster.predict_proba(inputs), atol=1e-9)
    else:
        assert_allclose(scores[:, 0], booster.predict(inputs), atol=1e-6)


def test_trees_heed_weights():
    X = np.random.default_rng(0).normal(size=(1000, 1))
    y = np.where(np.arange(1000) % 2, X[:, 0], -X[:, 0])
    forest = TreeLearner(0).fit(rows_of(X, y, np.tile([0.02, 1.98], 500)))
    assert_allclose(forest.scores(rows_of(np.array([[-1.0], [1.0]]))), [[-1], [1]], atol=0.2)


def test_of_very_many_columns_the_trees_keep_the_telling_ones():
    X = np.random.default_rng(0).normal(size=(300, 2000))
    inputs = TreeInputs.of(rows_of(X, np.int64(X[:, 1500] + X[:, 7] > 0)))
    assert inputs.width == 256 and {7, 1500} <= set(inputs.columns)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_categories_are_found_in_every_row(form):
    codes = np.arange(30_000) % 3
    codes[12_345] = 3
    X = np.c_[np.eye(5)[codes], np.eye(3)[codes % 3]]
    X[23_456, 5] = -7
    inputs = TreeInputs.of(Dataset.of(form(X), codes, codes + 1.0))
    assert inputs.n_categories == 1 and inputs.columns.tolist() == [2, 1, 0, 3, 5, 6, 7]


def test_a_category_may_have_gaps():
    X, y = with_a_category(600, 0, 5)
    X[::10, 2:] = np.nan
    forest = TreeLearner(0).fit(rows_of(X, y))
    assert forest.inputs.n_categories == 1
    assert np.std(forest.scores(rows_of(X))[:, 0] - y) < 0.6 * y.std()


@pytest.mark.parametrize(("form", "tolerance"), [(np.asarray, 1e-9), (sparse.csr_matrix, 0.01)])
@pytest.mark.parametrize("of_classes", [True, False])
def test_ridge_regression_is_scikit_learns(form, tolerance, of_classes):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(3, size=(300, 20)), rng.uniform(0, 2, 300)
    y = X[:, :3].argmax(axis=1) if of_classes else X[:, 0] * X[:, 1] / 4
    data = Dataset.of(form(X), y, weights)
    goals = 2 * np.eye(3)[y] - 1 if of_classes else y
    expected = Ridge(3 * data.total_variance()).fit(X, goals, weights).predict(X)
    assert_allclose(RidgeLearner(3).fit(data).scores(data).squeeze(), expected, atol=tolerance)


def test_kernel_ridge_on_few_rows_is_the_exact_one():
    rng = np.random.default_rng(0)
    X, new, weights = rng.normal(size=(150, 3)), rng.normal(size=(40, 3)), rng.uniform(0.5, 2, 150)
    rows = rows_of(X, y := np.sin(2 * X[:, 0]) + X[:, 1], weights)
    model, linear = KernelRidgeLearner().fit(rows), RidgeLearner(0.3).fit(rows)
    K, left = rbf_kernel(X, gamma=model.gamma), y - linear.scores(rows)[:, 0]
    dual = np.linalg.solve(K + np.diag(0.3 / weights), left)
    expected = linear.scores(rows_of(new))[:, 0] + rbf_kernel(new, X, model.gamma) @ dual
    assert_allclose(model.scores(rows_of(new))[:, 0], expected, atol=0.01)
    assert_allclose(model.scores(rows_of(100 * new)), linear.scores(rows_of(100 * new)))


def test_kernel_ridge_forms_no_square_matrix():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    tracemalloc.start()
    model = KernelRidgeLearner().fit(rows_of(X, y := np.sin(2 * X[:, 0])))
    misses, peak = model.scores(rows_of(X))[:, 0] - y, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert misses.std() < 0.1 and peak < 8 * len(X) ** 2 / 10


def test_the_aligned_view_moves_only_the_targets_quantities():
    X, y = with_a_category(500, 0, 4)
    X = np.nan_to_num(X)
    target = np.c_[X[:, :2] + 5, X[:, :1:-1]]
    view = fit_alignment(rows_of(X, y), rows_of(target))
    assert_allclose(view.apply(rows_of(target)).X, np.c_[X[:, :2], target[:, 2:]], 0, 1e-9)
    assert (view.apply(rows_of(X, y)).X == X).all()


@pytest.mark.parametrize("suits_dmm", [False, True])
def test_dmm_learns_from_all_of_many_rows_only_if_it_earns_a_large_vote(suits_dmm, monkeypatch):
    monkeypatch.setattr(defaults, "current", defaults.Defaults(trial_rows=300))
    X = np.random.default_rng(0).normal(size=(4000, 8))
    y = X.sum(axis=1) ** 2 > 4 if suits_dmm else np.sin(6 * X[:, 0]) > 0
    sizes, fit = [], DMMLearner.fit_and_measure

    def counting(learner, data, **more):
        sizes.append(len(data))
        return fit(learner, data, **more)

    monkeypatch.setattr(DMMLearner, "fit_and_measure", counting)
    model = AdaptedClassifier(random_state=0).fit(X[:2000], y[:2000], X_target=X[2000:])
    assert (max(sizes) == 2000) == suits_dmm
    assert (
        model.dmm_.weights_.mean() == pytest.approx(1, abs=0.05)
        and len(model.dmm_.weights_) == 2000
    )
    assert model.score(X[2000:], y[2000:]) > 0.9
