"""An ensemble's views, kernel sums, trees and vote, laid out once for the core.

A prediction is then one call, which releases the GIL and changes nothing, so threads may share a
plan. A member that the core cannot evaluate is asked beforehand, and its scores go with the call.
"""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np
from scipy import sparse

from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.transforms import DomainAffine, Projection
from shiftmatch.base.types import Array
from shiftmatch.kernels import engine
from shiftmatch.kernels.terms import (
    CoreMember,
    GivenTerm,
    KernelTerm,
    LinearTerm,
    RowMap,
    Term,
    VoteTerm,
)
from shiftmatch.kernels.threads import single_threaded_blas

_BLOCK_ROWS = 1 << 15  # bounds the memory of the rows that members outside the core project
_MOST_VALUES = 1 << 24  # of a kernel's points, of which the plan has a copy


@runtime_checkable
class HasTerms(Protocol):
    """A predictor whose scores the core may compute."""

    def terms(self) -> tuple[list[Term], Array] | None:
        """Return the terms whose sum the scores are, and the intercept; or None if it has none."""


@runtime_checkable
class HasMembers(Protocol):
    """A predictor that may be a vote of its own."""

    def vote(self) -> tuple[list[Any], Calibration] | None:
        """Return the members and their common calibration, or None if it pools in another way."""


class PredictionPlan:
    """It serves rows of the width, precision and format of ``like``."""

    def __init__(self, members: list[Any], calibration: Calibration, like: Any) -> None:
        self._is_sparse = sparse.issparse(like)
        self._outside: list[Callable[[Dataset], Array]] = []
        self._kernels: list[KernelTerm] = []
        vote = self._vote(members, calibration)
        precisions = (engine.precision(like, each.points, each.gamma) for each in self._kernels)
        self._dtype = np.result_type(*precisions) if self._kernels else np.dtype(np.float64)
        width = 0 if self._is_sparse else like.shape[1]
        self._core = engine.make_prediction_plan(vote, width, self._dtype)

    def pooled(self, data: Dataset) -> Array:
        """Return the members' pooled outputs, before the ensemble's own calibration."""
        if not self._outside:
            return self._pooled(data, [])
        blocks = np.array_split(np.arange(len(data)), max(-(-len(data) // _BLOCK_ROWS), 1))
        pooled = []
        for rows in map(data.take, blocks) if len(blocks) > 1 else [data]:
            with single_threaded_blas():
                scores = [scores_of(rows) for scores_of in self._outside]
            pooled.append(self._pooled(rows, scores))
        return np.concatenate(pooled)

    def _pooled(self, data: Dataset, scores: list[Array]) -> Array:
        X, gaps = (np.empty((len(data), 0)), None) if self._is_sparse else (data.X, data.X_gaps)
        return engine.pool(self._core, self._dtype, X, gaps, data.domain, scores)

    def _vote(self, members: list[Any], calibration: Calibration) -> VoteTerm:
        return VoteTerm([self._member(each) for each in members if each.weight], calibration)

    def _member(self, member: Any) -> CoreMember:
        predictor, transform = member.predictor, member.transform
        zeros, rest = np.zeros(len(member.calibration.slopes)), (member.calibration, member.weight)
        if transform is None and isinstance(predictor, HasMembers) and (vote := predictor.vote()):
            return CoreMember(None, [self._vote(*vote)], zeros, *rest)
        terms, intercept = (isinstance(predictor, HasTerms) and predictor.terms()) or ([], zeros)
        kernels = [term for term in terms if isinstance(term, KernelTerm)]
        if (folded := _folded(transform, terms)) is not None:
            transform, terms = folded, [LinearTerm(np.eye(len(intercept)))]
        if terms and not self._is_sparse and all(_can_be_copied(each.points) for each in kernels):
            self._kernels += kernels
            return CoreMember(_row_map(transform), terms, intercept, *rest)
        self._outside.append(
            member.scores if folded is None else lambda rows: folded.apply(rows).X + intercept
        )
        return CoreMember(None, [GivenTerm()], zeros, *rest)


def _can_be_copied(points: Any) -> bool:
    return not sparse.issparse(points) and points.size <= _MOST_VALUES


def _folded(transform: Any, terms: list[Term]) -> Projection | None:
    """Return a linear model and the projection before it as one, which is far narrower."""
    match transform, terms:
        case Projection(softening=None), [LinearTerm(coef)]:
            return transform.followed_by(coef)
    return None


def _row_map(transform: Projection | DomainAffine | None) -> RowMap | None:
    if transform is None:
        return None
    if isinstance(transform, DomainAffine):
        columns = np.arange(transform.origins.shape[1])
        return RowMap(columns, transform.origins, transform.scales, transform.ids, None, None)
    affine, rest = transform.affine, (transform.directions, transform.softening)
    return RowMap(transform.columns, affine.origins, affine.scales, affine.ids, *rest)
