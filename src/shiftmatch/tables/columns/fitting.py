"""From the tables' columns to fitted ones."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shiftmatch.tables import cells
from shiftmatch.tables.columns.categorical import count_spellings, note_merged
from shiftmatch.tables.columns.column import LEFT_OUT, Column, FitTables, LeftOutColumn, reason_for
from shiftmatch.tables.columns.derived import worth_marking
from shiftmatch.tables.columns.kinds import LEARNT, infer_kind
from shiftmatch.tables.columns.layout import names_of, of_kind
from shiftmatch.tables.options import Notes, listed


def fit_columns(names: Sequence[str], given: FitTables, notes: Notes) -> list[Column]:
    """They come in the order of their names, so that the order in a file changes nothing."""
    columns = [_fit_column(name, given, notes) for name in sorted(names, key=_natural_order)]
    if not given.options.comparing:  # a comparison tests the gaps on their own
        marked = _with_telling_gaps(columns, given)
        columns = [replace(c, marks_gaps=True) if c in marked else c for c in columns]
    for kind in LEFT_OUT:
        if left_out := names_of(columns, kind):
            notes.add(
                f"Left out {listed(left_out)}: {reason_for(kind)}.", routine=kind == "ignored"
            )
    if only_gaps := [column.name for column in columns if column.marks_gaps and not column.width]:
        notes.add(f"Of {listed(only_gaps)}, only whether there is a value is learnt from.")
    return columns


def _fit_column(name: str, given: FitTables, notes: Notes) -> Column:
    tables, has_target, options = given
    kind = options.kinds.get(name) or infer_kind(name, tables, has_target, options)
    if kind in LEARNT:
        for table in tables:
            table.require([name], f", which {tables[0].origin} has", ignorable=True)
        kind = "empty" if all(table[name].null_count == len(table) for table in tables) else kind
    if kind in ("categorical", "constant") and not options.keep_spellings:
        note_merged(name, count_spellings(tables, name), notes)
    return (
        LEARNT[kind].fit(name, given) if kind in LEARNT else LeftOutColumn(name=name, reason=kind)
    )


def _with_telling_gaps(columns: list[Column], given: FitTables) -> set[Column]:
    """Even of a date or an id, it may be telling that there is none."""
    candidates = of_kind(columns, "numeric", "vector") + [
        column
        for column in of_kind(columns, "date", "id", "wordless")
        if column.name not in given.options.kinds and all(column.name in t for t in given.tables)
    ]
    gaps = (np.concatenate(list(map(column.gaps, given.sources))) for column in candidates)
    return {candidates[place] for place in worth_marking(gaps)}


def _natural_order(name: str) -> tuple[list[Any], str]:
    parts = re.split(r"([0-9]+)", cells.name_key(name))
    return [(len(part), part) if place % 2 else part for place, part in enumerate(parts)], name
