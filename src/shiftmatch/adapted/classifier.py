"""DMM's committee with the caller's own classifier, or with trees and a linear model."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from shiftmatch.adapted.classes import seat_for_classes
from shiftmatch.adapted.cross_fit import cross_fit
from shiftmatch.adapted.estimator import Adapted, aligned_view, batch_of, has_both_labels, lesson_of
from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.adapted.matched import Matcher
from shiftmatch.adapted.panel import Panel
from shiftmatch.adapted.refit import refit_vote
from shiftmatch.adapted.shares import (
    PRIOR_ROWS,
    check_class_weight,
    check_target_shares,
    offsets_for_shares,
)
from shiftmatch.base.calibration import decision_values
from shiftmatch.base.domains import DomainClassifier, Domains
from shiftmatch.base.outcomes import NEVER
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import encode_classes
from shiftmatch.dmm.estimator import DMM
from shiftmatch.dmm.vote import describe

_SHARE_ROWS = 20_000  # of the target, to measure its mean probabilities on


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
    random_state : int or RandomState, optional

    Attributes
    ----------
    members_ : list of dict
        As in `DMM`, with the further members last.
    estimator_ : classifier or None
        The fitted copy of ``estimator``.
    dmm_ : DMM
        Fitted on the features. Its ``weights_``, ``components_``, ``history_``, ``warnings_`` and
        other attributes can be read here too, and `transform` is its projection.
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

    def __init__(
        self,
        estimator: Any = None,
        *,
        class_weight: Any = None,
        target_shares: Any = None,
        encoder: Any = "auto",
        alpha: float | str = "bound",
        domain_weights: Any = "bound",
        labeled_target_domain: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.class_weight = class_weight
        self.target_shares = target_shares
        self.encoder = encoder
        self.alpha = alpha
        self.domain_weights = domain_weights
        self.labeled_target_domain = labeled_target_domain
        self.random_state = random_state

    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's class. Without ``sample_domain``, the rows are target rows."""
        codes = self._logits(X, sample_domain).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return the committee's probabilities, times ``class_weight`` if there is one."""
        return special.softmax(self._logits(X, sample_domain), axis=1)

    def decision_function(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each class's logit, or for two classes the second one's lead over the first."""
        return decision_values(self._logits(X, sample_domain))

    def transform(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Project the rows' features as DMM's first matched machine does."""
        rows = batch_of(self, X, sample_domain)
        if self.estimator is not None and rows.filled is not rows.gapped:
            self.panel_.seats[1].outputs(rows)  # refuses the gaps if `predict` would
        return self.dmm_.transform(rows.filled)

    @property
    def dmm_(self) -> DMM:
        return self.panel_.seats[0].learner.dmm

    def __getattr__(self, name: str) -> Any:
        is_own = name.startswith("_") or name == "n_features_in_"  # which documents do not have
        if "panel_" in vars(self) and not is_own and name in vars(self.dmm_):
            return getattr(self.dmm_, name)
        raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")

    def _fit_panel(self, domains: Domains, rows: Batch, unlabelled: Any, seed: int) -> Panel:
        self.classes_, codes = encode_classes(domains.y, domains.sample_weight)
        learnt = np.unique(codes[domains.sample_weight > 0])
        codes = np.searchsorted(learnt, codes).clip(max=len(learnt) - 1)
        costs = check_class_weight(self.class_weight, self.classes_, learnt)
        shares = check_target_shares(self.target_shares, self.classes_, learnt)
        if shares is not None:
            weights = domains.sample_weight
            ratios = shares * weights.sum() / np.bincount(codes, weights)
            domains = replace(domains, sample_weight=weights * ratios[codes])
        lesson, matcher = lesson_of(domains, rows, codes), Matcher(domains, seed, shares is None)
        view, guest = aligned_view(domains, lesson), self._guest(lesson, self.classes_[learnt])
        members, weights, fit = seat_for_classes(lesson, matcher, view, guest)
        panel = Panel([member.seat for member in members], weights, np.zeros(len(learnt)))
        if has_both_labels(lesson):
            panel = refit_vote(panel, *cross_fit(members, lesson, matcher.rehearse))

        self.members_ = [
            {**each, "weight": each["weight"] * float(panel.weights[0])} for each in fit.members
        ]
        for (recipe, seat, error), weight in zip(
            members[1:], panel.weights[1:].tolist(), strict=True
        ):
            self.members_.append(describe(recipe.kind, weight, seat.view is not None, error=error))
        self.target_shares_ = panel.seats[0].learner.dmm.target_shares_
        if shares is not None:
            self.target_shares_ = np.bincount(learnt, shares, len(self.classes_))
        panel = panel.without_idle(kept=2)  # `assess` holds the model against the second
        return _with_knowledge(panel, lesson, unlabelled, shares, costs)

    def _logits(self, X: RowsLike, sample_domain: ArrayLike | None) -> Array:
        rows = batch_of(self, X, sample_domain)
        logits = np.full((len(rows), len(self.classes_)), NEVER)
        logits[:, self.dmm_.learnt_classes_] = self.panel_.outputs(rows)
        return logits

    @property
    def _n_features_out(self) -> int:
        return len(self.dmm_.components_)


def member_probabilities(model: AdaptedClassifier, X: RowsLike) -> list[Array]:
    """Return the vote on some target rows, then its DMM's, and then that of every single member."""
    rows, panel, members = batch_of(model, X), model.panel_, model.dmm_.committee_.members
    logs = [special.log_softmax(panel.outputs(rows), axis=1)]
    logs += [seat.outputs(rows) for seat in panel.seats]
    logs += [each.log_proba(rows.filled, rows.in_source) for each in members]
    return list(map(np.exp, logs))


def _with_knowledge(
    panel: Panel, lesson: Lesson, unlabelled: Batch | None, shares: Array | None, costs: Any
) -> Panel:
    """Move the offsets to the target's known shares, and then by the classes' weights."""
    expected = np.bincount(lesson.y, lesson.weights)
    if unlabelled is not None and (shares is not None or isinstance(costs, str)):
        logits = panel.outputs(unlabelled.at(spaced_rows(np.arange(len(unlabelled)), _SHARE_ROWS)))
        offsets = 0 * expected if shares is None else offsets_for_shares(logits, shares)
        panel = panel.shifted(offsets)
        proba = special.softmax(logits + offsets, axis=1)
        expected = proba.sum(axis=0) + PRIOR_ROWS * expected / expected.sum()
    if costs is None:
        return panel
    return panel.shifted(-np.log(expected / expected.max()) if isinstance(costs, str) else costs)
