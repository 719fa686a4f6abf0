"""Where, in a grid of text, the table begins, and whether its first row names the columns."""

from collections import Counter
from collections.abc import Sequence

from shiftmatch.tables import cells
from shiftmatch.tables.io.rows import Row
from shiftmatch.tables.options import ReadOptions
from shiftmatch.tables.table import positions

_LONGEST_TITLE = 30  # rows
_JUDGED_COLUMNS = 200
_LONGEST_NAME = 100
_LONGEST_UNIT = 15


def expected_keys(options: ReadOptions) -> set[str]:
    """Return the names that would give a header away. A position could as well be data."""
    keys = {cells.name_key(name) for name in (options.label, *options.expected[:1000]) if name}
    return {key for key in keys - {"first", "last"} if not cells.readings(key)}


def find_start(head: Sequence[Row], options: ReadOptions) -> tuple[int, bool]:
    """Return the index of the table's first row among non-blank rows, and if it is a header."""
    grid = [row.cells[:_JUDGED_COLUMNS] for row in head]
    gaps = cells.gap_words(options) | cells.GAPS_AMONG_NUMBERS
    body = grid[len(grid) // 2 :]
    numeric = _numeric_columns(body, gaps)
    n_used = len({index for row in body for index, text in enumerate(row) if text})
    n_candidates = 1 if options.skip_rows is not None else _LONGEST_TITLE
    candidates = range(min(len(grid), n_candidates))

    def is_wide(index: int) -> bool:
        return sum(map(bool, grid[index])) > n_used / 2

    def is_data(index: int) -> bool:
        row = grid[index]
        texts = [row[i] for i in numeric if i < len(row) and row[i].lower() not in gaps]
        if not texts:  # a header may be empty over numbers, but would not say "NA"
            return any(row[i] for i in numeric if i < len(row))
        return sum(map(_is_value, texts)) > len(texts) / 2 and not _counts_columns(row)

    def as_header(index: int) -> tuple[bool, int, bool, bool]:
        """The widest row that fits the table; of equals, one after a blank row, or all words."""
        texts = head[index].filled()
        fits = options.pad_rows or len(texts) <= max(len(row.cells) for row in head[first_data:])
        after_blank = index > 0 and head[index].number > head[index - 1].number + 1
        return fits, len(texts), after_blank, not any(map(_is_value, texts[:_JUDGED_COLUMNS]))

    first_wide = next(filter(is_wide, candidates), 0)
    first_data = next((i for i in candidates if is_wide(i) and is_data(i)), None)
    if options.header is not False:
        if _repeats_names(head[first_wide], options):
            return first_wide, True
        keys = expected_keys(options)
        end = len(candidates) if first_data is None else first_data + 1
        hits = [len(keys) and len(keys & {*map(cells.name_key, row.cells)}) for row in head[:end]]
        best = max(range(end), key=lambda i: (hits[i] * is_wide(i), len(head[i].filled())))
        if hits[best] and is_wide(best) and not _recurs(grid, best, keys):
            return best, True
        above = list(filter(is_wide, range(first_data or 0)))
        if above:
            return max(above, key=as_header), True
        if options.header or (first_data is None and not _looks_like_values(grid, first_wide)):
            return first_wide, True
    # Without a header, only a lone piece of text can be a title: a sparse row is still a row.
    for index in range(first_wide):
        texts = head[index].filled()
        if len(texts) > 1 or _is_value(texts[0]) or not head[index].cells[0]:
            return index, False
    return first_wide, False


def is_units_row(row: Row, below: Row, options: ReadOptions) -> bool:
    """Whether the row under a header holds only short words, such as "kg", over numbers."""
    texts, gaps = row.filled(), cells.gap_words(options)
    if any(len(text) > _LONGEST_UNIT or _is_value(text) or text.lower() in gaps for text in texts):
        return False
    if cells.GAPS_AMONG_NUMBERS.issuperset(texts) and len(texts) == len(row.cells):
        return False
    pairs = zip(row.cells, below.cells, strict=False)
    return all(_is_value(under) for text, under in pairs if text)


def _repeats_names(row: Row, options: ReadOptions) -> bool:
    """Whether a row holds the known columns' names, in any order, though they be numbers."""
    names = list(options.expected)
    wanted = set(names) - {options.label}
    return len(wanted) > 1 and names != positions(len(names)) and wanted <= set(row.cells)


def _is_value(text: str) -> bool:
    return bool(cells.readings(text)) or cells.is_date(text)


def _numeric_columns(body: list[list[str]], gaps: frozenset[str]) -> list[int]:
    balance: Counter[int] = Counter()
    for row in body[:20]:
        for index, text in enumerate(row):
            if text.lower() not in gaps:
                balance[index] += 1 if _is_value(text) else -1
    return [index for index, votes in balance.items() if votes > 0]


def _counts_columns(row: list[str]) -> bool:
    """pandas writes 0, 1, 2, ... over columns that have no names."""
    texts = [text for text in row if text]
    numbers = texts if texts and texts[-1].isdigit() else texts[:-1]
    return len(numbers) > 2 and numbers == [str(index) for index in range(len(numbers))]


def _recurs(grid: list[list[str]], index: int, keys: set[str] | None = None) -> bool:
    """Whether a cell of this row (one of ``keys``, if given) comes again in its column."""
    first = grid[index]
    return any(
        text and text == other and (keys is None or cells.name_key(text) in keys)
        for row in grid[index + 1 :]
        if row != first
        for text, other in zip(first, row, strict=False)
    )


def _looks_like_values(grid: list[list[str]], index: int) -> bool:
    return _recurs(grid, index) or any(len(text) > _LONGEST_NAME for text in grid[index])
