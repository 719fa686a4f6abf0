"""The rows of a table in each of the batches that ``--by`` makes."""

from typing import Any, NamedTuple, Self

from shiftmatch.base.types import Array
from shiftmatch.tables.batch_names import batch_codes, batch_names
from shiftmatch.tables.calendar_columns import restating_in_table
from shiftmatch.tables.options import Notes, quoted
from shiftmatch.tables.table import Table


class BatchRows(NamedTuple):
    by: str
    codes: Array  # of each row, or −1 for a gap
    names: list[Any]
    restating: list[str]  # ``by``, and then the columns that say no more than it does

    @classmethod
    def of(cls, table: Table, by: str, every: str | None, notes: Notes) -> Self:
        batches = batch_names([table], by, every, notes)
        codes, names = batch_codes(batches, by)
        sentence = f"{table.origin}: left out {{rows}} without a value in {quoted(by)}."
        notes.tally(sentence, table.lines[codes < 0])
        return cls(by, codes, names, [by, *restating_in_table(table, by, batches)])
