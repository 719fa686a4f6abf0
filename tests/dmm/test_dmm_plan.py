from dataclasses import FrozenInstanceError, replace

import numpy as np
import pytest
from dmm_parts import plans_for
from numpy.testing import assert_allclose

from shiftmatch.datasets import make_shifted

TASK = make_shifted(150, 150, 40, n_classes=3, random_state=0)


def test_the_machines_differ_in_size_and_share_the_graph():
    plans = plans_for(TASK)
    assert len({len(plan.start) for plan in plans}) == len(plans) > 2
    for plan in plans:
        assert_allclose(plan.start @ plan.start.T, np.eye(len(plan.start)), atol=1e-12)
        assert plan.labelling.graph[0] is plans[0].labelling.graph[0]
    with pytest.raises(FrozenInstanceError):
        plans[0].C = 2


def test_the_papers_plan_has_no_departure():
    paper = {"gamma": 0.1, "unit_rows": False, "temper_loss": False, "batch_size": None, "ridge": 0}
    (plan,) = plans_for(TASK, match="marginal", **paper)
    assert (plan.labelling, plan.softening, plan.batch_size, plan.gamma) == (None, None, None, 0.1)
    step = plan.weighting
    assert (step.ridge, step.loss_factor, step.centres_loss, step.period) == (0, 1, False, 1)


def test_distant_domains_get_firmer_weights_and_more_balancing():
    near, far = (plans_for(replace(TASK, X_target=TASK.X_source[::-1] + d))[0] for d in (0, 3))
    assert far.weighting.ridge > 10 * near.weighting.ridge
    assert near.labelling.balancing < 0.01 < 0.5 < far.labelling.balancing


def test_the_targets_rows_take_turns():
    plan = plans_for(TASK, n_rounds=6)[0]
    turns = (plan.phases[:, 0] * plan.labelling.turns).astype(int)
    assert np.bincount(turns).tolist() == [2, 2, 2]
