from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.base import BaseEstimator

from shiftmatch.base.domains import split_domains

X = np.random.default_rng(0).normal(size=(6, 2))
y = np.arange(6) % 2
IDS = [1, -1, 1, 1, -1, 1]
FRAME = pd.DataFrame(
    {
        "size": [1.0, 2, np.nan, 4, 5, 6],
        "colour": pd.Categorical(["red", "blue", "red", None, "blue", "red"], ["red", "blue"]),
        "remark": list("abcdef"),
    }
)


def split(X, **keywords):
    return split_domains(BaseEstimator(), X, y, **keywords)


def test_selected_and_stacked_frames_keep_names_categories_and_gaps():
    few = FRAME[:2].assign(colour=pd.Categorical(["green", "red"]))
    target = {"X_target": FRAME[2:3], "X_target_labeled": few, "y_target": [0, 1]}
    domains = split(FRAME, sample_domain=IDS, check_values=False, **target)
    labeled = domains.X_given
    assert "".join(labeled["remark"]) == "acdfab"
    assert list(labeled["colour"].cat.categories) == ["red", "blue", "green"]
    assert labeled["colour"].cat.codes.tolist() == [0, 0, -1, 0, 2, 0]
    assert labeled["size"].isna().tolist() == [False, True, False, False, False, False]
    pd.testing.assert_frame_equal(domains.X_unlabeled_given, FRAME.iloc[[1, 4, 2]])
    assert "".join(domains.target_rows_given()["remark"]) == "becab"
    assert domains.n_unlabeled == 3


def test_an_array_takes_the_columns_of_the_frame_above_it():
    domains = split(pd.DataFrame(X, columns=["a", "b"]), X_target_labeled=X[:2], y_target=y[:2])
    assert list(domains.X_given.columns) == ["a", "b"]
    assert_array_equal(domains.X_given, np.r_[X, X[:2]])


def test_numbers_are_made_on_demand_and_once():
    domains = split(FRAME, check_values=False)
    assert domains.X_given is FRAME
    with pytest.raises(ValueError, match="X is not usable"):
        _ = domains.X
    domains = split(pd.DataFrame(X).round().astype(int), check_values=False)
    assert domains.X.dtype == np.float64
    assert replace(domains, y=1 - y).X is domains.X


def test_numbers_have_one_precision_and_format():
    domains = split(X.astype(np.float32), X_target=sparse.coo_array(X))
    assert (domains.X.format, domains.X.dtype) == ("csr", np.float64)
    assert domains.X_given.dtype == np.float32


def test_a_memory_map_is_not_copied(tmp_path):
    np.save(tmp_path / "rows.npy", X)
    mapped = np.load(tmp_path / "rows.npy", mmap_mode="r")
    domains = split(mapped, sample_domain=[1, 1, 1, 1, -1, -1])
    for rows in (domains.X, domains.X_given, domains.target_rows(), domains.target_rows_given()):
        assert np.shares_memory(rows, mapped)


@pytest.mark.parametrize("check_values", [True, False])
@pytest.mark.parametrize(
    ("rows", "target", "message"),
    [
        (X[:, 0], None, "X is not usable: Expected 2D"),
        ([[1, 2], [3]], None, "X is not usable"),
        (X, X[:0], "X_target is not usable: .*0 sample"),
        (X, ["a", "b"], "X_target is not usable"),
        (X, X[:, :1], "X_target has 1 features"),
        (FRAME, FRAME[FRAME.columns[::-1]], "their order differs"),
    ],
)
def test_a_bad_shape_is_always_refused(rows, target, message, check_values):
    with pytest.raises(ValueError, match=message):
        split(rows, X_target=target, check_values=check_values)


def test_bad_values_are_refused_under_their_arguments_name():
    with pytest.raises(ValueError, match=r"X_target is not usable: .*NaN"):
        split(X, X_target=X * np.nan)


def test_a_skipped_scaler_is_noticed_without_checking_values():
    with pytest.warns(UserWarning, match="Was a scaler applied"):
        split(pd.DataFrame(X), X_target=pd.DataFrame(1000 * X), check_values=False)
