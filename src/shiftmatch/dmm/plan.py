"""A matched machine's plan: every decision that is taken from the data, frozen before the rounds.

csrc/dmm/ has the problem that each step solves.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shiftmatch.base.basis import by_variance
from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm import constants
from shiftmatch.dmm.constants import Recipe
from shiftmatch.dmm.sample import Labelled, Sample
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.survey import Survey
from shiftmatch.dmm.views import softened, softening_for

_LEAST_CLASS_WEIGHT = 0.01
_MOST_DEFAULT_COMPONENTS = 48
_SMOOTHING_STEPS = 10


class Effort(NamedTuple):
    """The tolerances of a round's SVM, the last SVM and the weights, and the weights' period."""

    round_svm: float
    last_svm: float
    weights: float
    period: int


# Next to the noise of a mini-batch, rough answers serve.
_ROUGH, _EXACT = Effort(0.3, 0.03, 0.25, 3), Effort(1e-6, 1e-6, 1e-4, 1)
_ROUGH_ROWS = 1000


@dataclass(frozen=True)
class WeightStep:
    max_weight: float
    least_class_weight: float  # the part of its weight that every class keeps
    ridge: float
    loss_factor: float  # on a row's hinge loss, which repels weight; 1 in the paper
    centres_loss: bool  # within each class
    tolerance: float
    period: int  # the step is taken in the last round, and at this interval before it


@dataclass(frozen=True)
class LabelStep:
    graph: tuple[Array, Array, Array, int]  # over the target, as the parts of a CSR matrix
    hints: Array  # the anchors' class scores for the target
    hint_part: float
    shares: Array  # of the classes in the target
    temperature: float
    smoothing: float  # the part of a label that comes from the row's neighbours
    smoothing_steps: int
    balancing: float  # how hard class totals are pulled to the shares
    pseudo_weight: float  # of a target row in the last SVM; it rises to this from 0
    turns: int  # one target row in so many joins each SVM but the last


@dataclass(frozen=True)
class Plan:
    """Arrays over rows have the source first. A step that is None is left out."""

    points: Array
    n_source: int
    n_classes: int
    codes: Array
    weights: Array
    held_out: Array  # the rows that one more SVM leaves out, to be judged on
    start: Array  # the projection's orthonormal rows
    phases: Array  # the random draws: for each round, one for the turn and one for each batch
    softening: float | None
    gamma: float | None  # or else gamma_factor / the embedded rows' variance, each round
    gamma_factor: float
    C: float
    mmd_weight: float
    two_step: bool
    step_length: float
    batch_size: int | None  # or else all rows, and a line search
    round_tolerance: float
    tolerance: float  # of the last SVM
    cache_bytes: float
    records: bool  # whether to keep a history
    weighting: WeightStep | None
    labelling: LabelStep | None


@dataclass(frozen=True)
class Planner:
    """What the plans of one committee share."""

    sample: Sample
    settings: Settings
    survey: Survey
    shares: Array
    graph: Rows | None  # None for marginal matching
    cache_mb: float

    def plan(
        self, recipe: Recipe, points: Array, hints: Array, rng: np.random.Generator, *, lead: bool
    ) -> Plan:
        """``points`` is the sample in the recipe's view."""
        settings, sample, n_classes = self.settings, self.sample, len(self.shares)
        start = self._start(recipe, points[len(sample.source) :])
        softening = 0.0 if settings.unit_rows else None
        if settings.unit_rows is None:
            softening = softening_for(points @ start.T)
        weights = np.r_[self.source_weights(sample.source), sample.target.weights]
        return Plan(
            points=points,
            n_source=len(sample.source),
            n_classes=n_classes,
            codes=sample.codes.astype(np.int64),
            weights=weights,
            held_out=sample.held_out,
            start=start,
            phases=_phases(settings.n_rounds or recipe.rounds, rng),
            softening=softening,
            gamma=settings.gamma,
            gamma_factor=constants.GAMMA,
            # One against the rest leaves a machine few positive rows, so its loss must count more.
            C=settings.C or np.sqrt(n_classes) / 2,
            mmd_weight=settings.mmd_weight,
            two_step=settings.two_step,
            step_length=settings.step_length * np.sqrt(len(start)),
            batch_size=settings.batch_size and min(settings.batch_size, len(points)),
            round_tolerance=self._effort.round_svm,
            tolerance=self._effort.last_svm,
            cache_bytes=self.cache_mb * 2**20,
            records=lead,
            weighting=self._weighting() if settings.reweight else None,
            labelling=None if self.graph is None else self._labelling(self.graph, hints, recipe),
        )

    def source_weights(self, rows: Labelled) -> Array:
        """Return the weights of source rows once they have the target's class shares."""
        return rows.weights * (self.shares / rows.class_shares())[rows.codes]

    @property
    def _effort(self) -> Effort:
        if self.settings.batch_size is None:
            return _EXACT
        # A rough SVM depends on rounding, and with few rows a good one costs next to nothing.
        scale = min(len(self.sample.held_out) / _ROUGH_ROWS, 1) ** 3
        return _ROUGH._replace(
            round_svm=max(scale * _ROUGH.round_svm, 1e-3),
            last_svm=max(scale * _ROUGH.last_svm, 1e-3),
        )

    def _start(self, recipe: Recipe, target: Array) -> Array:
        size = self.settings.n_components or default_size(recipe, len(self.shares))
        turn = np.eye(target.shape[1], dtype=target.dtype)
        if recipe.from_graph and self.graph is not None:
            # Much of a principal direction of wide data is the noise of single rows.
            evened = softened(target - target.mean(axis=0), softening_for(target))
            turn = by_variance((self.graph @ evened).astype(target.dtype), evened)
        return np.ascontiguousarray(turn.T[:size])

    def _weighting(self) -> WeightStep:
        settings, n_classes = self.settings, len(self.shares)
        # Weights cannot bring together domains that do not overlap, and would only add noise.
        ridge = constants.RIDGE / max(self.survey.overlap, 0.01) if settings.joint else 0.01
        # Where classes mix anyway, a large loss does not mark an outlier.
        tempered = constants.LOSS_FACTOR * self.survey.purity**2 / (n_classes - (n_classes == 2))
        return WeightStep(
            max_weight=settings.max_weight,
            least_class_weight=_LEAST_CLASS_WEIGHT,
            ridge=ridge if settings.ridge is None else settings.ridge,
            loss_factor=0.0 if settings.two_step else tempered if settings.temper_loss else 1.0,
            centres_loss=settings.temper_loss,
            tolerance=self._effort.weights,
            period=self._effort.period,
        )

    def _labelling(self, graph: Rows, hints: Array, recipe: Recipe) -> LabelStep:
        purity, coverage = self.survey.purity, self.survey.coverage
        indices, starts = graph.indices.astype(np.int32), graph.indptr.astype(np.int64)
        return LabelStep(
            graph=(graph.data, indices, starts, graph.shape[1]),
            hints=np.ascontiguousarray(hints - hints.mean(axis=1, keepdims=True)),
            # Where the classes form no clusters, the projection alone would drift.
            hint_part=constants.HINT_PART * (1 - purity) * bool(hints.any()),
            shares=self.shares,
            temperature=constants.TEMPERATURE,
            smoothing=constants.SMOOTHING * purity,
            smoothing_steps=_SMOOTHING_STEPS,
            # An SVM's class totals are distorted only beyond the source's reach.
            balancing=constants.BALANCING * (1 - coverage**2),
            pseudo_weight=constants.PACE / recipe.rounds * self.sample.source.weights.mean(),
            turns=constants.TURNS,
        )


def _phases(n_rounds: int, rng: np.random.Generator) -> Array:
    """Only the start is random. Evenly spread draws use every row alike, so seeds matter less."""
    turns = np.arange(n_rounds)[:, None] / constants.TURNS
    batches = np.arange(n_rounds * constants.STEPS).reshape(n_rounds, -1) * (np.sqrt(5) - 1) / 2
    return (rng.random() + np.hstack([turns, batches])) % 1


def default_size(recipe: Recipe, n_classes: int) -> int:
    """Return the number of components, before it is reduced to the number of features."""
    return min(recipe.size * max(n_classes, constants.FEWEST_CLASSES), _MOST_DEFAULT_COMPONENTS)
