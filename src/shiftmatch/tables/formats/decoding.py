"""From a file's bytes to lines of text."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import chardet

from shiftmatch.tables.options import Notes, ReadOptions, listed

LONGEST_LINE = 1 << 24
_SAMPLE_BYTES, _BLOCK, _WHOLE_BLOCK = 1 << 16, 1 << 22, 1 << 26
_OPENERS: dict[bytes, Any] = {rb"\x1f\x8b": gzip, rb"BZh\d1AY&SY": bz2, rb"\xfd7zXZ": lzma, b"": io}
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]


def read_lines(path: Path, origin: str, options: ReadOptions, notes: Notes) -> Iterator[list[str]]:
    """Yield blocks of lines, with their endings."""
    with path.open("rb") as file:
        start = file.read(10)
    with next(m for magic, m in _OPENERS.items() if re.match(magic, start)).open(
        path, "rb"
    ) as file:
        codec = options.encoding or _encoding(file, origin, notes)
        file.seek(0)
        try:
            # Scraped text has a stray byte here and there, which should not cost the whole file.
            errors = "replace" if codec == "utf-8" and not options.encoding else "strict"
            text, n_lines = io.TextIOWrapper(file, codec, errors, newline=""), 0
            while block := text.read(_WHOLE_BLOCK if options.whole else _BLOCK):
                # Joined files have byte-order marks within, and old ones have padding at the end.
                block = (block + text.readline(LONGEST_LINE)).replace("\ufeff", "").rstrip("\x1a\0")
                lines = io.StringIO(block, newline="").readlines()
                if errors == "replace" and "\ufffd" in block:
                    rows = [n for n, line in enumerate(lines, n_lines + 1) if "\ufffd" in line]
                    notes.tally(
                        f"{origin}: {{rows}} had bytes that are not UTF-8 (--encoding).", rows
                    )
                n_lines += len(lines)
                yield lines
        except LookupError:
            raise ValueError(f"--encoding {codec} is not a known text encoding.") from None
        except UnicodeError as error:
            raise ValueError(
                f"{origin} is not text, or not valid {codec.lower()} ({error}). See --encoding."
            ) from None


def _encoding(file: Any, origin: str, notes: Notes) -> str:
    """Judge the first block that has anything to show."""
    blocks = iter(lambda: file.read(_SAMPLE_BYTES), b"")
    first = next(blocks, b"")
    sample = next((b for b in chain([first], blocks) if not b.isascii()), first) + file.read(4)
    codec = chardet.detect(sample, include_encodings=_ENCODINGS)["encoding"] or "utf-8"
    if codec == "Windows-1252":
        words = re.findall(r"\w*[^\0-\x7f]+\w*", sample.decode(codec, "replace"))
        if 2 * sum(not re.search(r"[^\0-\x7f]{3}", word) for word in words) < len(words):
            raise ValueError(f"{origin} is neither UTF-8 nor cp1252. Name its --encoding.")
        notes.add(f"{origin}: read as cp1252, as in {listed(words, 2)} (--encoding changes this).")
    return codec
