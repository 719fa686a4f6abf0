"""Data frames of numbers, given to the estimators and functions themselves."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import shiftmatch as sm

y = np.arange(60) % 2
X, T = np.random.default_rng(0).normal(size=(2, 60, 3)) + 3 * y[:, None]
F, G = (pd.DataFrame(rows, columns=list("abc")) for rows in (X, T))
KINDS = [pd.DataFrame, pa.table, pl.from_pandas, lambda frame: pl.from_pandas(frame).lazy()]


@pytest.mark.parametrize("kind", KINDS)
def test_any_kind_of_frame_gives_the_arrays_result(kind):
    assert sm.mmd2(kind(F), kind(G)) == pytest.approx(sm.mmd2(X, T))
    assert set(sm.domain_distance_details(kind(F), kind(G)).features.index) == set("abc")
    model = sm.TCA(n_components=2).fit(kind(F), y, X_target=kind(G))
    assert model.score(kind(G), y) > 0.9
    with pytest.raises(ValueError, match="order"):
        sm.mmd2(kind(F), kind(G.iloc[:, ::-1]))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("column", [pd.date_range("2020", periods=60), "red", np.nan])
def test_an_error_names_the_column(kind, column):
    with pytest.raises(ValueError, match=r"column 'odd'.*TableEncoder"):
        sm.DMM().fit(kind(F.assign(odd=column)), y)


@pytest.mark.parametrize("model", [sm.DMM(), sm.KMM(), sm.WeightedSVC(), sm.DomainScaler()])
def test_names_that_are_numbers_must_come_in_the_order_of_fit(model, tmp_path):
    sm.save(model.fit(pd.DataFrame(X), y), tmp_path / "m")
    ask = getattr(sm.load(tmp_path / "m"), "predict" if hasattr(model, "predict") else "transform")
    np.testing.assert_allclose(ask(pd.DataFrame(T)), ask(T))
    with pytest.raises(ValueError, match="column names of fit"):
        ask(pd.DataFrame(T)[[2, 1, 0]])


@pytest.mark.parametrize("model", [sm.DMM(), sm.KMM(), sm.AlphaWeightedClassifier()])
def test_weights_that_sum_to_one_are_pointed_out(model):
    with pytest.warns(UserWarning, match="sample_weight has a mean of 0.017"):
        model.fit(X, y, np.full(60, 1 / 60))


@pytest.mark.parametrize("kind", [sm.KMM, sm.TCA, sm.AlphaWeightedClassifier])
@pytest.mark.parametrize(("name", "side"), [("X", "labelled"), ("X_target", "target")])
def test_a_wild_row_is_pointed_out(kind, name, side):
    rows = {"X": X.copy(), "X_target": T.copy()}
    rows[name][5, 1] = -9999
    with pytest.warns(UserWarning, match=f"1 of the {side} rows, first number 5.*may spoil"):
        kind().fit(y=y, **rows)


@pytest.mark.parametrize("kind", [sm.DMM, sm.DomainScaler, sm.AlphaWeightedClassifier])
def test_a_mistyped_labeled_target_domain(kind):
    with pytest.raises(ValueError, match=r"labeled_target_domain is 7.*\[1, 2\]"):
        kind(labeled_target_domain=7).fit(X, y, sample_domain=np.repeat([1, 2, -1], 20))
