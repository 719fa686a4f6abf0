"""The means of small groups of rows, which a model keeps in place of the rows.

A model has one set of them, whatever its members. So no row can be found as the difference of two
groups that overlap.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.dataset import TARGET_ID, Dataset
from shiftmatch.base.grouping import FEWEST_ROWS, group_means, large_strata, small_groups
from shiftmatch.base.rows import content_keys, distances_between, spaced_rows
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import DomainAffine, Projection
from shiftmatch.base.types import Array, Rows


@dataclass(frozen=True, eq=False)
class Centres:
    X: Annotated[Rows, "rows[m,d]"]
    domain: Annotated[Array, "ints[m]"]

    def __len__(self) -> int:
        return len(self.domain)


@dataclass(frozen=True, eq=False)
class Landmarks:
    """Some of the centres, as one member sees them."""

    centres: Annotated[Centres, "Centres"]
    places: Annotated[Array, "ints[l]"]
    transform: Annotated[Projection | DomainAffine | None, "Projection|DomainAffine?"] = None

    @classmethod
    def at(cls, points: Rows) -> Self:
        """Return any points as landmarks. They may be single rows."""
        count = points.shape[0]
        return cls(Centres(points, np.full(count, TARGET_ID)), np.arange(count))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def points(self) -> Rows:
        rows = Dataset.of(self.centres.X[self.places], domain=self.centres.domain[self.places])
        return rows.X if self.transform is None else self.transform.apply(rows).X

    @property
    def width(self) -> int:
        width = self.centres.X.shape[1]
        return width if self.transform is None else self.transform.output_width(width)

    def __check_stored__(self) -> None:
        steps = np.diff(self.places.astype(np.int64), prepend=-1, append=len(self.centres))
        require(steps.min() > 0, "Landmarks must be rising places among their centres.")


class Grouping(NamedTuple):
    """Distinct rows and their centres. Under five rows in all have none."""

    rows: Dataset
    of_rows: Array
    centres: Centres

    @classmethod
    def of(cls, rows: Dataset, view: Projection) -> Self:
        """Group rows that are near in the view, and if they can be, of one domain and class.

        Equal rows count once, unless they are enough for a group of their own.
        """
        rows, repeats = _distinct(rows)
        is_common, groups = repeats >= FEWEST_ROWS, np.cumsum(repeats >= FEWEST_ROWS) - 1
        if len(others := rows.where(~is_common)) >= FEWEST_ROWS:
            points = view.apply(others).X[:, : defaults.current.graph_directions]
            kinds = 2 * (others.codes + 1) + others.in_source
            domains = np.unique(others.domain, return_inverse=True)[1]
            strata = large_strata(kinds * len(others) + domains, kinds)
            groups[~is_common] = is_common.sum() + small_groups(points, strata)
        elif is_common.any():  # the others lend only their labels
            groups = np.maximum(groups, 0)
            rows = replace(rows, X=rows.X[np.flatnonzero(is_common)[groups]])
        else:
            none = rows.take(np.arange(0))
            return cls(none, none.index, Centres(none.X, none.domain))
        firsts = np.unique(groups, return_index=True)[1]
        return cls(rows, groups, Centres(group_means(rows.X, groups), rows.domain[firsts]))

    def after(self, centres: Dataset) -> Self:
        """Put other centres first, each as a group of its own."""
        rows = centres.followed_by(Dataset.of(self.centres.X, domain=self.centres.domain))
        of_rows = np.r_[np.arange(len(centres)), len(centres) + self.of_rows]
        return type(self)(centres.followed_by(self.rows), of_rows, Centres(rows.X, rows.domain))

    def landmarks(self, transform: Any, most: int, mask: Array | slice = slice(None)) -> Landmarks:
        """Return at most so many of the centres that have any of the mask's rows."""
        return Landmarks(self.centres, spaced_rows(np.unique(self.of_rows[mask]), most), transform)

    def held_out_distances(self, landmarks: Landmarks, count: int) -> Array:
        """Return how far so many labelled rows are from each landmark, as new rows would be.

        Left out of its own group of n, a row is n / (n − 1) times as far from the others' mean.
        """
        assert landmarks.transform is not None
        probes = spaced_rows(np.flatnonzero(self.rows.weight), count)
        points, groups = landmarks.transform.apply(self.rows.take(probes)).X, self.of_rows[probes]
        distances, sizes = distances_between(points, landmarks.points), np.bincount(self.of_rows)
        factors = (sizes / np.maximum(sizes - 1, 1))[groups, None]
        return np.where(groups[:, None] == landmarks.places, factors * distances, distances)


def _distinct(rows: Dataset) -> tuple[Dataset, Array]:
    """Return one of each set of equal rows, with their whole weight, and how many they are."""
    keys = np.c_[~rows.in_source, rows.codes, content_keys(rows.X)]
    _, firsts, equals, counts = np.unique(keys, True, True, True, axis=0)
    distinct, weight = rows.take(firsts), np.bincount(equals.ravel(), rows.weight)
    if not rows.has_classes:
        sums = np.bincount(equals.ravel(), rows.weight * rows.y)
        distinct = replace(distinct, y=sums / np.where(weight > 0, weight, 1))
    return replace(distinct, weight=weight), counts
