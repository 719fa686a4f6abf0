"""What adaptation did to the rows: the shift before and after."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftmatch.base.grouping import FEWEST_ROWS, group_means, large_strata, small_groups
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.discrepancy.distance import domain_distance
from shiftmatch.discrepancy.mmd import mmd2
from shiftmatch.tables.compare.samples import sample_rows
from shiftmatch.tables.components import leading_components
from shiftmatch.tables.options import Notes
from shiftmatch.workflow.run import Run

COLOURS = 10  # the commonest classes have one each, and all others share one more


@dataclass(frozen=True)
class Snapshot:
    """A sample of both domains in one set of features."""

    mmd2: float
    distance: float  # ζ, which takes no account of weights
    source: Array  # each centre's coordinates on the two principal directions, and its colour
    target: Array  # here the colour is of the predicted class


def as_seen_by(estimator: Any, source: Rows, target: Rows) -> tuple[Rows, Rows]:
    """Return both domains in the features that the estimator classifies on."""
    if not hasattr(estimator, "transform"):
        return source, target
    in_source = np.ones(source.shape[0], dtype=int)
    return estimator.transform(source, sample_domain=in_source), estimator.transform(target)


def coloured_classes(run: Run) -> list[int]:
    """Return the numbers of the classes that have a colour of their own."""
    known = np.concatenate(run.labels.values)[np.concatenate(run.labels.used)]
    counts = np.bincount(known.astype(int)) if run.labels.classes else np.zeros(0)
    return sorted(np.argsort(-counts, kind="stable")[:COLOURS].tolist())


def before_and_after(run: Run, limit: int, seed: int) -> dict[str, Snapshot]:
    """Return the views; there is no "after" if the method moved and weighted nothing."""
    estimator, weights = run.model.estimator_, run.source_weights()
    learnt = np.flatnonzero(np.concatenate(run.labels.used[:-1]))
    chosen = sample_rows(len(learnt), limit, seed)
    source, target = stack_rows(*run.inputs.rows[:-1])[learnt[chosen]], run.inputs.rows[-1]
    drawn = sample_rows(target.shape[0], limit, seed + 1)
    colours = np.zeros(len(chosen)), np.ones(len(drawn))  # a quantity's rows show their domain
    if run.labels.classes:
        rows = run.model.as_input(run.inputs.tables[-1], target)[drawn]
        ids = run.model.target_ids(run.inputs.tables[-1], Notes())
        predicted = run.model.ask("predict", rows, None if ids is None else ids[drawn])
        palette, coloured = np.full(len(run.labels.classes), COLOURS), coloured_classes(run)
        palette[coloured] = np.arange(len(coloured))
        true = np.concatenate(run.labels.values[:-1])[learnt[chosen]].astype(int)
        colours = palette[true], palette[predicted]
    equal, target = np.ones(len(chosen)), target[drawn]
    views = {"before": _view(source, target, equal, colours, seed)}
    if weights is not None or hasattr(estimator, "transform"):
        after = weights[chosen] if weights is not None and weights[chosen].any() else equal
        views["after"] = _view(*as_seen_by(estimator, source, target), after, colours, seed)
    return views


def _view(
    source: Rows, target: Rows, weights: Array, colours: tuple[Array, Array], seed: int
) -> Snapshot:
    points = leading_components(stack_rows(source, target), 2, seed, is_encoded=True)
    points = np.pad(points, ((0, 0), (0, 2 - points.shape[1])))  # one feature still gives a plane
    return Snapshot(
        mmd2(source, target, weights=weights),
        domain_distance(source, target, random_state=seed),
        *map(_centres, np.split(points, [source.shape[0]]), colours),
    )


def _centres(points: Array, colours: Array) -> Array:
    """Return the place and the colour of each small group of rows, as no row may be shown."""
    if len(points) < FEWEST_ROWS:
        return np.zeros((0, 3))
    groups = small_groups(points, large_strata(colours))
    counts = group_means(np.eye(COLOURS + 1)[colours.astype(int)], groups)
    return np.c_[group_means(points, groups), counts.argmax(axis=1)]
