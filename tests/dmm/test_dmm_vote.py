"""From members to probabilities: calibration, the weights and the committee."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special

from shiftmatch import DMM
from shiftmatch.base.calibration import calibrate
from shiftmatch.base.dataset import Dataset
from shiftmatch.datasets import make_shifted
from shiftmatch.diagnostics.shift import ShiftStatistics
from shiftmatch.dmm.candidates import MATCHED, REGISTRATION

ADAPTING = MATCHED, REGISTRATION
TASK = make_shifted(200, 200, 20, n_classes=3, random_state=0)


def fit(task=TASK, **settings):
    model = DMM(random_state=0, **settings)
    return model.fit(task.X_source, task.y_source, X_target=task.X_target)


def test_calibration_recovers_slopes_and_offsets():
    rng = np.random.default_rng(0)
    scores, slopes, offsets = rng.normal(size=(20_000, 3)), [1, 2, 3], [0.5, 0, -0.5]
    codes = np.argmax(slopes * scores + offsets + rng.gumbel(size=scores.shape), axis=1)
    found = calibrate(scores, codes, np.ones(len(codes)), by_class=True)
    assert_allclose(found, [slopes, offsets], atol=0.08)
    slopes, offsets = calibrate(scores, codes, np.ones(len(codes)), by_class=False)
    assert np.ptp(slopes) == 0 == np.abs(offsets).max()


@pytest.mark.parametrize("weight", [1e-12, 1, 1e15])
@pytest.mark.parametrize("scores", [2 * np.eye(3) - 1, np.zeros((3, 3))], ids=["perfect", "blank"])
def test_calibration_stays_finite(scores, weight):
    found = calibrate(scores, np.arange(3), np.full(3, weight), by_class=True)
    assert np.abs(found).max() < 50


def votes_under(shift, monkeypatch, **settings):
    """Return the weight of the machines as given, of the aligned members, and of the rest."""
    monkeypatch.setattr("shiftmatch.dmm.problem.measure_shift", lambda *_: shift)
    groups = np.zeros(3)
    for member in fit(**settings).members_:
        place = 1 if member["view"] == "aligned" else 2 * (member["kind"] not in ADAPTING)
        groups[place] += member["weight"]
    return groups


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_the_shift_sets_the_priors(monkeypatch):
    assert votes_under(ShiftStatistics(1, 1, 0.9), monkeypatch)[1] == 0
    machines, aligned, anchors = votes_under(ShiftStatistics(0, 0, 0.9), monkeypatch)
    assert machines > aligned > 0 < anchors < machines
    explained = ShiftStatistics(0, 0, 0.9, aligning_gain=0.9)
    assert votes_under(explained, monkeypatch)[1] > 0.85
    assert votes_under(ShiftStatistics(0, 0, 0), monkeypatch)[0] == 0  # there are no clusters


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("shift", [(1, 1, 0.9), (0, 0, 0.9), (0, 0, 0)], ids=str)
@pytest.mark.parametrize("trust", [0, 0.3, 1])
def test_a_given_trust_is_the_machines_total(shift, trust, monkeypatch):
    monkeypatch.setattr("shiftmatch.dmm.problem.measure_shift", lambda *_: ShiftStatistics(*shift))
    members = fit(trust=trust, n_rounds=1).members_
    adapts, weights = zip(*((m["kind"] in ADAPTING, m["weight"]) for m in members), strict=True)
    assert_allclose(np.bincount(adapts, weights), [1 - trust, trust])


def test_the_members_are_described_and_their_probabilities_averaged():
    model = fit()
    kinds = {(member["kind"], member["view"]) for member in model.members_}
    assert {kind for kind, _ in kinds} == {*ADAPTING, "gaussian anchor", "linear anchor"}
    assert ("linear anchor", "aligned") in kinds
    assert model.members_[0]["n_components"] == len(model.components_)
    votes = [member["weight"] for member in model.members_ if member["weight"]]
    each = [np.exp(m.outputs(Dataset.of(TASK.X_target))) for m in model.ensemble_.members]
    mean = special.softmax(model.decision_function(TASK.X_target), axis=1)
    assert_allclose(mean, np.tensordot(votes, each, 1))


@pytest.mark.parametrize("settings", [{"committee": False}, {"match": "marginal"}], ids=str)
def test_one_machine_predicts_as_its_svm(settings):
    model = fit(unit_rows=False, **settings)
    assert [(m["kind"], m["weight"]) for m in model.members_ if m["weight"]] == [(MATCHED, 1)]
    expected = model.svm_.predict(model.transform(TASK.X_target))
    assert_array_equal(model.predict(TASK.X_target), expected)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_source_rows_are_aligned_as_source_rows():
    X, y, ids = TASK.X_source, TASK.y_source, np.ones(200)
    model = DMM(random_state=0).fit(X, y, X_target=TASK.X_target + 10)
    aligned = [
        m for m in model.ensemble_.members if m.transform and np.ptp(m.transform.affine.scales)
    ]
    for member in aligned:
        assert np.mean(member.outputs(Dataset.of(X, y)).argmax(axis=1) == y) > 0.85
    assert len(aligned) == 4
    at_home = model.predict_proba(X, sample_domain=ids)[np.arange(200), y].mean()
    assert at_home > model.predict_proba(X)[np.arange(200), y].mean() + 0.03
    assert model.score(X, y, sample_domain=ids) == np.mean(model.predict(X, sample_domain=ids) == y)
