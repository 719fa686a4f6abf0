"""A table as read from a file, which can still say where each of its values came from."""

import difflib
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.base.types import Array, Rows
from shiftmatch.tables import cells
from shiftmatch.tables.options import Notation, Notes, ReadOptions, listed, option, quoted

CHUNK_CELLS = 1 << 19  # readers yield tables of about this size, which bounds their memory


@dataclass(frozen=True)
class Table:
    """Some or all rows of a file. Columns are Arrow arrays of text, numbers or vectors.

    Gaps are null.
    """

    origin: str
    names: list[str]
    columns: list[Any]
    lines: Array  # each row's number in the file, as an editor or a spreadsheet counts
    named: bool = True  # if not, the names are the positions 1, 2, ...
    decimal: str | None = "."  # how to read 1.234 and 1,234; None if the file does not show
    label: str | None = None  # the column that the format itself marks as the label
    block: Rows | None = None  # the features of a sparse file, which are not split into columns
    open_ended: bool = False  # svmlight does not state its width
    index: frozenset[str] = frozenset()  # the columns in which pandas stored its row labels
    unreadable: dict[str, str] = field(default_factory=dict)  # the types of columns left all null
    coded: frozenset[str] = frozenset()  # the columns that a data frame calls unordered categories
    notations: dict[str, Notation] = field(default_factory=dict)  # under the fit's names
    twins: frozenset[str] = frozenset()  # the keys of names that the fit has in several spellings

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {self._key(name): position for position, name in enumerate(self.names)}

    @cached_property
    def _twins(self) -> frozenset[str]:
        return self.twins | _twins_among(self.names)

    def _key(self, name: str) -> str:
        """Case and spacing matter only where they tell two columns apart, as in t and T."""
        key = cells.name_key(name)
        return name if key in self._twins else key

    @cached_property
    def parsed(self) -> dict[Any, Any]:
        """Room for what is costly to read twice from a column."""
        return {}

    def __contains__(self, name: str) -> bool:
        return self._key(name) in self._positions

    def __getitem__(self, name: str) -> Any:
        return self.columns[self._positions[self._key(name)]]

    def own_name(self, name: str) -> str:
        """Return a column's name as this table spells it."""
        return self.names[self._positions[self._key(name)]]

    def holds_text(self, name: str) -> bool:
        return name in self and pa.types.is_large_string(self[name].type)

    def is_unreadable(self, name: str) -> bool:
        return bool(self.unreadable) and self.own_name(name) in self.unreadable

    def resolve(self, wanted: str, named_by: str) -> str:
        """Return the name of the column that a user means by a name, a position or "last"."""
        if wanted in self:
            return self.own_name(wanted)
        key = cells.name_key(wanted)
        places = {"first": 0, "last": -1} | {str(i + 1): i for i in range(len(self.names))}
        if self.names and key in places:
            return self.names[places[key]]
        if not self.named:
            raise ValueError(
                f"{self.origin} has no header, so no column {quoted(wanted)}. Give {named_by} a "
                f"position from 1 to {len(self.names)}, or name the columns with --columns."
            )
        raise ValueError(
            f"{self.origin} has no column {quoted(wanted)} ({named_by}). {self._hint(key)}"
        )

    def require(self, names: Sequence[str], why: str, *, ignorable: bool = False) -> None:
        for name in names:
            advice = f" To do without it, pass {option('ignore', name)}." if ignorable else ""
            if name in self and self.is_unreadable(name):
                raise ValueError(
                    f"{self.origin}: column {quoted(name)} holds "
                    f"{self.unreadable[self.own_name(name)]}, not numbers, text or vectors.{advice}"
                )
            if name in self:
                continue
            if self.block is not None:
                raise ValueError(f"{self.origin} is a sparse matrix, but the other data is not.")
            raise ValueError(
                f"{self.origin} has no column {quoted(name)}{why}. {self._hint(name)}{advice}"
            )

    def _hint(self, name: str) -> str:
        """Say which column a name that is not here may have meant."""
        close = difflib.get_close_matches(cells.name_key(name), self._positions, n=1, cutoff=0.7)
        if close:
            return f"The nearest is {quoted(self.names[self._positions[close[0]]])}."
        return f"Its columns are {listed(self.names)}."

    def place(self, row: int, name: str) -> str:
        return f"{self.origin}, row {self.lines[row]}, column {quoted(name)}"

    def spellings(self, name: str) -> tuple[list[str], Array]:
        """Return a column's distinct texts, and each row's index into them, or -1 for a gap."""
        column = self._as_text(name)
        if name in self.notations and (digits := self.notations[name].digits):
            column = pc.if_else(
                pc.ascii_is_decimal(column), pc.ascii_lpad(column, digits, "0"), column
            )
        coded = pc.dictionary_encode(column)
        return coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy()

    def texts(self, name: str) -> list[str]:
        return self._as_text(name).fill_null("").to_numpy(zero_copy_only=False).tolist()

    def _as_text(self, name: str) -> Any:
        self.require([name], "")
        if pa.types.is_nested(self[name].type):
            raise ValueError(
                f"{self.origin}: column {quoted(name)} holds lists, not single values."
            )
        return pc.cast(self[name], pa.large_string())

    def take(self, rows: Array) -> "Table":
        """Return some rows of a table without a sparse matrix."""
        return replace(self, columns=[c.take(rows) for c in self.columns], lines=self.lines[rows])

    def without(self, names: Collection[str]) -> "Table":
        kept = [place for place, name in enumerate(self.names) if name not in names]
        columns = [self.columns[place] for place in kept]
        return replace(self, names=[self.names[place] for place in kept], columns=columns)

    def without_empty_end(self) -> "Table":
        """Drop the nameless, empty last column that a delimiter at the end of each line makes."""
        if self.named or len(self.names) < 2 or self.columns[-1].null_count < len(self):
            return self
        return replace(self, names=self.names[:-1], columns=self.columns[:-1])

    def named_like(self, layout: Sequence[str], label: str | None, notes: Notes) -> "Table":
        """Give a table without a header the names of another, with or without its label."""
        own_label = [label or self.label] if self.label else []
        features = [name for name in layout if name != label]
        if self.named or self.block is not None:
            kept = [own_label[0] if name == self.label else name for name in self.names]
            label, twins = label if own_label else None, _twins_among(layout)
            return replace(self, names=kept, label=label, twins=twins)
        n_unnamed = len(self.names) - len(own_label)
        if n_unnamed > len(layout) and (trimmed := self.without_empty_end()) is not self:
            return trimmed.named_like(layout, label, notes)
        if n_unnamed not in (len(features), len(features) if own_label else len(layout)):
            raise ValueError(
                f"{self.origin} has {n_unnamed:,} columns and no header, but {len(features):,} are "
                "expected besides the label. Add a header, or name the columns with --columns."
            )
        if not all(name.isdigit() for name in features):
            notes.add(f"{self.origin}: columns are matched by position, as {listed(layout)}.")
        names = features + own_label if n_unnamed == len(features) else list(layout)
        label, twins = label if own_label else None, _twins_among(layout)
        return replace(self, names=names, label=label, twins=twins)


def _twins_among(names: Sequence[str]) -> frozenset[str]:
    counts = Counter(map(cells.name_key, set(names)))
    return frozenset(key for key, count in counts.items() if count > 1)


def positions(count: int) -> list[str]:
    return [str(position + 1) for position in range(count)]


def final_names(found: list[str], origin: str, options: ReadOptions) -> list[str]:
    """Put the user's names, if any, in place of a file's own, and refuse two that are equal."""
    names = list(options.names or found)
    if len(names) > len(found) and options.label:  # a target file may lack the label
        key = str if options.label in names else cells.name_key
        names = [name for name in names if key(name) != key(options.label)]
    if len(names) != len(found):
        raise ValueError(
            f"--columns gives {len(options.names)} names, but {origin} has {len(found)} columns."
        )
    seen: dict[str, int] = {}
    for position, name in enumerate(names, 1):
        first = seen.setdefault(name, position)
        if first != position and options.is_used(name):
            raise ValueError(
                f"{origin}: columns {first} and {position} are both called {quoted(name)}. "
                "Rename one, or name all columns with --columns."
            )
    return names
