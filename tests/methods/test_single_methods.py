"""CORAL, SubspaceAlignment, OptimalTransport, ImportanceWeighted and LabelShift."""

import numpy as np
import ot
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, stats
from sklearn import config_context
from sklearn.base import clone, is_regressor
from sklearn.covariance import ledoit_wolf
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import check_estimator

from shiftmatch import (
    CORAL,
    DomainScaler,
    ImportanceWeighted,
    LabelShift,
    OptimalTransport,
    SubspaceAlignment,
)
from shiftmatch.methods.moments import Moments
from shiftmatch.selection import SourceKFold

_rng = np.random.default_rng(0)
Xs = _rng.normal(size=(300, 5)) @ _rng.normal(size=(5, 5))
Xt = _rng.normal(size=(200, 5)) @ _rng.normal(size=(5, 5)) + 1
ys = np.int64(Xs[:, 0] > 0)
SOURCE = np.ones(len(Xs))
AROUND_EITHER = [
    CORAL(),
    SubspaceAlignment(),
    OptimalTransport(),
    OptimalTransport(method="entropic"),
    ImportanceWeighted(),
    ImportanceWeighted(method="rulsif"),
]
EVERY = [*AROUND_EITHER, LabelShift(), LabelShift(method="bbse")]
REGRESSORS = [clone(model).set_params(estimator=Ridge()) for model in AROUND_EITHER]


def moved(model, X=Xs, X_target=Xt):
    return model.fit_transform(X, ys, X_target=X_target)


def covariance(X):
    return np.cov(X.T, bias=True)


@pytest.mark.parametrize("model", EVERY + REGRESSORS, ids=repr)
def test_scikit_learn_checks(model):
    check_estimator(model, on_skip=None)


@pytest.mark.parametrize("kind", [CORAL, OptimalTransport])
def test_the_source_gets_the_targets_moments_and_the_target_stays(kind):
    model = kind(shrinkage=0)
    rows = moved(model)
    assert_allclose(rows.mean(axis=0), Xt.mean(axis=0))
    assert_allclose(covariance(rows), covariance(Xt), atol=1e-8)
    assert_array_equal(model.transform(Xt), Xt)


def test_coral_is_the_papers_formula_on_standardised_columns():
    spreads = np.sqrt((Xs.var(axis=0) + Xt.var(axis=0)) / 2)
    source, target = ((X - X.mean(axis=0)) / spreads for X in (Xs, Xt))
    roots = [linalg.sqrtm(covariance(X)) for X in (source, target)]
    expected = source @ np.linalg.solve(*roots) * spreads + Xt.mean(axis=0)
    assert_allclose(moved(CORAL(shrinkage=0)), expected, atol=1e-7)


def test_shrinkage_is_ledoit_and_wolfs():
    found = Moments.of((Xs[:20], None), (Xt[:30], None), "auto")
    for X, shrunk in zip((Xs[:20], Xt[:30]), found.covariances, strict=True):
        assert_allclose(shrunk, ledoit_wolf(X / found.spreads)[0], atol=1e-12)


def test_linear_transport_is_pots_and_moves_rows_less_than_coral():
    matrix, offset = ot.gaussian.empirical_bures_wasserstein_mapping(Xs, Xt, reg=0)
    rows = moved(OptimalTransport(shrinkage=0))
    assert_allclose(rows, Xs @ matrix + offset, atol=1e-6)
    assert np.sum((rows - Xs) ** 2) < np.sum((moved(CORAL(shrinkage=0)) - Xs) ** 2)


@pytest.mark.parametrize("shrinkage", ["auto", 0])
def test_entropic_transport_is_pots_barycentric_map(shrinkage):
    model = OptimalTransport(method="entropic", epsilon=0.1, shrinkage=shrinkage)
    rows = moved(model)
    source, target = ((X - X.mean(axis=0)) / X.std(axis=0) if shrinkage else X for X in (Xs, Xt))
    plan = ot.sinkhorn([], [], ot.dist(source, target), model.epsilon_, method="sinkhorn_log")
    assert np.abs(rows - len(Xs) * plan @ Xt).mean() < 0.02 * Xt.std()


@pytest.mark.parametrize("kind", [CORAL, OptimalTransport])
def test_columns_in_any_units_and_constant_ones(kind):
    units = 10.0 ** np.array([-4, 0, 0, 2, 5])
    source, target = (np.c_[X * units, np.full(len(X), 7.0)] for X in (Xs, Xt))
    rows = moved(kind(LogisticRegression(max_iter=1, tol=1e30), shrinkage=0), source, target)
    assert_allclose(covariance(rows[:, :5] / units), covariance(Xt), atol=1e-6)
    assert_allclose(rows[:, 5], 7)


@pytest.mark.parametrize("zeros", [0, 1500])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix])
def test_subspace_alignment_is_the_papers_formula(store, zeros):
    source, target = (PCA(3).fit(X) for X in (Xs, Xt))
    expected = source.transform(Xs) @ source.components_ @ target.components_.T
    model, wide = (
        SubspaceAlignment(n_components=3),
        [np.pad(X, [(0, 0), (0, zeros)]) for X in (Xs, Xt)],
    )
    assert_allclose(moved(model, *map(store, wide)), expected, atol=1e-5)
    assert_allclose(model.transform(store(wide[1])), target.transform(Xt), atol=1e-5)


@pytest.mark.parametrize(("method", "error"), [("classifier", 0.05), ("rulsif", 0.2)])
@pytest.mark.parametrize("relative", [0.1, 0.5])
def test_importance_weights_are_the_true_ratio(method, error, relative):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(4000, 1)), rng.normal(0.7, size=(2000, 1))
    ps, pt = stats.norm.pdf(source[:, 0]), stats.norm.pdf(source[:, 0], 0.7)
    ratio = pt / (relative * pt + (1 - relative) * ps)
    model = ImportanceWeighted(Ridge(), method, relative=relative)
    model.fit(source, source[:, 0], X_target=target)
    assert np.abs(model.weights_ - ratio / ratio.mean()).mean() < error


@pytest.mark.parametrize("method", ["classifier", "rulsif"])
def test_importance_weights_help_a_model_that_is_too_simple(method):
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(1000, 1)), rng.normal(1, 0.6, (500, 1))
    errors = [
        np.mean((model.predict(target) - target[:, 0] ** 2) ** 2)
        for model in (
            ImportanceWeighted(LinearRegression(), method).fit(
                source, source[:, 0] ** 2, X_target=target
            ),
            LinearRegression().fit(source, source[:, 0] ** 2),
        )
    ]
    assert errors[0] < errors[1] / 2


def classes_at(shares, n, rng):
    y = rng.choice(3, n, p=shares)
    return 2 * np.eye(3)[y] + rng.normal(size=(n, 3)), y


@pytest.mark.parametrize("method", ["em", "bbse"])
@pytest.mark.parametrize("estimator", [None, LinearSVC(), "frozen"])
def test_label_shift_finds_the_shares_and_gains(method, estimator):
    rng = np.random.default_rng(0)
    source, (target, truth) = (
        classes_at([0.6, 0.3, 0.1], 4000, rng),
        classes_at([0.1, 0.2, 0.7], 4000, rng),
    )
    plain = LogisticRegression().fit(*classes_at([0.6, 0.3, 0.1], 4000, rng))
    estimator = FrozenEstimator(plain) if estimator == "frozen" else estimator
    model = LabelShift(estimator, method).fit(*source, X_target=target)
    assert_allclose(model.target_shares_, [0.1, 0.2, 0.7], atol=0.05)
    assert model.score(target, truth) > plain.score(target, truth) + 0.08
    assert model.score(*source, sample_domain=np.ones(4000)) > plain.score(*source) - 0.01
    if method == "em":  # the likeliest shares are the mean of the probabilities that they give
        assert_allclose(model.predict_proba(target).mean(axis=0), model.target_shares_, atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*filled missing")
@pytest.mark.parametrize(
    "model",
    [
        ImportanceWeighted(),
        ImportanceWeighted(method="rulsif"),
        ImportanceWeighted(classifier=HistGradientBoostingClassifier(max_iter=10)),
        LabelShift(),
    ],
    ids=repr,
)
def test_those_that_move_no_row_take_a_raw_table(model):
    old, new = (
        pd.DataFrame({"x": X[:, 0], "gap": np.where(X[:, 1] > 1, np.nan, X[:, 2])}).assign(
            kind=pd.Categorical(np.where(X[:, 3] > 0, "a", "b"))
        )
        for X in (Xs, Xt)
    )
    model = clone(model).set_params(estimator=HistGradientBoostingClassifier(max_iter=20))
    assert model.fit(old, ys, X_target=new).score(new, Xt[:, 0] > 0) > 0.9
    assert model.estimator_.is_categorical_.tolist() == [False, False, True]


@pytest.mark.parametrize("model", EVERY + REGRESSORS, ids=repr)
def test_domains_named_either_way_and_in_a_search(model):
    y = Xs[:, 0] if is_regressor(model) else ys
    stacked, ids = (np.r_[Xs, Xt], np.r_[y, 0 * y[:200]]), np.r_[SOURCE, -np.ones(200)]
    expected = clone(model).fit(Xs, y, X_target=Xt).predict(Xt)
    assert_allclose(clone(model).fit(*stacked, sample_domain=ids).predict(Xt), expected)
    grid = {"domainscaler__unit_rows": [False, True]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(
            make_pipeline(DomainScaler(), model), grid, cv=SourceKFold(n_splits=2)
        )
        search.fit(*stacked, sample_domain=ids)
    assert search.best_score_ > 0.5


@pytest.mark.parametrize(
    ("model", "store", "message"),
    [
        (CORAL(shrinkage=2), np.asarray, "shrinkage"),
        (CORAL(), sparse.csr_matrix, "does not take sparse"),
        (CORAL(), lambda X: np.tile(X, 1001), "at most 5,000 columns"),
        (CORAL(), lambda X: np.where(X > 3, np.nan, X), "NaN"),
        (OptimalTransport(method="exact"), np.asarray, "method"),
        (OptimalTransport(epsilon=0), np.asarray, "epsilon"),
        (SubspaceAlignment(n_components=0), np.asarray, "n_components"),
        (SubspaceAlignment(n_components=3), np.ones_like, "do not vary"),
        (ImportanceWeighted(relative=1), np.asarray, "under 1"),
        (ImportanceWeighted(classifier=LinearSVC()), np.asarray, "predict_proba"),
        (LabelShift(n_folds=1), np.asarray, "n_folds"),
        (LabelShift(Ridge()), np.asarray, "must be a classifier"),
    ],
)
def test_bad_input_is_named(model, store, message):
    with pytest.raises(ValueError, match=message):
        model.fit(store(Xs), ys, X_target=store(Xt))
