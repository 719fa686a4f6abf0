"""Passes on worker processes give what one machine gives."""

import multiprocessing
import os
import signal
import time

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.model_selection import GridSearchCV

import shiftmatch
from shiftmatch.datasets import make_shifted
from shiftmatch.distributed import on_cluster
from shiftmatch.kernels import engine
from shiftmatch.selection import SourceKFold, SourceScorer

TASK = make_shifted(380, 300, 6, random_state=0)
X, y, T = TASK.X_source, TASK.y_source, TASK.X_target
V = np.random.default_rng(0).standard_normal((len(X), 3))


def here_and_there(client, work):
    """Return the result of `work` on this machine and on the cluster, and the traffic."""
    with on_cluster(client, block_rows=128) as traffic:
        there = work()
    assert traffic.passes > 0
    return work(), there, traffic


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize(
    ("convert", "gamma", "atol"),
    [
        (np.asarray, 0.1, 1e-11),
        (np.asarray, 1e4, 1e-11),  # only each row's pair with itself is left
        (np.asarray, None, 1e-9),
        (np.float32, 0.1, 1e-4),
        (np.asfortranarray, 0.1, 1e-11),
        (lambda rows: sparse.csr_matrix(rows * (rows > 0)), 0.1, 1e-11),
    ],
    ids=["float64", "narrow", "linear", "float32", "by-column", "sparse"],
)
def test_kernel_sum(client, symmetric, convert, gamma, atol):
    others = convert(X)
    rows = others if symmetric else convert(T)
    here, there, _ = here_and_there(client, lambda: engine.kernel_sum(rows, others, V, gamma))
    assert_allclose(there, here, rtol=0, atol=atol, strict=True)


@pytest.mark.parametrize(
    "work",
    [
        lambda: shiftmatch.mmd2(X, T, unbiased=True),
        lambda: shiftmatch.mmd2_gradient(X, T, V[:6], gamma=0.1)[1],
        lambda: shiftmatch.mmd_test(X, T, 19, random_state=0).null_distribution,
        lambda: shiftmatch.mmd_test(X, T, 19, 0, gamma="fuse").null_distribution,
        lambda: shiftmatch.WeightedSVC(gamma=2.0).fit(X, y).decision_function(T),
    ],
    ids=["mmd2", "mmd2_gradient", "mmd_test", "fuse", "prediction"],
)
def test_public_functions(client, work):
    here, there, _ = here_and_there(client, work)
    assert_allclose(there, here, rtol=1e-9, atol=1e-12)


def test_the_weight_step_sends_its_points_once(client):
    def points_received(dask_scheduler):
        log = dask_scheduler.transition_log
        return {key for key, *_ in log if key[0].startswith("shiftmatch-points")}

    before = client.run_on_scheduler(points_received)
    here, there, traffic = here_and_there(client, lambda: shiftmatch.match_weights(X, T, ridge=0.1))
    assert_allclose(there, here, atol=1e-6)
    assert traffic.passes > 4
    assert traffic.point_bytes == X.nbytes + T.nbytes
    assert len(client.run_on_scheduler(points_received) - before) == 9 + 9


def test_dmm(client):
    def fit():
        model = shiftmatch.DMM(n_rounds=1, random_state=0).fit(X, y, X_target=T)
        return model.weights_, model.decision_function(T)

    here, there, _ = here_and_there(client, fit)
    assert_allclose(there[0], here[0], atol=1e-3)
    assert_allclose(there[1], here[1], atol=1e-2)  # the SVM is solved to 1e-3


def test_points_changed_in_place_are_sent_again(client):
    rows = X.copy()
    with on_cluster(client, block_rows=128):
        shiftmatch.gaussian_sum(rows, rows, V, gamma=0.1)
        rows[200, 3] += 1
        there = shiftmatch.gaussian_sum(rows, rows, V, gamma=0.1)
    assert_allclose(there, shiftmatch.gaussian_sum(rows, rows, V, gamma=0.1), atol=1e-11)


def test_old_points_are_dropped_and_none_outlive_the_context(client):
    def wait_for_pieces(count):
        for _ in range(3000):
            if len(client.who_has()) == count:
                return
            time.sleep(0.01)
        pytest.fail(f"The cluster holds {list(client.who_has())}.")

    with on_cluster(client, block_rows=128):
        for rows in (X + shift for shift in range(5)):
            shiftmatch.gaussian_sum(rows, rows, V, gamma=0.1)
        wait_for_pieces(4 * 9)
    wait_for_pieces(0)


def test_small_and_thin_passes_stay_here(client):
    many = np.tile(X, (10, 1))
    with on_cluster(client, block_rows=128) as traffic:
        shiftmatch.mmd2(X[:200], T[:200])
        shiftmatch.gaussian_sum(many, X[:30], V[:30], gamma=0.1)
    shiftmatch.mmd2(X, T)
    assert traffic.passes == 0


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_computes_for_itself(client):
    with on_cluster(client, block_rows=128), multiprocessing.get_context("fork").Pool(1) as pool:
        value = pool.apply_async(shiftmatch.mmd2, (X, T)).get(timeout=60)
    assert value == pytest.approx(shiftmatch.mmd2(X, T))


def test_search_through_joblib(client):
    rows, labels, domain = TASK.stacked()
    search = GridSearchCV(
        shiftmatch.KMM(shiftmatch.WeightedSVC()),
        {"estimator__C": [0.01, 1]},
        cv=SourceKFold(domain, n_splits=2),
        scoring=SourceScorer(domain),
        error_score="raise",
    )
    here = search.fit(rows, labels, sample_domain=domain).cv_results_["mean_test_score"]
    executed = client.run(lambda dask_worker: dask_worker.state.executed_count)
    with joblib.parallel_config(backend="dask", n_jobs=2):  # -1 stays local with one worker
        there = search.fit(rows, labels, sample_domain=domain).cv_results_["mean_test_score"]
    assert client.run(lambda dask_worker: dask_worker.state.executed_count) != executed
    assert_array_equal(there, here)


def test_bad_arguments(client):
    with pytest.raises(TypeError, match="client must be"), on_cluster(client.cluster):
        pass
    with pytest.raises(ValueError, match="block_rows"), on_cluster(client, block_rows=1):
        pass


def test_a_cluster_without_workers_is_an_error():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=options) as cluster,
        Client(cluster, set_as_default=False) as client,
        on_cluster(client, block_rows=128, timeout=0.2),
        pytest.raises(RuntimeError, match="no workers"),
    ):
        shiftmatch.mmd2(X, T)
    with pytest.raises(ValueError, match="closed"), on_cluster(client):
        pass


def test_a_worker_killed_midway_changes_no_bit(client):
    def die_after_two_blocks(dask_worker):
        from shiftmatch.kernels.cluster import worker

        compute, calls = worker.local_kernel_sum, iter(range(10**6))

        def compute_or_die(*arguments, **options):
            if next(calls) == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            return compute(*arguments, **options)

        worker.local_kernel_sum = compute_or_die

    rows, values = np.tile(X, (2, 1)), np.tile(V, (2, 1))
    with on_cluster(client, block_rows=128):
        undisturbed = shiftmatch.gaussian_sum(rows, rows, values, gamma=0.1)
        # Leave the victim as the only holder of some points.
        points = [key for key in client.who_has() if key[0].startswith("shiftmatch-points")]
        client.sync(client.scheduler.replicate, keys=points, n=1)
        victim = max(held := client.has_what(), key=lambda worker: len(held[worker]))
        client.run(die_after_two_blocks, workers=[victim])
        disturbed = shiftmatch.gaussian_sum(rows, rows, values, gamma=0.1)
        assert victim not in client.nthreads()
        afterwards = shiftmatch.gaussian_sum(rows, rows, values, gamma=0.1)
    assert_array_equal(disturbed, undisturbed)
    assert_array_equal(afterwards, undisturbed)
    assert_allclose(disturbed, shiftmatch.gaussian_sum(rows, rows, values, gamma=0.1), atol=1e-11)
