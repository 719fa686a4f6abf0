"""The quadratic forms sᵀKs of a split of pooled rows, and of random permutations of it.

Each function returns a row for each γ, with the observed split in the first column. The level of a
test stays exact whatever K is, as long as K is chosen without looking at the split.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy import linalg
from sklearn.utils.extmath import row_norms

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.discrepancy.lazy_sample import LazySample
from shiftmatch.kernels import engine
from shiftmatch.kernels.threads import side_by_side

_PASS_VALUES, _PASS_VECTORS = 1 << 24, 1200  # the most of S in one pass
_FEWEST_BINS, _MOST_BINS = 128, 1024  # of the smaller sample, and of the larger
_FIXED_GROUP_ROWS = 20_000


def exact_forms(
    rows: Rows, signs: Array, gammas: Array, count: int, rng: np.random.Generator
) -> Array:
    """Leave out K's diagonal. It adds ‖s‖² to each, which would drown a narrow kernel's form."""
    forms = partial(engine.quadratic_forms, rows, gammas=gammas)
    return _permuted(signs.astype(rows.dtype), forms, count, rng)


def landmark_forms(
    rows: Rows, signs: Array, landmarks: Rows, gammas: Array, count: int, rng: np.random.Generator
) -> Array:
    """Take the Nyström approximation of K, in time linear in the rows times the permutations."""
    factors = [_factor(landmarks, gamma) for gamma in gammas]

    def forms(vectors: Array) -> Array:
        sums = (engine.kernel_sum(landmarks, rows, vectors.T, gamma) for gamma in gammas)
        return np.array(
            [np.sum(_whitened(*each) ** 2, axis=0) for each in zip(factors, sums, strict=True)]
        )

    return _permuted(signs.astype(rows.dtype), forms, count, rng)


def binned_forms(
    X: Rows, Y: Rows, landmarks: Rows, gammas: Array, count: int, rng: np.random.Generator
) -> Array:
    """`landmark_forms` for equal weights, in one pass over the rows however many permutations.

    Each sample is dealt into bins of one size, and whole bins change sides. Rows that fill no bin
    stay on their own. These permutations form a group, so the level is still exact, and so many
    bins lose hardly any power (Domingo-Enrich, Dwivedi and Mackey, 2025).
    """
    size = max(min(X.shape[0], Y.shape[0]) // _FEWEST_BINS, 1)
    most = min(max(landmarks.shape[0], 2 * _FEWEST_BINS), _MOST_BINS)  # few landmarks are for speed
    bins, signs, fixed = [], [], np.zeros((len(gammas), 1, landmarks.shape[0]))
    for sample, sign in ((X, 1 / X.shape[0]), (Y, -1 / Y.shape[0])):
        n_bins = min(sample.shape[0] // size, most)
        sums = _bin_sums(sample, landmarks, gammas, n_bins, size, rng)
        bins.append(sums[:, :n_bins])
        signs.append(np.full(n_bins, sign))
        fixed += sign * sums[:, n_bins:].sum(axis=1, keepdims=True)
    features = [
        _whitened(_factor(landmarks, gamma), np.vstack(parts).T)
        for gamma, *parts in zip(gammas, *bins, fixed, strict=True)
    ]

    def squares(vectors: Array) -> Array:
        with_fixed = np.c_[vectors, np.ones(len(vectors))]
        return np.array([row_norms(with_fixed @ F.T, squared=True) for F in features])

    def forms(vectors: Array) -> Array:
        # BLAS is held to one thread, so the halves share the cores instead.
        first, second = (partial(squares, half) for half in np.array_split(vectors, 2))
        return np.hstack(side_by_side(first, second))

    return _permuted(np.concatenate(signs), forms, count, rng)


def _bin_sums(
    sample: Rows, landmarks: Rows, gammas: Array, n_bins: int, size: int, rng: np.random.Generator
) -> Array:
    """Return the kernel's sums over each bin, and then over the rows that fill none."""
    if isinstance(sample, LazySample):
        sizes = np.r_[np.full(n_bins, size), sample.shape[0] - n_bins * size]
        return sample.bin_sums(landmarks, gammas, sizes, rng)
    dealt, rest = np.split(rng.permutation(sample.shape[0]), [n_bins * size])
    groups = [*np.sort(dealt.reshape(n_bins, size))]
    groups += np.array_split(np.sort(rest), len(rest) // _FIXED_GROUP_ROWS + 1)
    return engine.group_sums(landmarks, sample, groups, gammas)


def draw_pooled(X: Rows, Y: Rows, count: int, rng: np.random.Generator) -> Rows:
    """Return at most ``count`` of the pooled rows, drawn without regard to their side."""
    n, total = X.shape[0], X.shape[0] + Y.shape[0]
    drawn = np.sort(rng.choice(total, min(count, total), replace=False))
    return stack_rows(X[drawn[drawn < n]], Y[drawn[drawn >= n] - n])


def _permuted(
    signs: Array, forms: Callable[[Array], Array], count: int, rng: np.random.Generator
) -> Array:
    """Shuffling the rows is shuffling s, so every permutation is one more vector in the pass."""
    width, found = int(np.clip(_PASS_VALUES // len(signs), 1, _PASS_VECTORS)), []
    for start in range(0, count + 1, width):
        vectors = np.tile(signs, (min(width, count + 1 - start), 1))
        shuffled = vectors[1:] if start == 0 else vectors
        rng.permuted(shuffled, axis=1, out=shuffled)
        found.append(forms(vectors))
    return np.hstack(found)


def _factor(landmarks: Rows, gamma: float) -> Array:
    """Return the Cholesky factor of K(L, L), with a ridge above the rounding of the kernel sums."""
    precise = landmarks.astype(np.float64)
    K = engine.kernel_matrix(precise, precise, gamma)
    K.flat[:: len(K) + 1] += max(10 * float(np.finfo(landmarks.dtype).eps), 1e-10) * len(K)
    return linalg.cholesky(K.T, lower=True, overwrite_a=True, check_finite=False)


def _whitened(factor: Array, sums: Array) -> Array:
    return linalg.solve_triangular(factor, sums, lower=True, check_finite=False)
