"""The quick way through a fitted encoder gives the features and the warnings of the general one."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from shiftmatch import TableEncoder
from shiftmatch.tables import lookups as module
from shiftmatch.tables.encoder import encode_rows
from shiftmatch.tables.lookups import Lookups

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def made(rng, n):
    gaps = rng.random((3, n)) < 0.15
    return pd.DataFrame(
        {
            "plan": pd.Series(rng.choice(["Basic", "plus one", "x"], n)).mask(gaps[0]),
            "size": np.where(gaps[1], np.nan, rng.normal(size=n)),
            "code": pd.Categorical(rng.choice([1, 2.5, 30], n)),
            "orders": np.where(rng.random(n) < 0.05, rng.normal(900, 9, n), rng.random(n)),
            "zip": rng.choice(["007", "120", "045"], n),
            "count": pd.array(rng.integers(9, size=n), "Int64"),
            "flag": rng.random(n) < 0.5,
            "same": 1,
        }
    )


ODD = {
    "plan": ["basic", " plus  one", "new", "NA", "", None, np.nan, 3, True],
    "size": [9.0, -1e9, 1e200, np.inf, None, "0.5", "-", "word", True, 2**70],
    "code": [1, 1.0, 2.5, "2.50", 7, True, None],
    "orders": [1e5, -40.0, np.nan],
    "zip": [7, "7", 120, "0120", 45.0],
    "count": [None, 2.5, 1000],
    "flag": ["yes", 0, None],
}


def outcome(encode, X):
    with warnings.catch_warnings(record=True, action="always") as said:
        try:
            return encode(X), [str(each.message) for each in said]
        except ValueError as error:
            return None, str(error)


@pytest.fixture(scope="module")
def encoder():
    with warnings.catch_warnings(action="ignore"):
        return TableEncoder(keep_gaps=True).fit(made(np.random.default_rng(0), 400))


def assert_alike(encoder, X):
    """Return whether the lookups have served X."""
    rows, said = outcome(Lookups.of(encoder).encode, X)
    if rows is not None or said:
        expected, expected_said = outcome(lambda X: encode_rows(encoder, X, None), X)
        assert said == expected_said
        assert_array_equal(rows, expected, strict=True)
    return rows is not None


@pytest.mark.parametrize("n", [1, 4, 12, 60])
@pytest.mark.parametrize("form", ["frame", "dicts"])
def test_odd_cells_give_the_same_features_and_warnings(encoder, form, n):
    rng, served = np.random.default_rng(n), 0
    for name, cell in [(key, each) for key in ODD for each in ODD[key]]:
        rows = made(rng, n).astype(object).where(lambda X: X.notna(), None).to_dict("records")
        for place in rng.choice(n, rng.choice([1, n]), replace=False):
            rows[place][name] = cell
        served += assert_alike(encoder, rows if form == "dicts" else pd.DataFrame(rows))
    assert served > 25


@pytest.mark.parametrize("n", [1, 9, 300])
def test_plain_rows_need_no_table(encoder, n, monkeypatch):
    frame = made(np.random.default_rng(0), 400).assign(count=lambda X: X["count"].astype(int))[:n]
    forms = [frame, frame.to_dict("records"), frame.to_dict("records")[0]]
    forms += [pl.from_pandas(frame.astype({"code": float}))] * (n < 10)
    monkeypatch.setattr(module, "frame_table", None)
    assert all(assert_alike(encoder, X) for X in forms)


@pytest.mark.parametrize("n", [1, 60])
@pytest.mark.parametrize(
    "dtype", ["float16", "float32", "Float64", "double[pyarrow]", "int8", "Sparse[float]"]
)
def test_numbers_of_any_type(dtype, n):
    frame = pd.DataFrame(20 * np.random.default_rng(0).normal(size=(200, 3))).add_prefix("x")
    frame = frame.astype(dtype)
    fitted = TableEncoder(keep_gaps=True).fit(frame)
    assert assert_alike(fitted, frame[:n]) == (dtype not in ("float16", "Sparse[float]"))


def test_other_columns_or_an_absent_key_are_left_to_the_encoder(encoder):
    frame = made(np.random.default_rng(1), 3)
    for X in (frame.iloc[:, ::-1], frame.drop(columns="size"), frame[:0], {"plan": "x"}, [], [[1]]):
        assert Lookups.of(encoder).encode(X) is None


@pytest.mark.parametrize("options", [{"missing": -9}, {"unit_rows": True}, {"scale": "per-domain"}])
def test_an_encoder_that_does_more_has_no_lookups(options):
    fitted = TableEncoder(keep_gaps=True, **options).fit(made(np.random.default_rng(0), 100))
    assert Lookups.of(fitted) is None
