"""The papers' theorems as printed. They concern two classes, and hold with probability 1 − δ."""

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.base.types import Array
from shiftmatch.bounds.arguments import check_values, inverse_size, many_domains, two_domains
from shiftmatch.bounds.result import Bound, bound_from

_BEST_ERROR = "the least target error of any classifier in the class"
_JOINT_ERROR = "the joint error λ of the best classifier for both domains"


def theorem1(
    *,
    source_error: ArrayLike,
    divergence: ArrayLike,
    n_unlabeled: ArrayLike,
    vc_dimension: ArrayLike,
    delta: ArrayLike = 0.05,
    joint_error: ArrayLike | None = None,
) -> Bound:
    """Bound any classifier's target error by its source error (Blitzer et al., Theorem 1).

    ε_T ≤ ε_S + ½·divergence + 4·sqrt((2d·log(2m′) + log(4/δ)) / m′) + λ

    Parameters
    ----------
    source_error : array-like in [0, 1]
    divergence : array-like in [0, 2]
        The HΔH-distance between the unlabelled samples.
    n_unlabeled : array-like
        The number m′ of unlabelled rows from each domain.
    vc_dimension : array-like
        d. For linear classifiers, the number of features plus 1.
    delta : array-like in (0, 1], default=0.05
        The probability that the bound fails.
    joint_error : array-like, optional
        λ, the least sum of source and target error of one classifier. It takes target labels to
        know it; by default it counts as 0 and is listed in ``omits``.

    Returns
    -------
    Bound
        With the terms ``"source_error"``, ``"distance"``, ``"joint_error"`` and
        ``"distance_estimation"``.
    """
    terms = {
        "source_error": check_values(source_error, "source_error", high=1),
        **_shift_terms(1.0, divergence, joint_error),
        "distance_estimation": _distance_estimation(n_unlabeled, vc_dimension, delta),
    }
    return bound_from(terms, _unless_given(joint_error))


def lemma1(
    *, alpha: ArrayLike, divergence: ArrayLike, joint_error: ArrayLike | None = None
) -> Bound:
    """Bound how far the α-weighted risk is from the target risk: (1 − α)·(½·divergence + λ).

    ``divergence`` is between the distributions; see `theorem1`. The terms are ``"distance"`` and
    ``"joint_error"``.
    """
    terms = _shift_terms(1 - check_values(alpha, "alpha", high=1), divergence, joint_error)
    return bound_from(terms, _unless_given(joint_error))


def lemma2(
    *,
    alpha: ArrayLike,
    n_source: ArrayLike,
    n_target: ArrayLike,
    vc_dimension: ArrayLike,
    delta: ArrayLike = 0.05,
) -> Bound:
    """Bound how far the α-weighted training error is from its expectation.

    sqrt(α²/β + (1 − α)²/(1 − β)) · sqrt((d·log(2m) − log δ) / 2m), for m labelled rows of which
    the share β is the target's. The arguments are those of `equation1` and `theorem1`, and the one
    term is ``"estimation"``.
    """
    mixture = two_domains(alpha, n_source, n_target)
    return bound_from({"estimation": _estimation(*mixture, vc_dimension, delta)})


def theorem2(
    *,
    alpha: ArrayLike,
    n_source: ArrayLike,
    n_target: ArrayLike,
    divergence: ArrayLike,
    n_unlabeled: ArrayLike,
    vc_dimension: ArrayLike,
    delta: ArrayLike = 0.05,
    joint_error: ArrayLike | None = None,
) -> Bound:
    """Bound how far the α-weighted learner's target error is above the best possible.

    It is twice `lemma2`, plus 2(1 − α) times the last three terms of `theorem1`, and takes their
    arguments. The terms are ``"estimation"``, ``"distance"``, ``"joint_error"`` and
    ``"distance_estimation"``. It holds for an α fixed before seeing the labels.
    """
    weights, sizes = two_domains(alpha, n_source, n_target)
    factor = 2 * weights[..., 0]
    terms = {
        "estimation": 2 * _estimation(weights, sizes, vc_dimension, delta),
        **_shift_terms(factor, divergence, joint_error),
        "distance_estimation": factor * _distance_estimation(n_unlabeled, vc_dimension, delta),
    }
    return bound_from(terms, _BEST_ERROR, _unless_given(joint_error))


def theorem3(
    *,
    domain_weights: ArrayLike,
    n_rows: ArrayLike,
    divergence: ArrayLike,
    vc_dimension: ArrayLike,
    delta: ArrayLike = 0.05,
    joint_error: ArrayLike | None = None,
) -> Bound:
    """Bound how far the target error of a learner on several sources is above the best possible.

    2·sqrt(Σ αⱼ²/βⱼ) · sqrt((d·log(2m) − log δ) / 2m) + divergence + 2λ

    ``domain_weights`` and ``n_rows`` are as in `mixture_bound`, the rest as in `theorem1`, with the
    mixture in the place of the source. The terms are ``"estimation"``, ``"distance"`` and
    ``"joint_error"``.
    """
    estimation = _estimation(*many_domains(domain_weights, n_rows), vc_dimension, delta)
    terms = {"estimation": 2 * estimation, **_shift_terms(2.0, divergence, joint_error)}
    return bound_from(terms, _BEST_ERROR, _unless_given(joint_error))


def dmm_theorem1(*, source_error: ArrayLike, mmd2: ArrayLike) -> Bound:
    """Return the computable part of ε_T ≤ ε_S + 2·D + constant (Cao et al., Theorem 1).

    D is that paper's discrepancy, the squared MMD that `shiftmatch.mmd2` returns. The terms are
    ``"source_error"`` and ``"distance"``. The constant is unknown, so this can compare two
    representations but cannot cap the error.
    """
    terms = {
        "source_error": check_values(source_error, "source_error", high=1),
        "distance": 2 * check_values(mmd2, "mmd2"),
    }
    return bound_from(terms, "an unknown constant for the complexity of the class", _JOINT_ERROR)


def _shift_terms(
    factor: Array | float, divergence: ArrayLike, joint_error: ArrayLike | None
) -> dict[str, Array]:
    joint = check_values(0 if joint_error is None else joint_error, "joint_error", high=2)
    half = check_values(divergence, "divergence", high=2) / 2
    return {"distance": factor * half, "joint_error": factor * joint}


def _unless_given(joint_error: ArrayLike | None) -> str | None:
    return _JOINT_ERROR if joint_error is None else None


def _check_class(vc_dimension: ArrayLike, delta: ArrayLike) -> tuple[Array, Array]:
    dimension = check_values(vc_dimension, "vc_dimension", low=1)
    return dimension, check_values(delta, "delta", high=1, above=True)


def _estimation(weights: Array, sizes: Array, vc_dimension: ArrayLike, delta: ArrayLike) -> Array:
    d, failure = _check_class(vc_dimension, delta)
    m = check_values(sizes.sum(axis=-1), "The number of labelled rows", low=1)
    return np.sqrt(inverse_size(weights, sizes) * (d * np.log(2 * m) - np.log(failure)) / 2)


def _distance_estimation(
    n_unlabeled: ArrayLike, vc_dimension: ArrayLike, delta: ArrayLike
) -> Array:
    d, failure = _check_class(vc_dimension, delta)
    m = check_values(n_unlabeled, "n_unlabeled", low=1)
    return 4 * np.sqrt((2 * d * np.log(2 * m) + np.log(4 / failure)) / m)
