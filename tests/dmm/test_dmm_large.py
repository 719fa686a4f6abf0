"""Past the sample that the rounds use: landmarks, memory, and the time estimate."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from shiftmatch import DMM
from shiftmatch.datasets import make_shifted
from shiftmatch.dmm import budget


def fit(task, **settings):
    return DMM(random_state=0, **settings).fit(task.X_source, task.y_source, X_target=task.X_target)


def peak_mb(function):
    """NumPy's allocations; the core's cache is bounded by an argument of its own."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("n_classes", [2, 4])
def test_landmarks_are_within_a_point_of_the_exact_fit(n_classes):
    task = make_shifted(11_000, 11_000, 32, n_classes=n_classes, dtype="f4", random_state=0)
    exact, linear = fit(task), fit(task, n_landmarks=256)
    assert len(linear.svm_.support_) == len(linear.anchor_.support_) == 256
    scores = [model.score(task.X_target, task.y_target) for model in (exact, linear)]
    assert scores[1] > scores[0] - 0.01
    assert exact.weights_.sum() == pytest.approx(11_000)
    assert np.corrcoef(exact.weights_, linear.weights_)[0, 1] > 0.9


def test_a_rare_class_survives_the_sample():
    task = make_shifted(12_000, 4000, 10, n_classes=3, shift=0.2, dtype="f4", random_state=0)
    kept = (task.y_source < 2) | (np.cumsum(task.y_source == 2) <= 1)
    model = DMM(n_rounds=2, estimate_shares=False, random_state=0)
    with pytest.warns() as caught:
        model.fit(task.X_source[kept], task.y_source[kept], X_target=task.X_target + 5)
    assert all(warning.category is not RuntimeWarning for warning in caught)
    assert_allclose(model.target_shares_, np.bincount(task.y_source[kept]) / kept.sum(), rtol=1e-6)


def test_sparse_rows_are_never_made_dense():
    rng = np.random.default_rng(0)
    y = np.arange(8000) % 2
    columns = np.c_[rng.integers(20, 50_000, (8000, 15)), 10 * y + rng.integers(0, 10, 8000)]
    X = sparse.csr_matrix((np.ones(columns.size, "f4"), columns.ravel(), 16 * np.arange(8001)))
    model = DMM(n_rounds=2, random_state=0)
    assert peak_mb(lambda: model.fit(X[:4000], y[:4000], X_target=X[4000:])) < 200  # dense: 1,500
    assert model.score(X[4000:], y[4000:]) > 0.99


def test_a_memory_map_is_not_copied(tmp_path):
    task = make_shifted(60_000, 60_000, 400, dtype="f4", random_state=0)
    maps = []
    for name, X in (("source", task.X_source), ("target", task.X_target)):
        np.save(tmp_path / name, X)
        maps.append(np.load(tmp_path / f"{name}.npy", mmap_mode="r"))
    model = DMM(n_landmarks=64, n_rounds=2, random_state=0)
    peak = peak_mb(lambda: model.fit(maps[0], task.y_source, X_target=maps[1]).predict(maps[1]))
    assert peak < 0.7 * maps[0].nbytes / 2**20


@pytest.mark.parametrize("settings", [{}, {"n_landmarks": 300}, {"n_components": 40}], ids=str)
def test_a_budget_is_refused_with_an_estimate_that_then_holds(settings):
    task = make_shifted(6000, 6000, 50, n_classes=4, random_state=0)
    with pytest.raises(MemoryError, match=r"needs about \d+ MB.*memory_mb=\d+.*float32") as refusal:
        fit(task, memory_mb=10, **settings)
    needed = int(str(refusal.value).split("memory_mb=")[1].split()[0])
    assert peak_mb(lambda: fit(task, memory_mb=needed, n_rounds=2, **settings)) < needed


@pytest.mark.filterwarnings("error")
def test_a_long_exact_fit_says_so_before_its_rounds(monkeypatch):
    task = make_shifted(20_000, 20_000, 5, dtype="f4", random_state=0)
    monkeypatch.setattr(budget, "_seconds_per_pair", lambda X: 1e-6)  # a very slow machine
    with pytest.raises(UserWarning, match=r"40,000 rows will take roughly \d+ min.*n_landmarks"):
        fit(task)
