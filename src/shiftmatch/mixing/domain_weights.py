"""Each labelled domain's share of the risk, and the row weights that follow. No estimator here.

A domain's size is the sum of its rows' ``sample_weight``.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from shiftmatch.base.domains import Domains
from shiftmatch.base.types import Array, Seed
from shiftmatch.base.validation import check_choice, check_number
from shiftmatch.base.warn import warn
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


def label_counts(domains: Domains) -> tuple[float, float]:
    """Return the sizes m_S and m_T of the labelled source and target."""
    n_source, n_target = np.bincount(domains.in_target, domains.sample_weight, 2)
    return float(n_source), float(n_target)


class DomainWeighting(NamedTuple):
    row_weights: Array
    ids: Array  # of the labelled domains, rising. Labelled target rows are one of them.
    shares: Array
    alpha: float  # the share of the labelled target rows
    distance: float | None  # of the sources from the target, if it was measured


def is_bound(value: Any) -> bool:
    return isinstance(value, str) and value == "bound"


def weigh_domains(
    domains: Domains,
    alpha: Any = None,
    domain_weights: Any = "pooled",
    random_state: Seed = None,
    *,
    distance: str = "zeta",
    complexity: float = 1600,
) -> DomainWeighting:
    """Turn an estimator's ``alpha`` and ``domain_weights`` into the labelled rows' weights.

    ``domain_weights`` is ``"bound"``, ``"uniform"``, ``"pooled"``, a weight for each domain, or a
    mapping from id to weight. ``alpha`` then sets the target's share, and the sources divide the
    rest. It is a number, ``"bound"`` for Blitzer et al.'s with the sources pooled, or None.
    """
    check_choice(distance, "distance", ["zeta", "mmd"])
    complexity = check_number(complexity, "complexity", above=True)
    ids, groups = np.unique(domains.domain, return_inverse=True)
    is_target = np.bincount(groups, domains.in_target) > 0
    mixture = Mixture(domains, groups, complexity)
    alpha, measured = _resolve_alpha(domains, alpha, complexity, random_state)
    if alpha is not None and is_bound(domain_weights) and np.count_nonzero(~is_target) < 2:
        domain_weights = "pooled"  # α leaves nothing to choose
    if is_bound(domain_weights) and mixture.is_measurable:
        minimize = minimize_by_zeta if distance == "zeta" else minimize_by_mmd
        shares, measured = minimize(mixture, random_state)
        measured *= float(shares[mixture.is_source].sum())
    else:
        shares = _fixed_shares(domain_weights, ids, mixture.sizes)
    if alpha is not None:
        sources = (shares if shares[~is_target].any() else mixture.sizes) * ~is_target
        shares = alpha * is_target + (1 - alpha) * sources / (sources.sum() or 1)
    if np.count_nonzero(shares) == 1 or (alpha is None and is_pooled(domain_weights)):
        weights = domains.sample_weight * (shares > 0)[groups]  # exactly, for plain estimators
    else:
        weights = row_weights(groups, shares, domains.sample_weight)
    return DomainWeighting(weights, ids, shares, float(shares @ is_target), measured)


def is_pooled(value: Any) -> bool:
    return isinstance(value, str) and value == "pooled"


def _resolve_alpha(
    domains: Domains, alpha: Any, complexity: float, random_state: Seed
) -> tuple[float | None, float | None]:
    """Return α, or None if there is none to set, and ζ if it was measured."""
    n_source, n_target = label_counts(domains)
    if isinstance(alpha, str):
        check_choice(alpha, "alpha, if not a number,", ["bound"])
        mixture = Mixture(domains, domains.in_target.astype(np.intp), complexity)
        if not n_target or not mixture.is_measurable:
            return None, None
        _, zeta = minimize_by_zeta(mixture, random_state)
        sizes = {"n_source": n_source, "n_target": n_target}
        return float(optimal_alpha(**sizes, distance=zeta, complexity=complexity)), zeta
    if alpha is None:
        return None, None
    share = check_number(alpha, "alpha", 0, 1)
    if share < 1 and not n_source:
        raise ValueError(f"alpha={share:g} puts weight on source labels, but there are none.")
    if share > 0 and not n_target:
        warn(
            f"alpha={share:g} has no effect, as no target row has a label. Pass X_target_labeled "
            "and y_target, or sample_domain with labeled_target_domain."
        )
    return share if n_target else None, None


def _fixed_shares(given: Any, ids: Array, sizes: Array) -> Array:
    if not isinstance(given, str):
        return _check_shares(given, ids, sizes)
    check_choice(given, "domain_weights, if not numbers,", ["bound", "uniform", "pooled"])
    return (sizes > 0) / np.count_nonzero(sizes) if given == "uniform" else sizes / sizes.sum()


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
