"""Landmark selection and subspace alignment.

1. At a bandwidth s, the kernel is exp(−d²/2s²). A candidate row's kernel values have mean m_S and
   variance v_S over the source, and m_T and v_T over the target.
2. Its overlap is exp(−(m_S − m_T)² / 2(v_S + v_T)). It is a landmark if that is above a threshold
   at any of the deciles s of the pairwise distances.
3. Each row is described by its kernel values to the landmarks, at the median distance.
4. P_S and P_T are the leading principal directions of each domain. Centred target rows map by P_T,
   and centred source rows by P_S·P_SᵀP_T.
"""

from dataclasses import replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.metrics import accuracy_score, euclidean_distances
from sklearn.utils import check_random_state

from shiftmatch.base.domains import scored_rows
from shiftmatch.base.frames import computed
from shiftmatch.base.rows import take_rows
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import check_number
from shiftmatch.methods.eigen import leading_directions
from shiftmatch.methods.kernel_columns import combine_columns, kernel_blocks, kernel_moments
from shiftmatch.methods.mapper import most_components
from shiftmatch.methods.subspace import Pool, SubspaceMethod

# The median comes first: it is also the features' bandwidth.
_QUANTILES = (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9)
_QUANTILE_ROWS = 1000


class _DomainMoments(NamedTuple):
    multiplicity: Array
    means: list[Array]  # of the kernel values in the source and, if there is one, the target
    scatters: list[Array]


class LSSA(SubspaceMethod):
    """Landmarks-based kernelised subspace alignment (Aljundi, Emonet, Muselet and Sebban, 2015).

    Describes rows by their likeness to landmarks that both domains are near, aligns the source's
    principal subspace with the target's, then fits ``estimator``. The domains have different
    maps, so pass ``sample_domain`` to ``transform`` or ``predict`` for source rows.

    Parameters
    ----------
    estimator : classifier, default=WeightedSVC()
    n_components : int or "auto", default="auto"
        A number is reduced to the rank of the target's kernel values where that is lower. But a
        target with too few rows for so many, which differs only by chance, is pooled with the
        source. "auto" is as in `TCA`, and pools any target that differs only by chance.
    threshold : float, default=0.3
        The overlap, from 0 to 1, that a landmark must exceed.
    n_landmarks : int or None, default=4000
        At most this many random rows are candidates. None takes every row. The limit is 10,000.
    random_state : int or RandomState, optional
        Draws the candidates, and the 1,000 of them whose distances give the bandwidths.

    Attributes
    ----------
    scales_ : ndarray of shape (n_features,) or None
        As in `TCA`.
    landmarks_ : array or CSR matrix of shape (n_selected, n_features)
    components_, source_components_ : ndarray of shape (n_components, n_selected)
        The maps of target and source rows, scaled so that the target's total variance is 1.
    offset_, source_offset_ : ndarray of shape (n_components,)
        A target row's features are ``K(X, landmarks_) @ components_.T - offset_``.
    gamma_ : float
    estimator_ : classifier
    classes_ : ndarray
    """

    source_components_: Annotated[Any, "floats[r,l]?"]
    source_offset_: Annotated[Any, "floats[r]?"]
    _map_attributes = *SubspaceMethod._map_attributes, "source_components_", "source_offset_"

    def __init__(
        self,
        estimator: Any = None,
        *,
        n_components: int | str = "auto",
        threshold: float = 0.3,
        n_landmarks: int | None = 4000,
        random_state: Seed = None,
    ) -> None:
        self.estimator = estimator
        self.n_components = n_components
        self.threshold = threshold
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def score(
        self,
        X: RowsLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        sample_domain: ArrayLike | None = None,
        allow_source: bool = True,
    ) -> float:
        """Return the accuracy on the source rows of a mixed batch, or on all rows of any other."""
        predicted = computed(self.predict(X, sample_domain=sample_domain))
        predicted, y, sample_weight = scored_rows(predicted, y, sample_weight, sample_domain)
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number(self.threshold, "threshold", high=1)

    def _measure(self, pool: Pool) -> _DomainMoments:
        is_tiny = np.count_nonzero(~pool.in_source) <= most_components(self.n_components)
        if (is_tiny or self.n_components == "auto") and not pool.has_changed:
            pool = replace(pool, in_source=np.ones_like(pool.in_source))
        gammas = _bandwidths(pool, self.random_state)
        chosen = np.full(len(pool.landmarks), pool.in_source.all())
        for gamma in gammas:
            if not chosen.all():
                chosen[~chosen] = _overlaps(pool, pool.landmarks[~chosen], gamma) > self.threshold
        if not chosen.any():
            raise ValueError(
                f"No row has an overlap above threshold={self.threshold:g}: the domains are too "
                "far apart. Lower it, or standardise each domain with DomainScaler."
            )
        self.gamma_ = float(gammas[0])
        self.landmarks_ = pool.rows[pool.landmarks[chosen]]
        moments = _DomainMoments(pool.multiplicity()[chosen], [], [])
        for members in (pool.in_source, ~pool.in_source):
            if members.any():
                shares = pool.weights[members] / pool.weights[members].sum()
                mean, scatter, _ = kernel_moments(
                    take_rows(pool.rows, members), self.landmarks_, self.gamma_, shares, 0 * shares
                )
                moments.means.append(mean)
                moments.scatters.append(scatter)
        return moments

    def _solve(self, moments: _DomainMoments) -> None:
        # A landmark that stands for k rows is k equal columns, which is PCA in the metric 1/k.
        metric = 1 / moments.multiplicity
        bases = [
            leading_directions(S, most_components(self.n_components), metric)
            for S in moments.scatters
        ]
        (_, source), (variances, target) = bases[0], bases[-1]
        target = target / np.sqrt(variances.sum())
        aligned = source @ (source.T * metric @ target)
        self.components_, self.offset_ = target.T, moments.means[-1] @ target
        self.source_components_, self.source_offset_ = aligned.T, moments.means[0] @ aligned

    def _project(self, rows: Rows, in_source: Array) -> Array:
        """Each row has its own domain's map."""
        features = np.empty((len(in_source), len(self.components_)))
        for members, components, offset in (
            (in_source, self.source_components_, self.source_offset_),
            (~in_source, self.components_, self.offset_),
        ):
            if members.any():
                part = take_rows(rows, members)
                features[members] = combine_columns(
                    part, self.landmarks_, self.gamma_, components.T
                )
                features[members] -= offset
        return features


def _bandwidths(pool: Pool, random_state: Seed) -> Array:
    """Return γ = 1/2s² at each quantile s of the distances between unequal candidates."""
    sample = pool.landmarks
    if len(sample) > _QUANTILE_ROWS:
        sample = check_random_state(random_state).choice(sample, _QUANTILE_ROWS, replace=False)
    rows, weights = pool.rows[sample].astype(np.float64), pool.weights[sample]
    if not sparse.issparse(rows):
        rows -= rows[0]
    squares = euclidean_distances(rows, squared=True)
    unequal = np.triu(squares > 1e-12 * squares.max())
    if not unequal.any():
        return np.ones(1)
    pair_weights = np.outer(weights, weights)[unequal]
    return 0.5 / np.quantile(
        squares[unequal], _QUANTILES, weights=pair_weights, method="inverted_cdf"
    )


def _overlaps(pool: Pool, candidates: Array, gamma: float) -> Array:
    shares = np.array([pool.in_source, ~pool.in_source]) * pool.weights
    shares /= shares.sum(axis=1, keepdims=True)
    means, squares = np.zeros((2, 2, len(candidates)))
    for block, values in kernel_blocks(pool.rows, pool.rows[candidates], gamma):
        means += shares[:, block] @ values
        squares += shares[:, block] @ np.square(values, out=values)
    variance = np.maximum((squares - means**2).sum(axis=0), np.finfo(np.float64).eps)
    return np.exp(-0.5 * (means[0] - means[1]) ** 2 / variance)
