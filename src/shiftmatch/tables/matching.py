"""Reading several tables, and matching their columns up."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from shiftmatch.tables import cells
from shiftmatch.tables.asked import MARKER
from shiftmatch.tables.io.reading import read_any
from shiftmatch.tables.notation import with_own_notations
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, listed, option
from shiftmatch.tables.table import Table

Reader: TypeAlias = Callable[[Any, str, ReadOptions, Notes], Table]


class MatchedTables(NamedTuple):
    tables: list[Table]
    names: list[str]  # of the columns that may become features
    layout: list[str]  # all columns, in the order that a file without a header must have
    label: str | None
    options: FeatureOptions  # with the user's names of columns resolved


def read_tables(
    data: Sequence[Any],
    titles: Sequence[str],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    reader: Reader = read_any,
) -> list[Table]:
    """Read files or data frames. The first with a header tells the others what to look for."""
    ignored = [given for given, kind in features.kinds.items() if kind == "ignored"]
    unused = {cells.name_key(name) for given in ignored for name in (given, *given.split(","))}
    tables: list[Table] = []
    for each, title in zip(data, titles, strict=True):
        known = next((table for table in tables if table.named and MARKER not in table), None)
        is_used: Callable[[str], bool] = partial(_is_used, known, unused)
        options = replace(read, expected=tuple(known.names if known else ()), is_used=is_used)
        tables.append(reader(each, title, options, notes))
        if read.header is None:
            _check_not_reordered(tables[0], tables[-1])
    return tables


def _check_not_reordered(first: Table, other: Table) -> None:
    """A header of numbers passes for data, and its columns would be matched by position."""
    if (
        first.named
        or first.block is not None
        or not pa.types.is_large_string(first.columns[0].type)
    ):
        return
    row = [column[0].as_py() for column in first.columns]
    theirs = other.names if other.named else [column[0].as_py() for column in other.columns]
    if row != theirs and set(row) == set(theirs) and len(set(row)) == len(row) > 2:
        raise ValueError(
            f"{first.origin} and {other.origin} begin with the same values in another order. If "
            "these name the columns, pass --header; if they are rows, --no-header."
        )


def _is_used(known: Table | None, unused: set[str], name: str) -> bool:
    return cells.name_key(name) not in unused and (known is None or name in known or name == MARKER)


def match_tables(
    tables: list[Table],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    *,
    needs_label: bool = False,
) -> MatchedTables:
    """Give the tables the same names, notations and precisions.

    A column that some table lacks is an error or, in a comparison, left out with a note.
    """
    tables = _without_indexes(tables, [read.label, read.id_column, *features.kinds], notes)
    tables[0] = tables[0].without_empty_end()
    # The first source with a header names the columns; failing that, the target may.
    reference = next((table for table in tables if table.named), tables[0])
    wanted = read.label
    if reference is tables[-1] and len(tables[0].names) > len(reference.names):
        reference = _with_label_added(tables[0], reference, wanted)
    label = reference.label or (reference.resolve(wanted, option("label")) if wanted else None)
    if needs_label and label is None:
        raise ValueError(
            f"Say with {option('label')} what to predict. The columns of {reference.origin} are "
            f"{listed(reference.names) or 'in a sparse matrix'}."
        )
    tables = [table.named_like(reference.names, label, notes) for table in tables]

    kinds = _chosen_kinds(features.kinds, reference, tables)
    names = [name for name in reference.names if name != label]
    for table in tables:
        if features.comparing and (absent := [name for name in names if name not in table]):
            notes.add(f"{reference.origin}: ignored {listed(absent)}, which {table.origin} lacks.")
            names = [name for name in names if name in table]
        if extra := [name for name in table.names if name not in reference]:
            notes.add(f"{table.origin}: ignored {listed(extra)}, which {reference.origin} lacks.")
    tables = _at_one_precision(
        with_own_notations(tables, names, read.decimal),
        [name for name in names if name not in kinds or kinds[name] == "numeric"],
    )
    return MatchedTables(tables, names, reference.names, label, replace(features, kinds=kinds))


def _without_indexes(tables: list[Table], named: list[str | None], notes: Notes) -> list[Table]:
    """pandas' row labels are no column, unless the user or another table says that they are."""
    if not any(table.index for table in tables):
        return tables
    keys = {cells.name_key(name) for given in named if given for name in (given, *given.split(","))}
    keys |= {cells.name_key(name) for t in tables for name in t.names if name not in t.index}
    kept = []
    for table in tables:
        dropped = sorted(name for name in table.index if cells.name_key(name) not in keys)
        if shown := [name for name in dropped if not name.startswith("__index_level_")]:
            notes.add(
                f"{table.origin}: ignored the index {listed(shown)} (see {option('categorical')})."
            )
        kept.append(replace(table.without(dropped), index=frozenset()))
    return kept


def _at_one_precision(tables: list[Table], names: list[str]) -> list[Table]:
    """Round a column to float32 if any table has it so, or equal values would differ."""
    single = [n for n in names if any(n in t and t[n].type == pa.float32() for t in tables)]
    rounded = []
    for table in tables:
        columns = {}
        for name in single:
            if name in table and table[name].type != pa.float32() and not table.is_unreadable(name):
                with suppress(ValueError, FloatingPointError), np.errstate(over="raise"):
                    values = read_numbers(table, name).astype(np.float32)
                    columns[table.own_name(name)] = pa.array(values, from_pandas=True)
        merged = [
            columns.get(n, column) for n, column in zip(table.names, table.columns, strict=True)
        ]
        rounded.append(replace(table, columns=merged) if columns else table)
    return rounded


def _chosen_kinds(kinds: dict[str, str], reference: Table, tables: list[Table]) -> dict[str, str]:
    """Resolve the user's column names. Several may be joined by commas."""
    chosen = {}
    for given, kind in kinds.items():
        for name in [given] if given in reference else given.split(","):
            if name in reference or not any(name in table for table in tables):
                named_by = option("ignore" if kind == "ignored" else kind)
                chosen[reference.resolve(name, named_by)] = kind
    return chosen


def _with_label_added(source: Table, target: Table, wanted: str | None) -> Table:
    """Name a source without a header after a target that has all its columns but the label."""
    if len(source.names) != len(target.names) + 1 or not (wanted or source.label):
        return source
    place = source.names.index(source.label or source.resolve(wanted or "", option("label")))
    names = [*target.names[:place], "label", *target.names[place:]]
    return replace(source, names=names, named=True, label="label")
