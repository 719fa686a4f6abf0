"""Finding a data file: in the user's folder, else in the cache, else at its pinned origin."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias, TypeVar

import pooch

from shiftmatch.base.signals import unwinding_on_sigterm
from shiftmatch.datasets.origins import ORIGINS

Folder: TypeAlias = str | os.PathLike[str] | None
T = TypeVar("T")

_HOST = "https://raw.githubusercontent.com"
_TIMEOUT_SECONDS = 30
_RETRIES = 4  # after 1, 2, 3 and 4 seconds


def read_file(file: str, parse: Callable[[Path], T], data_home: Folder) -> T:
    """Find a file and parse it. An error names the file."""
    path = locate(file, data_home)
    try:
        return parse(path)
    except MemoryError:
        raise
    except Exception as error:  # The MAT, HDF5 and ZIP readers share no base class of errors.
        raise ValueError(f"{path} is damaged or is not the expected file: {error}") from error


def locate(file: str, data_home: Folder) -> Path:
    """Return the path of ``folder/name``. Nothing is downloaded when the user names a folder."""
    home = data_home if data_home is not None else os.environ.get("SHIFTMATCH_DATA")
    if not home:
        return _download(file)
    path = Path(home).expanduser() / file
    if not path.is_file():
        advice = "Put it there."
        if _origin(file):
            advice = "Put it there, or name no folder (and unset SHIFTMATCH_DATA) to download it."
        raise FileNotFoundError(f"The data folder {home} has no file {file}. {advice}")
    return path


def _origin(file: str) -> tuple[str, str] | None:
    for origin, checksums in ORIGINS.items():
        if file in checksums:
            return f"{_HOST}/{origin}/{Path(file).name}", checksums[file]
    return None


def _download(file: str) -> Path:
    by_hand = f"Put it at FOLDER/{file}, and pass data_home=FOLDER or set SHIFTMATCH_DATA=FOLDER."
    origin = _origin(file)
    if origin is None:
        raise FileNotFoundError(f"{file} has no pinned public origin to download from. {by_hand}")
    url, checksum = origin
    cache = pooch.Pooch(
        Path(os.environ.get("SHIFTMATCH_CACHE") or pooch.os_cache("shiftmatch")),
        base_url="",
        registry={file: checksum},
        urls={file: url},
        retry_if_failed=_RETRIES,
    )
    try:
        with unwinding_on_sigterm():
            found = cache.fetch(file, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as ValueError.
        raise OSError(f"Could not download {url}: {error} {by_hand}") from error
    return Path(found)
