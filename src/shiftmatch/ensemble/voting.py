"""The one rule for the members' weights: prior × exp(−selectivity × excess loss)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

import numpy as np
from scipy import special

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.types import Array
from shiftmatch.ensemble.ensemble import Member

MemberKey: TypeAlias = tuple[str, bool, int]  # its name, view, and place among such members


def voting_weights(prior: Array, excess_loss: Array, selectivity: float) -> Array:
    """Return weights that sum to 1. Some prior must be positive."""
    with np.errstate(divide="ignore"):
        return without_slight(special.softmax(np.log(prior) - selectivity * excess_loss))


def without_slight(weights: Array) -> Array:
    """Give no weight to members that are not worth their time, and scale the rest to sum to 1."""
    kept = np.where(weights < defaults.current.least_weight * weights.sum(), 0, weights)
    return kept / kept.sum()


class Named(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def is_aligned(self) -> bool: ...


def member_keys(candidates: Sequence[Named]) -> list[MemberKey]:
    """Return what tells the same member in different fits."""
    kinds = [(each.name, each.is_aligned) for each in candidates]
    return [(*kind, kinds[:place].count(kind)) for place, kind in enumerate(kinds)]


@dataclass(frozen=True)
class LearntVote:
    """What a backtest has found. Without factors it is the vote within the backtest's folds."""

    factors: dict[MemberKey, float] = field(default_factory=dict)  # on the members' priors
    slope: float = 1.0
    # Each member of some fold, with the folds' mean calibration and error
    tried: dict[MemberKey, tuple[Member, float]] = field(default_factory=dict)

    @property
    def is_in_fold(self) -> bool:
        return not self.factors

    def factors_of(self, candidates: Sequence[Named]) -> Array:
        return np.array([self.factors.get(key, 1.0) for key in member_keys(candidates)])

    def calibration(self, data: Dataset) -> Calibration:
        """A quantity's slope turns about the mean of these rows."""
        if data.has_classes:
            return Calibration(np.full(data.n_classes, self.slope), np.zeros(data.n_classes))
        mean = np.average(data.y, weights=data.weight)
        return Calibration(np.array([self.slope]), np.array([mean - self.slope * mean]))
