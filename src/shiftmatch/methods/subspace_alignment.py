"""Subspace alignment: turn the source's principal directions towards the target's."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator, svds

from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import column_moments, take_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import check_count
from shiftmatch.base.wrapped import Weighting
from shiftmatch.base.wrapper import WrapperOfEither
from shiftmatch.kernels.threads import blas_for_width
from shiftmatch.methods.mapper import Mapper, both_domains
from shiftmatch.methods.moments import mean_and_covariance

_COVARIANCE_COLUMNS = 1000  # with more, iterating is faster than forming the covariance


class SubspaceAlignment(Mapper, WrapperOfEither):
    """Subspace alignment (Fernando, Habrard, Sebban and Tuytelaars, 2013).

    With each centred domain's principal directions Pₛ and Pₜ, ``estimator`` learns from
    Xₛ Pₛ Pₛᵀ Pₜ and predicts from Xₜ Pₜ. Sparse rows stay sparse until they are projected.

    Parameters
    ----------
    estimator : classifier or regressor, default=WeightedSVC()
    n_components : int, default=30
        Reduced to the number of directions in which a domain varies. With all of them, the method
        only centres each domain.

    Attributes
    ----------
    means_ : ndarray of shape (2, n_features)
        The source's and the target's.
    components_, source_components_ : ndarray of shape (n_components, n_features)
        Pₜᵀ and (Pₛ Pₛᵀ Pₜ)ᵀ.
    estimator_ : estimator
    """

    def __init__(self, estimator: Any = None, n_components: int = 30) -> None:
        self.estimator = estimator
        self.n_components = n_components

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find the components, without fitting ``estimator``."""
        count = check_count(self.n_components, "n_components")
        with blas_for_width(domains.X.shape[1]):
            (source_mean, source), (target_mean, target) = (
                _principal(*domain, count) for domain in both_domains(domains)
            )
        self.means_ = np.array([source_mean, target_mean])
        self.components_, self.source_components_ = target, target @ source.T @ source
        return Weighting.as_given(domains.sample_weight)

    def map_rows(self, rows: Rows, in_source: Array) -> Array:
        """Project each row as its domain is projected."""
        points = np.empty((rows.shape[0], len(self.components_)), rows.dtype)
        sides = (in_source, self.source_components_), (~in_source, self.components_)
        for mean, (members, components) in zip(self.means_, sides, strict=True):
            if members.any():
                points[members] = take_rows(rows, members) @ components.T - components @ mean
        return points

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)


def _principal(X: Rows, weights: Array | None, count: int) -> tuple[Array, Array]:
    """Return the mean, and the leading directions as rows, each with its largest entry positive."""
    shares = np.full(X.shape[0], 1 / X.shape[0]) if weights is None else weights / weights.sum()
    is_narrow = X.shape[1] <= _COVARIANCE_COLUMNS
    mean, spread = mean_and_covariance(X, shares) if is_narrow else column_moments(X, shares)
    if not spread.any():
        raise ValueError(
            "The rows of a domain do not vary, as with one sample, so have no subspace."
        )
    if is_narrow:
        values, vectors = np.linalg.eigh(spread)
    else:
        X, scales = X.astype(np.float64, copy=False), np.sqrt(shares)
        centred = LinearOperator(
            X.shape,
            lambda v: scales * (X @ v.ravel() - mean @ v.ravel()),
            lambda u: X.T @ (scales * u.ravel()) - mean * (scales @ u.ravel()),
        )
        start = np.random.default_rng(0).standard_normal(min(X.shape))
        _, lengths, right = svds(centred, min(count, min(X.shape) - 1), tol=1e-6, v0=start)
        values, vectors = lengths**2, right.T
    order = np.argsort(-values)[:count]
    directions = vectors.T[order[values[order] > 1e-14 * values.max()]]
    largest = np.take_along_axis(directions, np.abs(directions).argmax(axis=1)[:, None], axis=1)
    return mean, directions * np.sign(largest)
