"""Several tables as one problem: their columns matched up and encoded."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from shiftmatch.base.types import Array, Rows
from shiftmatch.base.validation import align_rows
from shiftmatch.tables import cells
from shiftmatch.tables.asked import MARKER, read_answers, with_answers
from shiftmatch.tables.features.encoding import Encoding
from shiftmatch.tables.notation import with_own_notations
from shiftmatch.tables.numbers import read_numbers
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, listed
from shiftmatch.tables.reading import read_any
from shiftmatch.tables.table import Table


@dataclass(frozen=True)
class Inputs:
    """The sources and then the target, as read and as encoded."""

    tables: list[Table]
    rows: list[Rows]
    encoder: Encoding
    layout: list[str]  # the columns in the order that a file without a header must have
    label: str | None

    def domain_ids(self) -> Array:
        """Return each row's domain: 1, 2, ... for the sources, and -1 for the target."""
        return np.repeat([*range(1, len(self.tables)), -1], list(map(len, self.tables)))


def read_tables(
    data: Sequence[Any],
    titles: Sequence[str],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
) -> list[Table]:
    """Read files or data frames. The first with a header tells the others what to look for."""
    ignored = [given for given, kind in features.kinds.items() if kind == "ignored"]
    unused = {cells.name_key(name) for given in ignored for name in (given, *given.split(","))}
    tables: list[Table] = []
    for each, title in zip(data, titles, strict=True):
        known = next((table for table in tables if table.named and MARKER not in table), None)
        is_used: Callable[[str], bool] = partial(_is_used, known, unused)
        options = replace(read, expected=tuple(known.names if known else ()), is_used=is_used)
        tables.append(read_any(each, title, options, notes))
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


def load_inputs(
    files: Sequence[str],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    *,
    needs_label: bool = False,
    answers: Sequence[str] = (),
) -> Inputs:
    """Read and encode the files. The last is the target, and ``answers`` give it labels.

    A file of answers is also known among the sources.
    """
    *tables, target = read_tables(files, files, read, features, notes)
    sources = [table for table in tables if MARKER not in table or not needs_label]
    if not sources:
        raise ValueError(f"{files[0]} holds target labels. Give a source file as well.")
    inputs = encode_tables([*sources, target], read, features, notes, needs_label=needs_label)
    filled = [table for table in tables if MARKER in table and needs_label]
    for table in [*filled, *read_answers(answers, read, notes)]:
        inputs.tables[-1] = with_answers(inputs.tables[-1], table, inputs.label or "", notes)
    return inputs


def encode_tables(
    tables: list[Table],
    read: ReadOptions,
    features: FeatureOptions,
    notes: Notes,
    *,
    domains: Sequence[int] | None = None,
    needs_label: bool = False,
) -> Inputs:
    """Match the tables' columns and encode them. By default the last table is the target.

    A column that some table lacks is an error or, in a comparison, left out with a note.
    """
    domains = domains or [*range(1, len(tables)), -1]
    tables = _without_indexes(tables, [read.label, read.id_column, *features.kinds], notes)
    tables[0] = tables[0].without_empty_end()
    # The first source with a header names the columns; failing that, the target may.
    reference = next((table for table in tables if table.named), tables[0])
    wanted = read.label
    if reference is tables[-1] and len(tables[0].names) > len(reference.names):
        reference = _with_label_added(tables[0], reference, wanted)
    label = reference.label or (reference.resolve(wanted, "--label") if wanted else None)
    if needs_label and label is None:
        raise ValueError(
            f"Say with --label what to predict. The columns of {reference.origin} are "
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
    encoder = Encoding().fit(tables, domains, names, replace(features, kinds=kinds), notes)
    rows = []
    for table, domain in zip(tables, domains, strict=True):
        rows.append(encoder.transform(table, notes, domain))
        watch = encoder.watch()
        watch.see(table, notes)
        if domain < 0 and not features.comparing:  # a comparison says this better
            watch.report(table.origin, notes)
    return Inputs(tables, align_rows(*rows), encoder, reference.names, label)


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
            notes.add(f"{table.origin}: ignored the index {listed(shown)} (see --categorical).")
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
                option = "--ignore" if kind == "ignored" else f"--{kind}"
                chosen[reference.resolve(name, option)] = kind
    return chosen


def _with_label_added(source: Table, target: Table, wanted: str | None) -> Table:
    """Name a source without a header after a target that has all its columns but the label."""
    if len(source.names) != len(target.names) + 1 or not (wanted or source.label):
        return source
    place = source.names.index(source.label or source.resolve(wanted or "", "--label"))
    names = [*target.names[:place], "label", *target.names[place:]]
    return replace(source, names=names, named=True, label="label")
