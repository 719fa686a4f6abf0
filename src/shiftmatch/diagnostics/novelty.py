"""How unlike the labelled rows a row is, from 0 to 1.

A row's remoteness is ln min (distance / radius) over the labelled rows, where a labelled row's
radius is its mean distance to the nearest target rows. So a shift that all rows share counts for
little, and neither does sparseness. A new class is a remote cluster, so remoteness is averaged
along the target's neighbour graph, and a new row takes that of its nearest target row.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.rows import row_blocks, spaced_rows
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import Projection, View
from shiftmatch.base.types import Array, Rows
from shiftmatch.diagnostics.shift import neighbour_graph, smoothed_over

_ROWS, _SCALE_ROWS = 2000, 300  # of each domain; and of those that the scale is measured on
_STEPS = 60  # of smoothing, by when it has settled
# These three define the function that a model file stores.
_FLOOR = 0.05  # of the rows' spread, added to each distance so that repeats are not infinitely near
_SWAY = 3.0  # the most that its neighbours can move a row, in deviations
_HALF_AT = 2.0  # deviations above the labelled rows' mean


@dataclass(frozen=True, eq=False)
class Novelty:
    """Remoteness counts in deviations: ``scale`` is its mean and spread among the labelled rows."""

    projection: Annotated[Projection, "Projection"]
    labelled: Annotated[Array, "floats[n,r]"]
    radii: Annotated[Array, "floats[n]"]
    target: Annotated[Array, "floats[t,r]"]
    smoothed: Annotated[Array, "floats[t]"]  # the remoteness of each of ``target``
    scale: Annotated[Array, "floats[e]"]

    def of(self, rows: Rows, domain: Array) -> Array:
        blocks = row_blocks(rows.shape[0], max(len(self.labelled), len(self.target)))
        levels = np.concatenate([self._levels(rows[each], domain[each]) for each in blocks])
        squares = np.logaddexp(0, levels) ** 2
        return squares / (squares + _HALF_AT**2)

    def _levels(self, rows: Rows, domain: Array) -> Array:
        points = self.projection.map_rows(rows, domain).astype(np.float64)
        ratios = (_distances(points, self.labelled) + _FLOOR) / self.radii
        own = (np.log(ratios.min(axis=1)) - self.scale[0]) / self.scale[1]
        if not len(self.target):
            return own
        around = self.smoothed[_distances(points, self.target).argmin(axis=1)]
        return np.where(domain >= 0, own, np.clip(around, own - _SWAY, own + _SWAY))

    def check_width(self, width: int) -> None:
        is_whole = self.projection.output_width(width) == self.labelled.shape[1]
        require(is_whole, "A novelty's rows must be in its own projection.")

    def __check_stored__(self) -> None:
        is_whole = len(self.radii) and len(self.scale) == 2
        require(is_whole, "A novelty must be of some labelled rows, with a mean and a spread.")
        least = min(self.radii.min(), self.scale[1])
        require(least > 0, "A novelty's radii and spread must be positive.")


class Remoteness(NamedTuple):
    """What the warning of a new class needs to know of each target row."""

    own: Array
    smoothed: Array
    popularity: Array  # how often it is among a labelled row's nearest, smoothed


def fit_novelty(views: list[View], coverage: float) -> tuple[Novelty, Remoteness]:
    """The last view is the aligned one, if there is one. The sample may have no target rows."""
    projection, sample = views[-1 if coverage < defaults.current.novelty_aligned_under else 0]
    labelled, target = (spaced_rows(rows.X, _ROWS) for rows in (sample.labelled, sample.target))
    unit = float(np.sqrt(np.vstack([labelled, target]).var(axis=0, dtype=np.float64).sum())) or 1.0
    labelled, target = ((points / unit).astype(np.float32) for points in (labelled, target))
    projection = replace(projection, directions=projection.directions / unit)
    neighbours = defaults.current.novelty_neighbours
    others = target if len(target) >= neighbours else np.vstack([labelled, target])
    count, radii = min(neighbours, len(others)), np.empty(len(labelled), np.float32)
    least, votes = np.full(len(others), np.inf), np.zeros(len(others))
    for block, distances in _in_blocks(labelled, others):
        nearest = np.partition(distances, count - 1, axis=1)[:, :count]
        radii[block] = nearest.mean(axis=1)
        votes += np.count_nonzero(distances <= nearest[:, -1:], axis=0)
        least = np.minimum(least, np.min(distances / radii[block, None], axis=0))

    scale, first = _scale(labelled, radii), len(others) - len(target)
    own = (np.log(least[first:]) - scale[0]) / scale[1]
    smoothed, popularity = _smoothed(np.c_[own, votes[first:]], target).T
    novelty = Novelty(projection, labelled, radii, target, smoothed.copy(), scale)
    return novelty, Remoteness(own, smoothed, popularity)


def _distances(points: Array, others: Array) -> Array:
    squares = points @ (-2 * others.T)
    squares += np.einsum("ij,ij->i", others, others)
    squares += np.einsum("ij,ij->i", points, points)[:, None]
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


def _in_blocks(points: Array, others: Array) -> Iterator[tuple[slice, Array]]:
    for block in row_blocks(len(points), len(others), 1 << 18):
        yield block, _distances(points[block], others) + np.float32(_FLOOR)


def _scale(labelled: Array, radii: Array) -> Array:
    """Each of some labelled rows is held against the others."""
    places = spaced_rows(np.arange(len(labelled)), _SCALE_ROWS)
    ratios = (_distances(labelled[places], labelled) + np.float32(_FLOOR)) / radii
    if len(labelled) > 1:
        ratios[np.arange(len(places)), places] = np.inf
    levels = np.log(ratios.min(axis=1), dtype=np.float64)
    return np.array([levels.mean(), max(levels.std(), _FLOOR)])


def _smoothed(values: Array, target: Array) -> Array:
    if len(target) < defaults.current.novelty_neighbours:
        return values
    return smoothed_over(
        neighbour_graph(target), values, defaults.current.novelty_smoothing, _STEPS
    )
