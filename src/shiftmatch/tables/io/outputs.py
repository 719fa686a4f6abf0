"""Writing files: all or nothing, never over an input, and with the user's text kept as text."""

import csv
import os
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TypeAlias

from shiftmatch.base.signals import unwinding_on_sigterm
from shiftmatch.base.types import Array

Chunks: TypeAlias = Iterable[Mapping[str, Array]]

# CSV under one of these names would open as a damaged file.
_OTHER_FORMATS = re.compile(
    r"\.(xls[bm]?|ods|(nd)?jsonl?|np[yz]|mat|feather|arrow|h5|html|t?gz|bz2|xz|zst|zip|tar)"
)
_EXCEL_ROWS = 1 << 20
_FORMULA_START = re.compile(r"\s*[-=+@]|[\t\r]")
_HARMLESS = re.compile(r"[-+]\d*[.,]?\d*(e[-+]?\d+)?", re.IGNORECASE)


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy data."""
    taken = dict.fromkeys(inputs, "an input")
    for path in filter(None, outputs):
        for other, role in taken.items():
            if _same_file(path, other):
                raise ValueError(f"Cannot write {path}: it is also {role}. Choose another name.")
            if other.is_dir() and path.resolve().is_relative_to(other.resolve()):
                raise ValueError(f"Cannot write {path}: the folder {other} is {role}.")
        folder = path.resolve().parent
        if path.exists() and not path.is_file():
            raise ValueError(f"Cannot write {path}: it is a folder or a device, not a file.")
        if not folder.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {folder} does not exist.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise ValueError(f"Cannot write {path}: permission denied.")
        taken[path] = "another output"


def check_table_name(path: Path | None) -> None:
    """Refuse a name that promises a format which ``write_table`` does not write."""
    if path and _OTHER_FORMATS.fullmatch(path.suffix.lower()):
        raise ValueError(f"Cannot write {path}: choose .csv, .tsv, .xlsx or .parquet.")


def _same_file(first: Path, second: Path) -> bool:
    if first.exists() and second.exists():
        return first.samefile(second)
    return first.resolve() == second.resolve()


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a scratch path that replaces ``path`` only if the block ends without an error."""
    check_outputs([Path(path)], [])
    final = Path(path).resolve()
    scratch = final.with_name(f".{secrets.token_hex(8)}{Path(path).suffix}")
    with unwinding_on_sigterm():
        try:
            scratch.touch(exist_ok=False)
            if final.exists():
                shutil.copymode(final, scratch)
            yield scratch
            with scratch.open("r+b") as file:
                os.fsync(file.fileno())
            scratch.replace(final)
        finally:
            scratch.unlink(missing_ok=True)


def write_text(text: str, path: Path) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def write_table(chunks: Chunks, path: Path, sheet: str = "predictions") -> None:
    """Write chunks of named columns as CSV, or as the suffix says: .tsv, .xlsx or .parquet."""
    suffix = path.suffix.lower()
    with atomic_path(path) as scratch:
        if suffix == ".xlsx":
            _write_workbook(chunks, scratch, sheet)
        elif suffix == ".parquet":
            _write_parquet(chunks, scratch)
        else:
            with scratch.open("w", encoding="utf-8", newline="") as file:
                write_csv(chunks, file, "\t" if suffix == ".tsv" else ",")


def write_csv(chunks: Chunks, file: IO[str], delimiter: str = ",") -> None:
    writer = csv.writer(file, delimiter=delimiter, lineterminator="\n")
    for index, chunk in enumerate(chunks):
        if index == 0:
            writer.writerow(map(_inert, chunk))
        writer.writerows(zip(*map(_csv_cells, chunk.values()), strict=True))


def _csv_cells(column: Array) -> Iterator[str]:
    values = column.tolist()
    if column.dtype.kind == "f":
        return map("{:.10g}".format, values)
    cell = {value: _inert(str(value)) for value in set(values)}
    return map(cell.__getitem__, values)


def _inert(text: str) -> str:
    """A leading apostrophe stops a spreadsheet from running text as a formula."""
    if _FORMULA_START.match(text) and not _HARMLESS.fullmatch(text):
        text = "'" + text
    # The csv module leaves a lone carriage return unquoted, which would start a new row.
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _write_workbook(chunks: Chunks, path: Path, title: str) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet(title)

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"  # or text that begins with = would be a formula
        return text

    n_rows = 0
    try:
        for chunk in chunks:
            rows = list(zip(*(column.tolist() for column in chunk.values()), strict=True))
            if n_rows + len(rows) >= _EXCEL_ROWS:
                raise ValueError("There are more rows than a sheet holds. Write .csv or .parquet.")
            for row in rows if n_rows else [tuple(chunk), *rows]:
                sheet.append(list(map(cell, row)))
            n_rows += len(rows)
    finally:
        book.save(path)  # also closes and removes openpyxl's own scratch file


def _write_parquet(chunks: Chunks, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    tables = (pa.table(dict(chunk)) for chunk in chunks)
    first = next(tables)
    with parquet.ParquetWriter(path, first.schema) as writer:
        writer.write_table(first)
        for table in tables:
            writer.write_table(table)
