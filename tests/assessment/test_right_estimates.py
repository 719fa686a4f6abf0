"""Weighted and thresholded models, rare classes, heavy tails, groups and coarse tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    average_precision_score,
    f1_score,
    precision_score,
    recall_score,
    roc_auc_score,
)
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import shiftmatch as sm
from shiftmatch.assessment.labelled import LabelledEstimate
from shiftmatch.assessment.metrics import METRICS, Answers, metrics_for

pytestmark = [
    pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning"),
    pytest.mark.usefixtures("few_trees"),
]


def frauds(n, seed):
    """One row in 14 is a fraud, whatever the seed."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    return X, 1 * (rng.random(n) < special.expit(1.3 * X[:, 0] - X[:, 1] - 3.6))


LEARNT, HELD, (NEW, TRUTH) = frauds(1500, 0), frauds(1500, 1), frauds(3000, 2)
LABELLED = {"X_target": None, "X_target_labeled": NEW, "y_target": TRUTH}


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(class_weight="balanced"),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.08),
        LinearSVC(class_weight="balanced"),
    ],
    ids=["weights", "threshold", "scores"],
)
def test_costs_are_not_taken_for_confidence(model):
    found = sm.assess(model.fit(*LEARNT), *HELD, X_target=NEW, random_state=0)
    predicted = model.predict(NEW)
    for name, metric in {"f1": f1_score, "precision": precision_score}.items():
        assert found.scores[name].estimate == pytest.approx(metric(TRUTH, predicted), abs=0.07)
    low, high = found.scores["recall"].interval
    assert low < recall_score(TRUTH, predicted) < high
    assert found.scores["accuracy"].constant == pytest.approx(1 - TRUTH.mean(), abs=0.025)


def test_a_rare_class_changes_the_leading_metric():
    model = LogisticRegression().fit(*LEARNT)
    found = sm.assess(model, *HELD, **LABELLED)
    expected = average_precision_score(TRUTH, model.predict_proba(NEW)[:, 1])
    assert (found.metric, found.estimate) == ("average_precision", pytest.approx(expected))
    assert "no better" not in str(found) and "commonest class is about as" in found.notes[0]
    named = sm.assess(model, *HELD, **LABELLED, metric="accuracy")
    assert named.estimate == pytest.approx(model.score(NEW, TRUTH))
    assert sm.assess(model, *HELD, **LABELLED, pos_label=0).metric == "auc"


@pytest.mark.parametrize(("signal", "threshold"), [(1, 0.05), (3, 0.05), (6, 0.5)])
def test_intervals_from_50_labels_with_a_rare_class(signal, threshold):
    rng, offset = np.random.default_rng(0), {1: -3.9, 3: -6.5, 6: -11.8}[signal]
    chances = special.expit(signal * rng.normal(size=20_000) + offset)
    y, proba = 1 * (rng.random(20_000) < chances), np.c_[1 - chances, chances]
    assert y.mean() == pytest.approx(0.03, abs=0.005)
    answers = Answers(np.eye(2)[1 * (chances > threshold)], proba, proba)
    samples = rng.choice(20_000, (150, 50))
    for name, metric in metrics_for(answers, 1).items():
        truth = metric(answers, np.eye(2)[y] / len(y))[0]
        found = (LabelledEstimate(y[s], proba[s]).estimate(metric, answers.at(s)) for s in samples)
        assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.9, name


def test_without_a_positive_label_its_metrics_are_open():
    rows = np.flatnonzero(TRUTH == 0)[:50]
    known = {"X_target_labeled": NEW[rows], "y_target": TRUTH[rows]}
    found = sm.assess(LogisticRegression().fit(*LEARNT), *HELD, X_target=None, **known)
    assert set(found.scores) == set(METRICS) and found.scores["recall"].interval == (0, 1)
    assert np.isnan(found.estimate) and "lack a class" in " ".join(str(found).split())


@pytest.mark.parametrize(("is_heavy", "n_open"), [(True, 40), (False, 0)])
def test_a_heavy_tail_leaves_the_upper_end_open(is_heavy, n_open):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 2))
    y = X[:, 0] + rng.normal(size=6000)
    y = np.exp(y) if is_heavy else y
    model = Ridge().fit(X[:2000], y[:2000])
    found = [
        sm.assess(
            model, X[2000:4000], y[2000:4000], X_target=None, X_target_labeled=X[s], y_target=y[s]
        )
        for s in np.arange(4000, 6000).reshape(40, 50)
    ]
    assert sum(np.isinf(each.interval[1]) for each in found) == n_open
    assert ("or more" in str(found[0])) == is_heavy


def visits(n_patients, seed, noise):
    """Ten visits of each patient, whose label is noisy."""
    rng = np.random.default_rng(seed)
    traits = rng.normal(size=(n_patients, 6))
    y = np.repeat(traits[:, 0] + 1.5 * rng.normal(size=n_patients) > 0, 10)
    rows = np.repeat(traits, 10, axis=0) + noise * rng.normal(size=(len(y), 6))
    return pd.DataFrame(rows).add_prefix("x"), y, seed * 1000 + np.arange(len(y)) // 10


@pytest.mark.parametrize("how", ["column", "array", "unnamed"])
def test_the_labels_of_one_patient_count_as_about_one(how):
    (X, y, own), (new, truth, other) = visits(60, 0, 0.02), visits(30, 1, 0.02)
    model, groups = LogisticRegression().fit(X, y), None
    if how == "column":
        X, new, groups = X.assign(patient=own), new.assign(patient=other), "patient"
    groups = np.r_[own, other] if how == "array" else groups
    found = sm.assess(
        model, X, y, X_target=None, X_target_labeled=new, y_target=truth, groups=groups
    )
    assert found.n_labels == 300 and 0.27 < np.ptp(found.interval) < 0.36  # 0.11 for 300 patients


def test_a_copy_is_never_scored_on_patients_that_it_knows():
    (X, y, patient), (new, truth, _) = visits(90, 0, 0.3), visits(100, 1, 0.3)
    model = KNeighborsClassifier(1).fit(X, y)
    found = sm.assess(model, X, y, X_target=new, groups=patient, sample_domain=patient % 2)
    assert found.source == pytest.approx(model.score(new, truth), abs=0.15) and found.source < 0.75


def test_fresh_rows_of_a_coarse_table_are_scored_and_learnt_ones_are_not():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"plan": rng.choice(list("abcd"), 900), "kids": rng.poisson(2, 900)})
    y = ((X["plan"] == "a") ^ (rng.random(900) < 0.2)).to_numpy()
    model = sm.AdaptedClassifier(random_state=0)
    model.fit(X[:300], y[:300], X_target_labeled=X[500:700], y_target=y[500:700])

    def n_scored(rows):
        known = {"X_target_labeled": X[rows], "y_target": y[rows]}
        return sm.assess(model, X[300:500], y[300:500], X_target=None, **known).n_labels

    assert (n_scored(slice(700, 900)), n_scored(slice(500, 750))) == (200, 50)


def test_a_class_that_the_source_rows_lack_keeps_its_place():
    rng, y = np.random.default_rng(0), np.arange(900) % 3
    X = rng.normal(size=(900, 3)) + 3 * np.eye(3)[y]
    model, held = LogisticRegression().fit(X[:300], y[:300]), 300 + np.flatnonzero(y[300:600] < 2)
    found = sm.assess(model, X[held], y[held], X_target=X[600:], random_state=0)
    assert found.estimate == pytest.approx(model.score(X[600:], y[600:]), abs=0.06)
    assert "No source row here has the class" in found.notes[0]


@pytest.mark.parametrize(
    "settings",
    [{"class_weight": "balanced"}, {"threshold": 0.08}, {}],
    ids=str,
)
def test_costs_and_other_members_are_not_credited_to_adapting(settings):
    model = sm.AdaptedClassifier(**settings, random_state=0).fit(*LEARNT, X_target=NEW)
    plain = sm.AdaptedClassifier(**settings, random_state=0).fit(*LEARNT)
    found = sm.assess(model, *HELD, **LABELLED, metric="accuracy")
    assert found.verdict == "no difference"
    area = roc_auc_score(TRUTH, plain.predict_proba(NEW)[:, 1])
    assert found.scores["auc"].baseline == pytest.approx(area, abs=0.03)


@pytest.mark.parametrize(
    "own",
    [
        KNeighborsClassifier(1),
        LogisticRegression(class_weight="balanced"),
        FixedThresholdClassifier(LogisticRegression(), threshold=0.08),
    ],
    ids=["plain", "weights", "threshold"],
)
def test_your_estimator_is_the_unadapted_model_and_keeps_its_aim(own):
    model = sm.AdaptedClassifier(own, random_state=0).fit(*LEARNT, X_target=NEW)
    found, alone = sm.assess(model, *HELD, **LABELLED), model.estimator_.score(NEW, TRUTH)
    assert found.baseline == "your estimator alone"
    assert found.scores["accuracy"].baseline == pytest.approx(alone, abs=0.02)


@pytest.mark.parametrize("kind", [sm.AdaptedClassifier, sm.DMM])
def test_a_model_that_never_saw_a_target_has_not_adapted(kind):
    found = sm.assess(kind(random_state=0).fit(*LEARNT), *HELD, **LABELLED)
    assert found.verdict == "no difference" and str(found).startswith("This model has not adapted")
