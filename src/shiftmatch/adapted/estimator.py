"""The fit that `AdaptedClassifier` and `AdaptedRegressor` share."""

import copy
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, is_classifier
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from shiftmatch.adapted.features import Features, fit_features
from shiftmatch.adapted.guest import Guest, GuestFitter
from shiftmatch.adapted.lesson import Alignment, Batch, Lesson
from shiftmatch.adapted.panel import Panel
from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.domains import DomainEstimator, Domains, source_mask, split_domains
from shiftmatch.base.given import check_new_given
from shiftmatch.base.outcomes import with_checked_labels
from shiftmatch.base.types import Array, Given, RowsLike, Seed
from shiftmatch.base.validation import check_number, seeded_generator
from shiftmatch.base.warn import warn
from shiftmatch.base.wrapped import check_same_kind
from shiftmatch.dmm.novelty import Novelty
from shiftmatch.mixing.domain_weights import check_alpha, resolve_domain_weights, row_weights

_COMPLEXITY = 1600


class Adapted(DomainEstimator):
    """Makes features, weighs the domains, and has a subclass seat the members."""

    __metadata_request__fit: ClassVar = {"X_target_labeled": True, "y_target": True}
    estimator: Any
    encoder: Any
    alpha: float | str
    domain_weights: Any
    labeled_target_domain: int | None
    random_state: Seed
    features_: Features
    panel_: Panel
    novelty_: Novelty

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
    ) -> Self:
        """Fit on labelled rows, adapting to the target. Without one, the best members lead.

        Target rows come as ``X_target``, or within X under a negative ``sample_domain``. Those that
        have labels come as ``X_target_labeled`` with ``y_target``. Other ids tell sources apart.
        """
        if self.estimator is not None:
            check_same_kind(self, self.estimator)
        target = {"X_target": X_target, "X_target_labeled": X_target_labeled, "y_target": y_target}
        domains = split_domains(
            self, X, y, sample_weight, sample_domain=sample_domain, check_values=False, **target
        )
        domains = with_checked_labels(self, domains)
        self.features_, gapped, unlabelled = fit_features(self.encoder, domains)
        labelled, unseen = self._with_all_categories(domains)
        rows = Batch(labelled, gapped, self.features_.filled(gapped), ~domains.in_target)
        if unlabelled is not None:
            nowhere = np.zeros(domains.n_unlabeled, bool)
            unlabelled = Batch(unseen, unlabelled, self.features_.filled(unlabelled), nowhere)
        about = domains.y, domains.sample_weight, domains.domain, domains.in_target
        domains = Domains.of_rows(rows.filled, unlabelled and unlabelled.filled, *about)
        seed = int(seeded_generator(self.random_state).integers(2**31))
        domains = replace(domains, sample_weight=self._weigh_domains(domains, seed))
        self.panel_ = self._fit_panel(domains, rows, unlabelled, seed)
        return self

    def novelty(self, X: RowsLike, *, sample_domain: ArrayLike | None = None) -> Array:
        """Return how unlike the labelled rows each row is, from 0 to 1, as `DMM.novelty` does."""
        rows = batch_of(self, X, sample_domain)
        return self.novelty_.of(rows.filled, rows.in_source)

    @property
    def estimator_(self) -> Any:
        """The fitted copy of ``estimator``, or None."""
        learners = (seat.learner for seat in self.panel_.seats)
        return next((each.estimator for each in learners if isinstance(each, Guest)), None)

    def _fit_panel(self, domains: Domains, rows: Batch, unlabelled: Any, seed: int) -> Panel:
        raise NotImplementedError

    def _guest(self, lesson: Lesson, labels: Array | None) -> GuestFitter | None:
        return None if self.estimator is None else GuestFitter(lesson, self.estimator, labels)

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

    def _weigh_domains(self, domains: Domains, seed: int) -> Array:
        self.domains_, groups = np.unique(domains.domain, return_inverse=True)
        is_target = np.bincount(groups, domains.in_target) > 0
        rule = self.domain_weights
        is_bound = isinstance(rule, str) and rule == "bound"
        has_alpha = not (isinstance(self.alpha, str) and self.alpha == "bound")
        if has_alpha and not is_target.any():
            has_alpha = False
            if check_number(self.alpha, "alpha", 0, 1):
                message = f"alpha={self.alpha:g} has no effect, as no target row has a label."
                warn(message)
        if is_bound and len(self.domains_) - has_alpha * is_target.any() < 2:
            rule = "pooled"  # there is nothing to measure
        shares, _ = resolve_domain_weights(domains, rule, complexity=_COMPLEXITY, random_state=seed)
        if has_alpha:
            alpha = check_alpha(domains, self.alpha)
            sources = shares * ~is_target
            sources = (
                sources
                if sources.any()
                else np.bincount(groups, domains.sample_weight) * ~is_target
            )
            shares = alpha * is_target + (1 - alpha) * sources / (sources.sum() or 1)
        self.domain_weights_, self.alpha_ = shares, float(shares @ is_target)
        if np.count_nonzero(shares) == 1:
            return domains.sample_weight * (shares > 0)[groups]
        return row_weights(groups, shares, domains.sample_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return "panel_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        if isinstance(self.estimator, BaseEstimator):
            theirs = get_tags(self.estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = theirs.allow_nan, theirs.sparse
        return tags


def batch_of(model: Adapted, X: RowsLike, sample_domain: ArrayLike | None = None) -> Batch:
    """Return new rows in each form that a member may need."""
    check_is_fitted(model)
    given = check_new_given(model, X)
    in_source = source_mask(sample_domain, given.shape[0], model.labeled_target_domain)
    gapped = model.features_.of(given, in_source)
    return Batch(given, gapped, model.features_.filled(gapped), in_source)


def unadapted_copy(model: Adapted) -> Adapted:
    """Return a model in which the caller's estimator, or else the first trees, decide alone."""
    alone, seats, k = copy.copy(model), model.panel_.seats, len(model.panel_.offsets)
    kept = seats[: 1 + is_classifier(model)]  # a classifier's DMM stays, without a vote
    plain = replace(kept[-1], slopes=np.ones(k), offsets=np.zeros(k))
    alone.panel_ = Panel([*kept[:-1], plain], np.eye(len(kept))[-1], np.zeros(k))
    return alone


def lesson_of(domains: Domains, rows: Batch, y: Array) -> Lesson:
    return Lesson(rows, y, domains.sample_weight).at(np.flatnonzero(domains.sample_weight))


def aligned_view(domains: Domains, lesson: Lesson) -> Alignment | None:
    """Sparse rows have none, as it would fill them."""
    target = domains.target_rows()
    if target is None or sparse.issparse(target) or not lesson.rows.in_source.any():
        return None
    return Alignment.of(lesson, target)


def has_both_labels(lesson: Lesson) -> bool:
    """Whether there are labels of the target as well as of a source."""
    return 0 < lesson.rows.in_source.sum() < len(lesson)
