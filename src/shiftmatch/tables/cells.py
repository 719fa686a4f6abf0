"""What the text of one cell means: a gap, a number, a date, or a name in some spelling."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache

from shiftmatch.tables.options import ReadOptions

_GAPS = {"", "?", "na", "n/a", "n.a.", "nan", "null", "<na>", "\\n"}
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"}
# Among numbers these are gaps too, but among words they may be real values.
GAPS_AMONG_NUMBERS = frozenset({"-", "--", "–", "—", ".", "none"})
TRUTH_VALUES = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\u00ad"))
_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)} | {0x2212: 0x2D, 0x2013: 0x2D}
_ORNAMENTS = re.compile(r"^(?:USD|EUR|GBP|CHF) ?| ?(?:USD|EUR|GBP|CHF)$| ?[$€£¥₹] ?")
_PLAIN_NUMBER = re.compile(r"[-+]?(?:0|[1-9]\d{0,30})(?:\.\d{1,30})?(?:e[-+]\d\d)?", re.ASCII)
_NUMBER = {
    mark: re.compile(
        rf"(\d*|[1-9]\d{{0,2}}(?:[{group} '’]\d{{2}})*(?:[{group} '’]\d{{3}})+)"
        rf"(?:[{mark}](\d*))?(e[-+]?\d+)?",
        re.ASCII | re.IGNORECASE,
    )
    for mark, group in (".,", ",.")
}
_DURATION = re.compile(
    r"(?:(-?\d{1,9}) days?)?(?:,? ?\+?(\d{1,9}):([0-5]\d):([0-5]\d(?:\.\d{1,9})?))?", re.ASCII
)
_LONGEST_NUMBER = 100
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(?:\d\d)?"
    rf"|\d\d?(?:\.|st|nd|rd|th)?[- ]{_MONTH}[- ]\d{{2,4}}"
    rf"|{_MONTH} \d\d?(?:st|nd|rd|th)?,? \d{{4}})"
    r"(?:(?:t|,? )\d\d?:\d\d.{0,25})?",
    re.IGNORECASE,
)


def fold(text: str) -> str:
    """Return the form in which spellings that differ only in case or spacing are equal."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_INVISIBLE)
    return " ".join(text.casefold().split())


@lru_cache(1 << 16)
def name_key(name: str) -> str:
    """Return the form in which column names are compared."""
    return fold(name.replace("_", " ")) or name


def exact_key(text: str) -> str:
    """Return a form that keeps spellings apart. A number is still equal to itself in any."""
    key = value_key(text)
    return key if _PLAIN_NUMBER.fullmatch(key) else unicodedata.normalize("NFC", text)


def value_key(text: str) -> str:
    """Return the form in which labels and categories are compared: 1.0 is 1, but 01 is not."""
    key = fold(text).replace("−", "-").replace("’", "'")
    key = key.removesuffix(".") or key
    number = key.replace(",", ".") if re.fullmatch(r"-?\d+,\d\d?", key) else key
    if _PLAIN_NUMBER.fullmatch(number):
        digits = f"{Decimal(number):f}"
        return (
            (digits.rstrip("0").rstrip(".") if "." in digits else digits) if float(digits) else "0"
        )
    return key


def key_function(exact: bool) -> Callable[[str], str]:
    return exact_key if exact else value_key


def is_id_column(options: ReadOptions, column: str) -> bool:
    return options.id_column is not None and name_key(column) == name_key(options.id_column)


def gap_words(options: ReadOptions, column: str | None = None) -> frozenset[str]:
    """Return the lower-case texts that mean "no value"."""
    if column and is_id_column(options, column):
        return frozenset({""})
    words = _GAPS | _SPREADSHEET_ERRORS | {word.strip().lower() for word in options.missing}
    return frozenset(words - {word.strip().lower() for word in options.not_missing})


def readings(text: str) -> dict[str, float]:
    """Return the number that a text spells under each decimal mark that makes sense of it."""
    if len(text) > _LONGEST_NUMBER:
        return {}
    text = " ".join(text.translate(_TO_ASCII).split())
    text = text.removeprefix("'").removeprefix('="').removesuffix('"')  # spreadsheets' text marks
    text = _ORNAMENTS.sub("", text)
    sign, shift = "", 0
    if text.startswith("(") and text.endswith(")"):
        sign, text = "-", text[1:-1]
    elif text.startswith(("-", "+")):
        sign, text = text[0], text[1:]
    elif text.endswith("-"):
        sign, text = "-", text[:-1]
    if text.endswith("%"):
        shift, text = -2, text[:-1].rstrip()
    if text.lower() in ("inf", "infinity"):
        return dict.fromkeys(_NUMBER, float("inf"))
    found = {}
    for mark, pattern in _NUMBER.items():
        if (match := pattern.fullmatch(text)) and (match[1] or match[2]):
            whole, exponent = re.sub(r"\D", "", match[1]), int((match[3] or "e0")[1:])
            found[mark] = float(f"{sign}0{whole}.{match[2] or 0}e{exponent + shift}")
    return found


def decimal_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that these texts prove, or None if they prove neither or both."""
    proofs = (readings(text) for text in set(texts) if "." in text or "," in text)
    marks = {mark for found in proofs if len(found) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None


def seconds(text: str) -> float | None:
    """Return a duration as pandas, Python and spreadsheets write it, or None."""
    if not (match := _DURATION.fullmatch(text)) or not text:
        return None
    days, hours, minutes, rest = (float(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + rest


def is_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None
