"""What a user can say about their files, and what reading them has to say back.

Nothing heavy is imported here, because the command's help needs this module.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import islice

_SHOWN_CHARACTERS = 40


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


@dataclass(frozen=True)
class FeatureOptions:
    """How to turn columns into numbers. ``kinds`` maps a column's name to the kind it must get."""

    kinds: dict[str, str] = field(default_factory=dict)
    scale: str = "pooled"
    unit_rows: bool = False
    keep_markers: bool = False  # columns that only tell the files apart, which are a shift too


class Notes:
    """Everything that was skipped, guessed or filled in, each said once however a file is cut."""

    def __init__(self) -> None:
        self._entries: dict[str, tuple[int, list[str]]] = {}

    def add(self, sentence: str) -> None:
        self._entries.setdefault(sentence, (0, []))

    def tally(self, sentence: str, lines: Collection[int]) -> None:
        """Count rows under a sentence, in which ``{rows}`` stands for their number and places."""
        if len(lines):
            count, first = self._entries.get(sentence, (0, []))
            self._entries[sentence] = count + len(lines), [*first, *map(str, islice(lines, 3))][:3]

    def sentences(self) -> list[str]:
        return [
            sentence.replace("{rows}", _rows(count, first)) if count else sentence
            for sentence, (count, first) in self._entries.items()
        ]


def _rows(count: int, first: list[str]) -> str:
    if count == 1:
        return f"row {first[0]}"
    return f"{count:,} rows ({', '.join(first)}{', ...' if count > len(first) else ''})"


def quoted(text: str) -> str:
    """Show a user's text in a message, cut short and with control characters escaped."""
    return repr(text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "...")


def listed(texts: Iterable[str], limit: int = 8) -> str:
    """Show the first few of a user's names or values in a message."""
    items = list(texts)
    more = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quoted, items[:limit])) + more
