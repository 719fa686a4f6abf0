"""The caller's estimator keeps its meaning, and a rare class its rate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, QuantileRegressor
from sklearn.metrics import recall_score
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import shiftmatch
from shiftmatch import AdaptedClassifier, AdaptedRegressor

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
RANDOM = np.random.default_rng(0)
X, NEW = RANDOM.normal(size=(2, 1200, 3))
RARE, NEW_RARE = (RANDOM.logistic(size=1200) < 1.2 * rows[:, 0] - 3 for rows in (X, NEW))
VALUE, NEW_VALUE = (rows[:, 0] + RANDOM.exponential(size=1200) - 1 for rows in (X, NEW))
THRESHOLDED = FixedThresholdClassifier(LogisticRegression(), threshold=0.08)


def adapted(own, **settings):
    return AdaptedClassifier(own, random_state=0, **settings).fit(X, RARE, X_target=NEW)


@pytest.mark.parametrize(
    "own",
    [
        THRESHOLDED,
        FrozenEstimator(clone(THRESHOLDED).fit(X, RARE)),
        LogisticRegression(class_weight="balanced"),
        LogisticRegression(class_weight={True: 4}),
        LinearSVC(class_weight="balanced"),
    ],
    ids=["threshold", "frozen", "balanced", "weights", "scores"],
)
def test_the_recall_is_the_estimators_own(own):
    alone = recall_score(NEW_RARE, clone(own).fit(X, RARE).predict(NEW))
    assert alone > 0.25
    assert recall_score(NEW_RARE, adapted(own).predict(NEW)) == pytest.approx(alone, abs=0.1)


def test_a_threshold_moves_the_decisions_and_not_the_probabilities(tmp_path):
    model = adapted(THRESHOLDED)
    assert model.predict_proba(NEW)[:, 1].mean() == pytest.approx(RARE.mean(), rel=0.25)
    assert_array_equal(model.decision_function(NEW) > 0, model.predict(NEW))
    known = {"X_target_labeled": NEW, "y_target": NEW_RARE}
    found = shiftmatch.assess(model, NEW, NEW_RARE, X_target=None, **known, metric="accuracy")
    assert found.source == pytest.approx(model.score(NEW, NEW_RARE))


def test_given_class_weights_replace_the_estimators_own():
    assert adapted(THRESHOLDED, class_weight={}).predict(NEW).mean() < 0.04


def test_an_estimator_that_follows_noise_is_not_taken_to_have_costs():
    own = DecisionTreeClassifier(random_state=0)
    assert adapted(own).predict(NEW).mean() < 0.04 < own.fit(X, RARE).predict(NEW).mean()


class High(RegressorMixin, BaseEstimator):
    """A quantile that no parameter gives away."""

    def fit(self, X, y):
        self.line_ = QuantileRegressor(quantile=0.9, alpha=0).fit(X, y)
        return self

    def predict(self, X):
        return self.line_.predict(X)


@pytest.mark.parametrize(
    ("own", "level"),
    [
        (QuantileRegressor(quantile=0.1, alpha=0), 0.1),
        (QuantileRegressor(alpha=0), 0.5),
        (High(), 0.9),
    ],
    ids=["low", "median", "unnamed"],
)
@pytest.mark.parametrize("more", ["nothing", "labels", "sources"])
def test_a_quantile_keeps_its_coverage(own, level, more):
    given = {
        "nothing": {},
        "labels": {"X_target_labeled": NEW[:300], "y_target": NEW_VALUE[:300]},
        "sources": {"sample_domain": np.arange(1200) % 3},
    }
    model = AdaptedRegressor(own, random_state=0).fit(X, VALUE, X_target=NEW, **given[more])
    assert np.mean(model.predict(NEW) >= NEW_VALUE) == pytest.approx(level, abs=0.07)


def test_a_frozen_model_that_errs_to_one_side_is_not_taken_for_a_quantile():
    own = FrozenEstimator(LinearRegression().fit(X, VALUE + 3))
    model = AdaptedRegressor(own, random_state=0).fit(X, VALUE, X_target=NEW)
    assert abs(np.mean(model.predict(NEW) - NEW_VALUE)) < 0.15


def test_a_quantity_that_is_never_negative_is_never_predicted_so():
    counts = RANDOM.poisson(np.exp(X[:, 0]))
    floored, free = (
        AdaptedRegressor(random_state=0).fit(X, y, X_target=NEW - 2) for y in (counts, counts - 1)
    )
    assert free.predict(NEW - 2).min() < -1
    assert_allclose(floored.predict(NEW - 2), np.maximum(free.predict(NEW - 2) + 1, 0), atol=1e-4)


def test_a_rare_class_keeps_its_rate_under_a_shift_that_does_not_touch_it():
    y = np.arange(1200) < 12
    old, new = X + 2 * np.outer(y, [1, 0, 0]), NEW + 2 * np.outer(y, [1, 0, 0]) + [0, 3, -3]
    model = AdaptedClassifier(random_state=0).fit(old, y, X_target=new)
    assert model.predict_proba(new)[:, 1].sum() == pytest.approx(12, rel=0.7)


def test_a_rare_class_keeps_its_rate_after_labels_for_the_hardest_rows():
    """One draw of 50 rows moves the rate by a tenth either way, so five are averaged."""
    first, rates = adapted(LogisticRegression()), []
    for seed in range(5):
        asked = shiftmatch.rows_to_label(first, NEW, 50, random_state=seed)
        known = {"X_target_labeled": NEW[asked], "y_target": NEW_RARE[asked]}
        second = clone(first).fit(X, RARE, X_target=np.delete(NEW, asked, axis=0), **known)
        rates.append((NEW_RARE[asked].mean(), second.predict_proba(NEW)[:, 1].mean()))
    among_asked, predicted = np.mean(rates, axis=0)
    assert among_asked > 2 * RARE.mean()
    assert predicted == pytest.approx(RARE.mean(), rel=0.25)
