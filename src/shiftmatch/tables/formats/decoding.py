"""From a file's bytes to lines of text: compression, byte-order marks and encodings."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from shiftmatch.tables.options import Notes

LONGEST_LINE = 1 << 24
_SAMPLE_BYTES = 1 << 16
_DECOMPRESSORS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
DAMAGED_STREAM = (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error)
_MARKS = {  # UTF-32's mark begins with UTF-16's, so it is tried first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_UNDECODED = re.compile("[\udc80-\udcff]")


def open_bytes(path: Path) -> IO[bytes]:
    """Open a file, through its decompressor if it has one."""
    with path.open("rb") as file:
        start = file.read(10)
    opener = next((f for magic, f in _DECOMPRESSORS.items() if re.match(magic, start)), open)
    return opener(path, "rb")


def read_lines(path: Path, origin: str, encoding: str | None, notes: Notes) -> Iterator[str]:
    """Yield lines with their endings. In a UTF-8 file, a line that is not UTF-8 is cp1252."""
    with open_bytes(path) as file:
        codec = encoding or _detect(file.read(_SAMPLE_BYTES), origin)
        file.seek(0)
        lenient = encoding is None and codec == "utf-8"
        try:
            text = io.TextIOWrapper(file, codec, "surrogateescape" if lenient else "strict", "")
        except LookupError:
            raise ValueError(f"--encoding {codec} is not a known text encoding.") from None
        try:
            for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
                if len(line) == LONGEST_LINE:
                    raise ValueError(f"{origin}, row {number} is over {LONGEST_LINE:,} characters.")
                if not line.isascii():
                    if _UNDECODED.search(line):
                        line = line.encode(codec, "surrogateescape").decode("cp1252", "replace")
                        sentence = "read {rows} as cp1252, not UTF-8 (--encoding changes this)."
                        notes.tally(f"{origin}: {sentence}", [number])
                    line = line.lstrip("\ufeff")  # joined files have marks in the middle
                if line := line.rstrip("\x1a\0"):  # end-of-file marks and padding
                    yield line
        except UnicodeError as error:
            raise ValueError(
                f"{origin} is not valid {codec} ({error}). Name its encoding with --encoding."
            ) from None


def _detect(sample: bytes, origin: str) -> str:
    for mark, codec in _MARKS.items():
        if sample.startswith(mark):
            return codec
    if b"\0" in sample.rstrip(b"\0"):
        even, odd = sample[::2].count(0), sample[1::2].count(0)
        if max(even, odd) > len(sample) / 4 and min(even, odd) < len(sample) / 40:
            return "utf-16-be" if even > odd else "utf-16-le"
        raise ValueError(
            f"{origin} has NUL bytes, so it is not text, nor is it another known format."
        )
    # Western text has a foreign byte here and there. Other scripts have them in long runs.
    runs = re.findall("[\udc80-\udcff]+", sample.decode("utf-8", "surrogateescape")[:-3])
    if sum(len(run) for run in runs if len(run) > 2) > sum(map(len, runs)) / 2:
        from charset_normalizer import from_bytes

        guess = from_bytes(sample).best()
        raise ValueError(
            f"{origin} is neither UTF-8 nor cp1252. Name its encoding with --encoding"
            + (f"; it looks like {guess.encoding}." if guess else ".")
        )
    return "utf-8"
