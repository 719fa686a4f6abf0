"""What TCA, TJM and LSSA share: features that are linear in kernel values to landmark rows."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import stack_rows, take_rows
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import check_count
from shiftmatch.base.wrapped import Weighting, refuse_frozen
from shiftmatch.base.wrapper import WrapperClassifier, wrapper_domains
from shiftmatch.methods.mapper import Mapper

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


class SubspaceMethod(Mapper, WrapperClassifier):
    """Fits in two stages: ``_measure`` passes over the rows, and ``_solve`` finds components."""

    n_components: int
    n_landmarks: int | None
    random_state: Seed
    classes_: Annotated[Array, "labels[k]"]
    landmarks_: Annotated[Rows, "rows[l,d]"]
    components_: Annotated[Array, "floats[r,l]"]
    offset_: Annotated[Array, "floats[r]"]
    gamma_: Annotated[float | None, "positive?"]
    estimator_: Annotated[Any, "model[r,k]"]

    def fit_adapter(self, domains: Domains) -> Weighting:
        """Find the components, without fitting ``estimator``."""
        check_count(self.n_components, "n_components")
        refuse_frozen(self, self._template(), "to new features")
        self._solve(self._measure(self._pool(domains)))
        return Weighting.as_given(domains.sample_weight)

    def fit_each_size(
        self, sizes: Iterable[int], X: RowsLike, y: ArrayLike, X_target: RowsLike
    ) -> Iterator[Self]:
        """Yield a fitted copy for each number of components, measuring the rows only once."""
        domains = wrapper_domains(self, X, y, None, X_target=X_target)
        moments = self._measure(self._pool(domains))
        for size in sizes:
            yield copy.copy(self).set_params(n_components=size)._finish(domains, moments)

    def _finish(self, domains: Domains, moments: Any) -> Self:
        self._solve(moments)
        self._fit_estimator(domains, Weighting.as_given(domains.sample_weight))
        return self

    def _measure(self, pool: Pool) -> Any:
        raise NotImplementedError

    def _solve(self, moments: Any) -> None:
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
