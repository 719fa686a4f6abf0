"""The signs that an adapted model should not be trusted, each with a sentence for the user."""

import numpy as np

from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.rows import effective_size
from shiftmatch.base.types import Array
from shiftmatch.dmm.sample import Labelled
from shiftmatch.dmm.training import Fit

_COLLAPSED = 0.2  # of the effective sample size before reweighting
_VANISHED = 0.2  # of a class's share of the source
_APART = 0.05
_UNSETTLED = 0.1
_FEWEST_EXPECTED_ROWS = 5  # a class may miss a smaller target by chance


class AdaptationWarning(UserWarning):
    """DMM saw a sign that its predictions may be poor. ``warnings_`` records which."""


def find_doubts(fit: Fit, source: Labelled, classes: Array) -> dict[str, str]:
    """Map the name of each sign that is present to its explanation."""
    if fit.survey is None or fit.target_codes is None:
        return {}
    doubts = {}
    effective = effective_size(fit.source_weights)
    if effective < _COLLAPSED * effective_size(source.weights):
        doubts["collapsed_weights"] = (
            f"The weights have collapsed: {len(source):,} source rows count as {effective:,.0f}. "
            "Few of them resemble the target."
        )
    shares, n_target = source.class_shares(), len(fit.target_codes)
    predicted = np.bincount(fit.target_codes, minlength=len(classes)) / n_target
    weighted = np.bincount(source.codes, fit.source_weights) / fit.source_weights.sum()
    vanished = np.minimum(predicted, weighted) < _VANISHED * shares
    if len(lost := classes[vanished & (shares * n_target >= _FEWEST_EXPECTED_ROWS)]):
        doubts["vanished_class"] = (
            f"These classes have all but vanished from the weights or the predictions: "
            f"[{shown_classes(lost)}]. Either the target lacks them, or they are being mistaken "
            "for others."
        )
    if fit.survey.overlap < _APART:
        doubts["little_overlap"] = (
            f"The domains barely overlap ({fit.survey.overlap:.0%}), so whole classes may be "
            "matched wrongly. Check a few predictions."
        )
    if (change := fit.history[-1]["label_change"]) > _UNSETTLED:
        doubts["unsettled_labels"] = (
            f"The target's labels have not settled: {change:.0%} of them changed in the last round."
        )
    return doubts
