"""Read any supported file as a table. The format is told from the bytes, not from the name."""

import re
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import sparse

from shiftmatch.tables.formats.decoding import read_lines
from shiftmatch.tables.formats.delimited import read_delimited
from shiftmatch.tables.formats.matlab import load_matlab
from shiftmatch.tables.formats.matrices import load_numpy, matrix_tables, read_svmlight
from shiftmatch.tables.formats.typed import read_parquet
from shiftmatch.tables.options import Notes, ReadOptions
from shiftmatch.tables.table import Table

_SVMLIGHT_LINE = re.compile(r"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[^\s:,;]+)*")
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


def read_chunks(name: str, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    """Yield a file's rows in order, in tables of bounded size. "-" is standard input."""
    path, part = split_part(name)
    origin = "standard input" if name == "-" else name
    n_rows = 0
    with _seekable(path) as file:
        try:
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


def read_table(name: str, options: ReadOptions, notes: Notes) -> Table:
    """Read a whole file."""
    chunks = list(read_chunks(name, options, notes))
    last = chunks[-1]
    if len(chunks) == 1:
        return last
    columns = [pa.concat_arrays(parts) for parts in zip(*(c.columns for c in chunks), strict=True)]
    table = replace(last, columns=columns, lines=np.concatenate([c.lines for c in chunks]))
    if last.block is None:
        return table
    blocks = [chunk.block for chunk in chunks if chunk.block is not None]
    width = max(block.shape[1] for block in blocks)
    for block in blocks:
        block.resize(block.shape[0], width)
    return replace(table, block=sparse.vstack(blocks, format="csr"))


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
        return read_parquet(path, origin, options, notes)
    kind = next((kind for magic, kind in _UNSUPPORTED.items() if re.match(magic, start)), None)
    if kind or members:
        kind = kind or "an archive, or a spreadsheet other than .xlsx"
        raise ValueError(f"{origin} is {kind}. Save the table as CSV, .xlsx or Parquet.")

    lines = read_lines(path, origin, options.encoding, notes)
    head = list(islice(lines, 20))
    if options.delimiter is None and _is_svmlight(head):
        return read_svmlight(chain(head, lines), origin, options)
    return read_delimited(chain(head, lines), origin, options, notes)


def _is_svmlight(head: list[str]) -> bool:
    lines = [text for line in head if (text := line.partition("#")[0].strip())]
    matching = [line for line in lines if _SVMLIGHT_LINE.fullmatch(line)]
    return len(matching) > len(lines) / 2 and any(":" in line for line in matching)
