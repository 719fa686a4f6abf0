import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from made_tables import customers
from mapie.classification import SplitConformalClassifier
from mapie.regression import CrossConformalRegressor, SplitConformalRegressor
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

from shiftmatch import DMM, AdaptedClassifier, AdaptedRegressor, TableEncoder
from shiftmatch.selection import SourceKFold

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
OLD, VALUE, CLASS = customers(300, 0)
NEW, NEW_VALUE, NEW_CLASS = customers(300, 1, drift=0.2)
NUMBERS = ["use", "age", "rating"]


@pytest.fixture(params=[AdaptedClassifier, AdaptedRegressor])
def model(request):
    return request.param(random_state=0)


def outcome(model):
    return CLASS if is_classifier(model) else VALUE


def outputs(model, old=OLD, new=NEW):
    model.fit(old, outcome(model), X_target=new)
    return model.predict_proba(new) if is_classifier(model) else model.predict(new)


@pytest.mark.parametrize(
    "estimator",
    [
        AdaptedClassifier(),
        AdaptedRegressor(),
        AdaptedClassifier(LogisticRegression(max_iter=10_000)),
        AdaptedRegressor(Ridge()),
    ],
    ids=repr,
)
def test_scikit_learn_checks(estimator):
    check_estimator(estimator, on_skip=None)


def test_every_kind_of_frame_gives_the_same_answer(model):
    expected = outputs(model)
    texts = [table.astype({"region": str}) for table in (OLD, NEW)]
    for convert in (lambda table: table.iloc[:, ::-1], pl.from_pandas, pa.table):
        assert_allclose(outputs(model, *map(convert, texts)), expected, atol=1e-6)


def test_a_seed_repeats_a_fit_and_the_input_is_not_modified(model):
    old, new = OLD.copy(), NEW.copy()
    assert_array_equal(outputs(model, old, new), outputs(clone(model)))
    assert old.equals(OLD) and new.equals(NEW)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(NEW), model.predict(NEW))


def test_an_array_may_have_gaps_and_any_units(model):
    old, new = OLD[NUMBERS].to_numpy(), NEW[NUMBERS].to_numpy()
    units = 2.0 ** np.array([-20, 0, 20])
    assert_allclose(outputs(model, old * units, new * units), outputs(model, old, new), atol=1e-6)
    more, values, classes = customers(3000, 2, drift=0.2)
    assert model.score(more[NUMBERS].to_numpy(), classes if is_classifier(model) else values) > 0.75


def test_sparse_rows_stay_sparse(model):
    X = sparse.random(200, 200_000, 1e-4, format="csr", random_state=np.random.default_rng(0))
    signal = np.arange(200) % 2
    X = sparse.hstack([X / 10, signal[:, None]], format="csr")
    model.fit(X[:100], signal[:100], X_target=X[100:])
    assert model.score(X[100:], signal[100:]) > 0.9


def test_domains_may_be_named_either_way(model):
    y, both = outcome(model), pd.concat([OLD, NEW], ignore_index=True)
    labels = NEW_CLASS if is_classifier(model) else NEW_VALUE
    model.fit(OLD, y, X_target=NEW[30:], X_target_labeled=NEW[:30], y_target=labels[:30])
    expected, ids = model.predict(NEW), np.repeat([1, 2, -1], [300, 30, 270])
    model.set_params(labeled_target_domain=2).fit(both, np.r_[y, labels], sample_domain=ids)
    assert np.mean(model.predict(NEW) == expected) > 0.99


def test_in_a_pipeline_and_a_search(model):
    both, ids = pd.concat([OLD, NEW]), np.repeat([1, -1], 300)
    y = np.tile(outcome(model), 2)
    inner = LogisticRegression() if is_classifier(model) else Ridge()
    pipeline = make_pipeline(TableEncoder(), model)
    grid = {f"{pipeline.steps[-1][0]}__estimator": [None, inner]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(pipeline, grid, cv=SourceKFold(n_splits=2), error_score="raise")
        search.fit(both, y, sample_domain=ids)
    assert search.cv_results_["mean_test_score"].min() > 0.45


def test_conformal_sets_and_intervals_cover():
    test, values, classes = customers(1000, 2, drift=0.2)
    fitted = AdaptedClassifier(random_state=0).fit(OLD, CLASS, X_target=NEW)
    sets = SplitConformalClassifier(fitted, 0.9).conformalize(NEW, NEW_CLASS).predict_set(test)[1]
    assert 0.85 < sets[classes[:, None] == fitted.classes_].mean() < 0.95
    mapie = SplitConformalRegressor(AdaptedRegressor(random_state=0), 0.9, prefit=False)
    mapie.fit(OLD, VALUE, fit_params={"X_target": NEW}).conformalize(NEW, NEW_VALUE)
    crossed = CrossConformalRegressor(AdaptedRegressor(random_state=0), 0.9, cv=3)
    for each in (mapie, crossed.fit_conformalize(NEW, NEW_VALUE)):
        low, high = each.predict_interval(test)[1][:, :, 0].T
        assert 0.85 < np.mean((low <= values) & (values <= high)) < 0.98


def test_dmms_attributes_are_those_of_its_member():
    model = AdaptedClassifier(random_state=0).fit(OLD, CLASS, X_target=NEW)
    plain = DMM().fit(OLD[NUMBERS[:2]].to_numpy(), CLASS, X_target=NEW[NUMBERS[:2]].to_numpy())
    assert vars(plain).keys() <= vars(model.dmm_).keys() and not hasattr(model, "trust_")
    assert model.transform(NEW).shape == (300, len(model.dmm_.components_))
    assert sum(member["weight"] for member in model.members_) == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "change", "message"),
    [
        ({"estimator": "trees"}, {}, "estimator must be a"),
        ({"estimator": Ridge}, {}, "estimator must be a"),
        ({"encoder": "none"}, {}, "encoder must be"),
        ({"alpha": 2}, {}, "alpha"),
        ({"alpha": "best"}, {}, "alpha"),
        ({"domain_weights": [1, 2]}, {}, "length 1"),
        ({}, {"X_target": NEW.drop(columns="age")}, "age|features"),
        ({}, {"X_target": NEW.assign(age=np.inf)}, "'age'.*infinite"),
        ({}, {"X_target_labeled": NEW}, "given together"),
    ],
)
def test_bad_input_is_named_and_leaves_no_half_of_a_fit(model, settings, change, message):
    before = model.fit(OLD[:30], outcome(model)[:30]).predict(NEW)
    model.set_params(**settings)
    with pytest.raises(ValueError, match=message):
        model.fit(OLD, outcome(model), **{"X_target": NEW} | change)
    assert_array_equal(model.predict(NEW), before)


def test_the_wrong_kind_of_estimator_is_refused():
    with pytest.raises(ValueError, match="must be a classifier"):
        AdaptedClassifier(Ridge()).fit(OLD, CLASS)
    with pytest.raises(ValueError, match="must be a regressor"):
        AdaptedRegressor(LogisticRegression()).fit(OLD, VALUE)


@pytest.mark.parametrize("n_source", [2, 3, 12])
@pytest.mark.parametrize(("n_target", "n_labelled"), [(1, 0), (0, 1), (5, 2)])
def test_very_few_rows(model, n_source, n_target, n_labelled):
    X, y = np.random.default_rng(0).normal(size=(20, 2)), np.arange(20) % 2
    target = {"X_target": X[-n_target:]} if n_target else {}
    if n_labelled:
        target |= {"X_target_labeled": X[12 : 12 + n_labelled], "y_target": y[:n_labelled]}
    model.fit(X[:n_source], y[:n_source], **target)
    assert np.isfinite(getattr(model, "predict_proba", model.predict)(X)).all()


@pytest.mark.parametrize("unit", [0, 1e-12, 1e9])
def test_a_quantity_may_be_constant_or_in_any_unit(unit):
    def predicted(unit):
        labelled = {"X_target_labeled": NEW[:20], "y_target": unit * NEW_VALUE[:20]}
        return AdaptedRegressor(random_state=0).fit(OLD, unit * VALUE, **labelled).predict(NEW)

    assert_allclose(predicted(unit), unit * predicted(1), atol=0.05 * unit + 1e-300)
