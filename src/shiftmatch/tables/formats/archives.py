"""From compressed files, archives and folders to the file that holds the table."""

import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from xopen import xopen

from shiftmatch.tables.options import listed

_ANY_SIZE, _LARGEST_RATIO, _LAYERS = 1 << 28, 200, 4
_WORKBOOK = {"xl/workbook.xml", "xl/workbook.bin", "META-INF/manifest.xml"}
_HIDDEN = re.compile(r"(^|/)(\.|_[^/=.]*(/|$))")  # such as .crc files, _SUCCESS and __MACOSX


@contextmanager
def decompressed(path: Path) -> Iterator[Any]:
    # xopen gets no name, which it would trust, and no threads, for which it starts programs.
    with (
        path.open("rb") as file,
        xopen(open(file.fileno(), "rb", closefd=False), "rb", threads=0) as stream,
    ):
        yield stream


def unpack(path: Path, part: str, origin: str, scratch: Callable[[], Path]) -> tuple[Path, str]:
    """Return a table's file or Parquet folder, and the rest of ``part``. Text stays compressed."""
    limit = max(_ANY_SIZE, _LARGEST_RATIO * path.stat().st_size)
    too_large = ValueError(f"{origin} unpacks to over {limit >> 20:,} MB, the limit for its size.")
    for layer in range(_LAYERS):
        if path.is_dir():
            path, part = _member(path, part, origin, is_archive=layer > 0)
        if path.is_dir():
            return path, part
        with decompressed(path) as stream, path.open("rb") as file:
            is_compressed = (start := stream.read(512)) != file.read(512)
            if is_compressed and stream.seek(limit) and stream.read(1):
                raise too_large
            if is_compressed and b"\0" in start:
                stream.seek(0)
                with (path := scratch()).open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            elif start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start:
                with tarfile.open(path) as tar:
                    if sum(member.size for member in tar) > limit:
                        raise too_large
                    files = (member for member in tar if member.isfile())
                    tar.extractall(path := scratch(), files, filter="data")
            elif start.startswith(b"PK\3\4"):
                with ZipFile(path) as archive:
                    if any(member.flag_bits & 1 for member in archive.filelist):
                        raise ValueError(f"{origin} is password-protected. Unpack it first.")
                    if sum(member.file_size for member in archive.filelist) > limit:
                        raise too_large
                    if _WORKBOOK.intersection(archive.namelist()) or is_npz(path):
                        return path, part
                    archive.extractall(path := scratch())
            else:
                return path, part
    raise ValueError(f"{origin} has too many archives within archives. Unpack it first.")


def files_in(folder: Path) -> list[str]:
    """Return the names in natural order, with part-2 before part-10."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    shown = (name for name in names if not _HIDDEN.search(name))
    return sorted(shown, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def is_npz(path: Path) -> bool:
    with ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())


def is_columnar(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(re.match(rb"PAR[1E]\x15|ARROW1\0|FEA1\0|\xff{4}", file.read(8)))


def _member(folder: Path, part: str, origin: str, is_archive: bool) -> tuple[Path, str]:
    names, (wanted, _, rest) = files_in(folder), part.partition(":")
    if len(chosen := [name for name in names if wanted in (name, Path(name).name)]) == 1:
        return folder / chosen[0], rest
    if any((folder / log).exists() for log in ("_delta_log", ".hoodie")):
        raise ValueError(f"{origin} keeps old versions of its rows. Export it as Parquet.")
    if len(names) == 1 and "=" not in names[0]:
        return folder / names[0], part
    # An archive may as well hold train.parquet and test.parquet, but parts have numbers.
    parts = (name for name in names if not is_archive or re.search(r"\d", Path(name).stem))
    if not part and 0 < len(names) == sum(is_columnar(folder / name) for name in parts):
        return folder, part
    kind, start = ("an archive", "FILE:") if is_archive else ("a folder", "FOLDER/")
    holds = f"{listed(names)}. Name one, as in {start}{names[0]}" if names else "no files."
    raise ValueError(f"{origin} is {kind} of {holds}")
