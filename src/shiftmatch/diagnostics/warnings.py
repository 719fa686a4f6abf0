"""The signs that adapting has done harm, or that the target holds a new class, each with a remedy.

benchmarks/accuracy/dmm.py and novelty.py measure how often they are right.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.outcomes import shown_classes
from shiftmatch.base.rows import effective_size
from shiftmatch.base.types import Array, Rows
from shiftmatch.diagnostics.novelty import Remoteness

_FEWEST_EXPECTED_ROWS = 5  # a class may miss a smaller target by chance
_ENOUGH_LABELS = 30  # of the target, to settle its class shares
_FEWEST_ROWS = 60  # in fewer, a tail cannot be told from chance
_NEGLECTED = 0.1  # of the median popularity
_CHECK = "Label about 50 random target rows, and assess the model on them"


class AdaptationWarning(UserWarning):
    """DMM saw a sign that its predictions may be poor. ``warnings_`` records which."""


class TargetPredictions(NamedTuple):
    """Probabilities for a sample of the target, and what else is known of it."""

    vote: Array
    anchor: Array  # those of the Gaussian one
    anchor_flatness: float
    machines: list[Array]
    graph: Rows
    coverage: float
    remoteness: Remoteness
    n_labels: int

    def predicted_shares(self) -> Array:
        n_rows, n_classes = self.vote.shape
        return np.bincount(self.vote.argmax(axis=1), minlength=n_classes) / n_rows

    def overruled_share(self) -> float:
        return float(np.mean(self.vote.argmax(axis=1) != self.anchor.argmax(axis=1)))


def find_warnings(
    target: TargetPredictions, source: Dataset, weights: Array, classes: Array
) -> dict[str, str]:
    """Map the name of each sign that is present to its explanation and its remedy.

    ``weights`` are those of the source's rows after matching.
    """
    sentences = {
        "collapsed_weights": _collapsed(weights, source),
        "vanished_class": _vanished(target, weights, source, classes),
        "little_overlap": _unsupported_shares(target, source.class_shares()),
        "unsettled_labels": _overruled(target),
        "new_class": _new_class(target.remoteness),
    }
    return {name: sentence for name, sentence in sentences.items() if sentence}


def _machines_concur(target: TargetPredictions) -> bool:
    """Machines of different sizes and starts seldom go wrong alike."""
    pairs = combinations([proba.argmax(axis=1) for proba in target.machines], 2)
    discords = [np.mean(first != second) for first, second in pairs]
    most = defaults.current.discord * target.overruled_share()
    return bool(discords and np.mean(discords) <= most)


def _collapsed(weights: Array, source: Dataset) -> str | None:
    effective = effective_size(weights)
    if effective >= defaults.current.collapsed_size * effective_size(source.weight):
        return None
    return (
        f"The weights have collapsed: {len(source):,} source rows count as {effective:,.0f}, as "
        "few of them resemble the target. Add labelled rows that do, from the target or elsewhere."
    )


def _vanished(
    target: TargetPredictions, weights: Array, source: Dataset, classes: Array
) -> str | None:
    shares, weighted = source.class_shares(), np.bincount(source.y, weights) / weights.sum()
    vanished = (
        np.minimum(target.predicted_shares(), weighted) < defaults.current.vanished_share * shares
    )
    lost = classes[vanished & (shares * len(target.vote) >= _FEWEST_EXPECTED_ROWS)]
    if not len(lost):
        return None
    return (
        "These classes have all but vanished from the weights or the predictions: "
        f"[{shown_classes(lost)}]. If the target lacks them, leave them out of the source. If not, "
        "give AdaptedClassifier target_shares or class_weight, or label some target rows."
    )


def _unsupported_shares(target: TargetPredictions, shares: Array) -> str | None:
    """Matching pulls the shares towards the source's, so those that still differ have been bent."""
    change = np.abs(target.predicted_shares() - shares).sum() / 2
    tuned = defaults.current
    chance = tuned.chance_change * np.sqrt((len(shares) - 1) / len(target.vote))
    unsupported = (change - chance) * (1 - target.coverage)
    is_slight = unsupported <= tuned.unsupported_change or target.overruled_share() <= tuned.harm
    if is_slight or target.n_labels >= _ENOUGH_LABELS or _machines_concur(target):
        return None
    return (
        f"The target lies partly beyond the source, and its predicted class shares differ by "
        f"{change:.0%}, so whole classes may be matched wrongly. {_CHECK}, or give "
        "AdaptedClassifier the target_shares if you know them."
    )


def _overruled(target: TargetPredictions) -> str | None:
    """A change that the anchor is sure is wrong should at least make neighbours agree more."""
    proba, ours = target.anchor, target.vote.argmax(axis=1)
    theirs = proba.argmax(axis=1)
    loss = np.mean(proba.max(axis=1) - proba[np.arange(len(ours)), ours])
    loss *= 1 - target.anchor_flatness
    edges = target.graph.tocoo()
    agreeing = [edges.data @ (codes[edges.row] == codes[edges.col]) for codes in (ours, theirs)]
    tuned = defaults.current
    gain = (agreeing[0] - agreeing[1]) / len(ours)
    changed = target.overruled_share()
    if loss <= tuned.harm or gain >= tuned.agreement_gain * changed:
        return None
    return (
        f"Adapting changed {changed:.0%} of the target's labels, and similar rows agree "
        f"hardly more for it. {_CHECK}; if it harmed, fit without the target."
    )


def _new_class(rows: Remoteness) -> str | None:
    """Either remoteness has a long tail, or a part of the target is no labelled row's neighbour."""
    if len(rows.own) < _FEWEST_ROWS:
        return None
    low, middle, high = np.quantile(rows.smoothed, [0.1, 0.5, 0.95])
    noise = rows.own[rows.smoothed <= middle].std()
    has_tail = high - middle > max(defaults.current.long_tail * (middle - low), noise, 1e-6)
    neglected = np.mean(rows.popularity < _NEGLECTED * np.median(rows.popularity))
    if not has_tail and neglected <= defaults.current.neglected_share:
        return None
    return (
        "A group of target rows is unlike all labelled rows, and may be a new class. Look at the "
        "rows of highest novelty, and label a few."
    )
