import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from shiftmatch import DMM
from shiftmatch.datasets import make_shifted
from shiftmatch.selection import SourceKFold

TASK = make_shifted(150, 120, 20, n_classes=3, random_state=0)
Xs, ys, Xt = TASK.X_source, TASK.y_source, TASK.X_target


def fitted(X=Xs, y=ys, X_target=Xt, sample_weight=None, **settings):
    return DMM(random_state=0, **settings).fit(X, y, sample_weight, X_target=X_target)


def agreement(first, second):
    return np.mean(np.asarray(first) == np.asarray(second))


@pytest.mark.parametrize("settings", [{}, {"committee": False}, {"match": "marginal"}])
def test_scikit_learn_checks(settings):
    check_estimator(DMM(**settings), on_skip=None)


def test_the_outputs_agree_with_each_other_on_new_rows():
    model, new = fitted(X_target=Xt[:80]), Xt[80:]
    proba = model.predict_proba(new)
    assert_allclose(proba.sum(axis=1), 1)
    assert_array_equal(model.classes_[proba.argmax(axis=1)], model.predict(new))
    assert_array_equal(proba.argsort(), model.decision_function(new).argsort())
    assert_allclose(model.transform(new), (new - model.mean_) @ model.components_.T, atol=1e-12)
    identity = np.eye(len(model.components_))
    assert_allclose(model.components_ @ model.components_.T, identity, atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_proba(new), proba)


def test_row_order_and_the_way_of_naming_domains_do_not_matter():
    expected = fitted()
    X, y, ids = TASK.stacked()
    y = np.where(ids < 0, np.nan, y)
    for order in (np.random.default_rng(0).permutation(len(y)), np.argsort(y)):
        model = DMM(random_state=0).fit(X[order], y[order], sample_domain=ids[order])
        assert_allclose(model.predict_proba(Xt), expected.predict_proba(Xt), atol=1e-9)
        assert_allclose(model.weights_, expected.weights_[order[order < len(ys)]])


def test_the_input_is_not_modified():
    arrays = [array.copy() for array in (Xs, ys, Xt, np.ones(len(ys)))]
    for array in arrays:
        array.flags.writeable = False
    assert_array_equal(fitted(*arrays).predict(Xt), fitted().predict(Xt))


@pytest.mark.parametrize("convert", [sparse.csr_matrix, sparse.coo_array, pd.DataFrame])
def test_sparse_rows_and_frames_give_the_dense_answer(convert):
    model = fitted(convert(Xs), ys, convert(Xt))
    assert agreement(model.predict(convert(Xt)), fitted().predict(Xt)) >= 0.99


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e4, 0), (1e-4, 0), (1, 100)])
@pytest.mark.parametrize("n_features", [20, 300])
def test_float32_at_any_scale_gives_the_float64_answer(factor, offset, n_features):
    task = make_shifted(200, 200, n_features, random_state=1)
    source, target = ((factor * X + offset).astype("f4") for X in (task.X_source, task.X_target))
    model = fitted(source, task.y_source, target)
    assert model.transform(target).dtype == np.float32
    expected = fitted(task.X_source, task.y_source, task.X_target).predict(task.X_target)
    assert agreement(model.predict(target), expected) >= 0.98


@pytest.mark.parametrize("names", [[-1, 1], ["no", "yes"], [False, True]])
def test_predictions_are_in_the_callers_labels(names):
    codes, names = ys % 2, np.array(names)
    assert_array_equal(fitted(y=names[codes]).predict(Xt), names[fitted(y=codes).predict(Xt)])


def test_a_row_of_zero_weight_is_as_good_as_absent():
    weights = (np.arange(len(ys)) % 4 > 0) & (ys != 0)
    model, without = fitted(sample_weight=weights), fitted(Xs[weights], ys[weights])
    assert_array_equal(model.classes_, [0, 1, 2])
    assert_array_equal(model.predict(Xt), without.predict(Xt))
    assert_array_equal(model.predict_proba(Xt)[:, 0], 0)
    assert_allclose(model.weights_[weights], without.weights_)
    assert not model.weights_[~weights].any()


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
def test_a_stray_target_row_is_named_and_does_no_harm(convert):
    stray = np.insert(Xt, 7, np.r_[999_999, Xt[0, 1:]], axis=0)
    with pytest.warns(UserWarning) as caught:
        model = fitted(convert(Xs), ys, convert(stray))
    assert any("first number 7" in str(warning.message) for warning in caught)
    assert_array_equal(model.predict(Xt), fitted(convert(Xs), ys, convert(Xt)).predict(Xt))


def test_empty_columns_change_nothing_much():
    source, target = (sparse.hstack([sparse.csr_matrix((len(X), 20_000)), X]) for X in (Xs, Xt))
    model = fitted(source, ys, target)
    assert not model.components_[:, 100:20_000].any()
    assert model.score(target, TASK.y_target) > fitted().score(Xt, TASK.y_target) - 0.03


@pytest.mark.parametrize("n_features", [64, 80, 96, 200])
def test_nothing_jumps_at_a_number_of_columns(n_features):
    task = make_shifted(400, 400, n_features, random_state=1)
    faint = 1e-3 * np.random.default_rng(0).normal(size=(400, 1))

    def proba(column):
        source, target = (np.c_[X, column] for X in (task.X_source, task.X_target))
        return fitted(source, task.y_source, target).predict_proba(target)[:, 1]

    without = proba(faint[:, :0])
    assert_allclose(proba(0 * faint), without, atol=1e-3)
    assert np.abs(proba(faint) - without).mean() < 0.03


def test_the_weights_are_feasible():
    weights = fitted(match="marginal", max_weight=1.5, ridge=1e-3).weights_
    assert weights.min() >= 0
    assert weights.max() == pytest.approx(1.5)
    assert weights.sum() == pytest.approx(len(ys))


def test_without_a_target_it_is_an_svm_on_the_source():
    model = DMM().fit(Xs, ys)
    assert (model.trust_, model.history_, model.warnings_) == (0, [], {})
    assert_array_equal(model.predict(Xt), model.anchor_.predict(Xt))


def test_more_components_than_features_are_reduced():
    assert fitted(n_components=500).components_.shape == (20, 20)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("n_features", [1, 3, 200])
@pytest.mark.parametrize("match", ["joint", "marginal"])
@pytest.mark.parametrize(
    "case", ["one target row", "one row a class", "constant", "constant target", "same rows"]
)
def test_degenerate_input_gives_probabilities(case, match, n_features, instruction_set):
    X = np.random.default_rng(0).normal(size=(12, n_features))
    y = np.arange(12) % 3
    source, labels, target = {
        "one target row": (X, y, X[:1] + 1),
        "one row a class": (X[:3], y[:3], X),
        "constant": (np.ones_like(X), y, np.ones_like(X)),
        "constant target": (X, y, np.zeros_like(X)),
        "same rows": (X, y, X),
    }[case]
    with np.errstate(divide="raise", invalid="raise", over="raise"):
        proba = fitted(source, labels, target, match=match).predict_proba(X)
    assert_allclose(proba.sum(axis=1), 1)


@pytest.mark.parametrize(
    "settings",
    [
        {"match": "both"},
        {"reweight": "yes"},
        {"committee": 3},
        {"n_landmarks": 0},
        {"n_landmarks": 10**6},
        {"n_components": 2.5},
        {"C": 0},
        {"mmd_weight": -1},
        {"n_rounds": 0},
        {"n_rounds": 10**9},
        {"max_weight": 0.9995},
        {"ridge": "none"},
        {"gamma": np.nan},
        {"unit_rows": 2},
        {"batch_size": 0},
        {"trust": 1.5},
        {"alpha": 2},
        {"memory_mb": 0},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        fitted(**settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X_target": np.where(Xt > 2, np.nan, Xt)}, "X_target.*NaN"),
        ({"X_target": Xt[:0]}, "X_target.*0 sample"),
        ({"X_target": Xt[:, :5]}, "X_target has 5 features"),
        ({"X": Xs * 1e200, "X_target": Xt * 1e200}, "X is so large"),
        ({"X_target": Xt * 1e200}, "X_target is so large"),
        ({"y": np.zeros(len(ys))}, "one class"),
        ({"sample_weight": np.zeros(len(ys))}, "zero"),
        ({"X": pd.DataFrame(Xs).add_prefix("a"), "X_target": pd.DataFrame(Xt)}, "column names"),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_bad_data_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        fitted(**arguments)


@pytest.mark.parametrize("routing", [False, True])
def test_pipelines_and_searches(routing):
    X, y, ids = TASK.stacked()
    pipeline = make_pipeline(StandardScaler(), DMM(n_rounds=2, random_state=0))
    search = GridSearchCV(pipeline, {"dmm__C": [0.5, 2]}, cv=SourceKFold(ids, n_splits=2))
    with config_context(enable_metadata_routing=routing):
        search.fit(X, y, **{"sample_domain" if routing else "dmm__sample_domain": ids})
    assert len(search.best_estimator_[-1].history_) == 3
    assert np.mean(search.predict(Xt) == TASK.y_target) > 0.8


def test_a_skipped_scaler_is_noticed():
    with pytest.warns(UserWarning) as caught:
        fitted(X_target=100 * Xt)
    assert any("scaler" in str(warning.message) for warning in caught)


def test_progress_is_shown_only_on_request(capsys):
    fitted(n_rounds=3)
    assert capsys.readouterr() == ("", "")
    fitted(n_rounds=3, verbose=True)
    assert "3/3" in capsys.readouterr().err
