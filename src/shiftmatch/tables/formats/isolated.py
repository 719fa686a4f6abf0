"""MAT and Feather 1, whose readers crash on a damaged file and so get a process of their own."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse


def load_isolated(path: Path, origin: str) -> Any:
    """Return a MAT file's numeric, sparse and text variables, or a Feather file's table."""
    result = subprocess.run([sys.executable, "-P", __file__, path], capture_output=True)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"{origin} is damaged or incomplete ({cause or 'the reader crashed'}).")
    return pickle.loads(result.stdout)  # what _load returned, not the file's own bytes


def _variables(path: str) -> Iterator[tuple[str, Any]]:
    from scipy.io import loadmat

    try:
        found = loadmat(path, appendmat=False)
    except NotImplementedError:  # version 7.3
        import h5py
        from pymatreader import read_mat

        with h5py.File(path) as file:  # another kind of link may lead out of the file
            own = [name for name in file if type(file.get(name, getlink=True)) is h5py.HardLink]
            shapes = {name: getattr(file[name], "shape", ())[::-1] for name in own}
        found = read_mat(path, [*own, "#refs#"], ["#subsystem#"])
        for name, value in found.items():  # pymatreader drops the axes of length 1
            if isinstance(value, np.ndarray) and value.size:
                found[name] = value.reshape(shapes[name])
            elif isinstance(value, list | str):
                found[name] = np.fromiter(value, object)
    for name, value in found.items():
        if name[:2] != "__" and (isinstance(value, np.ndarray) or sparse.issparse(value)):
            if value.dtype == object and all(np.size(cell) <= 1 for cell in value.flat):
                value = np.array(["".join(map(str, np.ravel(cell))) for cell in value.flat])
            if not value.dtype.hasobject:
                yield name, value


def _load(path: str) -> Any:
    with open(path, "rb") as file:
        if file.read(4) != b"FEA1":
            return dict(_variables(path))
    from pyarrow import OSFile, feather

    return feather.read_table(OSFile(path))


if __name__ == "__main__":
    pickle.dump(_load(sys.argv[1]), sys.stdout.buffer)
