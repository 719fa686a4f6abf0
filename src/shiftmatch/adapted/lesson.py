"""The rows in each form that a member may read, and what is to be learnt from them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.given import take_given
from shiftmatch.base.rows import column_moments
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.dmm.constants import SPREAD_SHRINKAGE
from shiftmatch.dmm.sample import Labelled, draw_sample, sample_of


@dataclass(frozen=True)
class Batch:
    """The same rows as the caller gave them, as features with gaps, and with those filled."""

    given: Given | None  # None if no member reads them
    gapped: Rows
    filled: Rows
    in_source: Array

    def __len__(self) -> int:
        return len(self.in_source)

    def at(self, places: Array) -> Self:
        if np.array_equal(places, np.arange(len(self))):
            return self
        given = None if self.given is None else take_given(self.given, places)
        gapped = self.gapped[places]
        filled = gapped if self.filled is self.gapped else self.filled[places]
        return type(self)(given, gapped, filled, self.in_source[places])


@dataclass(frozen=True)
class Lesson:
    """Labelled rows of positive weight. ``y`` holds class numbers from 0, or the quantity."""

    rows: Batch
    y: Array
    weights: Array

    def __len__(self) -> int:
        return len(self.y)

    def at(self, places: Array) -> Self:
        return type(self)(self.rows.at(places), self.y[places], self.weights[places])

    def without(self, places: Array) -> Self:
        return self.at(np.delete(np.arange(len(self)), places))

    @property
    def codes(self) -> Array:
        """The class numbers. The rows of a quantity are all of one class."""
        return self.y if self.y.dtype.kind == "i" else np.zeros(len(self), np.intp)

    def by_domain(self) -> list[tuple[Array, Labelled]]:
        """Return the places and the rows of the sources and then the target, if they have any."""
        whole = Labelled(self.rows.filled, self.codes, self.weights)
        masks = self.rows.in_source, ~self.rows.in_source
        return [(np.flatnonzero(mask), whole.where(mask)) for mask in masks if mask.any()]

    def sample(self, most: int | None = None) -> Self:
        """Return about so many rows of each side, which keep the sides' and the classes' shares."""
        most = most or defaults.current.sample_rows
        if len(self) <= most:
            return self
        places, weights = self.draw(most)
        return replace(self.at(places), weights=weights)

    def draw(self, most: int) -> tuple[Array, Array]:
        """Return the places and the weights of a `sample`."""
        places, weights = [], []
        for members, rows in self.by_domain():
            chosen = draw_sample(rows, most)
            places.append(members[chosen])
            weights.append(sample_of(rows, chosen).weights * len(rows) / len(chosen))
        kept = np.concatenate(weights)
        return np.concatenate(places), kept * len(kept) / len(self)


@dataclass(frozen=True, eq=False)
class Alignment:
    """The view that gives each column of the target the mean and the spread of the source's."""

    scales: Array
    offsets: Array

    @classmethod
    def of(cls, lesson: Lesson, target: Array) -> Self:
        """Columns of two values are left alone: a category cannot be a little more present."""
        source = lesson.by_domain()[0][1]
        moments = column_moments(source.X, source.weights), column_moments(target)
        means, variances = np.array(moments).transpose(1, 0, 2)
        variances += SPREAD_SHRINKAGE * (variances.mean(axis=0) - variances)
        ratios = np.divide(
            variances[0], variances[1], out=np.ones(len(means[0])), where=variances[1] > 0
        )
        varied = np.any((source.X.min(axis=0) < source.X) & (source.X.max(axis=0) > source.X), 0)
        scales = np.where(varied, np.sqrt(ratios), 1)
        return cls(scales, np.where(varied, means[0] - scales * means[1], 0))

    def apply(self, rows: Batch) -> Batch:
        if rows.in_source.all():
            return rows
        gapped = self._moved(rows.gapped, rows.in_source)
        same = rows.filled is rows.gapped
        return replace(
            rows, gapped=gapped, filled=gapped if same else self._moved(rows.filled, rows.in_source)
        )

    def _moved(self, X: Any, in_source: Array) -> Array:
        X = X.toarray() if sparse.issparse(X) else X
        return np.where(in_source[:, None], X, X * self.scales + self.offsets).astype(X.dtype)
