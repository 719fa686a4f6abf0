"""CSV, TSV and their relatives: find the delimiter, and split lines into cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

from shiftmatch.tables import cells
from shiftmatch.tables.formats.decoding import LONGEST_LINE
from shiftmatch.tables.formats.grid import grid_tables
from shiftmatch.tables.formats.header import Row, expected_keys
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.tables.table import Table

_DELIMITERS = "\t;|,"  # a tie goes to the first, since the later ones also occur inside values
_SAMPLE_LINES = 100
_SAMPLE_CELLS = 2000


def read_delimited(
    lines: Iterator[str], origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_LINE))
    head = list(islice(lines, _SAMPLE_LINES))
    declared = re.fullmatch(r'"?sep=(.)"?[\r\n]+', head[0]) if head else None
    if declared:  # Excel's way of stating the delimiter
        head[0] = "\n"
    sample = head[options.skip_rows or 0 :] or head
    delimiter = options.delimiter or (declared[1] if declared else _find_delimiter(sample, options))
    if options.quotes is None and delimiter == "\t" and _has_stray_quotes(sample):
        notes.add(f"{origin}: quotation marks do not pair up, so they are read as text (--quotes).")
        options = replace(options, quotes=False)
    rows = _split(chain(head, lines), delimiter, origin, options, notes)
    return grid_tables(rows, origin, options, notes, comma_likely=delimiter == ";")


def _reader(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def _split(
    lines: Iterator[str], delimiter: str, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Row]:
    record: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    number = 1 + sum(1 for _ in islice(lines, options.skip_rows or 0))
    quoting = csv.QUOTE_NONE if options.quotes is False else csv.QUOTE_MINIMAL
    try:
        for row in _reader(remembered(), delimiter, quoting=quoting):
            if len(record) > 1:
                # A stray quotation mark swallows the rows after it, which strict reading notices.
                list(_reader(record, delimiter, strict=True))
                if all(line.count(delimiter) >= len(row) - 1 for line in record):
                    sentence = "quotation marks join several lines in {rows} (see --no-quotes)."
                    notes.tally(f"{origin}: {sentence}", [number])
            yield Row(number, row)
            number += len(record)
            record.clear()
    except csv.Error:
        raise ValueError(
            f"{origin}, row {number}: a quotation mark is not closed where its cell ends. "
            "If quotation marks are ordinary text in this file, pass --no-quotes."
        ) from None


def _has_stray_quotes(sample: list[str]) -> bool:
    try:
        list(_reader(sample, "\t", strict=True))
    except csv.Error as error:
        return len(sample) < _SAMPLE_LINES or "end of data" not in str(error)
    return False


def _find_delimiter(sample: list[str], options: ReadOptions) -> str:
    lines = [text for line in sample if (text := line.strip())]
    is_one_name = lines and cells.name_key(lines[0]) in expected_keys(options)
    if is_one_name and all(map(cells.readings, lines[1:])):
        return "\t"  # one column, whose commas are within numbers
    scores = {delimiter: _score(sample, delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    if scores[best] < 1:  # text has spaces too, so spaces must separate many numbers
        words = [word for line in sample[-20:] for word in line.split()][:_SAMPLE_CELLS]
        numeric = sum(bool(cells.readings(word)) for word in words) > len(words) / 4
        if numeric and _score(sample, " ") > max(scores[best], 1):
            return " "
    # Where no delimiter cuts evenly there is one column, and a tab is least likely to be in it.
    return best if scores[best] or any("\t" in line for line in sample) else "\t"


def _score(sample: list[str], delimiter: str) -> float:
    """Reward rows of equal width whose cells hold no other delimiter, decimal commas apart."""
    quoting = csv.QUOTE_NONE if delimiter == "\t" and _has_stray_quotes(sample) else 0
    try:
        rows = [row for row in _reader(sample, delimiter, quoting=quoting) if "".join(row).strip()]
    except csv.Error:
        return 0
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if not widths:
        return 0
    width, count = widths.most_common(1)[0]
    first = next(index for index, row in enumerate(rows) if len(row) > 1)
    if widths.total() <= (len(rows) - (first if count > 1 else 0)) / 2:
        return 0
    texts = list(islice(chain(*(row for row in rows if len(row) == width)), _SAMPLE_CELLS))
    clean = sum(set(_DELIMITERS).isdisjoint(text) or bool(cells.readings(text)) for text in texts)
    return count / len(rows) * (0.5 + clean / len(texts))
