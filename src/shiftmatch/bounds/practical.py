"""Equation 1 of Blitzer et al., the computable stand-in for Theorem 2, and what follows from it."""

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.base.types import Array
from shiftmatch.bounds.arguments import (
    check_sizes,
    check_values,
    inverse_size,
    many_domains,
    two_domains,
)
from shiftmatch.bounds.result import Bound, Values, bound_from

_OMITS = (
    "the least target error of any classifier",
    "the joint error λ of the best classifier for both domains",
    "any guarantee, since the complexity is a chosen constant and ζ an estimate",
)


def equation1(
    *,
    alpha: ArrayLike,
    n_source: ArrayLike,
    n_target: ArrayLike,
    distance: ArrayLike,
    complexity: ArrayLike = 1600,
) -> Bound:
    """Return f(α) = sqrt(C·(α²/m_T + (1 − α)²/m_S)) + (1 − α)·ζ.

    Its shape follows the target error as α varies. Its height is not an error rate.

    Parameters
    ----------
    alpha : array-like in [0, 1]
        The weight of the target risk.
    n_source, n_target : array-like
        The numbers m_S and m_T of labelled rows. Weight on a domain with none gives infinity.
    distance : array-like in [0, 1]
        ζ.
    complexity : array-like, default=1600
        C. The default is the paper's, for linear classifiers of product reviews.

    Returns
    -------
    Bound
        With the terms ``"estimation"`` and ``"distance"``.
    """
    weights, sizes = two_domains(alpha, n_source, n_target)
    shift = weights[..., 0] * check_values(distance, "distance", high=1)
    return _practical_bound(weights, sizes, shift, complexity)


def mixture_bound(
    *,
    domain_weights: ArrayLike,
    n_rows: ArrayLike,
    distance: ArrayLike,
    complexity: ArrayLike = 1600,
) -> Bound:
    """Return sqrt(C·Σ αⱼ²/mⱼ) + distance, which is to Theorem 3 what equation 1 is to Theorem 2.

    Parameters
    ----------
    domain_weights, n_rows : array-like of shape (..., n_domains)
        Each source's weight αⱼ (they sum to 1) and number mⱼ of labelled rows.
    distance : array-like
        From the mixture with these weights to the target.
    complexity : array-like, default=1600

    Returns
    -------
    Bound
        With the terms ``"estimation"`` and ``"distance"``.
    """
    weights, sizes = many_domains(domain_weights, n_rows)
    return _practical_bound(weights, sizes, check_values(distance, "distance"), complexity)


def _practical_bound(weights: Array, sizes: Array, shift: Array, complexity: ArrayLike) -> Bound:
    estimation = np.sqrt(_check_complexity(complexity) * inverse_size(weights, sizes))
    return bound_from({"estimation": estimation, "distance": shift}, *_OMITS)


def phase_transition(*, distance: ArrayLike, complexity: ArrayLike = 1600) -> Values:
    """Return C/ζ²: with this many target labels, equation 1 ignores any amount of source data.

    The arguments are those of `equation1`. At ζ = 0 the result is infinite.
    """
    with np.errstate(divide="ignore", over="ignore"):
        return _check_complexity(complexity) / check_values(distance, "distance", high=1) ** 2


def optimal_alpha(
    *, n_source: ArrayLike, n_target: ArrayLike, distance: ArrayLike, complexity: ArrayLike = 1600
) -> Values:
    """Return the α in [0, 1] that minimises `equation1`, whose arguments these are.

    It is 0 without target labels, the target's share of the labels at ζ = 0, and 1 without source
    labels or beyond the `phase_transition`.

    Examples
    --------
    >>> round(float(optimal_alpha(n_source=2500, n_target=1000, distance=0.715)), 5)
    0.53138
    """
    m_source, m_target = check_sizes(n_source, n_target)
    transition = phase_transition(distance=distance, complexity=complexity)
    total = m_source + m_target
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        inner = (
            m_target / total * (1 + m_source / np.sqrt(transition * total - m_source * m_target))
        )
    return np.where(m_target >= transition, 1.0, np.minimum(inner, 1.0))[()]


def target_labels_needed(
    *, bound: ArrayLike, n_source: ArrayLike, distance: ArrayLike, complexity: ArrayLike = 1600
) -> Values:
    """Return the fewest target labels with which `equation1`, at its best α, is at most ``bound``.

    The other arguments are those of `equation1`. The result is a whole number, as a float; it is 0
    where the source alone suffices.
    """
    goal = check_values(bound, "bound", above=True)
    m_source = check_values(n_source, "n_source")
    shift = check_values(distance, "distance", high=1)
    # The least value f of equation 1 solves m_T·f² + m_S·max(f − ζ, 0)² = C.
    needed = (_check_complexity(complexity) - m_source * np.maximum(goal - shift, 0) ** 2) / goal**2
    return np.ceil(np.maximum(needed, 0) * (1 - 1e-12))  # rounding must not add a label


def _check_complexity(complexity: ArrayLike) -> Array:
    return check_values(complexity, "complexity", above=True)
