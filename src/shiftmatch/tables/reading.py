"""Read any supported file as a table. The format is told from the bytes, not from the name."""

import os
import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from shiftmatch.tables.formats.columnar import read_parquet
from shiftmatch.tables.formats.decoding import read_lines
from shiftmatch.tables.formats.delimited import read_delimited
from shiftmatch.tables.formats.matlab import load_matlab
from shiftmatch.tables.formats.matrices import load_numpy, matrix_tables, read_svmlight
from shiftmatch.tables.formats.typed import frame_table
from shiftmatch.tables.options import READING_FLAGS, Notes, ReadOptions
from shiftmatch.tables.table import Table

_SVMLIGHT_LINE = re.compile(r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)*")
_LAYOUT_OPTIONS = ("delimiter", "header", "names", "skip_rows")
_UNSUPPORTED = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    rb"%PDF": "a PDF document",
    rb'\s*(\[\s*)?\{\s*"': "JSON",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "HTML or XML",
}


def split_part(name: str) -> tuple[Path, str | None]:
    """Split FILE:SHEET or FILE:VARIABLES, unless a file has that whole name."""
    file, _, part = name.rpartition(":")
    if file and part and not Path(name).exists() and Path(file).is_file():
        return Path(file), part
    return Path(name), None


def read_chunks(
    name: str, options: ReadOptions, notes: Notes, *, remembered: Mapping[str, Any] | None = None
) -> Iterator[Table]:
    """Yield a file's rows in order, in tables of bounded size. "-" is standard input.

    ``remembered`` holds a model's reading options, which apply where ``options`` is silent.
    """
    path, part = split_part(name)
    origin = "standard input" if name == "-" else name
    n_rows = 0
    with _seekable(path) as file:
        try:
            if remembered:
                options = _recall(remembered, file, part, origin, options, notes)
            for table in _read_format(file, part, origin, options, notes):
                n_rows += len(table)
                yield table
        except Exception as error:  # the format libraries raise errors of every type on damage
            if isinstance(error, ValueError) and (origin in str(error) or "--" in str(error)):
                raise
            if isinstance(error, MemoryError | PermissionError):
                raise
            cause = f"{type(error).__name__}: {error}"
            raise ValueError(f"{origin} is damaged or incomplete ({cause}).") from error
    if not n_rows:
        raise ValueError(f"{origin} has no rows.")


def read_any(data: Any, title: str, options: ReadOptions, notes: Notes) -> Table:
    """Read a whole file, or a data frame that messages call ``title``."""
    if isinstance(data, str | os.PathLike):
        return read_table(os.fspath(data), options, notes)
    return frame_table(data, title, options)


def read_table(
    name: str, options: ReadOptions, notes: Notes, *, remembered: Mapping[str, Any] | None = None
) -> Table:
    """Read a whole file."""
    chunks = list(read_chunks(name, replace(options, whole=True), notes, remembered=remembered))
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
    part: str | None,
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


@contextmanager
def _seekable(path: Path) -> Iterator[Path]:
    """A pipe can be read only once, so it is copied to a temporary file."""
    piped = str(path) == "-"
    if not piped and (path.is_dir() or not path.exists()):
        fault = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise ValueError(f"{path} {fault}.")
    if not piped and path.is_file():
        yield path
        return
    if not piped and not path.is_fifo():
        raise ValueError(f"{path} is a device, not a file.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder) / "input"
        with nullcontext(sys.stdin.buffer) if piped else path.open("rb") as pipe:  # noqa: SIM117
            with copy.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        yield copy


def _read_format(
    path: Path, part: str | None, origin: str, options: ReadOptions, notes: Notes
) -> Iterator[Table]:
    with path.open("rb") as file:
        start = file.read(128)
    members = []
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(path) as archive:
            members = archive.namelist()
    if "xl/workbook.xml" in members:
        from shiftmatch.tables.formats.workbook import read_workbook  # openpyxl is slow to import

        return read_workbook(path, part, origin, options, notes)
    if start.startswith(b"\x93NUMPY") or (members and all(m.endswith(".npy") for m in members)):
        return matrix_tables(load_numpy(path, origin), part, origin, options, notes)
    if start.startswith(b"MATLAB") and start[126:] in (b"IM", b"MI"):
        return matrix_tables(load_matlab(path, origin), part, origin, options, notes)
    if part is not None:
        raise ValueError(f"{origin}: only Excel, NumPy and MAT files have parts to choose from.")
    if start.startswith(b"PAR1") and not start[4:8].isalnum() and b"\x15" in start:
        return read_parquet(path, origin, options)
    kind = next((kind for magic, kind in _UNSUPPORTED.items() if re.match(magic, start)), None)
    if kind or members:
        kind = kind or "an archive, or a spreadsheet other than .xlsx"
        raise ValueError(f"{origin} is {kind}. Save the table as CSV, .xlsx or Parquet.")

    blocks = read_lines(path, origin, options, notes)
    first = next(blocks, [])
    if any("\0" in line for line in first[:20]):
        raise ValueError(f"{origin} has NUL bytes, so it is not text, nor another known format.")
    if options.delimiter is None and _is_svmlight(first[:20]):
        return read_svmlight(chain(first, chain.from_iterable(blocks)), origin, options)
    return read_delimited(chain([first], blocks), origin, options, notes)


def _is_svmlight(head: list[str]) -> bool:
    lines = [text for line in head if (text := line.partition("#")[0].strip())]
    matching = [line for line in lines if _SVMLIGHT_LINE.fullmatch(line)]
    return len(matching) > len(lines) / 2 and any(":" in line for line in matching)
