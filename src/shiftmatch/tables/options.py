"""What a user can say about their files, and what reading them has to say back.

Nothing heavy is imported here, because the command's help needs this module.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from itertools import islice
from typing import Annotated

_SHOWN_CHARACTERS = 40
_SHOWN_TEXTS = 10
_LONGEST_CODE = 1 << 16
_DECIMAL_WORDS = {".": "point", ",": "comma"}
_in_python: ContextVar[bool] = ContextVar("shiftmatch_in_python", default=False)
BY_CLASS = ("class_weight", "target_shares")  # the settings whose keys are labels
# The options that a model remembers, with their flags.
READING_FLAGS = {
    "encoding": "--encoding",
    "decimal": "--decimal",
    "quotes": "--quotes",
    "skip_footer": "--skip-footer",
    "pad_rows": "--pad-rows",
    "delimiter": "--delimiter",
    "header": "--header",
    "names": "--columns",
    "skip_rows": "--skip-rows",
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. None means: find out from the file."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    quotes: bool | None = None
    header: bool | None = None
    names: tuple[str, ...] = ()
    skip_rows: int | None = None
    skip_footer: int | None = None
    pad_rows: bool = False
    missing: tuple[str, ...] = ()
    not_missing: tuple[str, ...] = ()
    label: str | None = None  # these two help to find the header, the sheet and the variables
    expected: tuple[str, ...] = ()
    id_column: str | None = None  # copied as it is, even where it says NA
    is_used: Callable[[str], bool] = bool  # given a column's name; a fault in any other is harmless
    whole: bool = False  # the caller keeps every row, so small chunks would save no memory
    raw_durations: bool = False  # in the file's own unit, where they would otherwise be seconds


@dataclass(frozen=True)
class Notation:
    """How one column's values are written. None means that nothing has shown it."""

    decimal: Annotated[str | None, "text?"] = "."
    grouped: Annotated[bool, "flag"] = False  # whether the other mark is known to group thousands
    day_first: Annotated[bool | None, "flag?"] = None
    unit: Annotated[str, "text"] = ""  # which follows each number
    digits: Annotated[int, "size[n]"] = 0  # of codes whose leading zeros may have been dropped

    def __check_stored__(self) -> None:
        if self.decimal not in (".", ",", None) or self.digits > _LONGEST_CODE:
            raise ValueError("A column's notation must be of a decimal mark and of short codes.")


@dataclass(frozen=True)
class FeatureOptions:
    """How to turn columns into numbers. ``kinds`` maps a column's name to the kind it must get."""

    kinds: dict[str, str] = field(default_factory=dict)
    scale: str = "pooled"
    unit_rows: bool = False
    keep_spellings: bool = False
    min_rows: int = 1  # that a category or a word must be in
    comparing: bool = False  # then a column that only tells the files apart is of interest too


def kinds_by_name(given: dict[str, Iterable[str]]) -> dict[str, str]:
    """From the columns named for each kind, return each column's kind."""
    kinds: dict[str, str] = {}
    for kind, names in given.items():
        for name in names:
            if kinds.setdefault(name, kind) != kind:
                raise ValueError(f"Column {name!r} cannot be both {kinds[name]} and {kind}.")
    return kinds


class Notes:
    """Everything that was skipped, guessed or filled in, each said once however a file is cut."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[int, list[str]]] = {}
        self._texts: dict[str, dict[str, None]] = {}
        self._routine: set[str] = set()
        self._quoting: set[str] = set()

    def add(self, sentence: str, *, routine: bool = False) -> None:
        """A ``routine`` note says only what the user would expect."""
        self._entries.setdefault(sentence, (0, []))
        self._routine |= {sentence} if routine else set()

    def tally(self, sentence: str, lines: Collection[int], *, routine: bool = False) -> None:
        """Count rows under a sentence, in which ``{rows}`` stands for their number and places."""
        if len(lines):
            self.add(sentence, routine=routine)
            count, first = self._entries[sentence]
            self._entries[sentence] = count + len(lines), [*first, *map(str, islice(lines, 3))][:3]

    def collect(self, sentence: str, texts: Iterable[str], *, quotes: bool = False) -> None:
        """Gather texts under a sentence, in which ``{texts}`` stands for the first few.

        ``quotes`` says that they are the values of single cells.
        """
        for text in texts:
            self.add(sentence)
            self._quoting |= {sentence} if quotes else set()
            if len(known := self._texts.setdefault(sentence, {})) < _SHOWN_TEXTS + 1:
                known[text] = None

    def sentences(self, *, routine: bool = True, quotes: bool = True) -> list[str]:
        """Without ``quotes``, no sentence shows a single cell's value, so they may be kept."""
        said = []
        for sentence, (count, first) in self._entries.items():
            if sentence in self._routine and not routine:
                continue
            texts = list(self._texts.get(sentence, ()))
            shown = "; ".join(texts[:_SHOWN_TEXTS]) + "; ..." * (len(texts) > _SHOWN_TEXTS)
            shown = shown if quotes or sentence not in self._quoting else "(not shown)"
            text = sentence.replace("{rows}", _rows(count, first)) if count else sentence
            said.append(text.replace("{texts}", shown) if texts else text)
        return said


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Have `option` name keywords, where it would otherwise name the command's flags."""
    token = _in_python.set(True)
    try:
        yield
    finally:
        _in_python.reset(token)


def option(name: str, value: str | bool | None = None) -> str:
    """Show an option that Python and the command both have, as the caller would write it."""
    if not _in_python.get():
        flag = "--" + name.replace("_", "-")
        if isinstance(value, str):
            return f"{flag} {_DECIMAL_WORDS[value] if name == 'decimal' else quoted(value)}"
        return flag
    if isinstance(value, str):
        return f"{name}={value!r}" if name == "decimal" else f"{name}=[{quoted(value)}]"
    return f"{name}={value or ''}"


def _rows(count: int, first: list[str]) -> str:
    if count == 1:
        return f"row {first[0]}"
    return f"{count:,} rows ({', '.join(first)}{', ...' if count > len(first) else ''})"


def quoted(text: str) -> str:
    """Show a user's text in a message, cut short and with control characters escaped."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def rounded(value: float, digits: int = 4) -> str:
    """Show so many significant digits, with no exponent for a number of everyday size."""
    return f"{float(f'{value:.{digits}g}'):.12g}"


def listed(texts: Iterable[str], limit: int = 8) -> str:
    """Show the first few of a user's names or values in a message."""
    items = list(texts)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quoted, items[:limit])) + more
