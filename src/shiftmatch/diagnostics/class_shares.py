"""The target's class shares, estimated without its labels.

If only the shares have changed, the target's kernel mean is a mixture of those of the source's
classes. The nearest mixture is the estimate. Any drift also moves it, so it is believed only as far
as it leaves nothing else to explain, and its change is more than chance.
"""

import numpy as np
from scipy import linalg, optimize, special

from shiftmatch.base import defaults
from shiftmatch.base.dataset import UNLABELLED, Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum

_LEVEL, _NOISE_ROWS = 0.01, 200
_ROUGH_ROWS = 2000  # from which float32 saves time, and its rounding is far under the noise


def estimate_shares(source: Dataset, target: Array, purity: float = 1) -> tuple[Array, float]:
    """Return the source's shares moved towards the estimate, and the part of the way that is.

    Where classes mix, a drift that is taken for a change of shares misleads most. So a low
    ``purity`` asks for more evidence.
    """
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
    scaled = (points - points.mean(axis=0)) / np.sqrt(variance)
    scaled = scaled.astype(np.float32 if len(scaled) > _ROUGH_ROWS else points.dtype)
    nearness = (kernel_sum(scaled, scaled, members, 1.0) - members * (members < 1)) / others
    contrast = np.vstack([np.eye(len(shares)), -np.ones(len(shares))])
    gram = contrast.T @ members.T @ nearness @ contrast  # q·gram·q is a mixture's MMD²

    mixture = _nearest_mixture((gram + gram.T) / 2)
    left = max(mixture @ gram @ mixture, 0) + (1 - purity) ** 2 * _unseen_drift(
        points, n, 1 / variance
    )
    before = shares @ gram @ shares
    explained = 1 - left / before if before > left else 0.0
    witness = nearness[:, :-1] @ (mixture - shares)
    significance = _significance(witness[:n], source.weight, witness[n:], len(shares) - 1)
    # Rounding keeps the order of the sums, which differs on a cluster, from reaching the rounds.
    belief = round(float(explained**defaults.current.evidence_power * significance), 3)
    mixture = np.maximum(mixture.round(4), defaults.current.least_share_ratio * shares)
    return shares + belief * (mixture / mixture.sum() - shares), belief


def with_target_labels(shares: Array, target: Dataset, foreseen: Array, likeness: float) -> Array:
    """Update the shares by the target's labels. ``foreseen`` has the source's probabilities for it.

    Rows are often labelled because they look like one class, so the counts are corrected for that.
    They count for less as the ``likeness`` of the domains nears 1, which vouches for the shares.
    """
    is_known = target.codes != UNLABELLED
    counts = np.bincount(target.codes[is_known], minlength=len(shares))
    corrected = counts * (foreseen.mean(axis=0) + 1e-3) / (foreseen[is_known].mean(axis=0) + 1e-3)
    totals = corrected * (counts.sum() / corrected.sum())
    tuned = defaults.current
    totals += (tuned.share_prior_rows + tuned.alike_prior_rows * likeness) * len(shares) * shares
    return totals / totals.sum()


def evening_offsets(shares: Array) -> Array:
    """Return what makes the shares even, if added to their logarithms. Rare classes stay rare."""
    ratios = shares / shares.max()
    offsets = -np.log(ratios) * ratios / (ratios + defaults.current.rare_share)
    return offsets - offsets.mean()


def _unseen_drift(points: Array, n_source: int, gamma: float) -> float:
    """Return an MMD² that so few rows could hide, from its deviation where nothing has changed."""
    few = spaced_rows(points, _NOISE_ROWS)
    kernel = kernel_matrix(few, few, gamma).astype(np.float64)
    kernel += kernel.mean() - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True)
    spread = np.sqrt(2 * np.mean(kernel[np.triu_indices(len(few), 1)] ** 2))
    return defaults.current.share_margin * spread * (1 / n_source + 1 / (len(points) - n_source))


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
