"""Columns of categories, and which spellings count as one."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables import cells
from shiftmatch.tables.features.kinds import Column
from shiftmatch.tables.options import Notes, listed, quoted
from shiftmatch.tables.table import Table

_MOST_CATEGORIES = 1000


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
        "To keep them apart, fit with --keep-spellings.",
        (listed(sorted(group)) for _, group in sorted(groups.items()) if len(group) > 1),
    )


def fit_categories(column: Column, tables: Sequence[Table], usual: slice) -> Column:
    """New files are expected to resemble ``tables[usual]``."""
    name, exact = column["name"], column["exact"]
    keys = [categories_of(table, name, exact) for table in tables]
    counts = Counter(np.concatenate(keys).tolist())
    levels = sorted(sorted(counts, key=lambda key: (-counts[key], key))[:_MOST_CATEGORIES])
    spelling, expected = commonest_spellings(tables, name, exact), set().union(*keys[usual])
    return {
        "levels": levels,
        "spellings": [spelling.get(level, "") for level in levels],
        "unusual": [level for level in levels if level not in expected],
    }


def encode_categories(column: Column, table: Table, notes: Notes) -> Rows:
    """Return one 0/1 feature for each category. A category not kept by ``fit`` sets none."""
    places = {level: index for index, level in enumerate(column["levels"])}
    texts, codes = table.spellings(column["name"])
    keys = [*map(cells.key_function(column.get("exact", False)), texts), ""]
    codes = np.array([places.get(key, -1) for key in keys])[codes]
    known = np.flatnonzero(codes >= 0)
    notes.tally(
        f"{table.origin}: in {{rows}}, column {quoted(column['name'])} has a new or very rare "
        "value, which counts as none of its categories.",
        table.lines[codes < 0],
    )
    return sparse.csr_matrix(
        (np.ones(len(known)), (known, codes[known])), (len(table), len(places))
    )
