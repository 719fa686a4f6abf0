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
from threadpoolctl import threadpool_limits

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
@pytest.mark.parametrize("is_cautious", [False, True])
def test_the_trees_are_those_that_scikit_learn_grows(n_classes, is_cautious):
    """With few values both have the same bins. Uneven weights leave no two splits equal."""
    X, y = with_a_category(600, 0, 4)
    X, weights = X.round(1), np.random.default_rng(0).uniform(0.5, 1.5, 600)
    y = np.digitize(y, [0, 0.5][: n_classes - 1]) if n_classes else y
    with defaults.changed(boosting_rounds=20, cautious_columns=1):
        forest = TreeLearner(0, is_cautious=is_cautious).fit(rows_of(X, y, weights))
    assert (forest.inputs.n_categories, len(forest.sets) > 0) == (1, True)
    kind = HistGradientBoostingClassifier if n_classes else HistGradientBoostingRegressor
    shape = {"max_leaf_nodes": 16, "l2_regularization": 5} if is_cautious else {}
    inputs, scores = forest.inputs.gather(X).T, forest.scores(rows_of(X))
    booster = kind(max_iter=20, categorical_features=[0], **shape).fit(inputs, y, weights)
    if n_classes:
        assert_allclose(special.softmax(scores, axis=1), booster.predict_proba(inputs), atol=1e-5)
    else:
        assert_allclose(scores[:, 0], booster.predict(inputs), atol=1e-5)


def walked(forest, row):
    """Follow the stored arrays node by node, as csrc/trees/forest.hpp describes them."""
    sums, goes_left = forest.baseline.copy(), np.unpackbits(forest.sets, axis=1, bitorder="little")
    for tree, at in enumerate(forest.starts[:-1]):
        while forest.nodes[at, 0] >= 0:
            place, left, right, gap, codes = forest.nodes[at]
            x = row[place]
            is_gap = np.isnan(x) or (codes >= 0 and not 0 <= x < 255)
            is_left = not is_gap and (
                x <= forest.values[at] if codes < 0 else goes_left[codes, int(x)]
            )
            at = gap if is_gap else left if is_left else right
        sums[tree % len(sums)] += forest.values[at]
    return sums


@pytest.mark.parametrize("n_rows", [1, 2, 130])
def test_new_rows_follow_the_stored_nodes(n_rows):
    (X, y), (new, _) = with_a_category(600, 0, 4), with_a_category(n_rows, 1, 5)
    new[1::7, 2:], new[2::7, 2], new[3::7, :2] = np.nan, -3, 1e30
    with defaults.changed(boosting_rounds=10):
        forest = TreeLearner(0).fit(rows_of(X, np.digitize(y, [0, 0.5])))
    expected = [walked(forest, row) for row in forest.inputs.gather(new).T]
    assert_allclose(forest.scores(rows_of(new)), expected, atol=1e-12)


@pytest.mark.parametrize("is_cautious", [False, True])
def test_neither_the_threads_nor_the_rows_order_change_a_tree(is_cautious):
    rng = np.random.default_rng(0)
    X, order = rng.normal(size=(6000, 24)), rng.permutation(6000)
    y, learner = np.int64(X[:, 0] * X[:, 1] > 0), TreeLearner(0, True, is_cautious)
    first = learner.fit(rows_of(X, y))
    with threadpool_limits(3, "openmp"):
        second = learner.fit(rows_of(X[order], y[order]))
    assert np.array_equal(first.nodes, second.nodes) and np.array_equal(first.values, second.values)
    assert len(np.unique(first.nodes[:, 0])) > 10


def test_many_values_are_cut_where_the_weight_lies():
    x = np.random.default_rng(0).random(40_000)
    forest = TreeLearner(0).fit(rows_of(x[:, None], np.sin(900 * x), np.where(x < 0.1, 10, 1e-4)))
    near = np.linspace(0.001, 0.099, 500)
    assert np.abs(forest.scores(rows_of(near[:, None]))[:, 0] - np.sin(900 * near)).mean() < 0.1


def test_trees_are_not_grown_for_many_classes_of_few_rows():
    rng, y = np.random.default_rng(0), np.arange(150) % 30
    X = 4 * rng.normal(size=(30, 6))[y] + rng.normal(size=(150, 6))
    model = AdaptedClassifier(random_state=0).fit(X, y, X_target=X + 0.2)
    assert not any("trees" in member["kind"] for member in model.members_)
    assert min(model.score(X + 0.2, y), model.adapt(X - 0.2).score(X - 0.2, y)) > 0.9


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
