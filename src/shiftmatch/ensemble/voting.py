"""The one rule for the members' weights: prior × exp(−selectivity × excess loss)."""

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.types import Array


def voting_weights(prior: Array, excess_loss: Array, selectivity: float) -> Array:
    """Return weights that sum to 1. Some prior must be positive."""
    with np.errstate(divide="ignore"):
        return without_slight(special.softmax(np.log(prior) - selectivity * excess_loss))


def without_slight(weights: Array) -> Array:
    """Give no weight to members that are not worth their time, and scale the rest to sum to 1."""
    kept = np.where(weights < defaults.current.least_weight * weights.sum(), 0, weights)
    return kept / kept.sum()
