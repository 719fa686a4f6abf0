import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.neighbors import NearestNeighbors

from shiftmatch.kernels.engine import nearest_neighbours


def exact(X, count):
    return NearestNeighbors(n_neighbors=count).fit(X).kneighbors(return_distance=False)


@pytest.mark.parametrize("n", [6, 97, 500])
def test_exact_search(instruction_set, n):
    X = np.random.default_rng(0).normal(size=(n, 7)) + 50
    assert_array_equal(nearest_neighbours(X, 5), exact(X, 5))


def test_random_trees_find_nearly_all_neighbours():
    X = np.random.default_rng(0).normal(size=(9000, 6)).astype(np.float32)
    found, wanted = nearest_neighbours(X, 5, trees=4), exact(X, 5)
    assert (found[:, :, None] == wanted[:, None, :]).any(axis=1).mean() > 0.98


def test_identical_points_have_distinct_neighbours():
    found = nearest_neighbours(np.zeros((3000, 2)), 3, trees=2)
    assert found.min() >= 0
    assert all(len({i, *row}) == 4 for i, row in enumerate(found))
