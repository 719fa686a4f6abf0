"""From rows of text, out of a delimited file or a sheet, to tables. Every skipped row is noted."""

import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice

import numpy as np
import pyarrow as pa

from shiftmatch.tables import cells
from shiftmatch.tables.formats.header import Row, expected_keys, find_start, is_units_row
from shiftmatch.tables.options import Notes, ReadOptions, listed, quoted
from shiftmatch.tables.table import CHUNK_CELLS, Table, final_names, positions, tidy_column

_HEAD_ROWS = 100
_CHUNK_ROWS = 10_000  # more rows of text at once only keep the garbage collector busy
_DECIMAL_SAMPLE_CELLS = 5000
_LONGEST_FOOTER = 10  # rows
_TOTAL = re.compile(r"(grand )?(totals?|sum|summe|gesamt):?")
_REMARK = re.compile(r"[:(*©]| .* ")
_RULE = re.compile(r"[-=+: ]{3,}")


def grid_tables(
    rows: Iterator[Row],
    origin: str,
    options: ReadOptions,
    notes: Notes,
    *,
    comma_likely: bool = False,
    ragged: bool = False,
) -> Iterator[Table]:
    """Yield the table in chunks. ``ragged`` rows, as in a sheet, just end at their last value."""
    rows = _without_blanks(rows, origin, notes)
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise ValueError(f"{origin} is empty.")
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
    rows = _without_footer(chain(head, rows), len(names), origin, options.skip_footer, notes)
    rows = _even(rows, len(names), header, origin, ragged or options.pad_rows, notes)
    gaps, decimal = [cells.gap_words(options, name) for name in names], options.decimal
    named = has_header or bool(options.names)
    size = min(_CHUNK_ROWS, max(1, CHUNK_CELLS // len(names)))
    while chunk := list(islice(rows, size)):
        decimal = decimal or _decimal(chunk, comma_likely)
        texts = zip(*(row.cells for row in chunk), strict=True)
        columns = list(map(tidy_column, (pa.array(t, pa.large_string()) for t in texts), gaps))
        yield Table(origin, names, columns, np.array([row.number for row in chunk]), named, decimal)


def _is_unexpected(header: Row, options: ReadOptions) -> bool:
    has_hints = bool(options.label or options.expected)
    return has_hints and expected_keys(options).isdisjoint(map(cells.name_key, header.cells))


def _without_blanks(rows: Iterable[Row], origin: str, notes: Notes) -> Iterator[Row]:
    last = None
    for row in rows:
        if any(map(str.strip, row.cells)):
            if last is not None and last < row.number:
                notes.tally(f"{origin}: skipped {{rows}}, blank.", range(last, row.number))
            last = None
            yield row
        elif last is None:
            last = row.number


def _names(
    header: Row | None, head: list[Row], origin: str, options: ReadOptions, ragged: bool
) -> list[str]:
    widths = Counter(len(row.cells) for row in head)
    width = max(widths) if ragged or options.pad_rows else widths.most_common(1)[0][0]
    reach = max(index + 1 for row in head for index, text in enumerate(row.cells) if text.strip())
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
    rows: Iterator[Row], width: int, origin: str, count: int | None, notes: Notes
) -> Iterator[Row]:
    tail: deque[Row] = deque()
    for row in rows:
        tail.append(row)
        if len(tail) > (2 * _LONGEST_FOOTER if count is None else count):
            yield tail.popleft()
    last = list(tail)
    end = _footer_start(last, width) if count is None else 0
    yield from last[:end]
    if end < len(last):
        notes.tally(
            f"{origin}: skipped {{rows}} under the table, from {quoted(last[end].filled()[0])} "
            "(--skip-footer changes this).",
            [row.number for row in last[end:]],
        )


def _footer_start(tail: list[Row], width: int) -> int:
    """Remarks are lone pieces of prose, and totals say that they are totals."""
    end = len(tail)
    while end > max(1, len(tail) - _LONGEST_FOOTER):
        row, above = tail[end - 1], tail[: end - 1]
        first, *others = row.filled()
        place = next(index for index, text in enumerate(row.cells) if text.strip())
        column = [other.cells[place].strip() for other in above if place < len(other.cells)]
        adds_up = all(cells.readings(text) or text in cells.GAPS_AMONG_NUMBERS for text in others)
        is_total = _TOTAL.fullmatch(cells.fold(first)) and adds_up and first not in column
        # Two words right under the table, such as "New York", are more likely a row's only value.
        set_apart = row.number > above[-1].number + 1 or _REMARK.search(first)
        is_prose = " " in first and set_apart and not cells.readings(first)
        out_of_place = len(row.cells) == 1 or sum(" " in text for text in column) < len(column) / 2
        if not (is_total or (width > 1 and not others and is_prose and out_of_place)):
            break
        end -= 1
    return end


def _even(
    rows: Iterable[Row], width: int, header: Row | None, origin: str, pad: bool, notes: Notes
) -> Iterator[Row]:
    """Give all rows the table's width, and leave out repeated headers, rules and comments."""
    for row in rows:
        number, texts = row
        if header and texts == header.cells:
            notes.tally(f"{origin}: skipped {{rows}}, where the header is repeated.", [number])
        elif texts[0].startswith(("---", "===")) and all(map(_RULE.fullmatch, row.filled())):
            notes.tally(f"{origin}: skipped {{rows}}, a ruled line.", [number])
        elif len(texts) == width:
            yield row
        elif texts[0].startswith("#") and len(texts) < width and not texts[0][1:2].isdigit():
            notes.tally(f"{origin}: skipped {{rows}}, a comment.", [number])
        elif len(texts) > width and not "".join(texts[width:]).strip():
            yield Row(number, texts[:width])
        elif len(texts) < width and pad:
            yield Row(number, texts + [""] * (width - len(texts)))
        else:
            advice = (
                "If its last cells are just empty, pass --pad-rows; if it is a remark at the end, "
                "--skip-footer."
                if len(texts) < width
                else "Put quotation marks around a value that holds the delimiter, or check "
                "--delimiter and --skip-rows."
            )
            raise ValueError(
                f"{origin}, row {number} has {len(texts)} cells, but the table has {width} "
                f"columns. {advice}"
            )


def _decimal(chunk: list[Row], comma_likely: bool) -> str | None:
    """Return the mark that the file proves. Failing that it is a point, unless there is doubt."""
    marked = (text for row in chunk for text in row.cells if "," in text or "." in text)
    sample = list(islice(marked, _DECIMAL_SAMPLE_CELLS))
    doubt = comma_likely or any("," in text and cells.readings(text) for text in sample)
    if doubt:
        return cells.decimal_mark(sample)
    return "." if any(map(cells.readings, sample)) else None
