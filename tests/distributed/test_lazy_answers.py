"""Predictions, tests and assessments of Dask collections."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large_tables import SMALL, blobs, lazy
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError

import shiftmatch as sm
from shiftmatch.base import defaults

(X, codes), (T, truth) = blobs(300, 0), blobs(200, 1, offset=0.5)
y = np.array(["no", "yes"])[codes]
METHODS = ("predict", "predict_proba", "decision_function", "transform", "novelty")


@pytest.fixture(autouse=True)
def small_and_without_a_cluster():
    with defaults.changed(**SMALL), dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize(
    "model",
    [
        sm.DMM(),
        sm.AdaptedClassifier(),
        sm.AdaptedRegressor(),
        sm.CORAL(),
        sm.LabelShift(),
        sm.WeightedSVC(),
    ],
    ids=repr,
)
def test_answers_are_lazy_and_partition_for_partition(model):
    labels = codes * 1.0 if isinstance(model, sm.AdaptedRegressor) else y
    model.fit(X, labels, **{} if isinstance(model, sm.WeightedSVC) else {"X_target": T})
    read = []
    rows = da.from_array(T, chunks=((50, 0, 150), 2)).map_blocks(
        lambda b: read.append(1) or b, meta=T[:0]
    )
    for name in filter(lambda name: hasattr(model, name), METHODS):
        read.clear()
        answers, expected = getattr(model, name)(rows), getattr(model, name)(T)
        assert not read and answers.chunks[0] == (50, 0, 150)
        assert (answers.shape, answers.dtype) == (expected.shape, expected.dtype)
        if expected.dtype.kind == "U":
            assert_array_equal(answers.compute(), expected)
        else:
            assert_allclose(answers.compute(), expected, atol=1e-9)


def test_a_frames_predictions_can_be_assigned_to_it_on_a_cluster(client, tmp_path):
    frame = pd.DataFrame(T).add_prefix("x")
    model = sm.AdaptedClassifier().fit(pd.DataFrame(X, columns=frame.columns), y, X_target=frame)
    dd.from_pandas(frame.assign(other=1), npartitions=4).to_parquet(tmp_path)
    with dask.config.set(scheduler=client):
        table = dd.read_parquet(tmp_path)
        found = table.assign(p=model.predict_proba(table[list(frame)])[:, 1]).compute()
    assert_allclose(found.p, model.predict_proba(frame)[:, 1])


def test_each_row_keeps_its_domain_and_a_refit_changes_no_pending_answer():
    model, ids = sm.CORAL(shrinkage=0).fit(X, y, X_target=T), np.resize([1, -1, -1], len(T))
    expected = model.transform(T, sample_domain=ids)
    answers = model.transform(lazy(T, rows=60)[0], sample_domain=da.from_array(ids, chunks=45))
    model.fit(X, y, X_target=3 * T)
    assert_allclose(answers.compute(), expected)
    with pytest.raises(NotFittedError):
        sm.DMM().predict(lazy(T)[0])


@pytest.mark.parametrize("gamma", [0.2, "fuse"])
def test_the_test_with_landmarks_uses_all_rows(gamma):
    first, second = blobs(9000, 0)[0], blobs(7000, 1, offset=0.05)[0]
    options = {"gamma": gamma, "n_landmarks": 64, "random_state": 0}
    expected = sm.mmd_test(first, second, 199, **options)
    for pair in (lazy(first, second), (first, lazy(second)[0])):
        found = sm.mmd_test(*pair, 199, **options)
        assert found.pvalue == pytest.approx(expected.pvalue, abs=0.03)
        assert found.statistic == pytest.approx(
            expected.statistic, rel=0.2 if gamma == "fuse" else 1e-6
        )


def test_the_null_distribution_does_not_follow_the_order_of_a_sorted_array():
    first, second = (rows[np.argsort(rows[:, 0])] for rows, _ in (blobs(6000, 0), blobs(6000, 1)))
    options = {"gamma": 0.2, "n_landmarks": 32, "random_state": 0}
    found, expected = (
        sm.mmd_test(*pair, **options) for pair in (lazy(first, second), (first, second))
    )
    assert found.null_distribution.mean() == pytest.approx(
        expected.null_distribution.mean(), rel=0.25
    )


def test_the_weighted_test_takes_a_sample():
    (first, labels), (second, others) = blobs(9000, 0), blobs(9000, 1)
    pair = lazy(first, second[others == 1])
    assert sm.mmd_test(*pair, 99, 0, n_landmarks=32).pvalue == 0.01
    assert sm.mmd_test(*pair, 99, 0, n_landmarks=32, weights=lazy(labels)[0]).pvalue > 0.01


def test_compare_tables_counts_all_rows_and_says_that_it_sampled():
    before, after = (pd.DataFrame(blobs(6000, seed)[0], columns=list("abcd")) for seed in (0, 1))
    after.loc[3000:, "c"] += 1
    found = sm.compare_tables(*(dd.from_pandas(each, npartitions=3) for each in (before, after)))
    assert (found.shift, found.columns["name"][0], found.rows) == (True, "c", [6000, 6000])
    assert any("sample of 1,500 rows" in note for note in found.notes)


def test_assess_samples_each_collection():
    model = sm.WeightedSVC().fit(X, codes)
    (source, labels), (target, known) = blobs(8000, 2), blobs(8000, 3, offset=1)
    rows, answers = lazy(target, known)
    found = sm.assess(
        model,
        *lazy(source, labels),
        X_target=rows,
        X_target_labeled=rows,
        y_target=answers,
        random_state=0,
    )
    assert found.n_labels == 375
    assert found.estimate == pytest.approx(model.score(target, known), abs=0.05)
