"""The container of a model file: an uncompressed zip of one JSON document and NumPy arrays.

The zip's comment, which is the file's last bytes, gives the format version and then the SHA-256
of every byte before the digest. Nothing is parsed until that matches.
"""

import hashlib
import json
import math
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from shiftmatch.base.types import Array

VERSION = 3
_DOCUMENT = "model.json"
_LARGEST_DOCUMENT = 1 << 26
_MOST_ARRAYS = 100_000
_DIGEST_LENGTH = 64
_MAYBE_DAMAGED = ", unless the file is damaged: its checksum does not match either"
_SEAL = re.compile(rb"shiftmatch model, format (\d{1,6}), sha256 (.{64})\Z", re.DOTALL)


class Unreadable(ValueError):
    """The file is not a model that can be loaded. The message completes "FILE ..."."""


def write_archive(path: Path, document: Any, arrays: Sequence[Array]) -> None:
    text = json.dumps(document, allow_nan=False, separators=(",", ":")).encode()
    if len(text) > _LARGEST_DOCUMENT or len(arrays) > _MOST_ARRAYS:
        raise ValueError("The model has more parts, or more text, than a model file can hold.")
    with zipfile.ZipFile(path, "w") as archive:
        # A ZipInfo has a fixed date, so equal models give equal files.
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)
        for index, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{index}.npy"), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)
        archive.comment = b"shiftmatch model, format %d, sha256 " % VERSION + bytes(_DIGEST_LENGTH)
    seal(path)


def seal(path: Path) -> None:
    """Write the digest over the file's last bytes."""
    with path.open("r+b") as file:
        digest = _digest(file)
        file.seek(-_DIGEST_LENGTH, os.SEEK_END)
        file.write(digest)


def read_archive(path: Path, max_bytes: int) -> tuple[int, Any, list[Array]]:
    """Return the format's number, the JSON document and the arrays."""
    if path.exists() and not path.is_file():
        raise Unreadable("is not a regular file")
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        if size > max_bytes:
            raise Unreadable(f"has {size:,} bytes, over the limit of {max_bytes:,} (max_bytes)")
        file.seek(max(0, size - 200))
        found = _SEAL.search(file.read())
        if not found:
            raise Unreadable("is not a shiftmatch model file, or its end is cut off")
        is_intact = found[2] == _digest(file)
        if int(found[1]) > VERSION:
            raise Unreadable(
                f"has format {int(found[1])}, but this release reads up to format {VERSION}. "
                f"Upgrade shiftmatch{'' if is_intact else _MAYBE_DAMAGED}"
            )
        if not is_intact:
            raise Unreadable("is damaged or was altered: its checksum does not match")
        with zipfile.ZipFile(file) as archive:
            return int(found[1]), *_read_members(archive, size)


def _digest(file: IO[bytes]) -> bytes:
    left, digest = file.seek(-_DIGEST_LENGTH, os.SEEK_END), hashlib.sha256()
    file.seek(0)
    while block := file.read(min(left, 1 << 20)):
        digest.update(block)
        left -= len(block)
    return digest.hexdigest().encode()


def _read_members(archive: zipfile.ZipFile, size: int) -> tuple[Any, list[Array]]:
    document, *members = archive.infolist()
    names = [_DOCUMENT, *(f"{index}.npy" for index in range(min(len(members), _MOST_ARRAYS)))]
    if archive.namelist() != names:
        raise ValueError("its members are not model.json, 0.npy, 1.npy and so on")
    # Together these bound the memory that loading takes by the file's own size.
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("a member is compressed")
    if (
        sum(m.file_size for m in archive.infolist()) > size
        or document.file_size > _LARGEST_DOCUMENT
    ):
        raise ValueError("a member is too large")
    return json.loads(archive.read(document)), [_read_array(archive, m) for m in members]


def _read_array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Array:
    with archive.open(member) as file:
        if npy.read_magic(file) != (1, 0):
            raise ValueError(f"{member.filename} is not in version 1.0 of NumPy's format")
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in "biufU" or not dtype.itemsize or len(shape) > 3:
            raise ValueError(f"{member.filename} is not a plain array of numbers or text")
        n_bytes = math.prod(shape) * dtype.itemsize
        if n_bytes != member.file_size - file.tell() or max(shape, default=0) > 2**31:
            raise ValueError(f"{member.filename} does not hold the shape {shape} that it states")
        file.seek(0)
        array = npy.read_array(file, allow_pickle=False).astype(dtype.newbyteorder("="), copy=False)
    if dtype.kind == "U" and np.any(array.ravel().view(np.uint32) > 0x10FFFF):
        raise ValueError(f"{member.filename} holds text that is not Unicode")
    return array
