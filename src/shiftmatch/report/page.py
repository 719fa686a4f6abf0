"""The report of a fit."""

import math
from pathlib import Path
from typing import Any

from shiftmatch.adapted.classifier import matching_part
from shiftmatch.assessment.page import verdict_context
from shiftmatch.assessment.result import Assessment
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.pages import charts
from shiftmatch.pages.render import render
from shiftmatch.report.adaptation import before_and_after, coloured_classes
from shiftmatch.tables.compare.column_shifts import ColumnShift
from shiftmatch.tables.compare.comparison import measure_shift
from shiftmatch.tables.compare.spreads import column_chart
from shiftmatch.tables.io.outputs import write_text
from shiftmatch.tables.options import Notes, rounded
from shiftmatch.workflow.column_costs import column_costs
from shiftmatch.workflow.run import Run, votes_by_kind

_MEASURED_ROWS = 2000  # of each domain
_LISTED, _COSTED, _DRAWN = 10, 25, 4
_SURE = 0.05
_NO_WEIGHT = 0.0005  # of the mean: it prints as 0.000
_CURVES = {
    "objective": ("Objective", ".3g"),
    "mmd2": ("Squared MMD", ".2g"),
    "label_change": ("Target rows that changed class", ".1%"),
    "effective_sample_size": ("Effective sample size", ",.0f"),
}


def write_report(path: Path, run: Run, found: Assessment, facts: dict[str, Any]) -> None:
    """Write the report. ``facts`` are those that ``fit --json`` prints."""
    weights, seed = run.source_weights(), run.seed
    n_source = sum(mask.sum() for mask in run.labels.used[:-1])
    measurable = min(len(run.inputs.tables[-1]), n_source) >= FEWEST_ROWS
    views = before_and_after(run, _MEASURED_ROWS, seed) if measurable else {}
    shift, columns = (
        measure_shift(run.inputs, _MEASURED_ROWS, seed, Notes()) if measurable else (None, [])
    )
    ranked = _ranked(run, columns, found.metric)
    page = render(
        "fit.html",
        **verdict_context(found, for_command=True),
        facts=facts,
        legend=[run.labels.classes[number] for number in coloured_classes(run)],
        votes=votes_by_kind(facts),
        estimator=repr(run.model.estimator_),
        projects=hasattr(run.model.estimator_, "transform"),
        measured_rows=_MEASURED_ROWS,
        shift=shift,
        refitted_rows=len(run.sample.labels),
        columns=ranked,
        rounded=rounded,
        spreads={
            c["shift"].name: column_chart(run.inputs, c["shift"].name) for c in ranked[:_DRAWN]
        },
        sides=("source", "target"),
        views=views,
        scatters={name: charts.scatter(view.source, view.target) for name, view in views.items()},
        histogram=None if weights is None else charts.histogram(weights),
        n_weightless=0 if weights is None else int((weights < _NO_WEIGHT).sum()),
        curves=_curves(getattr(matching_part(run.model.estimator_), "history_", [])),
    )
    write_text(page, path)


def _ranked(run: Run, columns: list[ColumnShift], metric: str) -> list[dict[str, Any]]:
    """Return the columns that differ beyond chance, the costliest first."""
    shifted = [column for column in columns if column.pvalue <= _SURE][:_COSTED]
    costs = column_costs(run, shifted, metric)
    shifted.sort(key=lambda column: -costs.get(column.name, -math.inf))
    return [{"shift": column, "cost": costs.get(column.name)} for column in shifted[:_LISTED]]


def _curves(history: list[dict[str, Any]]) -> dict[str, Any]:
    curves = {}
    for key, (title, spec) in _CURVES.items():
        known = [r for r in history if r.get(key) is not None and math.isfinite(r[key])]
        if known:
            curves[title] = charts.line([r["round"] for r in known], [r[key] for r in known], spec)
    return curves
