import numpy as np
import pytest
from dense_reference import gaussian
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from shiftmatch import gaussian_sum
from shiftmatch.kernels import engine
from shiftmatch.kernels.gaussian import gaussian_matrix, median_gamma

TOLERANCE = {np.float32: 2e-5, np.float64: 1e-12}
precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def assert_matches_dense(X, Y, V, gamma, dtype):
    K = gaussian(X, Y, gamma)
    sums = gaussian_sum(X, Y, V, gamma=gamma)
    assert sums.dtype == dtype
    assert np.all(np.abs(sums - K @ V) <= TOLERANCE[dtype] * (K @ np.abs(V)) + 1e-28)


@precisions
@pytest.mark.parametrize(
    ("n", "m", "d", "columns"),
    [
        (1, 1, 1, 1),
        (5, 97, 3, 2),
        (17, 96, 8, 7),
        (33, 5, 17, 8),
        (193, 95, 2, 13),
        (3, 3300, 5, 4),
    ],
)
def test_sizes_around_the_tile_borders(instruction_set, dtype, n, m, d, columns):
    rng = np.random.default_rng(0)
    X, Y, V = (rng.normal(size=s).astype(dtype) for s in [(n, d), (m, d), (m, columns)])
    assert_matches_dense(X, Y, V, 1 / d, dtype)
    assert_allclose(
        gaussian_matrix(X, Y, gamma=1 / d), gaussian(X, Y, 1 / d), atol=TOLERANCE[dtype]
    )


@precisions
@pytest.mark.parametrize("columns", [1, 2, 5, 17, 35])
def test_points_against_themselves(instruction_set, dtype, columns):
    rng = np.random.default_rng(1)
    X, V = rng.normal(size=(803, 4)).astype(dtype), rng.normal(size=(803, columns)).astype(dtype)
    assert_matches_dense(X, X, V, 0.3, dtype)


@precisions
@pytest.mark.parametrize("n_columns", [40, 2**33])
def test_sparse_rows(instruction_set, dtype, n_columns):
    X = sparse.random(801, 40, 0.2, "csr", dtype, random_state=0)
    V = np.random.default_rng(0).normal(size=(801, 3))
    wide = sparse.csr_array(
        (X.data, X.indices.astype(np.int64) * (n_columns // 40), X.indptr), shape=(801, n_columns)
    )
    expected = gaussian(X, X, 0.5) @ V
    assert_allclose(gaussian_sum(wide, wide, V, gamma=0.5), expected, atol=TOLERANCE[dtype] * 10)
    assert_allclose(gaussian_sum(wide[:7], wide, V, gamma=0.5), expected[:7], atol=1e-4)


@precisions
@pytest.mark.parametrize("gamma", [1e-300, 1e-12, 30.0, 1e8, 1e300])
def test_extreme_gamma_and_duplicate_points(instruction_set, dtype, gamma):
    X = np.repeat(np.random.default_rng(2).normal(size=(20, 3)), 3, axis=0).astype(dtype)
    assert_matches_dense(X, X.copy(), np.ones(60), gamma, dtype)


@pytest.mark.parametrize(
    ("scale", "offset", "gamma"), [(1e4, 0, 1e-9), (1e4, 0, 1.0), (1, 100, 0.1), (1e20, 0, 1e-41)]
)
def test_float32_far_from_the_origin(instruction_set, scale, offset, gamma):
    X = (np.random.default_rng(3).normal(size=(200, 8)) * scale + offset).astype(np.float32)
    assert_matches_dense(X, X[:150], np.ones(150), gamma, np.float32)


def test_one_huge_row_does_not_spoil_the_others(instruction_set):
    X = np.random.default_rng(4).normal(size=(50, 4)).astype(np.float32)
    Y = X.copy()
    Y[7] = 1e37
    assert_matches_dense(X, Y, np.ones(50), 0.2, np.float32)
    assert_matches_dense(Y, X, np.ones(50), 0.2, np.float32)


def test_strided_and_read_only_input(instruction_set):
    table = np.random.default_rng(5).normal(size=(80, 12))
    table.flags.writeable = False
    for X in (table[::-2, 2:6], table[:40, ::3], np.asfortranarray(table[:40, :4])):
        assert_matches_dense(X, table[:, :4], table[:, 5], 0.2, np.float64)


@given(seed=st.integers(0, 2**31), shift=st.floats(-1e3, 1e3), factor=st.floats(-5, 5))
def test_translation_invariance_and_linearity(seed, shift, factor):
    X, Y, U, V = np.random.default_rng(seed).normal(size=(4, 30, 3))
    combined = gaussian_sum(X + shift, Y + shift, U + factor * V, gamma=0.4)
    parts = gaussian_sum(X, Y, U, gamma=0.4) + factor * gaussian_sum(X, Y, V, gamma=0.4)
    assert_allclose(combined, parts, atol=1e-9)


def test_far_points_give_exactly_zero():
    assert_array_equal(gaussian_sum([[0.0]], [[100.0]], [1.0], gamma=1), [0.0])


def test_median_rule_ignores_coinciding_points():
    assert median_gamma([[0], [0], [0], [0], [2]]) == 0.25
    assert median_gamma([[3.3], [3.3]]) == 1


@pytest.mark.parametrize(
    ("X", "Y", "V", "gamma", "message"),
    [
        ([[np.nan]], [[0]], [1], 1, "X contains NaN"),
        ([[0]], [[np.inf]], [1], 1, "Y contains infinity"),
        ([[0]], [[0]], [np.nan], 1, "V contains NaN"),
        (np.empty((0, 1)), [[0]], [1], 1, "X is not usable.*0 sample"),
        ([[0]], [[0, 1]], [1], 1, "Y has 2 features"),
        ([[0]], [[0]], [1, 2], 1, "V has shape"),
        ([[0]], [[0]], [1], 0, "gamma must be"),
        (np.zeros((1, 1), "f4"), np.zeros((2, 1), "f4"), [3e38, 3e38], 1, "overflow"),
    ],
)
@pytest.mark.filterwarnings("ignore:overflow")
def test_bad_input_names_the_cause(X, Y, V, gamma, message):
    with pytest.raises(ValueError, match=message):
        gaussian_sum(X, Y, V, gamma=gamma)


def test_corrupt_sparse_matrix_is_refused():
    X = sparse.csr_matrix(np.eye(3))
    X.indices[1] = 99
    with pytest.raises(ValueError, match="X is a corrupt sparse matrix"):
        gaussian_sum(X, X, np.ones(3), gamma=1)


def test_misaligned_sparse_arrays_are_realigned_for_the_core():
    X = sparse.random(20, 9, 0.5, "csr", random_state=0)
    expected = gaussian_sum(X, X, np.ones(20), gamma=1)
    for name in ("data", "indices"):
        array = getattr(X, name)
        setattr(X, name, np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1))
    assert not X.data.flags.aligned
    assert all(part.flags.aligned for part in engine._as_points(X.dtype, X)[0][:3])
    np.testing.assert_array_equal(engine.kernel_sum(X, X, np.ones(20), 1.0), expected)
