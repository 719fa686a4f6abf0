"""What every fitted column has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np

from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.options import FeatureOptions, Notes, option
from shiftmatch.tables.table import Table

# The kinds that are not learnt from, each with the reason and the options that overrule it.
LEFT_OUT = {
    "id": "ids are not learnt from ({numeric}, {categorical} or {text} overrules this)",
    "date": "dates tell the domains apart, not the classes ({numeric} overrules this)",
    "marker": "one value in the sources and another in the target ({categorical} overrules this)",
    "constant": "one value throughout",
    "empty": "empty in a whole domain",
    "wordless": "text in which no word recurs",
    "rare": "no value is in five rows, so a model would store names",
    "nested": "neither numbers, text nor vectors of one length",
    "domain": "it tells the domains apart",
    "group": "it names the groups",
    "ignored": "named by {ignore}",
}


class FitTables(NamedTuple):
    """The tables that a column is fitted on: the sources, and then the target if there is one."""

    tables: Sequence[Table]
    has_target: bool
    options: FeatureOptions

    @property
    def sources(self) -> Sequence[Table]:
        return self.tables[: len(self.tables) - self.has_target]

    def gap_share(self, name: str) -> float:
        return max(table[name].null_count / len(table) for table in self.sources)


@dataclass(frozen=True, eq=False, kw_only=True)
class Column:
    """A kind that is learnt from also has the class method ``fit(name, tables: FitTables)``."""

    name: Annotated[str, "text"]
    marks_gaps: Annotated[bool, "flag"] = False  # whether its gaps have a feature of their own
    gap_share: Annotated[float | None, "floats[]?"] = None  # the most in any source, if known
    weight: Annotated[float, "positive"] = 1.0  # which multiplies its features

    @property
    def kind(self) -> str:
        raise NotImplementedError

    @property
    def width(self) -> int:
        """The number of features that `transform` gives."""
        return 0

    def feature_names(self) -> list[str]:
        return [f"{self.name}_{place}" for place in range(self.width)]

    def transform(self, table: Table, notes: Notes) -> Rows:
        raise NotImplementedError

    def gaps(self, table: Table) -> Array:
        return np.asarray(table[self.name].is_null())

    def __check_stored__(self) -> None:
        require(0 <= (self.gap_share or 0) <= 1, "A column's share of gaps must be a share.")


@dataclass(frozen=True, eq=False, kw_only=True)
class LeftOutColumn(Column):
    """At most its gaps are learnt from."""

    reason: Annotated[str, "text"]

    @property
    def kind(self) -> str:
        return self.reason

    def __check_stored__(self) -> None:
        require(self.reason in LEFT_OUT, "A column is of no known kind.")


def reason_for(kind: str) -> str:
    names = "numeric", "categorical", "text", "ignore"
    return LEFT_OUT[kind].format(**{name: option(name) for name in names})


def check_levels(levels: list[str]) -> None:
    is_sound = 0 < len(set(levels)) == len(levels)
    require(is_sound, "A column's categories or terms are missing or repeated.")
