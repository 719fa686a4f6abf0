"""Cells and committee members on worker processes, and a cluster that restarts."""

import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from shiftmatch import DMM, WeightedSVC, gaussian_sum
from shiftmatch.datasets import make_shifted
from shiftmatch.distributed import on_cluster
from shiftmatch.kernels.cluster import client as client_module
from shiftmatch.kernels.tasks import map_tasks

pytestmark = pytest.mark.usefixtures("small_cells")
TASK = make_shifted(2600, 400, 8, dtype="f4", random_state=0)
X, y, T = TASK.X_source, TASK.y_source, TASK.X_target


def svm_scores():
    return WeightedSVC(approximate=True, random_state=0).fit(X, y).decision_function(T)


def dmm_scores():
    return DMM(n_rounds=2, random_state=0).fit(X, y, X_target=T).decision_function(T)


def small_sums():
    return gaussian_sum(X[:400], T[:400], y[:400], gamma=0.1)


@pytest.mark.parametrize(("work", "fewest"), [(svm_scores, 5), (dmm_scores, 4 + 2 * 5)])
def test_workers_give_the_bits_of_one_machine(client, work, fewest):
    with on_cluster(client) as traffic:
        there = work()
        assert os.getpid() not in set(map_tasks(os.getpid, [()] * 4))
    assert traffic.tasks >= fewest + 4
    assert_array_equal(there, work())


def test_a_worker_killed_in_a_cell_changes_no_bit(client):
    def die_in_the_next_cell():
        from shiftmatch.kernels import engine

        engine._core.solve_duals = lambda *arguments: os.kill(os.getpid(), signal.SIGKILL)

    client.wait_for_workers(2)
    victim = min(client.nthreads())
    client.run(die_in_the_next_cell, workers=[victim])
    with on_cluster(client):
        there = [svm_scores() for _ in range(3)]
    assert victim not in client.nthreads()
    assert_array_equal(there, [svm_scores()] * 3)


def test_points_are_sent_again_after_a_restart(client):
    with on_cluster(client, block_rows=128) as traffic:
        before, sent = small_sums(), traffic.point_bytes
        client.restart()
        assert_array_equal(small_sums(), before)
    assert traffic.point_bytes == 2 * sent


@pytest.mark.parametrize("work", [svm_scores, small_sums])
def test_a_restart_in_the_middle_changes_no_bit(client, work, monkeypatch):
    calls, wait = [], client_module.wait

    def restart_and_wait(*arguments, **options):
        calls.append(1)
        if len(calls) == 2:
            client.restart()
        return wait(*arguments, **options)

    with on_cluster(client, block_rows=128 if work is small_sums else 16_384):
        undisturbed = work()
        monkeypatch.setattr(client_module, "wait", restart_and_wait)
        assert_array_equal(work(), undisturbed)
    assert len(calls) > 2


def test_an_error_in_a_task_reaches_the_caller(client):
    with on_cluster(client), pytest.raises(np.linalg.LinAlgError):
        list(map_tasks(np.linalg.cholesky, [(np.eye(2),), (-np.eye(2),)]))
