"""The members that the adapted estimators bring, each against its definition or its origin."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, special
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics.pairwise import rbf_kernel

from shiftmatch import AdaptedClassifier
from shiftmatch.adapted.lesson import Alignment, Batch, Lesson
from shiftmatch.adapted.smooth import KernelRidge, Linear
from shiftmatch.adapted.tree_inputs import TreeInputs
from shiftmatch.adapted.trees import Forest
from shiftmatch.base import defaults


def batch(X, in_source=True):
    return Batch(None, X, np.nan_to_num(X), np.full(len(X), in_source))


def lesson(X, y, weights=None):
    return Lesson(batch(X), y, np.ones(len(y)) if weights is None else weights)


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
    forest = Forest.grow(lesson(X, y), 0, max_iter=20)
    assert (forest.inputs.n_categories, len(forest.sets) > 0) == (1, True)
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    booster = kind(max_iter=20, categorical_features=[0]).fit(forest.inputs.gather(X), y)
    scores, inputs = forest.scores(batch(new)), forest.inputs.gather(new)
    if n_classes:
        assert_allclose(special.softmax(scores, axis=1), booster.predict_proba(inputs), atol=1e-9)
    else:
        assert_allclose(scores[:, 0], booster.predict(inputs), atol=1e-6)


def test_trees_heed_weights():
    X = np.random.default_rng(0).normal(size=(1000, 1))
    y = np.where(np.arange(1000) % 2, X[:, 0], -X[:, 0])
    forest = Forest.grow(lesson(X, y, np.tile([0.02, 1.98], 500)), 0)
    assert_allclose(forest.scores(batch(np.array([[-1.0], [1.0]]))), [[-1], [1]], atol=0.2)


def test_of_very_many_columns_the_trees_keep_the_telling_ones():
    X = np.random.default_rng(0).normal(size=(300, 2000))
    inputs = TreeInputs.of(lesson(X, np.int64(X[:, 1500] + X[:, 7] > 0)))
    assert inputs.width == 256 and {7, 1500} <= set(inputs.columns)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_categories_are_found_in_every_row(form):
    codes = np.arange(30_000) % 3
    codes[12_345] = 3
    X = np.c_[np.eye(5)[codes], np.eye(3)[codes % 3]]
    X[23_456, 5] = -7
    inputs = TreeInputs.of(Lesson(Batch(None, form(X), form(X), codes >= 0), codes, codes + 1.0))
    assert inputs.n_categories == 1 and inputs.columns.tolist() == [2, 1, 0, 3, 5, 6, 7]


def test_a_category_may_have_gaps():
    X, y = with_a_category(600, 0, 5)
    X[::10, 2:] = np.nan
    forest = Forest.grow(lesson(X, y), 0)
    assert forest.inputs.n_categories == 1
    assert np.std(forest.scores(batch(X))[:, 0] - y) < 0.6 * y.std()


def test_kernel_ridge_on_few_rows_is_the_exact_one():
    rng = np.random.default_rng(0)
    X, new, weights = rng.normal(size=(150, 3)), rng.normal(size=(40, 3)), rng.uniform(0.5, 2, 150)
    rows = lesson(X, y := np.sin(2 * X[:, 0]) + X[:, 1], weights)
    model, linear = KernelRidge.of(rows), Linear.of(rows)
    K, left = rbf_kernel(X, gamma=model.gamma), y - linear.scores(rows.rows)[:, 0]
    dual = np.linalg.solve(K + np.diag(0.3 / weights), left)
    expected = linear.scores(batch(new))[:, 0] + rbf_kernel(new, X, model.gamma) @ dual
    assert_allclose(model.scores(batch(new))[:, 0], expected, atol=0.01)
    assert_allclose(model.scores(batch(100 * new)), linear.scores(batch(100 * new)))


def test_kernel_ridge_forms_no_square_matrix():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    tracemalloc.start()
    model = KernelRidge.of(lesson(X, y := np.sin(2 * X[:, 0])))
    misses, peak = model.scores(batch(X))[:, 0] - y, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert misses.std() < 0.1 and peak < 8 * len(X) ** 2 / 10


def test_the_aligned_view_moves_only_the_targets_quantities():
    X, y = with_a_category(500, 0, 4)
    X = np.nan_to_num(X)
    target = np.c_[X[:, :2] + 5, X[:, :1:-1]]
    view = Alignment.of(lesson(X, y), target)
    assert_allclose(
        view.apply(batch(target, False)).filled, np.c_[X[:, :2], target[:, 2:]], 0, 1e-9
    )
    assert (view.apply(batch(X)).filled == X).all()


@pytest.mark.parametrize("suits_dmm", [False, True])
def test_dmm_learns_from_all_of_many_rows_only_if_it_earns_a_large_vote(suits_dmm, monkeypatch):
    monkeypatch.setattr(defaults, "current", defaults.Defaults(trial_rows=300))
    X = np.random.default_rng(0).normal(size=(4000, 8))
    y = X.sum(axis=1) ** 2 > 4 if suits_dmm else np.sin(6 * X[:, 0]) > 0
    model = AdaptedClassifier(random_state=0).fit(X[:2000], y[:2000], X_target=X[2000:])
    assert (model.dmm_.anchor_.support_vectors_.shape[0] > 300) == suits_dmm
    assert model.weights_.mean() == pytest.approx(1, abs=0.05) and len(model.weights_) == 2000
    assert model.score(X[2000:], y[2000:]) > 0.9
