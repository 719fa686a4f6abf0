"""Parsers of the published files. Each returns rows as rows, and the file's own labels."""

from pathlib import Path

import h5py
import numpy as np
from scipy import sparse
from scipy.io import loadmat

from shiftmatch.base.types import Array, Rows
from shiftmatch.datasets.task import Domain


def parse_features(path: Path) -> Domain:
    """A MAT file with ``labels``, and ``fts`` or (in the usual DeCAF files) ``feas``."""
    variables = loadmat(path, spmatrix=False)
    features = variables.get("fts", variables.get("feas"))
    if features is None or "labels" not in variables:
        raise ValueError("it needs the variables 'fts' (or 'feas') and 'labels'.")
    return _domain(features, variables["labels"])


def parse_archive(path: Path) -> Domain:
    """A NumPy archive with ``X`` and ``y``."""
    with np.load(path) as archive:
        return _domain(archive["X"], archive["y"])


def parse_term_pair(path: Path) -> list[Domain]:
    """A MAT file with two sparse term-by-document matrices."""
    variables = loadmat(path, spmatrix=False)
    return [
        _domain(sparse.csr_matrix(variables[f"X{side}"].T), variables[f"Y{side}"].toarray())
        for side in "st"
    ]


def parse_image_pair(path: Path) -> list[Domain]:
    """A MAT 7.3 file, which is HDF5, with two matrices of pixels."""
    with h5py.File(path, "r") as file:
        return [_domain(file[f"X{side}"][()], file[f"Y{side}"][()]) for side in "st"]


def parse_patients(path: Path) -> Domain:
    """Comma-separated numbers with ``?`` for a gap, which becomes NaN. The last is a diagnosis."""
    table = np.loadtxt(path, delimiter=",", ndmin=2, converters=lambda s: s.replace("?", "nan"))
    return _domain(table[:, :-1], table[:, -1] > 0)


def parse_reviews(path: Path) -> list[tuple[str, int]]:
    """Lines of ``label<TAB>text``, mostly UTF-8."""
    lines = (_decode(line).split("\t", 1) for line in path.read_bytes().splitlines() if line)
    return [(text, int(label)) for label, text in lines]


def _decode(line: bytes) -> str:
    try:
        return line.decode()
    except UnicodeDecodeError:
        return line.decode("cp1252", errors="replace")


def _domain(X: Rows, y: Array) -> Domain:
    if X.ndim != 2 or X.shape[0] != y.size:
        raise ValueError(f"it has features of shape {X.shape} for {y.size} labels.")
    return Domain(X.astype(np.float64, copy=False), y.ravel().astype(np.int64))
