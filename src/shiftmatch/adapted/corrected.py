"""The member that corrects the sources' model by its misses on the labelled target rows.

Among thousands of source rows a few target rows teach little. Here they alone say what has changed:
the level, the slope, the members' weights, a trend in the features, or something more local.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from shiftmatch.adapted.gaussian_process import Misses
from shiftmatch.adapted.hearing import Heard
from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.adapted.panel import Seat
from shiftmatch.adapted.smooth import Linear
from shiftmatch.base import defaults
from shiftmatch.base.rows import column_moments, spaced_rows, stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.threads import single_threaded_blas

_MOST_ROWS = 1000
_SIZE_GROUPS, _LEAST_SIZE = 6, 0.05
_SOURCE_ROWS = 2  # what the source counts for in the target's moments, which few rows leave unsure


@dataclass(frozen=True, eq=False)
class Uncorrected:
    """The members as the sources alone teach them, and their ``votes``.

    A miss is about ``sizes[i]`` where the vote is ``levels[i]``: counts and prices vary more where
    they are large.
    """

    seats: list[Seat]
    votes: Array
    levels: Array
    sizes: Array

    @classmethod
    def of(cls, members: list[Heard], votes: Array, source: Lesson) -> Self:
        """A view moves only target rows, so one fit serves a member in both."""
        recipes = {member.recipe.kind: member.recipe for member in members}
        learners = {kind: recipe.train(source) for kind, recipe in recipes.items()}
        seats = [replace(seat, learner=learners[recipe.kind]) for recipe, seat, _ in members]
        source = source.sample()
        vote = _outputs(seats, source.rows) @ votes
        levels, groups = _quantile_groups(vote)
        squares = np.bincount(groups, source.weights * (source.y - vote) ** 2)
        sizes = np.sqrt(squares / np.bincount(groups, source.weights))
        return cls(seats, votes, levels, sizes / (sizes.mean() or 1) + _LEAST_SIZE)

    def ask(self, rows: Batch) -> tuple[Array, Array, Array]:
        """Return a column for each member, their vote, and the usual size of its miss."""
        outputs = _outputs(self.seats, rows)
        vote = outputs @ self.votes
        return outputs, vote, np.interp(vote, self.levels, self.sizes)


@dataclass(frozen=True, eq=False)
class Corrected:
    """The members under new ``weights``, a ``trend``, and Gaussians at the labelled target rows."""

    base: Uncorrected
    weights: Array
    trend: Linear
    landmarks: Rows
    coef: Array
    gamma: float
    power: float  # of a miss's usual size, by which the Gaussians are multiplied

    def scores(self, rows: Batch) -> Array:
        outputs, _, sizes = self.base.ask(rows)
        local = sizes**self.power * kernel_sum(rows.filled, self.landmarks, self.coef, self.gamma)
        return (outputs @ self.weights + local)[:, None] + self.trend.scores(rows)


@dataclass(frozen=True)
class Corrector:
    """Holds what no target label affects: the target's mean and total variance in each block."""

    base: Uncorrected
    means: list[Array]
    variances: Array

    @classmethod
    def of(cls, base: Uncorrected, labelled: Batch, unlabelled: Batch | None) -> Self:
        parts = [_few(labelled, side) for side in (labelled.in_source, ~labelled.in_source)]
        parts += [] if unlabelled is None else [_few(unlabelled, ~unlabelled.in_source)]
        weights = np.ones(sum(map(len, parts)))
        weights[: len(parts[0])] = _SOURCE_ROWS / len(parts[0])
        outputs, vote, sizes = map(np.concatenate, zip(*map(base.ask, parts), strict=True))
        means, variances = [], []
        for block in _blocks(outputs, vote, stack_rows(*(part.filled for part in parts))):
            mean, variance = column_moments(block, weights)
            means.append(0 * mean if sparse.issparse(block) else mean)  # centring would fill it
            variances.append(np.sum(variance + (mean - means[-1]) ** 2))
        typical = np.sqrt(np.average(sizes**2, weights=weights))
        return cls(replace(base, sizes=base.sizes / typical), means, np.array(variances))

    def fit(self, lesson: Lesson) -> Corrected:
        """Learn from the lesson's target rows."""
        known = lesson.at(np.flatnonzero(~lesson.rows.in_source)).sample(_MOST_ROWS)
        X = known.rows.filled.astype(np.float64)
        outputs, vote, sizes = self.base.ask(known.rows)
        misses = known.y - vote
        # Members that differ only by rounding must not be scaled up to the size of the misses.
        spreads = np.sqrt(self.variances + 1e-6 * np.mean(misses**2) * np.array([1, 1, 0]))
        spreads[spreads < 1e-150] = 1
        blocks = [
            (block if sparse.issparse(block) else block - mean) / spread
            for block, mean, spread in zip(
                _blocks(outputs, vote, X), self.means, spreads, strict=True
            )
        ]
        gamma = float(spreads[2] ** -2)
        trends = np.array([kernel_matrix(block, block, None) for block in blocks])
        problem = Misses(misses, known.weights, sizes, trends, kernel_matrix(X, X, gamma))
        with single_threaded_blas():
            found = problem.explain()
        slope, moves, trend = coefs = [
            block.T @ dual / spread
            for block, dual, spread in zip(blocks, found.trends, spreads, strict=True)
        ]
        offset = found.offset - np.concatenate(coefs) @ np.concatenate(self.means)
        weights = self.base.votes * (1 + slope - moves.sum()) + moves
        linear = Linear(trend[:, None], np.array([offset]))
        return Corrected(self.base, weights, linear, X, found.local, gamma, found.power)


def _outputs(seats: list[Seat], rows: Batch) -> Array:
    return np.hstack([seat.outputs(rows) for seat in seats])


def _blocks(outputs: Array, vote: Array, X: Rows) -> list[Rows]:
    """Return the columns in which the misses may have a trend."""
    return [vote[:, None], outputs - vote[:, None], X]


def _few(rows: Batch, mask: Array) -> Batch:
    return rows.at(spaced_rows(np.flatnonzero(mask), defaults.current.sample_rows))


def _quantile_groups(values: Array) -> tuple[Array, Array]:
    """Return the rising means of groups of about equal size, and each value's group."""
    edges = np.quantile(values, np.arange(1, _SIZE_GROUPS) / _SIZE_GROUPS)
    groups = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    return np.bincount(groups, values) / np.bincount(groups), groups
