"""The registration as a candidate: an SVM on the moved source and the matched target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.rows import has_middle_values, spaced_rows
from shiftmatch.base.transforms import View, softened, softening_for
from shiftmatch.dmm.candidates import REGISTRATION, trial_on_sample
from shiftmatch.dmm.plan import ROUGH
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.registration import Registration, prepare_registration
from shiftmatch.ensemble.fit import Candidate
from shiftmatch.learners.svm import SVMLearner

_PROBED_ROWS = 500


@dataclass(frozen=True, eq=False)
class RegistrationPlan:
    """``run`` draws no random number, so it can run beside the machines."""

    problem: Problem
    prior: float
    is_aligned: bool
    view: View  # in the leading directions, with a total variance of 1
    run: Callable[[], Registration]

    @classmethod
    def of(cls, problem: Problem, rng: np.random.Generator) -> Self | None:
        """Return None if it could not get a vote."""
        tuned, shift = defaults.current, problem.shift
        supported = replace(shift, purity=shift.purity * _numeric_part(problem))
        # Its cells know the held-out rows, which so flatter it most where they count most.
        prior = tuned.registration_prior * supported.purity * (1 - shift.relevance)
        prior *= problem.machine_prior
        if not (
            problem.settings.committee and supported.has_clusters and prior >= tuned.least_weight
        ):
            return None
        is_aligned = shift.aligned_share > 0.5
        projection, sample = problem.views[is_aligned]
        leading = np.eye(sample.X.shape[1], dtype=sample.X.dtype)[
            :, : tuned.registration_directions
        ]
        leading /= np.sqrt(np.var(sample.X @ leading, axis=0, dtype=np.float64).sum()) or 1
        sample = replace(sample, X=sample.X @ leading).with_class_ratios(problem.loss.class_ratios)
        single = replace(sample, X=sample.X.astype(np.float32))
        run = prepare_registration(single.source, single.target, problem.graph, shift.purity, rng)
        return cls(problem, prior, is_aligned, View(projection.followed_by(leading), sample), run)

    def candidate(self, found: Registration, seed: int) -> Candidate:
        """A target row counts by the lead of its likeliest class over the next."""
        settings, (projection, sample) = self.problem.settings, self.view
        source, target, softening = sample.source, sample.target, softening_for(sample.X)
        leads = np.diff(np.sort(found.proba)[:, -2:])[:, 0]
        is_known, sureness = target.weight > 0, source.weight.mean() * leads / (leads.mean() or 1)
        matched = replace(
            sample,
            X=softened(np.vstack([source.X + found.moves, target.X]), softening),
            y=np.r_[source.y, np.where(is_known, target.y, found.proba.argmax(axis=1))],
            weight=np.r_[source.weight, np.where(is_known, target.weight, sureness)],
        )
        C, gamma = np.sqrt(sample.n_classes) / 2, defaults.current.gamma / matched.total_variance()
        learner = SVMLearner(
            settings.svm(settings.C or C, gamma, seed).set_params(tol=ROUGH.last_svm)
        )
        trial = trial_on_sample(self.problem, learner, matched)
        projection = replace(projection, softening=softening)
        return Candidate(
            REGISTRATION,
            learner,
            self.prior,
            projection,
            self.is_aligned,
            trial,
            share=settings.trust,
        )


def _numeric_part(problem: Problem) -> float:
    """Return the part of the variance outside 0/1 columns, which no map can move a little."""
    X = spaced_rows(problem.split.train.X, _PROBED_ROWS)
    if sparse.issparse(X):
        return 1.0
    variances = X.var(axis=0, dtype=np.float64)
    return float(variances[has_middle_values(X)].sum() / (variances.sum() or 1))
