"""The alternation. With n the source's total weight, and shares pᵢ of it, the objective is

    J = (1/Cn)·Σ_machines [½‖θ‖² + Cn Σ pᵢαᵢξᵢ] + μ·[MMD²(A, α) + ρ Σ pᵢ(αᵢ − 1)²]

over the SVM θ, the weights α and the projection A. Each step below improves one of them with the
others held. There is no stopping rule: a fit runs a fixed number of rounds.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from shiftmatch.base.rows import effective_size, spaced_rows
from shiftmatch.base.types import Array
from shiftmatch.discrepancy.weight_qp import (
    WeightProblem,
    solve_matrix_free,
    solve_with_osqp,
    suits_osqp,
)
from shiftmatch.dmm import projection
from shiftmatch.dmm.anchor import class_scores
from shiftmatch.dmm.labels import Labeller, confidence
from shiftmatch.dmm.projection import Forms
from shiftmatch.dmm.sample import SAMPLE_ROWS, UNKNOWN, Labelled
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.survey import Survey
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.landmarks import kernel_product
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.kernel_dual import class_signs, solve_machines

_UNIT_GAMMA = 1.5
_MOMENTUM = 0.5
_LOSS = 6.0
_PSEUDO_WEIGHT = 0.5
_PSEUDO_SHARE = 0.3
_STEPS = 3
_STEP_LENGTH = {True: 0.08, False: 0.04}  # for each column of A, with and without joint matching
_HALVINGS = 8
_STARTING_LANDMARKS = 256
_LOWEST_INTERCEPT = -10  # keeps the scores usable when a class has lost all its weight
# The SVM's and the weights' tolerances. Next to the noise of a mini-batch, rough ones serve.
_ROUGH, _EXACT = (3e-2, 0.25), (1e-6, 1e-6)


@dataclass(frozen=True)
class Expansion:
    """The SVM of a round: a weighted sum of kernels."""

    centres: Array
    beta: Array
    intercept: Array
    gamma: float

    def scores(self, Z: Array) -> Array:
        return kernel_sum(Z, self.centres, self.beta.T, self.gamma) + self.intercept


class Rounds:
    """The state of the alternation. Arrays over all rows have the source first."""

    def __init__(
        self,
        source: Labelled,
        target: Labelled,
        A: Array,
        settings: Settings,
        survey: Survey,
        *,
        unit_rows: bool,
        cache_mb: float,
        n_landmarks: int | None = None,
    ) -> None:
        self.settings, self.survey = settings, survey
        self.unit_rows, self.cache_mb, self.n_landmarks = unit_rows, cache_mb, n_landmarks
        self.n, self.n_classes = len(source), len(survey.shares)
        self.points = np.vstack([source.X, target.X])
        self.known = target.codes != UNKNOWN
        self.codes = np.r_[source.codes, np.maximum(target.codes, 0)]
        self.target_weights = target.weights
        # The source starts with the target's class shares.
        self.base = source.weights * (survey.shares / source.class_shares())[source.codes]
        self.alpha = np.ones(self.n)
        self.ridge = survey.ridge if settings.ridge is None else settings.ridge
        self.svm_tol, self.weight_tol = _ROUGH if settings.batch_size else _EXACT
        self.beta = np.zeros((1 if self.n_classes == 2 else self.n_classes, len(self.points)))
        self.labels: Array | None = None
        self.pull: Array | None = None  # each source row's mean kernel value to the target
        self.velocity = np.zeros(A.shape)
        # One against the rest leaves a machine few positive rows, so its loss must count more.
        self.C = settings.C or np.sqrt(self.n_classes) / 2
        self.set_projection(A)

    @property
    def source_weights(self) -> Array:
        return self.base * self.alpha

    @property
    def target_scores(self) -> Array:
        return class_scores(self.scores[self.n :])

    def set_projection(self, A: Array) -> None:
        """Project all rows, and renew γ."""
        self.A, self.Z = A, projection.embed(self.points @ A, self.unit_rows)
        variance = float(spaced_rows(self.Z, 10 * SAMPLE_ROWS).var(axis=0, dtype=np.float64).sum())
        scale = _UNIT_GAMMA if self.unit_rows else 1.0
        self.gamma = self.settings.gamma or (scale / variance if variance > 1e-300 else 1.0)
        self.pull = None

    def fit_svm(self) -> None:
        """Solve the SVM from the last round's duals."""
        caps = self.C * np.r_[self.source_weights, self.target_weights]
        used = np.flatnonzero(caps)
        machines = solve_machines(
            self.Z[used],
            class_signs(self.codes[used], self.n_classes),
            caps[used],
            self.gamma,
            tol=self.svm_tol,
            cache_mb=self.cache_mb,
            start=self.beta[:, used],
        )
        self.beta = np.zeros_like(self.beta)
        self.beta[:, used] = machines.beta
        support = self.beta.any(axis=0)
        intercept = np.maximum(machines.intercept, _LOWEST_INTERCEPT)
        self.adopt(
            Expansion(self.Z[support], self.beta[:, support], intercept, self.gamma),
            machines.objective.sum() / (self.C * self.base.sum()),
        )

    def fit_final_svm(self, seed: int) -> WeightedSVC:
        """Solve the SVM once more, as the estimator that will predict."""
        svm = WeightedSVC(
            self.C,
            gamma=self.gamma,
            tol=self.svm_tol,
            cache_size=self.cache_mb,
            n_landmarks=self.settings.n_landmarks,
            random_state=seed,
        ).fit(self.Z, self.codes, np.r_[self.source_weights, self.target_weights])
        svm.intercept_ = np.maximum(svm.intercept_, _LOWEST_INTERCEPT)
        expansion = Expansion(svm.support_vectors_, svm.dual_coef_, svm.intercept_, self.gamma)
        self.adopt(expansion, svm.objective_.sum() / (self.C * self.base.sum()))
        return svm

    def adopt(self, svm: Expansion, svm_term: float) -> None:
        """Take an SVM as the current one, with its term of J."""
        self.svm, self.svm_term = svm, float(svm_term)
        self.scores = svm.scores(self.Z)

    def measure(self) -> dict[str, float]:
        """Return J and its parts. Once the rounds are widened, MMD is still taken on a sample."""
        source, target, weights = self.Z[: self.n], self.Z[self.n :], self.source_weights
        if most := self.settings.batch_size and 2 * SAMPLE_ROWS:
            source, target, weights = (spaced_rows(a, most) for a in (source, target, weights))
        n, Z = len(source), np.vstack([source, target])
        shares = np.zeros((len(Z), 2), Z.dtype)
        shares[:n, 0], shares[n:, 1] = weights / (weights.sum() or 1), 1 / len(target)
        sums = kernel_sum(Z, Z, shares, self.gamma)
        if len(Z) == len(self.Z) and not self.n_landmarks:
            self.pull = sums[:n, 1]  # saves the weight step a pass
        mmd2 = max(float((shares[:, 0] - shares[:, 1]) @ (sums[:, 0] - sums[:, 1])), 0.0)
        ridge = self.ridge * float(np.average((self.alpha - 1) ** 2, weights=self.base))
        return {
            "objective": self.svm_term + self.settings.mmd_weight * (mmd2 + ridge),
            "svm": self.svm_term,
            "mmd2": mmd2,
            "ridge": ridge,
            "effective_sample_size": effective_size(self.source_weights),
        }

    def relabel(self, labeller: Labeller, progress: float, rng: np.random.Generator) -> None:
        """Renew the target's soft labels, and let some of them join the SVM.

        A fresh random part joins each round, so that no row can confirm its own label for long.
        """
        self.labels = labeller.soft_labels(self.target_scores)
        self.codes[self.n :] = self.labels.argmax(axis=1)
        joining = (rng.random(len(self.labels)) < _PSEUDO_SHARE) | (progress == 1)
        pseudo = _PSEUDO_WEIGHT * progress * self.base.mean() * confidence(self.labels) * joining
        self.target_weights = np.where(self.known, self.target_weights, pseudo)

    def reweight(self) -> None:
        """Solve the weight problem, in which a row's hinge loss repels weight."""
        if self.n > 2 * SAMPLE_ROWS and not self.n_landmarks:
            self._solve_weights(_STARTING_LANDMARKS, None)  # leaves few exact passes to be made
        self._solve_weights(self.n_landmarks, self.pull)

    def _solve_weights(self, n_landmarks: int | None, pull: Array | None) -> None:
        source, target = np.split(self.Z, [self.n])
        product = kernel_product(self.gamma, n_landmarks, source, target)
        if pull is None:
            pull = product(source, target, np.full(len(target), 1 / len(target)))
        pull = pull - self._losses() / (2 * self.settings.mmd_weight)
        shares = self.base / self.base.sum()
        problem = WeightProblem(shares, pull, self.settings.max_weight, self.ridge)
        if suits_osqp(self.n, self.ridge):
            self.alpha = solve_with_osqp(problem, kernel_matrix(source, source, self.gamma))
        else:
            within = partial(product, source, source)
            self.alpha = solve_matrix_free(problem, within, self.alpha, self.weight_tol)

    def _losses(self) -> Array:
        if self.settings.two_step:
            return np.zeros(self.n)
        codes = self.codes[: self.n]
        signs = class_signs(codes, self.n_classes).T
        loss = np.maximum(1 - signs * self.scores[: self.n], 0).sum(axis=1)
        if self.settings.temper_loss:
            # A hard class keeps its weight, and a loss counts only where it marks an outlier.
            loss -= (np.bincount(codes, self.base * loss) / np.bincount(codes, self.base))[codes]
            loss *= _LOSS * self.survey.clustering / signs.shape[1]
        return loss

    def project(self, rng: np.random.Generator) -> None:
        """Turn A: by short steps on mini-batches, or by one exact step with a line search."""
        A, n, size = self.A, self.n, self.settings.batch_size
        if A.shape[0] == A.shape[1]:
            return  # a rotation changes no distance
        length = _STEP_LENGTH[self.settings.joint] * np.sqrt(A.shape[1])
        if size is None:
            return self._search_line(_STEPS * length)
        for _ in range(_STEPS):
            source, target = (rng.permutation(count)[:size] for count in (n, len(self.Z) - n))
            self.velocity += (1 - _MOMENTUM) * (self._direction(A, source, target) - self.velocity)
            A = projection.moved(A, length * self.velocity)
        self.set_projection(A)

    def _search_line(self, length: float) -> None:
        """Halve the step until J falls. The SVM is solved anew, as its old duals only bound J."""
        self.fit_svm()
        A, before = self.A, self._criterion()
        direction = self._direction(A, np.arange(self.n), np.arange(len(self.Z) - self.n))
        for halvings in range(_HALVINGS):
            self.set_projection(projection.moved(A, length / 2**halvings * direction))
            self.fit_svm()
            if self._criterion() < before:
                return
        self.set_projection(A)

    def _criterion(self) -> float:
        """Return the part of the objective that the projection step descends."""
        forms = self._matching_forms(np.arange(self.n), np.arange(len(self.Z) - self.n))
        values = np.sum(forms.S * kernel_sum(self.Z, self.Z, forms.S, self.gamma), axis=0)
        return values @ forms.coefficients + (0 if self.settings.two_step else self.svm_term)

    def _direction(self, A: Array, source: Array, target: Array) -> Array:
        rows, forms = np.r_[source, self.n + target], self._matching_forms(source, target)
        if not self.settings.two_step:
            sizes = np.array([len(source), len(target)])
            stands_for = np.repeat([self.n, len(self.Z) - self.n] / sizes, sizes)
            factor = -1 / (2 * self.C * self.base.sum())
            forms += Forms((self.beta[:, rows] * stands_for).T, np.full(len(self.beta), factor))
        _, gradient = projection.value_and_gradient(
            self.points[rows], A, forms, self.gamma, self.unit_rows
        )
        return projection.descent_direction(A, gradient)

    def _matching_forms(self, source: Array, target: Array) -> Forms:
        mu, weights = self.settings.mmd_weight, self.source_weights[source, None]
        overall = np.array([mu])
        forms = projection.discrepancy_forms(weights, np.ones((len(target), 1)), overall)
        if self.labels is not None:
            members = weights * (self.codes[source, None] == np.arange(self.n_classes))
            # By its share of the target, so that a class which the target lacks pulls nothing.
            by_class = mu * self.labels.mean(axis=0)
            forms += projection.discrepancy_forms(members, self.labels[target], by_class)
        return forms
