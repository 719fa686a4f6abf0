"""The part of ``shiftmatch plan`` that reads the files, and learns from them."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from shiftmatch.assessment.forecast import forecast
from shiftmatch.assessment.queries import choose_rows
from shiftmatch.discrepancy.distance import domain_distance
from shiftmatch.tables.asked import asked_columns
from shiftmatch.tables.columns import layout
from shiftmatch.tables.compare.samples import two_samples
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.io.outputs import write_table
from shiftmatch.workflow.assess import adapter_of
from shiftmatch.workflow.run import Run

_MORE_LABELS = (30, 50, 100, 300, 1000)


def measure(inputs: Inputs, seed: int) -> dict[str, Any]:
    label = inputs.label or ""
    *source, target = (len(t) - t[label].null_count if label in t else 0 for t in inputs.tables)
    # The gaps' features come last, and are left out so that ζ is the one that compare gives.
    width = inputs.encoder.n_features_out - len(layout.marked(inputs.encoder.columns_))
    X, Y = (rows[:, : width or None] for rows in two_samples(inputs))
    distance = domain_distance(X, Y, random_state=seed)
    return {"n_source": sum(source), "n_target": target, "distance": distance}


def forecast_scores(run: Run, n_rows: int | None) -> dict[str, Any]:
    """Return the score now, and after each number of further labels."""
    found, left = run.assess(), np.count_nonzero(~run.labels.used[-1])
    counts = sorted(n for n in {*_MORE_LABELS, n_rows or _MORE_LABELS[0]} if n <= left)
    steps = forecast(run.assessor, found, counts)
    figures = [(0, found.estimate, *found.interval), *steps]
    keys = "more_labels", "expected", "low", "high"
    return {
        "metric": found.metric,
        "steps": [
            {key: None if math.isnan(x) else x for key, x in zip(keys, step, strict=True)}
            for step in figures
        ],
    }


def request_labels(run: Run, n_rows: int, purpose: str, seed: int, output: Path) -> list[int]:
    """Write the rows to label, and return their numbers in the target's file."""
    table, free = run.inputs.tables[-1], np.flatnonzero(np.isnan(run.labels.values[-1]))
    if n_rows > len(free):
        raise ValueError(
            f"--rows asks for {n_rows:,}, but {len(free):,} rows of {table.origin} lack a label."
        )
    rows = run.model.as_input(table, run.inputs.rows[-1])[free]
    chosen = choose_rows(adapter_of(run.model), rows, n_rows, purpose, np.random.default_rng(seed))
    write_table([asked_columns(table, free[chosen], run.inputs.label or "")], output, "to label")
    return list(table.lines[free[chosen]].tolist())
