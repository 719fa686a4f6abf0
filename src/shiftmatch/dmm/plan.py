"""A matched machine's plan: every decision that is taken from the data, frozen before the rounds.

csrc/dmm/ has the problem that each step solves.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.defaults import MachineShape
from shiftmatch.base.splits import Split
from shiftmatch.base.transforms import softening_for
from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.settings import Settings

_LEAST_CLASS_WEIGHT = 0.01
_MARGINAL_RIDGE = 0.01  # as in `match_weights`
_STEPS, _SMOOTHING_STEPS = 2, 10  # of the projection and of the labels, in each round


class Tolerances(NamedTuple):
    """Those of a round's SVM, the last SVM and the weights, and then the weights' period."""

    round_svm: float
    last_svm: float
    weights: float
    period: int


# Rough answers are enough, next to the noise of a mini-batch.
ROUGH, _EXACT = Tolerances(0.3, 0.03, 0.25, 3), Tolerances(1e-6, 1e-6, 1e-4, 1)
_ROUGH_ROWS = 1000
_FLOAT32_SIZES = (1e-6, 1e6)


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
    is_blind: bool  # whether the rounds do without those rows' labels too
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


def make_plan(
    problem: Problem, shape: MachineShape, rng: np.random.Generator, *, records: bool
) -> Plan:
    settings, sample = problem.settings, problem.views[shape.aligned].sample
    n_classes, tolerances = len(problem.shares), _tolerances(problem)
    size = settings.n_components or default_size(shape, n_classes)
    n_rounds = settings.n_rounds or shape.rounds
    points = sample.X.astype(np.float32, copy=False) if _is_single(problem) else sample.X
    start = np.eye(points.shape[1], dtype=points.dtype)[:size]  # the leading directions
    softening = 0.0 if settings.unit_rows else None
    if settings.unit_rows is None:
        softening = softening_for(sample.X[:, :size])
    gamma = settings.gamma
    if gamma is None and not settings.renews_gamma:
        gamma = defaults.current.gamma / Dataset.of(sample.X[:, :size], sample.y).total_variance()
    is_joint = settings.joint and problem.graph is not None
    return Plan(
        points=points,
        n_source=sample.n_source,
        n_classes=n_classes,
        codes=sample.codes.astype(np.int64),
        weights=sample.with_class_ratios(problem.loss.class_ratios).weight,
        held_out=problem.split.train.weight < sample.weight,
        # A group's labels would come back to its held-out rows through the target's own.
        is_blind=sample.group is not None and settings.committee,
        start=start,
        phases=_phases(n_rounds, rng),
        softening=softening,
        gamma=gamma,
        gamma_factor=defaults.current.gamma,
        # One against the rest leaves a machine few positive rows, so its loss must count more.
        C=settings.C or np.sqrt(n_classes) / 2,
        mmd_weight=settings.mmd_weight,
        two_step=settings.two_step,
        step_length=settings.step_length * np.sqrt(len(start)),
        batch_size=settings.batch_size and min(settings.batch_size, len(sample)),
        round_tolerance=tolerances.round_svm,
        tolerance=tolerances.last_svm,
        cache_bytes=settings.cache_mb * 2**20,
        records=records,
        weighting=_weight_step(problem, tolerances) if settings.reweight else None,
        labelling=_label_step(problem, problem.graph, shape) if is_joint else None,
    )


def default_size(shape: MachineShape, n_classes: int) -> int:
    """Return the number of components, before it is reduced to the number of features."""
    tuned = defaults.current
    return min(shape.size * max(n_classes, tuned.fewest_classes), tuned.most_components)


def is_rough(split: Split, settings: Settings) -> bool:
    """Whether the sample is so large that its SVMs are solved roughly, and in float32."""
    return settings.batch_size is not None and len(split.train) >= _ROUGH_ROWS


def _tolerances(problem: Problem) -> Tolerances:
    if problem.settings.batch_size is None:
        return _EXACT
    # A rough SVM depends on rounding, and with few rows a good one costs next to nothing.
    scale = min(len(problem.split.train) / _ROUGH_ROWS, 1) ** 3
    return ROUGH._replace(
        round_svm=max(scale * ROUGH.round_svm, 1e-3), last_svm=max(scale * ROUGH.last_svm, 1e-3)
    )


def _is_single(problem: Problem) -> bool:
    """Rough rounds lose nothing in float32, if its range is ample. All views get one precision."""
    if not is_rough(problem.split, problem.settings) or problem.settings.gamma is not None:
        return False
    least, most = _FLOAT32_SIZES
    return all(least < np.abs(view.sample.X).max() < most for view in problem.views)


def _weight_step(problem: Problem, tolerances: Tolerances) -> WeightStep:
    settings, shift, n_classes = problem.settings, problem.shift, len(problem.shares)
    ridge = defaults.current.ridge / max(shift.overlap, 0.01) if settings.joint else _MARGINAL_RIDGE
    tempered = defaults.current.loss_factor * shift.purity**2 / (n_classes - (n_classes == 2))
    return WeightStep(
        max_weight=settings.max_weight,
        least_class_weight=_LEAST_CLASS_WEIGHT,
        ridge=ridge if settings.ridge is None else settings.ridge,
        loss_factor=0.0 if settings.two_step else tempered if settings.temper_loss else 1.0,
        centres_loss=settings.temper_loss,
        tolerance=tolerances.weights,
        period=tolerances.period,
    )


def _label_step(problem: Problem, graph: Rows, shape: MachineShape) -> LabelStep:
    tuned, sample = defaults.current, problem.views[0].sample
    indices, starts = graph.indices.astype(np.int32), graph.indptr.astype(np.int64)
    return LabelStep(
        graph=(graph.data, indices, starts, graph.shape[1]),
        shares=problem.shares,
        temperature=tuned.temperature,
        smoothing=tuned.smoothing * problem.shift.purity,
        smoothing_steps=_SMOOTHING_STEPS,
        balancing=tuned.balancing * (1 - problem.shift.coverage**2),
        pseudo_weight=tuned.pace / shape.rounds * sample.weight[sample.in_source].mean(),
        turns=tuned.turns,
    )


def _phases(n_rounds: int, rng: np.random.Generator) -> Array:
    """Only the start is random. Evenly spread draws use every row alike, so seeds matter less."""
    turns = np.arange(n_rounds)[:, None] / defaults.current.turns
    batches = np.arange(n_rounds * _STEPS).reshape(n_rounds, -1) * (np.sqrt(5) - 1) / 2
    return (rng.random() + np.hstack([turns, batches])) % 1
