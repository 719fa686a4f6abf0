import numpy as np
import pytest
from dmm_parts import both
from numpy.testing import assert_allclose
from scipy import linalg, sparse

from shiftmatch.base.basis import principal_span
from shiftmatch.base.transforms import principal_views, softened

RANDOM = np.random.default_rng(0)
SOURCE, TARGET = (RANDOM.normal(size=(n, 12)) * np.geomspace(8, 0.1, 12) for n in (300, 200))


def views_of(source, target, count=12):
    sample = both(source, np.arange(source.shape[0]) % 2, target)
    views = principal_views(sample, count, np.random.default_rng(0), aligned=True)
    return [view.projection for view in views], [view.sample.X for view in views]


def test_the_rows_as_given_keep_their_distances_and_the_targets_directions_come_first():
    (view, _), (points, _) = views_of(SOURCE, TARGET + 1)
    centred = np.vstack([SOURCE, TARGET + 1]) - np.vstack([SOURCE, TARGET + 1]).mean(axis=0)
    assert_allclose(points @ points.T, centred @ centred.T, atol=1e-9)
    assert np.all(np.diff(points[300:].var(axis=0)) < 0)
    mean, components = view.mean_and_components(12)
    assert_allclose((TARGET + 1 - mean) @ components.T, points[300:], atol=1e-12)


def test_the_aligned_view_removes_an_offset_and_most_of_a_change_of_units():
    measured = SOURCE * RANDOM.uniform(0.7, 1.4, 12) + 50
    (_, view), (_, points) = views_of(SOURCE, measured)
    assert np.linalg.norm(points[:300] - points[300:]) < 0.05 * np.linalg.norm(points[:300])
    mapped = view.map_rows(np.vstack([SOURCE, measured]), np.repeat([1, -1], 300))
    assert_allclose(mapped, points, atol=1e-10)


def test_a_column_that_is_constant_in_one_domain_is_not_blown_up():
    target = np.c_[TARGET[:, :-1], 1e-9 * TARGET[:, -1]]
    assert views_of(SOURCE, target)[0][1].affine.scales.max() < 3.2


@pytest.mark.parametrize("count", [4, 12])
def test_sparse_rows_and_constant_columns_change_nothing(count):
    expected = views_of(SOURCE, TARGET + 1, count)[1]
    padded = [np.c_[np.zeros((len(X), 500)), X] for X in (SOURCE, TARGET + 1)]
    for rows in (padded, map(sparse.csr_matrix, padded)):
        views, points = views_of(*rows, count)
        assert views[0].directions.shape == (12, count)
        assert_allclose(np.abs(points), np.abs(expected), atol=1e-6)


def test_the_span_is_that_of_the_principal_directions():
    rows = np.vstack([SOURCE, TARGET])
    origins = np.tile(rows.mean(axis=0), (2, 1))
    span = principal_span([SOURCE, TARGET], origins, 6, np.random.default_rng(0))
    assert_allclose(span.T @ span, np.eye(6), atol=1e-12)
    leading = linalg.svd(rows - origins[0])[2][:3].T
    assert linalg.subspace_angles(span, leading).max() < 0.02


def test_softening_keeps_the_order_of_lengths():
    rows = np.array([[0, 0], [0.3, 0.4], [3, 4]])
    assert softened(rows, None) is rows
    assert_allclose(np.linalg.norm(softened(rows, 0.0), axis=1), [0, 1, 1])
    assert_allclose(np.linalg.norm(softened(rows, 0.75), axis=1), [0, 0.5, 5 / 25.75**0.5])
