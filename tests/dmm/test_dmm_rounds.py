"""The core's rounds: against their NumPy twin, on any threads, and given a bad plan."""

import _thread
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import rounds_twin
from dmm_parts import plans_for
from numpy.testing import assert_allclose, assert_array_equal

from shiftmatch import gaussian_sum
from shiftmatch.datasets import make_shifted
from shiftmatch.dmm.machine import run_rounds

SMALL = {"n_components": 3, "n_rounds": 4, "batch_size": 25}


def run(*plans):
    return run_rounds(list(plans), lambda done, total: None)


def exact(plan, **changes):
    weighting = plan.weighting and replace(plan.weighting, tolerance=1e-8, **changes)
    return replace(plan, round_tolerance=1e-9, tolerance=1e-9, weighting=weighting)


@pytest.mark.parametrize(
    ("n_classes", "n_known", "parameters"),
    [
        (2, 0, {}),
        (3, 6, {}),
        (3, 0, {"match": "marginal", "temper_loss": False, "unit_rows": False, "ridge": 0.1}),
        (2, 0, {"two_step": True, "unit_rows": True, "gamma": 2.0}),
        (2, 0, {"reweight": False}),
    ],
    ids=str,
)
@pytest.mark.parametrize("is_blind", [False, True])
def test_the_core_agrees_with_its_twin(n_classes, n_known, parameters, is_blind, instruction_set):
    task = make_shifted(48, 40, 6, n_classes=n_classes, random_state=0)
    plan = exact(plans_for(task, n_known, **SMALL | parameters)[-1])
    plan = replace(plan, is_blind=is_blind)
    (result,) = run(plan)
    found = result.directions, result.weights, result.scores, result.held_out_scores
    for ours, theirs in zip(found, rounds_twin.run_rounds(plan), strict=True):
        assert_allclose(ours, theirs, atol=2e-3)
    assert np.abs(result.directions - plan.start).max() > 0.05


def test_the_recorded_discrepancy_of_many_rows_is_estimated_closely():
    task = make_shifted(2500, 2500, 6, random_state=0)
    plan = plans_for(task, n_rounds=1, reweight=False)[0]
    (result,), n = run(plan), plan.n_source
    s = np.r_[plan.weights[:n] / plan.weights[:n].sum(), np.full(2500, -1 / 2500)]
    exactly = s @ gaussian_sum(result.embedded, result.embedded, s, gamma=result.gamma)
    assert result.history[-1]["mmd2"] == pytest.approx(exactly, rel=0.15)


def one_class_target(**parameters):
    task = make_shifted(60, 90, 6, n_classes=3, shift=0, random_state=0)
    kept = task.y_target == 0
    task = replace(task, X_target=task.X_target[kept], y_target=task.y_target[kept])
    return plans_for(task, match="marginal", two_step=True, n_rounds=1, **parameters)[0]


def kept_by_class(plan, result):
    codes, n = plan.codes[: plan.n_source], plan.n_source
    return np.bincount(codes, result.weights[:n]) / np.bincount(codes, plan.weights[:n])


def test_a_binding_floor_on_the_classes_is_solved_exactly():
    plan = exact(one_class_target(n_components=3), least_class_weight=0.9)
    (result,) = run(plan)
    assert kept_by_class(plan, result).min() == pytest.approx(0.9)
    assert_allclose(result.weights, rounds_twin.run_rounds(plan)[1], atol=2e-3)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("ridge", [0, 1e-4])
def test_the_weights_never_empty_a_class(ridge, dtype, instruction_set):
    plan = one_class_target(ridge=ridge, max_weight=1e6)
    points = plan.points.astype(dtype)
    points[plan.n_source :] = points[0]  # matched best by that one row
    plan = exact(replace(plan, points=points, start=plan.start.astype(dtype)))
    plan = replace(plan, tolerance=1e-3, round_tolerance=1e-3)
    (result,) = run(plan)
    assert_allclose(np.sort(kept_by_class(plan, result))[:2], 0.01, rtol=1e-6)
    assert np.isfinite(result.scores).all()


def test_a_plan_gives_the_same_bits_alone_and_beside_others():
    plans = plans_for(make_shifted(300, 300, 30, n_classes=3, dtype="f4", random_state=0))
    for plan, beside in zip(plans, run(*plans), strict=True):
        assert_array_equal(run(plan)[0].scores, beside.scores)


WHOLE_FITS = """
import hashlib
from shiftmatch import DMM, datasets
digest = hashlib.sha256()
for n, classes, committee in ((900, 3, True), (900, 2, False), (3200, 2, True)):
    task = datasets.make_shifted(n, 900, 120, n_classes=classes, dtype="f4", random_state=0)
    model = DMM(committee=committee, n_rounds=2, random_state=0)
    model.fit(task.X_source, task.y_source, X_target=task.X_target)
    digest.update(model.predict_proba(task.X_target).tobytes() + model.weights_.tobytes())
print(digest.hexdigest())
"""


def test_the_thread_count_changes_no_bit():
    def digest(threads):
        environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "passive"}
        return subprocess.check_output([sys.executable, "-c", WHOLE_FITS], env=environment)

    assert digest(1) == digest(3)


def test_progress_is_reported_and_ctrl_c_stops_the_rounds():
    plans = plans_for(make_shifted(400, 400, 30, random_state=0), n_rounds=10_000)
    seen = []

    def on_progress(done, total):
        seen.append((done, total))
        _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt):
        run_rounds(plans, on_progress)
    assert seen[-1][0] < seen[-1][1] == 10_000


@pytest.mark.parametrize(
    "change",
    [
        lambda plan: {"codes": plan.codes + 1},
        lambda plan: {"codes": plan.codes[:-1]},
        lambda plan: {"weights": 0 * plan.weights},
        lambda plan: {"held_out": plan.held_out | True},
        lambda plan: {"phases": plan.phases + 1},
        lambda plan: {"n_source": len(plan.points)},
        lambda plan: {"start": plan.start[:, :-1]},
        lambda plan: {"start": plan.start.astype("f4")},
        lambda plan: {"batch_size": 0},
        lambda plan: {"weighting": replace(plan.weighting, period=0)},
        lambda plan: {"labelling": replace(plan.labelling, turns=0)},
        lambda plan: {"labelling": replace(plan.labelling, shares=plan.labelling.shares[1:])},
    ],
)
def test_a_plan_that_would_read_out_of_bounds_is_refused(change):
    plan = plans_for(make_shifted(30, 30, 6, random_state=0), **SMALL)[0]
    with pytest.raises(ValueError, match=r"plan|precision"):
        run(replace(plan, **change(plan)))
