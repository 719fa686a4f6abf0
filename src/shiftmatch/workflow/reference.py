"""A sample of a fit's labelled rows, from which its assessment is made. Format 2 stores it."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
from scipy import sparse

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.compare.samples import sample_rows

_MOST_ROWS, _FEWEST_ROWS, _MOST_VALUES = 5000, 500, 2_000_000


@dataclass(frozen=True, eq=False)
class Reference:
    """``labels`` are places in the model's classes, or quantities. The target's domain is −1."""

    rows: Annotated[Rows, "rows[n,d]"]  # encoded, with 0 in the gaps, as a file holds no NaN
    gaps: Annotated[Array, "ints[g,e]"]  # the row and the column of each
    labels: Annotated[Array, "floats[n]"]
    domains: Annotated[Array, "ints[n]"]
    prints: Annotated[Array, "ints[p]"]  # the fingerprints of all source rows
    groups: Annotated[Array | None, "ints[n]?"] = None

    @classmethod
    def of(
        cls,
        parts: list[Rows],
        labels: Array,
        domains: Array,
        groups: Array | None,
        prints: Array,
        seed: int,
    ) -> Self:
        """``parts`` are the rows of each file."""
        per_row = max(sum(part.size for part in parts) / len(labels), 1)
        most = int(np.clip(_MOST_VALUES / per_row, _FEWEST_ROWS, _MOST_ROWS))
        sides = (np.flatnonzero(side) for side in (domains > 0, domains < 0))
        kept = np.concatenate([side[sample_rows(len(side), most, seed)] for side in sides])
        ends = np.cumsum([part.shape[0] for part in parts])[:-1]
        masks = np.split(np.isin(np.arange(len(labels)), kept), ends)
        rows = stack_rows(
            *(part[np.flatnonzero(mask)] for part, mask in zip(parts, masks, strict=True))
        )
        if sparse.issparse(rows):
            gaps = np.column_stack(rows.tocoo().coords)[np.isnan(rows.data)]
            np.nan_to_num(rows.data, copy=False)
        else:
            gaps, rows = np.argwhere(np.isnan(rows)), np.nan_to_num(rows)
        groups = None if groups is None else groups[kept]
        return cls(rows, gaps, labels[kept].astype(np.float64), domains[kept], prints, groups)

    def with_gaps(self) -> Rows:
        rows = self.rows.copy()
        if len(self.gaps):
            rows[*self.gaps.T] = np.nan
        return rows

    def check_sizes(self, width: int, n_classes: int) -> None:
        """Hold a stored sample to the model that it belongs to."""
        gaps, shape = self.gaps, self.rows.shape
        fits = shape[1] == width and gaps.shape[1] == 2 and np.all((gaps >= 0) & (gaps < shape))
        require(fits, "The model's sample of rows must be of its features.")
        are_known = not n_classes or np.isin(self.labels, range(n_classes)).all()
        require(are_known, "The model's sample of rows must be of its classes.")
        require(np.any(self.domains > 0), "The model's sample of rows must be partly of a source.")
