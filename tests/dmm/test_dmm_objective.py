"""With every departure switched off, DMM descends the paper's objective."""

import numpy as np
import pytest
from dense_reference import gaussian
from numpy.testing import assert_array_equal
from sklearn.svm import SVC

from shiftmatch import DMM, mmd2
from shiftmatch.datasets import make_shifted

GAMMA = 0.05
AS_IN_THE_PAPER = {
    "match": "marginal",
    "C": 1,
    "gamma": GAMMA,
    "unit_rows": False,
    "temper_loss": False,
    "batch_size": None,
    "n_components": 3,
    "mmd_weight": 20,
    "random_state": 0,
}
pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")


def fit(task, y=None, **settings):
    y = task.y_source if y is None else y
    return DMM(**AS_IN_THE_PAPER | settings).fit(task.X_source, y, X_target=task.X_target)


@pytest.mark.parametrize("settings", [{"ridge": 0.01}, {"ridge": 0}, {"reweight": False}], ids=str)
@pytest.mark.parametrize(("n_classes", "seed"), [(2, 0), (2, 1), (3, 2)])
def test_the_objective_never_rises(settings, n_classes, seed):
    task = make_shifted(90, 80, 10, n_classes=n_classes, random_state=seed)
    objectives = [entry["objective"] for entry in fit(task, n_rounds=8, **settings).history_]
    assert np.diff(objectives).max() <= 1e-6
    assert objectives[-1] < 0.9 * objectives[0]


def test_the_history_holds_the_objective_of_the_fitted_model():
    task = make_shifted(90, 80, 10, random_state=0)
    model = fit(task, ridge=0.01, n_rounds=3)
    source, target = model.transform(task.X_source), model.transform(task.X_target)
    weights, used = model.weights_, model.weights_ > 0
    svm = SVC(gamma=GAMMA, tol=1e-8).fit(source[used], task.y_source[used], weights[used])
    K = gaussian(svm.support_vectors_, svm.support_vectors_, GAMMA)
    hinge = np.maximum(1 - (2 * task.y_source - 1) * svm.decision_function(source), 0)
    parts = {
        "svm": (svm.dual_coef_[0] @ K @ svm.dual_coef_[0] / 2 + weights @ hinge) / len(weights),
        "mmd2": mmd2(source, target, GAMMA, weights),
        "ridge": 0.01 * np.mean((weights - 1) ** 2),
        "effective_sample_size": weights.sum() ** 2 / (weights @ weights),
        "round": 3,
    }
    parts["objective"] = parts["svm"] + 20 * (parts["mmd2"] + parts["ridge"])
    assert {name: model.history_[-1][name] for name in parts} == pytest.approx(parts, rel=1e-4)


def test_dmm_a_keeps_every_weight_at_one():
    assert_array_equal(fit(make_shifted(60, 60, 10, random_state=0), reweight=False).weights_, 1)


def test_dmm_2_matches_without_the_labels():
    task = make_shifted(60, 60, 10, random_state=0)
    shuffled = np.random.default_rng(0).permutation(task.y_source)

    def difference(two_step):
        models = [fit(task, y, two_step=two_step, n_rounds=3) for y in (None, shuffled)]
        return np.abs(models[0].weights_ - models[1].weights_).max()

    assert difference(two_step=True) < 1e-3 < 0.1 < difference(two_step=False)
