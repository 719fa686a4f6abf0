"""How the domains differ, measured once before the rounds. DMM's defaults follow from this."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize

from shiftmatch._engine import nearest_neighbours
from shiftmatch._rows import spaced_rows
from shiftmatch._typing import Array
from shiftmatch.dmm.anchor import Rehearsal
from shiftmatch.dmm.sample import Labelled

_NEIGHBOURS = 3
_PURITY_ROWS = 1000
_OVERLAP_ROWS = 500
_PURITY_RAMP = (0.2, 0.7)
_SPREAD_RAMP = (0.97, 0.90)
_SKILL_RAMP = (0.65, 0.35)
_LEAST_TRUST = 0.25
_SPARE_DIRECTIONS = 8  # fewer cannot tell a change of class shares from any other drift
_CONVINCING_F = 6.0
_LEAST_SHARE_RATIO = 0.1


@dataclass(frozen=True)
class Survey:
    """Each number runs from 0 to 1."""

    overlap: float  # how often a row's neighbours are of the other domain, against chance
    clustering: float  # how far a source row's neighbours can be trusted to share its class
    shares: Array  # of the classes in the target
    shares_are_known: bool


def survey_domains(
    source: Labelled, target: Array, n_classes: int, *, unit_rows: bool, estimate_shares: bool
) -> Survey:
    """Both domains are given as coordinates in the basis."""
    overlap = _overlap(source.X, target)
    points = spaced_rows(source.X, _PURITY_ROWS)
    purity = _purity(
        unit_length(points) if unit_rows else points, spaced_rows(source.codes, _PURITY_ROWS)
    )
    shares = source.class_shares(n_classes)
    known = target.shape[1] - n_classes >= _SPARE_DIRECTIONS
    if known and estimate_shares:
        shares = _target_shares(source, target, shares, overlap)
    return Survey(overlap, _ramp(purity, *_PURITY_RAMP), shares, known)


def choose_trust(survey: Survey, rehearsal: Rehearsal, target_spread: float) -> float:
    """Return the matched SVM's part in the decision; the anchor has the rest.

    Adapting can gain where the anchor is less sure on the target than at home, or is weak even
    there. It can be relied on as far as the classes form clusters.
    """
    faded = _ramp(target_spread / (rehearsal.spread or 1), *_SPREAD_RAMP)
    weak = _ramp(rehearsal.skill, *_SKILL_RAMP)
    return max(faded, weak) * (_LEAST_TRUST + (1 - _LEAST_TRUST) * survey.clustering)


def unit_length(points: Array) -> Array:
    """Scale each row to length 1, but leave a row of zeros."""
    return points / row_lengths(points)


def row_lengths(points: Array) -> Array:
    """Return a column of lengths that is safe to divide by."""
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points))[:, None]
    lengths[lengths == 0] = 1
    return lengths


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    return float(np.clip((value - zero_at) / (one_at - zero_at), 0, 1))


def _purity(points: Array, groups: Array) -> float:
    """Return how often neighbours are of one group, from 0 at chance to 1."""
    sizes = np.bincount(groups)
    chance = sizes @ (sizes - 1) / (len(groups) * (len(groups) - 1)) if len(groups) > 1 else 1
    if chance == 1:
        return 0.0
    neighbours = nearest_neighbours(points, min(_NEIGHBOURS, len(points) - 1))
    return _ramp(np.mean(groups[neighbours] == groups[:, None]), chance, 1)


def _overlap(source: Array, target: Array) -> float:
    samples = [spaced_rows(points, _OVERLAP_ROWS) for points in (source, target)]
    return 1 - _purity(np.vstack(samples), np.repeat([0, 1], list(map(len, samples))))


def _target_shares(source: Labelled, target: Array, shares: Array, overlap: float) -> Array:
    """Find the mixture of the source's class means that is nearest to the target's mean.

    Any drift has some part along the class means. So the estimate counts only as far as it
    explains more than its due (an F statistic), and as far as the domains overlap at all.
    """
    members = np.eye(len(shares))[source.codes] * source.weights[:, None]
    means = members.T @ source.X / members.sum(axis=0)[:, None]
    centre = target.mean(axis=0, dtype=np.float64)
    noise = np.vstack([source.X - means[source.codes], target - centre])
    covariance = noise.T @ noise / len(noise)
    covariance += np.eye(len(centre)) * (covariance.diagonal().mean() / 2 or 1)
    offsets = linalg.solve_triangular(
        np.linalg.cholesky(covariance), (means - centre).T, lower=True
    )

    # Least squares over the simplex: the last equation only fixes the scale of the solution.
    system = np.vstack([offsets / (np.abs(offsets).max() or 1), np.ones(len(shares))])
    mixture = optimize.nnls(system, np.eye(len(system))[-1], maxiter=100 * len(shares))[0]
    mixture /= mixture.sum()
    before, after = (np.sum((offsets @ q) ** 2) for q in (shares, mixture))
    used = len(shares) - 1
    evidence = overlap * max(before - after, 0) / used / max(after / (len(centre) - used), 1e-12)
    belief = evidence**2 / (evidence**2 + _CONVINCING_F**2)
    estimate = np.maximum(shares + belief * (mixture - shares), _LEAST_SHARE_RATIO * shares)
    return estimate / estimate.sum()
