"""A committee for a quantity: the caller's regressor or boosted trees, kernel ridge and ridge."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.adapted.estimator import Adapted, aligned_view, batch_of, has_both_labels, lesson_of
from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.adapted.panel import Panel
from shiftmatch.adapted.quantities import seat_for_quantity, with_target_labels
from shiftmatch.base.domains import DomainRegressor, Domains
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import check_magnitude
from shiftmatch.dmm.novelty import novelty_of_rows
from shiftmatch.dmm.sample import UNKNOWN, Labelled
from shiftmatch.dmm.survey import survey_rows


class AdaptedRegressor(DomainRegressor, Adapted):
    """Your regressor, kernel ridge and ridge regression in one committee, on arrays or raw tables.

    Where the target lies within the source, the best member on held-out rows leads. Beyond it,
    where trees go flat, the vote is shared. Target labels, if any, are learnt from by every member,
    and also refit the members' weights and the offset through cross-fitting. Only then do members
    vote that see the target with its own offset and spread removed, and one more that corrects the
    sources' model by its misses on those labels.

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
    random_state : int or RandomState, optional

    Attributes
    ----------
    members_ : list of dict
        For each member: its ``kind``, ``view``, ``held_out_rmse`` and ``weight``. Once target
        labels have refitted them, the weights may be negative, and need not sum to 1. The
        corrected member's error is on the target's labels alone.
    offset_ : float
        Added to the weighted sum.
    estimator_, domains_, domain_weights_, alpha_
        As in `AdaptedClassifier`.
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        encoder: Any = "auto",
        alpha: float | str = "bound",
        domain_weights: Any = "bound",
        labeled_target_domain: int | None = None,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.encoder = encoder
        self.alpha = alpha
        self.domain_weights = domain_weights
        self.labeled_target_domain = labeled_target_domain
        self.random_state = random_state

    def predict(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Array:
        """Return each row's quantity. Without ``sample_domain``, the rows are target rows."""
        rows = batch_of(self, X, sample_domain)
        return self.panel_.outputs(rows)[:, 0]

    @property
    def offset_(self) -> float:
        return float(self.panel_.offsets[0])

    def _survey(self, domains: Domains, lesson: Lesson, seed: int) -> float:
        """Fit the novelty, and return how far the source can speak for the target."""
        X, rng = domains.target_rows(), np.random.default_rng(seed)
        source = lesson.by_domain()[0][1]
        if X is None or not lesson.rows.in_source.any():
            self.novelty_ = novelty_of_rows(source, source.at(np.arange(0)), 1.0, rng)
            return 1.0
        survey = survey_rows(source, X, rng)
        weights = np.r_[np.zeros(domains.n_unlabeled), domains.sample_weight[domains.in_target]]
        target = Labelled(X, np.where(weights > 0, 0, UNKNOWN), weights)
        self.novelty_ = novelty_of_rows(source, target, survey.coverage, rng)
        return survey.at_home

    def _fit_panel(self, domains: Domains, rows: Batch, unlabelled: Any, seed: int) -> Panel:
        check_magnitude(domains.y, "y")
        lesson = lesson_of(domains, rows, domains.y)
        home = self._survey(domains, lesson, seed)
        view = aligned_view(domains, lesson) if has_both_labels(lesson) else None
        members, weights = seat_for_quantity(lesson, home, view, self._guest(lesson, None), seed)
        panel = Panel([member.seat for member in members], weights, np.zeros(1))
        if has_both_labels(lesson):
            members, panel = with_target_labels(members, panel, lesson, unlabelled)
        self.members_ = [
            {
                "kind": recipe.kind,
                "view": "as given" if seat.view is None else "aligned",
                "held_out_rmse": error**0.5,
                "weight": weight,
            }
            for (recipe, seat, error), weight in zip(members, panel.weights.tolist(), strict=True)
        ]
        return panel.without_idle(kept=1)  # `assess` holds the model against the first
