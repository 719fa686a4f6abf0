from functools import partial

import numpy as np
import pytest
from scipy import special, stats
from sklearn import metrics as peer

from shiftmatch.assessment import metrics
from shiftmatch.assessment.intervals import Range, around_mean, wilson
from shiftmatch.assessment.labelled import LabelledEstimate
from shiftmatch.assessment.metrics import METRICS
from shiftmatch.assessment.verdict import verdict_on


def population(n, k=3, noise=1.0, seed=0):
    """Return classes, the probabilities that they were drawn from, and a model's answers."""
    rng = np.random.default_rng(seed)
    logits = 2.5 * rng.normal(size=(n, k))
    codes = (logits + rng.gumbel(size=(n, k))).argmax(axis=1)
    proba = special.softmax(logits + noise * rng.normal(size=(n, k)), axis=1).round(2) + 1e-3
    proba /= proba.sum(axis=1, keepdims=True)
    answers = metrics.Answers(np.eye(k)[proba.argmax(axis=1)], proba, proba)
    return codes, special.softmax(logits, axis=1), answers


def test_the_metrics_are_scikit_learns():
    y, _, answers = population(300)
    mass, predicted = np.eye(3)[y] / 300, answers.chosen.argmax(axis=1)
    expected = {
        "accuracy": peer.accuracy_score(y, predicted),
        "balanced_accuracy": peer.balanced_accuracy_score(y, predicted),
        "auc": peer.roc_auc_score(y, answers.proba, multi_class="ovr"),
        "precision": peer.precision_score(y, predicted, average="macro"),
        "recall": peer.recall_score(y, predicted, average="macro"),
        "average_precision": peer.average_precision_score(np.eye(3)[y], answers.proba),
        "f1": peer.f1_score(y, predicted, average="macro"),
        "log_loss": peer.log_loss(y, answers.proba),
    }
    assert {name: f(answers, mass)[0] for name, f in METRICS.items()} == pytest.approx(expected)
    for name in metrics.OF_ONE_CLASS:
        said = answers.proba[:, 2] if name == "average_precision" else predicted == 2
        theirs = getattr(peer, f"{name}_score")(y == 2, said)
        assert METRICS[name](answers, mass, 2)[0] == pytest.approx(theirs)


@pytest.mark.parametrize(
    "metric", [*METRICS.values(), *(partial(METRICS[n], positive=1) for n in metrics.OF_ONE_CLASS)]
)
def test_an_influence_is_a_derivative(metric):
    _, proba, answers = population(40)
    mass, step = proba / 40, np.random.default_rng(1).normal(size=proba.shape) * proba
    step = 1e-7 * (step - step.sum() * mass)
    value, influence = metric(answers, mass)
    change = metric(answers, mass + step)[0] - value
    assert change == pytest.approx(np.sum(influence * step), rel=1e-3)


@pytest.mark.parametrize("right", [0, 13, 40])
def test_wilsons_interval(right):
    expected = stats.binomtest(right, 40).proportion_ci(method="wilson")
    assert wilson(right / 40, 40)[1:3] == pytest.approx(expected, abs=1e-6)


def test_the_mean_of_skewed_losses_is_covered():
    samples = np.random.default_rng(0).normal(size=(1000, 50)) ** 2
    ends = np.array([around_mean(each.mean(), each)[1:3] for each in samples])
    assert 0.93 < np.mean((ends[:, 0] < 1) & (ends[:, 1] > 1)) < 0.97


def draws(metric, judge, count=400):
    y, proba, answers = population(1500, noise=3.0)
    expected = {"good": proba, "useless": proba[::-1], "perverse": np.roll(proba, 1, 1)}[judge]
    rng, found = np.random.default_rng(0), []
    for _ in range(count):
        order = rng.permutation(len(y))
        drawn = metrics.Answers(*(part[order] for part in vars(answers).values()))
        found.append(LabelledEstimate(y[order[-100:]], expected[order]).estimate(metric, drawn)[:3])
    return metric(answers, np.eye(3)[y] / len(y))[0], *np.transpose(found)


@pytest.mark.parametrize(("judge", "most"), [("good", 0.85), ("useless", 1.02), ("perverse", 1.02)])
def test_a_judge_narrows_the_interval_but_cannot_mislead_it(judge, most):
    truth, estimates, low, high = draws(metrics.accuracy, judge)
    assert np.mean((low <= truth) & (truth <= high)) > 0.925
    assert estimates.mean() == pytest.approx(truth, abs=0.008)
    assert np.mean(high - low) < most * np.ptp(wilson(truth, 100)[1:3])


@pytest.mark.parametrize("name", ["balanced_accuracy", "auc", "f1", "log_loss"])
def test_the_other_intervals_hold(name):
    truth, _, low, high = draws(METRICS[name], "good", 200)
    assert np.mean((low <= truth) & (truth <= high)) > 0.91
    assert np.mean(high - low) < 0.7 * truth


@pytest.mark.parametrize(
    ("ends", "verdict"),
    [
        ((0.01, 0.09), "helped"),
        ((-0.09, -0.01), "harmed"),
        ((-0.015, 0.01), "no difference"),
        ((-0.03, 0.09), "cannot tell"),
    ],
)
def test_verdicts(ends, verdict):
    found, needed = verdict_on(Range(np.mean(ends), *ends, 0.1), 0.02, 100)
    assert (found, needed is None) == (verdict, verdict != "cannot tell")


def test_the_labels_needed_do_settle_it():
    chances = [0.05, 0.85, 0.10]  # that a row is lost, the same, or won
    _, needed = verdict_on(Range(0.05, -0.02, 0.12, 0.15 - 0.05**2), 0.02, 100)
    gains = np.random.default_rng(0).choice([-1, 0, 1], (1000, needed), p=chances)
    assert 0.75 < np.mean(gains.mean(axis=1) > 1.96 * gains.std(axis=1) / needed**0.5) < 0.88
