"""The candidates of the adapted estimators, other than DMM. A new member is listed here.

Aligning the target removes a change of instrument, but also a real change of a quantity, and only
labels can tell which it is. So a quantity's aligned members start without a vote.
"""

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.splits import Split
from shiftmatch.base.transforms import DomainAffine, domain_moments
from shiftmatch.ensemble.fit import Candidate, Trial
from shiftmatch.ensemble.losses import Loss
from shiftmatch.learners.external import ExternalLearner
from shiftmatch.learners.kernel_ridge import KernelRidgeLearner
from shiftmatch.learners.linear import LogisticLearner, RidgeLearner
from shiftmatch.learners.trees import TreeLearner

_LEAST_PRIOR = 0.05  # a candidate with less could hardly get a vote, so it is not fitted


def class_candidates(
    own: Candidate | None, data: Dataset, alignment: DomainAffine | None, h: float, seed: int
) -> list[Candidate]:
    """``own`` is the caller's estimator, and ``h`` the relevance of the held-out rows."""
    tuned, has_target_labels = defaults.current, not data.in_source.all()
    trees = Candidate(
        "boosted trees", TreeLearner(seed), tuned.flexible_prior * h + has_target_labels
    )
    if own is not None:
        return [own._replace(prior=own.prior * (1 + h)), *[trees] * _needs_trees(own, data)]
    cautious = Candidate(
        "cautious trees", TreeLearner(seed, is_cautious=True), 1 + h, is_required=True
    )
    linear = Candidate("logistic regression", LogisticLearner(), 1)
    aligned_prior = tuned.aligned_member_prior * (1 - h)
    return [
        *_with_aligned(cautious, alignment, aligned_prior),
        *[trees] * (trees.prior >= _LEAST_PRIOR),
        *_with_aligned(linear, alignment, aligned_prior),
    ]


def quantity_candidates(
    own: Candidate | None, data: Dataset, alignment: DomainAffine | None, seed: int
) -> list[Candidate]:
    tuned = defaults.current
    boosted = Candidate("boosted trees", TreeLearner(seed), tuned.flexible_prior, is_required=True)
    trees = _with_aligned(boosted, alignment, 0)
    if own is None:
        first = [*trees, Candidate("cautious trees", TreeLearner(seed, is_cautious=True), 1)]
    else:
        first = [own, *trees * _needs_trees(own, data)]
    return [
        *first,
        *_with_aligned(Candidate("kernel ridge", KernelRidgeLearner(), 1), alignment, 0),
        *_with_aligned(
            Candidate("ridge", RidgeLearner(tuned.ridge_penalty, tuned.linear_rows), 1),
            alignment,
            0,
        ),
    ]


def external_candidate(learner: ExternalLearner, split: Split, loss: Loss) -> Candidate:
    """The caller's estimator always learns from all rows, since it is shown as ``estimator_``."""
    held_out = learner.fit(split.train)
    evaluation = loss.evaluate(split.test, held_out.scores(split.test))
    trial = Trial(learner.on_all_rows, evaluation, saw_test_rows=held_out is learner.on_all_rows)
    return Candidate("estimator", learner, defaults.current.flexible_prior, trial=trial)


def fit_alignment(data: Dataset, unlabelled: Dataset) -> DomainAffine | None:
    """Return the map that gives each column of the target the source's mean and spread.

    Columns of two values are left alone, as a category cannot be a little more present. Sparse rows
    get no map, as it would fill them.
    """
    parts = [rows.X for rows in (unlabelled, data.target) if len(rows)]
    if not parts or sparse.issparse(data.X) or not data.in_source.any():
        return None
    source = data.source
    is_between = (source.X.min(axis=0) < source.X) & (source.X.max(axis=0) > source.X)
    moments = domain_moments(source, stack_rows(*parts))
    return DomainAffine.aligning(*moments).onto_source(np.any(is_between, axis=0))


def _with_aligned(
    plain: Candidate, alignment: DomainAffine | None, prior: float
) -> list[Candidate]:
    aligned = Candidate(plain.name, plain.learner, prior, alignment, is_aligned=True)
    return [plain] if alignment is None else [plain, aligned]


def _needs_trees(own: Candidate, data: Dataset) -> bool:
    """A frozen model cannot learn from the target's labels, so trees do that for it."""
    is_frozen = isinstance(own.learner, ExternalLearner) and own.learner.is_frozen
    return is_frozen and not data.in_source.all()
