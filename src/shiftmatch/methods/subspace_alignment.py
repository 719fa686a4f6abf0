"""Subspace alignment: turn the source's principal directions towards the target's."""

from typing import Annotated, Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, svds
from sklearn.utils import Tags

from shiftmatch.base.rows import column_moments, take_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.threads import blas_for_width
from shiftmatch.methods.columns import ColumnChanges, even_divisors, move_columns
from shiftmatch.methods.evidence import Samples, Weighted, belief_in_correlations, belief_in_means
from shiftmatch.methods.mapper import SourceMover, most_components
from shiftmatch.methods.moments import mean_and_covariance

_COVARIANCE_COLUMNS = 1000  # with more, iterating is faster than forming the covariance


class SubspaceAlignment(SourceMover):
    """Subspace alignment (Fernando, Habrard, Sebban and Tuytelaars, 2013).

    With each centred domain's principal directions Pₛ and Pₜ, ``estimator`` learns from
    Xₛ Pₛ Pₛᵀ Pₜ and predicts from Xₜ Pₜ. Sparse rows stay sparse until they are projected. A
    ``FrozenEstimator`` predicts from Xₜ Pₜ Pₜᵀ Pₛ Pₛᵀ plus the source's mean, in its own columns.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
    n_components : int or "auto", default="auto"
        A number is reduced to that of the directions in which a domain varies. With all of them,
        the method only centres each domain. "auto" takes 30 if there are more columns than that,
        and their correlations have changed by more than sampling error; columns in very different
        units are evened out first. Otherwise, and for a frozen model, it keeps the columns, and
        corrects their means and spreads as `CORAL` does. Sparse rows are projected if their means
        have changed.

    Attributes
    ----------
    means_, scales_ : ndarray of shape (2, n_features)
        What each domain's rows are centred on and divided by, with the source first.
    components_, source_components_ : ndarray of shape (n_components, n_features) or None
        Pₜᵀ and (Pₛ Pₛᵀ Pₜ)ᵀ, each over its domain's scales. None if nothing is projected.
    moves_target_ : bool
        Whether ``estimator`` is frozen.
    estimator_ : estimator
    """

    scales_: Annotated[Array, "floats[j,d]"]
    components_: Annotated[Any, "floats[r,d]?"]
    source_components_: Annotated[Any, "floats[r,d]?"]
    estimator_: Annotated[Any, "model"]

    def __init__(self, estimator: Any = None, n_components: int | str = "auto") -> None:
        self.estimator = estimator
        self.n_components = n_components

    def map_rows(self, rows: Rows, in_source: Array) -> Array:
        """Project each row as its domain is projected."""
        if not self._keeps_columns():
            points = np.empty((rows.shape[0], len(self.components_)), rows.dtype)
            sides = (in_source, self.source_components_), (~in_source, self.components_)
            for mean, (members, components) in zip(self.means_, sides, strict=True):
                if members.any():
                    with blas_for_width(rows.shape[1]):
                        projected = take_rows(rows, members) @ components.T
                    projected -= components @ mean
                    points[members] = projected
            return points
        if sparse.issparse(rows):
            if self.components_ is None and not np.diff([self.means_, self.scales_], axis=1).any():
                return rows
            rows = rows.toarray()
        return super().map_rows(rows, in_source)

    def _fit_map(self, source: Weighted, target: Weighted) -> None:
        width, count = source[0].shape[1], most_components(self.n_components)
        if self.moves_target_ and sparse.issparse(source[0]):
            raise ValueError(
                "A FrozenEstimator needs target rows moved in its own columns, which sparse rows "
                "would fill. Pass dense rows, or the estimator unfrozen."
            )
        self.means_, self.scales_ = np.zeros((2, width)), np.ones((2, width))
        self.components_ = self.source_components_ = None
        with blas_for_width(width):
            if not isinstance(self.n_components, str):
                self.means_ = self._align(source, target, count)
                return
            if sparse.issparse(source[0]):
                belief = belief_in_means(Samples.of(source, target)).max()
                if belief > 0.5 or not self._takes_sparse():
                    self.means_ = self._align(source, target, count)
                return
            self.means_, self.scales_, remainder = ColumnChanges.of(source, target)
            # A frozen model cannot learn to do without the directions that a projection drops.
            may_project = width > count and not self.moves_target_
            if may_project and belief_in_correlations(remainder) > 0.5:
                self.scales_[:] = even_divisors(self.scales_)
                self._align(source, target, count)

    def _align(self, source: Weighted, target: Weighted, count: int) -> Array:
        """Find the components, and return the means."""
        (source_mean, old), (target_mean, new) = (
            _principal(*domain, scale, count)
            for domain, scale in zip((source, target), self.scales_, strict=True)
        )
        self.source_components_ = new @ old.T @ old / self.scales_[0]
        self.components_ = new / self.scales_[1]
        return np.array([source_mean, target_mean])

    def _move(self, rows: Array) -> Array:
        if self.components_ is None:
            return move_columns(rows, self._directed(self.means_), self._directed(self.scales_))
        points = (rows - self.means_[1]) @ self.components_.T
        return points @ (self.source_components_ * self.scales_[0] ** 2) + self.means_[0]

    def _keeps_columns(self) -> bool:
        return self.components_ is None or self.moves_target_

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __check_stored__(self) -> None:
        super().__check_stored__()
        is_whole = (self.components_ is None) == (self.source_components_ is None)
        require(is_whole, "The components must be those of two domains.")
        self._check_estimator_width()


def _principal(X: Rows, weights: Array | None, scale: Array, count: int) -> tuple[Array, Array]:
    """Return the mean, and the leading directions of X / scale as rows.

    Each has its largest entry positive.
    """
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    is_narrow = X.shape[1] <= _COVARIANCE_COLUMNS
    mean, spread = mean_and_covariance(X, shares) if is_narrow else column_moments(X, shares)
    if not spread.any():
        raise ValueError(
            "The rows of a domain do not vary, as with one sample, so have no subspace."
        )
    if is_narrow:
        values, vectors = np.linalg.eigh(spread / np.outer(scale, scale))
    else:
        X, roots = X.astype(np.float64, copy=False), np.sqrt(shares)
        centred = LinearOperator(
            X.shape,
            lambda v: roots * (X @ (v.ravel() / scale) - mean @ (v.ravel() / scale)),
            lambda u: (X.T @ (roots * u.ravel()) - mean * (roots @ u.ravel())) / scale,
        )
        start = np.random.default_rng(0).standard_normal(min(X.shape))
        _, lengths, right = svds(centred, min(count, min(X.shape) - 1), tol=1e-6, v0=start)
        values, vectors = lengths**2, right.T
    order = np.argsort(-values)[:count]
    directions = vectors.T[order[values[order] > 1e-14 * values.max()]]
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return mean, directions * np.sign(largest)
