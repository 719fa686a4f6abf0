"""Excel workbooks: choose the sheet, and turn its cells into the text that a CSV would hold."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import IO, Any

import openpyxl
import pyarrow as pa
from openpyxl.utils import coordinate_to_tuple, range_boundaries
from openpyxl.utils.escape import unescape

from shiftmatch.tables import cells
from shiftmatch.tables.formats.grid import grid_tables
from shiftmatch.tables.formats.header import expected_keys
from shiftmatch.tables.formats.rows import LISTS, Grid
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import Table

_LARGEST_UNPACKED = 1 << 31
_BATCH_ROWS = 5000
# openpyxl's streaming mode reports neither merged cells nor formulas without a saved result.
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_UNSAVED = re.compile(
    rb'c r="([A-Z]+\d+)"(?![^>]*t="str")[^>/]*><(?:\w+:)?f\b[^>]*(?:/>|>[^<]*</[\w:]+>)'
    rb"(?:<[\w:]+ ?/>|<[\w:]+></[\w:]+>)?</"
)
_NO_RESULT = "\0"  # which XML cannot hold


def read_workbook(
    path: Path, sheet_name: str | None, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    with zipfile.ZipFile(path) as archive, path.open("rb") as file:
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_UNPACKED:
            raise ValueError(f"{origin} unpacks to over 2 GB. Save it as CSV or Parquet.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, not values
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
        with closing(book):
            for sheet in book.worksheets:
                sheet.reset_dimensions()  # some programs state a wrong size, which would cut it
            sheet = _choose_sheet(book, sheet_name, origin, options, notes)
            with archive.open(sheet._worksheet_path) as markup:
                merged, unsaved = _scan(markup)
            rows = islice(_rows(sheet, merged, unsaved), options.skip_rows, None)
            batches = iter(lambda: dict(islice(rows, _BATCH_ROWS)), {})
            grids = (Grid.of([*batch], pa.array([*batch.values()], LISTS)) for batch in batches)
            for table in grid_tables(grids, origin, options, notes, ragged=True):
                for name in filter(options.is_used, table.names if unsaved else ()):
                    for text in (t for t in table.texts(name) if t.startswith(_NO_RESULT)):
                        raise ValueError(
                            f"{origin}, cell {text[1:]} has a formula without its result. Open "
                            "the workbook in a spreadsheet program and save it again."
                        )
                yield table


def _scan(markup: IO[bytes]) -> tuple[set[str], set[str]]:
    merged, unsaved, text = set(), set(), b""
    while block := markup.read(1 << 20):
        text = text[-10_000:] + block  # a formula has at most 8,192 characters
        merged |= set(map(bytes.decode, _MERGED.findall(text)))
        unsaved |= set(map(bytes.decode, _UNSAVED.findall(text)))
    return merged, unsaved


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


def _rows(sheet: Any, merged: set[str], unsaved: set[str]) -> Iterator[tuple[int, list[str]]]:
    spans: dict[int, dict[int, int]] = {}  # of cells merged downwards: first row, column, last row
    for left, top, _, bottom in map(range_boundaries, merged):
        spans.setdefault(top, {})[left] = bottom
    formulas: dict[int, dict[int, str]] = {}
    for cell in unsaved:
        number, column = coordinate_to_tuple(cell)
        formulas.setdefault(number, {})[column] = _NO_RESULT + cell
    carried: dict[int, tuple[str, int]] = {}
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        texts = {c: text for c, text in enumerate(map(_text, row), 1) if text}
        texts |= formulas.get(number, {})
        texts |= {c: text for c, (text, bottom) in carried.items() if number <= bottom and texts}
        carried |= {c: (texts[c], end) for c, end in spans.get(number, {}).items() if c in texts}
        yield number, [texts.get(column + 1, "") for column in range(max(texts, default=0))]


def _text(value: Any) -> str:
    if isinstance(value, float):
        text = repr(value).removesuffix(".0")
        # A true number must not read as thousands, whatever the sheet's text cells do.
        return text + "0" if re.fullmatch(r"-?\d+\.\d{3}", text) else text
    return "" if value is None else unescape(str(value)).removesuffix(" 00:00:00")
