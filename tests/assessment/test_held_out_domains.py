"""With several sources, what happened on the held-out ones speaks for the target."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge

import shiftmatch as sm

pytestmark = [
    pytest.mark.filterwarnings("ignore::shiftmatch.AdaptationWarning"),
    pytest.mark.usefixtures("few_trees"),
]

SITE = np.arange(1200) // 200


def sites(differing):
    """Five sources and a target, which differ in their instruments or in their class shares."""
    rng = np.random.default_rng(0)
    shares = np.array([0.1, 0.9, 0.15, 0.85, 0.5, 0.9])[SITE] if differing == "shares" else 0.5
    y = 1 * (rng.random(1200) < shares)
    X = rng.normal(size=(1200, 3)) + [2.5, 0, 0] * y[:, None]
    if differing == "instruments":
        X[:, 0] += np.array([-3, 2.5, 0, 4, -1.5, 3])[SITE]
    return X[:1000], y[:1000], X[1000:], y[1000:]


def words(found):
    return " ".join(str(found).split())


def test_harm_is_named_without_a_label():
    X, y, new, truth = sites("shares")
    model = sm.CORAL(LogisticRegression()).fit(X, y, X_target=new)
    assert model.score(new, truth) < LogisticRegression().fit(X, y).score(new, truth) - 0.1
    given = {"X_target": new, "sample_domain": SITE[:1000], "metric": "accuracy"}
    found = sm.assess(model, X, y, **given, random_state=0)
    assert (found.verdict, found.n_labels) == ("harmed", 0)
    assert "Adapting probably harmed" in words(found) and "harmed on" in words(found)
    assert found.interval[0] < model.score(new, truth) < found.interval[1]


@pytest.mark.parametrize("kind", [sm.AdaptedClassifier, sm.DMM])
def test_a_committee_brings_its_own_backtest_also_from_a_file(kind, tmp_path):
    X, y, new, truth = sites("instruments")
    model = kind(random_state=0).fit(X[::2], y[::2], sample_domain=SITE[:1000:2], X_target=new)
    sm.save(model, tmp_path / "m")
    found = sm.assess(sm.load(tmp_path / "m"), X[1::2], y[1::2], X_target=new, random_state=0)
    assert found.verdict == "helped" and "Adapting helped on" in words(found)
    assert found.interval[0] < model.score(new, truth) < found.interval[1]
    for ours, own in zip(found.backtest, model.backtest_, strict=True):
        assert ours == pytest.approx({key: own[key] for key in ours})


def test_several_targets_are_scored_as_the_model_predicts_with_their_ids():
    X, y, new, truth = sites("instruments")
    new, truth = np.r_[X[800:], new], np.r_[y[800:], truth]
    ids = np.where(SITE < 4, SITE, 3 - SITE)
    model = sm.AdaptedClassifier(random_state=0)
    model.fit(np.r_[X[:800], new], np.r_[y[:800], 0 * truth], sample_domain=ids)
    accuracy = np.mean(model.predict(new, sample_domain=ids[800:]) == truth)
    assert accuracy > model.score(new, truth) + 0.05
    given = {"X_target": None, "X_target_labeled": new, "y_target": truth, "random_state": 0}
    found = sm.assess(model, X[:800], y[:800], sample_domain=ids, **given)
    assert found.estimate == pytest.approx(accuracy, abs=0.01)
    blind = sm.assess(model, X[:800], y[:800], sample_domain=ids, X_target=new, random_state=0)
    assert blind.interval[0] < accuracy < blind.interval[1]
    order = np.random.default_rng(0).permutation(400)
    mixed = {"X_target": new[order], "sample_domain": np.r_[ids[:800], ids[800:][order]]}
    for half in sm.assess(model, X[:800], y[:800], **mixed, by=order % 2, random_state=0).values():
        assert half.estimate == pytest.approx(accuracy, abs=0.08)


def test_the_backtest_follows_a_threshold_that_is_set_later():
    X, y, new, _ = sites("instruments")
    model = sm.AdaptedClassifier(random_state=0).fit(X, y, sample_domain=SITE[:1000], X_target=new)
    recalls = []
    for threshold in (0.5, 0.99):
        model.set_params(threshold=threshold)
        given = {"X_target": new, "metric": "recall", "pos_label": model.rarest_class_}
        recalls.append([each["adapted"] for each in sm.assess(model, X, y, **given).backtest])
    assert np.mean(recalls[1]) < np.mean(recalls[0]) - 0.3


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_quantity_gets_an_estimate(is_ours):
    """Each site has its own offset, so a new one errs by more than the source's rows do."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 3))
    y = 3 * X[:, 0] + rng.normal(size=1200) + np.array([1, -1, 1.5, -1.5, 0, 1.2])[SITE]
    (X, new), (y, truth), told = (
        np.split(X, [1000]),
        np.split(y, [1000]),
        {"sample_domain": SITE[:1000]},
    )
    model = (
        sm.AdaptedRegressor(random_state=0).fit(X, y, X_target=new, **told)
        if is_ours
        else Ridge().fit(X, y)
    )
    found = sm.assess(model, X, y, X_target=new, **{} if is_ours else told)
    error = np.sqrt(np.mean((model.predict(new) - truth) ** 2))
    assert found.interval[0] < error < found.interval[1] < 3
    assert found.estimate == pytest.approx(error, rel=0.25) and "held out" in words(found)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"sample_domain": SITE[:1000] - 1}, "negative"),
        ({"sample_domain": SITE[:1100]}, "sample_domain has shape"),
        ({"sample_domain": SITE}, "must be negative for the target"),
        ({"groups": SITE[:7]}, "groups must"),
        ({"groups": "patient"}, "column 'patient'"),
        ({"by": SITE}, "by must"),
    ],
)
def test_bad_arguments(change, said):
    X, y, new, _ = sites("shares")
    with pytest.raises(ValueError, match=said):
        sm.assess(LogisticRegression().fit(X, y), X, y, X_target=new, **change)
