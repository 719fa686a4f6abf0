import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator

import shiftmatch
from shiftmatch import (
    DMM,
    AdaptedClassifier,
    AlphaWeightedClassifier,
    AlphaWeightedRegressor,
    WeightedLinearSVC,
    WeightedSVC,
    alpha_error_curve,
    bounds,
    domain_distance,
)


def blobs(n_rows, shift=0.0, n_classes=2, seed=0):
    y = np.arange(n_rows) % n_classes
    X = np.random.default_rng(seed).standard_normal((n_rows, 4)) + 2.5 * np.eye(4)[y]
    return X + shift, y


X, y = blobs(200)
X_few, y_few = blobs(40, 1.0, seed=1)
X_test, y_test = blobs(300, 1.0, seed=2)
FEW = {"X_target_labeled": X_few, "y_target": y_few}


@pytest.mark.parametrize("kind", [AlphaWeightedClassifier, AlphaWeightedRegressor])
def test_follows_scikit_learn(kind):
    check_estimator(kind(), on_skip=None)


@pytest.mark.parametrize(
    "estimator",
    [
        WeightedLinearSVC(),
        WeightedSVC(),
        LogisticRegression(),
        make_pipeline(StandardScaler(), LogisticRegression()),
    ],
)
def test_the_ends_and_pooling_equal_plain_fits(estimator):
    plain = {0: (X, y), 1: (X_few, y_few), 40 / 240: (np.r_[X, X_few], np.r_[y, y_few])}
    for alpha, rows in plain.items():
        model = AlphaWeightedClassifier(estimator, alpha).fit(X, y, **FEW)
        expected = clone(estimator).fit(*rows).decision_function(X_test)
        np.testing.assert_allclose(model.decision_function(X_test), expected, atol=1e-6)


def test_target_rows_carry_the_share_alpha():
    given = np.arange(200) % 4
    weights = AlphaWeightedClassifier(alpha=0.3).fit(X, y, given, **FEW).weights_
    assert weights[200:].sum() / weights.sum() == pytest.approx(0.3)
    np.testing.assert_allclose(weights[:200], given * weights[1])


def test_bound_measures_all_target_rows_and_minimises_equation_1():
    model = AlphaWeightedClassifier(complexity=100, random_state=0)
    model.fit(X, y, X_target=X_test, **FEW)
    expected = domain_distance(X, np.r_[X_test, X_few], random_state=0)
    assert model.distance_ == pytest.approx(expected, abs=0.02)
    setting = {"n_source": 200, "n_target": 40, "complexity": 100}
    assert model.alpha_ == bounds.optimal_alpha(distance=model.distance_, **setting)


@pytest.mark.parametrize("alpha", ["bound", "cv"])
def test_without_target_labels_it_learns_from_the_source(alpha):
    assert AlphaWeightedClassifier(alpha=alpha).fit(X, y, X_target=X_test).alpha_ == 0


def test_cv_drops_a_misleading_source_and_keeps_a_good_one():
    model = AlphaWeightedClassifier(alpha="cv", random_state=0)
    assert model.fit(X, 1 - y, **FEW).alpha_ > 0.5
    assert model.score(X_test, y_test) > 0.85
    assert model.cv_results_["error"][0] > 0.8
    assert model.fit(X + 1, y, **FEW).alpha_ < 0.5
    assert model.set_params(alphas=[0.25, 0.95]).fit(X, 1 - y, **FEW).alpha_ == 0.95


@pytest.mark.parametrize("container", [np.array, sparse.csr_matrix])
def test_shuffled_rows_with_ids_equal_the_keywords(container):
    names = np.array(["no", "yes"], dtype=object)
    rows, labels = np.r_[X, X_few, X_test], np.r_[names[y], names[y_few], [None] * 300]
    ids = np.repeat([5, 2, -1], [200, 40, 300])
    order = np.random.default_rng(0).permutation(540)
    model = AlphaWeightedClassifier(alpha=0.6, labeled_target_domain=2)
    model.fit(container(rows[order]), labels[order], sample_domain=ids[order])
    expected = AlphaWeightedClassifier(alpha=0.6).fit(X, y, **FEW).predict(X_test)
    np.testing.assert_array_equal(model.predict(X_test), names[expected])


@pytest.mark.parametrize("routing", [False, True])
def test_in_a_searched_pipeline(routing):
    rows, labels, ids = np.r_[X, X_few], np.r_[y, y_few], np.repeat([1, 2], [200, 40])
    pipeline = make_pipeline(StandardScaler(), AlphaWeightedClassifier(labeled_target_domain=2))
    grid = {"alphaweightedclassifier__alpha": [0.5, "bound"]}
    key = "sample_domain" if routing else "alphaweightedclassifier__sample_domain"
    search = GridSearchCV(pipeline, grid, cv=KFold(2, shuffle=True, random_state=0))
    with sklearn.config_context(enable_metadata_routing=routing):
        search.set_params(error_score="raise").fit(rows, labels, **{key: ids})
    assert search.best_estimator_[-1].alpha_ > 0
    assert search.score(X_test, y_test) > 0.85


@pytest.mark.parametrize("alpha", [0.2, "bound", "cv"])
def test_a_handful_of_labels_may_miss_a_class(alpha):
    few, labels = blobs(5, seed=1)
    model = AlphaWeightedClassifier(alpha=alpha, random_state=0)
    model.fit(*blobs(150, n_classes=3), X_target_labeled=few, y_target=labels)
    assert model.score(*blobs(300, n_classes=3, seed=2)) > 0.85


def test_scores_have_a_column_for_a_class_without_weight():
    model = AlphaWeightedClassifier(LogisticRegression(), 1)
    model.fit(*blobs(150, n_classes=3), X_target_labeled=X_few, y_target=2 * y_few)
    probabilities, predicted = model.predict_proba(X_test), model.predict(X_test)
    assert not probabilities[:, 1].any()
    np.testing.assert_array_equal(probabilities.argmax(axis=1), predicted)
    np.testing.assert_array_equal(model.decision_function(X_test).argmax(axis=1), predicted)


@pytest.mark.parametrize("n_labels", [1, 3])
def test_target_labels_of_one_class(n_labels):
    few = {"X_target_labeled": X_few[::2][:n_labels], "y_target": [0] * n_labels}
    assert AlphaWeightedClassifier(random_state=0).fit(X, y, **few).score(X_test, y_test) > 0.9
    with pytest.warns(UserWarning, match="pooled"):
        model = AlphaWeightedClassifier(alpha="cv").fit(X, y, **few)
    assert model.alpha_ == n_labels / (200 + n_labels)
    with pytest.warns(UserWarning, match="only that class"):
        model = AlphaWeightedClassifier(alpha=1).fit(X, y, **few)
    assert not model.predict(X_test).any()
    assert np.all(model.decision_function(X_test) < 0)


def test_offers_only_the_estimators_methods():
    assert not hasattr(AlphaWeightedClassifier(), "predict_proba")
    assert not hasattr(AlphaWeightedClassifier(DecisionTreeClassifier()), "decision_function")


@pytest.mark.parametrize("estimator", [None, DecisionTreeClassifier(random_state=0)])
def test_error_curve_equals_separate_fits(estimator):
    test = {"X_test": X_test, "y_test": y_test}
    alphas, errors = alpha_error_curve(X, 1 - y, estimator=estimator, **FEW, **test)
    fits = [AlphaWeightedClassifier(estimator, alpha).fit(X, 1 - y, **FEW) for alpha in alphas]
    assert len(alphas) == 11
    np.testing.assert_allclose(errors, [1 - fit.score(X_test, y_test) for fit in fits], atol=0.004)


def test_regressor():
    few = {"X_target_labeled": X_few, "y_target": 2 * X_few[:, 0]}
    test = {"X_test": X_test, "y_test": 2 * X_test[:, 0]}
    for alpha, rows in {0: (X, X[:, 1]), 1: few.values()}.items():
        model = AlphaWeightedRegressor(alpha=alpha).fit(X, X[:, 1], **few)
        np.testing.assert_allclose(model.predict(X_test), Ridge().fit(*rows).predict(X_test))
    model = AlphaWeightedRegressor(random_state=0).fit(X, X[:, 1], **few)
    assert model.alpha_ == 1
    assert model.score(*test.values()) > 0.99
    errors = alpha_error_curve(X, X[:, 1], estimator=Ridge(), **few, **test)[1]
    assert np.all(np.diff(errors) < 0)
    with pytest.raises(ValueError, match=r"one of \['cv'\]"):
        AlphaWeightedRegressor(alpha="bound").fit(X, y)
    with pytest.raises(ValueError, match="y_target contains NaN"):
        AlphaWeightedRegressor().fit(X, y, X_target_labeled=X_few, y_target=y_few * np.nan)


@pytest.mark.parametrize("model", [AlphaWeightedClassifier(alpha="cv"), AlphaWeightedRegressor()])
def test_model_files_hold_it(model, tmp_path):
    shiftmatch.save(model.fit(X, y, **FEW), tmp_path / "model")
    loaded = shiftmatch.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict(X_test), model.predict(X_test))


@pytest.mark.parametrize(
    ("options", "given", "message"),
    [
        ({"alpha": 1.5}, FEW, "alpha must be .* at most 1"),
        ({"alpha": -0.1}, FEW, "alpha must be .* at least 0"),
        ({"alpha": "best"}, FEW, "'bound', 'cv'"),
        ({"alpha": "cv", "alphas": [2]}, FEW, "alphas must be in"),
        ({"alpha": 0.5, "labeled_target_domain": 1}, {}, "source labels, but there are none"),
        ({"labeled_target_domain": 7}, {}, "that domain has no rows"),
        ({}, {"X_target_labeled": X_few[:0], "y_target": []}, "X_target_labeled is not usable"),
        ({}, {"X_target_labeled": X_few}, "given together"),
        ({"complexity": 0}, FEW, "complexity must be"),
        ({"estimator": "neighbours"}, FEW, "estimator must be a classifier"),
    ],
)
def test_bad_input_is_named(options, given, message):
    with pytest.raises(ValueError, match=message):
        AlphaWeightedClassifier(**options).fit(X, y, **given)


@pytest.mark.parametrize("kind", [AlphaWeightedClassifier, DMM, AdaptedClassifier])
def test_an_alpha_without_target_labels_is_met_alike_by_all(kind):
    with pytest.warns(UserWarning, match="alpha=0.3 has no effect"):
        model = kind(alpha=0.3, random_state=0).fit(X, y)
    assert (model.predict(X_test) == kind(random_state=0).fit(X, y).predict(X_test)).all()
