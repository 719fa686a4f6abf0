"""An SVM on the centres of a model's `Grouping`, in place of its support vectors."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.centres import Grouping, Landmarks
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import kernel_sum
from shiftmatch.kernels.moving import MOST_CENTRES, moved
from shiftmatch.kernels.tasks import map_on_threads
from shiftmatch.kernels.terms import KernelTerm, Term
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.svm.cells import Cells, places_by_cell
from shiftmatch.svm.kernel import WeightedSVC

_MOST_OVERLAP = 8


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


def _moved_cells(cells: Cells, support_vectors: Rows, centres: Rows, gamma: float) -> Cells:
    """A centre joins the cells that a row there would, and more if it is of a sample of the rows.

    Single precision is ample for a cell.
    """
    tuned, everyone = defaults.current, np.arange(centres.shape[0])
    enough = min(tuned.cell_centres * len(cells.intercepts), len(cells.support)) // len(everyone)
    overlap = min(max(enough, tuned.cell_overlap), _MOST_OVERLAP)
    ids = cells.partition.nearest(centres, everyone, overlap)[0]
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
