import tracemalloc

import numpy as np
import pandas as pd
import pytest
from dense_reference import finite_difference, gaussian
from numpy.testing import assert_allclose
from scipy import sparse

from shiftmatch import mmd2, mmd2_gradient


@pytest.fixture
def samples():
    rng = np.random.default_rng(0)
    return rng.normal(size=(60, 5)), rng.normal(0.5, size=(45, 5)), rng.uniform(0, 2, 60)


def test_biased_and_unbiased_match_their_definitions(samples):
    X, Y, _ = samples
    xx, yy, xy = gaussian(X, X, 0.2), gaussian(Y, Y, 0.2), gaussian(X, Y, 0.2)
    assert mmd2(X, Y, 0.2) == pytest.approx(xx.mean() + yy.mean() - 2 * xy.mean())
    unbiased = (xx.sum() - 60) / (60 * 59) + (yy.sum() - 45) / (45 * 44) - 2 * xy.mean()
    assert mmd2(X, Y, 0.2, unbiased=True) == pytest.approx(unbiased)


def test_whole_weights_equal_repeated_rows(samples):
    X, Y, _ = samples
    counts = np.arange(60) % 3
    assert mmd2(X, Y, 0.2, counts) == pytest.approx(mmd2(np.repeat(X, counts, axis=0), Y, 0.2))


def test_sparse_equals_dense(samples):
    X, Y, _ = samples
    assert mmd2(sparse.csr_array(X), Y) == pytest.approx(mmd2(X, Y))


@pytest.mark.parametrize(("scale", "offset"), [(1e4, 0), (1, 100)])
def test_float32_far_from_the_origin(samples, scale, offset):
    X, Y = ((M * scale + offset).astype(np.float32) for M in samples[:2])
    assert mmd2(X, Y) == pytest.approx(mmd2(X.astype(float), Y.astype(float)), rel=1e-5)
    A, gamma = np.eye(5, 2), 0.3 / scale**2
    exact = mmd2_gradient(X.astype(float), Y.astype(float), A, gamma=gamma)[1]
    assert_allclose(mmd2_gradient(X, Y, A, gamma=gamma)[1], exact, atol=1e-5 * np.abs(exact).max())


def test_degenerate_samples_give_finite_values(samples):
    assert 0 < mmd2([[0], [0], [0], [0], [1]], [[0], [0]]) < 1
    X = samples[0].astype(np.float32)
    assert 0 <= mmd2(X, X + np.float32(1e-7)) < 1e-6


def test_memory_is_linear_in_the_rows():
    X = np.random.default_rng(0).normal(size=(20_000, 79)).astype(np.float32)
    tracemalloc.start()
    mmd2(X[:1400], X[1400:], 0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_gradient_matches_finite_differences(instruction_set, samples, container):
    X, Y, weights = samples
    A = np.random.default_rng(1).normal(size=(5, 3))
    value, gradient = mmd2_gradient(container(X), container(Y), A, gamma=0.1, weights=weights)
    assert value == pytest.approx(mmd2(X @ A, Y @ A, 0.1, weights))
    expected = finite_difference(lambda B: mmd2(X @ B, Y @ B, 0.1, weights), A)
    assert_allclose(gradient, expected, atol=1e-8)


def test_bad_input_names_the_cause(samples):
    X, Y, _ = samples
    with pytest.raises(ValueError, match="at least two rows"):
        mmd2(X[:1], Y, unbiased=True)
    with pytest.raises(ValueError, match="weights is negative at row 0"):
        mmd2(X, Y, weights=-np.ones(60))
    with pytest.raises(ValueError, match="same column names"):
        mmd2(pd.DataFrame(X, columns=list("abcde")), pd.DataFrame(Y, columns=list("abcdz")))
    with pytest.raises(ValueError, match="A has 4 rows"):
        mmd2_gradient(X, Y, np.eye(4), gamma=1)
