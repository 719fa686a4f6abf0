"""Each baseline against a dense solution of its defining problem."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.spatial.distance import cdist, pdist
from sklearn.decomposition import PCA
from sklearn.metrics.pairwise import rbf_kernel

from shiftmatch import KMM, LSSA, TCA, TJM, WeightedSVC
from shiftmatch.datasets import make_shifted

GAMMA = 0.05


def problem(n_source, n_target, **options):
    task = make_shifted(n_source, n_target, 8, random_state=0, **options)
    e = np.repeat([1 / n_source, -1 / n_target], [n_source, n_target])
    return task, np.vstack([task.X_source, task.X_target]), e


def fit(model, task):
    return model.fit(task.X_source, task.y_source, X_target=task.X_target)


def kernel_of(name, X, Y):
    return X @ Y.T if name == "linear" else rbf_kernel(X, Y, gamma=GAMMA)


def transfer_components(K, e, penalties, r):
    centred = K - K.mean(axis=0)
    values, W = eigh(centred.T @ centred, np.outer(e @ K, e @ K) + np.diag(penalties))
    return (W[:, -r:] / np.sqrt(values[-r:]))[:, ::-1]


def assert_equal_up_to_sign(actual, expected, atol=1e-6):
    assert_allclose(actual * np.sign((actual * expected).sum(axis=0)), expected, atol=atol)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_source", [30, 260], ids=["lapack", "lanczos"])
def test_tca(kernel, n_source):
    task, rows, e = problem(n_source, 25)
    model = fit(TCA(n_components=4, kernel=kernel, gamma=GAMMA, penalty=0.1), task)
    K = kernel_of(kernel, rows, rows)
    W = transfer_components(K, e, np.full(len(K), 0.1), 4) * np.sqrt(len(K))
    new = rows[:20] + 0.5
    assert_equal_up_to_sign(model.transform(new), (kernel_of(kernel, new, rows) - K.mean(0)) @ W)
    assert_allclose(np.cov(model.transform(rows).T, bias=True), np.eye(4), atol=1e-7)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("n_source", [30, 220], ids=["lapack", "lanczos"])
def test_tjm(kernel, n_source):
    task, rows, e = problem(n_source, 25)
    model = fit(TJM(n_components=3, kernel=kernel, gamma=GAMMA, penalty=2), task)
    K, G = kernel_of(kernel, rows, rows), np.ones(len(rows))
    for _ in range(10):
        W = transfer_components(K, e / np.linalg.norm(e), 2 * G, 3)
        G[:n_source] = 0.5 / np.linalg.norm(W[:n_source], axis=1)
    assert_equal_up_to_sign(model.transform(rows), (K - K.mean(0)) @ W * np.sqrt(len(K)))


@pytest.mark.parametrize("kind", [TCA, TJM])
def test_unit_rows_only_scale_the_features(kind):
    task, rows, _ = problem(30, 25)
    models = (kind(n_components=30, unit_rows=flag) for flag in (False, True))
    plain, unit = (fit(model, task).transform(rows) for model in models)
    assert_allclose(unit, plain / np.linalg.norm(plain, axis=1, keepdims=True))


def test_tjms_objective_falls_with_each_round():
    task, rows, e = problem(30, 25)
    K, objectives = kernel_of("rbf", rows, rows), []
    for n_rounds in range(1, 6):
        model = fit(TJM(n_components=3, kernel="rbf", gamma=GAMMA, n_rounds=n_rounds), task)
        W = model.components_.T / np.sqrt(len(K))
        penalty = np.linalg.norm(W[:30], axis=1).sum() + np.sum(W[30:] ** 2)
        objectives.append(np.sum((e @ K @ W) ** 2) / (e @ e) + penalty)
    assert (np.diff(objectives) < 0).all()


def test_tcas_landmark_form_solves_its_problem_and_is_near_the_exact_one():
    task, rows, e = problem(300, 300)
    options = {"n_components": 3, "kernel": "rbf", "gamma": GAMMA, "random_state": 0}
    model = fit(TCA(n_landmarks=150, **options), task)
    K = kernel_of("rbf", rows, model.landmarks_)
    W = transfer_components(K, e, np.full(150, 150 / 600), 3)
    features = model.transform(rows)
    assert_equal_up_to_sign(features, (K - K.mean(0)) @ W * np.sqrt(600))
    exact = fit(TCA(n_landmarks=None, **options), task).transform(rows)
    assert np.linalg.svd(features.T @ exact / 600, compute_uv=False).min() > 0.9


@pytest.mark.parametrize(("n_source", "threshold"), [(30, 0.9), (300, 0.9), (30, 0.3)])
def test_lssa(n_source, threshold):
    task, rows, _ = problem(n_source, 40, shift=2)
    model = fit(LSSA(n_components=3, threshold=threshold), task)
    widths = np.quantile(pdist(rows), np.arange(1, 10) / 10, method="inverted_cdf")
    kernels = np.exp(-0.5 * (cdist(rows, rows) / widths[:, None, None]) ** 2)
    S, T = kernels[:, :n_source], kernels[:, n_source:]
    overlap = np.exp(-0.5 * (S.mean(1) - T.mean(1)) ** 2 / (S.var(1) + T.var(1)))
    chosen = (overlap > threshold).any(axis=0)
    assert threshold == 0.3 or not chosen.all()
    assert_array_equal(model.landmarks_, rows[chosen])

    source, target = (PCA(3, svd_solver="full").fit(K[4][:, chosen]) for K in (S, T))
    mapped_target = target.transform(T[4][:, chosen])
    mapped_source = source.transform(S[4][:, chosen]) @ source.components_ @ target.components_.T
    expected = np.vstack([mapped_source, mapped_target]) / np.sqrt(mapped_target.var(axis=0).sum())
    assert_equal_up_to_sign(model.transform(rows, sample_domain=task.stacked()[2]), expected)
    assert_equal_up_to_sign(model.transform(task.X_target), expected[n_source:])


@pytest.mark.parametrize("max_weight", [1000, 2])
@pytest.mark.parametrize("lowered", [None, "_FACTORISED_ROWS", "_STORED_ROWS"])
def test_kmm(max_weight, lowered, monkeypatch):
    if lowered:
        monkeypatch.setattr(f"shiftmatch.methods.kmm.{lowered}", 0)
    task, rows, e = problem(30, 25)
    model = fit(KMM(gamma=GAMMA, max_weight=max_weight, ridge=0), task)
    K = kernel_of("rbf", rows, rows)

    def objective(weights):
        s = np.concatenate([weights, 30 * e[30:]])
        return s @ K @ s, 2 * K[:30] @ s

    reference = minimize(
        objective,
        np.ones(30),
        jac=True,
        bounds=[(0, max_weight)] * 30,
        constraints={"type": "eq", "fun": lambda weights: weights.mean() - 1},
        options={"ftol": 1e-12, "maxiter": 1000},
    )
    if lowered:  # The iterative solver promises the objective, which barely fixes the weights.
        assert objective(model.weights_)[0] == pytest.approx(reference.fun, rel=1e-3)
    else:
        assert_allclose(model.weights_, reference.x, atol=1e-2)
    assert model.weights_.min() >= 0 and model.weights_.max() <= max_weight
    assert model.weights_.sum() == pytest.approx(30)
    svm = WeightedSVC().fit(task.X_source, task.y_source, model.weights_)
    assert_allclose(model.decision_function(rows), svm.decision_function(rows))
