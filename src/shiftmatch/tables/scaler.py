"""The papers' preprocessing as a pipeline step: z-scores for each domain, then unit rows."""

import copy
from typing import Annotated, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.preprocessing import normalize
from sklearn.utils import Tags

from shiftmatch.base.atomic_fit import atomic_fit
from shiftmatch.base.domains import DomainEstimator, check_sample_domain, check_target_id
from shiftmatch.base.rows import column_moments, row_blocks, stack_rows, take_rows
from shiftmatch.base.types import Array, Rows, RowsLike
from shiftmatch.base.validation import (
    align_rows,
    check_choice,
    check_count,
    check_fit_rows,
    check_new_rows,
    check_rows,
    check_same_columns,
)
from shiftmatch.partitions.outputs import by_partition

_TARGET = -1


class DomainScaler(OneToOneFeatureMixin, TransformerMixin, DomainEstimator):
    """Standardise each domain's columns, then scale each row to length 1.

    ``transform`` without ``sample_domain`` takes its rows to be target rows, which is what a
    pipeline's ``predict`` needs. If ``fit`` saw no target, it uses the statistics of all rows.

    Scaling each domain on its own removes a change of offset or units. It is wrong where the
    domains' class shares differ much: use ``per_domain=False`` there.

    Parameters
    ----------
    per_domain : bool, default=True
        Give each source domain, and the target, its own statistics. If false, pool all rows.
    with_mean : bool, default=True
        Centre the columns. Sparse input is refused, because centring would make it dense.
    with_std : bool, default=True
        Divide each column by its standard deviation. A constant column is not divided.
    unit_rows : bool, default=True
        Then scale each row to Euclidean length 1. A row of zeros stays as it is.
    labeled_target_domain : int, optional
        The id in ``sample_domain`` of labelled target rows. They share the target's statistics.

    Attributes
    ----------
    domains_ : ndarray of shape (n_domains,)
        The ids that have statistics, rising. -1 stands for the target: all negative ids, and
        the pooled rows where there is no target or ``per_domain`` is false.
    mean_, scale_ : ndarray of shape (n_domains, n_features)
        What is subtracted from each domain's columns, and what they are then divided by.

    Examples
    --------
    >>> scaler = DomainScaler(unit_rows=False)
    >>> scaler.fit_transform([[0], [2], [10], [30]], sample_domain=[1, 1, -1, -1]).ravel()
    array([-1.,  1., -1.,  1.])
    """

    domains_: Annotated[Array, "ints[j]"]
    mean_: Annotated[Array, "floats[j,d]"]
    scale_: Annotated[Array, "floats[j,d]"]

    def __init__(
        self,
        *,
        per_domain: bool = True,
        with_mean: bool = True,
        with_std: bool = True,
        unit_rows: bool = True,
        labeled_target_domain: int | None = None,
    ) -> None:
        self.per_domain = per_domain
        self.with_mean = with_mean
        self.with_std = with_std
        self.unit_rows = unit_rows
        self.labeled_target_domain = labeled_target_domain

    @atomic_fit
    def fit(
        self,
        X: RowsLike,
        y: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: RowsLike | None = None,
    ) -> Self:
        """Measure the columns of X's domains, and of ``X_target``. ``y`` is ignored."""
        for name in ("per_domain", "with_mean", "with_std", "unit_rows"):
            check_choice(getattr(self, name), name, (True, False))
        if self.labeled_target_domain is not None:
            check_count(self.labeled_target_domain, "labeled_target_domain", low=0)
        rows = check_fit_rows(self, X)
        check_target_id(
            self.labeled_target_domain, check_sample_domain(sample_domain, rows.shape[0])
        )
        ids = self._merge_target_ids(sample_domain, rows.shape[0])
        if X_target is not None:
            check_same_columns(X, X_target, ("X", "X_target"))
            target = check_rows(X_target, "X_target")
            check_same_columns(rows, target, ("X", "X_target"))
            rows = stack_rows(*align_rows(rows, target))
            ids = np.concatenate([ids, np.full(target.shape[0], _TARGET)])
        self._refuse_sparse_centring(rows)

        self.domains_ = np.union1d(ids, [_TARGET]) if self.per_domain else np.array([_TARGET])
        self.mean_ = np.zeros((len(self.domains_), rows.shape[1]))
        self.scale_ = np.ones_like(self.mean_)
        for index, domain in enumerate(self.domains_):
            members = ids == domain
            if not self.per_domain or not members.any():
                members[:] = True
            if self.with_mean and members.sum() == 1 < len(ids):
                raise ValueError(
                    f"Domain {domain} has one row, which centring would erase. "
                    "Use per_domain=False."
                )
            mean, scale = _mean_and_scale(take_rows(rows, members))
            if self.with_mean:
                self.mean_[index] = mean
            if self.with_std:
                self.scale_[index] = scale
        return self

    @by_partition
    def transform(
        self, X: RowsLike, *, sample_domain: ArrayLike | None = None, allow_source: bool = True
    ) -> Rows:
        """Return a scaled copy of X. Without ``sample_domain``, its rows are target rows."""
        return scale_rows(self, X, sample_domain)

    def fit_transform(
        self,
        X: RowsLike,
        y: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        X_target: RowsLike | None = None,
        allow_source: bool = True,
    ) -> Rows:
        """Fit, and scale X. As in ``fit``, its rows are source rows without ``sample_domain``."""
        self.fit(X, sample_domain=sample_domain, X_target=X_target)
        n_rows = X.shape[0] if hasattr(X, "shape") else len(np.asarray(X))
        return self.transform(X, sample_domain=check_sample_domain(sample_domain, n_rows))

    def _merge_target_ids(self, sample_domain: ArrayLike | None, n_rows: int) -> Array:
        ids = check_sample_domain(sample_domain, n_rows)
        return np.where((ids < 0) | (ids == self.labeled_target_domain), _TARGET, ids)

    def _statistics_index(self, sample_domain: ArrayLike | None, n_rows: int) -> Array:
        """Return, for each row, which row of ``mean_`` and ``scale_`` applies to it."""
        ids = self._merge_target_ids(sample_domain, n_rows)
        if sample_domain is None or not self.per_domain:
            return np.zeros(n_rows, dtype=np.intp)
        unseen = np.setdiff1d(ids, self.domains_)
        if len(unseen):
            raise ValueError(
                f"sample_domain holds the source domain {unseen[0]}, which fit did not see; "
                f"it saw {self.domains_[1:].tolist()}."
            )
        return np.searchsorted(self.domains_, ids)

    def _refuse_sparse_centring(self, rows: Rows) -> None:
        if self.with_mean and sparse.issparse(rows):
            raise ValueError(
                "Cannot centre sparse input without making it dense. "
                "Pass with_mean=False, or call toarray() first."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = not self.with_mean
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def with_target(scaler: DomainScaler, rows: Rows) -> DomainScaler:
    """Return a copy that has measured a new target."""
    aimed, place = copy.deepcopy(scaler), scaler.domains_ == _TARGET
    mean, aimed.scale_[place] = _mean_and_scale(rows)
    aimed.mean_[place] = mean * scaler.with_mean
    return aimed


def scale_rows(scaler: DomainScaler, X: RowsLike, sample_domain: ArrayLike | None) -> Rows:
    """`DomainScaler.transform`, whatever scikit-learn's ``transform_output`` is."""
    rows = check_new_rows(scaler, X)
    scaler._refuse_sparse_centring(rows)
    index = scaler._statistics_index(sample_domain, rows.shape[0])
    if sparse.issparse(rows):
        scaled = rows.copy()
        scaled.data /= scaler.scale_[np.repeat(index, np.diff(rows.indptr)), rows.indices]
        return normalize(scaled, copy=False) if scaler.unit_rows else scaled
    scaled = np.empty(rows.shape, rows.dtype)
    for block in row_blocks(*rows.shape):
        part = (rows[block] - scaler.mean_[index[block]]) / scaler.scale_[index[block]]
        scaled[block] = normalize(part, copy=False) if scaler.unit_rows else part
    return scaled


def _mean_and_scale(rows: Rows) -> tuple[Array, Array]:
    with np.errstate(over="ignore", invalid="ignore"):
        mean, variance = column_moments(rows)
    if not np.isfinite(variance).all():
        raise ValueError("X has values so large that their variance overflows.")
    # Sparse moments leave a constant column a variance of rounding size, not exactly zero.
    rounding = rows.shape[0] * np.finfo(np.float64).eps * mean**2 if sparse.issparse(rows) else 0
    return mean, np.where(variance > rounding, np.sqrt(variance), 1.0)
