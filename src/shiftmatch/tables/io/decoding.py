"""From a file's bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from shiftmatch.tables.io.archives import decompressed
from shiftmatch.tables.options import Notes, ReadOptions, listed

LONGEST_LINE = 1 << 24
_SAMPLE_BYTES, _BLOCK, _WHOLE_BLOCK = 1 << 25, 1 << 22, 1 << 26
_UNICODE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_LATIN = ["cp1250", "cp1252", "cp1254", "cp1257", "cp850", "iso8859-2", "mac-roman"]
_OTHER = ["cp1251", "cp1253", "cp1255", "cp1256", "cp866", "cp874", "koi8-r"]
_OTHER += ["cp932", "euc-jp", "gb18030", "big5", "cp949"]
_WESTERN_LEAD = 0.02  # in chardet's confidence, as a few accents fit many code pages


def read_lines(path: Path, origin: str, options: ReadOptions, notes: Notes) -> Iterator[list[str]]:
    """Yield blocks of lines, with their endings. Scraped text has a few bytes that do not fit."""
    try:
        "a".encode(options.encoding or "utf-8")
    except LookupError:
        raise ValueError(f"--encoding {options.encoding} is not a known text encoding.") from None
    with decompressed(path) as file:
        codec = _encoding(file.read(_SAMPLE_BYTES), options.encoding, origin, notes)
        file.seek(0)
        text, n_lines = io.TextIOWrapper(file, codec, "replace", newline=""), 0
        while block := text.read(_WHOLE_BLOCK if options.whole else _BLOCK):
            # Joined files have byte-order marks within, and old ones have padding at the end.
            block = (block + text.readline(LONGEST_LINE)).replace("\ufeff", "").rstrip("\x1a\0")
            lines = io.StringIO(block, newline="").readlines()
            if "\ufffd" in block:
                rows = [n for n, line in enumerate(lines, n_lines + 1) if "\ufffd" in line]
                if len(rows) > 3 + len(lines) / 100 or lines[-1].endswith("\ufffd"):
                    raise ValueError(
                        f"{origin} is not valid {codec} (see row {rows[0]}). It may be cut off, "
                        "or mix encodings, or need --encoding."
                    )
                notes.tally(f"{origin}: {{rows}} had bytes that are not {codec}.", rows)
            n_lines += len(lines)
            yield lines


def _encoding(start: bytes, given: str | None, origin: str, notes: Notes) -> str:
    """Unicode shows itself, so ``given`` is only for a file in a national encoding."""
    if start.startswith(codecs.BOM_UTF8):
        return "utf-8"
    # chardet knows prose, and is misled by a table's numbers and repeated values.
    lines = islice(filterfalse(bytes.isascii, start.splitlines()), 2000)
    cells = [
        *dict.fromkeys(filterfalse(bytes.isascii, re.split(rb'[\0-\x1f,;"]', b"\n".join(lines))))
    ]
    sample = (
        start
        if b"\0" in start[:4096].rstrip(b"\0")
        else b"".join(b"\n%s\n" % cell for cell in cells)
    )
    has_runs = re.search(rb"[\x80-\xff]{2}", sample)  # as any script but the Latin has
    found = chardet.detect_all(
        sample,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=_UNICODE + _LATIN + (_OTHER if has_runs else []),
        no_match_encoding=None,
        empty_input_encoding=None if given and "utf" not in given.lower() else "utf-8",
    )
    best = max(found, key=lambda f: f["confidence"] + _WESTERN_LEAD * (f["encoding"] == "cp1252"))
    if not (
        codec := best["encoding"] if best["encoding"] in _UNICODE else given or best["encoding"]
    ):
        raise ValueError(f"{origin} is not text, nor is it another known format.")
    if codec not in _UNICODE and not given:
        shown = listed(cell.decode(codec, "replace") for cell in cells[:2])
        sentence = f"{origin}: read as {codec}, as in {{texts}} (--encoding changes this)."
        notes.collect(sentence, [shown], quotes=True)
    return codec
