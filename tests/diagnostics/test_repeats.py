"""Which rows count as repeats of each other."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from shiftmatch import DMM
from shiftmatch.base.dataset import Dataset
from shiftmatch.diagnostics.repeats import with_repeats_grouped


def people(n, seed=0):
    """Independent rows of three categories and an age, with a risk that the categories foretell."""
    rng = np.random.default_rng(seed)
    codes, age = rng.integers(6, size=(n, 3)), rng.integers(18, 80, n)
    X = np.c_[np.eye(6)[codes].reshape(n, -1), (age - 49) / 18]
    return X, 2 * (codes[:, 0] + codes[:, 1] - 5) + rng.logistic(size=n)


def labels(risk, kind):
    return (risk > 0).astype(int) if kind == "classes" else risk


@pytest.mark.parametrize("kind", ["classes", "quantity"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_rows_that_only_share_their_categories_are_not_repeats(kind, form):
    X, risk = people(8000)
    assert with_repeats_grouped(Dataset.of(form(X), labels(risk, kind))).group is None


def test_such_rows_do_not_hide_a_shift():
    (X, risk), (new, _) = people(8000), people(1000, seed=1)
    new[:, -1] += 2
    found, told = (
        DMM(random_state=0).fit(X, risk > 0, X_target=new, groups=groups).coverage_
        for groups in (None, np.arange(8000))
    )
    assert found == pytest.approx(told, abs=0.05)


@pytest.mark.parametrize("kind", ["classes", "quantity"])
@pytest.mark.parametrize("n_people", [300, 3000])
def test_visits_in_such_a_table_are_repeats(kind, n_people):
    rng, who = np.random.default_rng(1), np.repeat(np.arange(n_people), 5)
    X, risk = people(n_people)
    visits = np.c_[X, rng.normal(size=(n_people, 3))][who] + rng.normal(0, 0.01, (len(who), 22))
    group = with_repeats_grouped(Dataset.of(visits, labels(risk, kind)[who])).group
    assert np.mean(np.ptp(group.reshape(-1, 5), axis=1) == 0) > 0.95


@pytest.mark.parametrize("n_wrong", [1, 5])
def test_visits_are_repeats_where_the_classes_lie_apart_and_a_few_labels_are_wrong(n_wrong):
    rng, who = np.random.default_rng(0), np.repeat(np.arange(100), 6)
    y = who % 2
    X = rng.normal(size=(100, 8))[who] + 5 * y[:, None] + rng.normal(0, 0.01, (600, 8))
    y[2 + 120 * np.arange(n_wrong)] = 1
    assert not np.ptp(with_repeats_grouped(Dataset.of(X, y)).group.reshape(-1, 6), axis=1).any()


def test_rounding_does_not_change_the_groups_of_whole_numbers():
    X = people(1500)[0]
    cell = (X[:, :18] @ np.kron([1, 6, 36], range(6))).astype(int)
    y = np.random.default_rng(1).integers(2, size=216)[cell]
    rounded = (X, X.round(6))
    first, second = (with_repeats_grouped(Dataset.of(rows, y)).group for rows in rounded)
    assert_array_equal(first[:, None] == first, second[:, None] == second)
