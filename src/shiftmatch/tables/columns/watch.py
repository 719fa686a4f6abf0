"""How a file differs from those of the fit, counted over all its chunks."""

from collections import Counter, defaultdict

import numpy as np

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.columns import categorical, wild
from shiftmatch.tables.columns.categorical import CategoricalColumn
from shiftmatch.tables.columns.column import Column
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.options import Notes, listed, option, quoted, rounded
from shiftmatch.tables.table import Table

FEWEST_ROWS = 5  # fewer may all be unusual by chance
_NEARLY_ALL = 0.9
FAR = 0.5  # past the fitted range, in its lengths
_MORE_GAPS, _CHANCE = 0.1, 4  # a rise in their share, and the same in standard errors
_MOST_NAMED, _MOST_SPELLINGS = 10, 10_000


def may_be_apart(n_rows: int, gaps: Array, strange: Array, gap_shares: Array) -> Array:
    """Mark at least the columns that `Watch.report` names, from their counts of rows.

    A row is ``strange`` if it lies on one side of the usual range, or is of no usual category.
    """
    has_more_gaps = (gaps >= FEWEST_ROWS) & (gaps / n_rows - gap_shares > _MORE_GAPS)
    return has_more_gaps | (strange > _NEARLY_ALL * (n_rows - gaps))


class Watch:
    """A column is watched only if it knows its share of gaps in the fit."""

    def __init__(self, columns: list[Column], *, draws_in: bool) -> None:
        self._columns = [column for column in columns if column.gap_share is not None]
        self._draws_in = draws_in
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._spellings: defaultdict[str, set[str]] = defaultdict(set)
        self._far: list[str] = []

    def see(self, table: Table, notes: Notes) -> None:
        for column in self._columns:
            name = column.name
            self._counts[name].update(rows=len(table), gaps=table[name].null_count)
            if isinstance(column, NumericColumn):
                self._see_numbers(column, table, notes)
            elif isinstance(column, CategoricalColumn):
                self._see_categories(column, table)

    def report(self, origin: str, notes: Notes) -> None:
        apart = []
        for column in self._columns:
            name, counts = column.name, self._counts[column.name]
            filled, share = counts["rows"] - counts["gaps"], counts["gaps"] / counts["rows"]
            if filled >= FEWEST_ROWS and (
                max(counts["low"], counts["high"]) > _NEARLY_ALL * filled or counts["new"] == filled
            ):
                apart.append(name)
            usual = column.gap_share or 0.0
            chance = _CHANCE * np.sqrt(usual * (1 - usual) / counts["rows"])
            if counts["gaps"] >= FEWEST_ROWS and share - usual > max(_MORE_GAPS, chance):
                rise = f"{quoted(name)}, {usual:.0%} to {share:.0%}"
                notes.collect(f"{origin}: the share of gaps has risen in {{texts}}.", [rise])
            if isinstance(column, CategoricalColumn) and self._spellings[name]:
                categorical.note_merged(name, self._spellings[name] | {*column.spellings}, notes)
        if apart:
            notes.add(
                f"The values of {listed(apart)} in {origin} have little in common with those that "
                "the model learns from. Check their units and spelling."
            )
        if others := self._far[_MOST_NAMED:]:
            notes.add(f"{origin}: {listed(others)} also have values far outside the rest.")

    def _see_numbers(self, column: NumericColumn, table: Table, notes: Notes) -> None:
        name, values, ends = column.name, column.numbers(table), column.tame
        low, high = column.usual
        n_low, n_high, n_gaps = (
            int(m.sum()) for m in (values < low, values > high, np.isnan(values))
        )
        # Among numbers, a dash is a gap too.
        self._counts[name].update(low=n_low, high=n_high, gaps=n_gaps - table[name].null_count)
        if not (far := wild.is_beyond(values, ends, FAR)).any():
            return
        self._far += [name] * (name not in self._far)
        if name not in self._far[:_MOST_NAMED]:
            return
        is_wild = wild.is_beyond(values, ends)
        effect = "set no scale, and are drawn in" if self._draws_in else "are used as they are"
        for rows, what in (
            (far & ~is_wild, ""),
            (is_wild, f" They {effect}. If they mean no value, pass {option('missing')}."),
        ):
            sentence = (
                f"{table.origin}: in {{rows}}, column {quoted(name)} has values far outside the "
                f"fitted range of {rounded(ends[0])} to {rounded(ends[1])}: {{texts}}.{what}"
            )
            notes.tally(sentence, table.lines[rows])
            notes.collect(sentence, (f"{value:.10g}" for value in values[rows][:100]), quotes=True)

    def _see_categories(self, column: CategoricalColumn, table: Table) -> None:
        name, key = column.name, cells.key_function(column.exact)
        counts = categorical.count_spellings([table], name)
        usual = set(column.levels) - set(column.unusual)
        self._counts[name]["new"] += sum(n for text, n in counts.items() if key(text) not in usual)
        if not column.exact and len(self._spellings[name]) < _MOST_SPELLINGS:
            self._spellings[name].update(counts)
