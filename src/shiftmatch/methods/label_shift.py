"""Label shift: the classes look as they did, and only their shares have changed."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, special
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.utils.validation import check_is_fitted

from shiftmatch.base import defaults, splits
from shiftmatch.base.calibration import calibrate, decision_values
from shiftmatch.base.domains import Domains, ids_of_new_rows
from shiftmatch.base.given import take_given
from shiftmatch.base.types import Array, Given, RowsLike
from shiftmatch.base.validation import check_choice, check_count
from shiftmatch.base.warn import warn
from shiftmatch.base.wrapped import Weighting, ask, ask_scores, check_same_kind, fold_models
from shiftmatch.base.wrapper import WrapperClassifier
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.methods.encoded import encoded_domains
from shiftmatch.methods.evidence import Samples, belief_in_means
from shiftmatch.methods.explained import explained_part
from shiftmatch.partitions.outputs import by_partition

_SETTLED, _MOST_ROUNDS = 1e-6, 10_000
_LEAST_SHARE = 1e-12


class LabelShift(WrapperClassifier):
    """Estimate the target's class shares q, and multiply the probabilities by q / p.

    ``estimator`` gets X as given. Its scores are first calibrated on held-out source rows, so it
    needs no ``predict_proba``. It may be a ``FrozenEstimator`` that has not seen X.

    q moves from p towards the estimate as far as the scores have changed by more than sampling
    error, and as a change of shares explains the change of the features. Where it does not move,
    the predictions are the estimator's own.

    Parameters
    ----------
    estimator : classifier, default=LogisticRegression(max_iter=1000)
    method : {"em", "bbse"}, default="em"
        "em" maximises the target's likelihood (Saerens, Latinne and Decaestecker, 2002), until the
        shares move by under 1e-6. "bbse" inverts the confusion matrix (Lipton, Wang and Smola,
        2018); it is noisier, and does not rely on the calibration.
    n_folds : int, default=3
        For the held-out scores.

    Attributes
    ----------
    source_shares_, target_shares_ : ndarray of shape (n_classes,)
        p and q.
    slopes_, offsets_ : ndarray of shape (n_classes,)
        The calibration of the estimator's scores. Without a target, there is none.
    estimator_ : classifier
    """

    n_features_in_: Annotated[int, "size[d]?"]
    classes_: Annotated[Array, "labels[k]"]
    source_shares_: Annotated[Array, "floats[k]"]
    target_shares_: Annotated[Array, "floats[k]"]
    slopes_: Annotated[Array, "floats[k]"]
    offsets_: Annotated[Array, "floats[k]"]
    estimator_: Annotated[Any, "model[d,k]"]

    def __init__(self, estimator: Any = None, method: str = "em", *, n_folds: int = 3) -> None:
        self.estimator = estimator
        self.method = method
        self.n_folds = n_folds

    def fit_adapter(self, domains: Domains) -> Weighting:
        """The estimator learns from the source as it is."""
        check_same_kind(self, self._template())
        check_choice(self.method, "method", ("em", "bbse"))
        check_count(self.n_folds, "n_folds", low=2)
        return Weighting.as_given(domains.sample_weight)

    @by_partition
    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's class. Without ``sample_domain``, the rows are target rows."""
        check_is_fitted(self)
        if np.array_equal(self.source_shares_, self.target_shares_):
            return ask(self.estimator_, "predict", self._new_features(X, sample_domain))
        codes = self._logits(X, sample_domain).argmax(axis=1)
        return self.classes_[codes]

    @by_partition
    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each class's logit, or for two classes the second one's lead over the first."""
        return decision_values(self._logits(X, sample_domain))

    @by_partition
    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the calibrated probabilities; those of target rows under the target's shares."""
        return special.softmax(self._logits(X, sample_domain), axis=1)

    def _fit_estimator(self, domains: Domains, weighting: Weighting) -> None:
        super()._fit_estimator(domains, weighting)
        self.classes_ = np.sort(self.classes_)
        used, k = weighting.used, len(self.classes_)
        if len(unknown := np.setdiff1d(domains.y[used], self.classes_)):
            raise ValueError(f"y has classes that estimator lacks: {unknown[:10].tolist()}.")
        codes = np.searchsorted(self.classes_, domains.y[used])
        weights = domains.sample_weight[used]
        self.source_shares_ = self.target_shares_ = np.bincount(codes, weights, k) / weights.sum()
        self.slopes_, self.offsets_ = np.ones(k), np.zeros(k)
        if domains.n_unlabeled:
            self._fit_shares(domains, used, codes, weights)

    def _fit_shares(self, domains: Domains, used: Array, codes: Array, weights: Array) -> None:
        X, X_target = take_given(domains.X_given, used), domains.X_unlabeled_given
        scores, judged, theirs = self._held_out_scores(X, codes, weights, X_target)
        held = codes[judged], weights[judged]
        self.slopes_, self.offsets_ = plain = calibrate(scores, *held, by_class=False)
        sides = (self._proba(scores), held[1]), (self._proba(theirs), None)
        if not (belief := belief_in_means(Samples.of(*sides)).max()):
            return
        self.slopes_, self.offsets_ = by_class = calibrate(scores, *held, by_class=True)
        source = self._proba(scores)
        asked = ask_scores(self.estimator_, X_target, self.classes_)
        prior = self.source_shares_
        if self.method == "em":
            prior = np.average(source, axis=0, weights=held[1])
            shares = _likeliest_shares(self._proba(asked), prior)
        else:
            shares = _unmixed_shares(source, *held, self._proba(asked))
        try:
            old, new = encoded_domains(domains, used)
        except ValueError:  # only the estimator can read these rows, so its scores stand for them
            old, new, (codes, weights) = scores, theirs, held
        with single_threaded_blas():
            explained = explained_part(old, codes, weights, new, shares)
        belief *= explained**defaults.current.explained_power
        self.source_shares_, self.target_shares_ = prior, prior + belief * (shares - prior)
        self.slopes_, self.offsets_ = (1 - belief) * np.array(plain) + belief * np.array(by_class)

    def _proba(self, scores: Array) -> Array:
        return special.softmax(self.slopes_ * scores + self.offsets_, axis=1)

    def _held_out_scores(
        self, X: Given, codes: Array, weights: Array, X_target: Given
    ) -> tuple[Array, Array, Array]:
        """Return the scores of held-out rows, which rows those are, and the target's scores.

        Each fold's model scores a part of the target, so that both domains are scored alike.
        """
        folds = splits.folds(codes, self.n_folds)
        if folds.max() < 0:
            raise ValueError("LabelShift needs two labelled rows of a class, to hold one out.")
        scores, theirs = np.empty((len(codes), len(self.classes_))), []
        turns = np.resize(np.unique(folds[folds >= 0]), X_target.shape[0])
        for held, model in fold_models(self._template(), X, self.classes_[codes], weights, folds):
            scores[held] = ask_scores(model, take_given(X, held), self.classes_)
            if (asked := turns == folds[held][0]).any():
                theirs.append(ask_scores(model, take_given(X_target, asked), self.classes_))
        return scores[folds >= 0], folds >= 0, np.vstack(theirs)

    def _logits(self, X: RowsLike, sample_domain: ArrayLike | None) -> Array:
        given = self._new_features(X, sample_domain)
        logits = self.slopes_ * ask_scores(self.estimator_, given, self.classes_) + self.offsets_
        source, target = np.log(
            np.maximum([self.source_shares_, self.target_shares_], _LEAST_SHARE)
        )
        logits[ids_of_new_rows(sample_domain, len(logits)) < 0] += target - source
        return logits

    def _default_estimator(self) -> LogisticRegression:
        return LogisticRegression(max_iter=1000)


def _likeliest_shares(proba: Array, prior: Array) -> Array:
    likelihoods, shares = proba / np.maximum(prior, _LEAST_SHARE), prior
    for _ in range(_MOST_ROUNDS):
        before, shares = shares, shares * (1 / (likelihoods @ shares) @ likelihoods) / len(proba)
        if np.abs(shares - before).sum() < _SETTLED:
            return shares
    message = "The class shares did not settle, as the estimator hardly tells the classes apart."
    warn(message, ConvergenceWarning)
    return shares


def _unmixed_shares(source: Array, codes: Array, weights: Array, target: Array) -> Array:
    """Return the shares whose confusion matrix best gives the target's predictions."""
    k = source.shape[1]
    joint = np.bincount(source.argmax(axis=1) * k + codes, weights / weights.sum(), k * k).reshape(
        k, k
    )
    predicted = np.bincount(target.argmax(axis=1), minlength=k) / len(target)
    # Of ratios that fit equally well, as for a class that is never predicted, take those near 1.
    pull = 1e-4 * np.diag(np.sqrt(joint.sum(axis=0)))
    system, goal = np.vstack([joint, pull]), np.r_[predicted, pull.diagonal()]
    shares = optimize.nnls(system, goal, maxiter=100 * k)[0] * joint.sum(axis=0)
    return shares / shares.sum()
