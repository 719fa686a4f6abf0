"""A Gaussian kernel's function, moved from its own points onto centres.

For f = Σ βᵢ k(·, xᵢ) and centres C, the nearest function in the kernel's norm that needs only C has
the coefficients

    a = (K(C, C) + εI)⁻¹ f(C),

so it agrees with f at the centres. They come from one Cholesky
factorisation, or one for each cell of an SVM in cells. There is no iteration.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
from scipy import linalg

from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.centres import Grouping, Landmarks
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.tasks import map_on_threads
from shiftmatch.kernels.terms import KernelTerm, Term
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.svm.cells import Cells, places_by_cell
from shiftmatch.svm.kernel import WeightedSVC

# ε keeps the coefficients of close centres from cancelling, and outweighs the rounding.
_JITTERS = {"f8": 1e-4, "f4": 2e-3}
MOST_CENTRES = 3000  # in one factorisation


@dataclass(frozen=True, eq=False)
class CentreSVM:
    """An SVM whose support vectors have given way to centres. With cells, ``coef`` is empty."""

    landmarks: Annotated[Landmarks, "Landmarks"]
    coef: Annotated[Array, "floats[l,m]"]
    intercept: Annotated[Array, "floats[m]"]
    gamma: Annotated[float, "positive"]
    cells: Annotated[Cells | None, "Cells?"] = None

    @classmethod
    def of(cls, svm: WeightedSVC, grouping: Grouping, transform: Any) -> Self:
        assert svm.gamma_ is not None
        most = MOST_CENTRES if svm.cells_ is None else len(grouping.centres)
        if svm.cells_ is None and transform is not None:
            enough = defaults.current.projected_centres * max(len(svm.intercept_) / 10, 1)
            most = min(round(enough), most)
        landmarks = grouping.landmarks(transform, most)
        if svm.cells_ is not None:
            cells = _moved_cells(svm.cells_, svm.support_vectors_, landmarks.points, svm.gamma_)
            none = np.zeros((0, len(svm.intercept_)))
            return cls(landmarks, none, svm.intercept_, svm.gamma_, cells)
        coef = moved(svm.support_vectors_, svm.dual_coef_.T, landmarks.points, svm.gamma_)
        return cls(landmarks, coef, svm.intercept_, svm.gamma_)

    def scores(self, data: Dataset) -> Array:
        if self.cells is None:
            sums = kernel_sum(data.X, self.landmarks.points, self.coef, self.gamma)
        else:
            with single_threaded_blas():
                sums = self.cells.scores(data.X, self.landmarks.points, self.gamma)
        return class_scores(sums + self.intercept)

    def terms(self) -> tuple[list[Term], Array] | None:
        if self.cells is not None:
            return None
        return [KernelTerm(self.landmarks.points, self.coef, self.gamma)], self.intercept

    def n_outputs(self, width: int) -> int:
        require(self.landmarks.width == width, "An SVM must be of its member's features.")
        return max(len(self.intercept), 2)

    def __check_stored__(self) -> None:
        if self.cells is None:
            require(
                len(self.coef) == len(self.landmarks),
                "The coefficients must be one for each centre.",
            )
        else:
            self.cells.check_sizes(len(self.intercept), len(self.landmarks), self.landmarks.width)


def moved(points: Rows, coef: Array, centres: Rows, gamma: float, dtype: str = "f8") -> Array:
    """Return a, from the xᵢ and the βᵢ. ``dtype`` is the precision of the factorisation."""
    if not centres.shape[0]:
        return coef[:0]
    values, precise = kernel_sum(centres, points, coef, gamma), centres.astype(np.float64)
    kernel = kernel_matrix(precise, precise, gamma).astype(dtype, copy=False)
    kernel.flat[:: len(kernel) + 1] += _JITTERS[dtype]
    with single_threaded_blas():
        factor = linalg.cho_factor(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        found = linalg.cho_solve(factor, values.astype(dtype), check_finite=False)
    return np.ascontiguousarray(found, np.float64)


def _moved_cells(cells: Cells, support_vectors: Rows, centres: Rows, gamma: float) -> Cells:
    """A centre joins the cells that a row there would. Single precision is ample for a cell."""
    everyone = np.arange(centres.shape[0])
    ids = cells.partition.nearest(centres, everyone, defaults.current.cell_overlap)[0]
    members = [
        spaced_rows(places // ids.shape[1], MOST_CENTRES)
        for places in places_by_cell(ids, len(cells.intercepts))
    ]

    def in_cell(cell: int) -> Array:
        own = slice(*cells.starts[cell : cell + 2])
        points = support_vectors[cells.support[own]]
        return moved(points, cells.coefficients[own], centres[members[cell]], gamma, "f4")

    coefficients = map_on_threads(in_cell, [(cell,) for cell in range(len(members))])
    return replace(
        cells,
        starts=np.cumsum([0, *map(len, members)]),
        support=np.concatenate(members),
        coefficients=np.concatenate(list(coefficients)),
    )
