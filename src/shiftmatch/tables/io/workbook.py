"""Workbooks: choose the sheet, and turn its cells into the text that a CSV would hold."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import (
    CalamineError,
    MergedCellsNotSupported,
    SheetTypeEnum,
    SheetVisibleEnum,
    load_workbook,
)

from shiftmatch.tables import cells
from shiftmatch.tables.io.formulas import NO_RESULT, with_formulas_marked
from shiftmatch.tables.io.grid import grid_tables
from shiftmatch.tables.io.header import expected_keys
from shiftmatch.tables.io.merged_cells import merged_in_ods
from shiftmatch.tables.io.rows import LISTS, Grid
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import Table

_BATCH_ROWS = 5000


def read_workbook(
    path: Path, part: str, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    try:
        with load_workbook(with_formulas_marked(path)) as book:
            title = _choose_sheet(book, part, origin, options, notes)
            sheet, merged = _load_sheet(book, path, title)
    except CalamineError as error:
        is_vast = "limit" in str(error)
        cause = "has a cell far from the others" if is_vast else "is damaged or password-protected"
        raise ValueError(f"{origin} {cause} ({error}).") from None
    rows = islice(_rows(sheet, merged), options.skip_rows, None)
    batches = iter(lambda: dict(islice(rows, _BATCH_ROWS)), {})
    grids = (Grid.of([*batch], pa.array([*batch.values()], LISTS)) for batch in batches)
    for table in grid_tables(grids, origin, replace(options, pad_rows=True), notes, ragged=True):
        for place, name in enumerate(table.names, sheet.start[1] + 1):
            if options.is_used(name) and (row := table[name].index(repr(NO_RESULT)).as_py()) >= 0:
                from openpyxl.utils import get_column_letter  # slow to import

                raise ValueError(
                    f"{origin}, cell {get_column_letter(place)}{table.lines[row]} has a formula "
                    "without its result. Recalculate the workbook in a spreadsheet program."
                )
        yield table


def _load_sheet(book: Any, path: Path, title: str) -> tuple[Any, list[Any]]:
    """Return a sheet and its merged ranges."""
    try:
        sheet = book.get_sheet_by_name(title, load_merged_cells=True)
    except MergedCellsNotSupported:
        sheet = book.get_sheet_by_name(title, load_merged_cells=False)
        return sheet, merged_in_ods(path, title) if sheet.start else []
    return sheet, sheet.merged_cell_ranges if sheet.start else []


def _choose_sheet(book: Any, name: str, origin: str, options: ReadOptions, notes: Notes) -> str:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    titles = [sheet.name for sheet in sheets]
    if name:
        if chosen := [title for title in titles if cells.fold(title) == cells.fold(name)]:
            return chosen[0]
        raise ValueError(f"{origin}: there is no such sheet. The sheets are {listed(titles)}.")
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    keys, scores = expected_keys(options), {}
    for title in shown if len(shown) > 1 else ():
        first_rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(nrows=50)
        if top := [list(map(_text, row)) for row in first_rows]:
            hits = max(len(keys.intersection(map(cells.name_key, row))) for row in top)
            scores[title] = hits, sum(sum(map(bool, row)) > 1 for row in top) > 1
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise ValueError(
            f"{origin} has the sheets {listed(best)}. Say which, as in {origin}:{best[0]}"
        )
    if len(scores) > 1:
        notes.add(f"{origin}: read the sheet {quoted(best[0])} (FILE:SHEET chooses another).")
    return (best or shown or titles)[0]


def _rows(sheet: Any, merged: list[Any]) -> Iterator[tuple[int, list[str]]]:
    """calamine's rows begin at the sheet's first row, but at its first column in use."""
    spans: dict[int, dict[int, int]] = {}  # of cells merged downwards: first row, column, last row
    for (top, left), (bottom, _) in merged:
        spans.setdefault(top, {})[left - sheet.start[1]] = bottom
    carried: dict[int, tuple[str, int]] = {}
    for index, row in enumerate(sheet.iter_rows()):
        texts = {c: _text(value) for c, value in enumerate(row) if value != ""}
        texts |= {c: text for c, (text, bottom) in carried.items() if index <= bottom and texts}
        carried |= {c: (texts[c], end) for c, end in spans.get(index, {}).items() if c in texts}
        yield index + 1, [texts.get(column, "") for column in range(max(texts, default=-1) + 1)]


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A true number must not read as thousands, whatever the sheet's text cells do.
        return text + "0" if re.fullmatch(r"-?\d+\.\d{3}", text) else text
    if str(value).startswith("PT"):  # in .ods, a duration of a day or more
        return re.sub(r"^PT(\d+)H(\d\d)M([\d.]+)S$", r"\1:\2:\3", value)
    return str(value).removesuffix(" 00:00:00")
