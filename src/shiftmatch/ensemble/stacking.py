"""Stacking: refit the members' weights, a slope and the offsets on the target's labels.

With x the change to all of them, and x = 0 the vote as it was, x maximises

    ln p(labels | x) − ½ ‖x / (g·s)‖²,

where s holds each part's usual size. How much has changed, g, is not known: a few values are tried,
and their solutions are averaged by their evidence. So a vote that fits is left nearly alone, and
one that does not can move far. For a quantity this is ridge regression. For classes, small values
are favoured as far as the domains look alike; L-BFGS runs to its default tolerance, and the
evidence is Laplace's.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import content_keys
from shiftmatch.base.splits import Split, folds, leaving_out
from shiftmatch.base.types import Array
from shiftmatch.base.warn import silenced
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.ensemble.fit import Learner, refitted
from shiftmatch.ensemble.voting import without_slight

_CHANGES = (0.25, 1.0, 4.0)  # the values of g


def cross_fit(
    members: list[Member], learners: list[Learner], data: Dataset
) -> tuple[Array, Dataset]:
    """Return each member's outputs for labelled target rows that it did not see, and those rows.

    The outputs have the shape (members, rows, columns). The fits learn from a bounded sample.
    """
    data = data.subsample(defaults.current.sample_rows)
    target, numbers = data.target, np.full(len(data), -1)
    in_source = np.bincount(data.codes, data.in_source)[target.codes]
    codes, keys = target.codes, content_keys(target.X)
    if target.group is not None:  # a group goes where its first row does
        _, firsts, groups = np.unique(target.group, return_index=True, return_inverse=True)
        codes, keys = codes[firsts][groups], keys[firsts][groups]
    numbers[~data.in_source] = folds(codes, defaults.current.stacking_folds, keys, in_source)
    outputs = np.zeros((len(members), len(data), len(members[0].calibration.slopes)))
    is_tested = np.zeros(len(data), bool)
    for fold in np.unique(numbers[numbers >= 0]):
        if len((split := leaving_out(data, numbers == fold)).test):
            is_tested[split.places] = True
            outputs[:, split.places] = _held_out_outputs(members, learners, split)
    return outputs[:, is_tested], data.where(is_tested)


def _held_out_outputs(members: list[Member], learners: list[Learner], split: Split) -> Array:
    """Fit each member again on the split's training rows, and ask it about the others."""
    with silenced():  # the fit on all rows has given any warning
        return np.array(
            [member.outputs(split.test) for member in refitted(members, learners, split.train)]
        )


def stack(
    ensemble: Ensemble, outputs: Array, rows: Dataset, data: Dataset, likeness: float = 0
) -> Ensemble:
    """Return the ensemble with its vote refitted to the results of `cross_fit` on ``data``."""
    if not len(rows):
        return ensemble
    weights, earlier = rows.weight / rows.weight.mean(), ensemble.calibration
    if ensemble.has_classes:
        pivot = np.log(data.class_shares())
        odds = -defaults.current.alike_power * likeness * np.log(_CHANGES)
        found = _for_classes(ensemble, pivot, odds, outputs, rows.y, weights)
        return ensemble.with_weights(*found)
    shares, later = _for_quantity(ensemble.weights, earlier.logits(outputs), rows.y, weights)
    offsets = later.offsets + shares.sum() * earlier.offsets
    return ensemble.with_weights(shares * earlier.slopes[0], replace(later, offsets=offsets))


def _for_quantity(
    before: Array, outputs: Array, y: Array, weights: Array
) -> tuple[Array, Calibration]:
    """The noise is unknown too, with a prior that is flat in its logarithm."""
    members, tuned = outputs[:, :, 0], defaults.current
    vote = before @ members
    centre, residuals = np.average(vote, weights=weights), y - vote
    error = np.sqrt(np.average(residuals**2, weights=weights))
    if not error > 1e-9 * np.abs(y).max():
        return before, Calibration.identity(1)
    residuals, n, m = residuals / error, len(y), len(members)
    # This is the scatter about the mean residual. Very few labels leave it near the whole.
    noise = 1 - np.average(residuals, weights=weights) ** 2 * n**2 / (n**2 + 2)
    terms = np.vstack([(members - vote) / error, (vote - centre) / error, np.ones(n)])
    sizes = np.r_[np.full(m, tuned.weight_deviation), tuned.slope_deviation, tuned.offset_deviation]
    changes, evidence = [], []
    for size in np.outer(_CHANGES, sizes / np.sqrt(noise)):
        design, goal = size[:, None] * terms * np.sqrt(weights), residuals * np.sqrt(weights)
        curvature = np.eye(m + 2) + design @ design.T
        point = np.linalg.lstsq(curvature, design @ goal)[0]
        misfit = np.sum((goal - point @ design) ** 2) + point @ point
        changes.append(size * point)
        evidence.append(-(np.linalg.slogdet(curvature)[1] + n * np.log(misfit)) / 2)
    moves, (slope, offset) = np.split(special.softmax(evidence) @ np.array(changes), [m])
    new_weights = before * (1 + slope - moves.sum()) + moves
    return new_weights, Calibration(np.ones(1), np.array([offset * error - slope * centre]))


def _for_classes(
    ensemble: Ensemble, pivot: Array, odds: Array, outputs: Array, codes: Array, weights: Array
) -> tuple[Array, Calibration]:
    """The slope turns about the logits ``pivot``, so that it keeps a rare class's rate.

    ``odds`` are the logarithms of the prior's for each g.
    """
    before, first_slope = ensemble.weights, ensemble.calibration.slopes[0]
    (m, n, k), tuned = outputs.shape, defaults.current
    proba, truth = np.exp(outputs) + 1e-12, np.eye(k)[codes]
    start = np.log(before + tuned.least_weight)  # so that labels can recall a member without any
    sizes = np.repeat(
        [tuned.log_weight_deviation, tuned.slope_deviation, tuned.offset_deviation], [m, 1, k]
    )

    def at(change: Array) -> tuple[Array, Array]:
        """Return the log-probabilities, and the logits' derivatives by the weights and slope."""
        shares, slope = special.softmax(start + change[:m]), first_slope * np.exp(change[m])
        mean = np.tensordot(shares, proba, 1)
        by_weights = shares[:, None, None] * (proba / mean - 1)
        centred = np.log(mean) - pivot
        logits = slope * centred + first_slope * pivot + change[m + 1 :]
        return special.log_softmax(logits, axis=1), slope * np.r_[by_weights, centred[None]]

    def loss(point: Array, size: Array) -> tuple[float, Array]:
        logs, derivatives = at(size * point)
        residuals = weights[:, None] * (np.exp(logs) - truth)
        gradient = np.r_[np.tensordot(derivatives, residuals, 2), residuals.sum(axis=0)]
        return point @ point / 2 - weights @ logs[np.arange(n), codes], point + size * gradient

    changes, evidence = [], []
    for size in np.outer(_CHANGES, sizes):
        bounds = optimize.Bounds(-10, 10)  # keeps the slope finite in a line search
        best = optimize.minimize(loss, 0 * size, (size,), "L-BFGS-B", jac=True, bounds=bounds)
        logs, derivatives = at(size * best.x)
        curvature = np.outer(size, size) * _information(np.exp(logs), derivatives, weights)
        changes.append(size * best.x)
        evidence.append(-best.fun - np.linalg.slogdet(np.eye(len(size)) + curvature)[1] / 2)
    change = special.softmax(odds + evidence) @ np.array(changes)
    shares = without_slight(special.softmax(start + change[:m]))
    slope = first_slope * np.exp(change[m])
    return shares, Calibration(np.full(k, slope), change[m + 1 :] + (first_slope - slope) * pivot)


def _information(proba: Array, derivatives: Array, weights: Array) -> Array:
    """Return Fisher's information for the parameters of ``derivatives``, and then the offsets."""
    weighted = weights[:, None] * proba
    centred = derivatives - np.sum(derivatives * proba, axis=2, keepdims=True)
    own = np.tensordot(centred * weighted, centred, ((1, 2), (1, 2)))
    mixed = np.sum(centred * weighted, axis=1)
    return np.block([[own, mixed], [mixed.T, np.diag(weighted.sum(axis=0)) - weighted.T @ proba]])
