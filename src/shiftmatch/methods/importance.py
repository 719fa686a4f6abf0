"""Importance weighting: count each source row by how much likelier it is in the target."""

from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression

from shiftmatch.base.domains import Domains
from shiftmatch.base.given import is_table, stack_given, take_given
from shiftmatch.base.rows import column_moments, stack_rows, take_rows
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.base.validation import check_choice, check_magnitude, check_number
from shiftmatch.base.wrapped import Weighting, ask_scores, fit_clone
from shiftmatch.base.wrapper import WrapperOfEither
from shiftmatch.discrepancy.density_ratio import fit_rulsif
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.tables.encoder import TableEncoder, encode_domains

_FOLDS = 5
_LEAST_WEIGHT = 1e-3  # of the mean, so that no class is lost


class ImportanceWeighted(WrapperOfEither):
    """Weigh source rows by the density ratio pₜ / (a·pₜ + (1 − a)·pₛ), then fit ``estimator``.

    The estimator gets X as given. The ratio is found on standardised columns, and on a data
    frame's as `TableEncoder` encodes them.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
        Any whose ``fit`` takes ``sample_weight``, or a pipeline that ends in one.
    method : {"classifier", "rulsif"}, default="classifier"
        "classifier" takes the odds with which ``classifier`` tells the domains apart (Bickel,
        Brückner and Scheffer, 2007). "rulsif" fits the ratio by least squares on Gaussians, whose
        width it cross-validates (Yamada, Suzuki, Kanamori, Hachiya and Sugiyama, 2011).
    relative : float in [0, 1), default=0.1
        a. No ratio exceeds 1 / a. With 0 it is the plain ratio: unbiased, and much noisier.
    classifier : classifier with ``predict_proba``, optional
        It gets X as given, and is cross-fitted on five folds. By default a logistic regression,
        which sees changes of mean only.

    Attributes
    ----------
    weights_ : ndarray of shape (n_source,)
        The ratio, scaled to mean 1, times ``sample_weight``.
    estimator_ : estimator
    """

    def __init__(
        self,
        estimator: Any = None,
        method: str = "classifier",
        *,
        relative: float = 0.1,
        classifier: Any = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.relative = relative
        self.classifier = classifier

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find ``weights_``, without fitting ``estimator``."""
        check_choice(self.method, "method", ("classifier", "rulsif"))
        if check_number(self.relative, "relative", 0, 1) == 1:
            raise ValueError("relative must be under 1, where every ratio is 1.")
        if self.classifier is not None and not hasattr(self.classifier, "predict_proba"):
            raise ValueError(f"classifier must have predict_proba; got {self.classifier!r}.")
        self.weights_ = domains.sample_weight.copy()
        if domains.n_unlabeled:
            used = self.weights_ > 0
            ratios = self._ratios(domains, used)
            ratios = np.maximum(ratios, _LEAST_WEIGHT * ratios.mean() or 1)
            self.weights_[used] *= ratios / np.average(ratios, weights=self.weights_[used])
        return Weighting.as_given(self.weights_)

    def _ratios(self, domains: Domains, used: Array) -> Array:
        weights = domains.sample_weight[used]
        if self.method == "rulsif":
            with single_threaded_blas():
                rows = _standardised(domains, used)
            return fit_rulsif(rows[: len(weights)], weights, rows[len(weights) :], self.relative)
        both = np.r_[weights, np.ones(domains.n_unlabeled)]
        in_target = np.arange(len(both)) >= len(weights)
        if self.classifier is None:
            with single_threaded_blas():
                rows = _standardised(domains, used)
                model = LogisticRegression(tol=1e-3, max_iter=1000).fit(rows, in_target, both)
                log_odds = model.decision_function(rows[: len(weights)])
        else:
            given = stack_given(take_given(domains.X_given, used), domains.X_unlabeled_given)
            log_odds = _cross_fitted(self.classifier, given, in_target, both)[: len(weights)]
        log_ratios = np.float64(log_odds) + np.log(weights.sum() / domains.n_unlabeled)
        if not self.relative:
            return np.exp(log_ratios - log_ratios.max())
        return special.expit(log_ratios + special.logit(self.relative))

    def _default_estimator(self) -> WeightedSVC:
        return WeightedSVC()


def _standardised(domains: Domains, used: Array) -> Rows:
    """Return the used source rows and then the target's. Sparse ones keep their scale."""
    if is_table(domains.X_given):
        source = take_given(domains.X_given, used)
        return stack_rows(*encode_domains(TableEncoder(), source, None, domains.X_unlabeled_given))
    rows = stack_rows(take_rows(domains.X, used), domains.X_unlabeled)
    check_magnitude(rows, "X or X_target")
    if not sparse.issparse(rows):
        weights = np.r_[domains.sample_weight[used], np.ones(domains.n_unlabeled)]
        mean, variance = column_moments(rows, weights)
        rows -= mean
        rows /= np.sqrt(np.where(variance > 0, variance, 1))
    return rows


def _cross_fitted(classifier: Any, X: Given, in_target: Array, weights: Array) -> Array:
    """Return each row's log odds of being a target row, from a model that did not see it."""
    if min(in_target.sum(), (~in_target).sum()) < _FOLDS:
        raise ValueError(f"To cross-fit classifier, each domain needs at least {_FOLDS} rows.")
    log_odds, codes = np.empty(len(weights)), in_target.astype(int)
    for fold in range(_FOLDS):
        held = np.arange(len(weights)) % _FOLDS == fold
        kept = Weighting.unless_ones(~held, weights[~held])
        model = fit_clone(classifier, take_given(X, ~held), codes[~held], kept.weights)
        log_odds[held] = ask_scores(model, take_given(X, held), np.arange(2)) @ [-1, 1]
    return log_odds
