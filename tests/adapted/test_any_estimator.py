"""Any estimator that works alone works here: from any frame, saved, and through the command."""

import shlex

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from commands import frame
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline as with_samplers
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from model_samples import trusted_types
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    StackingClassifier,
    StackingRegressor,
    VotingClassifier,
    VotingRegressor,
)
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier, XGBRegressor

import shiftmatch as sm
from shiftmatch.base.wrapped import fit_clone

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]


def shops(seed, n=210, drift=0.0):
    """Return a table with each type of column, a quantity, and three classes."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "size": rng.normal(drift, size=n),
            "floor": rng.integers(3, size=n),
            "late": rng.random(n) < 0.5,
            "area": pd.Categorical(rng.choice(["north", "south", "east"], n)),
        }
    )
    value = 2 * table["size"] + 2 * (table["area"] == "south") + table["floor"] / 2 + table["late"]
    classes = np.array(["small", "middle", "large"])[np.digitize(value, [0.5, 2.8])]
    return table, value.to_numpy() + 10, classes


OLD, VALUE, CLASS = shops(0)
NEW, NEW_VALUE, NEW_CLASS = shops(1, drift=0.2)


def encoded(*steps, join=make_pipeline):
    coding = OneHotEncoder(sparse_output=False), ["area", "floor", "late"]
    return join(make_column_transformer(coding, (StandardScaler(), ["size"])), *steps)


def pair(linear, near):
    return [("linear", encoded(linear)), ("near", encoded(near))]


LINEAR, NEAR = LogisticRegression(), KNeighborsClassifier()
LIGHT = {
    "n_estimators": 15,
    "learning_rate": 0.3,
    "min_child_samples": 5,
    "n_jobs": 1,
    "verbose": -1,
}
EXTREME = {"n_estimators": 15, "n_jobs": 1, "enable_categorical": True}
CAT = {"iterations": 25, "learning_rate": 0.3, "depth": 3, "cat_features": ["area", "floor"]}
CAT |= {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
ESTIMATORS = {
    "search over a pipeline": GridSearchCV(
        encoded(LINEAR), {"logisticregression__tol": [1e-3]}, cv=2
    ),
    "search that swaps a step": GridSearchCV(
        encoded(LINEAR), {"logisticregression": [LINEAR, NEAR]}, cv=2
    ),
    "search in a pipeline": encoded(
        RandomizedSearchCV(Ridge(), {"alpha": [0.1, 1]}, n_iter=2, cv=2)
    ),
    "stack": StackingClassifier(pair(LINEAR, NEAR), cv=2),
    "stack for a quantity": StackingRegressor(pair(Ridge(), KNeighborsRegressor()), cv=2),
    "hard vote": VotingClassifier(pair(LINEAR, SVC())),
    "vote for a quantity": encoded(VotingRegressor([("a", Ridge()), ("b", Ridge(0.1))])),
    "one against the rest": encoded(OneVsRestClassifier(LINEAR)),
    "one against one": encoded(SVC(decision_function_shape="ovo")),
    "calibrated": CalibratedClassifierCV(encoded(SVC()), cv=2),
    "bag": encoded(BaggingClassifier(NEAR, 3, random_state=0)),
    "oversampling": encoded(SMOTE(random_state=0), LINEAR, join=with_samplers),
    "undersampling": encoded(RandomUnderSampler(random_state=0), LINEAR, join=with_samplers),
    "log target": TransformedTargetRegressor(encoded(Ridge()), func=np.log, inverse_func=np.exp),
    "frozen": FrozenEstimator(encoded(LogisticRegression()).fit(OLD, CLASS)),
    "frozen quantity": FrozenEstimator(encoded(Ridge()).fit(OLD, VALUE)),
    "boosting": HistGradientBoostingClassifier(max_iter=15, learning_rate=0.3, min_samples_leaf=5),
    "lightgbm": LGBMClassifier(**LIGHT),
    "lightgbm quantity": LGBMRegressor(**LIGHT),
    "xgboost": XGBClassifier(**EXTREME),
    "xgboost in a search": GridSearchCV(XGBClassifier(**EXTREME), {"max_depth": [3]}, cv=2),
    "xgboost quantity": XGBRegressor(**EXTREME),
    "catboost": CatBoostClassifier(**CAT),
    "catboost quantity": CatBoostRegressor(**CAT),
}
FORMS = {"pandas": pd.DataFrame, "polars": pl.from_pandas, "arrow": pa.table}
SETTINGS = {
    "plain": {},
    "routing": {"enable_metadata_routing": True},
    "frames out": {"transform_output": "pandas"},
}
# Each pair of a form and a setting comes with some estimator, and each estimator meets all of each.
MATRIX = [
    (name, form, list(SETTINGS)[(row + step) % 3], 30 * (step != row % 4 % 3))
    for row, name in enumerate(ESTIMATORS)
    for step, form in enumerate(FORMS)
]


def check_file_and_command(model, table, folder):
    """The file has the rows in another order, so that its categories come in another."""
    sm.save(model, path := folder / "model")
    trusted, table = trusted_types(path), table[::-1]
    method = "predict_proba" if hasattr(model, "predict_proba") else "predict"
    expected = getattr(model, method)(table)
    assert_array_equal(getattr(sm.load(path, trusted=trusted), method)(table), expected)
    table.to_csv(folder / "new.csv", index=False)
    found = frame(
        f"predict {path} {folder}/new.csv " + shlex.join(f"--trust={name}" for name in trusted)
    )
    if method == "predict_proba":
        assert_allclose(found.iloc[:, 1:], expected, atol=1e-5)
    if is_classifier(model):
        assert found["prediction"].tolist() == model.predict(table).tolist()
    else:
        assert_allclose(found["prediction"], expected, atol=1e-5)


@pytest.mark.parametrize(("name", "form", "setting", "n_labels"), MATRIX)
def test_the_matrix(name, form, setting, n_labels, tmp_path):
    estimator, convert = ESTIMATORS[name], FORMS[form]
    of_classes = is_classifier(estimator)
    y, truth = (CLASS, NEW_CLASS) if of_classes else (VALUE, NEW_VALUE)
    target = {"X_target": convert(NEW[n_labels:])}
    if n_labels:
        target |= {"X_target_labeled": convert(NEW[:n_labels]), "y_target": truth[:n_labels]}
    model = (sm.AdaptedClassifier if of_classes else sm.AdaptedRegressor)(estimator, random_state=0)
    with config_context(**SETTINGS[setting]):
        model.fit(convert(OLD), y, **target)
        assert model.score(convert(NEW[30:]), truth[30:]) > 0.75
    (own,) = (member for member in model.members_ if member["kind"] == "estimator")
    assert own["held_out_brier"] < 0.45 if of_classes else own["held_out_rmse"] < 1.2
    check_file_and_command(model, NEW, tmp_path)


@pytest.mark.parametrize("name", ["search over a pipeline", "stack", "oversampling", "catboost"])
@pytest.mark.parametrize("kind", [sm.AlphaWeightedClassifier, sm.MultiSourceClassifier])
def test_the_weighted_learners_take_them_too(kind, name, tmp_path):
    shares = (
        {"alpha": 0.3} if kind is sm.AlphaWeightedClassifier else {"domain_weights": [0.7, 0.3]}
    )
    model = kind(ESTIMATORS[name], **shares)
    model.fit(OLD, CLASS, X_target_labeled=NEW[:30], y_target=NEW_CLASS[:30])
    assert model.predict(NEW).shape == (len(NEW),) and model.score(NEW, NEW_CLASS) > 0.8
    check_file_and_command(model, NEW, tmp_path)


def test_a_frozen_estimator_cannot_be_reweighted():
    model = sm.AlphaWeightedClassifier(ESTIMATORS["frozen"], alpha=0.3)
    with pytest.raises(ValueError, match="frozen estimator cannot be fitted"):
        model.fit(OLD, CLASS, X_target_labeled=NEW[:30], y_target=NEW_CLASS[:30])


@pytest.mark.parametrize("target_form", FORMS)
@pytest.mark.parametrize("form", FORMS)
def test_the_target_may_be_another_kind_of_frame(form, target_form):
    def proba(convert, convert_target):
        known = {"X_target_labeled": convert_target(NEW[:30]), "y_target": NEW_CLASS[:30]}
        model = sm.AdaptedClassifier(encoded(LINEAR), random_state=0)
        model.fit(convert(OLD), CLASS, X_target=convert_target(NEW[30:]), **known)
        return model.predict_proba(convert_target(NEW))

    assert_allclose(
        proba(FORMS[form], FORMS[target_form]), proba(pd.DataFrame, pd.DataFrame), atol=1e-6
    )


class OnCodes(ClassifierMixin, BaseEstimator):
    """It reads a category by its code, and needs each column's own type."""

    def fit(self, X, y):
        self.model_, self.classes_ = LogisticRegression().fit(self._rows(X), y), np.unique(y)
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(self._rows(X))

    def predict(self, X):
        return self.model_.predict(self._rows(X))

    def _rows(self, X):
        times = X["opened"].dt.hour, X["wait"].dt.days, X["floor"] & 1, ~X["late"]
        return np.c_[X["size"], np.eye(5)[X["area"].cat.codes], X["mark"] == "?", *times]


def test_the_estimator_gets_the_types_of_its_fit_in_any_batch(tmp_path):
    more = {
        "opened": pd.date_range("2024-03-01", periods=len(OLD), freq="7h", tz="Europe/Berlin"),
        "wait": pd.to_timedelta(np.arange(len(OLD)) % 4, "D"),
        "mark": np.resize(["?", "a", "b"], len(OLD)),
    }
    old, new = OLD.assign(**more), NEW.assign(**more)
    model = sm.AdaptedClassifier(OnCodes(), random_state=0).fit(old, CLASS, X_target=new)
    is_south = new["area"] == "south"
    south = new[is_south].astype({"area": str}).astype({"area": "category"})
    assert_allclose(model.predict_proba(south), model.predict_proba(new)[is_south])
    check_file_and_command(model, new, tmp_path)


@pytest.mark.parametrize(
    "model",
    [sm.AdaptedClassifier(), make_pipeline(sm.TableEncoder(), sm.DMM())],
    ids=["ours", "pipeline"],
)
def test_the_command_gives_an_encoder_its_columns_as_they_were(model, tmp_path):
    prices = [f"{1000 * value:,.0f}".replace(",", ".") for value in VALUE]
    table = OLD.assign(
        price=["12,50", *prices[1:]], postcode=np.resize(["01067", "10115"], len(OLD))
    )
    check_file_and_command(model.fit(table, CLASS), table[1:], tmp_path)


def test_a_pipeline_that_needs_pandas_output_keeps_it(tmp_path):
    by_name = make_column_transformer(("passthrough", ["standardscaler__size"]))
    with config_context(transform_output="pandas"):
        model = sm.AdaptedClassifier(encoded(by_name, LINEAR), random_state=0).fit(OLD, CLASS)
    check_file_and_command(model, NEW, tmp_path)


def test_the_callers_own_routing_is_followed():
    rows, weights = OLD[["size"]], np.where(OLD["size"] > 0, 5.0, 1.0)
    with config_context(enable_metadata_routing=True):
        steps = (each.set_fit_request(sample_weight=True) for each in (StandardScaler(), Ridge()))
        fitted = fit_clone(make_pipeline(*steps), rows, VALUE, weights)
    assert fitted[0].mean_ == pytest.approx(np.average(OLD["size"], weights=weights))


@pytest.mark.parametrize("n_labels", [0, 30])
def test_an_estimator_that_needs_every_row_of_a_rare_class(n_labels):
    y = np.where(np.arange(len(OLD)) < 6, "rare", CLASS)
    known = {"X_target_labeled": NEW[:30], "y_target": NEW_CLASS[:30]} if n_labels else {}
    model = sm.AdaptedClassifier(ESTIMATORS["oversampling"], class_weight={}, random_state=0)
    assert model.fit(OLD, y, X_target=NEW[30:], **known).score(NEW, NEW_CLASS) > 0.75


def test_a_frozen_xgboosts_numbers_are_matched_to_the_labels_or_refused():
    numbers = pd.Series(CLASS).map({"small": 0, "middle": 1, "large": 2})
    frozen = FrozenEstimator(XGBClassifier(**EXTREME).fit(OLD, numbers))
    model = sm.AdaptedClassifier(frozen, random_state=0).fit(OLD, CLASS, X_target=NEW)
    found = sm.assess(model, OLD, CLASS, X_target=None, X_target_labeled=NEW, y_target=NEW_CLASS)
    assert found.scores["accuracy"].baseline > 0.8
    with pytest.raises(ValueError, match="which of 'large', 'middle', 'small' each stands for"):
        model.fit(OLD, np.random.default_rng(0).permutation(CLASS))


def test_dates_beside_vectors_in_polars_with_target_labels():
    more = {"day": pd.date_range("2024", periods=len(OLD)), "e": list(np.eye(3)[OLD["floor"]])}
    old, new = (pl.from_pandas(table.assign(**more)) for table in (OLD, NEW))
    model = sm.AdaptedClassifier(random_state=0)
    model.fit(old, CLASS, X_target_labeled=new[:30], y_target=NEW_CLASS[:30])
    assert sm.rows_to_label(model, new, 180, purpose="assess").min() == 30


@pytest.mark.parametrize("kind", [sm.AdaptedClassifier, sm.LabelShift])
def test_the_command_gives_a_pipeline_of_documents_its_one_column(kind, tmp_path):
    documents = [f"the {label} shop, number {place % 9}" for place, label in enumerate(CLASS)]
    pipeline = make_pipeline(TfidfVectorizer(), LogisticRegression())
    model = kind(pipeline).fit(documents, CLASS, X_target=documents[:50])
    sm.save(model, path := tmp_path / "model")
    pd.DataFrame({"text": documents}).to_csv(tmp_path / "new.csv", index=False)
    trust = shlex.join(f"--trust={name}" for name in trusted_types(path))
    assert frame(f"predict {path} {tmp_path}/new.csv {trust}")["prediction"].tolist() == [*CLASS]
