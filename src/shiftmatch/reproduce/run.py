"""Filling the comparison's cells, and setting them beside the published ones."""

import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import fmean
from typing import Any

from shiftmatch.datasets import Task, load_task, task_names
from shiftmatch.reproduce.columns import fit_column
from shiftmatch.reproduce.journal import Cell, Journal
from shiftmatch.reproduce.published import MEAN, published_accuracy


def run_cells(
    tasks: dict[str, list[str]],
    columns: Sequence[str],
    journal: Journal,
    announce: Callable[[int, str], None],
    *,
    seed: int,
    restart: bool,
    data_home: Path | None,
) -> list[Cell]:
    """Return each cell, from the journal or else by computing it, which is announced first."""
    cells: list[Cell] = []
    for benchmark, names in tasks.items():
        for name in names:
            load = cache(partial(load_task, benchmark, name, data_home=data_home))
            for column in columns:
                cell = None if restart else journal.find(benchmark, name, column, seed)
                if cell is None:
                    announce(len(cells), f"{benchmark} {name} {column}")
                    cell = _compute(benchmark, load(), column, seed)
                    journal.add(cell)
                cells.append(cell)
    return cells


def _compute(benchmark: str, task: Task, column: str, seed: int) -> Cell:
    start = time.perf_counter()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model, settings = fit_column(column, task, seed)
        accuracy = 100 * model.score(task.X_target, task.y_target)
    seconds = time.perf_counter() - start
    messages = list(dict.fromkeys(str(warning.message) for warning in caught))
    return Cell(benchmark, task.name, column, seed, accuracy, seconds, settings, messages)


def summarize(cells: Iterable[Cell]) -> dict[str, dict[str, dict[str, dict[str, Any]]]]:
    """Nest cells by benchmark, task and column. Each benchmark ends in a row of means."""
    tables: dict[str, dict[str, dict[str, dict[str, Any]]]] = {}
    for cell in cells:
        tables.setdefault(cell.benchmark, {}).setdefault(cell.task, {})[cell.column] = {
            "accuracy": cell.accuracy,
            "published": published_accuracy(cell.benchmark, cell.task, cell.column),
            "seconds": cell.seconds,
            "settings": cell.settings,
            "warnings": cell.warnings,
        }
    for benchmark, table in tables.items():
        rows = list(table.values())
        # The paper's mean is over all tasks, so it says nothing about a few of them.
        whole = len(rows) == len(task_names(benchmark))
        table[MEAN] = {
            column: {
                "accuracy": fmean(row[column]["accuracy"] for row in rows),
                "published": published_accuracy(benchmark, MEAN, column) if whole else None,
                "seconds": fmean(row[column]["seconds"] for row in rows),
            }
            for column in rows[0]
        }
    return tables
