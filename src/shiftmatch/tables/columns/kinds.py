"""What kind of thing a column holds, judged from all files together."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from shiftmatch.base.types import Array
from shiftmatch.tables import cells
from shiftmatch.tables.columns.categorical import CategoricalColumn
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.columns.text import UNSPACED, TextColumn
from shiftmatch.tables.columns.vector import VectorColumn
from shiftmatch.tables.notation import has_leading_zero
from shiftmatch.tables.numbers import parse_numbers, vector_lengths
from shiftmatch.tables.options import FeatureOptions
from shiftmatch.tables.table import Table

# The kinds that are learnt from. A new one is listed here, and gets its rule in `infer_kind`.
LEARNT: dict[str, Any] = {
    "numeric": NumericColumn,
    "categorical": CategoricalColumn,
    "text": TextColumn,
    "vector": VectorColumn,
}


_ID_WORDS = {"id", "uuid", "guid"}
# These names may also stand over measurements or classes, so the values must never repeat.
_SERIAL_NAME = re.compile(
    r".*(\b(no|nr|num|key|ref|code|index|row)\.?|(?<!wave)(?<!wave )number|nummer|name|names"
    r"|(?<![aiu])(?<!\bb)id|#)"
    r"|.*\b(e-?mail|phone)\b.*"
)
_ROW_LABELS = re.compile(r"unnamed: \d+|index level \d+|column 1")  # as pandas' index gets named
_VECTOR = re.compile(r"\[[-+.,\d\seE]+\]")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")
_FEWEST_NUMBERS = 5  # of a later file: fewer may lack the words by chance
_FEW_VALUES, _ROWS_OF_A_CATEGORY = 20, 5
_FEWEST_ROWS = 20  # in fewer, distinct values prove nothing
_NEARLY_ALL = 0.95
_WORDS_OF_PROSE = 3
_WORDS_OF_A_NAME = 4
_SAMPLE = 1000


def infer_kind(
    name: str, tables: Sequence[Table], has_target: bool, options: FeatureOptions
) -> str:
    """Return one of ``LEARNT`` or of ``LEFT_OUT``. A target is the last table.

    A marker, such as the year, has one value in the sources and another in the target.
    """
    present = [table for table in tables if name in table]
    filled = [len(table) - table[name].null_count for table in present]
    if any(table.is_unreadable(name) for table in present):
        return "nested"
    if not any(filled):
        return "empty"
    if kind := _kind_of_lists(name, present):
        return "empty" if has_target and not (filled[-1] and any(filled[:-1])) else kind
    has_target = has_target and len(present) == len(tables)
    if has_target and not (filled[-1] and any(filled[:-1])):
        return "empty"
    if _names_an_id(name) and (kind := _kind_of_ids(name, present, has_target)):
        return kind
    kind = _kind_of_values(name, present, options.keep_spellings)
    is_marker = has_target and _is_constant(name, tables[:-1]) and _is_constant(name, tables[-1:])
    return "marker" if kind in LEARNT and is_marker and not options.comparing else kind


def _kind_of_lists(name: str, tables: Sequence[Table]) -> str | None:
    """Lists of many lengths, such as tags, are no vectors. A few odd ones are a fault."""
    columns = [table[name] for table in tables]
    has_lists = any(pa.types.is_nested(column.type) for column in columns)
    if not has_lists:
        firsts = [
            text
            for c in columns
            if c.type == pa.large_string()
            for text in c.drop_null()[:3].to_pylist()
        ]
        if not firsts or not all(map(_VECTOR.fullmatch, firsts)):
            return None
    parts = [vector_lengths(table, name) for table in tables]
    lengths = np.concatenate(parts)
    counts = np.bincount(lengths, minlength=2)[1:]
    is_even = counts.max() >= _NEARLY_ALL * counts.sum()
    each_even = all(len({*part.tolist()} - {0}) == 1 for part in parts)
    if (is_even or each_even) and lengths.max() > 1:
        return "vector"
    return "nested" if has_lists else None


def _names_an_id(name: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return not _ID_WORDS.isdisjoint(words[:1] + words[-1:])


def _kind_of_ids(name: str, tables: Sequence[Table], has_target: bool) -> str | None:
    """Under an id's name, values are categories if they are few, or recur in the target.

    Return None for fractions, and for two values as under "id verified": they identify nothing.
    """
    keys = [
        np.array([*texts, ""], object)[codes[codes >= 0]]
        for texts, codes in (t.spellings(name) for t in tables)
    ]
    n_filled, distinct = sum(map(len, keys)), set().union(*keys)
    are_fractions = all(_FRACTION.fullmatch(key) or key.isdigit() for key in distinct)
    if len(distinct) <= min(2, n_filled - 1) or (
        are_fractions and any(map(_FRACTION.fullmatch, distinct))
    ):
        return None
    if _are_few(len(distinct), n_filled) or (
        _is_coded(name, tables) and 2 * len(distinct) <= n_filled
    ):
        return "categorical"
    if not has_target or _ROWS_OF_A_CATEGORY * len(distinct) > n_filled:
        return "id"
    known = set().union(*keys[:-1])
    return "categorical" if np.mean([key in known for key in keys[-1]]) > 0.5 else "id"


def _are_few(n_distinct: int, n_rows: int) -> bool:
    return n_distinct <= min(max(_FEW_VALUES, n_rows**0.5), n_rows / 2)


def _is_coded(name: str, tables: Sequence[Table]) -> bool:
    return any(table.own_name(name) in table.coded for table in tables)


def _has_padded_codes(name: str, table: Table) -> bool:
    """One number that was typed with a leading zero makes no column of codes."""
    if not table.holds_text(name) or table.notations[name].digits:
        return table.holds_text(name)
    column = table[name].drop_null()
    n_padded = pc.sum(has_leading_zero(column)).as_py() or 0
    return n_padded > max(1, (1 - _NEARLY_ALL) * len(column))


def _is_constant(name: str, tables: Sequence[Table]) -> bool:
    """A gap counts as a value. The first rows settle it for most columns."""

    def n_values(rows: int | None) -> int:
        firsts = (table[name][:rows].unique()[:3].cast(pa.large_string()) for table in tables)
        return len({text and cells.exact_key(text) for part in firsts for text in part.to_pylist()})

    return n_values(100) == 1 == n_values(None)


def _kind_of_values(name: str, tables: Sequence[Table], exact: bool) -> str:
    if any(_has_padded_codes(name, table) for table in tables):
        sample = [text for table in tables for text in table.spellings(name)[0][:_SAMPLE]]
        return _kind_of_words(name, tables, sample, exact)
    parsed = [parse_numbers(table, name) for table in tables]
    numbers = [values[~np.isnan(values)] for values, _ in parsed]
    n_numbers = np.array(list(map(len, numbers)))
    n_words = np.array([unreadable.sum() for _, unreadable in parsed])
    if n_words.any():
        samples = [table.spellings(name)[0][:_SAMPLE] for table in tables]
        # One file of dates is enough: a spreadsheet may have made day counts of the others.
        if any(sum(map(cells.is_date, texts)) > len(texts) / 2 for texts in samples):
            return "date"
        sample = [text for texts in samples for text in texts]
        # A few words among numbers, or one file of words, is a fault that reading will point at.
        is_clean = (n_words == 0) & (
            n_numbers >= np.clip(n_numbers[0] + n_words[0], 1, _FEWEST_NUMBERS)
        )
        mostly_numbers = n_numbers.sum() > n_words.sum() or is_clean.any()
        if not (mostly_numbers and any(map(cells.readings, sample))):  # "yes" alone is no number
            return _kind_of_words(name, tables, sample, exact)
        return "numeric"
    pooled = np.concatenate(numbers)
    if not len(pooled) or pooled.min() == pooled.max():
        # One value or none, as "yes" or a blank, is two categories.
        return "categorical" if 0 < len(pooled) < sum(map(len, tables)) else "constant"
    if _is_coded(name, tables):
        return "categorical"
    if _ROW_LABELS.fullmatch(cells.name_key(name)) and (pooled == np.round(pooled)).all():
        counts_up = np.mean(np.diff(pooled) == 1) > 0.5  # pd.concat leaves an index that repeats
        if counts_up or not _are_few(len(np.unique(pooled)), len(pooled)):
            return "id"
    is_serial = _SERIAL_NAME.fullmatch(cells.name_key(name)) is not None
    enough = len(pooled) >= (_FEWEST_ROWS / 2 if is_serial else _FEWEST_ROWS)
    if not enough or not all(_counts_rows(values, is_serial) for values in numbers):
        return "numeric"
    return "numeric" if not is_serial and _is_axis(numbers) else "id"


def _is_axis(numbers: Sequence[Array]) -> bool:
    """Whether the files step through the same values, as wavelengths or years, not row numbers."""
    first, *others = numbers
    recurs = bool(others) and np.isin(others[-1], first).mean() > 0.5
    return bool(recurs and first.min() not in (0, 1))


def _counts_rows(values: Array, is_serial: bool) -> bool:
    """Whole numbers that never repeat, under a serial's name or too close to be measurements."""
    if not len(values) or not np.isfinite(values).all() or np.any(values != np.round(values)):
        return False
    n_rows, n_distinct, span = len(values), len(np.unique(values)), np.ptp(values) + 1
    if is_serial:
        return n_distinct >= _NEARLY_ALL * n_rows
    # Drawn at random from the span, about n²/(2·span) pairs would be equal.
    crowded = span <= n_rows or n_rows**2 / (2 * span) > 10
    return bool(crowded and n_distinct == n_rows)


def _kind_of_words(name: str, tables: Sequence[Table], sample: list[str], exact: bool) -> str:
    n_filled = sum(len(table) - table[name].null_count for table in tables)
    keys = map(cells.key_function(exact), sample)
    if len(set(keys)) == 1 and n_filled == sum(map(len, tables)):
        return "constant"
    distinct = sum(len(table[name].drop_null().unique()) for table in tables) / n_filled
    is_unique = distinct >= _NEARLY_ALL and n_filled >= _FEWEST_ROWS
    # Scripts without spaces have a word in every character or two.
    words = np.mean([len(text.split()) + len(UNSPACED.findall(text)) / 2 for text in sample])
    is_serial = any(names.fullmatch(cells.name_key(name)) for names in (_SERIAL_NAME, _ROW_LABELS))
    if is_unique and words < _WORDS_OF_A_NAME and is_serial:
        return "id"
    if words >= _WORDS_OF_PROSE and (distinct > 0.5 or len(set(sample)) > 100):
        return "text"
    return "id" if is_unique else "categorical"
