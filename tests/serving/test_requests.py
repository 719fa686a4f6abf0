"""One request, one answer: dicts, the fit's types, and thresholds."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from commands import run
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from xgboost import XGBClassifier

import shiftmatch as sm

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("few_trees")]


@pytest.fixture(scope="module")
def fitted(visits):
    old, outcome, _ = visits(400, 0)
    old["id"] = np.arange(400)
    return sm.AdaptedClassifier(random_state=0).fit(old, outcome), old, outcome


def as_requests(frame):
    """As JSON has them, in another order, and with a field that the model does not know."""
    rows = json.loads(frame.to_json(orient="records", date_format="iso", double_precision=15))
    return [{"session": "abc"} | dict(reversed(row.items())) for row in rows]


@pytest.mark.parametrize(
    "own",
    [
        None,
        LGBMClassifier(verbose=-1, n_jobs=1),
        XGBClassifier(n_estimators=9, enable_categorical=True),
    ],
)
def test_a_dict_gets_its_rows_answer(own, visits):
    old, outcome, _ = visits(200, 0)
    old["ward"] = old["ward"].cat.add_categories("annex").mask(old.index < 2, "annex")
    old.loc[2:40:3, ["pulse", "ward"]] = np.nan
    model = sm.AdaptedClassifier(own, random_state=0).fit(old, outcome)
    expected, requests = model.predict_proba(old[:6]), as_requests(old[:6])
    assert_allclose(model.predict_proba(requests), expected, atol=1e-9)
    assert_allclose([model.predict_proba(row)[0] for row in requests], expected, atol=1e-9)
    assert_allclose(
        model.predict_proba(pd.DataFrame([requests[2]])[old.columns]), expected[2:3], atol=1e-9
    )
    assert own is None or "annex" not in str(model.column_types_)


class Strict(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_, self.types_ = np.unique(y), (type(X), list(map(str, X.dtypes)))
        return self

    def predict(self, X):
        assert (type(X), list(map(str, X.dtypes))) == self.types_
        return self.classes_[np.arange(len(X)) * 0]


@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas])
def test_the_callers_estimator_gets_the_types_of_the_fit(library, visits):
    old, outcome, _ = visits(100, 0)
    old = old.astype({"pulse": "float32", "stays": "int16"}).assign(
        dose=2.0, insured=old["age"] > 50, day=pd.Timestamp("2024-03-01", tz="Europe/Oslo")
    )
    model = sm.AdaptedClassifier(Strict(), random_state=0).fit(library(old), outcome)
    assert model.predict(as_requests(old)[0] | {"dose": 2}).shape == (1,)
    with pytest.raises(ValueError, match="'age' was float64"):
        model.predict(as_requests(old)[0] | {"age": "old"})


def test_only_a_column_that_is_read_must_be_there(fitted):
    model, old, _ = fitted
    request = as_requests(old[:1])[0]
    del request["id"]
    assert model.predict(request) == model.predict(old[:1]) and model.novelty(request) < 1
    del request["age"]
    with pytest.raises(ValueError, match=r"Row 1 lacks \['age'\]"):
        model.predict([request | {"age": None}, request])


def test_an_svm_takes_dicts_if_it_knows_the_names(fitted):
    numbers, outcome = fitted[1][["age", "pulse"]], fitted[2]
    model = sm.WeightedSVC().fit(numbers, outcome)
    assert np.array_equal(model.predict(as_requests(fitted[1])), model.predict(numbers))
    with pytest.raises(ValueError, match="without column names"):
        model.fit(numbers.to_numpy(), outcome).predict({"age": 1, "pulse": 2})


def test_the_commands_model_takes_dicts_and_a_threshold(fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    _, old, outcome = fitted
    old.assign(outcome=outcome).to_csv("old.csv", index=False)
    old.to_csv("new.csv", index=False)
    run("fit old.csv --target new.csv --label outcome --model m --set threshold=0.1")
    model, found = sm.load("m"), run("predict m new.csv -o p.csv") and pd.read_csv("p.csv")
    assert np.array_equal(found["prediction"] == "ill", found["probability_ill"] >= 0.1)
    assert np.array_equal(model.predict(as_requests(old)), found["prediction"])


@pytest.mark.parametrize("rare", ["ill", "zz"])
def test_the_threshold_is_of_the_rarer_class(rare, fitted, tmp_path):
    _, old, outcome = fitted
    y = np.where(outcome == "ill", rare, "well")
    model = sm.AdaptedClassifier(threshold=0.1, random_state=0).fit(old, y)
    proba = model.predict_proba(old)[:, model.classes_ == rare][:, 0]
    sm.save(model, tmp_path / "m")
    for each in (model, sm.load(tmp_path / "m")):
        assert np.array_equal(each.predict(old) == rare, proba >= 0.1)
    assert np.array_equal(
        model.classes_[1 * (model.decision_function(old) > 0)], model.predict(old)
    )
    assert np.array_equal(model.set_params(threshold=0.8).predict(old) == rare, proba >= 0.8)


@pytest.mark.parametrize(("threshold", "n_classes"), [(0, 2), (1, 2), ("auto", 2), (0.3, 3)])
def test_a_bad_threshold_is_refused(threshold, n_classes):
    with pytest.raises(ValueError, match="threshold"):
        sm.AdaptedClassifier(threshold=threshold).fit(np.eye(9), np.arange(9) % n_classes)


@pytest.mark.parametrize(
    "make",
    [
        lambda model: FixedThresholdClassifier(
            FrozenEstimator(model), threshold=0.1, pos_label="ill"
        ),
        lambda model: FixedThresholdClassifier(model, threshold=0.9),
        lambda model: TunedThresholdClassifierCV(model, cv="prefit", refit=False),
    ],
)
def test_scikit_learns_thresholds_are_saved(make, fitted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, old, outcome = fitted
    expected = (cut := make(model).fit(old, outcome)).predict(old)
    sm.save(cut, "m")
    assert np.array_equal(sm.load("m").predict(old), expected)
    assert np.any(expected != model.predict(old))
    old.to_csv("new.csv", index=False)
    run("predict m new.csv -o p.csv --reasons 1")
    assert np.array_equal(pd.read_csv("p.csv")["prediction"], expected)
