"""Floors on real data, each within 1.5 points of its figure in docs/accuracy.md.

They include the sets that are set aside. scripts/check-floors runs them, and CI does not, as a
check on every change would slowly tune the defaults to those.
"""

import many_sources
import numpy as np
import pytest
from adapted import run_task
from measures import score_dmm
from natural_sets import MANY_SOURCES, OTHERS, TWELVE, load_many_sources, load_natural
from sklearn.svm import SVC

from shiftmatch.datasets import load_tasks

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")


def test_the_natural_sets_gain_and_none_is_harmed(data_home):
    found = {}
    for name in TWELVE + OTHERS:
        tasks = load_natural(name, data_home)
        plain = [SVC().fit(t.X_source, t.y_source).score(t.X_target, t.y_target) for t in tasks]
        found[name] = score_dmm(tasks)
        assert found[name][0] >= 100 * np.mean(plain) - 1.5, name
    accuracy, auc, log_loss = np.mean([found[name] for name in TWELVE], axis=0)
    assert accuracy >= 73.8
    assert auc >= 78.3
    assert log_loss <= 0.55


@pytest.mark.parametrize(
    ("name", "default", "marginal"),
    [
        ("reuters", 72.8, 73.3),
        ("surf", 53.4, 49),
        ("inception_resnet", 97, 95.3),
        ("digits", 78.9, 59.3),
        ("coil20", 98, 95),
        ("sentiment400", 78, 76.5),
    ],
)
def test_accuracy_on_the_public_benchmarks(name, default, marginal, data_home):
    tasks = load_tasks(name, data_home=data_home)
    assert score_dmm(tasks)[0] >= default
    assert score_dmm(tasks, match="marginal")[0] >= marginal


@pytest.mark.filterwarnings("ignore")
def test_raw_frames_gain_on_boosting_and_none_is_harmed(data_home):
    found = {}
    for name in TWELVE:
        runs = [
            run_task(task, is_quantity=False) for task in load_natural(name, data_home, raw=True)
        ]
        found[name], plain = (np.mean([run[m] for run in runs], 0) for m in ("adapted", "boosting"))
        assert found[name][0] > plain[0] - 1 and found[name][2] < plain[2], name
    accuracy, auc, log_loss = np.mean(list(found.values()), axis=0)
    assert accuracy >= 73.6 and auc >= 79.2 and log_loss <= 0.55


def test_the_backtest_gains_on_many_sources(data_home):
    found = [
        many_sources.run_task(*task)
        for name in MANY_SOURCES
        for task in load_many_sources(name, data_home, raw=True)
    ]
    _, pooled, (accuracy, _, log_loss) = np.mean(found, axis=0)
    assert accuracy >= max(83.5, pooled[0] + 1) and log_loss <= 0.395
