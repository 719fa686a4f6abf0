"""Reasons, in the user's own columns."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import shiftmatch as sm
from shiftmatch.serving import explain as explaining

pytestmark = pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning")
RANDOM = np.random.default_rng(0)


@pytest.fixture(autouse=True)
def few_rows(monkeypatch, few_trees):
    monkeypatch.setattr(explaining, "_ROWS", 3000)


def test_a_quantitys_contributions_are_its_terms(visits):
    old, _, risk = visits(600, 0)
    old.index += 1000
    found = sm.explain(sm.AdaptedRegressor(random_state=0).fit(old, risk), old)
    assert list(found) == list(old) and found.index.equals(old.index)
    terms = {"age": old["age"] / 4, "ward": 2.0 * (old["ward"] == "east"), "pulse": 0 * old["age"]}
    for name, term in terms.items():
        assert np.std(found[name] - term) < 0.25
    assert found.attrs["fidelity"] > 0.97


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("own", [None, LGBMClassifier(n_estimators=30, verbose=-1, n_jobs=1)])
def test_a_reason_speaks_for_the_predicted_class_whatever_the_batch(own, library, visits):
    (old, outcome, _), (new, _, _) = visits(500, 0), visits(200, 1)
    old.loc[::9, "pulse"] = np.nan
    model = sm.AdaptedClassifier(own, random_state=0).fit(
        library(old), outcome, X_target=library(new)
    )
    alone, found = sm.explain(model, new[:1].to_dict("records")[0]), sm.explain(model, library(new))
    assert_allclose(alone, found[:1])
    assert found.abs().mean().nlargest(2).index.tolist() == ["age", "ward"]
    assert found["age"][(new["age"] - 50).abs() > 15].min() > 0
    assert found.attrs["fidelity"] > 0.85


def test_each_of_three_classes_has_its_own_reason():
    y = RANDOM.integers(3, size=500)
    X = 5 * np.eye(4)[y] + RANDOM.normal(size=(500, 4))
    for model in (sm.DMM(random_state=0), sm.AdaptedClassifier(LogisticRegression())):
        assert np.mean(sm.explain(model.fit(X, y), X).idxmax(axis=1) == y) > 0.9
    rows = sparse.csr_matrix(X * (X > 1))
    assert np.mean(sm.explain(sm.DMM(random_state=0).fit(rows, y), rows).idxmax(axis=1) == y) > 0.9


@pytest.mark.filterwarnings("ignore:Left out")
def test_words_and_vectors_count_as_their_column():
    y, words = RANDOM.integers(2, size=300), np.array(["awful", "great", "the", "a", "film", "was"])
    texts = [" ".join([words[k], *RANDOM.choice(words[2:], 7)]) for k in y]
    frame = pd.DataFrame(
        {"id": range(300), "review": texts, "vector": list(RANDOM.normal(size=(300, 3)))}
    )
    found = sm.explain(sm.AdaptedClassifier(random_state=0).fit(frame, y), frame)
    assert (found.idxmax(axis=1) == "review").mean() > 0.95 and not found["id"].any()
    own = sm.AdaptedClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()))
    assert (sm.explain(own.fit(texts, y), texts) > 0).to_numpy().mean() > 0.95


def test_unfaithful_reasons_are_said_to_be(visits, monkeypatch):
    monkeypatch.setattr(explaining, "_ROUNDS", 1)
    old, _, risk = visits(100, 0)
    with pytest.warns(UserWarning, match="Do not rely"):
        assert sm.explain(sm.AdaptedRegressor().fit(old, risk), old).attrs["fidelity"] < 0.5


def test_another_model_is_refused():
    with pytest.raises(ValueError, match="this is a WeightedSVC"):
        sm.explain(sm.WeightedSVC().fit(np.eye(4), [0, 1, 0, 1]), np.eye(4))


def test_the_command_gives_the_leading_reasons(visits, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (old, outcome, _), (new, _, _) = visits(400, 0), visits(100, 1)
    old.assign(outcome=outcome).rename(columns={"age": "=age"}).to_csv("old.csv", index=False)
    new.rename(columns={"age": "=age"}).to_csv("new.csv", index=False)
    run("fit old.csv --target new.csv --label outcome --model m")
    assert "The reasons account for" in run("predict m new.csv --reasons 9 -o p.xlsx").stderr
    found, all_columns = (
        pd.read_excel("p.xlsx", engine="openpyxl"),
        sm.explain(sm.load("m"), "new.csv"),
    )
    assert list(found)[-2:] == ["reason_4", "contribution_4"]
    assert found["reason_1"].mode().item() == "=age"
    assert_allclose(found["contribution_1"], all_columns.max(axis=1).clip(0))
