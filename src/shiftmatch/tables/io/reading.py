"""Read any supported file as a table. The format is told from the bytes, not from the name."""

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from shiftmatch.tables.io.archives import unpack
from shiftmatch.tables.io.columnar import is_columnar, read_columnar
from shiftmatch.tables.io.decoding import read_lines
from shiftmatch.tables.io.delimited import read_delimited
from shiftmatch.tables.io.matlab import load_matlab
from shiftmatch.tables.io.matrices import load_numpy, matrix_tables, read_svmlight
from shiftmatch.tables.io.records import read_records
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.io.workbook import read_workbook
from shiftmatch.tables.options import READING_FLAGS, Notes, ReadOptions, quoted
from shiftmatch.tables.table import Table

_SVMLIGHT_LINE = re.compile(r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)*")
_JSON = re.compile(r'((#|//|```).*\n)*\s*(\[\s*)?\{\s*("|\}\s*[{,])')
_NPZ = re.compile(rb"(?s)PK\x03\x04.{26}[^/]*?\.npy")  # the name of its first member
_LAYOUT_OPTIONS = ("delimiter", "header", "names", "skip_rows")
_UNSUPPORTED = {
    rb"%PDF": "a PDF document",
    rb"FEA1\0": "a Feather file of version 1",
    rb"7z\xbc\xaf|Rar!\x1a": "a 7z or RAR archive",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}


def split_part(name: str) -> tuple[Path, str]:
    """Split FILE:SHEET, FILE:MEMBER or FILE:VARIABLES, unless a file has that whole name."""
    for end in () if os.path.exists(name) else reversed(range(len(name))):
        if name[end] == ":" and os.path.isfile(name[:end]):
            return Path(name[:end]), name[end + 1 :]
    return Path(name), ""


def read_chunks(
    name: str, options: ReadOptions, notes: Notes, *, remembered: Mapping[str, Any] | None = None
) -> Iterator[Table]:
    """Yield a file's rows in order, in tables of bounded size. "-" is standard input.

    ``remembered`` holds a model's reading options, which apply where ``options`` is silent.
    """
    path, part = split_part(name)
    origin = "standard input" if name == "-" else name
    n_rows = 0
    with ExitStack() as stack:

        def scratch() -> Path:
            return Path(stack.enter_context(tempfile.TemporaryDirectory())) / "input"

        file = _seekable(path, scratch)
        with naming_damage(origin):
            file, part = unpack(file, part, origin, scratch)
            if remembered:
                options = _recall(remembered, file, part, origin, options, notes)
            for table in _read_format(file, part, origin, options, notes):
                n_rows += len(table)
                yield table
    if not n_rows:
        raise ValueError(f"{origin} has no rows.")


@contextmanager
def naming_damage(origin: str) -> Iterator[None]:
    """Turn a library's error in reading a file into one that names the file."""
    try:
        yield
    except pa.ArrowMemoryError as error:
        raise ValueError(f"{origin} is damaged, or too large for memory ({error}).") from None
    except BaseException as error:  # on damage, the libraries raise errors of every type
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        if type(error) is ValueError and (origin in str(error) or "--" in str(error)):
            raise
        if isinstance(error, MemoryError | PermissionError):
            raise
        cause = f"{type(error).__name__}: {error}"
        raise ValueError(f"{origin} is damaged or incomplete ({cause}).") from error


def read_any(data: Any, title: str, options: ReadOptions, notes: Notes) -> Table:
    """Read a whole file, or a data frame that messages call ``title``."""
    if isinstance(data, str | os.PathLike):
        return read_table(os.fspath(data), options, notes)
    return frame_table(data, title, options)


def read_table(
    name: str, options: ReadOptions, notes: Notes, *, remembered: Mapping[str, Any] | None = None
) -> Table:
    """Read a whole file."""
    chunks = read_chunks(name, replace(options, whole=True), notes, remembered=remembered)
    return joined_tables(list(chunks))


def joined_tables(chunks: list[Table]) -> Table:
    last = chunks[-1]
    if len(chunks) == 1:
        return last
    columns = [pa.concat_arrays(parts) for parts in zip(*(c.columns for c in chunks), strict=True)]
    lines = np.concatenate([chunk.lines for chunk in chunks])
    unreadable = {name: kind for chunk in chunks for name, kind in chunk.unreadable.items()}
    table = replace(last, columns=columns, lines=lines, unreadable=unreadable)
    if last.block is None:
        return table
    blocks = [chunk.block for chunk in chunks if chunk.block is not None]
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize(block.shape[0], width)
    return replace(table, block=sparse.vstack(blocks, format="csr"))


def _recall(
    remembered: Mapping[str, Any],
    path: Path,
    part: str,
    origin: str,
    options: ReadOptions,
    notes: Notes,
) -> ReadOptions:
    """Where to find the table is recalled only for a file that does not show its columns itself."""
    silent = ReadOptions()
    unset = {k: v for k, v in remembered.items() if getattr(options, k) == getattr(silent, k)}
    recalled = {key: value for key, value in unset.items() if key not in _LAYOUT_OPTIONS}
    if recalled != unset:
        try:
            first = next(_read_format(path, part, origin, replace(options, **recalled), Notes()))
            is_plain = first.named and all(
                n in first for n in filter(options.is_used, options.expected) if n != options.label
            )
        except (ValueError, StopIteration):
            is_plain = False
        recalled = recalled if is_plain else unset
    if recalled:
        flags = ", ".join(READING_FLAGS[key] for key in recalled)
        notes.add(f"{origin}: read with the model's own settings of {flags}.")
    return replace(options, **recalled)


def _seekable(path: Path, scratch: Callable[[], Path]) -> Path:
    """A pipe can be read only once, so it is copied."""
    piped = str(path) == "-"
    if not piped and (path.is_file() or path.is_dir()):
        return path
    if not piped and not path.is_fifo():
        raise ValueError(
            f"{path} {'is a device, not a file' if path.exists() else 'does not exist'}."
        )
    with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as pipe:  # noqa: SIM117
        with (copy := scratch()).open("wb") as file:
            shutil.copyfileobj(pipe, file)
    return copy


def _read_format(
    path: Path, part: str, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    if not part and is_columnar(path):
        return read_columnar(path, origin, options)
    with path.open("rb") as file:
        start = file.read(512)
    if start.startswith(b"\x93NUMPY") or _NPZ.match(start):
        return matrix_tables(load_numpy(path, origin), part, origin, options, notes)
    if start.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        return read_workbook(path, part, origin, options, notes)
    if start.startswith(b"MATLAB") and start[126:128] in (b"IM", b"MI"):
        return matrix_tables(load_matlab(path, origin), part, origin, options, notes)
    if part:
        raise ValueError(f"{origin}: there is no sheet, member or variable {quoted(part)}.")
    for kind in (kind for magic, kind in _UNSUPPORTED.items() if re.match(magic, start)):
        raise ValueError(f"{origin} is {kind}. Save the table as CSV, .xlsx or Parquet.")

    blocks = read_lines(path, origin, options, notes)
    first = next(blocks, [])
    if any("\0" in line for line in first[:20]):
        raise ValueError(f"{origin} has NUL bytes, so it is not text, nor another known format.")
    if _JSON.match("".join(first[:20])):
        return read_records(path, origin, options, notes)
    if options.delimiter is None and _is_svmlight(first[:20]):
        return read_svmlight(chain(first, chain.from_iterable(blocks)), origin, options)
    return read_delimited(chain([first], blocks), origin, options, notes)


def _is_svmlight(head: list[str]) -> bool:
    lines = [text for line in head if (text := line.partition("#")[0].strip())]
    matching = [line for line in lines if _SVMLIGHT_LINE.fullmatch(line)]
    return len(matching) > len(lines) / 2 and any(":" in line for line in matching)
