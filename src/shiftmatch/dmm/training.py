"""One fit from end to end: anchor, basis, survey, rounds, and the final SVM."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from shiftmatch._threads import single_threaded_blas
from shiftmatch._typing import Array, Rows
from shiftmatch.dmm.anchor import Rehearsal, Svm, choose_anchor, class_scores, spread_of
from shiftmatch.dmm.basis import Basis, default_components, find_basis, is_table
from shiftmatch.dmm.budget import cache_within_budget, warn_if_long
from shiftmatch.dmm.labels import Labeller, neighbour_graph
from shiftmatch.dmm.projection import embed
from shiftmatch.dmm.rounds import Expansion, Rounds
from shiftmatch.dmm.sample import Labelled, draw_sample, sample_of
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.survey import Survey, choose_trust, survey_domains
from shiftmatch.svm.kernel import WeightedSVC

SAMPLE_ROWS = 3000  # of each domain: ample to place the few directions of a projection
_GRAPH_DIRECTIONS = 50
_EXACT_GRAPH_ROWS = 10_000
_FINAL_C = 2.0


@dataclass
class Fit:
    """Log-probabilities are ``blend[0]``·anchor + ``blend[1]``·svm + ``offset``."""

    anchor: Svm
    projection: Basis
    unit_rows: bool
    blend: Array
    offset: Array
    source_weights: Array
    svm: WeightedSVC | None = None
    trust: float = 0.0
    survey: Survey | None = None
    target_codes: Array | None = None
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
        self.settings, self.rng, self.seed = settings, rng, int(rng.integers(2**31))
        self.n_classes, n_features = int(labelled.codes.max()) + 1, labelled.X.shape[1]
        self.unit_rows = (
            not is_table(n_features) if settings.unit_rows is None else settings.unit_rows
        )
        self.cache_mb = cache_within_budget(labelled, target, settings, SAMPLE_ROWS)

    def run(self, on_round: Callable[[], None]) -> Fit:
        with single_threaded_blas():
            sample = self._fit_anchor()
            return (
                self._unadapted(sample)
                if self.target is None
                else self._adapted(self.target, on_round)
            )

    def _fit_anchor(self) -> Labelled:
        sample = sample_of(self.labelled, draw_sample(self.labelled, SAMPLE_ROWS))
        anchor = choose_anchor(sample, self.settings.C, self.cache_mb, self.seed)
        self.rehearsal: Rehearsal = anchor.rehearse(sample, self.n_classes)
        if self.settings.n_landmarks is None:
            warn_if_long(self.labelled, self.target, sample, self.rehearsal.svm, self.settings)
        rows = sample if len(sample) == len(self.labelled) else self.labelled
        self.anchor = anchor.fit(rows, self.settings.n_landmarks)
        return sample

    def _unadapted(self, sample: Labelled) -> Fit:
        basis = find_basis(sample.X, sample.X, self.settings.n_components or 0, self.rng)
        count = self._n_components(basis.coordinates(sample.X))
        projection = Basis(basis.mean, basis.directions[:, :count])
        blend, offset = np.array([self.rehearsal.sharpness, 0]), np.zeros(self.n_classes)
        return Fit(self.anchor, projection, self.unit_rows, blend, offset, self.source.weights)

    def _adapted(self, all_target: Labelled, on_round: Callable[[], None]) -> Fit:
        settings, rng = self.settings, self.rng
        most = settings.batch_size and max(SAMPLE_ROWS, settings.batch_size)
        source_rows, target_rows = draw_sample(self.source, most), draw_sample(all_target, most)
        source, target = sample_of(self.source, source_rows), sample_of(all_target, target_rows)
        is_sampled = len(source) + len(target) < len(self.source) + len(all_target)
        self.basis = find_basis(source.X, target.X, settings.n_components or 0, rng)
        rounds = self._start(source, target)
        labeller = self._labeller(target, rounds.points[rounds.n :]) if settings.joint else None
        history = History()

        for number in range(1, settings.n_rounds + 1):
            rounds.fit_svm()
            history.record(rounds)
            if number == settings.n_rounds and is_sampled:
                rounds, labeller = self._widen(rounds, all_target)
            if labeller:
                rounds.relabel(labeller, number / settings.n_rounds, rng)
            if settings.reweight:
                rounds.reweight()
            rounds.project(rng)
            on_round()

        svm = self._final_svm(rounds)
        history.record(rounds, target_rows if is_sampled else None)
        weights = rounds.row_weights[: rounds.n]
        if not is_sampled:
            weights, target_rows = weights[np.argsort(source_rows)], np.arange(len(target))
            self.basis = Basis(self.basis.mean, self.basis.directions @ rounds.A)
        fit = self._blend(svm, target, class_scores(rounds.scores[rounds.n + target_rows]))
        return replace(fit, source_weights=weights, history=history.entries)

    def _n_components(self, target: Array) -> int:
        default = default_components(target, self.labelled.X.shape[1], self.n_classes)
        return min(self.settings.n_components or default, target.shape[1])

    def _start(self, source: Labelled, target: Labelled) -> Rounds:
        """Survey the domains, and start from the target's leading directions."""
        settings = self.settings
        source, target = _in_basis(source, self.basis), _in_basis(target, self.basis)
        self.survey = survey_domains(
            source,
            target.X,
            self.n_classes,
            unit_rows=self.unit_rows,
            estimate_shares=settings.estimate_shares,
        )
        # Bayes' rule for the change of class shares, in the units of the anchor's scores.
        prior = np.log(self.survey.shares / source.class_shares(self.n_classes))
        self.prior = (prior - prior.mean()) / self.rehearsal.sharpness
        A = np.eye(target.X.shape[1], self._n_components(target.X), dtype=target.X.dtype)
        self.graph_width = max(A.shape[1], _GRAPH_DIRECTIONS)
        return Rounds(
            source,
            target,
            A,
            settings,
            self.survey,
            unit_rows=self.unit_rows,
            cache_mb=self.cache_mb,
        )

    def _labeller(self, target: Labelled, coordinates: Array) -> Labeller:
        points = coordinates[:, : self.graph_width]
        points = embed(
            points - points.mean(axis=0, dtype=np.float64).astype(points.dtype), self.unit_rows
        )
        approximate = self.settings.n_landmarks is not None and len(points) > _EXACT_GRAPH_ROWS
        graph = neighbour_graph(points, approximate=approximate, seed=self.seed)
        anchored = self.settings.trust != 1 and self.survey.clustering < 1
        return Labeller(
            graph, target.codes, self.survey, self._anchor_scores(target.X) if anchored else None
        )

    def _anchor_scores(self, X: Rows) -> Array:
        return class_scores(self.anchor.decision_function(X)) + self.prior

    def _widen(self, rounds: Rounds, target: Labelled) -> tuple[Rounds, Labeller | None]:
        """Fix the projection, and carry the sample's SVM over to all rows for the last round."""
        labeller = None
        if self.settings.joint:
            leading = Basis(self.basis.mean, self.basis.directions[:, : self.graph_width])
            labeller = self._labeller(target, leading.coordinates(target.X))
        self.basis = Basis(self.basis.mean, self.basis.directions @ rounds.A)
        wide = Rounds(
            _in_basis(self.source, self.basis),
            _in_basis(target, self.basis),
            np.eye(rounds.A.shape[1], dtype=rounds.A.dtype),
            self.settings,
            self.survey,
            unit_rows=self.unit_rows,
            cache_mb=self.cache_mb,
            n_landmarks=self.settings.n_landmarks,
        )
        wide.adopt(rounds.svm, rounds.svm_term)
        if self.settings.reweight:
            wide.measure()
        return wide, labeller

    def _final_svm(self, rounds: Rounds) -> WeightedSVC:
        settings = self.settings
        C = settings.C * (_FINAL_C if settings.joint else 1)
        svm = WeightedSVC(
            C,
            gamma=rounds.gamma,
            tol=1e-2 if settings.batch_size else rounds.svm_tol,
            cache_size=self.cache_mb,
            n_landmarks=settings.n_landmarks,
            random_state=self.seed,
        ).fit(rounds.Z, rounds.codes, rounds.row_weights)
        rounds.adopt(
            Expansion(
                svm.support_vectors_, svm.dual_coef_, np.maximum(svm.intercept_, -10), rounds.gamma
            ),
            svm.objective_.sum() / (C * rounds.base.sum()),
        )
        svm.intercept_ = rounds.svm.intercept
        return svm

    def _blend(self, svm: WeightedSVC, target: Labelled, matched: Array) -> Fit:
        """Put the matched SVM's scores on the anchor's scale, which the rehearsal calibrated."""
        rehearsal, anchored = self.rehearsal, self._anchor_scores(target.X)
        trust = self.settings.trust
        if trust is None:
            spread = spread_of(class_scores(rehearsal.svm.decision_function(target.X)))
            trust = choose_trust(self.survey, rehearsal, spread)
        parts = np.array([1 - trust, trust * anchored.std() / (matched.std() or 1)])
        codes = np.argmax(parts[0] * anchored + parts[1] * matched, axis=1)
        blend = rehearsal.sharpness * parts
        return Fit(
            self.anchor,
            self.basis,
            self.unit_rows,
            blend,
            blend[0] * self.prior,
            np.empty(0),
            svm,
            trust,
            self.survey,
            codes,
        )


class History:
    """One entry for each SVM: that of every round, and the final one."""

    def __init__(self) -> None:
        self.entries: list[dict[str, float]] = []
        self._codes: Array | None = None

    def record(self, rounds: Rounds, target_rows: Array | None = None) -> None:
        """``target_rows`` picks, out of a wider target, the rows of the earlier entries."""
        scores = rounds.scores[rounds.n :]
        codes = class_scores(scores if target_rows is None else scores[target_rows]).argmax(axis=1)
        change = 0.0 if self._codes is None else float(np.mean(codes != self._codes))
        self.entries.append(
            {"round": len(self.entries), **rounds.measure(), "label_change": change}
        )
        self._codes = codes


def _in_basis(rows: Labelled, basis: Basis) -> Labelled:
    return replace(rows, X=basis.coordinates(rows.X))
