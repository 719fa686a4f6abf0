"""What the caller knows of the target: a few labels, its class shares, the cost of a miss."""

import numpy as np
import pandas as pd
import pytest
from made_tables import customers
from numpy.testing import assert_allclose
from scipy import special
from sklearn.metrics import recall_score
from sklearn.neighbors import KNeighborsRegressor

from shiftmatch import AdaptedClassifier, AdaptedRegressor, MultiSourceClassifier
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.ensemble.stacking import stack

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.usefixtures("few_trees"),
]
OLD, VALUE, CLASS = customers(500, 0)
NEW, NEW_VALUE, NEW_CLASS = customers(800, 1, drift=0.2)


def with_and_without_labels(model, y, truth):
    labelled = {"X_target_labeled": NEW[:40], "y_target": truth[:40]}
    return [
        model.fit(OLD, y, X_target=NEW[40:], **more).score(NEW[40:], truth[40:])
        for more in (labelled, {})
    ]


def test_labels_reveal_a_moved_threshold():
    scores = with_and_without_labels(AdaptedClassifier(random_state=0), VALUE > 0, NEW_VALUE > 1.2)
    assert scores[0] > 0.84 and scores[1] < 0.75


def test_labels_reveal_a_new_offset_and_slope():
    scores = with_and_without_labels(AdaptedRegressor(random_state=0), VALUE, 1.5 * NEW_VALUE + 4)
    assert scores[0] > 0.7 and scores[1] < 0


@pytest.mark.parametrize("kind", [AdaptedClassifier, AdaptedRegressor])
def test_labels_cost_little_where_nothing_has_changed(kind):
    outcomes = (CLASS, NEW_CLASS) if kind is AdaptedClassifier else (VALUE, NEW_VALUE)
    labelled, plain = with_and_without_labels(kind(random_state=0), *outcomes)
    assert labelled > plain - 0.03


def test_a_member_that_memorises_the_labels_gains_nothing_by_it():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(340, 8))
    y = X.sum(axis=1) + rng.normal(size=340)
    model = AdaptedRegressor(KNeighborsRegressor(1), random_state=0)
    model.fit(X[:300], y[:300], X_target_labeled=X[300:], y_target=y[300:])
    assert model.members_[0]["kind"] == "estimator" and model.members_[0]["weight"] < 0.25


def refitted(outputs, y):
    identity = Calibration.identity(outputs.shape[2])
    members = [Member(None, None, identity, 1 / len(outputs))] * len(outputs)
    rows = Dataset.of(np.zeros((len(y), 1)), y)
    return stack(Ensemble(members, identity), outputs, rows, rows)


def test_many_labels_recover_the_true_vote():
    rng = np.random.default_rng(0)
    members = rng.normal(size=(3, 3000, 1))
    stacked = refitted(members, [1.2, 0.3, 0] @ members[:, :, 0] + 2 + rng.normal(0, 0.3, 3000))
    assert_allclose([*stacked.weights, *stacked.calibration.offsets], [1.2, 0.3, 0, 2], atol=0.03)
    members = special.log_softmax(rng.normal(0, 2, (3, 3000, 3)), axis=2)
    offsets = np.array([1, 0, -1])
    stacked = refitted(
        members, np.argmax(members[1] + offsets + rng.gumbel(size=(3000, 3)), axis=1)
    )
    assert stacked.weights[1] > 0.95
    assert_allclose(
        [stacked.calibration.slopes[0], *stacked.calibration.offsets], [1, *offsets], atol=0.15
    )


def test_sources_are_weighed_as_by_the_multi_source_classifier():
    rng = np.random.default_rng(0)
    X, ids = rng.normal(size=(900, 3)), np.repeat([1, 2, -1], 300)
    X[ids == 2, 1] += 4
    y = (X[:, 0] > 0) ^ (ids == 2)
    model = AdaptedClassifier(encoder="passthrough", random_state=0).fit(X, y, sample_domain=ids)
    peer = MultiSourceClassifier(random_state=0).fit(X, y, sample_domain=ids)
    assert_allclose(model.domain_weights_, peer.domain_weights_, atol=0.05)
    assert model.domain_weights_[0] > 0.55 and model.score(X[600:], y[600:]) > 0.9
    model.set_params(domain_weights={1: 0, 2: 1}).fit(X, y, sample_domain=ids)
    assert model.score(X[600:], y[600:]) < 0.3


def rare(n, share, seed):
    rng = np.random.default_rng(seed)
    is_rare = np.arange(n) < share * n
    return rng.normal(size=(n, 2)) + is_rare[:, None], np.where(is_rare, "fraud", "fine")


def test_class_weights_get_a_rare_class_predicted():
    (X, y), (target, truth) = rare(1000, 0.04, 0), rare(2000, 0.04, 1)
    models = [
        AdaptedClassifier(class_weight=weights, random_state=0).fit(X, y, X_target=target)
        for weights in (None, "balanced", {"fraud": 5})
    ]
    plain, balanced = (recall_score(truth, m.predict(target), average=None) for m in models[:2])
    assert plain[1] < 0.25 and balanced.min() > 0.6
    lead = models[2].decision_function(target) - models[0].decision_function(target)
    assert_allclose(lead, np.log(5))


def test_known_shares_are_met():
    (X, y), (target, truth) = rare(1000, 0.04, 0), rare(2000, 0.6, 1)
    shares = pd.Series(truth).value_counts()
    model = AdaptedClassifier(target_shares=shares, random_state=0).fit(X, y, X_target=target)
    assert_allclose(model.target_shares_, [0.4, 0.6])
    assert_allclose(model.predict_proba(target).mean(axis=0), [0.4, 0.6], atol=0.02)
    assert model.score(target, truth) > 0.72


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"class_weight": "equal"}, "balanced"),
        ({"class_weight": {"left": 2}}, "names \\['left'\\]"),
        ({"class_weight": {"leaves": -1}}, "class_weight"),
        ({"target_shares": {"leaves": 0.5}}, "no number for \\['stays'\\]"),
        ({"target_shares": [0.2, 0.3, 0.5]}, "a number for each"),
        ({"target_shares": [0, 0]}, "target_shares"),
    ],
)
def test_bad_weights_and_shares_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        AdaptedClassifier(**settings).fit(OLD, CLASS)
