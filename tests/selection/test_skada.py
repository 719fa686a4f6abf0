"""Our estimators in skada's pipelines, splitters and scorers."""

from importlib import import_module

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

import shiftmatch
from shiftmatch.datasets import make_shifted
from shiftmatch.selection import CircularScorer, SourceKFold

TASK = make_shifted(60, 60, 6, shift=0.3, random_state=1)
X, y, IDS = TASK.stacked()
IDS[:10] = 2
y[IDS < 0] = -1
ADAPTING = ["DMM", "KMM", "TCA", "TJM", "LSSA", "AlphaWeightedClassifier", "MultiSourceClassifier"]


@pytest.fixture
def skada():
    # Importing skada turns metadata routing on for good, unless a context puts it back.
    with config_context(enable_metadata_routing=True):
        module = pytest.importorskip("skada")
        import_module("skada.metrics")
        import_module("skada.model_selection")
        yield module


def make(name):
    model = getattr(shiftmatch, name)()
    quick = {"random_state": 0, "n_rounds": 2}
    return model.set_params(**{key: quick[key] for key in quick.keys() & model.get_params().keys()})


@pytest.mark.parametrize("name", ADAPTING)
def test_a_pipeline_predicts_as_the_steps_do_by_hand(skada, name):
    pipeline = skada.make_da_pipeline(shiftmatch.DomainScaler(), make(name))
    pipeline.fit(X, y.copy(), sample_domain=IDS)
    scaled = shiftmatch.DomainScaler().fit_transform(X, sample_domain=IDS)
    expected = make(name).fit(scaled, y, sample_domain=IDS).predict(scaled[IDS < 0])
    assert_array_equal(pipeline.predict(TASK.X_target), expected)
    score = pipeline.score(TASK.X_target, TASK.y_target, sample_domain=IDS[IDS < 0])
    assert score == np.mean(expected == TASK.y_target)


@pytest.mark.parametrize("name", ADAPTING)
def test_skadas_scorers_and_splitter_judge_our_estimators(skada, name):
    model = make(name).set_score_request(sample_weight=True)
    if name in ("KMM", "TCA", "TJM", "LSSA"):
        model.set_params(estimator=LogisticRegression())
    splitter = skada.model_selection.SourceTargetShuffleSplit(1, test_size=0.4, random_state=0)
    scorers = [skada.metrics.ImportanceWeightedScorer(), skada.metrics.CircularValidation()]
    if hasattr(model, "predict_proba"):
        scorers.append(skada.metrics.PredictionEntropyScorer())
    for scorer in scorers:
        pipeline = skada.make_da_pipeline(StandardScaler(), clone(model))
        search = GridSearchCV(pipeline, {}, cv=splitter, scoring=scorer, refit=False)
        search.set_params(error_score="raise").fit(X, y.copy(), sample_domain=IDS)
        entropy = isinstance(scorer, skada.metrics.PredictionEntropyScorer)
        assert -np.log(2) / 2 < search.best_score_ < 0 if entropy else search.best_score_ > 0.6


@pytest.mark.parametrize("name", ["WeightedSVC", "WeightedLinearSVC"])
def test_our_svms_take_the_weights_of_skadas_adapters(skada, name):
    svm = make(name).set_fit_request(sample_weight=True)
    pipeline = skada.make_da_pipeline(skada.GaussianReweightAdapter(), svm)
    pipeline.fit(X, y.copy(), sample_domain=IDS)
    assert_array_equal(pipeline[-1].get_estimator().classes_, [0, 1])
    assert np.mean(pipeline.predict(TASK.X_target) == TASK.y_target) > 0.7


def test_our_splitter_and_scorer_judge_skadas_estimators(skada):
    options = {"cv": SourceKFold(n_splits=2), "scoring": CircularScorer(X, IDS)}
    search = GridSearchCV(skada.CORAL(), {}, error_score="raise", **options)
    assert search.fit(X, y.copy(), sample_domain=IDS).best_score_ > 0.6
