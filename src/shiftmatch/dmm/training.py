"""One fit from end to end: anchor, basis, survey, rounds, and the final SVM.

Large data is sampled for all rounds but the last. That one, and the final SVM, use every row.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm.anchor import Svm, choose_anchor, class_scores
from shiftmatch.dmm.basis import (
    Basis,
    components_for_a_table,
    default_components,
    find_basis,
    is_table,
)
from shiftmatch.dmm.budget import cache_within_budget, warn_if_long
from shiftmatch.dmm.calibration import blend_factors
from shiftmatch.dmm.history import History
from shiftmatch.dmm.labels import Labeller, neighbour_graph
from shiftmatch.dmm.projection import embed, shared_with_neighbours
from shiftmatch.dmm.rounds import Rounds
from shiftmatch.dmm.sample import SAMPLE_ROWS, Labelled, draw_sample, first_of_its_kind, sample_of
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.survey import Survey, survey_domains
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.svm.kernel import WeightedSVC

_GRAPH_DIRECTIONS = 32
_EXACT_GRAPH_ROWS = 10_000


@dataclass(frozen=True)
class Fit:
    """Logits are ``blend[0]``·anchor + ``blend[1]``·svm + ``offset``."""

    anchor: Svm
    projection: Basis
    blend: Array
    offset: Array
    source_weights: Array
    svm: WeightedSVC | None = None
    trust: float = 0.0
    survey: Survey | None = None
    target_codes: Array | None = None  # predictions for a sample of the target
    history: list[dict[str, float]] = field(default_factory=list)


class Training:
    """``labelled`` is all labelled rows of positive weight, and ``source`` those of the sources."""

    def __init__(
        self,
        labelled: Labelled,
        source: Labelled,
        target: Labelled | None,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.labelled, self.source, self.target = labelled, source, target
        self.rng, self.seed = rng, int(rng.integers(2**31))
        self.is_table = is_table(labelled.X.shape[1])
        self.unit_rows = not self.is_table if settings.unit_rows is None else settings.unit_rows
        self.wanted = settings.n_components or default_components(int(labelled.codes.max()) + 1)
        self.cache_mb = cache_within_budget(labelled, target, settings)
        self.settings = settings

    def run(self, on_round: Callable[[int, int], None]) -> Fit:
        """``on_round`` is told the rounds done, and their total."""
        with single_threaded_blas():
            sample = self._fit_anchor()
            if self.target is None:
                return self._unadapted(sample)
            return self._adapted(self.target, on_round)

    def _fit_anchor(self) -> Labelled:
        """Return the sample that it was rehearsed on."""
        settings, everything = self.settings, self.labelled
        sample = sample_of(everything, draw_sample(everything, SAMPLE_ROWS))
        anchor = choose_anchor(sample, settings.C or 1.0, self.cache_mb, self.seed)
        self.rehearsal = anchor.rehearse(sample)
        if settings.n_landmarks is None:
            warn_if_long(everything, self.target, sample, self.rehearsal, settings)
        rows = sample if len(sample) == len(everything) else everything
        self.anchor = anchor.fit(rows, settings.n_landmarks)
        return sample

    def _unadapted(self, sample: Labelled) -> Fit:
        X = sample.X[first_of_its_kind(sample)]  # so that a repeated row is a weight of 2
        basis = find_basis(X, X, self.wanted, self.rng)
        projection = basis.leading(self._n_components(basis.coordinates(X)))
        blend, offset = np.array([self.rehearsal.sharpness, 0]), 0 * sample.class_shares()
        return Fit(self.anchor, projection, blend, offset, self.source.weights)

    def _adapted(self, all_target: Labelled, on_round: Callable[[int, int], None]) -> Fit:
        settings, rng = self.settings, self.rng
        most = settings.batch_size and max(SAMPLE_ROWS, settings.batch_size)
        source_rows, target_rows = draw_sample(self.source, most), draw_sample(all_target, most)
        source, target = sample_of(self.source, source_rows), sample_of(all_target, target_rows)
        is_sampled = len(source) + len(target) < len(self.source) + len(all_target)
        basis = find_basis(source.X, target.X, self.wanted, rng)
        rounds = self._start(source, target, basis)
        labeller = self._labeller(target, basis)
        if labeller and not self.is_table:
            points = rounds.points[rounds.n :]
            rounds.set_projection(shared_with_neighbours(points, labeller.graph, self.n_components))
        history, n_rounds = History(), settings.n_rounds or self.survey.n_rounds

        for number in range(1, n_rounds + 1):
            rounds.fit_svm()
            history.record(rounds)
            if number == n_rounds and is_sampled:
                labeller = self._labeller(all_target, basis)
                basis = basis.turned(rounds.A)
                rounds = self._widen(rounds, all_target, basis)
            if labeller:
                rounds.relabel(labeller, number / n_rounds, rng)
            if settings.reweight:
                rounds.reweight()
            rounds.project(rng)
            on_round(number, n_rounds)

        svm = rounds.fit_final_svm(self.seed)
        # Until they are widened, the rounds hold the rows in the sample's order.
        sampled = target_rows if is_sampled else np.arange(len(target))
        weights = rounds.source_weights[slice(None) if is_sampled else np.argsort(source_rows)]
        history.record(rounds, sampled)
        anchored, matched = self._anchor_scores(target.X), rounds.target_scores[sampled]
        trust = self.survey.trust if settings.trust is None else settings.trust
        blend = blend_factors(anchored, matched, trust, self.rehearsal.sharpness)
        return Fit(
            anchor=self.anchor,
            projection=basis.turned(rounds.A),
            blend=blend,
            offset=blend[0] * self.prior,
            source_weights=weights,
            svm=svm,
            trust=trust,
            survey=self.survey,
            target_codes=np.argmax(blend[0] * anchored + blend[1] * matched, axis=1),
            history=history.entries,
        )

    def _n_components(self, target: Array) -> int:
        count = self.wanted
        if self.settings.n_components is None and self.is_table:
            count = max(count, components_for_a_table(target))
        return min(count, target.shape[1])

    def _start(self, source: Labelled, target: Labelled, basis: Basis) -> Rounds:
        """Survey the domains, and start from the target's leading directions."""
        fade = self.rehearsal.fade_on(target.X)
        source, target = _in_basis(source, basis), _in_basis(target, basis)
        self.survey = survey_domains(
            source,
            target,
            self.rehearsal,
            fade,
            unit_rows=self.unit_rows,
            estimate_shares=self.settings.estimate_shares,
        )
        # Bayes' rule for the change of class shares, in the units of the anchor's scores.
        prior = np.log(self.survey.shares / self.labelled.class_shares())
        self.prior = (prior - prior.mean()) / self.rehearsal.sharpness
        self.n_components = self._n_components(target.X)
        if self.settings.unit_rows is None and self.n_components < target.X.shape[1]:
            self.unit_rows |= self.survey.is_apart  # a row's length then mostly tells its domain
        return self._rounds(source, target, n_landmarks=None)

    def _widen(self, rounds: Rounds, target: Labelled, projection: Basis) -> Rounds:
        """Carry the sample's SVM over to all rows, under a projection that is now fixed."""
        domains = (_in_basis(rows, projection) for rows in (self.source, target))
        wide = self._rounds(*domains, n_landmarks=self.settings.n_landmarks)
        wide.adopt(rounds.svm, rounds.svm_term)
        return wide

    def _rounds(self, source: Labelled, target: Labelled, *, n_landmarks: int | None) -> Rounds:
        return Rounds(
            source,
            target,
            np.eye(target.X.shape[1], self.n_components, dtype=target.X.dtype),
            self.settings,
            self.survey,
            unit_rows=self.unit_rows,
            cache_mb=self.cache_mb,
            n_landmarks=n_landmarks,
        )

    def _labeller(self, target: Labelled, basis: Basis) -> Labeller | None:
        if not self.settings.joint:
            return None
        points = basis.leading(max(self.n_components, _GRAPH_DIRECTIONS)).coordinates(target.X)
        points -= points.mean(axis=0, dtype=np.float64)
        approximate = self.settings.n_landmarks is not None and len(points) > _EXACT_GRAPH_ROWS
        graph = neighbour_graph(
            embed(points, self.unit_rows), approximate=approximate, seed=self.seed
        )
        uses_anchor = self.settings.trust != 1 and self.survey.clustering < 1
        anchor_scores = self._anchor_scores(target.X) if uses_anchor else None
        return Labeller(graph, target.codes, self.survey, anchor_scores)

    def _anchor_scores(self, X: Rows) -> Array:
        return class_scores(self.anchor.decision_function(X)) + self.prior


def _in_basis(rows: Labelled, basis: Basis) -> Labelled:
    return replace(rows, X=basis.coordinates(rows.X))
