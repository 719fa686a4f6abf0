"""What DMM is for: gains under a shift, no loss without one, and warnings when in doubt."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import datasets as toy
from sklearn.datasets import make_circles
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from shiftmatch import DMM, AdaptationWarning, AdaptedClassifier
from shiftmatch.datasets import load_scanned_digits, make_shifted

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")


def fit(task, **settings):
    model = DMM(**{"random_state": 0} | settings)
    return model.fit(task.X_source, task.y_source, X_target=task.X_target)


def accuracy(task, **settings):
    return fit(task, **settings).score(task.X_target, task.y_target)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        toy.make_circles(400, noise=0.08, factor=0.5, random_state=0),
        toy.make_moons(400, noise=0.2, random_state=0),
        toy.load_iris(return_X_y=True),
        (toy.load_iris().data[:, 2:3], toy.load_iris().target),
        toy.make_classification(1200, 32, n_informative=16, n_clusters_per_class=4, random_state=0),
        toy.make_gaussian_quantiles(n_samples=900, n_features=5, random_state=0),
    ],
    ids=["circles", "moons", "iris", "one feature", "clusters", "quantiles"],
)
def test_without_a_shift_it_is_as_good_as_an_svm(X, y):
    gains = []
    for seed in range(3):
        Xs, Xt, ys, yt = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
        model = DMM(random_state=seed).fit(Xs, ys, X_target=Xt)
        gains.append(model.score(Xt, yt) - SVC().fit(Xs, ys).score(Xt, yt))
    assert np.mean(gains) > -0.01


@pytest.mark.parametrize("n_target", [10, 20])
def test_a_tiny_target_does_no_harm(n_target):
    X, y = toy.load_breast_cancer(return_X_y=True)
    X, gains = (X - X.mean(axis=0)) / X.std(axis=0), []
    for seed in range(5):
        Xs, Xt, ys, yt = train_test_split(X, y, test_size=0.5, stratify=y, random_state=seed)
        model = DMM(random_state=seed).fit(Xs, ys, X_target=Xt[:n_target])
        gains.append(model.score(Xt, yt) - SVC().fit(Xs, ys).score(Xt, yt))
    assert np.mean(gains) > -0.01


def test_it_adapts_to_another_scanner():
    task = load_scanned_digits(0)
    unadapted = SVC().fit(task.X_source, task.y_source).score(task.X_target, task.y_target)
    assert accuracy(task) > unadapted + 0.1


@pytest.mark.parametrize("n_classes", [2, 5])
def test_probabilities_are_calibrated(n_classes):
    X, y = toy.make_classification(
        5000, 10, n_informative=6, n_classes=n_classes, flip_y=0.1, random_state=0
    )
    proba = DMM(random_state=0).fit(X[:2000], y[:2000], X_target=X[2000:]).predict_proba(X[2000:])
    sure, right = proba.max(axis=1), proba.argmax(axis=1) == y[2000:]
    quarters = np.array_split(np.argsort(sure), 4)
    assert np.mean([abs(sure[rows].mean() - right[rows].mean()) for rows in quarters]) < 0.05


def test_a_change_of_class_shares_is_estimated():
    task = make_shifted(600, 1500, 30, n_classes=3, shift=0, random_state=0)
    kept = np.random.default_rng(0).random(1500) < np.array([1, 0.5, 0.15])[task.y_target]
    arguments = {"X": task.X_source, "y": task.y_source, "X_target": task.X_target[kept]}
    shares = np.bincount(task.y_target[kept]) / kept.sum()
    assert_allclose(DMM(random_state=0).fit(**arguments).target_shares_, shares, atol=0.04)
    assert_allclose(DMM(estimate_shares=False).fit(**arguments).target_shares_, 1 / 3)


def test_a_drift_towards_one_class_is_not_taken_for_a_change_of_shares():
    task = make_shifted(1500, 1500, 200, n_classes=3, random_state=0)
    model = fit(task)
    assert np.mean(model.anchor_.predict(task.X_target) == 0) > 0.5
    assert_allclose(model.target_shares_, 1 / 3, atol=0.02)


def test_target_labels_correct_a_source_that_is_wrong():
    task = make_shifted(300, 400, 10, shift=0.3, random_state=0)
    known = {"X_target_labeled": task.X_target[:100], "y_target": task.y_target[:100]}
    X, y = task.X_target[100:], task.y_target[100:]

    def fit_flipped(alpha):
        model = DMM(alpha=alpha, random_state=0)
        return model.fit(task.X_source, 1 - task.y_source, X_target=X, **known)

    assert fit_flipped(0.0).score(X, y) < 0.2
    assert fit_flipped(1.0).score(X, y) > 0.85
    model = fit_flipped(0.9)
    assert model.score(X, y) > 0.85
    assert model.weights_[300:].sum() / model.weights_.sum() == pytest.approx(0.9)


def test_labelled_target_rows_may_come_by_domain_id_and_bring_a_new_class():
    task = make_shifted(300, 300, 10, n_classes=3, shift=0.3, random_state=0)
    Xs, ys = task.X_source[task.y_source < 2], task.y_source[task.y_source < 2]
    Xt, yt = task.X_target, task.y_target
    by_keyword = DMM(random_state=0).fit(
        Xs, ys, X_target=Xt[60:], X_target_labeled=Xt[:60], y_target=yt[:60]
    )
    ids = np.repeat([1, 7, -1], [len(ys), 60, 240])
    by_id = DMM(labeled_target_domain=7, random_state=0)
    by_id.fit(np.vstack([Xs, Xt]), np.r_[ys, yt[:60], np.zeros(240, int)], sample_domain=ids)
    assert_array_equal(by_id.predict(Xt), by_keyword.predict(Xt))
    pooled = SVC().fit(np.vstack([Xs, Xt[:60]]), np.r_[ys, yt[:60]])
    found = [np.mean(model.predict(Xt[60:][yt[60:] == 2]) == 2) for model in (by_id, pooled)]
    assert found[0] > found[1] + 0.1


def test_several_sources_are_weighed():
    task = make_shifted(400, 200, 10, random_state=0)
    ids = np.repeat([1, 2], [100, 300])
    y = np.where(ids == 2, 1 - task.y_source, task.y_source)

    def score(domain_weights, **settings):
        model = DMM(domain_weights=domain_weights, random_state=0, **settings)
        model.fit(task.X_source, y, sample_domain=ids, X_target=task.X_target)
        return model.score(task.X_target, task.y_target)

    assert score("pooled") < 0.3 < 0.8 < score([0.9, 0.1])
    assert score([0.9, 0.1], alpha=0.0) == score([0.9, 0.1])


def doubts(X, y, X_target, **settings):
    with pytest.warns(AdaptationWarning) as caught:
        model = DMM(random_state=0, **settings).fit(X, y, X_target=X_target)
    issued = [str(w.message) for w in caught if w.category is AdaptationWarning]
    assert issued == list(model.warnings_.values())
    return model.warnings_


@pytest.mark.filterwarnings("ignore:X_target is on a very different scale")
@pytest.mark.parametrize(("kind", "floor"), [(DMM, 0.88), (AdaptedClassifier, 0.8)])
def test_a_column_in_kelvin_does_little_harm(kind, floor):
    task = make_shifted(400, 400, 8, shift=0, random_state=0)
    X_target = task.X_target + 273 * np.eye(8)[0]
    model = kind(random_state=0).fit(task.X_source, task.y_source, X_target=X_target)
    assert model.score(X_target, task.y_target) > floor


def test_other_class_shares_are_not_doubted_where_the_machines_concur():
    task = make_shifted(400, 400, 16, n_classes=3, shift=0, random_state=0)
    rows = np.r_[np.flatnonzero(task.y_target == 0), :400]
    skewed = replace(task, X_target=task.X_target[rows] + 2, y_target=task.y_target[rows])
    model = fit(skewed)
    assert model.score(skewed.X_target, skewed.y_target) > 0.85
    assert "little_overlap" not in model.warnings_
    assert "little_overlap" in fit(skewed, committee=False).warnings_


def test_each_doubt_is_warned_of_and_recorded():
    task = make_shifted(400, 400, 16, n_classes=3, shift=0, random_state=0)
    Xs, ys, Xt, yt = task.X_source, task.y_source, task.X_target, task.y_target
    assert fit(task).warnings_ == {}
    assert DMM(random_state=0).fit(Xs, ys, X_target=Xt + 5).warnings_ == {}  # far, but harmless
    assert "little_overlap" in doubts(Xs, ys, np.r_[Xt[yt == 0], Xt[:100]] + 5)
    assert "[2]" in doubts(Xs, ys, Xt[yt < 2])["vanished_class"]
    corner = Xt[np.argsort(np.linalg.norm(Xt - Xt[0], axis=1))[:15]]
    assert "collapsed_weights" in doubts(Xs, ys, corner, ridge=1e-3)
    ring, inside = make_circles(600, noise=0.08, factor=0.5, random_state=0)
    left = ring[:, 0] < 0.2
    assert "unsettled_labels" in doubts(ring[left], inside[left], ring[::2] * [1, 1.1], trust=1.0)
