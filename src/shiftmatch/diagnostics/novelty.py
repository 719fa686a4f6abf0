"""How unlike the labelled rows a row is, from 0 to 1.

A row's remoteness is ln min (distance / radius) over the labelled points, where a point's radius is
its mean distance to the nearest target rows. So a shift that all rows share counts for little, and
neither does sparseness. A new class is a remote cluster, so remoteness is averaged along the
target's neighbour graph, and a new row takes that of the target's nearest point.

During a fit the points are rows. A fitted model has centres in their place.
"""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.centres import Grouping, Landmarks
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.rows import CACHED_VALUES, distances_between, row_blocks, spaced_rows
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import Projection, View
from shiftmatch.base.types import Array, Rows
from shiftmatch.diagnostics.shift import neighbour_graph, smoothed_over

ROWS, _SCALE_ROWS = 2000, 300  # of each domain; and of those that the scale is measured on
_STEPS = 60  # of smoothing, by when it has settled
# These three define the function that a model file stores.
_FLOOR = 0.05  # of the rows' spread, added to each distance so that repeats are not infinitely near
_SWAY = 3.0  # the most that its neighbours can move a row, in deviations
_HALF_AT = 2.0  # deviations above the labelled rows' mean


@dataclass(frozen=True, eq=False)
class Novelty:
    """Remoteness counts in deviations: ``scale`` is its mean and spread among the labelled rows."""

    projection: Annotated[Projection, "Projection"]
    labelled: Annotated[Landmarks, "Landmarks"]
    radii: Annotated[Array, "floats[n]"]
    target: Annotated[Landmarks, "Landmarks"]
    smoothed: Annotated[Array, "floats[t]"]  # the remoteness at each of ``target``
    scale: Annotated[Array, "floats[e]"]

    def of(self, rows: Rows, domain: Array) -> Array:
        blocks = row_blocks(rows.shape[0], max(len(self.labelled), len(self.target)))
        levels = np.concatenate([self._levels(rows[each], domain[each]) for each in blocks])
        squares = np.logaddexp(0, levels) ** 2
        return squares / (squares + _HALF_AT**2)

    def _levels(self, rows: Rows, domain: Array) -> Array:
        points = self.projection.map_rows(rows, domain).astype(np.float64)
        ratios = (distances_between(points, self.labelled.points) + _FLOOR) / self.radii
        own = (np.log(ratios.min(axis=1)) - self.scale[0]) / self.scale[1]
        if not len(self.target):
            return own
        around = self.smoothed[distances_between(points, self.target.points).argmin(axis=1)]
        return np.where(domain >= 0, own, np.clip(around, own - _SWAY, own + _SWAY))

    def on_centres(self, grouping: Grouping) -> Self | None:
        """Return None if the rows are too few for a centre."""
        rows, known = grouping.rows, self.target.points
        if not len(labelled := grouping.landmarks(self.projection, ROWS, rows.weight > 0)):
            return None
        radii = _neighbourhoods(labelled.points, known, self.labelled.points).radii
        ratios = (grouping.held_out_distances(labelled, _SCALE_ROWS) + _FLOOR) / radii
        has_target = len(known) >= FEWEST_ROWS
        target = grouping.landmarks(self.projection, ROWS, ~rows.in_source & has_target)
        smoothed = _at(target.points, known, self.smoothed)
        return type(self)(self.projection, labelled, radii, target, smoothed, _scale(ratios))

    def for_target(self, grouping: Grouping, projection: Projection) -> Self:
        """Return the novelty for a new target's rows. The projection may move them its own way."""
        rows = projection.apply(grouping.rows.spaced(ROWS)).X
        radii, least, _ = _neighbourhoods(self.labelled.points, rows, self.labelled.points)
        scale = self.scale - [np.log(radii / self.radii, dtype=np.float64).mean(), 0]
        target = grouping.landmarks(projection, ROWS)
        smoothed = _at(target.points, rows, _smoothed((np.log(least) - scale[0]) / scale[1], rows))
        return type(self)(projection, self.labelled, radii, target, smoothed, scale)

    def check_width(self, width: int) -> None:
        widths = {self.projection.output_width(width), self.labelled.width, self.target.width}
        require(len(widths) == 1, "A novelty's points must be in its own projection.")

    def __check_stored__(self) -> None:
        sizes = len(self.radii), len(self.smoothed), len(self.scale)
        is_whole = len(self.radii) and sizes == (len(self.labelled), len(self.target), 2)
        require(is_whole, "A novelty must be of some labelled points, with a mean and a spread.")
        least = min(self.radii.min(), self.scale[1])
        require(least > 0, "A novelty's radii and spread must be positive.")


def novelty_of(novelty: Novelty | None, rows: Rows, domain: Array) -> Array:
    if novelty is None:
        raise ValueError(
            f"This model has no novelty, as it is of under {FEWEST_ROWS} rows, or from a file that "
            "holds none. Fit it again."
        )
    return novelty.of(rows, domain)


class Remoteness(NamedTuple):
    """What the warning of a new class needs to know of each target row."""

    own: Array
    smoothed: Array
    popularity: Array  # how often it is among a labelled row's nearest, smoothed


def fit_novelty(views: list[View], coverage: float) -> tuple[Novelty, Remoteness]:
    """The last view is the aligned one, if there is one. The sample may have no target rows."""
    projection, sample = views[-1 if coverage < defaults.current.novelty_aligned_under else 0]
    labelled, target = (spaced_rows(rows.X, ROWS) for rows in (sample.labelled, sample.target))
    unit = float(np.sqrt(np.vstack([labelled, target]).var(axis=0, dtype=np.float64).sum())) or 1.0
    labelled, target = ((points / unit).astype(np.float32) for points in (labelled, target))
    projection = replace(projection, directions=projection.directions / unit)
    radii, least, votes = _neighbourhoods(labelled, target, labelled)

    places = spaced_rows(np.arange(len(labelled)), _SCALE_ROWS)
    ratios = (distances_between(labelled[places], labelled) + np.float32(_FLOOR)) / radii
    if len(labelled) > 1:
        ratios[np.arange(len(places)), places] = np.inf
    scale = _scale(ratios)
    own = (np.log(least) - scale[0]) / scale[1]
    smoothed, popularity = _smoothed(np.c_[own, votes], target).T
    points = Landmarks.at(labelled), radii, Landmarks.at(target), smoothed.copy()
    return Novelty(projection, *points, scale), Remoteness(own, smoothed, popularity)


class _Neighbourhoods(NamedTuple):
    radii: Array  # of each labelled point
    least: Array  # each target row's least ratio of a distance to a radius
    votes: Array  # how often each target row is among a labelled point's nearest


def _neighbourhoods(labelled: Array, target: Array, spare: Array) -> _Neighbourhoods:
    """The spare points stand in where the target's rows are too few."""
    neighbours = defaults.current.novelty_neighbours
    others = target if len(target) >= neighbours else np.vstack([spare, target])
    count, radii = min(neighbours, len(others)), np.empty(len(labelled), np.float32)
    least, votes = np.full(len(others), np.inf), np.zeros(len(others))
    labelled, others = labelled.astype(np.float32), others.astype(np.float32)
    for block in row_blocks(len(labelled), len(others), CACHED_VALUES * 2):
        distances = distances_between(labelled[block], others)
        distances += np.float32(_FLOOR)
        nearest = np.partition(distances, count - 1, axis=1)[:, :count]
        radii[block] = nearest.mean(axis=1)
        votes += (distances <= nearest[:, -1:]).view(np.uint8).sum(axis=0, dtype=np.int32)
        distances /= radii[block, None]
        least = np.minimum(least, distances.min(axis=0))
    first = len(others) - len(target)
    return _Neighbourhoods(radii, least[first:], votes[first:])


def _scale(ratios: Array) -> Array:
    levels = np.log(ratios.min(axis=1), dtype=np.float64)
    return np.array([levels.mean(), max(levels.std(), _FLOOR)])


def _at(centres: Array, rows: Array, values: Array) -> Array:
    """Return the mean value of each centre's nearest rows."""
    if not len(centres):
        return np.zeros(0)
    distances = distances_between(centres.astype(np.float32), rows.astype(np.float32))
    count = min(FEWEST_ROWS, len(rows))
    return values[np.argpartition(distances, count - 1)[:, :count]].mean(axis=1)


def _smoothed(values: Array, target: Array) -> Array:
    if len(target) < defaults.current.novelty_neighbours:
        return values
    return smoothed_over(
        neighbour_graph(target), values, defaults.current.novelty_smoothing, _STEPS
    )
