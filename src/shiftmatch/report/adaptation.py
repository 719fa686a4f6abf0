"""What adaptation did to the rows: the shift before and after, and which rows lost weight."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shiftmatch.base.rows import spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.discrepancy.distance import domain_distance
from shiftmatch.discrepancy.mmd import mmd2
from shiftmatch.kernels.gaussian import gaussian_sum, median_gamma
from shiftmatch.tables.columns import layout
from shiftmatch.tables.compare.samples import sample_rows
from shiftmatch.tables.components import leading_components
from shiftmatch.tables.options import Notes
from shiftmatch.workflow.run import Run

_COMPARED_ROWS = 1000
COLOURS = 10  # the commonest classes have one each, and all others share one more


@dataclass(frozen=True)
class Snapshot:
    """A sample of both domains in one set of features."""

    mmd2: float
    distance: float  # ζ, which takes no account of weights
    source: Array  # coordinates on the two principal directions
    target: Array
    colours: tuple[Array, Array]  # of the source's true classes and the target's predicted ones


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
        points[: source.shape[0]],
        points[source.shape[0] :],
        colours,
    )


def lightest_rows(run: Run, weights: Array, count: int) -> list[dict[str, Any]]:
    """Return the source rows of least weight. Of equals, those least like the target lead."""
    sources, masks = run.inputs.tables[:-1], run.labels.used[:-1]
    files = np.repeat(np.arange(len(sources)), [mask.sum() for mask in masks])
    rows = np.concatenate([np.flatnonzero(mask) for mask in masks])
    names = {
        "label": run.inputs.label,
        "id": next(iter(layout.names_of(run.inputs.encoder.columns_, "id")), None),
    }
    tied = np.flatnonzero(weights <= np.sort(weights)[:count][-1])
    source = stack_rows(*run.inputs.rows[:-1])[np.flatnonzero(np.concatenate(masks))[tied]]
    target = spaced_rows(run.inputs.rows[-1], _COMPARED_ROWS)
    gamma = median_gamma(source, target)
    likeness = gaussian_sum(source, target, np.ones(target.shape[0]), gamma=gamma)
    lightest = []
    for index in tied[np.lexsort((likeness, weights[tied]))[:count]]:
        table, row = sources[files[index]], int(rows[index])
        if weights[index] < 1:
            values = {
                role: table[name][row].as_py() if name and name in table else None
                for role, name in names.items()
            }
            place = {"file": table.origin, "row": int(table.lines[row])}
            lightest.append(place | values | {"weight": float(weights[index])})
    return lightest
