"""Choosing the domains' shares α by the computable form of Theorem 3:

    minimise  sqrt(C·Σ αⱼ²/mⱼ) + distance(Σ αⱼ·domainⱼ, target)   over α ≥ 0, Σα = 1

Labelled target rows are a domain at distance 0. Mixing in the share α_T of the target shrinks a
distance by the factor 1 − α_T, so only the sources' own mixture is measured, no row is compared
with itself, and one source gives equation 1.

Both solvers return α and the distance of the sources' mixture.
"""

import numpy as np
from scipy import optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import stack_rows, take_rows
from shiftmatch.base.types import Array, Rows, Seed
from shiftmatch.base.warn import warn
from shiftmatch.discrepancy.distance_folds import MIN_ROWS, Discriminator, hinge
from shiftmatch.kernels.gaussian import gaussian_sum, median_gamma

_SETTLED = 0.005  # a change of shares that is well inside the noise of ζ
_MAX_ROUNDS = 30
_MMD_ROWS = 4000  # from each domain; the cost is quadratic, and the error is about 1/√rows


class Mixture:
    """The labelled rows in groups 0, 1, …, and the target rows that their mixture should match."""

    def __init__(self, domains: Domains, groups: Array, complexity: float) -> None:
        self._domains, self._groups, self.complexity = domains, groups, complexity
        counted = domains.sample_weight > 0
        self._in_source = counted & ~domains.in_target
        self._in_target = counted & domains.in_target
        self.sizes = np.bincount(groups, domains.sample_weight)
        self.is_source = np.bincount(groups, self._in_source) > 0
        self._n_unlabeled = domains.n_unlabeled
        n_target = self._n_unlabeled + self._in_target.sum()
        self.is_measurable = bool(min(self._in_source.sum(), n_target) >= MIN_ROWS)

    def source(self) -> tuple[Rows, Array, Array]:
        """Return the source rows, their groups, and weights that sum to 1 in each group."""
        groups = self._groups[self._in_source]
        weights = self._domains.sample_weight[self._in_source] / self.sizes[groups]
        return take_rows(self._domains.X, self._in_source), groups, weights

    def target(self) -> tuple[Rows, Array]:
        """Return the target rows, labelled or not, and weights that sum to 1."""
        parts = [self._domains.X_unlabeled, take_rows(self._domains.X, self._in_target)]
        weights = np.append(
            np.ones(self._n_unlabeled), self._domains.sample_weight[self._in_target]
        )
        return stack_rows(*(part for part in parts if part is not None)), weights / weights.sum()


def best_shares(sizes: Array, costs: Array, complexity: float) -> tuple[Array, float]:
    """Minimise sqrt(C·Σ αⱼ²/mⱼ) + Σ αⱼzⱼ over the simplex, and return α and the minimum f.

    The optimality conditions give αⱼ ∝ mⱼ·max(f − zⱼ, 0), with Σ mⱼ·max(f − zⱼ, 0)² = C.
    """
    cheapest = np.where(sizes > 0, costs, np.inf).argmin()
    extra = costs - costs[cheapest]
    reach = 2 * np.sqrt(complexity / sizes[cheapest])
    level = optimize.brentq(
        lambda level: sizes @ np.maximum(level - extra, 0) ** 2 - complexity,
        0,
        reach,
        xtol=1e-15 * reach,
    )
    shares = sizes * np.maximum(level - extra, 0)
    return shares / shares.sum(), float(level + costs[cheapest])


def minimize_by_zeta(mixture: Mixture, random_state: Seed) -> tuple[Array, float]:
    """Descend from the pooled mixture, along the held-out loss of each source.

    With the classifiers fixed, ζ is linear in the sources' proportions. Each round moves halfway
    to the minimiser of that model, and half as far again whenever the measured bound does not
    fall. It stops when the move is under 0.005.
    """
    source, groups, within = mixture.source()
    target, target_weights = mixture.target()
    discriminator = Discriminator(source, target, random_state, groups)
    sizes, is_source = mixture.sizes, mixture.is_source

    def measure(mix: Array) -> tuple[float, Array, float, Array]:
        """Return the bound for these proportions, α, ζ, and each source's part in ζ."""
        margins, target_margins, _ = discriminator.cross_fit(mix[groups] * within, target_weights)
        losses = np.bincount(groups, within * hinge(margins), len(sizes))
        parts = is_source * (1 - (losses + target_weights @ hinge(target_margins)) / 2)
        zeta = float(np.clip(mix @ parts, 0, 1))
        pair = np.array([1 / (mix[is_source] ** 2 / sizes[is_source]).sum(), sizes @ ~is_source])
        (to_sources, to_target), bound = best_shares(pair, np.array([zeta, 0]), mixture.complexity)
        shares = np.where(is_source, to_sources * mix, to_target * (sizes > 0))
        return bound, shares, zeta, parts if zeta > 0 else 0 * parts

    mix = sizes * is_source / (sizes @ is_source)
    bound, shares, zeta, parts = measure(mix)
    step = 0.5
    for _ in range(_MAX_ROUNDS):
        aim = best_shares(sizes, parts, mixture.complexity)[0] * is_source
        move = step * (aim / aim.sum() - mix) if aim.any() else 0 * mix
        if np.abs(move).max() < _SETTLED:
            break
        trial = measure(mix + move)
        if trial[0] < bound:
            mix, (bound, shares, zeta, parts) = mix + move, trial
        else:
            step /= 2
    else:
        _warn_unsettled(f"{_MAX_ROUNDS} rounds were not enough")
    return shares, zeta


def minimize_by_mmd(mixture: Mixture, random_state: Seed) -> tuple[Array, float]:
    """Minimise with the distance sqrt(αᵀGα), which is convex, by SLSQP to 1e-10."""
    used = mixture.sizes > 0
    sizes, gram = mixture.sizes[used], _mmd_gram(mixture, random_state)[np.ix_(used, used)]

    def bound_and_gradient(shares: Array) -> tuple[float, Array]:
        pulls = mixture.complexity * shares / sizes, gram @ shares
        # The floor rounds off the kink where the mixture equals the target.
        roots = [np.sqrt(max(shares @ pull, 0) + 1e-12) for pull in pulls]
        return float(roots[0] + roots[1]), pulls[0] / roots[0] + pulls[1] / roots[1]

    result = optimize.minimize(
        bound_and_gradient,
        sizes / sizes.sum(),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, 1),
        constraints=optimize.LinearConstraint(np.ones(len(sizes)), 1, 1),
        options={"ftol": 1e-10, "maxiter": 1000},
    )
    if not result.success:
        _warn_unsettled(result.message)
    found = np.where(result.x > 1e-9, result.x, 0)
    shares = np.zeros(len(used))
    shares[used] = found / found.sum()
    mmd = np.sqrt(np.maximum(shares[used] @ gram @ shares[used], 0))
    return shares, float(mmd / (shares[mixture.is_source].sum() or 1))


def _mmd_gram(mixture: Mixture, random_state: Seed) -> Array:
    """Return G: the inner products of each domain's kernel mean minus the target's."""
    source, groups, within = mixture.source()
    target, target_weights = mixture.target()
    n_groups = len(mixture.sizes)
    groups = np.append(groups, np.full(target.shape[0], n_groups))
    kept = np.ones(len(groups), dtype=bool)
    random = check_random_state(random_state)
    for group in range(n_groups + 1):
        kept[random.permutation(np.flatnonzero(groups == group))[_MMD_ROWS:]] = False
    rows = take_rows(stack_rows(source, target), kept)

    means = np.zeros((rows.shape[0], n_groups + 1))
    means[np.arange(len(means)), groups[kept]] = np.append(within, target_weights)[kept]
    means /= np.where(means.any(axis=0), means.sum(axis=0), 1)
    differences = (means[:, :-1] - means[:, -1:]) * mixture.is_source
    gram = differences.T @ gaussian_sum(rows, rows, differences, gamma=median_gamma(rows))
    return (gram + gram.T) / 2


def _warn_unsettled(cause: str) -> None:
    message = f"The domain weights did not settle ({cause}); the best found are used."
    warn(message, ConvergenceWarning)
