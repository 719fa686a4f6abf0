"""Floors on real data, each within 1.5 points of its figure in docs/accuracy.md."""

import numpy as np
import pytest
from measures import measure
from natural_sets import OTHERS, TWELVE, load_natural
from sklearn.svm import SVC

from shiftmatch import DMM
from shiftmatch.datasets import load_tasks

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")


def scores(tasks, **settings):
    """Return the mean accuracy, AUC and log loss."""
    found = []
    for task in tasks:
        model = DMM(random_state=0, **settings)
        model.fit(task.X_source, task.y_source, X_target=task.X_target)
        proba = model.predict_proba(task.X_target)
        predicted = model.classes_[proba.argmax(axis=1)]
        found.append(measure(task.y_target, model.classes_, predicted, proba))
    return np.mean(found, axis=0)


def test_the_natural_sets_gain_and_none_is_harmed(data_home):
    found = {}
    for name in TWELVE + OTHERS:
        tasks = load_natural(name, data_home)
        plain = [SVC().fit(t.X_source, t.y_source).score(t.X_target, t.y_target) for t in tasks]
        found[name] = scores(tasks)
        assert found[name][0] >= 100 * np.mean(plain) - 1.5, name
    accuracy, auc, log_loss = np.mean([found[name] for name in TWELVE], axis=0)
    assert accuracy >= 73.5
    assert auc >= 78.3
    assert log_loss <= 0.55


@pytest.mark.parametrize(
    ("name", "default", "marginal"),
    [
        ("reuters", 72.4, 73.3),
        ("surf", 53.4, 49),
        ("inception_resnet", 97, 95.3),
        ("digits", 74.8, 59.3),
        ("coil20", 98, 95),
        ("sentiment400", 78, 76.5),
    ],
)
def test_accuracy_on_the_public_benchmarks(name, default, marginal, data_home):
    tasks = load_tasks(name, data_home=data_home)
    assert scores(tasks)[0] >= default
    assert scores(tasks, match="marginal")[0] >= marginal
