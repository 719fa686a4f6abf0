"""The candidates of the adapted estimators, other than DMM. A new member is listed here."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import has_middle_values
from shiftmatch.base.transforms import DomainAffine
from shiftmatch.diagnostics.shift import ShiftStatistics
from shiftmatch.dmm.candidates import GAUSSIAN
from shiftmatch.ensemble.fit import Candidate, Learner, Trial, with_aligned_share
from shiftmatch.ensemble.losses import Loss
from shiftmatch.ensemble.voting import LearntVote
from shiftmatch.learners.external import ExternalLearner, OwnFit
from shiftmatch.learners.kernel_ridge import KernelRidgeLearner
from shiftmatch.learners.linear import LogisticLearner, RidgeLearner
from shiftmatch.learners.trees import TreeLearner

OWN, BOOSTED, CAUTIOUS = "estimator", "boosted trees", "cautious trees"
Align: TypeAlias = Callable[[], DomainAffine | None]  # called only if that view may get a vote
_LEAST_PRIOR = 0.05  # a candidate with less could hardly get a vote, so it is not fitted


def class_candidates(
    own: Candidate | None,
    data: Dataset,
    align: Align,
    shift: ShiftStatistics,
    trees: TreeLearner,
    has_trees: bool = True,
) -> list[Candidate]:
    """``own`` is the caller's estimator. Without it, ``has_trees`` is `are_worth_trees`."""
    h, has_target_labels = shift.relevance, not data.in_source.all()
    prior = defaults.current.flexible_prior * h + has_target_labels
    boosted = Candidate(BOOSTED, trees, prior)
    if own is not None:
        # It reads the rows as given, so it yields to DMM as far as the evidence is for aligning.
        own = own._replace(prior=own.prior * (1 + h) * (1 - shift.aligned_share))
        return [own, *[boosted] * _needs_trees(own, data)]
    cautious = Candidate(CAUTIOUS, replace(trees, is_cautious=True), 1 + h, is_required=True)
    linear = Candidate("logistic regression", LogisticLearner(), 1)
    plain = [cautious, *[boosted] * (prior >= _LEAST_PRIOR), linear]
    if not has_trees:
        return _with_aligned(
            [linear._replace(is_required=True)], [linear], data, align, shift.aligned_share
        )
    return _with_aligned(plain, [cautious, linear], data, align, shift.aligned_share)


def quantity_candidates(
    own: Candidate | None,
    data: Dataset,
    align: Align,
    shift: ShiftStatistics,
    trees: TreeLearner,
) -> list[Candidate]:
    tuned = defaults.current
    reach = 1 - tuned.tree_discount * (1 - shift.coverage)
    boosted = Candidate(BOOSTED, trees, tuned.flexible_prior * reach, is_required=True)
    if own is None:
        first = [boosted, Candidate(CAUTIOUS, replace(trees, is_cautious=True), reach)]
    else:
        first = [own, *[boosted] * _needs_trees(own, data)]
    smooth = [
        Candidate("kernel ridge", KernelRidgeLearner(trees.is_quick), 1),
        Candidate("ridge", RidgeLearner(tuned.ridge_penalty, tuned.linear_rows), 1),
    ]
    alignable = [*[boosted] * (boosted in first), *smooth]
    return _with_aligned(first + smooth, alignable, data, align, shift.aligned_share)


def tree_learner(seed: int, learnt: LearntVote | None) -> TreeLearner:
    return TreeLearner(seed, is_quick=learnt is not None and learnt.is_in_fold)


def own_candidate(own: OwnFit | None, loss: Loss) -> Candidate | None:
    """The caller's estimator always learns from all rows, since it is shown as ``estimator_``."""
    if own is None:
        return None
    learner, split, held_out, scores = own
    evaluation = loss.evaluate(split.test, scores)
    trial = Trial(learner.on_all_rows, evaluation, saw_test_rows=held_out is learner.on_all_rows)
    return Candidate(OWN, learner, defaults.current.flexible_prior, trial=trial)


def anchor_candidates(
    learner: Learner, data: Dataset, align: Align, shift: ShiftStatistics
) -> list[Candidate]:
    """The Gaussian anchor, for a new target whose own DMM has only centres to learn from."""
    anchor = [Candidate(GAUSSIAN, learner, 1)]
    return _with_aligned(anchor, anchor, data, align, shift.aligned_share)


def fit_alignment(data: Dataset, unlabelled: Dataset) -> DomainAffine | None:
    """Return the map that gives each column of the target the source's mean and spread.

    Columns of two values are left alone, as a category cannot be a little more present. Sparse rows
    get no map, as it would fill them.
    """
    rows = data.numbers().followed_by(unlabelled)
    if sparse.issparse(rows.X) or rows.in_source.all() or not rows.in_source.any():
        return None
    return DomainAffine.aligning(rows).onto_source(has_middle_values(data.source.X))


def _with_aligned(
    plain: list[Candidate], alignable: list[Candidate], data: Dataset, align: Align, share: float
) -> list[Candidate]:
    """Target labels may give a vote to aligned members that would have none."""
    is_wanted = share >= defaults.current.least_weight or not data.in_source.all()
    if not is_wanted or (alignment := align()) is None:
        return plain
    aligned = [Candidate(c.name, c.learner, c.prior, alignment, is_aligned=True) for c in alignable]
    return with_aligned_share(plain + aligned, share)


def are_worth_trees(data: Dataset) -> bool:
    """Each class costs trees of its own, and no leaf can single out a class of fewer rows."""
    tuned, k = defaults.current, data.n_classes
    return k <= tuned.tree_classes or len(data) >= k * tuned.leaf_rows


def _needs_trees(own: Candidate, data: Dataset) -> bool:
    """A frozen model cannot learn from the target's labels, so trees do that for it."""
    is_frozen = isinstance(own.learner, ExternalLearner) and own.learner.is_frozen
    return is_frozen and not data.in_source.all()
