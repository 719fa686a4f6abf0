"""The table layer as Python users meet it: keywords in, and no flags in what it says back."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from shiftmatch.base.validation import check_choice, check_flag
from shiftmatch.base.warn import warn
from shiftmatch.tables.options import FeatureOptions, Notes, ReadOptions, kinds_by_name

_KINDS = {"ignore": "ignored", "numeric": "numeric", "categorical": "categorical", "text": "text"}
_FLAG = re.compile(
    r"(?<![\w'-])--(ignore|numeric|categorical|text|missing|not-missing|decimal|label|max-rows"
    r"|keep-spellings)\b ?(?:('[^']*')|(point|comma))?"
)


def options_of(encoder: Any) -> tuple[ReadOptions, FeatureOptions]:
    """Check a `TableEncoder`'s parameters, and return them as the command's options."""
    check_choice(encoder.scale, "scale", ("pooled", "per-domain", "none"))
    check_choice(encoder.decimal, "decimal", (None, ".", ","))
    kinds = kinds_by_name({kind: _texts(getattr(encoder, key)) for key, kind in _KINDS.items()})
    read = ReadOptions(
        decimal=encoder.decimal,
        missing=_texts(encoder.missing),
        not_missing=_texts(encoder.not_missing),
    )
    flags = (check_flag(getattr(encoder, name), name) for name in ("unit_rows", "keep_spellings"))
    return read, FeatureOptions(kinds, encoder.scale, *flags)


@contextmanager
def in_python_terms(notes: Notes) -> Iterator[list[str]]:
    """Reword errors and notes. At the end, the list holds the notes."""
    sentences: list[str] = []
    try:
        yield sentences
    except ValueError as error:
        raise ValueError(_reworded(str(error))) from None
    sentences += map(_reworded, notes.sentences())


def warn_of(notes: Notes) -> None:
    for sentence in notes.sentences(routine=False):
        warn(_reworded(sentence))


def _texts(given: Any) -> tuple[str, ...]:
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    return () if given is None else tuple(map(str, [given] if is_one else given))


def _reworded(message: str) -> str:
    def keyword(match: re.Match[str]) -> str:
        name, space = match[1].replace("-", "_"), " " * match[0].endswith(" ")
        value = {"point": "'.'", "comma": "','"}.get(match[3], f"[{match[2]}]" if match[2] else "")
        return f"{name}={'True' if name == 'keep_spellings' else value}{space}"

    return _FLAG.sub(keyword, message)
