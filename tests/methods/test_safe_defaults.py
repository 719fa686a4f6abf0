"""The single methods correct what has changed, and nothing that is only sampling error."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

import shiftmatch
from shiftmatch import CORAL, ImportanceWeighted, LabelShift, OptimalTransport, SubspaceAlignment
from shiftmatch.methods import evidence
from shiftmatch.methods.evidence import Samples

MOVERS = [CORAL(), SubspaceAlignment(), OptimalTransport(), OptimalTransport(method="entropic")]
WEIGHTINGS = [ImportanceWeighted(), ImportanceWeighted(method="rulsif")]
LABEL_SHIFTS = [LabelShift(), LabelShift(method="bbse")]
SUBSPACES = [shiftmatch.TCA(), shiftmatch.TJM(), shiftmatch.LSSA()]
EVERY = MOVERS + WEIGHTINGS + LABEL_SHIFTS + SUBSPACES + [shiftmatch.KMM()]
SCALED = make_pipeline(StandardScaler(), LogisticRegression())


def blobs(n, seed, width=4, shares=(0.5, 0.5)):
    rng = np.random.default_rng(seed)
    y = rng.choice(len(shares), n, p=shares)
    return rng.normal(size=(n, width)) + 2 * np.eye(width)[y % width], y


def awkward(X):
    """Far apart in units and offsets, with a constant, a 0/1, a rare and a repeated column."""
    more = np.c_[np.full(len(X), 0.1), X[:, 2] > 0, X[:, 3] > 2, X[:, 0]]
    return np.c_[X * [1e-4, 1, 1e5, 10] + [0, 1e4, 0, -50], more]


def correlated(X):
    """Ten of the columns without a bearing on the class come to share a factor."""
    return X + 2 * X[:, [-1]] * (np.arange(X.shape[1]) >= X.shape[1] - 10)


def around(model, estimator):
    return clone(model).set_params(estimator=estimator)


@pytest.mark.parametrize(
    ("n_source", "n_target", "options", "change"),
    [
        *((120, n, {}, np.asarray) for n in (1, 2, 5, 20)),
        (8, 100, {}, np.asarray),
        (40, 40, {"width": 300}, np.asarray),
        (120, 120, {}, awkward),
        (120, 10, {}, lambda X: np.float32(awkward(X))),
        (120, 120, {"width": 12, "shares": [0.45, *[0.05] * 11]}, np.asarray),
    ],
)
def test_without_a_shift_none_is_two_points_under_its_estimator(
    n_source, n_target, options, change
):
    (X, y), (T, truth) = blobs(n_source, 0, **options), blobs(120, 1, **options)
    X, T, tree = change(X), change(T), DecisionTreeClassifier(random_state=0)
    alone = clone(tree).fit(X, y).score(T, truth)
    for model in EVERY:
        fitted = around(model, tree).fit(X, y, X_target=T[:n_target])
        assert fitted.score(T, truth) >= alone - 0.02, model


@pytest.mark.parametrize("model", MOVERS + SUBSPACES, ids=repr)
def test_without_a_shift_no_bit_of_a_row_changes(model):
    (X, y), (T, _) = blobs(100, 0), blobs(100, 1)
    rows = around(model, SCALED).fit_transform(awkward(X), y, X_target=awkward(T))
    assert_array_equal(rows, awkward(X))


@pytest.mark.parametrize("sizes", [(100, 2), (40, 40)])
def test_chance_is_rarely_believed_even_with_heavy_tails(sizes):
    rng, beliefs = np.random.default_rng(0), []
    for _ in range(40):
        source, target = (
            (np.c_[rng.lognormal(0, 2, (n, 5)), rng.random((n, 5)) < 0.05], None) for n in sizes
        )
        samples = Samples.of(source, target)
        beliefs += [
            evidence.belief_in_any_change(samples),
            evidence.belief_in_correlations(samples),
        ]
    assert np.count_nonzero(beliefs) <= 1


def test_copies_of_a_row_and_large_weights_are_no_further_evidence():
    (X, _), (T, _) = blobs(60, 0, 50), blobs(60, 1, 50)
    samples = Samples.of((X, np.full(60, 1000.0)), (T.repeat(10, axis=0), None))
    assert evidence.belief_in_any_change(samples) == 0


@pytest.mark.parametrize("model", MOVERS, ids=repr)
@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.filterwarnings("ignore:X_target is on a very different scale")
@pytest.mark.parametrize(("width", "change"), [(4, awkward), (200, np.asarray)])
def test_a_changed_instrument_is_undone(model, frozen, width, change):
    (X, y), (T, truth) = blobs(150, 0, width), blobs(150, 1, width)
    X, T = change(X), change(T)
    plain = clone(SCALED).fit(X, y)
    moved = 3 * T + 10 * X.std(axis=0) * (-1) ** np.arange(X.shape[1])
    model = around(model, FrozenEstimator(plain) if frozen else SCALED).fit(X, y, X_target=moved)
    assert plain.score(moved, truth) < 0.7
    assert model.score(moved, truth) > plain.score(T, truth) - 0.04


@pytest.mark.parametrize("model", MOVERS, ids=repr)
def test_one_changed_column_among_many_is_moved(model):
    (X, y), (T, _) = blobs(30, 0, 200), blobs(30, 1, 200)
    T[:, 7] += 50
    rows = around(model, GaussianNB()).fit_transform(X, y, X_target=T)
    assert rows[:, 7].mean() == pytest.approx(T[:, 7].mean())


@pytest.mark.parametrize("model", MOVERS, ids=repr)
@pytest.mark.parametrize("frozen", [False, True])
def test_new_correlations_in_mixed_units_a_row_at_a_time_and_saved(model, frozen, tmp_path):
    (X, y), (T, truth) = blobs(400, 0, 32), blobs(300, 1, 32)
    units = 10.0 ** (np.arange(32) % 7 - 3)
    X, T = X * units, (correlated(T) + 3 * np.eye(32)[0]) * units
    estimator = FrozenEstimator(clone(SCALED).fit(X, y)) if frozen else SCALED
    model = around(model, estimator).fit(X, y, X_target=T)
    assert model.score(T, truth) > 0.75
    assert_allclose(model.predict_proba(T[:1]), model.predict_proba(T)[:1], atol=1e-9)
    assert getattr(model, "target_", None) is None or len(model.target_) <= len(T)
    shiftmatch.save(model, tmp_path / "model")
    trusted = [FrozenEstimator, StandardScaler, LogisticRegression, type(SCALED)]
    loaded = shiftmatch.load(tmp_path / "model", trusted=trusted)
    assert_array_equal(loaded.predict(T), model.predict(T))


def test_entropic_transport_follows_a_bend_that_leaves_the_moments():
    rng = np.random.default_rng(0)
    X, T = rng.normal(size=(400, 1)), rng.choice([-1, 1], (400, 1)) + rng.normal(0, 0.1, (400, 1))
    rows = OptimalTransport(Ridge(), "entropic").fit_transform(X, X[:, 0], X_target=T)
    assert np.mean(np.abs(rows) > 0.7) > 0.85


@pytest.mark.parametrize("model", [SubspaceAlignment(), *SUBSPACES], ids=repr)
def test_sparse_rows_are_projected_only_if_they_have_changed_or_must_be_dense(model):
    (X, y), (T, _) = blobs(100, 0, 60), blobs(100, 1, 60)
    X, same, other = (sparse.csr_matrix(rows * (rows > 1)) for rows in (X, T, T + 0.5))
    assert (clone(model).fit(X, y, X_target=same).transform(same) != same).nnz == 0
    assert clone(model).fit(X, y, X_target=other).transform(other).shape == (100, 30)
    assert around(model, GaussianNB()).fit(X, y, X_target=same).transform(same).shape == (100, 30)


@pytest.mark.parametrize("model", SUBSPACES, ids=repr)
@pytest.mark.parametrize("shift", [0, 1])
def test_a_baseline_in_mixed_units_through_a_refit_and_a_file(model, shift, tmp_path):
    (X, y), (T, truth) = blobs(200, 0, 8), blobs(200, 1, 8)
    T[:, 4:] += shift
    in_one_unit = around(model, SCALED).fit(X, y, X_target=T).score(T, truth)
    units = 10.0 ** np.r_[-4, -4, 0:6]  # the classes differ in the first two
    X, T = (np.c_[rows * units, np.full(200, 1e9)] for rows in (X, T))
    model = around(model, SCALED).fit(X[:, :3], y, X_target=2 * T[:, :3]).fit(X, y, X_target=T)
    assert (model.components_ is not None) == shift
    assert model.score(T, truth) > max(in_one_unit - 0.03, 0.7)
    assert len(model.get_feature_names_out()) == model.transform(T).shape[1]
    shiftmatch.save(model, tmp_path / "model")
    trusted = [StandardScaler, LogisticRegression, type(SCALED)]
    loaded = shiftmatch.load(tmp_path / "model", trusted=trusted)
    assert_array_equal(loaded.predict(T), model.predict(T))


@pytest.mark.parametrize("model", SUBSPACES, ids=repr)
def test_without_a_shift_components_are_kept_where_they_clearly_help(model):
    rng = np.random.default_rng(0)
    y = np.arange(480) % 2
    X = 3 * rng.normal(size=(480, 300)) + y[:, None] - 0.5  # no one column tells a stump much
    stump = DecisionTreeClassifier(max_depth=1, random_state=0)
    fitted = around(model, stump).fit(X[:240], y[:240], X_target=X[240:])
    assert (
        fitted.score(X[240:], y[240:]) > stump.fit(X[:240], y[:240]).score(X[240:], y[240:]) + 0.2
    )


@pytest.mark.parametrize("name", ["ImportanceWeighted", "KMM", "TCA", "TJM", "LSSA"])
def test_a_method_that_needs_a_fit_refuses_a_frozen_model(name):
    X, y = blobs(40, 0)
    frozen = FrozenEstimator(GaussianNB().fit(X, y))
    for estimator in (frozen, make_pipeline("passthrough", frozen)):
        with pytest.raises(ValueError, match="frozen estimator cannot be fitted"):
            getattr(shiftmatch, name)(estimator).fit(X, y, X_target=X + 1)


@pytest.mark.parametrize("model", MOVERS, ids=repr)
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_an_estimator_may_pick_columns_by_name(model, frame):
    (X, y), (T, truth) = blobs(100, 0), blobs(100, 1)
    X, T = (frame(dict(zip("abcd", rows.T, strict=True))) for rows in (X, T + np.r_[3, -3, 0, 0]))
    picker = make_pipeline(make_column_transformer(("passthrough", ["b", "a"])), GaussianNB())
    with config_context(transform_output="pandas"):
        model = around(model, picker).fit(X, y, X_target=T)
        assert model.score(T, truth) > 0.85
        assert model.transform(T).columns.tolist() == list("abcd")


@pytest.mark.parametrize("model", WEIGHTINGS + LABEL_SHIFTS, ids=repr)
def test_pandas_output_changes_no_answer(model):
    (X, y), (T, _) = blobs(100, 0), blobs(100, 1, shares=(0.05, 0.95))
    X, T = (pd.DataFrame(rows, columns=list("abcd")) for rows in (X, T))
    expected = around(model, SCALED).fit(X, y, X_target=T).predict_proba(T)
    with config_context(transform_output="pandas"):
        assert_allclose(around(model, SCALED).fit(X, y, X_target=T).predict_proba(T), expected)


@pytest.mark.parametrize("name", ["KMM", "LSSA"])
def test_a_baseline_is_not_misled_by_a_tiny_target(name):
    (X, y), (T, truth) = blobs(150, 0, shares=[0.25] * 4), blobs(200, 1, shares=[0.25] * 4)
    model = getattr(shiftmatch, name)(SCALED).fit(X, y, X_target=T[:2])
    assert model.score(T, truth) > 0.7


def test_label_shift_takes_rows_that_only_its_estimator_can_read():
    (X, y), (T, truth) = blobs(200, 0), blobs(200, 1, shares=(0.1, 0.9))
    X[0, 3] = np.inf
    estimator = make_pipeline(FunctionTransformer(np.tanh), GaussianNB())
    shares = LabelShift(estimator).fit(X, y, X_target=T).target_shares_
    assert shares[1] == pytest.approx(truth.mean(), abs=0.08)


def test_a_classifier_of_the_domains_is_believed_only_if_it_tells_them_apart():
    (X, y), (T, _) = blobs(100, 0), blobs(100, 1)
    model = ImportanceWeighted(GaussianNB(), classifier=DecisionTreeClassifier(random_state=0))
    assert_array_equal(model.fit(X, y, X_target=T).weights_, 1)
    assert model.fit(X, y, X_target=T + 1.5).weights_.std() > 1


@pytest.mark.parametrize("model", LABEL_SHIFTS, ids=repr)
@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.filterwarnings("ignore:.*filled missing")
def test_label_shift_does_not_read_a_drift_as_new_shares(model, gaps):
    (X, y), (T, _) = blobs(300, 0), blobs(300, 1)
    X[::9, 3] = np.nan if gaps else X[::9, 3]
    model = around(model, DecisionTreeClassifier(max_depth=2, random_state=0))
    model.fit(X, y, X_target=T + np.r_[2, 0, 2, 0])
    assert_allclose(model.target_shares_, model.source_shares_, atol=0.02)


def test_label_shift_finds_a_small_change_in_many_rows():
    (X, y), (T, truth) = blobs(20_000, 0), blobs(20_000, 1, shares=(0.46, 0.54))
    shares = LabelShift(GaussianNB()).fit(X, y, X_target=T).target_shares_
    assert shares[1] == pytest.approx(truth.mean(), abs=0.01)


class Backwards(GaussianNB):
    def fit(self, X, y):
        super().fit(X, y)
        for name in ("classes_", "class_prior_", "theta_", "var_"):
            setattr(self, name, getattr(self, name)[::-1])
        return self


@pytest.mark.parametrize("estimator", [Backwards(), SVC()], ids=repr)
@pytest.mark.parametrize("frozen", [False, True])
def test_label_shift_finds_the_shares_in_a_resampled_target(estimator, frozen):
    shares = [0.1, 0.2, 0.7]
    (X, y), (T, truth) = blobs(600, 0, shares=shares[::-1]), blobs(150, 1, shares=shares)
    if frozen:
        estimator = FrozenEstimator(clone(estimator).fit(*blobs(300, 2, shares=shares[::-1])))
    model = LabelShift(estimator).fit(X, y, X_target=np.tile(T, (3, 1)))
    assert model.classes_.tolist() == [0, 1, 2]
    assert_allclose(model.target_shares_, np.bincount(truth) / 150, atol=0.08)
    assert model.score(T, truth) > model.estimator_.score(T, truth) + 0.03


def test_the_published_method_refuses_one_target_row():
    X, y = blobs(40, 0)
    with pytest.raises(ValueError, match="One target row"):
        CORAL(shrinkage=0.1).fit(X, y, X_target=X[:1])
