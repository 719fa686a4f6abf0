"""The maps that may come between the rows and a predictor."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.basis import by_variance, principal_span
from shiftmatch.base.dataset import SOURCE_ID, TARGET_ID, Dataset
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.rows import column_moments, row_blocks, take_columns, take_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows

SOURCE, TARGET = 0, 1
_MOST_DOMAINS = 100  # that are aligned each on its own, which bounds a map's size


@dataclass(frozen=True, eq=False)
class DomainAffine:
    """x ↦ (x − origin)·scale, with a row of each array for each domain.

    The first two rows are for the sources pooled and the targets pooled. They serve any domain
    that is not among ``ids``, which have the further rows.
    """

    origins: Annotated[Array, "floats[j,d]"]
    scales: Annotated[Array, "floats[j,d]"]
    ids: Annotated[Array, "ints[i]"] = field(default_factory=lambda: np.arange(0))

    @classmethod
    def aligning(cls, data: Dataset) -> Self:
        """Return the map that centres every domain, and gives them nearly the same spreads.

        The rows are of both sides. A domain of few rows is pooled with the others of its side.
        """
        weights = np.where(data.in_source, data.weight, 1)
        moments = [
            column_moments(take_rows(data.X, side), weights[side])
            for side in (data.in_source, ~data.in_source)
        ]
        sizes = [np.count_nonzero(weights[side]) for side in (data.in_source, ~data.in_source)]
        if min(sizes) < FEWEST_ROWS:  # their moments are mostly chance, and would show the rows
            moments = [column_moments(data.X, weights)] * 2
        ids = _ids_to_align(data.domain[weights > 0])
        for own in (data.domain == id_ for id_ in ids):
            mean, variance = column_moments(take_rows(data.X, own), weights[own])
            pooled = moments[SOURCE if data.in_source[own].all() else TARGET]
            moments.append((_shrunken_mean(mean, *pooled, int(own.sum())), variance))
        return replace(cls.of_moments(np.array(moments)), ids=ids)

    @classmethod
    def of_moments(cls, moments: Array) -> Self:
        """``moments`` has the means and the variances of the source, the target, and any others."""
        means, variances = moments.transpose(1, 0, 2)
        common = variances[:2].mean(axis=0)
        shrunk = variances + defaults.current.spread_shrinkage * (common - variances)
        ratios = np.divide(common, shrunk, out=np.ones_like(shrunk), where=shrunk > 0)
        return cls(means, np.sqrt(ratios))

    def onto_source(self, columns: Array) -> Self:
        """Return the map that leaves the pooled source as it is, and moves only these columns."""
        scales = np.where(columns, self.scales / self.scales[SOURCE], 1)
        origins = np.where(columns, self.origins - self.origins[SOURCE] / scales, 0)
        return replace(self, origins=origins, scales=scales)

    def with_target(self, origins: Array, scales: Array) -> Self:
        """Return the map with one new target, which these move to where the pooled source is."""
        rows = np.r_[SOURCE, TARGET, 2 + np.flatnonzero(self.ids >= 0)]
        new = type(self)(self.origins[rows], self.scales[rows], self.ids[self.ids >= 0])
        new.origins[TARGET] = origins + self.origins[SOURCE] / scales
        new.scales[TARGET] = scales * self.scales[SOURCE]
        return new

    def places(self, domain: Array) -> Iterator[tuple[int, Array]]:
        """Yield each row of the arrays that these domain ids need, and where they need it."""
        rows = np.where(domain >= 0, SOURCE, TARGET)
        for row, id_ in enumerate(self.ids.tolist(), 2):
            rows[domain == id_] = row
        for row in np.flatnonzero(np.bincount(rows)).tolist():
            yield row, np.flatnonzero(rows == row)

    def moves(self, data: Dataset) -> bool:
        return bool(self._moved(data))

    def apply(self, data: Dataset) -> Dataset:
        if not (moved := self._moved(data)):
            return data
        gaps = None if data.X_gaps is None else self._map(data.X_gaps, moved)
        return replace(data, X=self._map(data.X, moved), X_gaps=gaps)

    def output_width(self, width: int) -> int:
        require(self.origins.shape[1] == width, "An affine map must be of the model's features.")
        return width

    def _moved(self, data: Dataset) -> list[tuple[int, Array]]:
        moves = self.origins.any(axis=1) | (self.scales != 1).any(axis=1)
        return [(row, places) for row, places in self.places(data.domain) if moves[row]]

    def _map(self, X: Rows, moved: list[tuple[int, Array]]) -> Array:
        mapped = X.toarray() if sparse.issparse(X) else X.copy()
        for row, places in moved:
            mapped[places] = (mapped[places] - self.origins[row]) * self.scales[row]
        return mapped

    def __check_stored__(self) -> None:
        require(len(self.origins) == 2 + len(self.ids), "An affine map must be of its domains.")


def _ids_to_align(domain: Array) -> Array:
    """Return the named domains that have enough rows, on each side that has several."""
    ids, sizes = np.unique(domain[np.abs(domain) != SOURCE_ID], return_counts=True)
    has_others = np.bincount(ids < 0, minlength=2)[(ids < 0).astype(int)] > 1
    largest = np.argsort(-sizes, kind="stable")[:_MOST_DOMAINS]
    is_wanted = has_others & (sizes >= defaults.current.aligned_rows)
    return np.sort(ids[largest][is_wanted[largest]])


def _shrunken_mean(mean: Array, pooled_mean: Array, pooled_variance: Array, n_rows: int) -> Array:
    """Keep the part of a domain's offset that is more than chance (James and Stein, 1961)."""
    varies = pooled_variance > 0
    signal = n_rows * np.sum((mean - pooled_mean)[varies] ** 2 / pooled_variance[varies])
    kept = 1 - varies.sum() / signal if signal > varies.sum() else 0.0
    return pooled_mean + kept * (mean - pooled_mean)


@dataclass(frozen=True, eq=False)
class Projection:
    """x ↦ softened(affine(x[columns]) @ directions). Sparse rows are never made dense."""

    columns: Annotated[Array, "ints[u]"]
    affine: Annotated[DomainAffine, "DomainAffine"]
    directions: Annotated[Array, "floats[u,r]"]
    softening: Annotated[float | None, "floats[]?"] = None

    def apply(self, data: Dataset) -> Dataset:
        return replace(data, X=self.map_rows(data.X, data.domain), X_gaps=None, X_raw=None)

    def moves(self, data: Dataset) -> bool:
        return True

    def map_rows(self, rows: Rows, domain: Array | int = TARGET_ID) -> Array:
        """Return the rows' coordinates, reading them in blocks."""
        dtype = np.result_type(rows.dtype, self.directions.dtype)
        out = np.empty((rows.shape[0], self.directions.shape[1]), dtype)
        width, values = (
            (out.shape[1], 1 << 22) if sparse.issparse(rows) else (rows.shape[1], 1 << 18)
        )
        for row, places in self.affine.places(np.broadcast_to(domain, rows.shape[0])):
            directions = self.affine.scales[row, :, None] * self.directions
            for block in row_blocks(len(places), width, values):
                chosen = block if len(places) == len(out) else places[block]
                out[chosen] = self._project(rows[chosen], self.affine.origins[row], directions)
        return out

    def followed_by(self, A: Array, softening: float | None = None) -> Self:
        """Return the projection that goes on to multiply by A."""
        return replace(self, directions=self.directions @ A, softening=softening)

    def mean_and_components(self, n_features: int) -> tuple[Array, Array]:
        """Return the projection of target rows, over all the features."""
        mean = np.zeros(n_features, self.directions.dtype)
        components = np.zeros((self.directions.shape[1], n_features), mean.dtype)
        mean[self.columns] = self.affine.origins[TARGET]
        components[:, self.columns] = self.directions.T * self.affine.scales[TARGET]
        return mean, components

    def output_width(self, width: int) -> int:
        require(self.columns[-1] < width, "A projection must be of the model's features.")
        return self.directions.shape[1]

    def _project(self, X: Rows, origin: Array, directions: Array) -> Array:
        X = take_columns(X, self.columns)
        if sparse.issparse(X):
            return softened(X @ directions - origin @ directions, self.softening)
        return softened((X - origin) @ directions, self.softening)

    def __check_stored__(self) -> None:
        steps = np.diff(self.columns.astype(np.int64), prepend=-1)
        require(len(steps) and steps.min() > 0, "A projection's columns must be rising indices.")
        require((self.softening or 0) >= 0, "A projection's softening cannot be negative.")
        self.affine.output_width(len(self.columns))


def softened(points: Array, softening: float | None) -> Array:
    """Return x / √(‖x‖² + softening) for each row: length 1 at 0, and the row itself at None."""
    if softening is None:
        return points
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points) + softening)[:, None]
    return points / np.where(lengths > 0, lengths, 1)


def softening_for(points: Array) -> float:
    """Return a softening that evens out the lengths of typical rows, and spares short ones."""
    return defaults.current.softening * float(points.var(axis=0, dtype=np.float64).sum())


class View(NamedTuple):
    """A projection, and a sample of both domains in it."""

    projection: Projection
    sample: Dataset


def principal_views(
    sample: Dataset, count: int, rng: np.random.Generator, *, aligned: bool
) -> list[View]:
    """Return the view of the rows as given, and with ``aligned`` also that of the aligned rows.

    They share at most ``count`` principal directions, which each puts in order of the target's
    variance. The sample has its source first. Without target rows, the source stands for them.
    """
    source = sample.source
    target = take_rows(sample.X, ~sample.in_source) if len(source) < len(sample) else source.X
    moments = column_moments(source.X, source.weight), column_moments(target)
    means, variances = np.array(moments).transpose(1, 0, 2)
    # Constant columns are left out, so that they change nothing and hashed features stay cheap.
    varies = variances.any(axis=0) | (means[SOURCE] != means[TARGET])
    columns = np.flatnonzero(varies) if varies.any() else np.arange(1)
    parts = [take_columns(X, columns) for X in (source.X, target)]
    X = take_columns(sample.X, columns)

    pooled = np.average(means[:, columns], axis=0, weights=[part.shape[0] for part in parts])
    affines = [DomainAffine(np.array([pooled, pooled]), np.ones((2, len(columns))))]
    affines += [DomainAffine.aligning(replace(sample, X=X))] if aligned else []
    span = principal_span(parts, affines[0].origins.astype(X.dtype), count, rng)
    views = []
    for affine in affines:
        origins, scales = affine.origins.astype(X.dtype), affine.scales.astype(X.dtype)
        onto_span = Projection(
            np.arange(len(columns)), DomainAffine(origins, scales, affine.ids), span
        )
        points = onto_span.map_rows(X, sample.domain)
        rotation = by_variance(points[-target.shape[0] :], points[: len(source)])
        projection = replace(onto_span.followed_by(rotation), columns=columns)
        views.append(
            View(projection, replace(sample, X=points @ rotation, X_gaps=None, X_raw=None))
        )
    return views
