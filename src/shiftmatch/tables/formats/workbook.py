"""Excel workbooks: choose the sheet, and turn its cells into the text that a CSV would hold."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice, repeat
from pathlib import Path
from typing import IO, Any

import openpyxl
from openpyxl.utils import get_column_letter, range_boundaries

from shiftmatch.tables import cells
from shiftmatch.tables.formats.grid import grid_tables
from shiftmatch.tables.formats.header import Row, expected_keys
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import Table

_LARGEST_UNPACKED = 1 << 31
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")


def read_workbook(
    path: Path, sheet_name: str | None, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise ValueError(f"{origin} unpacks to over 2 GB. Save it as CSV or Parquet.")
        with closing(_open(file, data_only=True)) as book:
            sheet = _choose_sheet(book, sheet_name, origin, options, notes)
            # openpyxl's streaming mode reports neither merged cells nor unsaved results.
            with archive.open(sheet._worksheet_path) as markup:
                merged, has_formulas = _scan(markup)
            formulas = _open(file, data_only=False)[sheet.title] if has_formulas else None
            rows = islice(_rows(sheet, formulas, merged, origin), options.skip_rows, None)
            yield from grid_tables(rows, origin, options, notes, ragged=True)


def _open(file: IO[bytes], *, data_only: bool) -> Any:
    with warnings.catch_warnings(action="ignore"):  # about styles and extensions, not values
        book = openpyxl.load_workbook(file, read_only=True, data_only=data_only, keep_links=False)
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # some programs state a wrong size, which would cut the sheet
    return book


def _scan(markup: IO[bytes]) -> tuple[list[str], bool]:
    merged: set[bytes] = set()
    has_formulas, text = False, b""
    while block := markup.read(1 << 20):
        text = text[-64:] + block
        merged.update(_MERGED.findall(text))
        has_formulas = has_formulas or bool(_FORMULA.search(text))
    return [span.decode() for span in merged], has_formulas


def _choose_sheet(
    book: Any, name: str | None, origin: str, options: ReadOptions, notes: Notes
) -> Any:
    titles = [sheet.title for sheet in book.worksheets]
    if name is not None:
        for sheet in book.worksheets:
            if cells.fold(sheet.title) == cells.fold(name):
                return sheet
        raise ValueError(f"{origin}: there is no such sheet. The sheets are {listed(titles)}.")
    keys, scores = expected_keys(options), {}
    for sheet in book.worksheets:
        top = [list(map(_text, row)) for row in sheet.iter_rows(max_row=50, values_only=True)]
        if sheet.sheet_state == "visible" and any(map(any, top)):
            hits = max(len(keys.intersection(map(cells.name_key, row))) for row in top)
            scores[sheet.title] = hits, sum(sum(map(bool, row)) > 1 for row in top) > 1
    best = [title for title, score in scores.items() if score == max(scores.values())]
    if len(best) > 1:
        raise ValueError(
            f"{origin} has the sheets {listed(best)}. Say which, as in {origin}:{best[0]}"
        )
    title = (best or titles)[0]
    if len(scores) > 1:
        notes.add(f"{origin}: read the sheet {quoted(title)} (FILE:SHEET chooses another).")
    return book[title]


def _rows(sheet: Any, formulas: Any, merged: list[str], origin: str) -> Iterator[Row]:
    # A cell merged downwards holds for each of its rows: (first row) -> [(column, last row)].
    spans: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in map(range_boundaries, merged):
        spans.setdefault(top, []).append((left - 1, bottom))
    carried: dict[int, tuple[str, int]] = {}
    written = repeat(()) if formulas is None else formulas.iter_rows(values_only=True)
    for number, (row, sources) in enumerate(zip(sheet.iter_rows(), written, strict=False), 1):
        for column, (cell, source) in enumerate(zip(row, sources, strict=False), 1):
            if cell.value is None and source is not None and cell.data_type == "n":
                raise ValueError(
                    f"{origin}, cell {get_column_letter(column)}{number} has a formula without "
                    "its result. Open the workbook in a spreadsheet program and save it again."
                )
        texts = [_text(cell.value) for cell in row]
        for column, (text, bottom) in carried.items():
            if number <= bottom and any(texts):
                texts += [""] * (column + 1 - len(texts))
                texts[column] = text
        carried |= {c: (texts[c], end) for c, end in spans.get(number, ()) if c < len(texts)}
        while texts and not texts[-1]:
            texts.pop()
        yield Row(number, texts)


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A true number must not read as thousands, whatever the sheet's text cells do.
        return text + "0" if re.fullmatch(r"-?\d+\.\d{3}", text) else text
    return "" if value is None else str(value).removesuffix(" 00:00:00")
