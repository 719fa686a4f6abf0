"""How each column's values are written. The fit decides, so that a row reads alike in any batch.

A cell that has one meaning needs none of this. One with two, such as 7.804 or 01/02/2024, is read
as in the fit. It is refused if the fit did not show how, or if the rows around it contradict the
fit; it never gets the other meaning in silence.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.tables import cells
from shiftmatch.tables.dates import proven_order
from shiftmatch.tables.options import Notation, quoted
from shiftmatch.tables.table import Table

_T = TypeVar("_T")
_OTHER_MARK = {".": ",", ",": "."}
_TWO_MEANINGS = r"^[^\d.,]*[1-9]\d{{0,2}}[{marks}]\d{{3}}[^\d.,]*$"
_WITH_UNIT = re.compile(r"[-+]?\d[\d.,]*( ?[^\W\d_][^\d]{0,9}| ?°[CF]?)")
_HEAD, _PROOFS = 200, 20
_FEWEST_MEASURES = 20  # different ones; fewer serve as well as categories


def with_own_notations(
    tables: Sequence[Table], names: Sequence[str], stated: str | None
) -> list[Table]:
    """Return the tables of a fit, with each column's notation. ``stated`` is the user's mark."""
    names = [name for name in names if any(table.holds_text(name) for table in tables)]
    units = {name: _unit([t[name] for t in tables if t.holds_text(name)]) for name in names}
    proofs = {name: [_proven_marks(t, name, units[name]) for t in tables] for name in names}
    # A table that shows no mark follows the others, unless some column shows that they differ.
    agree = all(len({*map(_only, each)} - {None}) < 2 for each in proofs.values())
    found: list[dict[str, Notation]] = [{} for _ in tables]
    for name in names:
        decimals = _decimals(tables, name, proofs[name], stated, agree)
        orders = [_order(table, name) for table in tables]
        digits = _only(_code_width(table[name]) for table in tables if table.holds_text(name))
        for own, (mark, grouped), order in zip(found, decimals, orders, strict=True):
            day_first = _only(orders) if order is None else order
            own[name] = Notation(mark, grouped, day_first, units[name], digits or 0)
    return [replace(table, notations=own) for table, own in zip(tables, found, strict=True)]


def with_fitted_notations(
    table: Table, fitted: dict[str, Notation], numeric: Sequence[str], stated: str | None
) -> Table:
    """Return new rows with the fit's notations. ``stated`` is a mark given for these rows."""
    notations = dict(fitted)
    own = {name: fitted[name] for name in numeric if name in fitted and table.holds_text(name)}
    for name, mark in _marks_of_new_rows(table, own, stated).items():
        notations[name] = replace(fitted[name], decimal=mark)
    for name, notation in own.items():
        if (order := _order(table, name)) not in (None, notation.day_first):
            day_first = order if notation.day_first is None else None
            notations[name] = replace(notations[name], day_first=day_first)
    return replace(table, notations=notations)


def notation_of(table: Table, name: str) -> Notation:
    """A column outside any fit, such as a label, is judged alone."""
    if name in table.notations:
        return table.notations[name]
    mark = _only(_proven_marks(table, name)) or table.decimal
    return Notation(mark, day_first=_order(table, name))


def without_unit(column: Any, unit: str) -> Any:
    return pc.replace_substring_regex(column, rf" ?\Q{unit}\E$", "") if unit else column


def _decimals(
    tables: Sequence[Table], name: str, proofs: list[set[str]], stated: str | None, agree: bool
) -> list[tuple[str | None, bool]]:
    """Return each table's decimal mark, and whether the other mark is known to group thousands."""
    shared = _only(map(_only, proofs)) if agree else None
    marks = [
        stated if len(own) > 1 else _only(own) or stated or shared or table.decimal
        for own, table in zip(proofs, tables, strict=True)
    ]
    has_other = [
        _has_other_mark(table, name, mark) for table, mark in zip(tables, marks, strict=True)
    ]
    grouping = {stated} | {
        mark
        for mark, own, table, other in zip(marks, proofs, tables, has_other, strict=True)
        if other and (own or mark == table.decimal)
    }
    return [
        (mark, mark is not None) if mark in grouping else (table.decimal if other else mark, False)
        for mark, table, other in zip(marks, tables, has_other, strict=True)
    ]


def _marks_of_new_rows(
    table: Table, fitted: dict[str, Notation], stated: str | None
) -> dict[str, str | None]:
    """Return the marks that these rows' own evidence decides, as the fit's do not."""
    # Only the other mark can contradict the fit, or have a meaning that the fit has not seen.
    doubtful = {
        n for n, old in fitted.items() if not old.decimal or _has_other_mark(table, n, old.decimal)
    }
    if not doubtful and not stated:
        return {}
    proofs = {name: _only(_proven_marks(table, name, old.unit)) for name, old in fitted.items()}
    against = [n for n, old in fitted.items() if proofs[n] and old.decimal not in (None, proofs[n])]
    marks = {}
    for name, old in fitted.items():
        if stated or against or (name in doubtful and not old.grouped):
            marks[name] = proofs[name] or stated or _only(proofs.values())
        if against and not stated and old.decimal not in (None, marks[name]):
            _refuse_two_meanings(table, name, ".," if old.grouped else f"{old.decimal}", against[0])
    return marks


def _proven_marks(table: Table, name: str, unit: str = "") -> set[str]:
    """Return the decimal marks of a column's first cells that have only one meaning."""
    if not table.holds_text(name):
        return set()
    for column in (table[name][:_HEAD], table[name])[: 1 + (len(table) > _HEAD)]:
        marked = column.filter(pc.or_(*(pc.match_substring(column, mark) for mark in ".,")))
        if not len(marked):
            continue
        marked = without_unit(marked, unit)
        if len(telling := marked.filter(pc.invert(_has_two_meanings(marked, ".,")))):
            found = map(cells.readings, telling[:_PROOFS].to_pylist())
            return {mark for marks in found if len(marks) == 1 for mark in marks}
    return set()


def _has_two_meanings(column: Any, marks: str) -> Any:
    return pc.match_substring_regex(column, _TWO_MEANINGS.format(marks=marks))


def _refuse_two_meanings(table: Table, name: str, marks: str, witness: str) -> None:
    if (row := pc.index(_has_two_meanings(table[name], marks), True).as_py()) >= 0:
        raise ValueError(
            f"{table.place(row, name)}: {quoted(table[name][row].as_py())} has two meanings, and "
            f"column {quoted(witness)} has another decimal mark than in the fit. Write the numbers "
            "as in the fit, or give the command '--decimal'."
        )


def _has_other_mark(table: Table, name: str, mark: str | None) -> bool:
    if mark is None or not table.holds_text(name):
        return False
    return bool(pc.any(pc.match_substring(table[name], _OTHER_MARK[mark])).as_py())


def _only(values: Iterable[_T | None]) -> _T | None:
    """Return the one value that there is apart from None, or else None."""
    distinct = set(values) - {None}
    return distinct.pop() if len(distinct) == 1 else None


def _first(column: Any) -> str:
    known = column.drop_null() if column.null_count else column
    return known[0].as_py() if len(known) else ""


def _order(table: Table, name: str) -> bool | None:
    if not table.holds_text(name) or not cells.is_date(_first(table[name])):
        return None
    days = pc.replace_substring_regex(table[name], r",? \d\d?:.*", "")
    return proven_order(days.unique().drop_null().to_pylist())


def _unit(columns: list[Any]) -> str:
    """Return what follows every number of a column of measures, such as "kg"."""
    if not (match := _WITH_UNIT.fullmatch(_first(columns[0]))):
        return ""
    unit, distinct = match[1].strip(), pa.concat_arrays(columns).unique().drop_null()
    are_measures = pc.match_substring_regex(distinct, rf"^[-+]?\d[\d.,]*( ?\Q{unit}\E)?$")
    return unit if len(distinct) > _FEWEST_MEASURES and pc.all(are_measures).as_py() else ""


def _code_width(column: Any) -> int | None:
    """Return the length of codes that leading zeros make equally long."""
    if not _first(column).isdigit() or not pc.any(has_leading_zero(column)).as_py():
        return None
    return _only(pc.utf8_length(column.filter(pc.ascii_is_decimal(column))).unique().to_pylist())


def has_leading_zero(column: Any) -> Any:
    return pc.and_(
        pc.and_(pc.starts_with(column, "0"), pc.ascii_is_decimal(column)), pc.not_equal(column, "0")
    )
