import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

import shiftmatch
from shiftmatch import KMM, LSSA, TCA, TJM, WeightedSVC
from shiftmatch.datasets import load_task, make_shifted

TASK = make_shifted(60, 50, 6, n_classes=3, random_state=0)
Xs, ys, Xt = TASK.X_source, TASK.y_source, TASK.X_target
SVM = WeightedSVC(tol=1e-8)
SUBSPACES = [
    TCA(SVM, n_components=4),
    TCA(SVM, n_components=4, kernel="rbf", gamma=0.1),
    TJM(SVM, n_components=4),
    LSSA(SVM, n_components=4),
]


@pytest.fixture(params=[KMM(SVM), *SUBSPACES], ids=["KMM", "TCA", "TCA-rbf", "TJM", "LSSA"])
def model(request):
    return clone(request.param)


def scores(model, X=Xs, y=ys, X_target=Xt, **options):
    return model.fit(X, y, X_target=X_target, **options).decision_function(X_target)


@pytest.mark.parametrize("kind", [KMM, TCA, TJM, LSSA])
def test_scikit_learn_checks(kind):
    check_estimator(kind(), on_skip=None)


def test_row_order_and_the_way_of_naming_domains_do_not_matter(model):
    expected = scores(model)
    X, y, ids = TASK.stacked()
    y = np.where(ids < 0, np.nan, y)
    for order in (np.random.default_rng(0).permutation(len(y)), np.argsort(y)):
        model.fit(X[order], y[order], sample_domain=ids[order])
        assert_allclose(model.decision_function(Xt), expected, atol=1e-3)


def test_sparse_rows_and_frames_give_the_dense_answer(model):
    expected = scores(model)
    for convert in (sparse.csr_matrix, sparse.coo_array, pd.DataFrame):
        assert_allclose(scores(model, convert(Xs), ys, convert(Xt)), expected, atol=1e-3)
    mixed = model.decision_function(sparse.csr_matrix(Xt, dtype=np.float32))
    assert_allclose(mixed, expected, atol=1e-3)


@pytest.mark.parametrize("kind", [KMM, TCA, TJM, LSSA])
@pytest.mark.parametrize(("factor", "offset"), [(1e4, 0), (1, 100)])
def test_float32_gives_the_float64_answer(kind, factor, offset):
    source, target = ((factor * X + offset).astype(np.float32) for X in (Xs, Xt))
    model = kind(SVM) if kind is KMM else kind(SVM, n_components=4)
    expected = scores(model, source.astype(float), ys, target.astype(float))
    assert_allclose(scores(model, source, ys, target), expected, atol=5e-3)


@pytest.mark.parametrize("names", [[-1, 1], ["no", "yes"], [False, True]])
def test_predictions_are_in_the_callers_labels(model, names):
    codes, names = ys % 2, np.array(names)
    expected = model.fit(Xs, codes, X_target=Xt).predict(Xt)
    assert_array_equal(model.fit(Xs, names[codes], X_target=Xt).predict(Xt), names[expected])


@pytest.mark.parametrize("model", [KMM(SVM, gamma=0.1), *SUBSPACES])
def test_integer_weights_equal_repetition(model):
    counts = np.arange(60) % 3
    repeated = scores(model, Xs.repeat(counts, axis=0), ys.repeat(counts))
    assert_allclose(scores(model, sample_weight=counts), repeated, atol=1e-4)


def test_a_class_without_weight_is_never_predicted(model):
    model.fit(Xs, ys, ys > 0, X_target=Xt)
    assert set(model.predict(Xs)) == {1, 2}
    if isinstance(model, KMM):
        assert not model.weights_[ys == 0].any() and model.weights_.sum() == pytest.approx(40)


def test_model_files_round_trip(model, tmp_path):
    expected = scores(model)
    shiftmatch.save(model, tmp_path / "model")
    assert_array_equal(shiftmatch.load(tmp_path / "model").decision_function(Xt), expected)


class Unweighted(KNeighborsClassifier):
    def fit(self, X, y):
        self.mean_ = y.mean()
        return super().fit(X, y)


def test_any_classifier_can_be_wrapped(model):
    model.set_params(estimator=LogisticRegression()).fit(Xs, ys, X_target=Xt)
    assert_allclose(model.predict_proba(Xt).sum(axis=1), 1)
    # It takes no weights, so the rows are repeated.
    model.set_params(estimator=Unweighted()).fit(Xs, ys, 1 + 2 * ys, X_target=Xt)
    weights = model.weights_ if isinstance(model, KMM) else 1 + 2 * ys
    assert model.estimator_.mean_ == pytest.approx(np.average(ys, weights=weights), abs=0.05)


@pytest.mark.parametrize("kind", [TCA, TJM])
def test_components_are_reduced_to_the_rank(kind):
    task = make_shifted(200, 200, 3, random_state=0)
    model = kind().fit(task.X_source, task.y_source, X_target=task.X_target)
    assert model.transform(task.X_target).shape == (200, 3)


def test_a_median_distance_of_zero_is_handled():
    X, y = np.array([[0.0], [0], [0], [0], [1]]), [0, 0, 0, 0, 1]
    for model in (KMM(), TCA(kernel="rbf"), TJM(kernel="rbf"), LSSA()):
        assert np.isfinite(scores(model, X, y, X)).all()


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (KMM(max_weight=0.9995), {}, "max_weight"),
        (KMM("svm"), {}, "estimator must be a classifier"),
        (TCA(kernel="poly"), {}, "kernel"),
        (TCA(n_components=0), {}, "n_components"),
        (TCA(), {"X": np.ones((60, 6)), "X_target": np.ones((5, 6))}, "do not vary"),
        (TCA(), {"X": 1e100 * Xs, "X_target": 1e100 * Xt}, "overflows"),
        (TCA(n_landmarks=None), {"X_target": np.tile(Xt, (200, 1))}, "at most 10,000"),
        (TJM(penalty=0), {}, "penalty"),
        (TJM(n_rounds=0), {}, "n_rounds"),
        (TJM(), {"y": np.ones(60)}, "one class"),
        (LSSA(threshold=0.9), {"X_target": Xt + 8}, "too far apart"),
        (LSSA(), {"X_target": Xt[:, :2]}, "X_target has 2 features"),
    ],
)
def test_bad_input_is_named(model, change, message):
    with pytest.raises(ValueError, match=message):
        scores(model, **change)


@pytest.mark.parametrize(
    ("kind", "options"), [(TCA, {"kernel": "rbf"}), (TJM, {"kernel": "linear"}), (LSSA, {})]
)
def test_50000_rows_take_memory_linear_in_the_rows(kind, options):
    task = make_shifted(25_000, 25_000, 16, random_state=0)
    model = kind(LogisticRegression(), n_components=8, n_landmarks=100, random_state=0, **options)
    tracemalloc.start()
    model.fit(task.X_source, task.y_source, X_target=task.X_target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert model.score(task.X_target, task.y_target) > 0.75


@pytest.mark.parametrize("kind", [TCA, TJM, LSSA])
def test_features_beat_the_source_only_svm_on_real_images(data_home, kind):
    task = load_task("surf", "dslr->webcam", data_home=data_home)
    svm = WeightedSVC().fit(task.X_source, task.y_source)
    model = kind().fit(task.X_source, task.y_source, X_target=task.X_target)
    assert model.score(task.X_target, task.y_target) > svm.score(task.X_target, task.y_target)
