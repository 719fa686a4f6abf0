"""A fit on files that are too large to hold.

The command reads a sample of each, and does with it all that it would with a file: it finds the
columns' kinds, the classes and the domains, and later assesses the model. Only the estimator sees
every row, as Dask arrays whose blocks are read and encoded on the workers.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from shiftmatch.adapted.estimator import Adapted
from shiftmatch.base.rows import align_like
from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm.estimator import DMM
from shiftmatch.partitions.collection import Partitions, array_of
from shiftmatch.partitions.graph import shared
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.tables.asked import MARKER
from shiftmatch.tables.columns.categorical import categories_of
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.io.large import TableRuns, sample_table
from shiftmatch.tables.io.reading import read_any
from shiftmatch.tables.numbers import parse_numbers, read_numbers
from shiftmatch.tables.options import Notes, ReadOptions, quoted
from shiftmatch.tables.table import Table
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.row_domains import RowDomains, group_names


class LargeFile(NamedTuple):
    parts: Partitions
    n_rows: int
    n_labelled: int


@dataclass
class SamplingReader:
    """A `Reader` that gives a sample of each of ``tables``, and keeps its partitions."""

    tables: dict[str, TableRuns | None]
    domain: str | None
    seed: int
    target_is_whole: bool  # as answers name any of its rows
    target: str
    large: dict[str, LargeFile] = field(default_factory=dict)  # those that were not read whole
    _label: str | None = None

    def __call__(self, name: str, title: str, options: ReadOptions, notes: Notes) -> Table:
        runs = self.tables.get(name)
        if runs is None or (name == self.target and self.target_is_whole):
            table = read_any(name, title, options, notes)
            self.target_is_whole |= MARKER in table
            self._find_label(table, options)
            return table
        parts = runs.partitions(options)
        self._find_label(runs.table.read(options, runs.runs[0]._replace(n_rows=1)), options)
        table, n_labelled = sample_table(parts, self._label, self.domain, self.seed, name)
        if len(table) < runs.n_rows:
            self.large[name] = LargeFile(parts, runs.n_rows, n_labelled)
            notes.add(
                f"{name} has {runs.n_rows:,} rows. The notes, shares and scores are of a sample of "
                f"{len(table):,}."
            )
        return table

    def _find_label(self, table: Table, options: ReadOptions) -> None:
        """The first source names it, as it may be given by its position."""
        if self._label is None and options.label and table.named and MARKER not in table:
            self._label = table.resolve(options.label, "--label")


def takes_partitions(estimator: Any) -> bool:
    if isinstance(estimator, WeightedSVC):
        return estimator.approximate
    is_near_linear = (
        isinstance(estimator, DMM) and estimator.match != "paper" and estimator.batch_size
    )
    return bool(is_near_linear) or isinstance(estimator, Adapted)


class FitRows(NamedTuple):
    """Some rows of a file, as ``fit`` takes them. A row without a label to learn has NaN."""

    X: Rows
    y: Array
    sample_domain: Array
    groups: Array | None


def lazy_blocks(
    model: TableModel,
    inputs: Inputs,
    samples: Sequence[FitRows],
    domains: RowDomains,
    large: dict[str, LargeFile],
    *,
    has_classes: bool,
    finish: Callable[[FitRows], dict[str, Any]],
) -> dict[str, Any]:
    """Return the arguments of ``fit`` as Dask arrays. ``finish`` makes them from a `FitRows`.

    ``samples`` has the rows that were read, for each file that the estimator is to see.
    """
    model = copy.copy(model)
    model.estimator_ = clone(model.estimator_)  # it is sent to the workers while the fit runs
    tasks: list[Any] = []
    lengths: list[int] = []
    for place, (table, sample) in enumerate(zip(inputs.tables, samples, strict=False)):
        if (file := large.get(table.origin)) is None:
            tasks, lengths = [*tasks, shared(finish(sample))], [*lengths, len(table)]
            continue
        encoder_domain = place + 1 if place + 1 < len(inputs.tables) else -1
        encoding = _Encoding(
            model,
            encoder_domain,
            sample.X[:0].copy(),
            _label_reader(table, model.label_ or "", sample.y, has_classes),
            _domain_reader(table, sample.sample_domain, domains),
            domains.group_column,
        )
        tasks += file.parts.map(encoding.block).map(finish).tasks()
        lengths += file.parts.lengths
    return {
        name: array_of([task[name] for task in tasks], lengths, like)
        for name, like in finish(samples[0]).items()
    }


class _Encoding(NamedTuple):
    model: TableModel
    domain: int  # as the encoder knows the file
    like: Rows
    labels_of: Callable[[Table], Array]
    domains_of: Callable[[Table], Array]
    group_column: str | None

    def block(self, table: Table) -> FitRows:
        model, notes = self.model, Notes()
        assert model.encoder_ is not None
        table = model.encoder_.with_notations(table.named_like(model.layout_, model.label_, notes))
        rows = model.as_input(table, model.encoder_.encode(table, notes, self.domain))
        groups = None if self.group_column is None else group_names(table, self.group_column)
        return FitRows(
            align_like(rows, self.like), self.labels_of(table), self.domains_of(table), groups
        )


def _label_reader(
    sample: Table, label: str, y: Array, has_classes: bool
) -> Callable[[Table], Array]:
    """The sample has every spelling of a label, and shows the class of each."""
    if np.isnan(y).all():
        return partial(_constant, np.nan)
    if not has_classes:
        return partial(read_numbers, name=label)
    return partial(_classes, label, dict(zip(categories_of(sample, label, True), y, strict=True)))


def _classes(label: str, known: dict[str, float], table: Table) -> Array:
    keys = pd.Series(categories_of(table, label, True))
    for row in np.flatnonzero(~keys.isin([*known, ""]))[:1]:
        raise ValueError(
            f"{table.place(row, label)}: the label {quoted(keys[row])} is not in the sample, as "
            "there are thousands of classes. Check --label."
        )
    return keys.map(known).to_numpy(np.float64)


def _domain_reader(sample: Table, ids: Array, domains: RowDomains) -> Callable[[Table], Array]:
    """A day that the sample lacks is of the period before, and such a name of the commonest."""
    values, counts = np.unique(ids, return_counts=True)
    column, usual = domains.domain_column, values[counts.argmax()]
    if column is None or len(values) == 1:
        return partial(_constant, usual)
    known = (
        pd.Series(ids)
        .groupby(_domain_keys(sample, column, domains.are_periods), dropna=False)
        .first()
    )
    return partial(_domains, column, domains.are_periods, known, usual)


def _domain_keys(table: Table, column: str, are_periods: bool) -> Array:
    if are_periods:
        return np.nan_to_num(np.floor(parse_numbers(table, column, dates=True)[0]), nan=-np.inf)
    return categories_of(table, column, False)


def _domains(column: str, are_periods: bool, known: pd.Series, usual: int, table: Table) -> Array:
    keys = _domain_keys(table, column, are_periods)
    if are_periods:
        return known.to_numpy()[np.maximum(known.index.searchsorted(keys, "right") - 1, 0)]
    return pd.Series(keys).map(known).fillna(usual).to_numpy(np.int64)


def _constant(value: float, table: Table) -> Array:
    return np.full(len(table), value)
