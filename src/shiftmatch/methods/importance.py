"""Importance weighting: count each source row by how much likelier it is in the target."""

from typing import Annotated, Any

import numpy as np
from scipy import sparse, special, stats
from sklearn.linear_model import LogisticRegression

from shiftmatch.base.domains import Domains
from shiftmatch.base.given import stack_given, take_given
from shiftmatch.base.rows import column_moments, stack_rows
from shiftmatch.base.splits import folds
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.base.wrapped import Weighting, ask_scores, fold_models, refuse_frozen
from shiftmatch.base.wrapper import WrapperOfEither
from shiftmatch.discrepancy.density_ratio import fit_rulsif
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.methods.encoded import encoded_domains
from shiftmatch.methods.evidence import Samples, belief_in_any_change, belief_in_means
from shiftmatch.svm.kernel import WeightedSVC

_FOLDS = 5
_LEAST_WEIGHT = 1e-3  # of the mean, so that no class is lost


class ImportanceWeighted(WrapperOfEither):
    """Weigh source rows by the density ratio pₜ / (a·pₜ + (1 − a)·pₛ), then fit ``estimator``.

    The estimator gets X as given. The ratio is found on standardised columns, and on a data
    frame's as `TableEncoder` encodes them. It is raised to a power from 0 to 1, the belief that the
    domains differ by more than sampling error, so that chance alone weighs no row.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
        Any but a frozen one. If its ``fit`` takes no ``sample_weight``, rows are repeated.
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

    n_features_in_: Annotated[int, "size[d]?"]
    weights_: Annotated[Array, "floats[n]"]
    estimator_: Annotated[Any, "model[d]"]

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
        refuse_frozen(self, self._template(), "to weighted rows")
        self.weights_ = domains.sample_weight.copy()
        if domains.n_unlabeled:
            used = self.weights_ > 0
            weights = self.weights_[used]
            if self.method == "classifier" and self.classifier is not None:
                ratios, belief = self._by_own_classifier(domains, used)
            else:
                source, target = encoded_domains(domains, used)
                ratios, belief = self._by_features(source, target, weights)
            if belief:
                ratios = np.maximum(ratios, _LEAST_WEIGHT * ratios.mean() or 1) ** belief
                self.weights_[used] *= ratios / np.average(ratios, weights=weights)
        return Weighting.as_given(self.weights_)

    def _by_features(self, source: Rows, target: Rows, weights: Array) -> tuple[Array, float]:
        """Return the ratios, and the belief in a change of the kind that they can see."""
        n, m = len(weights), target.shape[0]
        with single_threaded_blas():
            samples = Samples.of((source, weights), (target, None))
            if self.method == "rulsif":
                belief = belief_in_any_change(samples)
            else:
                belief = float(belief_in_means(samples).max())
            if not belief:
                return np.ones(n), belief
            both = np.r_[weights, np.ones(m)]
            rows = _standardised(stack_rows(source, target), both)
            if self.method == "classifier":
                in_target = np.arange(n + m) >= n
                model = LogisticRegression(tol=1e-3, max_iter=1000).fit(rows, in_target, both)
                return self._from_odds(model.decision_function(rows[:n]), weights, m), belief
        return fit_rulsif(rows[:n], weights, rows[n:], self.relative), belief

    def _by_own_classifier(self, domains: Domains, used: Array) -> tuple[Array, float]:
        """Return the ratios, and the belief that the held-out odds tell the domains apart."""
        weights, m = domains.sample_weight[used], domains.n_unlabeled
        n, both = len(weights), np.r_[weights, np.ones(m)]
        given = stack_given(take_given(domains.X_given, used), domains.X_unlabeled_given)
        log_odds = _cross_fitted(self.classifier, given, np.arange(n + m) >= n, both)
        ranks = stats.rankdata(log_odds)[:, None]
        belief = belief_in_means(Samples.of((ranks[:n], weights), (ranks[n:], None))).item()
        is_right = ranks[n:].mean() > np.average(ranks[:n, 0], weights=weights)
        return self._from_odds(log_odds[:n], weights, m), belief * is_right

    def _from_odds(self, log_odds: Array, weights: Array, n_target: int) -> Array:
        log_ratios = np.float64(log_odds) + np.log(weights.sum() / n_target)
        if not self.relative:
            return np.exp(log_ratios - log_ratios.max())
        return special.expit(log_ratios + special.logit(self.relative))

    def _default_estimator(self) -> WeightedSVC:
        return WeightedSVC()


def _standardised(rows: Rows, weights: Array) -> Rows:
    """Work in place. Sparse rows keep their scale."""
    if not sparse.issparse(rows):
        mean, variance = column_moments(rows, weights)
        rows -= mean
        rows /= np.sqrt(np.where(variance > 0, variance, 1))
    return rows


def _cross_fitted(classifier: Any, X: Given, in_target: Array, weights: Array) -> Array:
    """Return each row's log odds of being a target row, from a model that did not see it."""
    if min(in_target.sum(), (~in_target).sum()) < _FOLDS:
        raise ValueError(f"To cross-fit classifier, each domain needs at least {_FOLDS} rows.")
    log_odds, codes = np.empty(len(weights)), in_target.astype(int)
    for held, model in fold_models(classifier, X, codes, weights, folds(codes, _FOLDS)):
        log_odds[held] = ask_scores(model, take_given(X, held), np.arange(2)) @ [-1, 1]
    return log_odds
