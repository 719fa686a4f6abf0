"""The maps that may come between the rows and a predictor."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.basis import by_variance, principal_span
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import column_moments, row_blocks, take_columns, take_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows

SOURCE, TARGET = 0, 1


@dataclass(frozen=True, eq=False)
class DomainAffine:
    """x ↦ (x − origin)·scale, with a row of each array for the source and one for the target."""

    origins: Annotated[Array, "floats[j,d]"]
    scales: Annotated[Array, "floats[j,d]"]

    @classmethod
    def aligning(cls, means: Array, variances: Array) -> Self:
        """Return the map that centres both domains, and gives them nearly the same spreads."""
        common = variances.mean(axis=0)
        shrunk = variances + defaults.current.spread_shrinkage * (common - variances)
        ratios = np.divide(common, shrunk, out=np.ones_like(shrunk), where=shrunk > 0)
        return cls(means, np.sqrt(ratios))

    def onto_source(self, columns: Array) -> Self:
        """Return the map that leaves the source as it is, and moves only these columns."""
        scales = np.where(columns, self.scales[TARGET] / self.scales[SOURCE], 1)
        origins = np.where(columns, self.origins[TARGET] - self.origins[SOURCE] / scales, 0)
        return type(self)(np.array([0 * origins, origins]), np.array([scales**0, scales]))

    def apply(self, data: Dataset) -> Dataset:
        is_identity = ~(self.origins.any(axis=1) | (self.scales != 1).any(axis=1))
        if is_identity[SOURCE] and data.in_source.all():
            return data
        gaps = None if data.X_gaps is None else self._map(data.X_gaps, data.in_source)
        return replace(data, X=self._map(data.X, data.in_source), X_gaps=gaps)

    def output_width(self, width: int) -> int:
        require(self.origins.shape[1] == width, "An affine map must be of the model's features.")
        return width

    def _map(self, X: Rows, in_source: Array) -> Array:
        mapped = X.toarray() if sparse.issparse(X) else X.copy()
        for domain, rows in ((SOURCE, in_source), (TARGET, ~in_source)):
            mapped[rows] = (mapped[rows] - self.origins[domain]) * self.scales[domain]
        return mapped

    def __check_stored__(self) -> None:
        require(len(self.origins) == 2, "An affine map must be of two domains.")


@dataclass(frozen=True, eq=False)
class Projection:
    """x ↦ softened(affine(x[columns]) @ directions). Sparse rows are never made dense."""

    columns: Annotated[Array, "ints[u]"]
    affine: Annotated[DomainAffine, "DomainAffine"]
    directions: Annotated[Array, "floats[u,r]"]
    softening: Annotated[float | None, "floats[]?"] = None

    def apply(self, data: Dataset) -> Dataset:
        return replace(data, X=self.map_rows(data.X, data.in_source), X_gaps=None, X_raw=None)

    def map_rows(self, rows: Rows, in_source: Array | bool = False) -> Array:
        """Return the rows' coordinates, reading them in blocks."""
        in_source = np.broadcast_to(in_source, rows.shape[0])
        dtype = np.result_type(rows.dtype, self.directions.dtype)
        out = np.empty((rows.shape[0], self.directions.shape[1]), dtype)
        width = out.shape[1] if sparse.issparse(rows) else rows.shape[1]
        for domain, members in ((SOURCE, in_source), (TARGET, ~in_source)):
            places = np.flatnonzero(members)
            for block in row_blocks(len(places), width):
                out[places[block]] = self._project(rows[places[block]], domain)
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

    def _project(self, X: Rows, domain: int) -> Array:
        X, origin = take_columns(X, self.columns), self.affine.origins[domain]
        directions = self.affine.scales[domain, :, None] * self.directions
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


def domain_moments(source: Dataset, target: Rows) -> tuple[Array, Array]:
    """Return the columns' means and their variances, each for the source and then the target."""
    moments = column_moments(source.X, source.weight), column_moments(target)
    means, variances = np.array(moments).transpose(1, 0, 2)
    return means, variances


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
    means, variances = domain_moments(source, target)
    # Constant columns are left out, so that they change nothing and hashed features stay cheap.
    varies = variances.any(axis=0) | (means[SOURCE] != means[TARGET])
    columns = np.flatnonzero(varies) if varies.any() else np.arange(1)
    parts = [take_columns(X, columns) for X in (source.X, target)]
    means, variances = means[:, columns], variances[:, columns]

    pooled = np.average(means, axis=0, weights=[X.shape[0] for X in parts])
    affines = [DomainAffine(np.array([pooled, pooled]), np.ones_like(means))]
    affines += [DomainAffine.aligning(means, variances)] if aligned else []
    span = principal_span(parts, affines[0].origins.astype(target.dtype), count, rng)
    views = []
    for affine in affines:
        rounded = DomainAffine(*(M.astype(target.dtype) for M in (affine.origins, affine.scales)))
        onto_span = Projection(np.arange(len(columns)), rounded, span)
        points = onto_span.map_rows(parts[SOURCE], True), onto_span.map_rows(parts[TARGET])
        rotation = by_variance(points[TARGET], points[SOURCE])
        projection = replace(onto_span.followed_by(rotation), columns=columns)
        projected = np.vstack(points)[: len(sample)] @ rotation
        views.append(View(projection, replace(sample, X=projected, X_gaps=None, X_raw=None)))
    return views
