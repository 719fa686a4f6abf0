import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

from shiftmatch.datasets import SCANNER_CHANGE, load_scanned_digits, make_shifted


def accuracies(task):
    """On the target: of an SVM fitted on the source, and of one fitted on the target."""
    source_only = SVC().fit(task.X_source, task.y_source).score(task.X_target, task.y_target)
    return source_only, cross_val_score(SVC(), task.X_target, task.y_target, cv=3).mean()


def test_the_shift_hurts_a_problem_that_can_be_learnt():
    tasks = [make_shifted(400, 400, 64, n_classes=4, random_state=seed) for seed in range(3)]
    source_only, oracle = np.mean([accuracies(task) for task in tasks], axis=0)
    assert 0.4 < source_only < oracle - 0.05
    assert 0.75 < oracle < 0.98


@pytest.mark.parametrize("n_features", [1, 2, 20])
def test_without_shift_the_domains_agree(n_features):
    task = make_shifted(20_000, 20_000, n_features, shift=0, random_state=0)
    for label in (0, 1):
        source, target = (
            task.X_source[task.y_source == label],
            task.X_target[task.y_target == label],
        )
        assert_allclose(source.mean(axis=0), target.mean(axis=0), atol=0.1)
        assert_allclose(source.std(axis=0), target.std(axis=0), atol=0.1)


def test_the_seed_fixes_the_rows_in_either_precision():
    double, single = (make_shifted(30, 20, dtype=t, random_state=1) for t in ("float64", "float32"))
    assert single.X_target.dtype == np.float32
    assert_array_equal(double.X_target.astype(np.float32), single.X_target)
    assert not np.allclose(double.X_source, make_shifted(30, 20, random_state=2).X_source)


def test_memory_is_little_more_than_the_result():
    tracemalloc.start()
    task = make_shifted(200_000, 10, 64, dtype=np.float32, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.7 * task.X_source.nbytes


@pytest.mark.parametrize(
    "bad", [{"n_source": 0}, {"n_classes": 1}, {"shift": np.nan}, {"dtype": int}, {"n_target": 2.5}]
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        make_shifted(**bad)


def test_an_absurd_size_is_refused():
    with pytest.raises(ValueError, match="at most"):
        make_shifted(10**12)


def test_stacked_rows_hide_the_target_labels():
    task = make_shifted(6, 9, random_state=0)
    X, y, sample_domain = task.stacked()
    assert_array_equal(X[sample_domain < 0], task.X_target)
    assert_array_equal(y[sample_domain == 1], task.y_source)
    assert len(set(y[sample_domain < 0])) == 1


def test_the_scanner_hurts_and_is_stated():
    source_only, oracle = accuracies(load_scanned_digits())
    assert source_only < 0.85 < 0.93 < oracle
    assert SCANNER_CHANGE in " ".join(load_scanned_digits.__doc__.split())
