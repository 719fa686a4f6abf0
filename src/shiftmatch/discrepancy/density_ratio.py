"""RuLSIF: the relative density ratio r = pₜ / (a·pₜ + (1 − a)·pₛ), by least squares.

With Gaussians φ at up to 100 target rows, r(x) = θ·φ(x), where θ minimises

    ½ θᵀHθ − h·θ + ½ λ‖θ‖²,    H = a Eₜ φφᵀ + (1 − a) Eₛ φφᵀ,    h = Eₜ φ,

and then loses its negative entries. There is no iteration. The width and λ are those of a grid with
the least ½ θᵀHθ − h·θ on held-out rows, over five folds of a sample.
"""

import numpy as np
from scipy.linalg.lapack import dposv

from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.gaussian import resolve_gamma
from shiftmatch.kernels.threads import single_threaded_blas

_CENTRES, _FOLDS = 100, 5
_TRIAL_ROWS, _SAMPLE_ROWS = 1000, 4000  # of each domain: for the grid, and for the last fit
_GAMMAS = 4.0 ** np.arange(-2, 3)  # times the median rule's; each kernel is the last one⁴
_PENALTIES = 10.0 ** np.arange(-4, 1)
_Side = tuple[Array, Array]  # φ at a domain's rows, and their weights


def fit_rulsif(source: Rows, weights: Array, target: Rows, relative: float) -> Array:
    """Return the ratio at each source row."""
    if min(source.shape[0], target.shape[0]) < _FOLDS:
        raise ValueError(f"To cross-validate RuLSIF, each domain needs at least {_FOLDS} rows.")
    centres = spaced_rows(target, _CENTRES)
    if target.shape[0] > 2 * _CENTRES:  # a centre's own row would reward narrow Gaussians
        places = np.arange(target.shape[0])
        places = np.delete(places, spaced_rows(places, _CENTRES))
        target = target[spaced_rows(places, _SAMPLE_ROWS)]

    def sides(gamma: float, most: int) -> list[_Side]:
        return [
            (kernel_matrix(spaced_rows(X, most), centres, gamma), spaced_rows(w, most))
            for X, w in ((source, weights), (target, np.ones(target.shape[0])))
        ]

    gammas, trials = resolve_gamma(None, spaced_rows(source, _CENTRES), centres) * _GAMMAS, []
    with single_threaded_blas():
        sampled = sides(gammas[0], _TRIAL_ROWS)
        for gamma in gammas:
            H, h = _moments(sampled, relative, _FOLDS)
            H_rest, h_rest = ((own.sum(axis=0) - own) / (_FOLDS - 1) for own in (H, h))
            for penalty in _PENALTIES:
                thetas = _solve(H_rest, h_rest, penalty)
                loss = np.sum(thetas[:, None] @ H @ thetas[..., None]) / 2 - np.sum(h * thetas)
                trials.append((loss, gamma, penalty))
            sampled = [(np.square(np.square(bases)), w) for bases, w in sampled]
        _, gamma, penalty = min(trials)
        theta = _solve(*_moments(sides(gamma, _SAMPLE_ROWS), relative, 1), penalty)[0]
    return kernel_sum(source, centres, theta, gamma)


def _moments(sides: list[_Side], relative: float, folds: int) -> tuple[Array, Array]:
    """Return H and h in each fold."""
    (of_source, _), (of_target, h) = (_fold_moments(*side, folds) for side in sides)
    return relative * of_target + (1 - relative) * of_source, h


def _fold_moments(bases: Array, weights: Array, folds: int) -> tuple[Array, Array]:
    """Return E φφᵀ and E φ in each fold."""
    seconds, firsts = [], []
    for fold in range(folds):
        roots = np.sqrt(weights[fold::folds] / weights[fold::folds].sum())
        scaled = roots[:, None] * bases[fold::folds]
        seconds.append(scaled.T @ scaled)
        firsts.append(roots @ scaled)
    return np.array(seconds), np.array(firsts)


def _solve(H: Array, h: Array, penalty: float) -> Array:
    """Cholesky cannot fail: H has float64 entries of at most 1, and λ dwarfs their rounding."""
    systems = zip(H + penalty * np.eye(h.shape[-1]), h, strict=True)
    return np.maximum([dposv(matrix.T, goal, overwrite_a=True)[1] for matrix, goal in systems], 0)
