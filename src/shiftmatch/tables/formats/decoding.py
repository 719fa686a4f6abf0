"""From a file's bytes to lines of text."""

import codecs
import io
import re
from collections.abc import Iterator
from itertools import filterfalse, islice
from pathlib import Path

import chardet

from shiftmatch.tables.formats.archives import decompressed
from shiftmatch.tables.options import Notes, ReadOptions, listed

LONGEST_LINE = 1 << 24
_SAMPLE_BYTES, _SAMPLE_LINES, _BLOCK, _WHOLE_BLOCK = 1 << 25, 2000, 1 << 22, 1 << 26
_WIDE = ["utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_LATIN = ["cp1250", "cp1252", "cp1254", "cp1257", "iso8859-2", "mac-roman"]
_OTHER = ["cp1251", "cp1253", "cp1255", "cp1256", "cp866", "cp874", "koi8-r"]
_OTHER += ["cp932", "euc-jp", "gb18030", "big5", "cp949"]
_WESTERN_LEAD = 0.02  # in chardet's confidence, as a few accents fit many code pages
_STRAY = re.compile("[\udc80-\udcff]")


def read_lines(path: Path, origin: str, options: ReadOptions, notes: Notes) -> Iterator[list[str]]:
    """Yield blocks of lines, with their endings."""
    try:
        codec = codecs.lookup(options.encoding or "utf-8").name
        with decompressed(path) as file:
            codec = _encoding(file.read(_SAMPLE_BYTES), options.encoding, origin, notes)
            file.seek(0)
            text, n_lines = io.TextIOWrapper(file, codec, "surrogateescape", newline=""), 0
            while block := text.read(_WHOLE_BLOCK if options.whole else _BLOCK):
                # Joined files have byte-order marks within, and old ones have padding at the end.
                block = (block + text.readline(LONGEST_LINE)).replace("\ufeff", "").rstrip("\x1a\0")
                lines = io.StringIO(block, newline="").readlines()
                if not block.isascii() and _STRAY.search(block):
                    rows = [n for n, line in enumerate(lines, n_lines + 1) if _STRAY.search(line)]
                    if len(rows) > 3 + len(lines) / 100:  # scraped text has a few
                        raise UnicodeError(f"see row {rows[0]}")
                    notes.tally(f"{origin}: {{rows}} had bytes that are not {codec}.", rows)
                    lines = [_STRAY.sub("\ufffd", line) for line in lines]
                n_lines += len(lines)
                yield lines
    except LookupError:
        raise ValueError(f"--encoding {options.encoding} is not a known text encoding.") from None
    except UnicodeError as error:
        advice = "Pass --encoding, or if the file mixes encodings, save it in one."
        raise ValueError(f"{origin} is not valid {codec} ({error}). {advice}") from None


def _encoding(start: bytes, given: str | None, origin: str, notes: Notes) -> str:
    """Unicode shows itself, so ``given`` is only for a file that does not."""
    foreign, allowed = list[bytes](), _WIDE
    if start.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if b"\0" not in start[:4096].rstrip(b"\0"):  # as there are in UTF-16 and in what is not text
        if start.isascii():  # the rest of the file may be more than ASCII
            return given if given and "\n".encode(given) == b"\n" else "utf-8"
        # chardet knows prose, and is misled by a table's numbers and repeated values.
        lines = islice(filterfalse(bytes.isascii, start.splitlines()), _SAMPLE_LINES)
        cells = re.split(rb'[\0-\x1f,;"]', b"\n".join(lines))
        foreign = list(dict.fromkeys(filterfalse(bytes.isascii, cells)))
        valid = [cell for cell in foreign if cell.decode(errors="ignore").encode() == cell]
        if 2 * sum(len(cell) > 4 for cell in valid) >= len(foreign) - len(valid):
            return "utf-8"  # a shorter cell may be valid by chance
        if given:
            return given
        start = b"\n".join([b"", *foreign, b""])
        # In other scripts, foreign bytes come in runs.
        allowed = _LATIN + _OTHER if re.search(rb"[\x80-\xff]{2}", start) else _LATIN
    found = chardet.detect_all(
        start,
        ignore_threshold=True,
        compat_names=False,
        include_encodings=allowed,
        no_match_encoding=None,
    )
    best = max(found, key=lambda f: f["confidence"] + _WESTERN_LEAD * (f["encoding"] == "cp1252"))
    if not (codec := best["encoding"] or given):
        raise ValueError(f"{origin} is not text, nor is it another known format.")
    if foreign:
        shown = listed(cell.decode(codec, "replace") for cell in foreign[:2])
        notes.add(f"{origin}: read as {codec}, as in {shown} (--encoding changes this).")
    return codec
