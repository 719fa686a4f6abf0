"""What is measured before the rounds: the shift and the class shares."""

import numpy as np
import pytest
from dmm_parts import both
from numpy.testing import assert_allclose

from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.diagnostics.class_shares import estimate_shares, with_target_labels
from shiftmatch.diagnostics.shift import measure_shift, neighbour_graph

CENTRES = 3 * np.eye(3, 8)


def draw(counts, seed):
    y = np.repeat(np.arange(3), counts)
    return CENTRES[y] + np.random.default_rng(seed).normal(size=(len(y), 8)), y


X, y = draw([300] * 3, 0)
SAME = draw([300] * 3, 1)[0]


def shift_of(X, y, target):
    return measure_shift(both(X, y, target))


def test_overlap_and_coverage_tell_a_part_of_the_source_from_another_place():
    same, part, apart = (shift_of(X, y, T) for T in (SAME, SAME[:300], SAME + 4))
    assert min(same.overlap, same.coverage, part.coverage) > 0.9
    assert part.overlap < 0.75
    assert max(apart.overlap, apart.coverage) < 0.02


def test_equal_rows_are_covered():
    rows = np.eye(3)[y]
    assert shift_of(rows, y, rows[::2]).coverage == 1


def test_purity_is_high_for_clusters_and_nothing_for_random_labels():
    shuffled = np.random.default_rng(0).permutation(y)
    assert shift_of(X, shuffled, SAME).purity < 0.05 < 0.8 < shift_of(X, y, SAME).purity


def test_the_graph_joins_neighbours_and_averages():
    graph = neighbour_graph(X)
    assert_allclose(graph.sum(axis=1), 1)
    assert ((graph != 0) != (graph != 0).T).nnz == 0
    assert np.mean((graph @ np.eye(3)[y]).argmax(axis=1) == y) > 0.9
    assert neighbour_graph(X[:1]).toarray() == 1


def test_a_pure_change_of_shares_is_believed():
    shares, belief = estimate_shares(Dataset.of(X, y), draw([600, 300, 100], 1)[0])
    assert_allclose(shares, [0.6, 0.3, 0.1], atol=0.04)
    assert belief > 0.85


def test_an_absent_class_keeps_a_share():
    shares, _ = estimate_shares(Dataset.of(X, y), draw([500, 500, 0], 1)[0])
    assert 0.03 < shares[2] < 0.08


@pytest.mark.parametrize("size", [0.5, 1, 2, 5])
def test_a_drift_towards_one_class_moves_the_shares_little(size):
    shares, _ = estimate_shares(Dataset.of(X, y), SAME + size * np.eye(8)[0])
    assert_allclose(shares, 1 / 3, atol=0.03)


@pytest.mark.parametrize("n", [1, 10, 20, 200])
def test_chance_is_not_believed(n):
    rng = np.random.default_rng(0)
    beliefs = [estimate_shares(Dataset.of(X, y), rng.permutation(SAME)[:n])[1] for _ in range(20)]
    assert np.mean(beliefs) < 0.05


def test_target_labels_update_the_shares():
    codes = np.r_[np.zeros(20, int), np.full(500, UNLABELLED)]
    target, even = Dataset.of(np.zeros((520, 1)), codes, 1.0 * (codes >= 0)), np.full((520, 2), 0.5)
    assert_allclose(with_target_labels(even[0], target, even, 0), [0.75, 0.25])
    assert with_target_labels(even[0], target, even, 1)[0] < 0.55  # nothing else has changed


def test_labels_that_were_chosen_by_their_looks_leave_the_shares():
    foreseen = np.repeat([[0.5, 0.5], [0.99, 0.01]], [40, 460], axis=0)
    codes, shares = np.r_[np.arange(40) % 2, np.full(460, UNLABELLED)], foreseen.mean(axis=0)
    target = Dataset.of(np.zeros((500, 1)), codes, 1.0 * (codes >= 0))
    assert_allclose(with_target_labels(shares, target, foreseen, 0), shares, atol=0.002)
