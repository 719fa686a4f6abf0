"""The target's class shares, estimated without its labels.

If only the shares have changed, the target's kernel mean is a mixture of those of the source's
classes. The nearest mixture is the estimate. Any drift also moves it, so it is believed only as far
as it leaves nothing else to explain, and its change is more than chance.
"""

import numpy as np
from scipy import linalg, optimize, special

from shiftmatch.base import defaults
from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.base.types import Array
from shiftmatch.kernels.engine import kernel_sum

_LEVEL = 0.01


def estimate_shares(source: Dataset, target: Array) -> tuple[Array, float]:
    """Return the source's shares moved towards the estimate, and the part of the way that is."""
    shares, n = source.class_shares(), len(source)
    points = np.vstack([source.X, target])
    groups = np.r_[source.y, np.full(len(target), len(shares))]
    members = np.eye(len(shares) + 1)[groups] * np.r_[source.weight, np.ones(len(target))][:, None]
    members /= members.sum(axis=0)
    variance = float(points.var(axis=0, dtype=np.float64).sum())
    if variance < 1e-300 or len(target) < 2:
        return shares, 0.0
    # Each row's mean kernel value to each group, leaving out its pair with itself.
    others = np.where(members < 1, 1 - members, 1)
    nearness = (
        kernel_sum(points, points, members, 1 / variance) - members * (members < 1)
    ) / others
    contrast = np.vstack([np.eye(len(shares)), -np.ones(len(shares))])
    gram = contrast.T @ members.T @ nearness @ contrast  # q·gram·q is a mixture's MMD²

    mixture = _nearest_mixture((gram + gram.T) / 2)
    left = max(mixture @ gram @ mixture, 0)
    before = shares @ gram @ shares
    explained = 1 - left / before if before > left else 0.0
    witness = nearness[:, :-1] @ (mixture - shares)
    significance = _significance(witness[:n], source.weight, witness[n:], len(shares) - 1)
    # Rounding keeps the order of the sums, which differs on a cluster, from reaching the rounds.
    belief = round(float(explained**defaults.current.evidence_power * significance), 3)
    mixture = np.maximum(mixture.round(4), defaults.current.least_share_ratio * shares)
    return shares + belief * (mixture / mixture.sum() - shares), belief


def with_target_labels(shares: Array, codes: Array) -> Array:
    """Update the shares by the target's labels, where it has some."""
    counts = np.bincount(codes[codes != UNLABELLED], minlength=len(shares))
    totals = counts + defaults.current.share_prior_rows * len(shares) * shares
    return totals / totals.sum()


def _nearest_mixture(gram: Array) -> Array:
    """Minimise q·gram·q over the shares q, by non-negative least squares."""
    values, vectors = linalg.eigh(gram)
    # An unbiased gram may have negative directions. A constant added to it changes no minimiser.
    values, vectors = linalg.eigh(gram + np.abs(values).max())
    root = (vectors * np.sqrt(np.maximum(values, 0))).T
    # The last equation only fixes the scale of the solution.
    system = np.vstack([root / (np.abs(root).max() or 1), np.ones(len(gram))])
    mixture = optimize.nnls(system, np.eye(len(system))[-1], maxiter=100 * len(gram))[0]
    return mixture / mixture.sum()


def _significance(source: Array, weights: Array, target: Array, n_fitted: int) -> float:
    """Return 0 until the two means differ at the level, and then rise quickly towards 1."""
    shares = weights / weights.sum()
    mean = shares @ source
    spread = max(shares @ (source - mean) ** 2, target.var())
    noise = spread * (shares @ shares + 1 / len(target)) * special.chdtri(n_fitted, _LEVEL)
    signal = (target.mean() - mean) ** 2
    return 1 - (noise / signal) ** 2 if signal > noise else 0.0
