"""Each labelled domain's share of the risk, and the row weights that follow. No estimator here.

A domain's size is the sum of its rows' ``sample_weight``.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shiftmatch.base.domains import Domains
from shiftmatch.base.types import Array, Seed
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.bounds import optimal_alpha
from shiftmatch.bounds.arguments import check_values
from shiftmatch.mixing.mixture import Mixture, minimize_by_mmd, minimize_by_zeta


def row_weights(groups: Array, shares: Array, sample_weight: Array) -> Array:
    """Return weights under which the rows of group j (0, 1, …) carry ``shares[j]`` of the total.

    They are proportional to the paper's αⱼ/βⱼ, and sum to the effective sample size 1 / Σ αⱼ²/mⱼ.
    So pooling, or a share of 1, leaves ``sample_weight`` as it is, and C keeps its meaning.
    """
    sizes = np.bincount(groups, sample_weight, len(shares))
    per_row = np.divide(shares, sizes, out=np.zeros(len(shares)), where=shares > 0)
    return sample_weight * (per_row / (per_row @ shares))[groups]


def alpha_row_weights(domains: Domains, alpha: float) -> Array:
    """Return the row weights that give the labelled target rows the share α."""
    groups = domains.in_target.astype(np.intp)
    return row_weights(groups, np.array([1 - alpha, alpha]), domains.sample_weight)


def label_counts(domains: Domains) -> tuple[float, float]:
    """Return the sizes m_S and m_T of the labelled source and target."""
    n_source, n_target = np.bincount(domains.in_target, domains.sample_weight, 2)
    return float(n_source), float(n_target)


def check_alpha(domains: Domains, alpha: Any) -> float:
    """Return a number α that puts weight only where there are labels."""
    share = check_number(alpha, "alpha", 0, 1)
    n_source, n_target = label_counts(domains)
    if share > 0 and not n_target:
        raise ValueError(
            f"alpha={share:g} puts weight on target labels, but there are none. Pass "
            "X_target_labeled and y_target, or sample_domain with labeled_target_domain."
        )
    if share < 1 and not n_source:
        raise ValueError(f"alpha={share:g} puts weight on source labels, but there are none.")
    return share


def resolve_alpha(
    domains: Domains, alpha: Any, *, complexity: float = 1600, random_state: Seed = None
) -> tuple[float, float | None]:
    """Return α for a number or ``"bound"``, and ζ if it was measured. Sources are pooled."""
    complexity = check_number(complexity, "complexity", above=True)
    if not isinstance(alpha, str):
        return check_alpha(domains, alpha), None
    check_choice(alpha, "alpha, if not a number,", ["bound"])
    n_source, n_target = label_counts(domains)
    mixture = Mixture(domains, domains.in_target.astype(np.intp), complexity)
    if not n_target or not mixture.is_measurable:
        return n_target / (n_source + n_target), None
    _, distance = minimize_by_zeta(mixture, random_state)
    best = optimal_alpha(
        n_source=n_source, n_target=n_target, distance=distance, complexity=complexity
    )
    return float(best), distance


def resolve_domain_weights(
    domains: Domains,
    domain_weights: Any,
    *,
    distance: str = "zeta",
    complexity: float = 1600,
    random_state: Seed = None,
) -> tuple[Array, float | None]:
    """Return the labelled domains' shares by rising id, and the mixture's distance if measured.

    ``domain_weights`` is ``"bound"``, ``"uniform"``, ``"pooled"``, a weight for each domain, or a
    mapping from id to weight. Labelled target rows are one of the domains.
    """
    check_choice(distance, "distance", ["zeta", "mmd"])
    complexity = check_number(complexity, "complexity", above=True)
    ids, groups = np.unique(domains.domain, return_inverse=True)
    mixture = Mixture(domains, groups, complexity)
    if not isinstance(domain_weights, str):
        return _check_shares(domain_weights, ids, mixture.sizes), None
    choices = ["bound", "uniform", "pooled"]
    check_choice(domain_weights, "domain_weights, if not numbers,", choices)
    if domain_weights == "uniform":
        return (mixture.sizes > 0) / np.count_nonzero(mixture.sizes), None
    if domain_weights == "pooled" or not mixture.is_measurable:
        return mixture.sizes / mixture.sizes.sum(), None
    minimize = minimize_by_zeta if distance == "zeta" else minimize_by_mmd
    shares, source_distance = minimize(mixture, random_state)
    return shares, source_distance * float(shares[mixture.is_source].sum())


def _check_shares(given: Any, ids: Array, sizes: Array) -> Array:
    if isinstance(given, Mapping):
        if set(given) != set(ids.tolist()):
            raise ValueError(
                f"domain_weights names the domains {list(given)}, but the domains with labelled "
                f"rows are {ids.tolist()}."
            )
        given = [given[id_] for id_ in ids.tolist()]
    if np.shape(given) != ids.shape:
        raise ValueError(
            f"domain_weights must have length {len(ids)}, one weight for each domain with labelled "
            f"rows (ids {ids.tolist()}); got {given!r}."
        )
    shares = check_values(given, "domain_weights, which cannot be negative,")
    if not shares.any():
        raise ValueError("All domain_weights are zero; at least one must be positive.")
    if np.any(empty := (shares > 0) & (sizes == 0)):
        raise ValueError(
            f"domain_weights is positive for domain {ids[empty][0]}, which has no rows of positive "
            "sample_weight."
        )
    return shares / shares.sum()
