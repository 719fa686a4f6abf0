"""What a member sees of the rows: as given or with each domain aligned, and then projected."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shiftmatch.base.basis import by_variance, principal_span
from shiftmatch.base.rows import column_moments, row_blocks, take_columns
from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm import constants
from shiftmatch.dmm.sample import Labelled

SOURCE, TARGET = 0, 1


@dataclass(frozen=True, eq=False)
class View:
    """The adapter x ↦ softened(((x[columns] − origin)·scale) @ directions).

    ``origins`` and ``scales`` have a row for the source and one for the target.
    """

    columns: Array
    origins: Array
    scales: Array
    directions: Array
    softening: float | None = None

    def map_rows(
        self, rows: Rows, in_source: Array | bool = False, chosen: Array | None = None
    ) -> Array:
        """Return the coordinates of all rows or of the chosen ones, reading them in blocks."""
        chosen = np.arange(rows.shape[0]) if chosen is None else chosen
        in_source = np.broadcast_to(in_source, rows.shape[0])[chosen]
        dtype = np.result_type(rows.dtype, self.directions.dtype)
        out = np.empty((len(chosen), self.directions.shape[1]), dtype)
        width = out.shape[1] if sparse.issparse(rows) else rows.shape[1]
        for domain, members in ((SOURCE, in_source), (TARGET, ~in_source)):
            places = np.flatnonzero(members)
            for block in row_blocks(len(places), width):
                out[places[block]] = self._project(rows[chosen[places[block]]], domain)
        return out

    def turned(self, A: Array, softening: float | None = None) -> Self:
        """Return the view that goes on to multiply by A."""
        return replace(self, directions=self.directions @ A, softening=softening)

    def as_projection(self, n_features: int) -> tuple[Array, Array]:
        """Return a mean and components over all the features, which project target rows."""
        mean = np.zeros(n_features, self.directions.dtype)
        components = np.zeros((self.directions.shape[1], n_features), mean.dtype)
        mean[self.columns] = self.origins[TARGET]
        components[:, self.columns] = self.directions.T * self.scales[TARGET]
        return mean, components

    def _project(self, X: Rows, domain: int) -> Array:
        origin, directions = self.origins[domain], self.scales[domain, :, None] * self.directions
        X = take_columns(X, self.columns)
        if sparse.issparse(X):
            return softened(X @ directions - origin @ directions, self.softening)
        return softened((X - origin) @ directions, self.softening)


def softened(points: Array, softening: float | None) -> Array:
    """Return x / √(‖x‖² + softening) for each row: length 1 at 0, and the row itself at None."""
    if softening is None:
        return points
    lengths = np.sqrt(np.einsum("ij,ij->i", points, points) + softening)[:, None]
    return points / np.where(lengths > 0, lengths, 1)


def softening_for(points: Array) -> float:
    """Return a softening that evens out the lengths of typical rows, and spares short ones."""
    return constants.SOFTENING * float(points.var(axis=0, dtype=np.float64).sum())


def fit_views(
    source: Labelled, target: Rows, count: int, rng: np.random.Generator, *, aligned: bool
) -> tuple[list[View], list[Array]]:
    """Return the view of the rows as given, and with ``aligned`` also the aligned one.

    They share at most ``count`` directions, which each puts in order of the target's variance.
    Also returns the rows in each view, with the source first.
    """
    parts = [source.X, target]
    moments = column_moments(source.X, source.weights), column_moments(target)
    means, variances = np.array(moments).transpose(1, 0, 2)
    # Constant columns are left out, so that they change nothing and hashed features stay cheap.
    varies = variances.any(axis=0) | (means[SOURCE] != means[TARGET])
    columns = np.flatnonzero(varies) if varies.any() else np.arange(1)
    parts = [take_columns(X, columns) for X in parts]
    means, variances = means[:, columns], variances[:, columns]

    pooled = np.average(means, axis=0, weights=[X.shape[0] for X in parts])
    frames = [(np.array([pooled, pooled]), np.ones_like(means))]
    if aligned:
        common = variances.mean(axis=0)
        shrunk = variances + constants.SPREAD_SHRINKAGE * (common - variances)
        ratios = np.divide(common, shrunk, out=np.ones_like(shrunk), where=shrunk > 0)
        frames.append((means, np.sqrt(ratios)))
    frames = [
        (origins.astype(target.dtype), scales.astype(target.dtype)) for origins, scales in frames
    ]
    span = principal_span(parts, frames[0][0], count, rng)
    views, points = [], []
    for frame in frames:
        view = View(np.arange(len(columns)), *frame, span)
        seen = view.map_rows(parts[SOURCE], True), view.map_rows(parts[TARGET])
        turn = by_variance(seen[TARGET], seen[SOURCE])
        views.append(replace(view.turned(turn), columns=columns))
        points.append(np.vstack(seen) @ turn)
    return views, points
