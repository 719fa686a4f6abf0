import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import shiftmatch as sm

X, TARGET = np.random.default_rng(0).normal(size=(2, 40, 3))
y = (X[:, 0] > 0).astype(int)
NAMES = ["a", "b", "c"]
NAMED, NAMED_TARGET = pd.DataFrame(X, columns=NAMES), pd.DataFrame(TARGET, columns=NAMES)
TABLE = pd.DataFrame(
    {
        "size": np.where(X[:, 1] > 1, np.nan, X[:, 1]),
        "colour": pd.Categorical(np.where(X[:, 2] > 0, "red", "blue")),
        "remark": np.where(y, "a fine day", "a poor day"),
    }
)
FEW = {"X_target_labeled": TABLE[:10], "y_target": y[:10]}
WEIGHERS = [sm.KMM, sm.AlphaWeightedClassifier, sm.MultiSourceClassifier]


def on_tables(last_step):
    columns = make_column_transformer(
        (SimpleImputer(), ["size"]), (OneHotEncoder(), ["colour"]), (TfidfVectorizer(), "remark")
    )
    return make_pipeline(columns, last_step)


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.seen_, self.classes_ = [X], np.unique(y)
        return self

    def predict(self, X):
        self.seen_.append(X)
        return np.zeros(len(X))


@pytest.mark.parametrize(
    "model",
    [
        sm.AlphaWeightedClassifier(on_tables(LogisticRegression()), alpha=0.5),
        sm.AlphaWeightedClassifier(on_tables(LogisticRegression()), alpha="cv", alphas=[0.2, 0.6]),
        sm.AlphaWeightedRegressor(on_tables(Ridge()), alpha=0.5),
        sm.MultiSourceClassifier(on_tables(LogisticRegression()), "uniform"),
    ],
)
def test_a_pipeline_gets_text_gaps_and_its_weights(model):
    model = clone(model).fit(TABLE, y, X_target=TABLE[:5], **FEW)
    weights = {f"{model.estimator.steps[-1][0]}__sample_weight": model.weights_}
    plain = clone(model.estimator).fit(pd.concat([TABLE, TABLE[:10]]), np.r_[y, y[:10]], **weights)
    assert_allclose(model.estimator_[-1].coef_, plain[-1].coef_)
    assert_allclose(model.predict(TABLE), plain.predict(TABLE))
    assert model.score(TABLE, y) > 0.9


def test_the_error_curve_takes_a_table():
    estimator = on_tables(LogisticRegression())
    test = {"X_test": TABLE, "y_test": y}
    assert not sm.alpha_error_curve(TABLE, y, estimator=estimator, alphas=[0.5], **FEW, **test)[1]


@pytest.mark.parametrize("container", [list, pd.Series])
def test_a_pipeline_gets_documents(container):
    remarks = container(TABLE["remark"])
    model = sm.AlphaWeightedClassifier(make_pipeline(TfidfVectorizer(), LogisticRegression()), 0.5)
    model.fit(remarks, y, X_target_labeled=remarks[:10], y_target=y[:10])
    assert_array_equal(model.predict(remarks), y)


@pytest.mark.parametrize("kind", WEIGHERS)
def test_behind_weights_the_estimator_gets_the_callers_own_rows(kind):
    model = kind(Spy()).fit(NAMED, y, X_target=NAMED_TARGET)
    model.predict(NAMED_TARGET)
    at_fit, at_predict = model.estimator_.seen_
    assert at_fit is NAMED
    assert at_predict is NAMED_TARGET
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(NAMED_TARGET[["c", "b", "a"]])


@pytest.mark.parametrize("kind", [*WEIGHERS, sm.TCA, sm.TJM, sm.LSSA])
def test_every_adapter_weighs_a_pipeline(kind):
    model = kind(make_pipeline(StandardScaler(), LogisticRegression()))
    light, heavy = (clone(model).fit(X, y, 1 + k * y, X_target=TARGET) for k in (0, 20))
    assert heavy.predict_proba(X)[:, 1].mean() > light.predict_proba(X)[:, 1].mean()


@pytest.mark.parametrize(
    "model", [sm.KMM(Spy()), sm.TCA(Spy()), sm.AlphaWeightedClassifier(alpha=0)]
)
def test_what_needs_numbers_names_the_rows_that_are_not(model):
    with pytest.raises(ValueError, match=r"X_target is not usable: .*NaN"):
        model.fit(X, y, X_target=TARGET * np.nan)


@pytest.mark.parametrize(("fitted_on", "asked"), [(X, NAMED), (NAMED, X)])
def test_missing_names_are_warned_of_once(fitted_on, asked):
    model = sm.AlphaWeightedClassifier(LogisticRegression()).fit(fitted_on, y)
    with pytest.warns(UserWarning, match="feature names") as caught:
        model.predict(asked)
    assert len(caught) == 1


@pytest.mark.parametrize("kind", WEIGHERS)
@pytest.mark.parametrize("estimator_has_names", [True, False])
def test_a_stored_model_takes_a_frame_without_warning(kind, estimator_has_names, tmp_path):
    model = kind().fit(NAMED, y, X_target=NAMED_TARGET)
    expected = model.decision_function(NAMED_TARGET)
    if not estimator_has_names:  # as in the files of 0.1.0
        del model.estimator_.feature_names_in_
    sm.save(model, tmp_path / "model")
    with warnings.catch_warnings(action="error"):
        assert_array_equal(sm.load(tmp_path / "model").decision_function(NAMED_TARGET), expected)
