"""A fitted ensemble, and what its members must be able to do."""

from dataclasses import dataclass, replace
from itertools import starmap
from typing import Annotated, Any, Protocol, Self, runtime_checkable
from weakref import WeakKeyDictionary

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.centres import Grouping
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.ensemble.plan import PredictionPlan
from shiftmatch.kernels.tasks import map_small_tasks

_MOST_MEMBERS = 64  # in a file, which could otherwise repeat one large member without end
# Kept apart from the ensembles, as the core's objects can be neither pickled nor copied
_PLANS: WeakKeyDictionary["Ensemble", dict[Any, PredictionPlan]] = WeakKeyDictionary()


@runtime_checkable
class Predictor(Protocol):
    """A fitted model, as a model file stores it."""

    def scores(self, data: Dataset) -> Array:
        """Return a column for each class, or one for a quantity."""

    def n_outputs(self, width: int) -> int:
        """Return the number of those columns. Raise ValueError if it needs another width."""


@runtime_checkable
class HoldsRows(Protocol):
    """A predictor that keeps single rows, as a kernel's points."""

    def on_centres(self, grouping: Grouping, transform: Any) -> Predictor:
        """Return nearly the same predictor without them. ``transform`` is its member's."""


@runtime_checkable
class Transform(Protocol):
    """A map of the rows, which may treat the source and the target differently."""

    def apply(self, data: Dataset) -> Dataset: ...

    def moves(self, data: Dataset) -> bool:
        """Whether `apply` changes any of these rows."""

    def output_width(self, width: int) -> int:
        """Return the width after the map. Raise ValueError if it takes rows of another."""


def transformed(data: Dataset, transform: Transform | None) -> Dataset:
    return data if transform is None else transform.apply(data)


@dataclass(frozen=True, eq=False)
class Member:
    predictor: Annotated[Predictor, "Predictor"]
    transform: Annotated[Transform | None, "Transform?"]
    calibration: Annotated[Calibration, "Calibration"]
    weight: Annotated[float, "floats[]"]

    def scores(self, data: Dataset) -> Array:
        return self.predictor.scores(transformed(data, self.transform))

    def outputs(self, data: Dataset) -> Array:
        """Return the calibrated log-probabilities, or the quantity as one column."""
        return self.calibration.outputs(self.scores(data))

    def on_centres(self, grouping: Grouping) -> Self:
        assert isinstance(self.predictor, HoldsRows)
        return replace(self, predictor=self.predictor.on_centres(grouping, self.transform))

    def n_outputs(self, width: int) -> int:
        width = width if self.transform is None else self.transform.output_width(width)
        count = self.predictor.n_outputs(width)
        require(count == len(self.calibration.slopes), "A calibration must be of its predictor.")
        return count


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Pools the members as ln Σ wᵢ pᵢ for classes, or Σ wᵢ fᵢ for a quantity, and calibrates that.

    It is itself a `Predictor`.
    """

    members: Annotated[list[Member], "list[Member]"]
    calibration: Annotated[Calibration, "Calibration"]

    @property
    def weights(self) -> Array:
        return np.array([member.weight for member in self.members])

    @property
    def has_classes(self) -> bool:
        return len(self.calibration.slopes) > 1

    def scores(self, data: Dataset) -> Array:
        """Return the log-probabilities, or the quantity as one column."""
        return self.calibration.outputs(self._pooled(data))

    def logits(self, data: Dataset) -> Array:
        """Return the scores before smoothing, which keep the order of tiny probabilities."""
        return self.calibration.logits(self._pooled(data))

    def with_weights(self, weights: Array, calibration: Calibration) -> Self:
        pairs = zip(self.members, weights.tolist(), strict=True)
        return type(self)([replace(member, weight=w) for member, w in pairs], calibration)

    def shifted(self, offsets: Array) -> Self:
        moved = replace(self.calibration, offsets=self.calibration.offsets + offsets)
        return replace(self, calibration=moved)

    def pruned(self, *kept: int) -> Self:
        """Drop the members of no weight, except in these places."""
        members = [each for place, each in enumerate(self.members) if each.weight or place in kept]
        return replace(self, members=members)

    def on_centres(self, grouping: Grouping, transform: None = None) -> Self:
        holding = [each for each in self.members if isinstance(each.predictor, HoldsRows)]
        is_small = len(grouping.rows) <= 2 * defaults.current.sample_rows
        tasks = [(member, grouping) for member in holding]
        moved = dict(
            zip(
                holding,
                (map_small_tasks if is_small else starmap)(Member.on_centres, tasks),
                strict=True,
            )
        )
        return replace(self, members=[moved.get(member, member) for member in self.members])

    def n_outputs(self, width: int) -> int:
        counts = {len(self.calibration.slopes), *(each.n_outputs(width) for each in self.members)}
        require(len(counts) == 1, "An ensemble's members must have the same outputs.")
        return counts.pop()

    def vote(self) -> tuple[list[Member], Calibration] | None:
        return self.members, self.calibration

    def plan_for(self, X: Rows) -> PredictionPlan:
        """Return the plan for rows of this kind, which is made once."""
        plans, kind = _PLANS.setdefault(self, {}), (isinstance(X, np.ndarray), X.dtype)
        if kind not in plans:
            plans[kind] = PredictionPlan(self.members, self.calibration, X)
        return plans[kind]

    def _pooled(self, data: Dataset) -> Array:
        return self.plan_for(data.X).pooled(data)

    def __check_stored__(self) -> None:
        require(0 < len(self.members) <= _MOST_MEMBERS, "An ensemble must have a few members.")
        if self.has_classes:
            are_shares = self.weights.min() >= 0 and np.isclose(self.weights.sum(), 1)
            require(are_shares, "An ensemble's weights must be shares that sum to 1.")
