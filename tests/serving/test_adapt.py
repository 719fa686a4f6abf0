"""Aiming a fitted model at a new target, without its source."""

import pickle

import numpy as np
import pandas as pd
import pytest
from commands import run
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import shiftmatch as sm

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("few_trees")]
RANDOM = np.random.default_rng(0)


def clusters(n, shares=(1 / 3,) * 3):
    y = RANDOM.choice(3, n, p=shares)
    return 4 * np.eye(5)[y] + RANDOM.normal(size=(n, 5)), y


(X, Y), (NEW, TRUTH) = clusters(600), clusters(400)
MOVED = 2 * NEW + [9, -6, 0, 5, 5]


@pytest.fixture(scope="module")
def plain():
    return sm.AdaptedClassifier(random_state=0).fit(X, Y)


def test_a_loaded_model_follows_another_instrument_and_stays_as_it_was(plain, tmp_path):
    sm.save(plain, tmp_path / "m")
    loaded = sm.load(tmp_path / "m")
    before, later = loaded.predict_proba(MOVED), loaded.adapt(MOVED)
    assert plain.score(MOVED, TRUTH) < 0.8 and later.score(MOVED, TRUTH) > 0.97
    assert np.array_equal(loaded.predict_proba(MOVED), before)
    assert sum(m["weight"] for m in later.members_ if m["view"] == "aligned") > 0.5
    sm.save(later, tmp_path / "m")
    for copy in (sm.load(tmp_path / "m"), pickle.loads(pickle.dumps(later))):
        assert np.array_equal(copy.predict_proba(MOVED), later.predict_proba(MOVED))


def test_earlier_targets_leave_no_trace(plain):
    direct, later = plain.adapt(NEW), plain.adapt(MOVED).adapt(NEW[::-1])
    assert np.array_equal(direct.predict_proba(NEW), later.predict_proba(NEW))
    assert np.array_equal(direct.novelty(NEW), later.novelty(NEW))


def test_a_model_of_one_target_returns_to_the_source():
    model = sm.AdaptedClassifier(random_state=0).fit(X, Y, X_target=MOVED)
    assert model.score(NEW, TRUTH) < 0.8 and model.adapt(NEW).score(NEW, TRUTH) > 0.97


def test_the_class_shares_are_renewed(plain):
    skewed, _ = clusters(600, (0.7, 0.2, 0.1))
    assert_allclose(plain.adapt(skewed).target_shares_, [0.7, 0.2, 0.1], atol=0.07)


def test_novelty_is_renewed(plain):
    strangers = 2 * (RANDOM.normal(size=(30, 5)) + 9 * np.eye(5)[4]) + [9, -6, 0, 5, 5]
    rows = np.vstack([strangers, MOVED])
    found = plain.adapt(rows).novelty(rows)
    assert np.median(plain.novelty(MOVED)) > 0.7 > 0.4 > np.median(found[30:])
    assert np.median(found[:30]) > np.quantile(found[30:], 0.97)


def test_each_of_several_sources_stays_aligned():
    site = np.arange(600) % 3
    rows = X + 3 * RANDOM.normal(size=(3, 5))[site]
    model = sm.AdaptedClassifier(random_state=0).fit(rows, Y, sample_domain=site, X_target=NEW)
    assert model.adapt(MOVED).score(MOVED, TRUTH) > 0.97


def test_the_callers_costs_are_kept():
    y = (X[:, 3] + RANDOM.logistic(size=600) > 3).astype(int)
    model = sm.AdaptedClassifier(LogisticRegression(class_weight="balanced"), random_state=0)
    before = model.fit(X, y).predict(NEW).mean()
    assert before > 2 * y.mean() and model.adapt(NEW).predict(NEW).mean() == pytest.approx(
        before, abs=0.1
    )


def test_a_quantity_follows_another_instrument_and_keeps_its_quantile():
    y, truth = (rows[:, 0] - rows[:, 1] + RANDOM.normal(size=len(rows)) for rows in (X, NEW))
    model = sm.AdaptedRegressor(random_state=0).fit(X, y)
    assert model.score(MOVED, truth) < 0 and model.adapt(MOVED).score(MOVED, truth) > 0.5
    own = HistGradientBoostingRegressor(loss="quantile", quantile=0.9)
    model = sm.AdaptedRegressor(own, random_state=0).fit(X, y)
    before, after = (np.mean(each.predict(NEW) > truth) for each in (model, model.adapt(NEW)))
    assert before > 0.7 and after == pytest.approx(before, abs=0.04)


def test_sparse_rows_and_a_class_of_two_rows():
    y = np.r_[3, 3, Y[2:]]
    model = sm.AdaptedClassifier(random_state=0).fit(sparse.csr_matrix(X), y)
    assert model.adapt(rows := sparse.csr_matrix(NEW + 0.5)).score(rows, TRUTH) > 0.95


def test_an_encoder_with_scales_for_each_domain_measures_the_new_one():
    model = sm.AdaptedClassifier(encoder=sm.TableEncoder(scale="per-domain"), random_state=0)
    later = model.fit(pd.DataFrame(X), Y, X_target=pd.DataFrame(NEW)).adapt(pd.DataFrame(MOVED))
    assert_allclose(later.features_.encoder.transform(pd.DataFrame(MOVED)).mean(0), 0, atol=0.02)
    assert_allclose(model.features_.encoder.transform(pd.DataFrame(NEW)).mean(0), 0, atol=0.02)


def test_bad_targets_are_refused(plain):
    with pytest.raises(ValueError, match="at least 5 rows"):
        plain.adapt(NEW[:4])
    with pytest.raises(ValueError, match="4 features"):
        plain.adapt(NEW[:, :4])
    with pytest.raises(NotFittedError):
        sm.AdaptedRegressor().adapt(NEW)
    assert plain.adapt(np.ones((5, 5))).predict(NEW).shape == TRUTH.shape


def test_the_command(plain, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("new", NEW), ("moved", MOVED)):
        pd.DataFrame(rows).add_prefix("x").to_csv(f"{name}.csv", index=False)
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv("old.csv", index=False)
    run("fit old.csv --target new.csv --label y --model first")
    assert "Wrote second" in run("adapt first moved.csv --model second").stdout
    found = sm.load("second").predict("moved.csv")
    assert np.mean(found == TRUTH.astype(str)) > 0.97
    assert np.array_equal(sm.load("first").adapt("moved.csv").predict("moved.csv"), found)
    assert "accuracy" in run("assess second moved.csv").stdout
    run("adapt first moved.csv --model first", code=1)

    sm.save(plain, "python")
    run("adapt python moved.csv --model third")
    assert sm.load("third").score(MOVED, TRUTH) > 0.97
    run("fit old.csv --target new.csv --label y --model svm --method svm")
    assert "method auto" in run("adapt svm moved.csv --model other", code=1).stderr
