"""The core's predictions: against the members' own scores, in any batch, and from any thread."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from shiftmatch import DMM, AdaptedClassifier, AdaptedRegressor
from shiftmatch.adapted.dmm_member import DMMPredictor
from shiftmatch.adapted.estimator import dataset_of
from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.datasets import make_shifted
from shiftmatch.ensemble.ensemble import Ensemble
from shiftmatch.kernels import engine
from shiftmatch.kernels.terms import CoreMember, GivenTerm, KernelTerm, LinearTerm, RowMap, VoteTerm

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")
KINDS = ["two classes", "five classes", "float32", "quantity", "own estimator", "sparse"]


@cache
def fitted(kind):
    """Return a model of two sources and two targets, and rows of them all, with gaps."""
    n_classes, dtype = 5 if kind == "five classes" else 2, "f4" if kind == "float32" else "f8"
    task = make_shifted(400, 400, 7, n_classes=n_classes, dtype=dtype, random_state=0)
    X, y, _ = task.stacked()
    domain, own = np.repeat([1, 2, -1, -2], 200), LogisticRegression() if "own" in kind else None
    if kind == "sparse":
        X = sparse.csr_matrix(X)
    elif own is None:
        X[::9, 2] = np.nan
    model = AdaptedRegressor() if kind == "quantity" else AdaptedClassifier(own)
    y = np.sin(X[:, 0]) + X[:, 1] if kind == "quantity" else y
    with defaults.changed(boosting_rounds=20, least_weight=1e-9):
        model.set_params(random_state=0).fit(X, y, sample_domain=domain)
    return model, dataset_of(model, X, domain)


def pooled_in_numpy(ensemble, data):
    outputs = []
    for member in ensemble.members:
        scores = member.scores(data)
        if isinstance(member.predictor, DMMPredictor):
            inner = member.predictor.dmm.ensemble_
            scores = inner.calibration.outputs(pooled_in_numpy(inner, data))
        outputs.append(member.calibration.outputs(scores))
    if ensemble.has_classes:
        return special.logsumexp(outputs, axis=0, b=ensemble.weights[:, None, None])
    return np.tensordot(ensemble.weights, outputs, 1)


@pytest.mark.parametrize("kind", KINDS)
def test_the_plan_pools_the_members_own_scores(kind, instruction_set):
    model, data = fitted(kind)
    ensemble = copy.deepcopy(model.ensemble_)  # a new one, whose plan is for this instruction set
    expected = ensemble.calibration.logits(pooled_in_numpy(ensemble, data))
    assert_allclose(ensemble.logits(data), expected, atol=2e-3 if kind == "float32" else 1e-8)


@pytest.mark.parametrize("kind", KINDS[:4])
def test_a_row_has_the_same_answer_alone_and_in_any_batch(kind):
    model, data = fitted(kind)
    whole = model.ensemble_.logits(data)
    for places in ([0], [9], [799], [5, 700], np.arange(3, 800, 7)):
        assert_allclose(model.ensemble_.logits(data.take(np.array(places))), whole[places], 1e-12)


def test_a_narrow_kernel_is_summed_from_the_differences():
    task = make_shifted(200, 200, 3, dtype="f4", random_state=0)
    model = DMM(gamma=3000, committee=False).fit(
        task.X_source, task.y_source, X_target=task.X_target
    )
    data, ensemble = Dataset.of(task.X_source + np.float32(0.01)), model.ensemble_
    assert_allclose(ensemble.logits(data), pooled_in_numpy(ensemble, data), atol=1e-3)


def test_threads_share_a_model_that_has_not_predicted_yet():
    model, data = fitted("five classes")
    X, fresh = data.with_gaps[:, :7], pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(fresh.predict_proba, np.array_split(X, 80)))
    assert_allclose(np.vstack(answers), model.predict_proba(X), 1e-12)


def test_a_prediction_is_one_call_into_the_core(monkeypatch):
    (model, data), calls, real = fitted("two classes"), [], engine.thread_count
    monkeypatch.setattr(engine, "thread_count", lambda: calls.append(1) or real())
    model.predict_proba(data.with_gaps[:, :7])
    assert len(calls) == 1


def test_another_vote_does_not_reuse_the_plan():
    model, data = fitted("two classes")
    first, *rest = model.ensemble_.members
    alone = Ensemble(
        [replace(first, weight=1.0), *(replace(m, weight=0.0) for m in rest)],
        Calibration.identity(2),
    )
    assert_allclose(alone.logits(data), first.outputs(data), atol=1e-9)


def member(term, row_map=None, outputs=1):
    return CoreMember(row_map, [term], np.zeros(outputs), Calibration.identity(1), 1.0)


MAP = RowMap(np.arange(3), np.zeros((2, 3)), np.ones((2, 3)), np.arange(0), None, None)
LINE = LinearTerm(np.ones((3, 1)))


@pytest.mark.parametrize(
    "bad",
    [
        member(LinearTerm(np.ones((4, 1)))),
        member(LINE, outputs=2),
        member(KernelTerm(np.ones((5, 2)), np.ones((5, 1)), 1.0)),
        member(KernelTerm(np.ones((5, 3)), np.ones((6, 1)), 1.0)),
        member(LINE, MAP._replace(columns=np.array([0, 1, 3]))),
        member(LINE, MAP._replace(columns=np.array([0, 9, 2]))),
        member(LINE, MAP._replace(ids=np.arange(1))),
        member(LINE, MAP._replace(directions=np.ones((2, 3)))),
    ],
)
def test_the_core_refuses_a_model_whose_sizes_disagree(bad):
    with pytest.raises(ValueError, match="sizes"):
        engine.make_prediction_plan(VoteTerm([bad], Calibration.identity(1)), 3, np.dtype("f8"))


def test_the_core_refuses_rows_and_scores_of_other_sizes():
    vote, double = (
        VoteTerm([member(LINE, MAP), member(GivenTerm())], Calibration.identity(1)),
        np.dtype("f8"),
    )
    plan, X, ids = (
        engine.make_prediction_plan(vote, 3, double),
        np.ones((2, 3)),
        np.zeros(2, np.int64),
    )
    assert_array_equal(engine.pool(plan, double, X, None, ids, [X[:, :1]]), [[4], [4]])
    for rows, domain, given in [
        (X[:, :2], ids, [X[:, :1]]),
        (X, ids[:1], [X[:, :1]]),
        (X, ids, []),
        (X, ids, [X[:1, :1]]),
    ]:
        with pytest.raises(ValueError, match="sizes"):
            engine.pool(plan, double, rows, None, domain, given)
