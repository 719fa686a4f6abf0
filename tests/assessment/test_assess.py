import numpy as np
import pandas as pd
import pytest
from made_tables import customers
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import shiftmatch as sm
from shiftmatch.assessment.metrics import METRICS
from shiftmatch.datasets import make_shifted

pytestmark = [
    pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning"),
    pytest.mark.usefixtures("few_trees"),
]

TASK = make_shifted(700, 600, 64, n_classes=3, random_state=0)
X, y, HELD = TASK.X_source[:400], TASK.y_source[:400], (TASK.X_source[400:], TASK.y_source[400:])
NEW, TRUTH = TASK.X_target, TASK.y_target
PLAIN = LogisticRegression(max_iter=500).fit(X, y)


def assess(model, labels=0, **more):
    known = {"X_target_labeled": NEW[:labels], "y_target": TRUTH[:labels]} if labels else {}
    rest = NEW[labels:] if labels < len(NEW) else None
    return sm.assess(model, *HELD, X_target=rest, **known, random_state=0, **more)


@pytest.fixture(scope="module")
def adapted():
    return sm.DMM(random_state=0).fit(X, y, X_target=NEW)


def test_a_fall_is_seen_without_labels():
    found, truth = assess(PLAIN), PLAIN.score(NEW, TRUTH)
    assert found.source == pytest.approx(PLAIN.score(*HELD))
    assert abs(found.estimate - truth) < (found.source - truth) / 2
    assert found.interval[0] < truth < found.interval[1]
    assert (found.verdict, found.baseline, found.n_labels) == ("cannot tell", None, 0)
    assert set(found.scores) == set(METRICS)
    assert "cannot see" in " ".join(str(found).split())


def test_without_a_shift_the_estimate_is_the_sources():
    same = make_shifted(1500, 10, 16, random_state=1)
    rows, labels = np.split(same.X_source, 3), np.split(same.y_source, 3)
    model = LogisticRegression().fit(rows[0], labels[0])
    found = sm.assess(model, rows[1], labels[1], X_target=rows[2], random_state=0)
    assert found.estimate == pytest.approx(model.score(rows[2], labels[2]), abs=0.04)


def test_labels_overrule_the_judge():
    turned = (TRUTH[:100] + 1) % 3
    found = sm.assess(PLAIN, *HELD, X_target=NEW[100:], X_target_labeled=NEW[:100], y_target=turned)
    assert found.interval[0] < PLAIN.score(NEW, (TRUTH + 1) % 3) < found.interval[1] < 0.35
    assert "no better than always predicting" in " ".join(str(found).split())


def test_with_every_label_the_estimate_is_the_score(adapted):
    found = assess(adapted, len(NEW))
    assert found.estimate == pytest.approx(adapted.score(NEW, TRUTH))
    assert found.scores["accuracy"].baseline == pytest.approx(adapted.anchor_.score(NEW, TRUTH))


def test_each_verdict(adapted):
    assert assess(adapted, 200).verdict == "helped"
    assert assess(PLAIN, 200, baseline=adapted).verdict == "harmed"
    assert assess(PLAIN, 200, baseline=adapted, metric="log_loss").verdict == "harmed"
    assert assess(PLAIN, baseline=PLAIN).verdict == "no difference"
    few = assess(adapted, 4)
    assert few.verdict == "cannot tell" and few.labels_needed > 4


@pytest.mark.parametrize("kind", [sm.DMM, sm.AdaptedClassifier, sm.AlphaWeightedClassifier])
def test_learnt_rows_are_never_scored(kind, tmp_path):
    model = kind(random_state=0).fit(X, y, X_target_labeled=NEW[:30], y_target=TRUTH[:30])
    sm.save(model, tmp_path / "m")
    found = assess(sm.load(tmp_path / "m"), len(NEW))
    assert found.n_labels == len(NEW) - 30 and "30 of the 600" in found.notes[0]
    assert found.estimate == pytest.approx(model.score(NEW[30:], TRUTH[30:]))


@pytest.mark.parametrize("kind", [sm.CORAL, sm.KMM, sm.LabelShift, sm.ImportanceWeighted, sm.TCA])
def test_single_methods_are_held_against_their_estimator(kind):
    model = kind(LogisticRegression(max_iter=500)).fit(X, y, X_target=NEW)
    found = assess(model, len(NEW))
    assert found.estimate == pytest.approx(model.score(NEW, TRUTH))
    assert found.scores["accuracy"].baseline == pytest.approx(PLAIN.score(NEW, TRUTH), abs=0.12)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_raw_frames_go_to_the_model_as_they_are():
    (old, _, labels), (new, _, truth) = customers(700, 0), customers(400, 1, drift=0.3)
    own = make_pipeline(sm.TableEncoder(), HistGradientBoostingClassifier(max_iter=20))
    ours = sm.AdaptedClassifier(random_state=0).fit(old[:400], labels[:400], X_target=new)
    for model in (own.fit(old[:400], labels[:400]), ours):
        found = sm.assess(model, old[400:], pd.Series(labels[400:]), X_target=new, random_state=0)
        assert found.interval[0] < model.score(new, truth) < found.interval[1]
    with pytest.raises(ValueError, match="X_target"):
        sm.assess(ours, old, labels, X_target=new.iloc[:, 1:])


def test_a_model_gets_the_metrics_that_it_allows():
    svm = LinearSVC().fit(X, y)
    rows = sparse.csr_matrix(HELD[0]), HELD[1]
    found = sm.assess(svm, *rows, X_target=sparse.csr_matrix(NEW), metric="auc", random_state=0)
    assert "log_loss" not in found.scores and 0.6 < found.estimate < 1
    with pytest.raises(ValueError, match="predict_proba"):
        assess(svm, len(NEW), metric="log_loss")


def test_a_constant_model_is_called_one():
    found = assess(DummyClassifier().fit(*HELD))
    assert found.estimate < 0.45 and found.scores["auc"].estimate == pytest.approx(0.5)


def test_a_class_that_the_model_lacks_counts_as_wrong():
    model = LogisticRegression(max_iter=500).fit(X[y < 2], y[y < 2])
    found = assess(model, len(NEW))
    assert found.estimate == pytest.approx(model.score(NEW, TRUTH))
    assert "target rows have a class that the model lacks" in found.notes[1]


def test_a_quantity():
    rng = np.random.default_rng(0)
    old, new = rng.normal(size=(500, 3)), rng.normal(size=(300, 3))
    values, truth = old[:, 0] + rng.normal(0, 0.2, 500), new[:, 0] + 1 + rng.normal(0, 0.2, 300)
    plain, held = LinearRegression().fit(old[:300], values[:300]), (old[300:], values[300:])
    known = {"X_target_labeled": new, "y_target": truth}
    found, misses = sm.assess(plain, *held, X_target=None, **known), plain.predict(new) - truth
    assert (found.metric, found.estimate) == ("rmse", pytest.approx(np.mean(misses**2) ** 0.5))
    assert found.scores["mae"].estimate == pytest.approx(np.abs(misses).mean())
    assert found.source < 0.3 < found.interval[0] < found.estimate < found.interval[1] < 1.2
    blind = sm.assess(plain, *held, X_target=new)
    assert np.isnan(blind.estimate) and blind.verdict == "cannot tell"
    taught = sm.AdaptedRegressor(random_state=0)
    taught.fit(old[:300], values[:300], X_target_labeled=new[:30], y_target=truth[:30])
    found = sm.assess(taught, *held, X_target=None, **known, baseline=plain)
    assert (found.verdict, found.n_labels) == ("helped", 270)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        ({"model": LogisticRegression()}, NotFittedError, "not fitted"),
        ({"model": "model"}, ValueError, "must be a fitted"),
        ({"y": HELD[1].astype(str)}, ValueError, "only one is text"),
        ({"y": HELD[1] + 10}, ValueError, "model's classes"),
        ({"y": HELD[1][:5]}, ValueError, "y"),
        ({"X_target": NEW[:, :5]}, ValueError, "X_target"),
        ({"X_target": None}, ValueError, "no target"),
        ({"y_target": TRUTH}, ValueError, "together"),
        ({"metric": "rmse"}, ValueError, "metric"),
        ({"pos_label": 7}, ValueError, "pos_label"),
        ({"baseline": LinearRegression().fit(X, y)}, ValueError, "both"),
    ],
)
def test_bad_arguments(change, error, words):
    with pytest.raises(error, match=words):
        sm.assess(**{"model": PLAIN, "X": HELD[0], "y": HELD[1], "X_target": NEW} | change)


@pytest.mark.parametrize(("n_source", "n_target", "n_labels"), [(3, 1, 0), (4, 1, 1), (40, 2, 2)])
def test_a_few_rows_give_a_wide_interval(n_source, n_target, n_labels):
    rows = np.r_[np.arange(n_source - 2), HELD[1].argmax(), HELD[1].argmin()]
    known = {"X_target_labeled": NEW[-n_labels:], "y_target": TRUTH[-n_labels:]} if n_labels else {}
    found = sm.assess(PLAIN, HELD[0][rows], HELD[1][rows], X_target=NEW[:n_target], **known)
    assert 0 <= found.interval[0] <= found.estimate <= found.interval[1] <= 1
    assert np.ptp(found.interval) > 0.2
