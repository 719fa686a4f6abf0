"""What TCA, TJM and LSSA share: features that are linear in kernel values to landmark rows."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_random_state

from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import column_moments, stack_rows, take_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import check_count, check_magnitude
from shiftmatch.base.wrapped import Weighting, refuse_frozen
from shiftmatch.base.wrapper import WrapperClassifier, wrapper_domains
from shiftmatch.methods.columns import even_divisors
from shiftmatch.methods.evidence import Samples, belief_in_any_change, belief_in_correlations
from shiftmatch.methods.feature_trial import features_help
from shiftmatch.methods.mapper import Mapper, most_components

MAX_LANDMARKS = 10_000


@dataclass(frozen=True)
class Pool:
    """The source rows then the target rows, and the landmarks drawn from them."""

    rows: Rows
    weights: Array
    in_source: Array
    landmarks: Array  # indices into ``rows``

    def multiplicity(self) -> Array:
        """How many rows each landmark stands for."""
        weights = self.weights[self.landmarks]
        return weights * self.weights.sum() / weights.sum()

    @property
    def source(self) -> tuple[Rows, Array]:
        return take_rows(self.rows, self.in_source), self.weights[self.in_source]

    @cached_property
    def has_changed(self) -> bool:
        """Whether there is a target, which differs from the source by more than sampling error."""
        if self.in_source.all():
            return False
        target = take_rows(self.rows, ~self.in_source), None
        samples = Samples.of(self.source, target)
        if belief_in_any_change(samples) > 0.5:
            return True
        return not sparse.issparse(self.rows) and belief_in_correlations(samples) > 0.5

    def even_scales(self) -> Array:
        """Return divisors that keep a column in large units from being all that a kernel sees."""
        check_magnitude(self.rows, "X")
        spreads = np.sqrt(column_moments(self.rows, self.weights)[1])
        varies = (np.ptp(self.rows, axis=0) > 0) & (spreads > 0)
        # A constant column would otherwise count as one in the smallest unit.
        scales = np.maximum(np.abs(self.rows[0]), 1.0, dtype=np.float64)
        if varies.any():
            scales[varies] = even_divisors(spreads[None, varies])
        return scales


class SubspaceMethod(Mapper, WrapperClassifier):
    """Fits in two stages: ``_measure`` passes over the rows, and ``_solve`` finds components."""

    n_components: int | str
    n_landmarks: int | None
    random_state: Seed
    classes_: Annotated[Array, "labels[k]"]
    scales_: Annotated[Array | None, "floats[d]?"] = None
    landmarks_: Annotated[Any, "rows[l,d]?"]
    components_: Annotated[Any, "floats[r,l]?"]
    offset_: Annotated[Any, "floats[r]?"]
    gamma_: Annotated[float | None, "positive?"]
    estimator_: Annotated[Any, "model[f,k]"]
    _map_attributes: ClassVar[tuple[str, ...]] = "landmarks_", "components_", "offset_"

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find the components, without fitting ``estimator``."""
        self._check_parameters()
        refuse_frozen(self, self._template(), "to new features")
        pool, self.scales_ = self._pool(domains), None
        if isinstance(self.n_components, str):
            self._fit_by_evidence(pool, domains.y[domains.sample_weight > 0])
        else:
            self._solve(self._measure(pool))
        return Weighting.as_given(domains.sample_weight)

    def map_rows(self, rows: Rows, in_source: Array) -> Rows:
        """Return the features of checked rows."""
        return rows if self._keeps_columns() else self._project(self._scaled(rows), in_source)

    def fit_each_size(
        self, sizes: Iterable[int], X: RowsLike, y: ArrayLike, X_target: RowsLike
    ) -> Iterator[Self]:
        """Yield a fitted copy for each number of components, measuring the rows only once."""
        self._check_parameters()
        domains = wrapper_domains(self, X, y, None, X_target=X_target)
        moments = self._measure(self._pool(domains))
        for size in sizes:
            yield copy.copy(self).set_params(n_components=size)._finish(domains, moments)

    def _fit_by_evidence(self, pool: Pool, y: Array) -> None:
        """Where the domains are alike, the source can show whether components help."""
        is_sparse = sparse.issparse(pool.rows)
        self.scales_ = None if is_sparse else pool.even_scales()
        scaled = replace(pool, rows=self._scaled(pool.rows))
        self._solve(self._measure(scaled))
        if scaled.has_changed or (is_sparse and not self._takes_sparse()):
            return
        rows, weights = pool.source
        features = self.map_rows(rows, np.ones(len(y), bool))
        if not features_help(self._template(), features, rows, y, weights):
            for name in (*self._map_attributes, "gamma_", "scales_"):
                setattr(self, name, None)

    def _check_parameters(self) -> None:
        most_components(self.n_components)

    def _finish(self, domains: Domains, moments: Any) -> Self:
        self._solve(moments)
        self._fit_estimator(domains, Weighting.as_given(domains.sample_weight))
        return self

    def _measure(self, pool: Pool) -> Any:
        raise NotImplementedError

    def _solve(self, moments: Any) -> None:
        raise NotImplementedError

    def _scaled(self, rows: Rows) -> Rows:
        if self.scales_ is None:
            return rows
        return (
            rows @ sparse.diags(1 / self.scales_) if sparse.issparse(rows) else rows / self.scales_
        )

    def _project(self, rows: Rows, in_source: Array) -> Array:
        raise NotImplementedError

    def _pool(self, domains: Domains) -> Pool:
        used = domains.sample_weight > 0
        source, target = take_rows(domains.X, used), domains.X_unlabeled
        parts = [source] if target is None else [source, target]
        n_source, n_rows = source.shape[0], sum(part.shape[0] for part in parts)
        count = n_rows
        if self.n_landmarks is not None:
            count = min(count, check_count(self.n_landmarks, "n_landmarks"))
        if count > MAX_LANDMARKS:
            raise ValueError(
                f"{type(self).__name__} stores a matrix of landmarks by landmarks, and takes at "
                f"most {MAX_LANDMARKS:,}; this fit has {count:,}. Pass n_landmarks=2000, say."
            )
        landmarks = np.arange(n_rows)
        if count < n_rows:
            rng = check_random_state(self.random_state)
            landmarks = np.sort(rng.choice(n_rows, count, replace=False))
        weights = np.concatenate([domains.sample_weight[used], np.ones(n_rows - n_source)])
        return Pool(stack_rows(*parts), weights, np.arange(n_rows) < n_source, landmarks)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _keeps_columns(self) -> bool:
        return self.components_ is None

    def __check_stored__(self) -> None:
        super().__check_stored__()
        are_missing = {getattr(self, name, None) is None for name in self._map_attributes}
        require(len(are_missing) == 1, "The components must come with their landmarks and offsets.")
        self._check_estimator_width()
