"""The caller's own estimator as a member."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from made_tables import customers
from model_samples import trusted_types
from numpy.testing import assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import shiftmatch as sm

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
OLD, VALUE, CLASS = customers(600, 0)
NEW, NEW_VALUE, NEW_CLASS = customers(600, 1, 0.1, regions=("north", "south", "abroad"))
FEW = {"n_estimators": 40, "n_jobs": 1}


def behind_columns(estimator):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    columns = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), ["region"]), (numbers, ["use", "age", "rating"])
    )
    return make_pipeline(columns, estimator)


GUESTS = {
    "boosting": HistGradientBoostingClassifier(max_iter=40),
    "lightgbm": LGBMClassifier(verbose=-1, **FEW),
    "xgboost": XGBClassifier(enable_categorical=True, **FEW),
    "scores only": behind_columns(SVC()),
    "no weights": behind_columns(KNeighborsClassifier()),
    "boosting quantity": HistGradientBoostingRegressor(max_iter=40),
    "lightgbm quantity": LGBMRegressor(verbose=-1, **FEW),
    "xgboost quantity": XGBRegressor(enable_categorical=True, **FEW),
}


def share_of_guest(model):
    return sum(each["weight"] for each in model.members_ if each["kind"] == "estimator")


@pytest.mark.parametrize("n_labels", [0, 30])
@pytest.mark.parametrize("name", GUESTS)
def test_a_raw_table_with_a_new_category_and_a_model_file(name, n_labels, tmp_path):
    guest, of_classes = GUESTS[name], is_classifier(GUESTS[name])
    y, truth = (CLASS, NEW_CLASS) if of_classes else (VALUE, NEW_VALUE)
    labelled = (
        {"X_target_labeled": NEW[:n_labels], "y_target": truth[:n_labels]} if n_labels else {}
    )
    model = (sm.AdaptedClassifier if of_classes else sm.AdaptedRegressor)(guest, random_state=0)
    model.fit(OLD, y, X_target=NEW[n_labels:], **labelled)
    assert model.score(NEW[30:], truth[30:]) > (0.83 if of_classes else 0.75)
    assert share_of_guest(model) > 0.15
    assert not hasattr(guest, "n_features_in_") and model.estimator_.n_features_in_ == 4
    sm.save(model, path := tmp_path / "model")
    assert_array_equal(sm.load(path, trusted=trusted_types(path)).predict(NEW), model.predict(NEW))


class Spy(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, sample_weight=None):
        self.seen_, self.classes_ = (X, y, sample_weight), np.unique(y)
        return self

    def predict(self, X):
        assert X.dtypes.astype(str).equals(OLD.dtypes.astype(str))
        return np.where(X["use"] > 0, "stays", "leaves")


def test_it_gets_the_callers_own_frame_and_labels():
    model = sm.AdaptedClassifier(Spy(), random_state=0).fit(OLD, CLASS, X_target=OLD[::-1])
    X, y, weights = model.estimator_.seen_
    pd.testing.assert_frame_equal(X, OLD)
    assert y.tolist() == CLASS.tolist() and weights is None


def test_target_labels_reach_it_with_the_share_alpha():
    model = sm.AdaptedClassifier(Spy(), alpha=0.4, random_state=0)
    model.fit(OLD, CLASS, X_target_labeled=NEW[:30], y_target=NEW_CLASS[:30])
    weights = model.estimator_.seen_[2]
    assert weights[600:].sum() / weights.sum() == pytest.approx(0.4) == model.alpha_


def test_a_useless_one_gets_no_say():
    model = sm.AdaptedClassifier(DummyClassifier(), random_state=0).fit(OLD, CLASS, X_target=NEW)
    assert share_of_guest(model) < 0.05


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "boosting quantity"])
def test_a_frozen_one_is_not_fitted_again_and_brings_what_it_knows(name):
    table, values, classes = customers(5000, 2)
    guest = clone(GUESTS[name])
    kind, y = sm.AdaptedRegressor, VALUE
    if is_classifier(guest):
        kind, y = sm.AdaptedClassifier, CLASS
        values = np.int64(classes == "stays") if name == "xgboost" else classes
    new, *truths = customers(1000, 3)
    truth = truths[is_classifier(guest)]
    frozen = FrozenEstimator(guest.fit(table, values))
    before = guest.predict(new)
    scores = [
        kind(each, random_state=0).fit(OLD[:60], y[:60], X_target=new).score(new, truth)
        for each in (frozen, None)
    ]
    assert_array_equal(guest.predict(new), before)
    assert scores[0] > scores[1] + 0.03


@pytest.mark.parametrize("of_classes", [False, True])
def test_trees_learn_from_the_target_labels_that_a_frozen_one_cannot(of_classes):
    X, known, new = np.random.default_rng(0).normal(size=(3, 600, 6))
    kind, guest = (
        (sm.AdaptedClassifier, HistGradientBoostingClassifier(max_iter=10))
        if of_classes
        else (sm.AdaptedRegressor, HistGradientBoostingRegressor(max_iter=10))
    )
    y, labels, truth = np.int64([X[:, 0] > 0, *(np.sin(5 * Z[:, 1]) > 0 for Z in (known, new))])
    model = kind(FrozenEstimator(guest.fit(X, y)), alpha=1, random_state=0)
    model.fit(X, y, X_target_labeled=known, y_target=labels)
    assert model.score(new, truth) > (0.9 if of_classes else 0.7)


def test_documents_through_a_pipeline(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.choice(["good", "bad"], 200)
    words = ["the", "film", "was", "long", "and", "rather", "loud", "plot", "cast"]
    texts = [" ".join([*rng.choice(words, 8), label]) for label in y]
    guest = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = sm.AdaptedClassifier(guest).fit(texts[:100], y[:100], X_target=texts[100:])
    sm.save(model, path := tmp_path / "model")
    assert sm.load(path, trusted=trusted_types(path)).score(texts[100:], y[100:]) > 0.95
