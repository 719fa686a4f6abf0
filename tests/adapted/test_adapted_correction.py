"""The member that corrects the sources' model of a quantity by a few target labels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.linear_model import Ridge

from shiftmatch import AdaptedRegressor
from shiftmatch.adapted.correction import CorrectionLearner, SourceModel, mixing_share
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.ensemble.ensemble import Member
from shiftmatch.learners.kernel_ridge import KernelRidgeLearner
from shiftmatch.learners.linear import RidgeLearner

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
_rng = np.random.default_rng(0)
X, NEW = _rng.normal(size=(2, 400, 3))
NOISE, NEW_NOISE = _rng.normal(0, 0.2, size=(2, 400))


def corrected(y, labels, form=np.asarray, weights=None):
    """Return the member's predictions for NEW, of which the first rows have ``labels``."""
    domain = np.repeat([1, -1], [400, len(labels)])
    weights = np.r_[np.ones(400), np.ones(len(labels)) if weights is None else weights]
    data = Dataset.of(form(np.r_[X, NEW[: len(labels)]]), np.r_[y, labels], weights, domain)
    members, target = [Member(None, None, Calibration.identity(1), 0.5)] * 2, Dataset.of(form(NEW))
    base = SourceModel.fit(members, [RidgeLearner(0.3), KernelRidgeLearner()], data.source)
    return CorrectionLearner.of(base, data, target).fit(data).scores(target)[:, 0]


def rmse(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    "change",
    [np.full(400, 5.0), 2 * NEW[:, 0], 1.5 * NEW[:, 2], 3 * np.exp(-np.sum(NEW**2, axis=1) / 3)],
    ids=["level", "slope", "new trend", "bump"],
)
def test_most_of_a_change_is_learnt(change, form):
    truth = NEW[:, 0] + change
    predicted = corrected(X[:, 0] + NOISE, (truth + NEW_NOISE)[:50], form)
    assert rmse(predicted, truth) < 0.15 * rmse(NEW[:, 0], truth)


def test_noise_is_not_taken_for_a_change():
    assert rmse(corrected(X[:, 0] + NOISE, (NEW[:, 0] + NEW_NOISE)[:50]), NEW[:, 0]) < 0.1


def test_one_wild_label_moves_the_predictions_less_than_it_moves_the_mean():
    labels = (NEW[:, 0] + NEW_NOISE)[:50]
    wild = labels + 50 * np.eye(50)[7]
    assert rmse(corrected(X[:, 0] + NOISE, wild), NEW[:, 0]) < 0.5 * (wild - labels).mean()


def test_a_label_counts_by_its_weight():
    labels = NEW[:60, 0] + np.tile([2, 0], 30)
    predicted = corrected(X[:, 0] + NOISE, labels, weights=np.tile([9, 1], 30))
    assert 1.6 < np.mean(predicted - NEW[:, 0]) < 2.1


@pytest.mark.parametrize(("unit", "origin"), [(1e-30, 0), (-1e30, 0), (1, 1e6)])
def test_the_quantity_may_have_any_units(unit, origin):
    y, labels = X[:, 0] ** 2 + NOISE, (NEW[:, 0] ** 2 + NEW[:, 1] + NEW_NOISE)[:30]
    predicted = corrected(unit * y + origin, unit * labels + origin)
    assert_allclose((predicted - origin) / unit, corrected(y, labels), atol=0.05)


@pytest.mark.parametrize("level", [3.0, 8.0])
def test_a_constant_quantity_gets_the_targets_level(level):
    assert_allclose(corrected(np.full(400, 3.0), np.full(20, level)), level, atol=0.02)


@pytest.mark.parametrize(("count", "least", "most"), [(3, 0.4, 0.6), (400, 0.88, 0.95)])
def test_the_share_leaves_a_half_only_on_evidence(count, least, most):
    vote, newcomer = NEW[:count, :2].T
    y = 0.08 * vote + 0.92 * newcomer + (NEW_NOISE * (20 if count == 3 else 1))[:count]
    rows = Dataset.of(NEW[:count], y)
    assert least < mixing_share(vote, newcomer, rows) < most


@pytest.mark.parametrize("count", [1, 2, 3, 30])
def test_the_regressor_adds_it_from_two_labels_on(count):
    truth = NEW[:, 0] + 2 * NEW[:, 2] + 3
    model = AdaptedRegressor(Ridge(), random_state=0).fit(
        X, X[:, 0] + NOISE, X_target_labeled=NEW[:count], y_target=truth[:count]
    )
    assert (model.members_[-1]["kind"] == "corrected members") == (count > 1)
    assert rmse(model.predict(NEW), truth) < (0.3 if count == 30 else rmse(NEW[:, 0], truth))
