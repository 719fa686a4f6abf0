import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

from shiftmatch import DMM
from shiftmatch.datasets import make_shifted

TASK = make_shifted(500, 500, 20, random_state=0)


def accuracy(X=TASK.X_source, y=TASK.y_source, T=TASK.X_target):
    return DMM(random_state=0).fit(X, y, X_target=T).score(TASK.X_target, TASK.y_target)


@pytest.mark.parametrize("storage", [np.float32, sparse.csr_matrix])
@pytest.mark.parametrize("count", [1, 60])
def test_wild_source_rows_are_left_out(count, storage):
    X = TASK.X_source.copy()
    X[5 : 5 + count, 3] = -9999
    with pytest.warns(UserWarning, match=f"{count} of the labelled rows, first number 5"):
        assert accuracy(storage(X)) > accuracy() - 0.03


def test_a_small_remote_class_is_not_wild():
    X, y = TASK.X_source.copy(), TASK.y_source.copy()
    X[:10], y[:10] = X[:10] + 1000, 99
    with warnings.catch_warnings(action="error"):
        assert (DMM(random_state=0).fit(X, y).predict(X[:10]) == 99).all()


def test_wide_rows_without_a_shift_overlap():
    y = np.arange(400) % 2
    X = np.random.default_rng(0).normal(size=(400, 5000)) + 0.06 * y[:, None]
    assert DMM(random_state=0).fit(X[:200], y[:200], X_target=X[200:]).overlap_ > 0.5


def test_a_small_target_does_no_harm():
    X, y = load_breast_cancer(return_X_y=True)
    order = np.random.default_rng(1).permutation(len(y))
    X, y = scale(X)[order], y[order]

    def score(T):
        return DMM(random_state=0).fit(X[:300], y[:300], X_target=T).score(X[300:], y[300:])

    assert min(score(X[start : start + 20]) for start in range(300, 460, 20)) > score(None) - 0.03
