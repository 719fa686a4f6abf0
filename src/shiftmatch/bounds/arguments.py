"""Checks of the bounds' arguments, and the effective sample size that all of them use."""

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.base.types import Array


def check_values(
    values: ArrayLike, name: str, low: float = 0.0, high: float = np.inf, *, above: bool = False
) -> Array:
    """Return finite float64 values in [low, high], or in (low, high] with ``above``."""
    try:
        numbers = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must hold numbers; got {values!r}.") from None
    valid = np.isfinite(numbers) & (numbers <= high) & (numbers > low if above else numbers >= low)
    if not valid.all():
        opening, closing = "(" if above else "[", "]" if high < np.inf else ")"
        limits = f"{opening}{low:g}, {high:g}{closing}"
        raise ValueError(f"{name} must be in {limits}; got {numbers[~valid].flat[0]:g}.")
    return numbers


def check_sizes(n_source: ArrayLike, n_target: ArrayLike) -> tuple[Array, Array]:
    """Return the numbers of labelled rows. Either may be 0, but not both."""
    sizes = check_values(n_source, "n_source"), check_values(n_target, "n_target")
    if np.any(sizes[0] + sizes[1] == 0):
        raise ValueError("n_source and n_target are both 0, so there are no labelled rows.")
    return sizes


def two_domains(alpha: ArrayLike, n_source: ArrayLike, n_target: ArrayLike) -> tuple[Array, Array]:
    """Return α as the weights and sizes of a mixture of source and target."""
    share, *sizes = np.broadcast_arrays(
        check_values(alpha, "alpha", high=1), *check_sizes(n_source, n_target)
    )
    return np.stack([1 - share, share], axis=-1), np.stack(sizes, axis=-1)


def many_domains(domain_weights: ArrayLike, n_rows: ArrayLike) -> tuple[Array, Array]:
    """Return the weights and sizes of a mixture, with the domains along the last axis."""
    weights = np.atleast_1d(check_values(domain_weights, "domain_weights"))
    sizes = np.atleast_1d(check_values(n_rows, "n_rows"))
    if weights.shape[-1] != sizes.shape[-1]:
        raise ValueError(
            f"domain_weights has {weights.shape[-1]} domains, but n_rows has {sizes.shape[-1]}."
        )
    if not np.allclose(weights.sum(axis=-1), 1):
        raise ValueError("domain_weights must sum to 1.")
    if not sizes.any(axis=-1).all():
        raise ValueError("n_rows is 0 for every domain, so there are no labelled rows.")
    return weights, sizes


def inverse_size(weights: Array, sizes: Array) -> Array:
    """Return Σ αⱼ²/mⱼ, which is the paper's (1/m)·Σ αⱼ²/βⱼ. Weight on no rows makes it infinite."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(weights > 0, weights * (weights / sizes), 0.0).sum(axis=-1)
