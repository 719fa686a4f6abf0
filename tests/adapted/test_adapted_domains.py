"""Several sources and targets, groups, and rows that repeat each other."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import shiftmatch
from shiftmatch import DMM, AdaptedClassifier, AdaptedRegressor

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]


def sites(offsets, rows=120):
    """Each site's instrument has an offset along the one column that tells the classes apart."""
    n = rows * len(offsets)
    X, y = np.random.default_rng(0).normal(size=(n, 4)), np.arange(n) % 2
    X[:, 0] += 4 * y + np.repeat(offsets, rows)
    return X, y, np.arange(n) // rows


@pytest.mark.parametrize("kind", [DMM, AdaptedClassifier])
def test_the_backtest_finds_that_aligning_is_right(kind, tmp_path):
    # The sources together cover the target, so only their own differences can tell.
    X, y, site = sites([-6, -2, 2, 6, 0])
    ids, is_new = np.where(site == 4, -1, site), site == 4
    model = kind(random_state=0).fit(X, y, sample_domain=ids)
    pooled = kind(random_state=0).fit(X[~is_new], y[~is_new], X_target=X[is_new])
    assert model.score(X[is_new], y[is_new]) > 0.92 > 0.8 > pooled.score(X[is_new], y[is_new])
    assert pooled.backtest_ is None
    assert [entry["domain"] for entry in model.backtest_] == [0, 1, 2, 3]
    assert all(entry["adapted"] > entry["unadapted"] + 0.2 for entry in model.backtest_)
    shiftmatch.save(model, tmp_path / "sites.model")
    loaded = shiftmatch.load(tmp_path / "sites.model")
    assert loaded.backtest_ == model.backtest_
    assert_allclose(*(m.predict_proba(X, sample_domain=ids) for m in (loaded, model)))


@pytest.mark.parametrize("kind", [DMM, AdaptedClassifier, AdaptedRegressor])
def test_the_backtest_can_go_forward_or_be_left_out(kind):
    X, y, site = sites([0, 1, 2], rows=30)
    assert kind(backtest=False).fit(X, y, sample_domain=site).backtest_ is None
    scores = kind(backtest="forward").fit(X, y, sample_domain=site).backtest_
    assert [entry["domain"] for entry in scores] == [1, 2]
    with pytest.raises(ValueError, match="backtest, if not 'forward'"):
        kind(backtest="later").fit(X, y)
    with pytest.raises(ValueError, match="groups has shape"):
        kind().fit(X, y, groups=site[1:])


@pytest.mark.parametrize("kind", [DMM, AdaptedClassifier])
def test_each_target_is_aligned_on_its_own(kind):
    X, y, site = sites([0, 9, -9])
    ids, is_new = np.array([1, -1, -2])[site], site > 0
    model = kind(random_state=0).fit(X, y, sample_domain=ids)
    assert model.score(X[is_new], y[is_new], sample_domain=ids[is_new]) > 0.9
    assert model.score(X[is_new], y[is_new]) < 0.7
    known = {"X_target_labeled": X[is_new][::7], "y_target": y[is_new][::7]}
    for form in (np.asarray, sparse.csr_matrix)[: 1 + (kind is DMM)]:
        model.fit(form(X), y, sample_domain=ids, **known)
        assert model.score(X[is_new], y[is_new], sample_domain=ids[is_new]) > 0.9


def test_trees_that_learn_each_subject_lose_the_vote():
    rng, who = np.random.default_rng(0), np.repeat(np.arange(80), 15)
    X = np.c_[rng.normal(size=80)[who], rng.normal(size=(1200, 2))]
    y, is_new = rng.normal(0, 3, 80)[who] + 2 * X[:, 1], who >= 40
    given = {"X": X[~is_new], "y": y[~is_new], "X_target": X[is_new]}
    alone, by_domain, by_group = (
        AdaptedRegressor(random_state=0).fit(**given, **told).score(X[is_new], y[is_new])
        for told in ({}, {"sample_domain": who[~is_new]}, {"groups": who[~is_new]})
    )
    assert min(by_domain, by_group) > max(alone + 0.2, 0)


def test_visits_that_nobody_has_grouped_do_not_flatter_a_member():
    rng = np.random.default_rng(0)
    traits = rng.normal(size=(700, 6))
    ill = rng.logistic(size=700) < traits[:, 0]
    X = np.repeat(traits[:100], 8, axis=0) + rng.normal(0, 0.05, (800, 6))
    y, new = np.repeat(ill[:100], 8), traits[100:]
    models = (
        LogisticRegression().fit(X, y),
        AdaptedClassifier(random_state=0).fit(X, y, X_target=new),
    )
    plain, adapted = (log_loss(ill[100:], model.predict_proba(new)) for model in models)
    assert adapted < plain + 0.06


def test_an_estimator_that_cannot_predict_a_new_domain_is_fitted_without_a_backtest():
    X, y, site = sites([0, 0, 0], rows=40)
    X[:, 3] = site
    columns = make_column_transformer((OneHotEncoder(), [3]), remainder="passthrough")
    model = AdaptedClassifier(make_pipeline(columns, LogisticRegression()), random_state=0)
    model.fit(X, y, sample_domain=site, X_target=X[:40])
    assert model.backtest_ is None and model.score(X, y) > 0.9


def test_a_quantity_is_aligned_where_an_instrument_has_moved_but_not_where_it_has():
    X, new = np.random.default_rng(0).normal(size=(2, 400, 3))
    moved = AdaptedRegressor(random_state=0).fit(X, X[:, 0], X_target=new + 6)
    assert moved.score(new + 6, new[:, 0]) > 0
    risen = new + np.array([1, 0, 0])
    model = AdaptedRegressor(random_state=0).fit(X, X[:, 0], X_target=risen)
    assert model.score(risen, risen[:, 0]) > 0.95


def test_the_callers_estimator_yields_where_aligning_explains_the_shift():
    X, y, site = sites([0, 12])
    model = AdaptedClassifier(LogisticRegression(), random_state=0)
    model.fit(X[site == 0], y[site == 0], X_target=X[site == 1])
    assert model.members_[-1]["weight"] < 0.1 and model.score(X[site == 1], y[site == 1]) > 0.9
