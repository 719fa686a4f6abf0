"""Samples, the holdout and the folds."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import content_keys
from shiftmatch.base.splits import folds, holdout


def draw(counts):
    y = np.repeat(np.arange(len(counts)), counts)
    return np.random.default_rng(0).normal(size=(len(y), 4)), y


def test_the_sample_keeps_class_shares_and_a_rare_class():
    rows, codes = draw([4000, 1000, 5])
    sample = Dataset.of(rows, codes).sorted_sample(500)
    assert np.bincount(sample.y).tolist() == [400, 100, 5]
    assert_allclose(sample.class_shares(), np.bincount(codes) / len(codes))
    assert_array_equal(rows[sample.index], sample.X)


def test_a_subsample_keeps_the_order_and_the_targets_share_of_the_weight():
    rows, codes = draw([3000, 3000])
    in_target = np.arange(6000) % 100 == 0
    data = Dataset.of(rows, codes, np.where(in_target, 99.0, 1), np.where(in_target, -1, 1))
    sample = data.subsample(500)
    assert (sample.n_source, len(sample.target)) == (500, 60)
    assert np.all(np.diff(sample.index) > 0)
    assert sample.target.weight.sum() == pytest.approx(sample.weight.sum() / 2)


def test_a_third_is_held_out_with_its_repeats_but_never_a_whole_class():
    rows, codes = draw([30, 2, 1])
    split = holdout(Dataset.of(np.r_[rows, rows], np.r_[codes, codes]))
    assert np.bincount(split.test.y, minlength=3).tolist() == [20, 2, 0]
    assert_array_equal(*np.split(split.train.weight, 2))
    assert_array_equal(np.sort(split.test.index), np.flatnonzero(split.train.weight == 0))


def test_the_order_of_the_rows_changes_neither_the_holdout_nor_the_folds():
    rows, codes = draw([40, 25])
    order = np.random.default_rng(1).permutation(65)
    first, second = (holdout(Dataset.of(rows[at], codes[at])) for at in (np.arange(65), order))
    assert_array_equal(first.test.X, second.test.X)
    keys = content_keys(rows)
    assert_array_equal(folds(codes, 3, keys)[order], folds(codes[order], 3, keys[order]))


def test_a_large_table_spares_only_a_small_share():
    with defaults.changed(exact_rows=1200, sample_rows=300):
        small, large = (holdout(Dataset.of(*draw([n, n]))) for n in (600, 3000))
    assert (small.is_large, len(small.test)) == (False, 100)
    assert (large.is_large, len(large.test)) == (True, 300)


def test_folds_keep_repeats_together_and_a_lone_row_out():
    codes, keys = np.array([0, 0, 0, 0, 1, 1, 2]), np.array([5, 7, 5, 9, 1, 1, 3])
    assert folds(codes, 3, keys).tolist() == [0, 1, 0, 2, -1, -1, -1]
    assert folds(codes, 3, keys, elsewhere=1).tolist() == [0, 1, 0, 2, 0, 0, 1]
