"""The sample of a Dask collection, and the decisions that it hands to all rows."""

from dataclasses import replace

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from large_tables import SMALL, blobs, lazy
from numpy.testing import assert_allclose, assert_array_equal

import shiftmatch as sm
from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.partitions.arguments import sampled_arguments, sampled_rows

N = 20_000
NUMBERS = np.arange(N, dtype=float)[:, None]  # each row says which it is


@pytest.fixture(autouse=True)
def small_and_without_a_cluster():
    with defaults.changed(**SMALL), dask.config.set(scheduler="synchronous"):
        yield


def sample_of(X, y, **others):
    return sampled_arguments(sm.DMM(random_state=0), X=X, y=y, **others)


def all_rows(population, data):
    parts = [part for part in population.like(data).parts.gather("") if part is not None]
    return pd.DataFrame(
        {
            key: np.concatenate([getattr(p, key) for p in parts])
            for key in ("y", "weight", "domain")
        },
        index=np.concatenate([part.X[:, 0] for part in parts]).astype(int),
    )


def test_a_sorted_array_is_sampled_evenly_and_a_rare_class_keeps_its_share():
    y = np.repeat([0, 1, 2], [12_000, 7960, 40])
    given, _ = sample_of(*lazy(NUMBERS, y))
    rows = given["X"][:, 0].astype(int)
    assert_array_equal(given["y"], y[rows])
    assert np.bincount(given["y"]).tolist() == [900, 597, 40]
    assert np.abs(np.bincount(rows[rows < 12_000] // 2000) - 150).max() <= 1
    masses = np.bincount(given["y"], given["sample_weight"])
    assert_allclose(masses / masses.sum(), np.bincount(y) / N, rtol=0.01)


def test_the_other_arguments_may_be_cut_anywhere_or_be_in_memory():
    X = da.from_array(NUMBERS, chunks=((0, 7000, 0, 13_000), 1))
    y = dd.from_pandas(pd.Series(np.arange(N) % 3), npartitions=7)
    given, _ = sample_of(X, y, sample_weight=1 + NUMBERS[:, 0], groups=da.arange(N, chunks=999))
    rows = given["X"][:, 0]
    assert_array_equal(
        [given["y"], given["sample_weight"], given["groups"]], [rows % 3, rows + 1, rows]
    )
    with pytest.raises(ValueError, match="y has 19999 values, but X has 20000 rows"):
        sample_of(X, da.zeros(N - 1))


def test_a_long_partition_is_cut(monkeypatch):
    monkeypatch.setattr("shiftmatch.partitions.collection._PIECE_VALUES", 3000)
    given, population = sample_of(*lazy(NUMBERS, np.arange(N) % 2, rows=N))
    assert max(population.pieces.lengths) <= 3000
    assert_array_equal(given["y"], given["X"][:, 0] % 2)


def test_a_collection_that_fits_is_taken_whole_and_in_order():
    given, population = sample_of(*lazy(NUMBERS[:1000], np.arange(1000) % 2, rows=300))
    assert population is None and given.get("sample_weight") is None
    assert_array_equal(given["X"], NUMBERS[:1000])


def test_all_rows_get_the_samples_classes_weights_and_held_out_rows():
    y, domain = np.arange(N) % 2, np.repeat([1, 2, -1], [8000, 8000, 4000])
    weight = 1.0 + np.arange(N) % 5
    X, labels, weights, ids = lazy(NUMBERS, np.array(["no", "yes"])[y], weight, domain)
    given, population = sample_of(X, labels, sample_weight=weights, sample_domain=ids)
    rows = given["X"][given["sample_domain"] > 0, 0].astype(int)
    data = Dataset.of(NUMBERS[rows], 1 - y[rows], weight[rows] * domain[rows], domain[rows])
    found = all_rows(population, data.hiding(np.arange(len(rows)) < 100))
    assert_array_equal(found.index, np.setdiff1d(np.arange(16_000), rows[:100]))
    assert_array_equal(found[["y", "domain"]], np.c_[1 - y, domain][found.index])
    assert_allclose(found.weight, (weight * domain)[found.index], rtol=0.01)


def test_a_held_out_group_is_held_out_of_all_rows():
    groups = np.arange(N) % 50
    given, population = sample_of(*lazy(NUMBERS, np.arange(N) % 3), groups=groups)
    data = Dataset.of(given["X"], given["y"])
    found = all_rows(population, data.hiding(given["groups"] < 10))
    assert_array_equal(found.index, np.flatnonzero(groups >= 10))


def test_labelled_target_rows_keep_their_share_of_the_weight():
    given, population = sample_of(*lazy(NUMBERS, np.arange(N) % 2))
    source = Dataset.of(given["X"], given["y"])
    target = Dataset.of(NUMBERS[:10], np.arange(10) % 2, np.full(10, 150.0), np.full(10, -1))
    rows = population.like(source.followed_by(replace(target, index=1500 + target.index)))
    assert rows.count == N
    assert_allclose(rows.local[0].weight.sum(), N)


def test_every_category_of_five_rows_is_learnt():
    X, y = blobs(N, 0)
    places = np.where(np.arange(N) < N - 6, np.array(["north", "south"])[np.arange(N) % 2], "isle")
    frame = dd.from_pandas(pd.DataFrame({"x": X[:, 0], "place": places}), npartitions=5)
    model = sm.AdaptedRegressor(random_state=0).fit(frame, y + X[:, 1])
    assert "place_isle" in model.features_.encoder.get_feature_names_out()
    sample, n_rows = sampled_rows(frame, 0, "X")
    assert (len(sample.X), n_rows) == (1500, N)


@pytest.mark.parametrize(
    ("argument", "value", "message"),
    [
        ("X", np.nan, "X is not usable.*NaN"),
        ("y", np.nan, "y contains NaN"),
        ("sample_weight", -1, "negative"),
    ],
)
def test_one_bad_value_among_all_rows_is_refused(argument, value, message):
    X, y = blobs(N, 0)
    given = {"X": X, "y": y * 1.0, "sample_weight": np.ones(N)}
    given[argument][12_345] = value
    with pytest.raises(ValueError, match=message):
        sm.WeightedSVC(approximate=True, random_state=0).fit(*lazy(*given.values()))


def test_a_quantity_as_classes_and_no_rows_are_refused():
    X = da.zeros((60_000, 2), chunks=(20_000, 2))
    with pytest.raises(ValueError, match="Is y a quantity"):
        sm.DMM().fit(X, da.linspace(0, 1, 60_000))
    with pytest.raises(ValueError, match="0 sample"):
        sm.DMM().fit(X[:0], da.zeros(0))
