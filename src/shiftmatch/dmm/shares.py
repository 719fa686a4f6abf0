"""The target's class shares, estimated without its labels.

A change of shares moves the target's mean along the source's class means, but so does some part of
any drift. The estimate is therefore believed only as far as it passes three checks: it explains
more of the mean's move than its due, the domains overlap, and the target's clusters have its sizes.
"""

import numpy as np
from scipy import linalg, optimize, special

from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array
from shiftmatch.dmm.sample import UNKNOWN, Labelled

_CONVINCING_F = 5.0
_LEAST_CHANGE = 0.02
_LEAST_SHARE_RATIO = 0.1
_CLUSTERED_ROWS = 1000
_EM_STEPS = 10
_LIKELIHOOD_LOSSES = (0.002, 0.006)  # for each row: the first is chance, and the second refutes
_CONFIRMING_GAIN = 0.02
_PRIOR_ROWS_PER_CLASS = 10  # so many target labels weigh as much as the estimate without any


def shares_from_means(source: Labelled, target: Array, overlap: float, purity: float) -> Array:
    """Return the source's shares, moved towards the estimate as far as that is believed."""
    shares = source.class_shares()
    means, target = _whitened(source, target)
    mixture = _nearest_mixture(means)
    before, after = (np.sum((q @ means) ** 2) for q in (shares, mixture))
    used, spare = len(shares) - 1, means.shape[1] - len(shares) + 1
    F = max(before - after, 0) / used / max(after / spare, 1e-12)
    belief = overlap * F**2 / (overlap * F**2 + _CONVINCING_F**2)
    if belief * np.abs(mixture - shares).sum() < _LEAST_CHANGE:
        return shares

    mixture = np.maximum(mixture, _LEAST_SHARE_RATIO * shares)
    mixture /= mixture.sum()
    span = linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][:used].T
    points = spaced_rows(target, _CLUSTERED_ROWS) @ span
    unchanged, changed = (_cluster_likelihood(points, means @ span, q) for q in (shares, mixture))
    # Clusters as distinct as the source's must positively confirm the sizes.
    required = _CONFIRMING_GAIN * np.interp(purity, (0.7, 0.85), (0, 1))
    belief *= np.interp(unchanged + required - changed, _LIKELIHOOD_LOSSES, (1, 0))
    return shares + belief * (mixture - shares)


def with_target_labels(shares: Array, codes: Array) -> Array:
    """Update the shares by the target's labels, where it has some."""
    counts = np.bincount(codes[codes != UNKNOWN], minlength=len(shares))
    counts = counts + _PRIOR_ROWS_PER_CLASS * len(shares) * shares
    return counts / counts.sum()


def _whitened(source: Labelled, target: Array) -> tuple[Array, Array]:
    """Return the class means and the target, from the target's mean and in units of the noise."""
    members = np.eye(source.codes.max() + 1)[source.codes] * source.weights[:, None]
    means = members.T @ source.X / members.sum(axis=0)[:, None]
    centre = target.mean(axis=0, dtype=np.float64)
    noise = np.vstack([source.X - means[source.codes], target - centre])
    covariance = noise.T @ noise / len(noise)
    covariance += np.eye(len(centre)) * (covariance.diagonal().mean() / 2 or 1)
    whitener = np.linalg.inv(np.linalg.cholesky(covariance)).T
    return (means - centre) @ whitener, noise[len(source) :] @ whitener


def _nearest_mixture(means: Array) -> Array:
    """Return the shares whose mixture of the means is nearest to the origin."""
    # The last equation only fixes the scale of the non-negative solution.
    system = np.vstack([means.T / (np.abs(means).max() or 1), np.ones(len(means))])
    mixture = optimize.nnls(system, np.eye(len(system))[-1], maxiter=100 * len(means))[0]
    return mixture / mixture.sum()


def _cluster_likelihood(points: Array, means: Array, shares: Array) -> float:
    """Fit Gaussians of one shape and the given sizes by EM, and return the mean log-likelihood.

    Their centres start from the class means but are free, so a drift costs nothing.
    """
    total = points.T @ points / len(points) + 1e-6 * np.eye(points.shape[1])
    means, covariance = means - shares @ means, total / 2
    for _ in range(_EM_STEPS):
        precision = np.linalg.inv(covariance)
        directions = precision @ means.T
        logits = points @ directions - np.sum(means.T * directions, axis=0) / 2 + np.log(shares)
        evidence = special.logsumexp(logits, axis=1)
        common = np.sum(total * precision) + np.linalg.slogdet(covariance)[1]
        members = np.exp(logits - evidence[:, None]) / len(points)
        sizes = members.sum(axis=0) + 1e-12
        means = members.T @ points / sizes[:, None]
        covariance = total - means.T * sizes @ means
    return float(evidence.mean() - common / 2)
