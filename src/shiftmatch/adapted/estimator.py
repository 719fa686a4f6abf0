"""The fit that `AdaptedClassifier` and `AdaptedRegressor` share."""

import copy
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from shiftmatch.adapted.candidates import OWN, tree_learner
from shiftmatch.adapted.categories import without_rare_categories
from shiftmatch.adapted.features import Features, fit_features
from shiftmatch.adapted.source import NewTarget, SourceMember, SourceSummary, unadapted_members
from shiftmatch.base import defaults
from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.centres import Grouping
from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.dataset import TARGET_ID, Dataset
from shiftmatch.base.domains import DomainEstimator, Domains, ids_of_new_rows, split_domains
from shiftmatch.base.frames import is_lazy
from shiftmatch.base.given import check_new_given
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.outcomes import with_checked_labels
from shiftmatch.base.stored import Unchecked
from shiftmatch.base.transforms import DomainAffine, Projection
from shiftmatch.base.types import Array, Given, RowsLike, Seed
from shiftmatch.base.validation import check_magnitude, recorded_names, seeded_generator
from shiftmatch.base.warn import silenced
from shiftmatch.base.wrapped import PARTIAL_FIT_ERRORS, check_same_kind
from shiftmatch.diagnostics.shift import ShiftStatistics
from shiftmatch.diagnostics.targets import with_nearest_targets
from shiftmatch.ensemble.backtest import backtest, fold_outputs
from shiftmatch.ensemble.backtest_answers import BacktestAnswers
from shiftmatch.ensemble.domain_folds import DomainFold, check_backtest
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.ensemble.fit import Candidate, EnsembleFit
from shiftmatch.ensemble.voting import LearntVote
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.learners.external import ExternalEstimator
from shiftmatch.learners.svm import SVMPredictor
from shiftmatch.mixing.domain_weights import is_bound, weigh_domains
from shiftmatch.partitions.arguments import sampled_arguments, sampled_rows
from shiftmatch.partitions.population import Population
from shiftmatch.partitions.sampling import TARGET_PARTS

FoldFit: TypeAlias = tuple[EnsembleFit, list[SourceMember]]  # and its members that need no target


class Adapted(DomainEstimator):
    """Makes the features and weighs the domains. A subclass then fits the ensemble."""

    __metadata_request__fit: ClassVar = {"X_target_labeled": True, "y_target": True, "groups": True}
    estimator: Any
    encoder: Any
    alpha: float | str
    domain_weights: Any
    labeled_target_domain: int | None
    backtest: bool | str
    random_state: Seed
    n_features_in_: Annotated[int, "size[d]?"]  # documents have no columns
    features_: Annotated[Features, "Features"]
    ensemble_: Annotated[Ensemble, "Ensemble"]
    domains_: Annotated[Array, "ints[j]"]
    domain_weights_: Annotated[Array, "floats[j]"]
    alpha_: Annotated[float, "floats[]"]
    source_: Annotated[SourceSummary | None, "SourceSummary?"]
    backtest_answers_: Annotated[BacktestAnswers | None, "BacktestAnswers?"] = None
    saw_target_: Annotated[bool, "flag?"] = True
    column_types_: ColumnTypes | None
    cost_offsets_: Any  # what class weights add to the logits, or a quantile to the mean
    members_: Unchecked
    backtest_: Unchecked

    @atomic_fit
    def fit(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: RowsLike | None = None,
        X_target_labeled: RowsLike | None = None,
        y_target: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Fit on labelled rows, adapting to the target. Without one, the best members lead.

        Target rows come as ``X_target``, or within X under a negative ``sample_domain``. Those that
        have labels come as ``X_target_labeled`` with ``y_target``. Other ids tell sources and
        targets apart. ``groups`` names the rows that belong together, such as a patient's visits.
        """
        check_backtest(self.backtest)
        if self.estimator is not None:
            check_same_kind(self, self.estimator)
        given, population = sampled_arguments(
            self,
            X=X,
            y=y,
            sample_weight=sample_weight,
            sample_domain=sample_domain,
            X_target=X_target,
            X_target_labeled=X_target_labeled,
            y_target=y_target,
            groups=groups,
        )
        domains = split_domains(self, check_values=False, **given)
        domains = with_checked_labels(self, domains)
        self.features_, labelled, unlabelled = fit_features(self.encoder, domains)
        population = population and replace(population, encode=self.features_.filled_of)
        raw = self._with_all_categories(domains)
        data = self.features_.dataset(labelled, raw[0])
        target_rows = self.features_.dataset(
            labelled[:0] if unlabelled is None else unlabelled, raw[1]
        )
        data = replace(data, group=domains.group)
        if domains.unlabeled_domain is not None:
            target_rows = replace(target_rows, domain=domains.unlabeled_domain)
        about = domains.y, domains.sample_weight, domains.domain, domains.in_target
        domains = Domains.of_rows(data.X, target_rows.X if len(target_rows) else None, *about)

        seed = int(seeded_generator(self.random_state).integers(2**31))
        alpha = None if is_bound(self.alpha) else self.alpha
        is_moot = is_bound(self.domain_weights) and np.ptp(domains.domain) == 0
        found = weigh_domains(domains, alpha, "pooled" if is_moot else self.domain_weights, seed)
        weights, self.domains_, self.domain_weights_, self.alpha_, _ = found
        ids = np.where(domains.in_target, TARGET_ID, domains.domain)
        data = with_nearest_targets(
            replace(data, y=domains.y, weight=weights, domain=ids), target_rows
        )
        self.saw_target_ = bool(len(target_rows) or not data.in_source.all())
        # The bound may leave out a source that the backtest can still learn from.
        plain = domains.sample_weight * (is_bound(self.domain_weights) | (weights > 0))
        with single_threaded_blas() if self.estimator is None else nullcontext():
            self.ensemble_ = self._fit_ensemble(data, target_rows, plain, seed, population)
        if self.column_types_ is not None:
            own, ignored = self._own_predictor(), self.features_.places_of("ignored")
            assert own is not None
            parts = [data, target_rows]
            self.column_types_ = without_rare_categories(self.column_types_, own, parts, ignored)
        self.ensemble_.plan_for(data.X)
        return self

    def adapt(self, X_target: RowsLike) -> Self:
        """Return a copy that is aimed at a new target, without the source's rows.

        The alignment, the vote, the class shares and the novelty are renewed. What was learnt of an
        earlier target is dropped, so the copy is the same whichever came before.

        Examples
        --------
        >>> from shiftmatch import AdaptedClassifier, datasets
        >>> task = datasets.make_shifted(500, 500, 20, random_state=0)
        >>> model = AdaptedClassifier(random_state=0).fit(task.X_source, task.y_source)
        >>> later, truth = model.adapt(task.X_target), task.y_target
        >>> later.score(task.X_target, truth) > model.score(task.X_target, truth)
        True
        """
        check_is_fitted(self)
        if self.source_ is None:
            raise ValueError(
                f"This model has no summary of its source, as it is of under {FEWEST_ROWS} rows, "
                "or from an earlier release. Fit it again."
            )
        aimed, seed = copy.copy(self), int(seeded_generator(self.random_state).integers(2**31))
        if is_lazy(X_target):
            X_target = sampled_rows(X_target, seed, "X_target", parts=TARGET_PARTS)[0].X
        aimed.features_ = self.features_.for_target(given_rows(self, X_target))
        rows = dataset_of(aimed, X_target).sorted_sample(defaults.current.sample_rows)
        if len(rows) < FEWEST_ROWS:
            raise ValueError(f"X_target must have at least {FEWEST_ROWS} rows; got {len(rows)}.")
        check_magnitude(rows.X, "X_target")
        with single_threaded_blas():
            aimed.ensemble_ = aimed._aim(self.source_, self.source_.measure(rows), seed)
        aimed.saw_target_ = True
        return aimed

    @property
    def estimator_(self) -> Any:
        """The fitted copy of ``estimator``, or None."""
        own = self._own_predictor()
        return own and own.estimator

    def _own_predictor(self) -> ExternalEstimator | None:
        predictors = (member.predictor for member in self.ensemble_.members)
        return next((each for each in predictors if isinstance(each, ExternalEstimator)), None)

    def _fit_ensemble(
        self,
        data: Dataset,
        unlabelled: Dataset,
        plain: Array,
        seed: int,
        population: Population | None,
    ) -> Ensemble:
        """``data`` has the caller's labels. ``plain`` has its weights before the domains' own."""
        raise NotImplementedError

    def _aim(self, source: SourceSummary, target: NewTarget, seed: int) -> Ensemble:
        """Like `_fit_ensemble`, but of members that are already fitted."""
        raise NotImplementedError

    def _source_candidates(
        self, data: Dataset, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> list[Candidate]:
        """Return the candidates that a `SourceSummary` has members for."""
        raise NotImplementedError

    def _revote(
        self, source: SourceSummary, shift: ShiftStatistics, alignment: DomainAffine | None
    ) -> Ensemble:
        """Return the source's members as they vote under this shift, without any costs."""
        raise NotImplementedError

    def _own_candidate(self) -> Candidate | None:
        """For `_aim`, where its learner is not needed."""
        prior = defaults.current.flexible_prior
        return None if self.estimator is None else Candidate(OWN, tree_learner(0, None), prior)

    def _learn_vote(
        self, folds: list[DomainFold], fit: Callable[[int], FoldFit]
    ) -> LearntVote | None:
        """Run the backtest. ``fit`` takes a fold's place."""
        outputs = []
        with silenced():  # the fit on all rows gives any warning that matters
            for place, fold in enumerate(folds):
                # The caller's estimator may not manage without a domain, which is no fault.
                with suppress(*PARTIAL_FIT_ERRORS * (self.estimator is not None)):
                    found, members = fit(place)
                    plain = self._source_candidates(fold.train.source, ShiftStatistics(), None)
                    plain = plain if self.estimator is None else plain[:1]
                    outputs.append(fold_outputs(fold, found, unadapted_members(members, plain)))
        self.backtest_ = self.backtest_answers_ = None
        if not outputs:
            return None
        vote, answers = backtest(outputs)
        self.backtest_, self.backtest_answers_ = answers.scores(), answers.to_keep()
        return vote

    def _logits(self, data: Dataset) -> Array:
        """The caller's estimator is asked even without a vote, so that it refuses what it would."""
        for member in self.ensemble_.members:
            if not member.weight and isinstance(member.predictor, ExternalEstimator):
                member.outputs(data)
        return self.ensemble_.logits(data)

    def _with_all_categories(self, domains: Domains) -> tuple[Given | None, Given | None]:
        """Return the rows for the caller's estimator. XGBoost refuses a category new to it."""
        self.column_types_ = None
        if self.estimator is None:
            return None, None
        labelled, unlabelled = domains.X_given, domains.X_unlabeled_given
        if (types := ColumnTypes.of(labelled)) is None:
            return labelled, unlabelled
        self.column_types_ = types = types.with_categories_of(unlabelled)
        return types.applied(labelled), types.applied(unlabelled)

    def __sklearn_is_fitted__(self) -> bool:
        return "ensemble_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if isinstance(self.estimator, BaseEstimator):
            theirs = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = theirs.allow_nan, theirs.sparse
        return tags


def dataset_of(model: Adapted, X: RowsLike, sample_domain: ArrayLike | None = None) -> Dataset:
    """Return new rows in each form that a member may need."""
    if not model.__sklearn_is_fitted__():  # scikit-learn's own check would double a request's time
        check_is_fitted(model)
    features, target_id = model.features_, model.labeled_target_domain
    needs_only_features = model.estimator is None and hasattr(model, "feature_names_in_")
    if (
        needs_only_features
        and features.lookups
        and (rows := features.lookups.encode(X)) is not None
    ):
        return features.dataset(rows, None, ids_of_new_rows(sample_domain, len(rows), target_id))
    given = given_rows(model, X)
    ids = ids_of_new_rows(sample_domain, given.shape[0], target_id)
    return features.dataset(
        features.of(given, ids >= 0), None if model.estimator is None else given, ids
    )


def given_rows(model: Adapted, X: RowsLike) -> Given:
    """Only the caller's estimator may need a column that the encoder has left out."""
    names = recorded_names(model)
    unused = model.features_.places_of(None) if model.estimator is None else []
    return check_new_given(model, X, [names[place] for place in unused if names])


def unadapted_copy(model: Adapted) -> Adapted:
    """Return what the caller would have without a target, with the same costs and threshold.

    That is their estimator, or else the committee. Without a summary, its first trees stand for it.
    """
    alone, source, costs = copy.copy(model), model.source_, model.cost_offsets_
    if source is not None and model.estimator is None:
        ensemble = model._revote(source, ShiftStatistics(), None)
    else:
        own = model.ensemble_.members[is_classifier(model)]
        identity = Calibration.identity(len(own.calibration.slopes))
        # Costs and thresholds act on calibrated scores. Without any, it answers as it does alone.
        aims = costs, getattr(model, "decision_offsets_", None), getattr(model, "threshold", None)
        is_aimed = source is not None and any(map(np.any, aims))
        calibration = source.members[0].member.calibration if source and is_aimed else identity
        ensemble = Ensemble([replace(own, calibration=calibration, weight=1.0)], identity)
    alone.ensemble_ = ensemble if costs is None else ensemble.shifted(costs)
    return alone


def realigned(model: Adapted, rows: Dataset) -> tuple[Ensemble, ShiftStatistics]:
    """A quick `adapt`, without DMM's matching and without any costs."""
    assert model.source_ is not None
    shift, alignment = model.source_.shift_of(rows)
    return model._revote(model.source_, shift, alignment), shift


def grouping_for(
    members: list[Member], view: Projection, data: Dataset, target: Dataset
) -> Grouping:
    """Group as many rows as the SVMs learnt from, in the projection of most weight, if any."""
    tuned = defaults.current
    svms = [(m, m.predictor.svm) for m in members if isinstance(m.predictor, SVMPredictor)]
    for member in sorted((member for member, _ in svms), key=lambda each: each.weight):
        view = member.transform if isinstance(member.transform, Projection) else view
    most = max([tuned.sample_rows, *(svm.shape_fit_[0] for _, svm in svms)])
    rows = data.numbers().sorted_sample(most)
    rows = rows.followed_by(target.without_labels().sorted_sample(tuned.sample_rows))
    with single_threaded_blas():
        return Grouping.of(rows, view)


def has_both_labels(data: Dataset) -> bool:
    """Whether there are labels of the target as well as of a source."""
    return 0 < data.n_source < len(data)


def for_stacking(candidates: list[Candidate], data: Dataset) -> list[Candidate]:
    """Target labels may give any candidate a vote, so with those all must be fitted."""
    return (
        [each._replace(is_required=True) for each in candidates]
        if has_both_labels(data)
        else candidates
    )
