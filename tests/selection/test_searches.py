"""Searches with quantities, weights, training scores and target labels."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import shiftmatch as sm
from shiftmatch.selection import CircularScorer, SourceKFold, SourceScorer, SourceShuffleSplit

y = np.arange(180) % 3
X = 4 * np.eye(4)[y] + np.random.default_rng(0).normal(size=(180, 4))
IDS = np.repeat([1, -1], 90)


@pytest.mark.parametrize("splitter", [SourceKFold, SourceShuffleSplit])
@pytest.mark.parametrize("unit", [1000, 1])
def test_whole_numbers_may_be_quantities(splitter, unit):
    price = np.where(IDS > 0, np.round(unit * X @ [1, 2, 3, 4]), np.nan)
    options = {"scoring": SourceScorer(IDS, metric=r2_score), "params": {"sample_domain": IDS}}
    scores = cross_val_score(sm.AlphaWeightedRegressor(), X, price, cv=splitter(IDS), **options)
    assert scores.min() > 0.9


def test_several_scorers_with_weights():
    scoring = {"ours": SourceScorer(IDS), "plain": "accuracy"}
    search = GridSearchCV(sm.TCA(), {}, cv=SourceKFold(IDS), scoring=scoring, refit="ours")
    assert search.fit(X, y, sample_domain=IDS, sample_weight=np.ones(180)).best_score_ > 0.9


@pytest.mark.parametrize("n_target", [90, 10])
def test_a_training_score_reads_no_target_label(n_target):
    ids = np.repeat([1, -1], [180 - n_target, n_target])
    options = {"cv": SourceKFold(ids), "scoring": SourceScorer(ids), "return_train_score": True}
    right, wrong = (
        cross_validate(sm.TCA(), X, labels, params={"sample_domain": ids}, **options)["train_score"]
        for labels in (y, np.where(ids > 0, y, (y + 1) % 3))
    )
    assert right.tolist() == wrong.tolist()
    assert right.min() > 0.9


def test_a_training_score_that_cannot_be_told_apart_is_nan():
    model = LogisticRegression().fit(X, y)
    with pytest.warns(UserWarning, match="more rows to score"):
        assert np.isnan(SourceScorer(IDS)(model, X[18:], y[18:]))


@pytest.mark.parametrize(
    "model",
    [
        sm.DMM(alpha=0.5, labeled_target_domain=2, n_rounds=2),
        sm.AlphaWeightedClassifier(alpha=0.5, labeled_target_domain=2),
        sm.MultiSourceClassifier(domain_weights={1: 0.5, 2: 0.5}, labeled_target_domain=2),
    ],
)
def test_circular_scores_of_models_with_target_labels(model):
    ids = np.repeat([1, 2, -1], [90, 21, 69])
    assert CircularScorer(X, ids)(model.fit(X, y, sample_domain=ids), X[:30], y[:30]) > 0.85
    pipeline = make_pipeline(model).fit(
        X, y, **{f"{type(model).__name__.lower()}__sample_domain": ids}
    )
    assert CircularScorer(X, ids)(pipeline, X[:30], y[:30]) > 0.85


def test_kmm_keeps_the_classes_that_the_target_lacks():
    target = X[y == 1] * 0.3 + [0, 5, 0, 0]
    with pytest.warns(UserWarning, match="no weight on these classes.*: 0, 2"):
        assert sm.KMM().fit(X, y, X_target=target).classes_.tolist() == [0, 1, 2]


@pytest.mark.parametrize("features", [1, 2])
def test_kmm_converges_on_a_nearly_singular_kernel(features):
    source, target = np.random.default_rng(0).normal(size=(2, 300, features))
    model = sm.KMM().fit(source, source[:, 0] > 0, X_target=target + 0.5)  # or warns, and fails
    assert model.weights_ @ source[:, 0] / 300 == pytest.approx(target[:, 0].mean() + 0.5, abs=0.05)
