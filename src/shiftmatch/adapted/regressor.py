"""A committee for a quantity: the caller's regressor or boosted trees, kernel ridge and ridge."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.adapted.candidates import (
    fit_alignment,
    own_candidate,
    quantity_candidates,
    tree_learner,
)
from shiftmatch.adapted.correction import with_correction
from shiftmatch.adapted.estimator import (
    Adapted,
    FoldFit,
    dataset_of,
    for_stacking,
    grouping_for,
    has_both_labels,
)
from shiftmatch.adapted.operating_point import quantile_aim
from shiftmatch.adapted.source import NewTarget, SourceSummary, source_members
from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.domains import DomainRegressor
from shiftmatch.base.splits import Split, holdout
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import DomainAffine, View, principal_views
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import check_magnitude
from shiftmatch.diagnostics.novelty import Novelty, fit_novelty, novelty_of
from shiftmatch.diagnostics.repeats import with_repeats_grouped
from shiftmatch.diagnostics.shift import ShiftStatistics, measure_shift
from shiftmatch.ensemble.domain_folds import domain_folds
from shiftmatch.ensemble.ensemble import Ensemble
from shiftmatch.ensemble.fit import Candidate, EnsembleFit, fit_ensemble
from shiftmatch.ensemble.losses import Loss, SquaredLoss
from shiftmatch.ensemble.voting import LearntVote
from shiftmatch.learners.external import OwnFit
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.partitions.population import Population


class AdaptedRegressor(DomainRegressor, Adapted):
    """Your regressor, kernel ridge and ridge regression in one committee, on arrays or raw tables.

    Where the target lies within the source, the best member on held-out rows leads. Beyond it,
    where trees go flat, the vote is shared. Target labels, if any, are learnt from by every member,
    and also refit the members' weights and the offset through cross-fitting. One more member then
    corrects the sources' model by its residuals on those labels. Members that see each domain with
    its own offset and spread removed vote as far as the evidence is for that.

    Parameters
    ----------
    estimator : regressor, optional
        Any regressor or pipeline, or a fitted one in a ``FrozenEstimator``. It gets X as given,
        with its names, categories and gaps. By default, boosted trees.
    encoder : "auto", "passthrough" or TableEncoder, default="auto"
        How the other members get their features. "auto" encodes a data frame as `TableEncoder`
        does, standardises a dense array, and leaves sparse rows alone. "passthrough" is for
        features that are on one scale already, such as pixels and embeddings.
    alpha : float in [0, 1] or "bound", default="bound"
        The share of labelled target rows in the members' loss. "bound" leaves it to
        ``domain_weights``.
    domain_weights : {"bound", "uniform", "pooled"}, array-like or mapping, default="bound"
        Each labelled domain's share, as in `MultiSourceClassifier`.
    labeled_target_domain : int, optional
        The ``sample_domain`` of labelled target rows.
    backtest : bool or "forward", default=True
        With three or more sources, hold some out in turn to learn the vote. "forward" takes their
        ids for an order in time, and never learns from a later one.
    random_state : int or RandomState, optional

    Attributes
    ----------
    members_ : list of dict
        For each member: its ``kind``, ``view``, ``held_out_rmse`` and ``weight``. Once target
        labels have refitted them, the weights may be negative, and need not sum to 1. The
        corrected member's error is on the target's labels alone.
    offset_ : float
        Added to the weighted sum.
    floor_ : float or None
        The least prediction: 0 if no label is negative.
    backtest_, estimator_, domains_, domain_weights_, alpha_
        As in `AdaptedClassifier`.
    """

    novelty_: Annotated[Novelty | None, "Novelty?"]
    floor_: Annotated[float | None, "floats[]?"]

    def __init__(
        self,
        estimator: Any = None,
        *,
        encoder: Any = "auto",
        alpha: float | str = "bound",
        domain_weights: Any = "bound",
        labeled_target_domain: int | None = None,
        backtest: bool | str = True,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.encoder = encoder
        self.alpha = alpha
        self.domain_weights = domain_weights
        self.labeled_target_domain = labeled_target_domain
        self.backtest = backtest
        self.random_state = random_state

    @by_partition
    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's quantity. Without ``sample_domain``, the rows are target rows."""
        predicted = self._logits(dataset_of(self, X, sample_domain))[:, 0]
        return predicted if self.floor_ is None else np.maximum(predicted, self.floor_)

    @by_partition
    def novelty(self, X: RowsLike, *, sample_domain: ArrayLike | None = None) -> Array:
        """Return how unlike the labelled rows each row is, from 0 to 1, as `DMM.novelty` does."""
        data = dataset_of(self, X, sample_domain)
        return novelty_of(self.novelty_, data.X, data.domain)

    @property
    def offset_(self) -> float:
        return float(self.ensemble_.calibration.offsets[0])

    def _fit_ensemble(
        self,
        data: Dataset,
        unlabelled: Dataset,
        plain: Array,
        seed: int,
        population: Population | None,
    ) -> Ensemble:
        check_magnitude(data.y, "y")
        unweighted = with_repeats_grouped(replace(data, weight=plain))
        folds = domain_folds(unweighted, unlabelled, self.backtest)
        data, target = replace(unweighted, weight=data.weight).split_by_weight(unlabelled)

        split = holdout(data)
        own = OwnFit.of(self.estimator, None, data, split)
        quantile = quantile_aim(own) if own else None
        loss = quantile or SquaredLoss(split.test.y.var())

        def in_fold(place: int) -> FoldFit:
            train, split = folds[place].train, holdout(folds[place].train)
            own = OwnFit.of(self.estimator, None, train, split)
            rows = (train, folds[place].unlabelled)
            shift = _measure(*rows, seed)[0]
            fit = _fit_members(own, *rows, split, loss, shift, seed, LearntVote())
            return fit, source_members(fit, range(len(fit.candidates)), loss, None)

        shift, views = _measure(data, target, seed)
        learnt = self._learn_vote(folds, in_fold)
        fit = _fit_members(own, data, target, split, loss, shift, seed, learnt)
        places = range(len(fit.candidates))
        if has_both_labels(data):
            fit = with_correction(fit, data, unlabelled, quantile)
        self.members_, self.floor_ = fit.describe(), 0.0 if data.y.min() >= 0 else None

        novelty = fit_novelty(views, shift.coverage)[0]
        grouping = grouping_for([], novelty.projection, data, target)
        fit = fit._replace(ensemble=fit.ensemble.on_centres(grouping))
        self.novelty_, self.source_ = novelty.on_centres(grouping), None
        aim = np.array([quantile.excess_mean if quantile else 0.0])
        if self.novelty_ is not None:
            members = source_members(fit, places, loss, learnt)
            source = SourceSummary.of(data, grouping, self.novelty_, members, learnt)
            self.source_ = replace(source, aim=aim)
        return fit.ensemble.shifted(aim).pruned(0)  # `estimator_`

    def _aim(self, source: SourceSummary, target: NewTarget, seed: int) -> Ensemble:
        fit = self._source_fit(source, target.shift, target.alignment)
        self.members_, self.novelty_ = fit.describe(), target.novelty
        return fit.ensemble.shifted(np.zeros(1) if source.aim is None else source.aim).pruned(0)

    def _source_candidates(
        self, data: Dataset, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> list[Candidate]:
        own, trees = self._own_candidate(), tree_learner(0, None)
        return quantity_candidates(own, data, lambda: alignment, shift, trees)

    def _revote(
        self, source: SourceSummary, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> Ensemble:
        return self._source_fit(source, shift, alignment).ensemble.pruned()

    def _source_fit(
        self, source: SourceSummary, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> EnsembleFit:
        data, learnt = source.rows(), source.learnt_vote()
        loss = SquaredLoss(data.y.var())
        candidates = source.with_trials(self._source_candidates(data, shift, alignment), loss)
        return fit_ensemble(candidates, data, holdout(data), loss, _selectivity(shift), learnt)

    @property
    def cost_offsets_(self) -> Array | None:
        return self.source_.aim if self.source_ else None

    def __check_stored__(self) -> None:
        width = self.features_.output_width(getattr(self, "n_features_in_", 1))
        require(self.ensemble_.n_outputs(width) == 1, "A regressor must have one output.")
        if self.novelty_ is not None:
            self.novelty_.check_width(width)
        if self.source_ is not None:
            self.source_.check_sizes(width, 1)
        if self.backtest_answers_ is not None:
            self.backtest_answers_.check_sizes(1)


def _fit_members(
    own: OwnFit | None,
    data: Dataset,
    target: Dataset,
    split: Split,
    loss: Loss,
    shift: ShiftStatistics,
    seed: int,
    learnt: LearntVote | None,
) -> EnsembleFit:
    shift, trees = replace(shift, has_backtest=learnt is not None), tree_learner(seed, learnt)
    align = partial(fit_alignment, data, target)
    candidates = quantity_candidates(own_candidate(own, loss), data, align, shift, trees)
    candidates = for_stacking(candidates, data)
    return fit_ensemble(candidates, data, split, loss, _selectivity(shift), learnt)


def _selectivity(shift: ShiftStatistics) -> float:
    tuned = defaults.current
    return tuned.least_quantity_selectivity + tuned.quantity_selectivity * shift.relevance


def _measure(data: Dataset, target: Dataset, seed: int) -> tuple[ShiftStatistics, list[View]]:
    """Also return the views of the sample, which the novelty needs."""
    tuned, rows = defaults.current, data.numbers()
    if not rows.in_source.any():
        rows, target = Dataset.of(data.X, data.y, data.weight), target.take(np.arange(0))
    few = [each.sorted_sample(tuned.sample_rows) for each in (rows, target.without_labels())]
    sample, rng = few[0].followed_by(few[1]), np.random.default_rng(seed)
    views = principal_views(sample, tuned.directions, rng, aligned=not sample.in_source.all())
    return measure_shift(*(view.sample for view in views)), views
