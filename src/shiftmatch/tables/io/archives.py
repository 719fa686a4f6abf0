"""From compressed files, archives and folders to the files that hold the table."""

import re
import shutil
import tarfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import filterfalse
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from xopen import xopen

from shiftmatch.tables.options import listed

_ANY_SIZE, _LARGEST_RATIO = 1 << 28, 200
_ONE_TABLE = re.compile(r"xl/workbook\.(xml|bin)|META-INF/manifest\.xml|[^/]*\.npy")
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
    """Return a table's file or its folder of parts, and the rest of ``part``."""
    if path.is_dir():
        return _member(path, part, origin, is_archive=False)
    limit = max(_ANY_SIZE, _LARGEST_RATIO * path.stat().st_size)
    with decompressed(path) as stream:
        start = stream.read(512)
        size = stream.seek(limit) and limit + len(stream.read(1))
    kind = "tar" if start[257:263] in (b"ustar\0", b"ustar ") and b"\0" in start else None
    if kind:
        with tarfile.open(path) as tar:
            size = size if size > limit else sum(member.size for member in tar)
    elif start.startswith(b"PK\3\4"):
        with ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.filelist)
            kind = None if any(map(_ONE_TABLE.fullmatch, archive.namelist())) else "zip"
    if size > limit:
        raise ValueError(f"{origin} unpacks to over {limit >> 20:,} MB, the limit for its size.")
    if kind is None:
        return path, part
    shutil.unpack_archive(path, folder := scratch(), kind, filter="data" if kind == "tar" else None)
    return _member(folder, part, origin, is_archive=True)


def files_in(folder: Path) -> list[str]:
    """Return the names in natural order, with part-2 before part-10."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    names = filterfalse(_HIDDEN.search, (path.relative_to(folder).as_posix() for path in paths))
    return sorted(names, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))


def arrow_format(path: Path) -> str | None:
    with path.open("rb") as file:
        return {b"PAR1\x15": "parquet", b"ARROW": "ipc"}.get(file.read(5))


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
    if not part and 0 < len(names) == sum(bool(arrow_format(folder / name)) for name in parts):
        return folder, part
    kind, start = ("an archive", "FILE:") if is_archive else ("a folder", "FOLDER/")
    holds = f"{listed(names)}. Name one, as in {start}{names[0]}" if names else "no files."
    raise ValueError(f"{origin} is {kind} of {holds}")
