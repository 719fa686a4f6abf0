"""How the domains differ, measured once before the rounds, and the defaults that follow."""

from dataclasses import dataclass

import numpy as np

from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.types import Array
from shiftmatch.dmm.anchor import Rehearsal
from shiftmatch.dmm.projection import embed
from shiftmatch.dmm.sample import Labelled
from shiftmatch.dmm.shares import shares_from_means, with_target_labels
from shiftmatch.kernels.engine import nearest_neighbours

_NEIGHBOURS = 3
_PURITY_ROWS = 1000
_OVERLAP_ROWS = 500
_SPARE_DIRECTIONS = 8  # fewer cannot tell a change of class shares from any other drift


@dataclass(frozen=True)
class Survey:
    """The measurements, each from 0 to 1. The properties turn them into settings."""

    overlap: float  # how often a row's neighbours are of the other domain, against chance
    purity: float  # how often a source row's neighbours share its class, above chance
    fade: float  # the part of the anchor's spread of scores that is lost on the target
    label_shift: float  # the part of the rows by which the class shares have changed
    rehearsal: Rehearsal
    shares: Array  # of the classes in the target
    shares_are_known: bool

    @property
    def is_apart(self) -> bool:
        return self.overlap < 0.05

    @property
    def clustering(self) -> float:
        """How far the classes form clusters, which is what all use of unlabelled rows rests on."""
        return _ramp(self.purity, 0.2, 0.65)

    @property
    def trust(self) -> float:
        """The matched SVM's part in the decision; the anchor has the rest.

        Adapting can gain where the anchor fades on the target, or is weak even at home.
        """
        # A change of class shares fades it too, but Bayes' rule has already mended that.
        faded = _ramp(self.fade, 0.02, 0.07) * (1 - 0.75 * _ramp(self.label_shift, 0.05, 0.25))
        if not self.rehearsal.is_linear:
            # A local model is already right wherever the source reaches, unless it fades badly.
            faded *= max(1 - self.overlap, _ramp(self.fade, 0.1, 0.25))
        weak = _ramp(self.rehearsal.skill, 0.65, 0.35)
        return max(faded, weak) * (0.25 + 0.75 * self.clustering)

    @property
    def smoothing(self) -> float:
        """The part of a soft label that comes from the row's neighbours."""
        return 0.95 * _ramp(self.purity, 0.1, 0.95)

    @property
    def balancing(self) -> float:
        """How hard predicted class totals are pulled to the shares: a large shift distorts them."""
        return 0.7 * (1 - self.overlap) * _ramp(self.fade, 0, 0.5) * self.shares_are_known

    @property
    def ridge(self) -> float:
        """Weights cannot bring together domains that do not overlap, and would only add noise."""
        return 0.01 / max(self.overlap, 0.01)

    @property
    def n_rounds(self) -> int:
        """Domains that start far apart need longer."""
        return 4 + round(8 * (1 - self.overlap) ** 3)


def survey_domains(
    source: Labelled,
    target: Labelled,
    rehearsal: Rehearsal,
    fade: float,
    *,
    unit_rows: bool,
    estimate_shares: bool,
) -> Survey:
    """Both domains are given as coordinates in the basis."""
    overlap = _overlap(source.X, target.X)
    points, codes = (spaced_rows(array, _PURITY_ROWS) for array in (source.X, source.codes))
    purity, shares = _purity(embed(points, unit_rows), codes), source.class_shares()
    known = target.X.shape[1] - len(shares) >= _SPARE_DIRECTIONS
    if known and estimate_shares:
        shares = shares_from_means(source, target.X, overlap, purity)
    if estimate_shares:
        shares = with_target_labels(shares, target.codes)
    moved = float(np.abs(shares - source.class_shares()).sum() / 2)
    return Survey(overlap, purity, fade, moved, rehearsal, shares, known)


def _ramp(value: float, zero_at: float, one_at: float) -> float:
    return float(np.clip((value - zero_at) / (one_at - zero_at), 0, 1))


def _purity(points: Array, groups: Array) -> float:
    """Return how often neighbours are of one group, from 0 at chance to 1."""
    sizes = np.bincount(groups)
    chance = sizes @ (sizes - 1) / (len(groups) * (len(groups) - 1)) if len(groups) > 1 else 1
    if chance == 1:
        return 0.0
    neighbours = nearest_neighbours(points, min(_NEIGHBOURS, len(points) - 1))
    return _ramp(np.mean(groups[neighbours] == groups[:, None]), float(chance), 1)


def _overlap(source: Array, target: Array) -> float:
    samples = [spaced_rows(points, _OVERLAP_ROWS) for points in (source, target)]
    return 1 - _purity(np.vstack(samples), np.repeat([0, 1], list(map(len, samples))))
