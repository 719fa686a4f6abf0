"""The member that corrects the sources' model by its residuals on the labelled target rows.

Among thousands of source rows a few target rows teach little. Here they alone say what has changed:
the level, the slope, the members' weights, a trend in the features, or something more local.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np
from scipy import sparse, special

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.centres import Grouping, Landmarks
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.rows import column_moments, spaced_rows, stack_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.ensemble.fit import Candidate, EnsembleFit, Learner, refitted
from shiftmatch.ensemble.losses import Evaluation, QuantileLoss
from shiftmatch.ensemble.stacking import cross_fit, stack
from shiftmatch.kernels.engine import kernel_matrix, kernel_sum
from shiftmatch.kernels.moving import moved
from shiftmatch.kernels.threads import single_threaded_blas
from shiftmatch.learners.linear import LinearPredictor
from shiftmatch.learners.residual_gp import ResidualGP

_MOST_ROWS = 1000  # as the Gaussian process takes their cube in time
_SIZE_GROUPS, _LEAST_SIZE = 6, 0.05
_SOURCE_ROWS = 2  # what the source counts for in the target's moments, which few rows leave unsure


def with_correction(
    fit: EnsembleFit, data: Dataset, unlabelled: Dataset, quantile: QuantileLoss | None
) -> EnsembleFit:
    """Stack a quantity's members on the target's labels, and add the corrected member.

    Both fit the mean. A quantile is then moved until it covers its share of those labels.
    """
    members, learners = fit.ensemble.members, [each.learner for each in fit.candidates]
    outputs, rows = cross_fit(members, learners, data)
    stacked = stack(fit.ensemble, outputs, rows, data)
    if len(rows) < 2:  # one label can show nothing but an offset
        return fit._replace(ensemble=stacked)
    base = SourceModel.fit(members, learners, data.source)
    learner, identity = CorrectionLearner.of(base, data, unlabelled), Calibration.identity(1)
    member = Member(learner.fit(data), None, identity, 0.0)
    own = cross_fit([member], [learner], data)[0][0, :, 0]
    offsets = stacked.calibration.offsets
    share = mixing_share(vote := stacked.weights @ outputs[:, :, 0] + offsets, own, rows)
    offsets = (1 - share) * offsets
    if quantile is not None:
        found = quantile.evaluate(rows, (vote + share * (own - vote))[:, None]).calibration.offsets
        offsets += found * len(rows) / (len(rows) + defaults.current.quantile_rows)
    ensemble = Ensemble([*members, member], identity).with_weights(
        np.r_[(1 - share) * stacked.weights, share], identity
    )
    error = float(np.average((own - rows.y) ** 2, weights=rows.weight))
    return EnsembleFit(
        [*fit.candidates, Candidate("corrected members", learner, 1)],
        ensemble.shifted(offsets),
        [*fit.evaluations, Evaluation(identity, error)],
    )


def mixing_share(vote: Array, corrected: Array, rows: Dataset) -> float:
    """Return the posterior mean of the corrected member's share in a mixture with the vote."""
    shares = np.linspace(0, 1, 101)[1:-1]
    residuals = rows.y - vote - np.outer(shares, corrected - vote)
    errors = np.average(residuals**2, axis=1, weights=rows.weight) + 1e-300
    prior = (defaults.current.correction_counts - 1) * np.log(shares * (1 - shares))
    return float(special.softmax(prior - len(rows) * np.log(errors) / 2) @ shares)


@dataclass(frozen=True, eq=False)
class SourceModel:
    """The members as the sources alone teach them.

    A residual is about ``sizes[i]`` where their vote is ``levels[i]``, since counts and prices vary
    more where they are large.
    """

    ensemble: Annotated[Ensemble, "Ensemble"]
    levels: Annotated[Array, "floats[g]"]
    sizes: Annotated[Array, "floats[g]"]

    @classmethod
    def fit(cls, members: list[Member], learners: list[Learner], source: Dataset) -> Self:
        ensemble = Ensemble(refitted(members, learners, source), Calibration.identity(1))
        source = source.subsample(defaults.current.sample_rows)
        vote = ensemble.scores(source)[:, 0]
        levels, groups = _quantile_groups(vote)
        squares = np.bincount(groups, source.weight * (source.y - vote) ** 2)
        sizes = np.sqrt(squares / np.bincount(groups, source.weight))
        return cls(ensemble, levels, sizes / (sizes.mean() or 1) + _LEAST_SIZE)

    def predict(self, data: Dataset) -> tuple[Array, Array, Array]:
        """Return a column for each member, their vote, and the usual size of its residual."""
        outputs = np.hstack([member.outputs(data) for member in self.ensemble.members])
        vote = outputs @ self.ensemble.weights
        return outputs, vote, np.interp(vote, self.levels, self.sizes)


@dataclass(frozen=True, eq=False)
class ResidualCorrection:
    """The members under new ``weights``, a ``trend``, and Gaussians for local changes."""

    base: Annotated[SourceModel, "SourceModel"]
    weights: Annotated[Array, "floats[s]"]
    trend: Annotated[LinearPredictor, "LinearPredictor"]
    landmarks: Annotated[Landmarks, "Landmarks"]
    coef: Annotated[Array, "floats[l]"]
    gamma: Annotated[float, "positive"]
    power: Annotated[float, "floats[]"]  # of a residual's usual size, which scales the Gaussians

    def scores(self, data: Dataset) -> Array:
        outputs, _, sizes = self.base.predict(data)
        local = sizes**self.power * kernel_sum(data.X, self.landmarks.points, self.coef, self.gamma)
        return (outputs @ self.weights + local)[:, None] + self.trend.scores(data)

    def on_centres(self, grouping: Grouping, transform: None) -> Self:
        base = replace(self.base, ensemble=self.base.ensemble.on_centres(grouping))
        landmarks = grouping.landmarks(None, 2 * defaults.current.kernel_landmarks)
        coef = moved(self.landmarks.points, self.coef, landmarks.points, self.gamma)
        return replace(self, base=base, landmarks=landmarks, coef=coef)

    def n_outputs(self, width: int) -> int:
        counts = self.base.ensemble.n_outputs(width), self.trend.n_outputs(width)
        sizes = self.landmarks.width, len(self.landmarks)
        is_whole = counts == (1, 1) and sizes == (width, len(self.coef))
        require(is_whole, "A correction must be of its model's features.")
        return 1

    def __check_stored__(self) -> None:
        members, sizes = self.base.ensemble.members, self.base.sizes
        require(len(self.weights) == len(members), "The weights must be one for each member.")
        is_sized = len(sizes) and sizes.min() > 0 and 0 <= self.power <= 1
        require(is_sized, "A correction's sizes must be positive.")


@dataclass(frozen=True, eq=False)
class CorrectionLearner:
    """Holds what no target label affects: the target's mean and total variance in each block."""

    base: SourceModel
    means: list[Array]
    variances: Array

    @classmethod
    def of(cls, base: SourceModel, data: Dataset, unlabelled: Dataset) -> Self:
        parts = [_few(data, data.in_source), _few(data, ~data.in_source)]
        parts += [_few(unlabelled, ~unlabelled.in_source)] if len(unlabelled) else []
        weights = np.ones(sum(map(len, parts)))
        weights[: len(parts[0])] = _SOURCE_ROWS / len(parts[0])
        outputs, vote, sizes = map(np.concatenate, zip(*map(base.predict, parts), strict=True))
        means, variances = [], []
        for block in _blocks(outputs, vote, stack_rows(*(part.X for part in parts))):
            mean, variance = column_moments(block, weights)
            means.append(0 * mean if sparse.issparse(block) else mean)  # centring would fill it
            variances.append(np.sum(variance + (mean - means[-1]) ** 2))
        typical = np.sqrt(np.average(sizes**2, weights=weights))
        return cls(replace(base, sizes=base.sizes / typical), means, np.array(variances))

    def fit(self, data: Dataset) -> ResidualCorrection:
        """Learn from the target rows."""
        known = data.target.labelled.subsample(_MOST_ROWS)
        X = known.X.astype(np.float64)
        outputs, vote, sizes = self.base.predict(known)
        residuals = known.y - vote
        # Members that differ only by rounding must not be scaled up to the size of the residuals.
        spreads = np.sqrt(self.variances + 1e-6 * np.mean(residuals**2) * np.array([1, 1, 0]))
        spreads[spreads < 1e-150] = 1
        blocks = [
            (block if sparse.issparse(block) else block - mean) / spread
            for block, mean, spread in zip(
                _blocks(outputs, vote, X), self.means, spreads, strict=True
            )
        ]
        gamma = float(spreads[2] ** -2)
        blocks[2] = blocks[2] * (len(known) >= FEWEST_ROWS)  # a trend in fewer rows would show them
        trends = np.array([kernel_matrix(block, block, None) for block in blocks])
        process = ResidualGP(residuals, known.weight, sizes, trends, kernel_matrix(X, X, gamma))
        with single_threaded_blas():
            found = process.solve()
        slope, moves, trend = coefs = [
            block.T @ dual / spread
            for block, dual, spread in zip(blocks, found.trends, spreads, strict=True)
        ]
        offset = found.offset - np.concatenate(coefs) @ np.concatenate(self.means)
        weights = self.base.ensemble.weights * (1 + slope - moves.sum()) + moves
        linear = LinearPredictor(trend[:, None], np.array([offset]))
        local = Landmarks.at(X), found.local, gamma, found.power
        return ResidualCorrection(self.base, weights, linear, *local)


def _blocks(outputs: Array, vote: Array, X: Rows) -> list[Rows]:
    """Return the columns in which the residuals may have a trend."""
    return [vote[:, None], outputs - vote[:, None], X]


def _few(data: Dataset, mask: Array) -> Dataset:
    return data.take(spaced_rows(np.flatnonzero(mask), defaults.current.sample_rows))


def _quantile_groups(values: Array) -> tuple[Array, Array]:
    """Return the rising means of groups of about equal size, and each value's group."""
    edges = np.quantile(values, np.arange(1, _SIZE_GROUPS) / _SIZE_GROUPS)
    groups = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
    return np.bincount(groups, values) / np.bincount(groups), groups
