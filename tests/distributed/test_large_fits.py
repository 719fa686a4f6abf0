"""Fits and predictions on Dask collections, on a cluster of processes with memory limits."""

import os
import signal
import threading
import time

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large_tables import SMALL, blobs, chessboard, lazy
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression

import shiftmatch as sm
from shiftmatch.base import defaults
from shiftmatch.svm import kernel_partitions

X, y = chessboard(16_000, 0)
TEST = chessboard(4000, 1)


@pytest.fixture(autouse=True)
def small(client):
    with defaults.changed(**SMALL):
        yield


def svc():
    return sm.WeightedSVC(C=3, gamma=3, approximate=True, random_state=0)


@pytest.fixture(scope="module")
def fitted(client):
    with defaults.changed(**SMALL):
        return svc().fit(*lazy(X, y))


def test_an_svm_learns_from_all_rows_as_it_does_in_memory(fitted):
    assert fitted.score(*TEST) == pytest.approx(svc().fit(X, y).score(*TEST), abs=0.01)
    assert fitted.score(*TEST) > svc().fit(X[:1500], y[:1500]).score(*TEST) + 0.04
    assert_array_equal(fitted.support_vectors_, X[fitted.support_])


def test_the_result_is_the_same_without_a_cluster(fitted):
    with dask.config.set(scheduler="threads"):
        local = svc().fit(*lazy(X, y))
    assert_allclose(local.decision_function(TEST[0]), fitted.decision_function(TEST[0]), atol=1e-4)


def test_the_model_stays_within_its_size(fitted, tmp_path):
    with defaults.changed(model_values=20_000, cell_centres=250):
        bounded = svc().fit(*lazy(X, y))
    assert len(bounded.support_) <= 2000 < len(fitted.support_)
    assert bounded.score(*TEST) > fitted.score(*TEST) - 0.02
    sm.save(bounded, tmp_path / "model")
    assert_array_equal(sm.load(tmp_path / "model").predict(TEST[0]), bounded.predict(TEST[0]))


def test_sorted_labels_an_empty_partition_unknown_lengths_and_a_class_in_one_partition():
    rare = np.random.default_rng(0).normal(10, 0.2, (30, 2)).astype("f4")
    order = np.argsort(y)
    rows, labels = np.r_[X[order], X[:2000], rare], np.r_[y[order], [-1] * 2000, [2] * 30]
    rows, labels = lazy(rows, labels)
    model = svc().fit(rows[labels >= 0], labels[labels >= 0])
    assert model.score(*TEST) > 0.94
    assert (model.predict(rare) == 2).all()


def test_a_cell_of_equal_rows_is_thinned_and_keeps_its_rare_class(monkeypatch):
    monkeypatch.setattr(kernel_partitions, "_CELL_VALUES", 1)
    rows = np.repeat(np.float32([[0, 0], [0, 1], [9, 9]]), [15_000, 30, 3000], axis=0)
    model = svc().fit(*lazy(rows, np.repeat([0, 1, 0], [15_000, 30, 3000])))
    assert model.predict([[0, 0], [0, 1], [9, 9]]).tolist() == [0, 1, 0]


@pytest.mark.parametrize("model_values", [22_000_000, 30_000])
def test_sparse_chunks(model_values):
    rows, labels = lazy(X, y)
    with defaults.changed(model_values=model_values, cell_centres=250):
        model = svc().fit(rows.map_blocks(sparse.csr_matrix), labels)
    assert sparse.issparse(model.support_vectors_)
    assert model.score(*TEST) > 0.92


def test_a_killed_worker_changes_nothing(client, fitted, tmp_path):
    def dying(block, block_id=None):
        passes = tmp_path / "passes"
        if block_id[0] == 5:
            with passes.open("a") as file:
                file.write(".")
            if passes.read_text() == "...":  # the survey, the sample, and now the shuffle
                os.kill(os.getpid(), signal.SIGKILL)
        return block

    rows, labels = lazy(X, y)
    before = set(client.nthreads())
    model = svc().fit(rows.map_blocks(dying, meta=X[:0]), labels)
    client.wait_for_workers(2, timeout=60)
    assert set(client.nthreads()) != before
    assert_allclose(model.decision_function(TEST[0]), fitted.decision_function(TEST[0]), atol=1e-4)


def test_ctrl_c_cancels_the_work_on_the_workers(client, tmp_path):
    def slow(block, block_id=None):
        (tmp_path / str(block_id[0])).touch()
        time.sleep(0.3)
        return block

    def interrupt():
        while not any(tmp_path.iterdir()):
            time.sleep(0.02)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    rows, labels = lazy(X, y, rows=100)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        svc().fit(rows.map_blocks(slow, meta=X[:0]), labels)
    for _ in range(600):
        if not any(client.processing().values()):
            break
        time.sleep(0.1)
    assert len(list(tmp_path.iterdir())) < 80  # of 160


@pytest.mark.parametrize("has_target", [True, False])
def test_dmm_refits_its_svms_on_all_rows(has_target, tmp_path):
    (source, labels), (target, truth) = blobs(8000, 0), blobs(4000, 1, offset=0.7)
    given = {"X_target": target} if has_target else {}
    in_memory = sm.DMM(random_state=0).fit(source, labels, **given)
    given = {name: lazy(rows)[0] for name, rows in given.items()}
    model = sm.DMM(random_state=0).fit(*lazy(source, labels), **given)
    assert model.score(target, truth) == pytest.approx(in_memory.score(target, truth), abs=0.015)
    assert model.anchor_.shape_fit_[0] > 7000 and model.weights_ is None
    assert not has_target or model.svm_.shape_fit_[0] > 7000
    sm.save(model, tmp_path / "model")
    assert_allclose(sm.load(tmp_path / "model").predict_proba(target), model.predict_proba(target))


def test_the_adapted_estimators_take_a_frame_with_its_domains_and_target_labels(tmp_path):
    rows, labels = blobs(9000, 0)
    frame = (
        pd.DataFrame(rows)
        .add_prefix("x")
        .assign(plan=np.array(["a", "b", None])[np.arange(9000) % 3])
    )
    frame.loc[::7, "x1"] = np.nan
    ids = np.repeat([1, 9, -1], [6000, 40, 2960])
    whole = dd.from_pandas(frame.assign(y=np.array(["no", "yes"])[labels], site=ids), npartitions=4)
    X = whole[list(frame)]
    with defaults.changed(refit_vote=0):
        model = sm.AdaptedClassifier(labeled_target_domain=9, random_state=0)
        model.fit(X, whole.y, sample_domain=whole.site)
    assert model.score(X, whole.y) > 0.92 and model.alpha_ > 0
    sm.save(model, tmp_path / "model")
    assert sm.load(tmp_path / "model").adapt(X).score(X, whole.y, sample_domain=whole.site) > 0.92
    quantity = sm.AdaptedRegressor(random_state=0).fit(X, 2 * whole.x0, X_target=X)
    assert quantity.score(frame, 2 * frame.x0) > 0.98


class Counting(LogisticRegression):
    def fit(self, X, y, sample_weight=None):
        self.n_rows_ = len(X)
        return super().fit(X, y, sample_weight)


def test_the_callers_estimator_gets_the_sample():
    source, labels = blobs(8000, 0)
    with defaults.changed(sample_rows=1500):  # a third of these calibrate it
        model = sm.AdaptedClassifier(Counting(), random_state=0).fit(*lazy(source, labels))
    assert model.estimator_.n_rows_ == 1500
    rows, truth = blobs(2000, 1)
    assert model.score(rows, truth) > np.mean((rows[:, 0] > 1.5) == truth) - 0.01
