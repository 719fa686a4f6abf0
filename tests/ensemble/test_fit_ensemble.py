"""The vote, and which candidates are fitted on which rows."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import holdout
from shiftmatch.base.transforms import DomainAffine
from shiftmatch.ensemble.fit import ANY_VOTE, Candidate, Trial, fit_ensemble
from shiftmatch.ensemble.losses import BrierLoss, Evaluation, SquaredLoss
from shiftmatch.ensemble.voting import voting_weights
from shiftmatch.learners.linear import LinearPredictor

X = np.random.default_rng(0).normal(size=(600, 1))
DATA = Dataset.of(X, X[:, 0])
BRIER = BrierLoss(np.ones(2), np.zeros(2))


@dataclass(eq=False)
class Offset:
    """Errs by a constant, and records how many rows each fit has learnt from."""

    error: float
    fits: list = field(default_factory=list)

    def fit(self, data):
        self.fits.append(np.count_nonzero(data.weight))
        return LinearPredictor(np.ones((1, 1)), np.array([self.error]))


def trial(error, **more):
    predictor = Offset(error).fit(DATA)
    return Trial(predictor, Evaluation(Calibration.identity(1), error**2), **more)


def fitted(*candidates, selectivity=1):
    return fit_ensemble(list(candidates), DATA, holdout(DATA), SquaredLoss(1), selectivity).ensemble


def test_where_errors_count_the_best_member_wins_outright():
    excess = BRIER.excess(np.array([0.3, 0.3, 0.05]))
    assert_array_equal(voting_weights(np.ones(3), excess, 15), [0, 0, 1])


def test_where_they_do_not_the_priors_decide():
    excess = BRIER.excess(np.array([0.1, 0.1, 0.5]))
    assert_allclose(voting_weights(np.array([2, 0, 6]), excess, 0), [0.25, 0, 0.75])


def test_a_quantitys_vote_falls_with_a_power_of_its_squared_error():
    ensemble = fitted(Candidate("a", Offset(1), 1), Candidate("b", Offset(-2), 1))
    assert_allclose(ensemble.weights, [0.8, 0.2])
    assert_allclose(ensemble.scores(DATA), X + 0.4)


def test_only_those_with_a_vote_and_required_ones_learn_from_all_rows():
    good, bad, required = Offset(1), Offset(100), Offset(100)
    fitted(
        Candidate("a", good, 1),
        Candidate("b", bad, 1),
        Candidate("c", required, 1, is_required=True),
    )
    assert (good.fits, bad.fits, required.fits) == ([400, 600], [400], [400, 600])


def test_a_transform_that_moves_no_labelled_row_needs_no_fit_of_its_own():
    learner, affine = Offset(1), DomainAffine(np.array([[0.0], [3]]), np.ones((2, 1)))
    ensemble = fitted(Candidate("a", learner, 1), Candidate("a", learner, 1, affine))
    assert learner.fits == [400, 600]
    assert_allclose(ensemble.scores(Dataset.of(X)), X + 1 - 1.5)


def test_on_a_large_table_a_trial_must_earn_its_fit_and_is_then_evaluated_again():
    plain, earns, fails = Offset(1), Offset(0.5), Offset(0.5)
    with defaults.changed(exact_rows=500, sample_rows=90):
        ensemble = fitted(
            Candidate("a", plain, 1),
            Candidate("b", earns, 1, trial=trial(2, refit_from=ANY_VOTE)),
            Candidate("c", fails, 1, trial=trial(50, refit_from=ANY_VOTE)),
        )
    assert (plain.fits, earns.fits, fails.fits) == ([570], [570], [])
    assert_allclose(ensemble.weights, [0.2, 0.8, 0])


@pytest.mark.parametrize(("error", "weight"), [(0.01, 0.5), (2, 0.2)])
def test_held_out_rows_that_a_member_has_seen_count_only_against_it(error, weight):
    seen = Candidate("a", Offset(error), 1, trial=trial(error, saw_test_rows=True))
    assert fitted(seen, Candidate("b", Offset(1), 1)).weights[0] == pytest.approx(weight)


def test_a_member_that_gives_a_target_one_answer_is_flat():
    test = Dataset.of(X, np.int64(X[:, 0] > 0))
    loss, scores = BRIER, np.c_[-X, X]
    assert loss.evaluate(test, scores, scores).flatness == 0
    assert loss.evaluate(test, scores, 0 * scores).flatness == pytest.approx(1)
