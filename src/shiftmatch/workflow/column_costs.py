"""What each column's shift would cost the model, were it the only one and left uncorrected.

Held-out source rows keep their labels and get the target's distribution in that column, by the
least change. So a column that the model ignores costs nothing, however far it has moved.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from shiftmatch.assessment.metrics import metrics_for
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.rows import as_dense, spaced_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.columns import layout
from shiftmatch.tables.compare.column_shifts import ColumnShift
from shiftmatch.tables.compare.samples import sample_rows
from shiftmatch.workflow.run import Run

_ROWS, _TARGET_ROWS = 1000, 3000


def column_costs(run: Run, columns: list[ColumnShift], metric: str) -> dict[str, float]:
    """Return the ``metric`` lost, or the RMSE added, for the columns that the model reads."""
    assessor, seed = run.assessor, run.seed
    if assessor.data.held_out is None:
        return {}
    model, rows = assessor.data.held_out
    model = replace(model, domains=None)  # a changed row would not be known by its domain
    X, y = (part[sample_rows(len(rows.y), _ROWS, seed)] for part in rows[:2])
    target, rng = spaced_rows(assessor.data.target.X, _TARGET_ROWS), np.random.default_rng(seed)
    loss = partial(_loss, model, metric, assessor.positive, y)
    before, costs = loss(X), {}
    spans = layout.spans(run.inputs.encoder.columns_)
    if run.inputs.encoder.matrix_:
        first = 0 if run.inputs.tables[0].open_ended else 1
        spans = [(c.name, slice(int(c.name) - first, int(c.name) - first + 1)) for c in columns]
    for column in columns:
        changed = X
        for span in (span for name, span in spans if name == column.name):
            changed = _moved(changed, target, span, column.kind, rng)
        if changed is not X:
            costs[column.name] = loss(changed) - before
    return {name: cost for name, cost in costs.items() if np.isfinite(cost)}


def _moved(X: Rows, target: Rows, span: slice, kind: str, rng: np.random.Generator) -> Rows:
    ours, theirs = X[:, span], target[:, span]
    if kind == "text":
        moved = _with_rarer_words(ours, theirs, rng)
    else:
        move = _with_shares if kind == "categorical" else _with_quantiles
        moved = move(as_dense(ours), as_dense(theirs), rng)
    parts = [X[:, : span.start], moved, X[:, span.stop :]]
    return sparse.hstack(parts, format="csr") if sparse.issparse(X) else np.hstack(parts)


def _loss(model: ModelAdapter, metric: str, positive: Any, y: Array, X: Rows) -> float:
    """It is NaN where the rows do not define the metric."""
    if model.labels is None:
        return float(np.sqrt(np.mean((model.quantities(X, True) - y) ** 2)))
    classes = np.union1d(model.labels, y)
    answers = model.answers(X, classes, True)
    place = None if positive is None else classes.tolist().index(positive)
    score = metrics_for(answers, place)[metric]
    return 1 - score(answers, (y[:, None] == classes) / len(y))[0]


def _with_quantiles(ours: Array, theirs: Array, rng: np.random.Generator) -> Array:
    """Each value keeps its rank. Gaps stay, and more are added at random if the target has more."""
    moved = ours.copy()
    for own, other in zip(moved.T, theirs.T, strict=True):
        places, known = rng.permutation(np.flatnonzero(~np.isnan(own))), other[~np.isnan(other)]
        own[places[round(len(own) * len(known) / len(other)) :]] = np.nan
        places = places[~np.isnan(own[places])]
        if len(places):
            levels = (np.arange(len(places)) + 0.5) / len(places)
            ranked = places[np.argsort(own[places], kind="stable")]
            own[ranked] = np.quantile(known, levels, method="inverted_cdf")
    return moved


def _with_shares(ours: Array, theirs: Array, rng: np.random.Generator) -> Array:
    """Rows leave the categories that have shrunk, for those that have grown."""
    own, other = (np.where(X.any(axis=1), X.argmax(axis=1) + 1, 0) for X in (ours, theirs))
    before, after = (np.bincount(c, minlength=ours.shape[1] + 1) / len(c) for c in (own, other))
    leaves = rng.random(len(own)) * before[own] > after[own]
    chances, moved = np.maximum(1 - before[other] / after[other], 0), ours.copy()
    if leaves.any():
        moved[leaves] = theirs[rng.choice(len(other), leaves.sum(), p=chances / chances.sum())]
    return moved


def _with_rarer_words(ours: Rows, theirs: Rows, rng: np.random.Generator) -> Rows:
    """A word is dropped as often as the target lacks it. New words mean nothing to the source."""
    before, after = (X.getnnz(axis=0) / X.shape[0] for X in (ours, theirs))
    moved = ours.copy()
    moved.data *= rng.random(moved.nnz) * before[moved.indices] <= after[moved.indices]
    return moved
