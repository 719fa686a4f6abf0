"""Columns of categories, and which spellings count as one."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables import cells
from shiftmatch.tables.columns.column import Column, FitTables, LeftOutColumn, check_levels
from shiftmatch.tables.options import Notation, Notes, listed, option, quoted
from shiftmatch.tables.table import Table

_MOST_CATEGORIES = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class CategoricalColumn(Column):
    """One 0/1 feature for each category. A category that the fit has not kept sets none."""

    kind = "categorical"

    levels: Annotated[list[str], "names[t]"]  # in their compared form
    spellings: Annotated[list[str], "names[t]"]  # as the user mostly writes them
    unusual: Annotated[list[str], "names[u]"]  # the levels that no source has
    exact: Annotated[bool, "flag"]  # whether case and spacing tell categories apart
    notation: Annotated[Notation | None, "Notation?"] = None

    @classmethod
    def fit(cls, name: str, given: FitTables) -> Column:
        """Without a category that is common enough, the column is left out."""
        tables, exact = given.tables, given.options.keep_spellings
        keys = [categories_of(table, name, exact) for table in tables]
        counts = Counter(np.concatenate(keys).tolist())
        common = (key for key, count in counts.items() if count >= given.options.min_rows)
        levels = sorted(sorted(common, key=lambda key: (-counts[key], key))[:_MOST_CATEGORIES])
        if not levels:
            return LeftOutColumn(name=name, reason="rare")
        spelling = commonest_spellings(tables, name, exact)
        expected = set().union(*keys[: len(given.sources)])
        return cls(
            name=name,
            gap_share=given.gap_share(name),
            levels=levels,
            spellings=[spelling.get(level, "") for level in levels],
            unusual=[level for level in levels if level not in expected],
            exact=exact,
            notation=tables[-1].notations.get(name, Notation()),
        )

    @property
    def width(self) -> int:
        return len(self.levels)

    def feature_names(self) -> list[str]:
        return [f"{self.name}_{spelling or 'missing'}" for spelling in self.spellings]

    def transform(self, table: Table, notes: Notes) -> Rows:
        codes = self.codes(table, notes)
        known = np.flatnonzero(codes >= 0)
        entries = np.ones(len(known)), (known, codes[known])
        return sparse.csr_matrix(entries, (len(table), self.width))

    def codes(self, table: Table, notes: Notes) -> Array:
        """Return each row's place among the levels, or −1."""
        places = {level: index for index, level in enumerate(self.levels)}
        texts, codes = table.spellings(self.name)
        keys = [*map(cells.key_function(self.exact), texts), ""]
        codes = np.array([places.get(key, -1) for key in keys])[codes]
        notes.tally(
            f"{table.origin}: in {{rows}}, column {quoted(self.name)} has a new or very rare "
            "value, which counts as none of its categories.",
            table.lines[codes < 0],
        )
        return codes

    def __check_stored__(self) -> None:
        super().__check_stored__()
        check_levels(self.levels)


def categories_of(table: Table, name: str, exact: bool) -> Array:
    """Return each row's category in its compared form. A gap is the category ""."""
    texts, codes = table.spellings(name)
    return np.array([*map(cells.key_function(exact), texts), ""], dtype=object)[codes]


def count_spellings(tables: Iterable[Table], name: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for texts, codes in (table.spellings(name) for table in tables if name in table):
        counts.update(dict(zip(texts, np.bincount(codes + 1)[1:].tolist(), strict=True)))
    return counts


def commonest_spellings(tables: Iterable[Table], name: str, exact: bool) -> dict[str, str]:
    """Map each category's compared form to the way in which the user mostly writes it."""
    key, ranked = cells.key_function(exact), count_spellings(tables, name).most_common()
    return {key(text): " ".join(text.split()) for text, _ in reversed(ranked)}


def note_merged(name: str, texts: Iterable[str], notes: Notes) -> None:
    """List the spellings that count as one value."""
    groups = defaultdict(set)
    for text in texts:
        groups[cells.value_key(text)].add(cells.exact_key(text))
    notes.collect(
        f"In column {quoted(name)}, these spellings count as one: {{texts}}. "
        f"To keep them apart, fit with {option('keep_spellings', True)}.",
        (listed(sorted(group)) for _, group in sorted(groups.items()) if len(group) > 1),
        quotes=True,
    )
