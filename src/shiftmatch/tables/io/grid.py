"""From rows of text, out of a delimited file or a sheet, to tables. Every skipped row is noted."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from shiftmatch.tables import cells
from shiftmatch.tables.gaps import tidy_columns
from shiftmatch.tables.io.header import expected_keys, find_start, is_units_row
from shiftmatch.tables.io.rows import Grid, Row
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import CHUNK_CELLS, Table, final_names, positions

_HEAD_ROWS, _HEAD_CELLS = 100, 20_000
_DECIMAL_SAMPLE_CELLS = 5000
_LONGEST_FOOTER = 10  # rows
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?")
_REMARK = re.compile(r"[:(*©]| .* ")
_RULE = re.compile(r"[-=+: ]{3,}")
_TOO_SHORT = "If its last cells are just empty, pass --pad-rows; if it is a footer, --skip-footer."
_TOO_LONG = "Quote a value that holds the delimiter, or check --delimiter and --skip-rows."


def grid_tables(
    grids: Iterator[Grid],
    origin: str,
    options: ReadOptions,
    notes: Notes,
    *,
    comma_likely: bool = False,
    ragged: bool = False,
) -> Iterator[Table]:
    """Yield the table in chunks. ``ragged`` rows, as in a sheet, just end at their last value."""
    grids = _without_blanks(grids, origin, notes)
    if (grid := next(grids, None)) is None:
        raise ValueError(f"{origin} is empty.")
    while len(grid) < _HEAD_ROWS and (more := next(grids, None)):
        grid += more
    head = grid[: 4 + np.sum(grid[: _HEAD_ROWS - 4].lengths().cumsum() < _HEAD_CELLS)].listed()
    start, has_header = find_start(head, options)
    title = [row.number for row in head[:start]]
    notes.tally(f"{origin}: skipped {{rows}} above the table (--skip-rows changes this).", title)
    header, head = head[start] if has_header else None, head[start + has_header :]
    if not has_header and options.header is None and not options.names:
        notes.add(f"{origin}: the first row is read as data, not as a header (see --header).")
    elif header and options.header is None and _is_unexpected(header, options):
        shown = listed(header.filled(), 3)
        notes.add(f"{origin}: row {header.number} is read as a header: {shown} (see --no-header).")
    if header and len(head) > 1 and is_units_row(head[0], head[1], options):
        notes.tally(f"{origin}: skipped {{rows}}, which gives units.", [head.pop(0).number])
    if not head:
        raise ValueError(f"{origin} has a header but no rows. If it is a row, pass --no-header.")

    names = _names(header, head, origin, options, ragged)
    grids = chain([grid[np.searchsorted(grid.numbers, head[0].number) :]], grids)
    named, decimal, width = has_header or bool(options.names), options.decimal, len(names)
    for grid in _without_footer(grids, width, origin, options.skip_footer, notes):
        grid = _even(grid, width, header, origin, options.pad_rows, notes)
        size = max(1, len(grid) if options.whole else CHUNK_CELLS // width)
        for chunk in (grid[start : start + size] for start in range(0, len(grid), size)):
            decimal = decimal or _decimal(chunk, comma_likely)
            columns = tidy_columns(chunk.columns(width), names, options)
            yield Table(origin, names, columns, chunk.numbers, named, decimal)


def _is_unexpected(header: Row, options: ReadOptions) -> bool:
    has_hints = bool(options.label or options.expected)
    return has_hints and expected_keys(options).isdisjoint(map(cells.name_key, header.cells))


def _without_blanks(grids: Iterable[Grid], origin: str, notes: Notes) -> Iterator[Grid]:
    pending: list[int] = []  # those at the very end need no note
    for grid in grids:
        blank = grid.reaches() == 0
        pending += grid.numbers[blank].tolist()
        if len(kept := grid[~blank] if blank.any() else grid):
            passed = np.searchsorted(pending, kept.numbers[-1])
            notes.tally(f"{origin}: skipped {{rows}}, blank.", pending[:passed])
            del pending[:passed]
            yield kept


def _names(
    header: Row | None, head: list[Row], origin: str, options: ReadOptions, ragged: bool
) -> list[str]:
    widths = Counter(len(row.cells) for row in head)
    width = max(widths) if options.pad_rows else widths.most_common(1)[0][0]
    reach = max(len(row.cells) - [*map(bool, row.cells[::-1])].index(True) for row in head)
    if header is None:
        names = positions(width)
    else:
        names = [" ".join(text.split()) for text in header.cells]
        names[0] = names[0].removeprefix("# ")  # as NumPy writes a header
        if len(names) == width - 1 == reach - 1 and not ragged and _names_rows(head):
            names.insert(0, "")  # R writes no name over the row names
        names += [""] * (reach - len(names) if ragged else 0)
        while len(names) > reach and not names[-1]:
            names.pop()
        names = [name or f"column {position}" for position, name in enumerate(names, 1)]
    return final_names(names, origin, options)


def _names_rows(head: list[Row]) -> bool:
    return len({row.cells[0] for row in head}) == len(head) > 2


def _without_footer(
    grids: Iterator[Grid], width: int, origin: str, count: int | None, notes: Notes
) -> Iterator[Grid]:
    grid, reserve = next(grids), 2 * _LONGEST_FOOTER if count is None else count
    for more in grids:
        yield grid[: (cut := max(len(grid) - reserve, 0))]
        grid = grid[cut:] + more
    cut = max(len(grid) - reserve, 0)
    cut += _footer_start(grid[cut:].listed(), width) if count is None else 0
    yield grid[:cut]
    for row in grid[cut : cut + 1].listed():
        sentence = "skipped {rows} under the table, from {texts} (--skip-footer changes this)."
        notes.tally(f"{origin}: {sentence}", grid.numbers[cut:])
        notes.collect(f"{origin}: {sentence}", [quoted(row.filled()[0])], quotes=True)


def _footer_start(tail: list[Row], width: int) -> int:
    """Remarks are lone pieces of prose, and totals say that they are totals."""
    end = len(tail)
    while end > max(1, len(tail) - _LONGEST_FOOTER):
        row, above = tail[end - 1], tail[: end - 1]
        first, *others = row.filled()
        place = next(index for index, text in enumerate(row.cells) if text)
        column = [other.cells[place] for other in above if place < len(other.cells)]
        adds_up = (cells.readings(text) or text in cells.GAPS_AMONG_NUMBERS for text in others)
        is_total = _TOTAL.fullmatch(cells.fold(first)) and all(adds_up) and first not in column
        # Two words right under the table, such as "New York", are more likely a row's only value.
        set_apart = row.number > above[-1].number + 1 or _REMARK.search(first)
        is_prose = " " in first and set_apart and not cells.readings(first)
        out_of_place = len(row.cells) == 1 or sum(" " in text for text in column) < len(column) / 2
        if not (is_total or (width > 1 and not others and is_prose and out_of_place)):
            break
        end -= 1
    return end


def _even(grid: Grid, width: int, header: Row | None, origin: str, pad: bool, notes: Notes) -> Grid:
    """Leave out repeated headers, rules and comments, and refuse other rows of a wrong width."""
    if not len(grid):
        return grid
    firsts, short = pc.list_element(grid.rows, 0), grid.lengths() < width
    odd = np.array(pc.match_substring_regex(firsts, "^(#|---|===)"))
    odd |= np.asarray(pc.equal(firsts, header.cells[0])) if header else False
    odd |= (short & (not pad)) | (grid.lengths().max() > width and grid.reaches() > width)
    skipped = []
    for row in grid[odd].listed():
        number, texts = row
        if header and texts == header.cells:
            reason = "where the header is repeated"
        elif texts[0].startswith(("---", "===")) and all(map(_RULE.fullmatch, row.filled())):
            reason = "a ruled line"
        elif texts[0].startswith("#") and len(texts) < width and not texts[0][1:2].isdigit():
            reason = "a comment"
        elif not any(texts[width:]) and (pad or len(texts) >= width):
            continue
        else:
            raise ValueError(
                f"{origin}, row {number} has {len(texts)} cells, but the table has {width} "
                f"columns. {_TOO_SHORT if len(texts) < width else _TOO_LONG}"
            )
        notes.tally(f"{origin}: skipped {{rows}}, {reason}.", [number])
        skipped.append(number)
    return grid[~np.isin(grid.numbers, skipped)] if skipped else grid


def _decimal(chunk: Grid, comma_likely: bool) -> str | None:
    """Return the mark that the file proves. Failing that it is a point, unless there is doubt."""
    texts = chunk.rows.flatten()[:CHUNK_CELLS]
    marked = pc.or_(pc.match_substring(texts, ","), pc.match_substring(texts, "."))
    sample = texts.filter(marked)[:_DECIMAL_SAMPLE_CELLS].to_pylist()
    if comma_likely or any("," in text and cells.readings(text) for text in sample):
        return cells.decimal_mark(sample)
    return "." if any(map(cells.readings, sample)) else None
