"""What kind of thing a column holds, judged from all files together."""

import re
from collections.abc import Sequence

import numpy as np

from shiftmatch._typing import Array
from shiftmatch.io import cells
from shiftmatch.io.numbers import parse_numbers
from shiftmatch.io.table import Table

LEARNT = ("numeric", "categorical", "text")
# The other kinds, with the reason for leaving them out and the option that overrules it.
LEFT_OUT = {
    "id": "they identify rows (--numeric, --categorical or --text overrules this)",
    "date": "dates tell the domains apart, not the classes (--numeric overrules this)",
    "constant": "they have one value throughout",
    "empty": "they are empty in a whole domain",
    "ignored": "--ignore names them",
}

UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff]")  # Japanese and Chinese characters

_ID_WORDS = {"id", "uuid", "guid"}
_ROW_NUMBER_NAME = re.compile(r"unnamed: \d+|index|index level \d+|row(names?| number| no\.?)?|#")
_FEWEST_ROWS = 20  # in fewer, distinct values prove nothing
_NEARLY_ALL = 0.95
_WORDS_OF_PROSE = 3
_SAMPLE = 1000


def infer_kind(name: str, tables: Sequence[Table]) -> str:
    """Return one of ``LEARNT`` or ``LEFT_OUT``. The last table is the target."""
    filled = np.array([len(table) - table[name].null_count for table in tables])
    if not filled[-1] or not filled[:-1].any():
        return "empty"
    parsed = [parse_numbers(table, name) for table in tables]
    numbers = [values[~np.isnan(values)] for values, _ in parsed]
    n_numbers = np.array(list(map(len, numbers)))
    n_words = np.array([unreadable.sum() for _, unreadable in parsed])
    # A few words among numbers, or one file of words, is a fault that reading will point at.
    if n_numbers.sum() > n_words.sum() or np.any((n_numbers > 0) & (n_words == 0)):
        pooled = np.concatenate(numbers)
        if not n_words.any() and pooled.min() == pooled.max():
            return "constant"
        return (
            "id" if all(map(_counts_rows, numbers)) and len(pooled) >= _FEWEST_ROWS else "numeric"
        )
    return _kind_of_words(name, tables, int(filled.sum()))


def is_id_name(name: str) -> bool:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    at_an_end = not _ID_WORDS.isdisjoint(words[:1] + words[-1:])
    return at_an_end or _ROW_NUMBER_NAME.fullmatch(cells.name_key(name)) is not None


def _counts_rows(values: Array) -> bool:
    """Whole numbers that never repeat, yet lie so close that measurements would have."""
    if not len(values) or not np.isfinite(values).all() or np.any(values != np.round(values)):
        return False
    n_rows, span = len(values), np.ptp(values) + 1
    # Drawn at random from the span, about n²/(2·span) pairs would be equal.
    crowded = span <= n_rows or n_rows**2 / (2 * span) > 10
    return bool(crowded and len(np.unique(values)) == n_rows)


def _kind_of_words(name: str, tables: Sequence[Table], n_filled: int) -> str:
    spellings = [table.spellings(name)[0] for table in tables]
    sample = [text for texts in spellings for text in texts[:_SAMPLE]]
    if sum(map(cells.is_date, sample)) > len(sample) / 2:
        return "date"
    if len(set(map(cells.value_key, sample))) == 1 and n_filled == sum(map(len, tables)):
        return "constant"
    distinct = sum(map(len, spellings)) / n_filled
    # Scripts without spaces have a word in every character or two.
    words = np.mean([len(text.split()) + len(UNSPACED.findall(text)) / 2 for text in sample])
    if words >= _WORDS_OF_PROSE and (distinct > 0.5 or len(set(sample)) > 100):
        return "text"
    return "id" if distinct >= _NEARLY_ALL and n_filled >= _FEWEST_ROWS else "categorical"
