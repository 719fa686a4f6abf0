"""Each row's domain and group, from its file and from the columns of --domain and --group."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
import pandas as pd

from shiftmatch.base import defaults
from shiftmatch.base.dataset import TARGET_ID
from shiftmatch.base.domains import numbered_groups
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.types import Array
from shiftmatch.tables.batch_names import batch_names
from shiftmatch.tables.columns.categorical import categories_of
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table

_FEWEST_GROUPS = 10  # an id of fewer values names places, not people


@dataclass(frozen=True, eq=False)
class NamedTargets:
    """Several targets, as a column names them. They have the ids −1, −2 and so on."""

    column: Annotated[str, "text"]
    keys: Annotated[list[str], "names[t]"]

    def ids(self, table: Table, notes: Notes) -> Array:
        """A row of no known target is taken for one of all targets together."""
        places = np.full(len(table), -1)
        if self.column in table:
            places = pd.Index(self.keys).get_indexer(categories_of(table, self.column, False))
        sentence = f"{quoted(self.column)} names no target of the fit in {{rows}}"
        notes.tally(
            f"{table.origin}: {sentence}, which were taken for a mix of all.",
            table.lines[places < 0],
        )
        return np.where(places < 0, TARGET_ID, -1 - places)

    def __check_stored__(self) -> None:
        if len(set(self.keys)) < len(self.keys):
            raise ValueError("A model's targets must have different names.")


class RowDomains(NamedTuple):
    """The arrays are over the rows of the sources and then the target."""

    ids: Array  # from 1 for the sources, and negative for the target
    names: list[str]  # of the sources, in the order of their ids
    are_files: bool = True
    are_periods: bool = False
    targets: NamedTargets | None = None
    groups: Array | None = None
    group_column: str | None = None
    domain_column: str | None = None


def row_domains(
    inputs: Inputs,
    notes: Notes,
    domain: str | None = None,
    every: str | None = None,
    group: str | None = None,
) -> RowDomains:
    """Without ``domain``, each file is one."""
    *sources, target = inputs.tables
    found = RowDomains(inputs.domain_ids(), [table.origin for table in sources])
    if group is not None:
        column = _resolved(inputs, group, "--group")
        groups = np.concatenate([group_names(table, column) for table in inputs.tables])
        found = found._replace(groups=groups, group_column=column)
    if domain is None:
        return found
    column = _resolved(inputs, domain, "--domain")
    ids, names, are_periods = _sources(sources, column, every, notes)
    targets, target_ids = None, np.full(len(target), -1)
    # Later periods cannot be known in advance, so a period's own map would serve no new row.
    keys, counts = np.unique(_keys(target, column), return_counts=True)
    if not are_periods and len(keys := keys[(keys != "") & (counts >= FEWEST_ROWS)]) > 1:
        targets = NamedTargets(column, keys.tolist())
        target_ids = targets.ids(target, notes)
    return found._replace(
        ids=np.r_[ids, target_ids],
        names=names,
        are_files=False,
        are_periods=are_periods,
        targets=targets,
        domain_column=column,
    )


def group_names(table: Table, column: str) -> Array:
    names = _keys(table, column)
    names[names == ""] = None
    return names


def groups_of(tables: list[Table], kinds: dict[str, str], named: str | None) -> Array | None:
    """Return each row's group number, by this column, or else by an id that many rows share."""
    ids = [name for role in ("group", "id") for name, kind in kinds.items() if kind == role]
    for column in [named] if named else ids:
        codes = numbered_groups(np.concatenate([group_names(table, column) for table in tables]))
        sizes = np.bincount(codes)
        are_many = len(sizes) >= _FEWEST_GROUPS
        if named or (are_many and np.mean(sizes[codes] > 1) >= defaults.current.repeated_share):
            return codes
    return None


def _resolved(inputs: Inputs, wanted: str, flag: str) -> str:
    having = (table for table in inputs.tables if wanted in table)
    column = next(having, inputs.tables[0]).resolve(wanted, flag)
    if column == inputs.label:
        raise ValueError(f"{quoted(column)} is the label, so it cannot be the column of {flag}.")
    return column


def _keys(table: Table, column: str) -> Array:
    return (
        categories_of(table, column, False) if column in table else np.full(len(table), "", object)
    )


def _sources(
    tables: list[Table], column: str, every: str | None, notes: Notes
) -> tuple[Array, list[str], bool]:
    """A file's rows that have no value are a source of their own, which comes first."""
    names = [np.full(len(table), table.origin, object) for table in tables]
    order, are_periods = [np.full(len(table), -np.inf) for table in tables], False
    if places := [place for place, table in enumerate(tables) if column in table]:
        found = batch_names([tables[place] for place in places], column, every, notes)
        are_periods = found.are_periods
        for place, own, ranks in zip(places, found.names, found.order, strict=True):
            names[place][own != ""], order[place][own != ""] = own[own != ""], ranks[own != ""]
            sentence = f"{{rows}} without a value in {quoted(column)} count as one more source."
            notes.tally(f"{tables[place].origin}: {sentence}", tables[place].lines[own == ""])
    every_name = np.concatenate(names)
    ranked = pd.Index(pd.unique(every_name[np.argsort(np.concatenate(order), kind="stable")]))
    return 1 + ranked.get_indexer(every_name), ranked.tolist(), are_periods
