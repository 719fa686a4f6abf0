"""DMM's committee as one member of a larger one."""

from dataclasses import dataclass

import numpy as np

from shiftmatch.adapted.hearing import HeldOut
from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.base import defaults
from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import record_columns
from shiftmatch.base.warn import silenced
from shiftmatch.dmm.estimator import DMM, fit_dmm
from shiftmatch.dmm.training import Fit


@dataclass(frozen=True, eq=False)
class Matched:
    dmm: DMM

    def scores(self, rows: Batch) -> Array:
        proba = self.dmm.predict_proba(rows.filled, sample_domain=np.where(rows.in_source, 1, -1))
        return np.log(np.maximum(proba[:, self.dmm.learnt_classes_], 1e-300))


@dataclass(frozen=True)
class Matcher:
    """Fits DMM on the domains, or on a part of them."""

    domains: Domains
    seed: int
    estimate_shares: bool

    def fit(self) -> tuple[Matched, Fit]:
        return self._fit(self.domains)

    def fit_on_sample(self, held: HeldOut, most: int) -> tuple[Matched, Fit]:
        """Fit briefly, on about so many rows of each side, none of them held out.

        The other rows keep their own weights in ``weights_``.
        """
        domains, (places, kept) = self.domains, held.rest.draw(most)
        chosen = np.delete(np.flatnonzero(domains.sample_weight), held.places)[places]
        weights = np.bincount(chosen, kept, len(domains.y))
        unlabelled = None if domains.X_unlabeled is None else spaced_rows(domains.X_unlabeled, most)
        about = domains.y, weights, domains.domain, domains.in_target
        matched, fit = self._fit(Domains.of_rows(domains.X, unlabelled, *about), brief=True)
        factors = np.divide(matched.dmm.weights_, weights, np.ones(len(weights)), where=weights > 0)
        matched.dmm.weights_ = factors * domains.sample_weight
        return matched, fit

    def rehearse(self, lesson: Lesson, unseen: Batch) -> Matched:
        """Fit in silence, with the ``unseen`` rows among a sample of the unlabelled ones."""
        target: Rows = unseen.filled
        if self.domains.X_unlabeled is not None:
            target = stack_rows(
                spaced_rows(self.domains.X_unlabeled, defaults.current.sample_rows), target
            )
        in_target = ~lesson.rows.in_source
        about = lesson.y, lesson.weights, in_target.astype(int), in_target
        with silenced():
            return self._fit(Domains.of_rows(lesson.rows.filled, target, *about))[0]

    def _fit(self, domains: Domains, brief: bool = False) -> tuple[Matched, Fit]:
        """The domains' weights already hold α, so DMM is told to keep them."""
        alpha = min(float(np.average(domains.in_target, weights=domains.sample_weight)), 1.0)
        dmm = DMM(random_state=self.seed, alpha=alpha, estimate_shares=self.estimate_shares)
        record_columns(dmm, domains.X)
        return Matched(dmm), fit_dmm(dmm, domains, brief)
