"""What the caller knows of the classes: their weights, shares and threshold."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_choice, check_number, check_weights
from shiftmatch.ensemble.ensemble import Ensemble

_LEAST_SHARE = 1e-6
_SHARE_ROWS = 20_000  # of the target, to measure its mean probabilities on
_MOST_STEPS = 500


def check_target_shares(shares: Any, classes: Array, learnt: Array) -> Array | None:
    """Return the learnt classes' shares, which sum to 1 and are all above 0."""
    if shares is None:
        return None
    values = _by_class(shares, classes, "target_shares", None)
    if np.delete(values, learnt).any():
        raise ValueError("target_shares is positive for a class that has no row of any weight.")
    values = np.maximum(values[learnt] / values.sum(), _LEAST_SHARE)
    return values / values.sum()


def check_class_weight(weights: Any, classes: Array, learnt: Array) -> Array | str | None:
    """Return None, "balanced", or the logarithm of each learnt class's weight."""
    if weights is None or isinstance(weights, str):
        check_choice(weights, "class_weight, if not a dict,", (None, "balanced"))
        return weights
    values = _by_class(weights, classes, "class_weight", 1.0)[learnt]
    return np.log(np.maximum(values / (values.max() or 1), 1e-30))


def threshold_offsets(threshold: Any, n_classes: int, rarest: int | None) -> Array:
    """Return offsets under which the rarer class leads from that probability on."""
    if threshold is None:
        return np.zeros(n_classes)
    if not 0 < check_number(threshold, "threshold", high=1) < 1:
        raise ValueError(f"threshold must lie between 0 and 1; got {threshold!r}.")
    if n_classes != 2:
        raise ValueError(
            f"threshold is for two classes, but there are {n_classes}; see class_weight."
        )
    if rarest is None:
        raise ValueError(
            "This model is from an earlier release, and has no threshold. Fit it again."
        )
    return -special.logit(threshold) * (np.arange(2) == rarest)


def with_priors(
    ensemble: Ensemble, data: Dataset, unlabelled: Dataset, shares: Array | None, costs: Any
) -> tuple[Ensemble, Array | None]:
    """Move the offsets to the target's known shares, and then by the classes' weights.

    Also return that last move, without which the probabilities are calibrated.
    """
    expected, is_balanced = data.class_shares(), isinstance(costs, str)
    if len(unlabelled) and (shares is not None or is_balanced):
        places = spaced_rows(np.arange(len(unlabelled)), _SHARE_ROWS)
        logits = ensemble.logits(unlabelled.take(places))
        offsets = (
            0 * expected if shares is None else offsets_for_shares(logits, _goal(logits, shares))
        )
        ensemble, proba = ensemble.shifted(offsets), special.softmax(logits + offsets, axis=1)
        expected = proba.sum(axis=0) + defaults.current.known_share_rows * expected
    costs = -np.log(expected / expected.max()) if is_balanced else costs
    return ensemble if costs is None else ensemble.shifted(costs), costs


def _goal(logits: Array, shares: Array) -> Array:
    """A small target may differ from its known shares by chance, so it goes a part of the way."""
    part = len(logits) / (len(logits) + defaults.current.known_share_rows)
    return part * shares + (1 - part) * special.softmax(logits, axis=1).mean(axis=0)


def offsets_for_shares(logits: Array, goal: Array, tolerance: float = 1e-4) -> Array:
    """Return offsets under which the rows' mean probabilities are these shares.

    Each step scales the classes by what they still lack, until that is under this part of a share.
    """
    offsets = np.zeros(len(goal))
    for _ in range(_MOST_STEPS):
        means = special.softmax(logits + offsets, axis=1).mean(axis=0)
        step = np.log(goal) - np.log(np.maximum(means, 1e-300))
        offsets += step
        if np.abs(step).max() < tolerance:
            break
    return offsets


def _by_class(given: Any, classes: Array, name: str, default: float | None) -> Array:
    if hasattr(given, "to_dict"):  # a pandas Series, as from value_counts, is in its own order
        given = given.to_dict()
    labels = classes.tolist()
    if isinstance(given, Mapping):
        absent = [label for label in labels if label not in given]
        unknown = [label for label in given if label not in labels]
        # As in scikit-learn, a weight for a class that one fold of a search lacks is no mistake.
        if absent and (unknown or default is None):
            raise ValueError(
                f"{name} has no number for {absent[:10]}"
                + (f", and names {unknown[:10]}, which y lacks." if unknown else ".")
            )
        given = [given.get(label, default) for label in labels]
    if np.shape(given) != (len(labels),):
        raise ValueError(f"{name} must have a number for each of {labels[:10]}; got {given!r}.")
    return check_weights(given, len(labels), name)
