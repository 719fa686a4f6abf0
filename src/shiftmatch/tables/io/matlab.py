"""MAT files. SciPy's reader can crash on a damaged file, so it runs in a process of its own."""

import pickle
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse


def load_matlab(path: Path, origin: str) -> dict[str, Any]:
    """Return the file's numeric, sparse and text variables."""
    result = subprocess.run([sys.executable, "-P", __file__, path], capture_output=True)
    if result.returncode:
        cause = result.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise ValueError(f"{origin} is damaged or incomplete ({cause or 'the reader crashed'}).")
    return pickle.loads(result.stdout)  # the variables, not the file's own bytes


def _variables(path: str) -> Iterator[tuple[str, Any]]:
    from scipy.io import loadmat

    try:
        found = loadmat(path, appendmat=False, spmatrix=False)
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


if __name__ == "__main__":
    pickle.dump(dict(_variables(sys.argv[1])), sys.stdout.buffer)
