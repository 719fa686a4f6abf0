"""Past the sample that the rounds use: cells, landmarks, memory, and the time estimate."""

import subprocess
import sys
import tracemalloc
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.preprocessing import scale

from shiftmatch import DMM, WeightedSVC
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.validation import record_columns
from shiftmatch.datasets import Task, make_shifted
from shiftmatch.dmm import memory
from shiftmatch.dmm.estimator import fit_dmm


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


def hard_task(n):
    X, y = make_classification(
        50_000, 48, n_informative=12, n_clusters_per_class=4, flip_y=0.05, random_state=0
    )
    X = np.float32(scale(X))
    return Task("hard", X[:n], y[:n], X[40_000:] + 0.1, y[40_000:])


def accuracy(model, task):
    return model.score(task.X_target, task.y_target)


def test_more_rows_give_a_better_model_that_beats_the_exact_svm():
    tasks = [hard_task(n) for n in (5000, 15_000, 40_000)]
    models = list(map(fit, tasks))
    few, more, most = map(accuracy, models, tasks)
    assert few < more < most
    exact = WeightedSVC().fit(tasks[1].X_source, tasks[1].y_source)
    assert more > accuracy(exact, tasks[1]) + 0.01
    assert [model.anchor_.n_cells_ > 1 for model in models] == [False, True, True]
    assert max(models[2].members_, key=lambda each: each["weight"])["kind"] == "focused anchor"
    assert models[2].weights_.sum() == pytest.approx(40_000)


def test_a_brief_trial_gives_all_rows_only_to_the_focused_anchor():
    task = hard_task(13_000)
    model = DMM(n_rounds=2, random_state=0)
    record_columns(model, task.X_source)
    model.classes_ = np.arange(2)
    fit_dmm(model, Dataset.of(task.X_source, task.y_source), Dataset.of(task.X_target), brief=True)
    errors = {member["kind"]: member["held_out_brier"] for member in model.members_}
    assert 1000 < len(model.anchor_.support_) <= 3002
    assert errors["focused anchor"] < 0.8 * errors["gaussian anchor"]


def test_many_rows_do_not_hand_the_vote_to_a_cue_that_has_faded():
    task = make_shifted(14_000, 14_000, 64, dtype="f4", random_state=0)
    model = fit(task)
    assert accuracy(model, task) > accuracy(model.anchor_, task) + 0.04


def test_every_labelled_target_row_is_learnt_from(small_cells):
    task = hard_task(2600)
    remote = task.X_target[:30] * 3
    labels = np.arange(30) % 2  # which nothing but those rows can teach
    model = DMM(alpha=0.3, n_rounds=2, random_state=0).fit(
        task.X_source,
        task.y_source,
        X_target=task.X_target,
        X_target_labeled=remote,
        y_target=labels,
    )
    assert np.all(model.anchor_.predict(remote) == labels)


@pytest.mark.parametrize("trust", [0, 0.5, 1])
def test_a_given_trust_holds_on_many_rows(trust, small_cells):
    model = fit(hard_task(2600), trust=trust, n_rounds=1)
    assert model.trust_ == trust
    assert model.svm_.n_features_in_ == len(model.components_)


@pytest.mark.parametrize(("trust", "takes_cells"), [(0.08, False), (0.9, True)])
def test_a_machine_learns_from_all_rows_only_for_enough_of_the_vote(
    trust, takes_cells, small_cells
):
    model = fit(hard_task(2600), trust=trust, n_rounds=1)
    assert model.members_[0]["weight"] > 0
    assert (model.svm_.n_cells_ > 1) == takes_cells


@pytest.mark.parametrize("settings", [{"committee": False}, {"match": "marginal"}], ids=str)
def test_one_machine_takes_cells_too(settings, small_cells):
    task = make_shifted(1300, 400, 10, dtype="f4", random_state=0)
    model = fit(task, n_rounds=2, **settings)
    assert model.svm_.n_cells_ > 1
    assert accuracy(model, task) > 0.8


@pytest.mark.parametrize("n_classes", [2, pytest.param(4, marks=pytest.mark.full_size)])
def test_landmarks_are_within_a_point_of_the_exact_fit(n_classes):
    task = make_shifted(11_000, 11_000, 32, n_classes=n_classes, dtype="f4", random_state=0)
    exact, linear = fit(task), fit(task, n_landmarks=256)
    assert len(linear.svm_.support_) == len(linear.anchor_.support_) == 256
    scores = [model.score(task.X_target, task.y_target) for model in (exact, linear)]
    assert scores[1] > scores[0] - 0.01
    assert exact.weights_.sum() == pytest.approx(11_000)
    assert np.corrcoef(exact.weights_, linear.weights_)[0, 1] > 0.9


def test_a_rare_class_survives_the_sample(small_cells):
    task = make_shifted(1200, 400, 10, n_classes=3, shift=0.2, dtype="f4", random_state=0)
    kept = (task.y_source < 2) | (np.cumsum(task.y_source == 2) <= 1)
    model = DMM(n_rounds=2, estimate_shares=False, random_state=0)
    with warnings.catch_warnings(record=True, action="always") as caught:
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


@pytest.mark.full_size
def test_a_memory_map_is_not_copied(tmp_path, small_cells):
    task = make_shifted(20_000, 20_000, 800, dtype="f4", random_state=0)
    maps = []
    for name, X in (("source", task.X_source), ("target", task.X_target)):
        np.save(tmp_path / name, X)
        maps.append(np.load(tmp_path / f"{name}.npy", mmap_mode="r"))

    def peak(n, **settings):
        model, (X, T) = DMM(n_rounds=2, random_state=0, **settings), (M[:n] for M in maps)
        return peak_mb(lambda: model.fit(X, task.y_source[:n], X_target=T).predict(T))

    size = maps[0].nbytes / 2**20
    assert peak(20_000, n_landmarks=64) < 0.7 * size
    # The cells in hand take a fixed amount, so a copy would show in the growth.
    assert peak(20_000) - peak(10_000) < 0.7 * size / 2


@pytest.mark.parametrize("settings", [{}, {"n_landmarks": 300}, {"n_components": 40}], ids=str)
def test_a_budget_is_refused_with_an_estimate_that_then_holds(settings):
    task = make_shifted(6000, 6000, 50, n_classes=4, random_state=0)
    with pytest.raises(MemoryError, match=r"needs about \d+ MB.*memory_mb=\d+.*float32") as refusal:
        fit(task, memory_mb=10, **settings)
    needed = int(str(refusal.value).split("memory_mb=")[1].split()[0])
    assert peak_mb(lambda: fit(task, memory_mb=needed, n_rounds=2, **settings)) < needed


WITHIN_BUDGET = """
import re
import numpy as np
from shiftmatch import DMM

def megabytes(name):
    return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024

X = np.random.default_rng(0).standard_normal((40_000, 24), np.float32)
y = X[:20_000, :3].argmax(axis=1)
y[::5] = 0
def fit(rows, **settings):
    DMM(n_rounds=2, random_state=0, **settings).fit(X[:rows], y[:rows], X_target=X[-rows:])

fit(200)  # loads the libraries
try:
    fit(20_000, memory_mb=1)
except MemoryError as refusal:
    budget = int(re.search(r"memory_mb=(\\d+)", str(refusal))[1]) + 20
before = megabytes("VmRSS")
fit(20_000, memory_mb=budget)
print(megabytes("VmHWM") - before, budget)
fit(20_000)
print(megabytes("VmHWM") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.full_size
def test_the_whole_process_keeps_a_budget_that_it_would_otherwise_pass(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "2")
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # other tests have the other cores
    printed = subprocess.check_output([sys.executable, "-c", WITHIN_BUDGET])
    used, allowed, unlimited = map(float, printed.split())
    assert used < allowed < unlimited


@pytest.mark.filterwarnings("error")
def test_a_long_exact_fit_says_so_before_its_rounds(monkeypatch):
    task = make_shifted(20_000, 20_000, 5, dtype="f4", random_state=0)
    monkeypatch.setattr(memory, "_seconds_per_pair", lambda X: 1e-6)  # a very slow machine
    with pytest.raises(UserWarning, match=r"40,000 rows will take roughly \d+ min.*batch_size"):
        fit(task, batch_size=None)


def test_kernels_stay_on_the_sample_where_only_many_rows_teach_the_rare_words(small_cells):
    rng, y = np.random.default_rng(0), np.arange(8000) % 2
    words = 2 * rng.integers(500, size=(8000, 3)) + y[:, None]
    X = sparse.csr_matrix((np.ones(words.size), words.ravel(), 3 * np.arange(8001)))
    model = DMM(random_state=0).fit(X[:6000], y[:6000], X_target=X[6000:])
    assert model.anchor_.shape_fit_[0] == model.batch_size
    assert "focused anchor" not in [member["kind"] for member in model.members_]
    assert model.score(X[6000:], y[6000:]) > 0.98
