"""Which domains are held out, and what is learnt from them."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special
from sklearn.dummy import DummyClassifier

from shiftmatch import AdaptedClassifier
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import TARGET_ID, Dataset
from shiftmatch.diagnostics.repeats import with_repeats_grouped
from shiftmatch.ensemble.backtest import FoldOutputs, backtest
from shiftmatch.ensemble.domain_folds import domain_folds
from shiftmatch.ensemble.ensemble import Ensemble, Member

RANDOM = np.random.default_rng(0)
TARGET = Dataset.of(RANDOM.normal(size=(50, 3)))
KEYS = [("plain", False, 0), ("other", False, 0)]


def sources(count, rows, group=None):
    n = count * rows
    X = np.random.default_rng(1).normal(size=(n, 3))
    return Dataset.of(X, np.arange(n) % 2, domain=np.arange(n) // rows, group=group)


def test_two_sources_or_a_refusal_give_no_folds():
    assert len(domain_folds(sources(3, 40), TARGET, True)) == 3
    assert domain_folds(sources(2, 40), TARGET, True) == []
    assert domain_folds(sources(3, 40), TARGET, False) == []


@pytest.mark.parametrize(("count", "rows"), [(5, 900), (40, 100), (2000, 2), (6, 5000)])
def test_the_folds_are_few_and_small_and_share_no_domain(count, rows):
    folds = domain_folds(sources(count, rows), TARGET, True)
    assert len(folds) == 4
    assert sum(len(fold.train) for fold in folds) < 1.4 * count * rows
    for fold in folds:
        assert 250 <= len(fold.test) <= 602
        assert not np.isin(fold.train.domain, fold.test.domain).any()
        assert not fold.asked.weight.any() and not fold.asked.in_source.any()


@pytest.mark.parametrize("count", [3, 6, 100])
def test_going_forward_no_fold_learns_from_a_later_domain(count):
    folds = domain_folds(sources(count, 30), TARGET, "forward")
    assert all(fold.train.domain.max() < fold.test.domain.min() for fold in folds)
    assert folds[-1].test.domain.max() == count - 1


def test_groups_that_fill_every_domain_stay_on_one_side():
    folds = domain_folds(sources(4, 60, group=np.arange(240) % 60), TARGET, True)
    assert len(folds) == 4
    for fold in folds:
        assert len(fold.test) == 20 and not np.isin(fold.train.group, fold.test.group).any()


def test_rows_that_every_domain_repeats_stay_on_one_side():
    data = sources(4, 60)
    X = np.tile(data.X[:60], (4, 1)) + 0.001 * RANDOM.normal(size=(240, 3))
    folds = domain_folds(with_repeats_grouped(replace(data, X=X)), TARGET, True)
    assert len(folds) == 4
    for fold in folds:
        assert not np.isin(fold.train.index % 60, fold.test.index % 60).any()


def test_a_fold_has_targets_as_the_real_fit_has():
    data, several = sources(40, 30), replace(TARGET, domain=-1 - np.arange(50) % 2)
    one, many, none = (
        domain_folds(data, target, True)[0] for target in (TARGET, several, TARGET.spaced(0))
    )
    assert set(one.unlabelled.domain) == {TARGET_ID}
    assert len(set(many.unlabelled.domain)) == len(set(many.test.domain)) > 1
    assert len(none.unlabelled) == 0 < len(none.asked)


def test_a_class_of_one_domain_is_always_learnt():
    data = sources(3, 40)
    data.y[:5] = 2
    assert all(fold.train.n_classes == 3 for fold in domain_folds(data, TARGET, True))


def outputs_of(make, unfair=()):
    """``make`` gives a fold's labels, and its two members' outputs."""
    folds = []
    for domain in range(4):
        y, outputs = make(np.random.default_rng(domain))
        test = Dataset.of(np.zeros((len(y), 1)), y, domain=np.full(len(y), domain))
        truth = np.eye(2)[y] if test.has_classes else y[:, None]
        identity = Calibration.identity(truth.shape[1])
        ensemble = Ensemble([Member(None, None, identity, 0.5)] * 2, identity)
        found = np.array(outputs), truth, {KEYS[0]: (1.0, outputs[0])}
        folds.append(FoldOutputs(test, KEYS, ensemble, *found, list(unfair)))
    return folds


def classes(sureness, useless):
    def make(rng):
        logits = rng.normal(0, 2, (2, 500, 2))
        y = np.argmax(logits[1] + rng.gumbel(size=(500, 2)), axis=1)
        return y, special.softmax(sureness * logits[[1 - useless, 1]], axis=2)

    return make


def test_the_member_that_holds_in_other_domains_gets_the_vote():
    vote, answers = backtest(outputs_of(classes(1, useless=True)))
    scores = answers.scores()
    assert vote.factors[KEYS[1]] > 8 * vote.factors[KEYS[0]]
    assert [entry["domain"] for entry in scores] == [0, 1, 2, 3]
    assert all(entry["adapted"] > 0.75 > 0.6 > entry["unadapted"] for entry in scores)


def test_members_that_are_too_sure_get_a_lower_slope():
    right, sure = (backtest(outputs_of(classes(s, False))).vote.slope for s in (1, 4))
    assert right == pytest.approx(1, abs=0.1) and sure < 0.55


def test_a_quantity_is_shrunk_towards_its_mean_as_far_as_it_errs():
    def make(rng):
        y = rng.normal(size=500)
        return y, [(y + rng.normal(size=500))[:, None]] * 2

    vote, answers = backtest(outputs_of(make))
    assert vote.slope == pytest.approx(0.5, abs=0.06)
    assert_allclose([(s["adapted"], s["unadapted"]) for s in answers.scores()], 0.71, atol=0.08)


def test_a_member_that_may_know_the_rows_cannot_lead():
    vote = backtest(outputs_of(classes(1, useless=True), unfair=KEYS[1:])).vote
    assert vote.factors[KEYS[1]] <= vote.factors[KEYS[0]] and vote.slope <= 1


def test_the_unadapted_score_is_of_the_callers_estimator_or_else_of_the_committee():
    """Nothing shifts. A linear member leads the trees, which is no gain from adapting."""
    rng = np.random.default_rng(0)
    X, site = rng.normal(size=(900, 20)), np.arange(900) // 300
    ours, own = (
        AdaptedClassifier(estimator, random_state=0)
        .fit(X, X.sum(axis=1) > 0, sample_domain=site, X_target=-X)
        .backtest_
        for estimator in (None, DummyClassifier())
    )
    assert all(abs(s["adapted"] - s["unadapted"]) < 0.05 < 0.85 < s["unadapted"] for s in ours)
    assert all(s["unadapted"] < 0.6 < 0.85 < s["adapted"] for s in own)
