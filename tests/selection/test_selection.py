import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from shiftmatch import LSSA, TCA, DomainScaler
from shiftmatch.datasets import make_shifted
from shiftmatch.selection import (
    CircularScorer,
    ImportanceWeightedScorer,
    NeighbourScorer,
    SourceKFold,
    SourceScorer,
    SourceShuffleSplit,
)

TASK = make_shifted(90, 60, 10, n_classes=3, random_state=0)
ORDER = np.random.default_rng(0).permutation(150)
X, y, IDS = (part[ORDER] for part in TASK.stacked())
SCORERS = {
    "source": lambda X, ids: SourceScorer(ids),
    "importance": ImportanceWeightedScorer,
    "circular": CircularScorer,
}


@pytest.mark.parametrize("kind", [SourceKFold, SourceShuffleSplit])
def test_splits_train_on_every_target_row_and_test_on_stratified_source_rows(kind):
    labels = np.where(IDS < 0, None, y)
    splits = list(kind(IDS, n_splits=3).split(X, labels))
    assert len(splits) == kind(IDS, n_splits=3).get_n_splits() == 3
    for train, test in splits:
        assert (IDS[test] > 0).all()
        assert sorted([*train, *test]) == list(range(150))
        assert np.ptp(np.bincount(y[test])) <= 1


def test_k_fold_tests_each_source_row_once_with_any_kind_of_y():
    for labels in (y, X[:, 0], None):
        tested = np.concatenate([test for _, test in SourceKFold().split(X, labels, groups=IDS)])
        assert sorted(tested) == list(np.flatnonzero(IDS > 0))


@pytest.mark.parametrize("name", SCORERS)
def test_a_search_scores_alike_with_routing_on_or_off_and_reads_no_target_label(name):
    pipeline = make_pipeline(DomainScaler(), "passthrough", TCA())
    rows = np.where(IDS[:, None] < 0, 30 * X + 100, X)
    search = GridSearchCV(
        pipeline,
        {"tca__estimator": [DummyClassifier(), None]},
        cv=SourceKFold(IDS, n_splits=2),
        scoring=SCORERS[name](rows, IDS),
        error_score="raise",
    )
    search.fit(rows, y, domainscaler__sample_domain=IDS, tca__sample_domain=IDS)
    unrouted = search.cv_results_["mean_test_score"]
    assert search.best_params_ == {"tca__estimator": None} and search.best_score_ > 0.5
    with config_context(enable_metadata_routing=True):
        search.set_params(cv=SourceKFold(n_splits=2))
        search.fit(rows, np.where(IDS < 0, 99, y), sample_domain=IDS)
    assert_allclose(search.cv_results_["mean_test_score"], unrouted)


@pytest.mark.parametrize("name", SCORERS)
def test_frames_sparse_rows_and_text_labels_score_alike(name):
    def run(rows, labels):
        options = {"cv": SourceShuffleSplit(IDS, n_splits=1), "params": {"sample_domain": IDS}}
        return cross_val_score(TCA(), rows, labels, scoring=SCORERS[name](rows, IDS), **options)

    expected = run(X, y)
    assert_allclose(run(sparse.csr_matrix(X), y), expected, atol=1e-4)
    frame = pd.DataFrame(X, index=ORDER).add_prefix("x")
    assert_allclose(run(frame, pd.Series(np.array(list("abc"))[y], index=ORDER)), expected)


def test_the_source_scorer_uses_the_source_map_and_the_given_metric():
    model = LSSA(n_components=3).fit(X, y, sample_domain=IDS)
    source = IDS > 0
    predicted = model.predict(X[source], sample_domain=IDS[source])
    assert (predicted != model.predict(X[source])).any()
    scorer = SourceScorer(IDS, metric=balanced_accuracy_score)
    expected = pytest.approx(balanced_accuracy_score(y[source], predicted))
    assert scorer(model, X[source], y[source]) == expected
    assert scorer(model, X, y, sample_domain=IDS) == expected
    assert model.score(X, y, sample_domain=IDS) == expected


def test_importance_weights_recover_the_target_accuracy_under_covariate_shift():
    rng = np.random.default_rng(0)
    source, target = rng.normal(0, 1, (400, 1)), rng.normal(0.8, 0.5, (400, 1))
    labels, ids = source[:, 0] > 0, np.repeat([1, -1], 400)
    model = DummyClassifier(strategy="constant", constant=1).fit(source, labels.astype(int))
    estimate = ImportanceWeightedScorer(np.vstack([source, target]), ids)(model, source, labels)
    assert SourceScorer(ids)(model, source, labels) == pytest.approx(0.5, abs=0.05)
    assert estimate == pytest.approx(np.mean(target > 0), abs=0.1)


def test_circular_validation_is_the_reverse_models_accuracy():
    Xs, ys, Xt = TASK.X_source, TASK.y_source, TASK.X_target
    model = TCA(n_components=3).fit(Xs[30:], ys[30:], X_target=Xt)
    reverse = TCA(n_components=3).fit(Xt, model.predict(Xt), X_target=Xs)
    rows, _, ids = TASK.stacked()
    assert CircularScorer(rows, ids)(model, Xs[:30], ys[:30]) == reverse.score(Xs[:30], ys[:30])
    assert_array_equal(ids, TASK.stacked()[2])


def test_circular_validation_of_a_model_that_predicts_one_class():
    model = TCA(DummyClassifier()).fit(X, y, sample_domain=IDS)
    assert CircularScorer(X, IDS)(model, X[IDS > 0], y[IDS > 0]) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: SourceKFold(5), "n_splits="),
        (lambda: SourceKFold(IDS, n_splits=1), "n_splits"),
        (lambda: next(SourceKFold().split(X, y)), "needs sample_domain"),
        (lambda: next(SourceKFold(IDS[1:]).split(X, y)), "has 150 rows"),
        (lambda: next(SourceKFold(-abs(IDS)).split(X, y)), "no source rows"),
        (lambda: SourceScorer(IDS, metric="accuracy"), "metric must be a function"),
        (lambda: SourceScorer(IDS)(None, X, y, sample_domain=-abs(IDS)), "no source rows"),
        (lambda: ImportanceWeightedScorer(X, abs(IDS)), "needs target rows"),
        (lambda: CircularScorer(X[1:], IDS), "has 149 rows"),
        (
            lambda: CircularScorer(X, IDS)(
                DecisionTreeClassifier().fit(X[IDS > 0], y[IDS > 0]), X, y
            ),
            "takes no sample_domain",
        ),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_neighbours_agree_under_a_boundary_that_spares_the_clusters():
    rows = np.random.default_rng(0).normal(size=(400, 2))
    rows[:, 0] += 10 * (np.arange(400) % 2)
    ids, clusters = np.repeat([1, -1], 200), np.arange(400) % 2
    scorer, tree = NeighbourScorer(rows, ids), DecisionTreeClassifier(max_depth=1)
    assert scorer(tree.fit(rows, clusters)) == pytest.approx(1)
    assert 0.5 < scorer(tree.fit(rows, rows[:, 1] > 0)) < 0.98
    assert scorer(DummyClassifier().fit(rows, clusters)) == 0
    assert (
        abs(scorer(DummyClassifier(strategy="uniform", random_state=0).fit(rows, clusters))) < 0.15
    )


@pytest.mark.parametrize("routing", [False, True])
def test_a_search_takes_the_scorer_of_neighbours(routing):
    with config_context(enable_metadata_routing=routing):
        judging = {"cv": SourceKFold(IDS, n_splits=2), "scoring": NeighbourScorer(X, IDS)}
        search = GridSearchCV(TCA(), {"n_components": [2, 6]}, error_score="raise", **judging)
        search.fit(X, y, sample_domain=IDS)
    assert 0.2 < search.best_score_ <= 1
