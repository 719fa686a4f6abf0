"""MAT files. SciPy's reader can crash on a damaged file, so it runs in a process of its own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

_CHAR = (b"char", "char")


def load_matlab(path: Path, origin: str) -> dict[str, Any]:
    """Return the file's numeric, sparse and text variables."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-P", __file__, str(path), folder]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode:
            cause = result.stderr.strip().rpartition("\n")[2] or "the reader crashed"
            raise ValueError(f"{origin} is damaged or incomplete ({cause}).")
        return {
            bytes.fromhex(file.stem).decode(): (
                sparse.load_npz(file) if file.suffix == ".npz" else np.load(file)
            )
            for file in sorted(Path(folder).iterdir())
        }


def _convert(path: Path, folder: Path) -> None:
    with path.open("rb") as file:
        is_hdf5 = file.read(10) == b"MATLAB 7.3"
    for name, value in _hdf5_variables(path) if is_hdf5 else _classic_variables(path):
        stem = folder / name.encode().hex()
        if sparse.issparse(value):
            sparse.save_npz(stem, value, compressed=False)
        elif not value.dtype.hasobject:
            np.save(stem, value)


def _classic_variables(path: Path) -> Iterator[tuple[str, Any]]:
    from scipy.io import loadmat

    with path.open("rb") as file:
        variables = {name: value for name, value in loadmat(file).items() if name[:2] != "__"}
    for name, value in variables.items():
        if value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
            value = np.array(["".join(map(str, np.ravel(cell))) for cell in value.flat])
        yield name, value


def _hdf5_variables(path: Path) -> Iterator[tuple[str, Any]]:
    """HDF5 holds MATLAB's matrices transposed, and its text as UTF-16 code units."""
    import h5py

    with h5py.File(path, "r") as file:
        for name in file:
            if not isinstance(file.get(name, getlink=True), h5py.HardLink):
                continue
            item = file[name]
            if "MATLAB_sparse" in item.attrs and "data" in item:
                shape = int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
                yield name, sparse.csc_matrix((item["data"], item["ir"], item["jc"]), shape)
            elif isinstance(item, h5py.Dataset) and item.dtype.hasobject:
                parts = [file[reference] for reference in item[()].flat]
                if all(isinstance(part, h5py.Dataset) for part in parts):
                    yield name, np.array([_text(part[()], part.attrs) for part in parts])
            elif isinstance(item, h5py.Dataset) and item.attrs.get("MATLAB_class") in _CHAR:
                yield name, np.array([_text(row, item.attrs) for row in np.transpose(item[()])])
            elif isinstance(item, h5py.Dataset):
                yield name, np.transpose(item[()])


def _text(values: Any, attributes: Any) -> str:
    if "MATLAB_empty" in attributes:
        return ""
    if values.dtype == np.uint16:
        return values.tobytes().decode("utf-16-le")
    return " ".join(map(str, np.ravel(values)[:2]))  # a cell may hold a label that is a number


if __name__ == "__main__":
    _convert(Path(sys.argv[1]), Path(sys.argv[2]))
