"""The file of rows to label: ``plan`` writes it, and ``fit`` and ``assess`` take it back."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.io.reading import read_table
from shiftmatch.tables.numbers import parse_numbers
from shiftmatch.tables.options import Notes, ReadOptions, quoted
from shiftmatch.tables.table import Table

MARKER = "shiftmatch_row"  # the row's number in the target's file
_AGREEING_ROWS = 0.9


def asked_columns(target: Table, places: Array, label: str) -> dict[str, Array]:
    """Return some rows as the file spells them, between their numbers and an empty label."""
    if MARKER in target:
        raise ValueError(
            f"{target.origin} is itself a file of rows to label. Give the whole target."
        )
    rows = target.take(places)
    columns = {name: np.array(rows.texts(name), dtype=object) for name in _plain(rows, label)}
    return {MARKER: rows.lines} | columns | {label: np.full(len(rows), "", dtype=object)}


def read_answers(files: Sequence[str], read: ReadOptions, notes: Notes) -> list[Table]:
    """The options that describe the user's other files do not hold for these."""
    options = ReadOptions(
        missing=read.missing,
        not_missing=read.not_missing,
        expected=(MARKER,),
        header=True,
    )
    return [read_table(file, options, notes) for file in files]


def with_answers(target: Table, answers: Table, label: str, notes: Notes) -> Table:
    """Return the target with the labels that were filled in."""
    answers.require([MARKER], ", so it is not from shiftmatch plan --output")
    answers.require([label], "")
    given = np.array(answers.texts(label), dtype=object)
    if not any(given):
        raise ValueError(f"{answers.origin}: no row has a label in column {quoted(label)} yet.")
    sentence = f"{answers.origin}: no label was filled in for {{rows}}."
    notes.tally(sentence, answers.lines[given == ""])
    answers, given = answers.take(np.flatnonzero(given != "")), given[given != ""]
    places = _places(target, answers)
    _check_same_rows(target.take(places), answers, label)
    labels = np.array(target.texts(label) if label in target else [""] * len(target), dtype=object)
    for row, (place, text) in enumerate(zip(places, given, strict=True)):
        if answers.decimal and target.decimal and cells.readings(text):
            text = text.replace(answers.decimal, target.decimal)
        if labels[place] and cells.value_key(labels[place]) != cells.value_key(text):
            raise ValueError(
                f"{answers.place(row, label)}: it says {quoted(text)}, but that row of "
                f"{target.origin} already has the label {quoted(labels[place])}."
            )
        labels[place] = text
    column = pa.array(labels, pa.large_string(), mask=labels == "")
    if label not in target:
        return replace(target, names=[*target.names, label], columns=[*target.columns, column])
    own = target.own_name(label)
    columns = [column if name == own else target[name] for name in target.names]
    return replace(target, columns=columns)


def _plain(table: Table, label: str) -> list[str]:
    """Return the columns but the label. Vectors do not fit in a cell."""
    table = table.without([table.own_name(label)] if label in table else [])
    return [
        name
        for name in table.names
        if not pa.types.is_nested(table[name].type) and not table.is_unreadable(name)
    ]


def _places(target: Table, answers: Table) -> Array:
    lines = parse_numbers(answers, MARKER)[0]
    places = np.searchsorted(target.lines, lines).clip(max=len(target) - 1)
    for row in np.flatnonzero(target.lines[places] != lines)[:1]:
        raise ValueError(
            f"{answers.place(row, MARKER)}: {target.origin} has no row "
            f"{quoted(answers.texts(MARKER)[row])}. Give the target that plan was given."
        )
    return places


def _check_same_rows(rows: Table, answers: Table, label: str) -> None:
    """A spreadsheet rewrites dates and long numbers, so only half of the columns need agree."""
    differing, compared = [], 0
    for name in _plain(rows, label):
        if name in answers:
            ours, theirs = (
                np.array([cells.value_key(text.lstrip("'")) for text in table.texts(name)])
                for table in (rows, answers)
            )
            agree = (ours == theirs) | _are_close(rows, answers, name)
            compared += len(set(ours)) > 1 or not agree.all()
            differing += [name] * bool(agree.mean() < _AGREEING_ROWS)
    if len(differing) > compared / 2:
        raise ValueError(
            f"The rows of {answers.origin} are not those of {rows.origin} under the same numbers: "
            f"see column {quoted(differing[0])}. Give the target that plan was given, in its order."
        )


def _are_close(rows: Table, answers: Table, name: str) -> Array:
    ours, theirs = (
        np.array(
            [cells.readings(text.replace(",", ".")).get(".", np.nan) for text in t.texts(name)]
        )
        for t in (rows, answers)
    )
    return np.isclose(ours, theirs, rtol=1e-6, atol=0)
