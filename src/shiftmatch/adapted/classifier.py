"""DMM's committee with the caller's own classifier, or with trees and a linear model."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from shiftmatch.adapted.candidates import (
    anchor_candidates,
    are_worth_trees,
    class_candidates,
    fit_alignment,
    own_candidate,
    tree_learner,
)
from shiftmatch.adapted.class_priors import (
    check_class_weight,
    check_target_shares,
    threshold_offsets,
    with_priors,
)
from shiftmatch.adapted.dmm_member import (
    DMMCandidate,
    DMMLearner,
    DMMPredictor,
    anchor_of,
    backtested,
    class_selectivity,
    dmm_candidate,
    dmm_on_centres,
    outer_loss,
)
from shiftmatch.adapted.estimator import (
    Adapted,
    FoldFit,
    dataset_of,
    for_stacking,
    grouping_for,
    has_both_labels,
)
from shiftmatch.adapted.operating_point import class_aim
from shiftmatch.adapted.source import NewTarget, SourceMember, SourceSummary, source_members
from shiftmatch.base.calibration import decision_values, probabilities
from shiftmatch.base.centres import Grouping
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.domains import DomainClassifier
from shiftmatch.base.outcomes import check_learnt_classes, for_all_classes, learnt_codes
from shiftmatch.base.splits import Split, holdout
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import DomainAffine
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import encode_classes
from shiftmatch.base.warn import warn
from shiftmatch.diagnostics.repeats import with_repeats_grouped
from shiftmatch.diagnostics.shift import ShiftStatistics
from shiftmatch.diagnostics.warnings import AdaptationWarning
from shiftmatch.dmm.estimator import DMM
from shiftmatch.dmm.problem import Problem
from shiftmatch.ensemble.domain_folds import domain_folds
from shiftmatch.ensemble.ensemble import Ensemble
from shiftmatch.ensemble.fit import Candidate, EnsembleFit, fit_ensemble
from shiftmatch.ensemble.losses import BrierLoss
from shiftmatch.ensemble.stacking import cross_fit, stack
from shiftmatch.ensemble.voting import LearntVote
from shiftmatch.kernels.threads import side_by_side, single_threaded_blas
from shiftmatch.learners.external import OwnFit
from shiftmatch.partitions.outputs import by_partition
from shiftmatch.partitions.population import Population


class AdaptedClassifier(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, DomainClassifier, Adapted
):
    """Your classifier and `DMM`'s members in one committee, on arrays or raw tables.

    Each member is calibrated on held-out rows. Where the target lies within the source, the best
    one there leads; beyond it, the vote is shared. Target labels, if any, are learnt from by every
    member, and also refit the vote through cross-fitting.

    Parameters
    ----------
    estimator : classifier, optional
        Any classifier or pipeline, or a fitted one in a ``FrozenEstimator``. It gets X as given,
        with its names, categories and gaps. By default, boosted trees and a logistic regression.
    class_weight : "balanced" or dict, optional
        The cost of missing each class. It multiplies the probabilities, so a rare class is
        predicted more often. "balanced" is 1 over each class's share of the target.
    target_shares : dict or array-like in the order of ``classes_``, optional
        The classes' shares in the target, where you know them.
    threshold : float between 0 and 1, optional
        With two classes, the probability from which the rarer one in ``y`` is predicted. It leaves
        the probabilities as they are, and may be set after the fit.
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
        As in `DMM`, with the further members last.
    backtest_ : list of dict or None
        As in `DMM`. The unadapted model is ``estimator``, or the committee without a target.
    estimator_ : classifier or None
        The fitted copy of ``estimator``.
    dmm_ : DMM
        Fitted on the features, with centres for support vectors. It has the ``weights_``,
        ``history_`` and ``warnings_``, and `transform` is its projection.
    target_shares_ : ndarray of shape (n_classes,) or None
        The class shares that were given or assumed for the target.
    domains_, domain_weights_ : ndarray of shape (n_domains,)
        The ids of the labelled domains, and their shares.
    alpha_ : float
        The share of the labelled target rows.

    Examples
    --------
    >>> import pandas as pd
    >>> old = pd.DataFrame({"plan": ["basic", "plus"] * 20, "calls": [1.5, 6, None, 8] * 10})
    >>> new = old.assign(calls=old["calls"] + 1)
    >>> model = AdaptedClassifier(random_state=0).fit(old, ["stays", "leaves"] * 20, X_target=new)
    >>> model.predict(new[:3]).tolist()
    ['stays', 'leaves', 'stays']
    """

    classes_: Annotated[Array, "labels[k]"]
    learnt_classes_: Annotated[Array, "ints[w]"]  # the places of those that have weight
    target_shares_: Annotated[Array | None, "floats[k]?"]
    decision_offsets_: Annotated[Array | None, "floats[w]?"]  # for the estimator's own threshold
    cost_offsets_: Annotated[Array | None, "floats[w]?"] = None  # from the classes' weights
    rarest_class_: Annotated[int | None, "size[r]?"]  # its place among the learnt ones

    def __init__(
        self,
        estimator: Any = None,
        *,
        class_weight: Any = None,
        target_shares: Any = None,
        threshold: float | None = None,
        encoder: Any = "auto",
        alpha: float | str = "bound",
        domain_weights: Any = "bound",
        labeled_target_domain: int | None = None,
        backtest: bool | str = True,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight
        self.target_shares = target_shares
        self.threshold = threshold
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
        """Return each row's class. Without ``sample_domain``, the rows are target rows."""
        codes = self._class_logits(X, sample_domain).argmax(axis=1)
        return self.classes_[codes]

    @by_partition
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the committee's probabilities, times ``class_weight`` if there is one."""
        return probabilities(self._class_logits(X, sample_domain, to_decide=False))

    @by_partition
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each class's logit, or for two classes the second one's lead over the first."""
        return decision_values(self._class_logits(X, sample_domain))

    @by_partition
    def transform(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Project the rows' features as DMM's first matched machine does."""
        data = dataset_of(self, X, sample_domain)
        if self.estimator is not None and data.X_gaps is not None:
            self.ensemble_.members[1].outputs(data)  # refuses the gaps if `predict` would
        return self.dmm_.transform(data.X)

    @by_partition
    def novelty(self, X: RowsLike, *, sample_domain: ArrayLike | None = None) -> Array:
        """Return how unlike the labelled rows each row is, from 0 to 1, as `DMM.novelty` does."""
        data = dataset_of(self, X, sample_domain)
        return self.dmm_.novelty(data.X, sample_domain=data.domain)

    @property
    def dmm_(self) -> DMM:
        first = self.ensemble_.members[0].predictor
        if not isinstance(first, DMMPredictor):
            raise ValueError("An AdaptedClassifier must have a DMM as its first member.")
        return first.dmm

    def _fit_ensemble(
        self,
        data: Dataset,
        unlabelled: Dataset,
        plain: Array,
        seed: int,
        population: Population | None,
    ) -> Ensemble:
        self.classes_, codes = encode_classes(data.y, data.weight)
        learnt, own_codes = learnt_codes(codes, data.weight)
        self.learnt_classes_, labels = learnt, self.classes_[learnt]
        costs = check_class_weight(self.class_weight, self.classes_, learnt)
        shares = check_target_shares(self.target_shares, self.classes_, learnt)
        unweighted = replace(data, y=own_codes, weight=plain * np.isin(codes, learnt))
        self.rarest_class_ = len(learnt) - 1 - int(unweighted.class_shares()[::-1].argmin())
        threshold_offsets(self.threshold, len(learnt), self.rarest_class_)  # refuses a bad one now
        unweighted = with_repeats_grouped(unweighted)
        data = replace(unweighted, weight=data.weight)
        folds = domain_folds(unweighted, unlabelled, self.backtest)
        if shares is not None:
            data = replace(data, weight=data.weight * (shares / data.class_shares())[data.y])
        weights, (data, target) = data.weight, data.split_by_weight(unlabelled)

        learner, dmms = backtested(DMMLearner(labels, weights, target, shares is None, seed), folds)

        fit_members = partial(_fit_members, seed=seed, has_trees=are_worth_trees(data))

        def in_fold(place: int) -> FoldFit:
            train, split = folds[place].train, holdout(folds[place].train)
            own = OwnFit.of(self.estimator, labels, train, split)
            rows = train, folds[place].unlabelled, split
            fit = fit_members(dmms[place], own, *rows, LearntVote())
            return fit, _source_members(fit, dmms[place].problem, None)

        split = holdout(data)
        dmm = dmm_candidate(learner, data, split, is_sampled=population is not None)
        own = OwnFit.of(self.estimator, labels, data, split)
        learnt_vote = self._learn_vote(folds, in_fold)
        final = dmm.final_predictor  # if it is known, it can move onto centres meanwhile
        fit, centred = side_by_side(
            lambda: fit_members(dmm, own, data, target, split, learnt_vote, population),
            lambda: final and _on_centres(final, data, target),
        )
        if has_both_labels(data):
            learners = [candidate.learner for candidate in fit.candidates]
            outputs, rows = cross_fit(fit.ensemble.members, learners, data)
            stacked = stack(fit.ensemble, outputs, rows, data, dmm.problem.shift.likeness)
            fit = fit._replace(ensemble=stacked)
        centred = centred or _on_centres(fit.ensemble.members[0].predictor, data, target)
        fit = self._summarise(fit, data, *centred, dmm.problem, learnt_vote)
        self._describe(fit, shares)
        if population is not None:
            self.dmm_.weights_ = None
        for sentence in self.dmm_.warnings_.values():
            warn(sentence, AdaptationWarning)

        self.decision_offsets_ = None
        if costs is None and own and (aim := class_aim(own)):
            costs, self.decision_offsets_ = (
                (aim.offsets, None) if aim.moves_probabilities else (None, aim.offsets)
            )
            self.source_ = self.source_ and replace(self.source_, aim=costs)
        ensemble = fit.ensemble.pruned(0, 1)  # `dmm_` and `estimator_`
        ensemble, self.cost_offsets_ = with_priors(ensemble, data, unlabelled, shares, costs)
        return ensemble

    def _summarise(
        self,
        fit: EnsembleFit,
        data: Dataset,
        centred: DMMPredictor,
        grouping: Grouping,
        problem: Problem,
        learnt: LearntVote | None,
    ) -> EnsembleFit:
        """Put in the DMM on centres, as no other member holds rows. Keep what `adapt` needs."""
        first, *others = fit.ensemble.members
        self.ensemble_ = replace(fit.ensemble, members=[replace(first, predictor=centred), *others])
        fit, novelty = fit._replace(ensemble=self.ensemble_), self.dmm_.novelty_
        members, self.source_ = _source_members(fit, problem, learnt), None
        if novelty is not None:
            self.source_ = SourceSummary.of(data, grouping, novelty, members, learnt)
        return fit

    def _aim(self, source: SourceSummary, target: NewTarget, seed: int) -> Ensemble:
        costs = check_class_weight(self.class_weight, self.classes_, self.learnt_classes_)
        shares = check_target_shares(self.target_shares, self.classes_, self.learnt_classes_)
        data, shift, labels = source.rows(), target.shift, self.classes_[self.learnt_classes_]
        dmm = dmm_on_centres(labels, source, target, shares is None, seed)
        loss = outer_loss(dmm.problem)
        others = self._source_candidates(data, shift, target.alignment)
        candidates = [dmm.candidate, *source.with_trials(others, loss)]
        selectivity = class_selectivity(shift)
        fit = fit_ensemble(candidates, data, holdout(data), loss, selectivity, source.learnt_vote())
        self._describe(fit, shares)
        costs = source.aim if costs is None else costs
        ensemble = fit.ensemble.pruned(0, 1)
        ensemble, self.cost_offsets_ = with_priors(ensemble, data, target.rows, shares, costs)
        return ensemble

    def _source_candidates(
        self, data: Dataset, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> list[Candidate]:
        trees, rest = tree_learner(0, None), (data, lambda: alignment, shift)
        others = class_candidates(self._own_candidate(), *rest, trees)
        return others + anchor_candidates(trees, *rest)

    def _revote(
        self, source: SourceSummary, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> Ensemble:
        data, k = source.rows(), len(self.learnt_classes_)
        loss, selectivity = BrierLoss(np.ones(k), np.zeros(k)), class_selectivity(shift)
        candidates = source.with_trials(self._source_candidates(data, shift, alignment), loss)
        fit = fit_ensemble(candidates, data, holdout(data), loss, selectivity, source.learnt_vote())
        return fit.ensemble.pruned()

    def _describe(self, fit: EnsembleFit, shares: Array | None) -> None:
        self.ensemble_ = fit.ensemble
        first, *rest = fit.describe()
        inner = [{**m, "weight": m["weight"] * first["weight"]} for m in self.dmm_.members_]
        self.members_ = inner + rest
        assumed = self.dmm_.target_shares_ if shares is None else shares
        self.target_shares_ = (
            None
            if assumed is None
            else np.bincount(self.learnt_classes_, assumed, len(self.classes_))
        )

    def _class_logits(
        self, X: RowsLike, sample_domain: ArrayLike | None, to_decide: bool = True
    ) -> Array:
        logits = self._logits(dataset_of(self, X, sample_domain))
        if to_decide and (offsets := decision_offsets(self)) is not None:
            logits = logits + offsets
        return for_all_classes(self, logits)

    @property
    def _n_features_out(self) -> int:
        return len(self.dmm_.components_)

    def __check_stored__(self) -> None:
        width = self.features_.output_width(getattr(self, "n_features_in_", 1))
        check_learnt_classes(self, self.ensemble_.n_outputs(width))
        if self.source_ is not None:
            self.source_.check_sizes(width, len(self.learnt_classes_))
        if self.backtest_answers_ is not None:
            self.backtest_answers_.check_sizes(len(self.learnt_classes_))
        require(self.dmm_.n_features_in_ == width, "Its DMM must be of the model's features.")


def _on_centres(predictor: Any, data: Dataset, target: Dataset) -> tuple[DMMPredictor, Grouping]:
    dmm = predictor.dmm
    grouping = grouping_for(dmm.ensemble_.members, dmm.novelty_.projection, data, target)
    with single_threaded_blas():
        return predictor.on_centres(grouping, None), grouping


def _source_members(
    fit: EnsembleFit, problem: Problem, learnt: LearntVote | None
) -> list[SourceMember]:
    members = source_members(fit, range(1, len(fit.candidates)), outer_loss(problem), learnt)
    return [*members, anchor_of(fit.ensemble.members[0].predictor, problem)]


def _fit_members(
    dmm: DMMCandidate,
    own: OwnFit | None,
    data: Dataset,
    target: Dataset,
    split: Split,
    learnt: LearntVote | None,
    population: Population | None = None,
    *,
    seed: int,
    has_trees: bool,
) -> EnsembleFit:
    loss, trees = outer_loss(dmm.problem), tree_learner(seed, learnt)
    align = partial(fit_alignment, data, target)
    others = class_candidates(
        own_candidate(own, loss), data, align, dmm.problem.shift, trees, has_trees
    )
    candidates = for_stacking([dmm.candidate, *others], data)
    return fit_ensemble(
        candidates, data, split, loss, class_selectivity(dmm.problem.shift), learnt, population
    )


def decision_offsets(model: AdaptedClassifier) -> Array | None:
    """Return what a threshold adds to the logits of the probabilities, if there is one."""
    if model.threshold is None:
        return model.decision_offsets_
    return threshold_offsets(model.threshold, len(model.learnt_classes_), model.rarest_class_)


def decides_by_probability(model: Any) -> bool:
    """Whether it is an ensemble of ours that predicts its likeliest class, so need not be asked."""
    return isinstance(model, DMM) or (
        isinstance(model, AdaptedClassifier) and decision_offsets(model) is None
    )


def matching_part(model: Any) -> Any:
    """Return what has the model's ``weights_`` and ``history_``: its DMM, or else the model."""
    return model.dmm_ if isinstance(model, AdaptedClassifier) else model
