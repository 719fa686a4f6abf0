"""CSV, TSV and their relatives: find the delimiter, and split lines into cells."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.util import find_spec, module_from_spec
from itertools import accumulate, chain, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.tables import cells
from shiftmatch.tables.io import decoding
from shiftmatch.tables.io.grid import grid_tables
from shiftmatch.tables.io.header import expected_keys
from shiftmatch.tables.io.rows import LISTS, Grid
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.tables.table import Table

_DELIMITERS = "\t;|,"  # a tie goes to the first, since the later ones also occur inside values
_SAMPLE_LINES, _SAMPLE_CHARACTERS, _SAMPLE_CELLS = 100, 100_000, 2000
_CONTROL = re.compile("[\x01-\x08\x1c-\x1f]")  # Hive's delimiter is one

# The csv module's limit on a cell holds for the whole process, so raise it in a copy of the module.
_spec: Any = find_spec("_csv")
_spec.loader.exec_module(csv := module_from_spec(_spec))
csv.field_size_limit(decoding.LONGEST_LINE)


def read_delimited(
    blocks: Iterator[list[str]], origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    lines, skipped = next(blocks, ["\n"]), options.skip_rows or 0
    while len(lines) <= skipped and (more := next(blocks, None)):
        lines += more
    if declared := re.fullmatch(r'"?sep=(.)"?[\r\n]+', "".join(lines[:1])):  # as Excel states it
        lines[0] = "\n"
    sample = lines[skipped : skipped + _SAMPLE_LINES]
    sample = sample[: 3 + sum(n < _SAMPLE_CHARACTERS for n in accumulate(map(len, sample)))]
    delimiter = options.delimiter or (declared[1] if declared else _find_delimiter(sample, options))
    if options.quotes is None and delimiter == "\t" and _has_stray_quotes(sample):
        notes.add(f"{origin}: quotation marks do not pair up, so they are read as text (--quotes).")
        options = replace(options, quotes=False)
    grids = _split(chain([lines[skipped:]], blocks), delimiter, origin, options, notes)
    return grid_tables(grids, origin, options, notes, comma_likely=delimiter == ";")


def _reader(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def _split(
    blocks: Iterator[list[str]], delimiter: str, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Grid]:
    def running_on(lines: list[str]) -> Iterator[str]:
        yield from lines
        for more in blocks:  # the block ended within quotation marks
            lines += more
            yield from more

    if options.quotes is not False:
        blocks = (_unescaped(lines, delimiter) for lines in blocks)
    first = 1 + (options.skip_rows or 0)
    for lines in filter(None, blocks):
        if len(longest := max(lines, key=len)) >= decoding.LONGEST_LINE:
            number = first + lines.index(longest)
            raise ValueError(
                f"{origin}, row {number} is over {decoding.LONGEST_LINE:,} characters."
            )
        if options.quotes is not False and '"' in "".join(lines):
            yield _quoted(running_on(lines), lines, first, delimiter, origin, notes)
        else:
            texts = pa.array(lines, pa.large_string())
            if delimiter == " ":
                texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(texts), "[ \t]+", " ")
            yield Grid.of(range(first, first + len(lines)), pc.split_pattern(texts, delimiter))
        first += len(lines)


def _quoted(
    source: Iterator[str], lines: list[str], first: int, delimiter: str, origin: str, notes: Notes
) -> Grid:
    reader, rows, numbers, done = _reader(source, delimiter), [], [], 0
    try:
        while done < len(lines):
            rows.append(next(reader))
            if reader.line_num > done + 1:
                # A stray quotation mark swallows the rows after it, which strict reading notices.
                list(_reader(record := lines[done : reader.line_num], delimiter, strict=True))
                if all(line.count(delimiter) >= len(rows[-1]) - 1 for line in record):
                    sentence = "quotation marks join several lines in {rows} (see --no-quotes)."
                    notes.tally(f"{origin}: {sentence}", [first + done])
            numbers.append(first + done)
            done = reader.line_num
    except csv.Error:
        raise ValueError(
            f"{origin}, row {first + done}: a quotation mark is not closed where its cell ends. "
            "If quotation marks are ordinary text in this file, pass --no-quotes."
        ) from None
    return Grid.of(numbers, pa.array(rows, LISTS))


def _fault(lines: list[str], delimiter: str) -> str:
    """Return what is wrong with the quotation marks, if anything."""
    try:
        list(_reader(lines, delimiter, strict=True))
    except csv.Error as error:
        return str(error)
    return ""


def _unescaped(lines: list[str], delimiter: str) -> list[str]:
    r"""Spark and MySQL write \" for "". Read it so where a line makes no sense otherwise."""

    def mended(line: str) -> str:
        doubled = re.sub(r'\\(\\)|\\(")', r"\1\2\2", line)
        return doubled if _fault([line], delimiter) and not _fault([doubled], delimiter) else line

    if "\\" not in "".join(lines):
        return lines
    return [mended(line) if '\\"' in line else line for line in lines]


def _has_stray_quotes(sample: list[str]) -> bool:
    is_whole = len(sample) < _SAMPLE_LINES and sum(map(len, sample)) < _SAMPLE_CHARACTERS
    fault = _fault(_unescaped(sample, "\t"), "\t")
    return bool(fault) and (is_whole or "end of data" not in fault)


def _find_delimiter(sample: list[str], options: ReadOptions) -> str:
    lines = [text for line in sample if (text := line.strip())]
    is_one_name = lines and cells.name_key(lines[0]) in expected_keys(options)
    if is_one_name and all(map(cells.readings, lines[1:])):
        return "\t"  # one column, whose commas are within numbers
    controls = sorted(set(_CONTROL.findall("".join(sample))))
    scores = {d: _score(_unescaped(sample, d), d) for d in [*controls, *_DELIMITERS]}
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
