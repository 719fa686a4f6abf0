"""Dask arrays are accepted wherever NumPy arrays are, with the same results."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import shiftmatch as sm
from shiftmatch.datasets import make_shifted

TASK = make_shifted(60, 50, 4, random_state=0)
ARRAYS = TASK.X_source, TASK.y_source, TASK.X_target, TASK.y_target, np.linspace(0.5, 2, 60)


@pytest.fixture(autouse=True)
def without_a_cluster():
    with dask.config.set(scheduler="synchronous"):
        yield


def lazy(array):
    return da.from_array(array, chunks=25)


def of_unknown_length(array):
    return lazy(array)[lazy(np.ones(len(array), bool))]


def stacked(model, X, y, T, u, w):
    join = da.concatenate if dask.is_dask_collection(X) else np.concatenate
    rows, labels, domain = join([X, T]), join([y, u]), join([0 * y + 1, 0 * u - 1])
    return model.fit(rows, labels, sample_domain=domain), rows, labels, domain


def score_stacked(*arrays):
    model, rows, labels, domain = stacked(sm.KMM(), *arrays)
    return model.score(rows, labels, sample_domain=domain)


def scale_stacked(*arrays):
    model, rows, _, domain = stacked(sm.DomainScaler(), *arrays)
    return model.transform(rows, sample_domain=domain)


def adapting(name, **options):
    return lambda X, y, T, u, w: getattr(sm, name)(**options).fit(X, y, X_target=T).predict(T)


def with_target_labels(model):
    return lambda X, y, T, u, w: model.fit(X, y, w, X_target_labeled=T, y_target=u).predict(T)


USES = {
    "gaussian_sum": lambda X, y, T, u, w: sm.gaussian_sum(T, X, w, gamma=0.1),
    "mmd2": lambda X, y, T, u, w: sm.mmd2(X, T, weights=w),
    "mmd2_gradient": lambda X, y, T, u, w: sm.mmd2_gradient(X, T, X.T @ X, gamma=1e-5)[1],
    "mmd_test": lambda X, y, T, u, w: sm.mmd_test(X, T, 9, 0, weights=w).null_distribution,
    "match_weights": lambda X, y, T, u, w: sm.match_weights(X, T),
    "domain_distance": lambda X, y, T, u, w: sm.domain_distance(X, T, random_state=0),
    "domain_distance_matrix": lambda X, y, T, u, w: sm.domain_distance_matrix(
        [X, T], random_state=0
    ),
    "WeightedSVC": lambda X, y, T, u, w: sm.WeightedSVC().fit(X, y, w).decision_function(T),
    "WeightedLinearSVC": lambda X, y, T, u, w: sm.WeightedLinearSVC().fit(X, y, w).predict(T),
    "DMM": adapting("DMM", n_rounds=1, random_state=0),
    "KMM": adapting("KMM"),
    **{name: adapting(name, n_components=2, random_state=0) for name in ("TCA", "TJM", "LSSA")},
    "AlphaWeightedClassifier": with_target_labels(sm.AlphaWeightedClassifier(alpha=0.5)),
    "AlphaWeightedRegressor": with_target_labels(sm.AlphaWeightedRegressor(alpha=0.5)),
    "MultiSourceClassifier": with_target_labels(sm.MultiSourceClassifier(random_state=0)),
    "DomainScaler": scale_stacked,
    "explain": lambda X, y, T, u, w: sm.explain(sm.AdaptedRegressor(random_state=0).fit(X, w), T),
}


@pytest.mark.parametrize("convert", [lazy, of_unknown_length])
@pytest.mark.parametrize("name", USES)
def test_same_results(name, convert):
    assert_allclose(USES[name](*map(convert, ARRAYS)), USES[name](*ARRAYS), rtol=1e-9)


def test_score_of_a_mixed_batch():
    assert score_stacked(*map(lazy, ARRAYS)) == score_stacked(*ARRAYS)


def test_sparse_chunks():
    X = da.from_array(TASK.X_source, chunks=(25, -1)).map_blocks(sparse.csr_matrix)
    model = sm.WeightedSVC().fit(X, TASK.y_source)
    assert sparse.issparse(model.support_vectors_)
    assert_allclose(model.decision_function(X), model.decision_function(TASK.X_source), atol=1e-9)


def test_bad_values_get_the_usual_error():
    with pytest.raises(ValueError, match=r"Y is not usable.*NaN"):
        sm.mmd2(lazy(TASK.X_source), lazy(TASK.X_target) * np.nan)
