"""Refit the members' weights, a slope and the offsets on cross-fitted target rows.

With x the change to all of them, and x = 0 the vote as it was, x maximises

    ln p(labels | x) − ½ ‖x / (g·s)‖²,

where s holds each part's usual size. How much has changed, g, is not known: a few values are tried,
and their solutions are averaged by their evidence. So a vote that fits is left nearly alone, and
one that does not can move far. For a quantity this is ridge regression. For classes, L-BFGS runs to
its default tolerance, and the evidence is Laplace's.
"""

from dataclasses import replace

import numpy as np
from scipy import optimize, special

from shiftmatch.adapted.lesson import Lesson
from shiftmatch.adapted.panel import Panel
from shiftmatch.base.types import Array
from shiftmatch.dmm.vote import without_slight

_CHANGES = (0.25, 1.0, 4.0)
# A quantity's offset is in units of the vote's error. Classes have their weights' logarithms.
_WEIGHT_SIZE, _LOG_WEIGHT_SIZE, _SLOPE_SIZE, _OFFSET_SIZE = 0.2, 1.0, 0.2, 0.3
_EVEN_PART = 0.2  # of the first weights, so that the labels can recall a member that had none
_EVEN_COUNTS = 8  # a newcomer's share has the prior Beta(8, 8): a half, give or take an eighth


def refit_vote(panel: Panel, outputs: Array, rows: Lesson) -> Panel:
    """``outputs`` has the shape (members, rows, columns)."""
    if not len(rows):
        return panel
    weights = rows.weights / rows.weights.mean()
    refit = _for_quantity if len(panel.offsets) == 1 else _for_classes
    return refit(panel, outputs, rows.y, weights)


def newcomer_share(vote: Array, newcomer: Array, rows: Lesson) -> float:
    """Return the posterior mean of its share in a quantity's mixture with the vote."""
    shares = np.linspace(0, 1, 101)[1:-1]
    misses = rows.y - vote - np.outer(shares, newcomer - vote)
    errors = np.average(misses**2, axis=1, weights=rows.weights) + 1e-300
    prior = (_EVEN_COUNTS - 1) * np.log(shares * (1 - shares))
    return float(special.softmax(prior - len(rows) * np.log(errors) / 2) @ shares)


def _for_quantity(panel: Panel, outputs: Array, y: Array, weights: Array) -> Panel:
    """The noise is unknown too, with a prior that is flat in its logarithm."""
    members = outputs[:, :, 0]
    vote = panel.weights @ members
    centre, misses = np.average(vote, weights=weights), y - vote
    error = np.sqrt(np.average(misses**2, weights=weights))
    if not error > 1e-9 * np.abs(y).max():
        return panel
    misses, n, m = misses / error, len(y), len(members)
    # The scatter about the mean miss. Very few labels cannot show it, and leave it near the whole.
    noise = 1 - np.average(misses, weights=weights) ** 2 * n**2 / (n**2 + 2)
    terms = np.vstack([(members - vote) / error, (vote - centre) / error, np.ones(n)])
    sizes = np.r_[np.full(m, _WEIGHT_SIZE), _SLOPE_SIZE, _OFFSET_SIZE] / np.sqrt(noise)
    changes, evidence = [], []
    for size in np.outer(_CHANGES, sizes):
        design, goal = size[:, None] * terms * np.sqrt(weights), misses * np.sqrt(weights)
        curvature = np.eye(m + 2) + design @ design.T
        point = np.linalg.lstsq(curvature, design @ goal)[0]
        misfit = np.sum((goal - point @ design) ** 2) + point @ point
        changes.append(size * point)
        evidence.append(-(np.linalg.slogdet(curvature)[1] + n * np.log(misfit)) / 2)
    moves, (slope, offset) = np.split(special.softmax(evidence) @ np.array(changes), [m])
    new_weights = panel.weights * (1 + slope - moves.sum()) + moves
    return replace(panel, weights=new_weights, offsets=np.array([offset * error - slope * centre]))


def _for_classes(panel: Panel, outputs: Array, codes: Array, weights: Array) -> Panel:
    m, n, k = outputs.shape
    proba, truth = np.exp(outputs) + 1e-12, np.eye(k)[codes]
    start = np.log((1 - _EVEN_PART) * panel.weights + _EVEN_PART / m)
    sizes = np.r_[np.full(m, _LOG_WEIGHT_SIZE), _SLOPE_SIZE, np.full(k, _OFFSET_SIZE)]

    def at(change: Array) -> tuple[Array, Array]:
        """Return the log-probabilities, and the logits' derivatives by the weights and slope."""
        shares, slope = special.softmax(start + change[:m]), np.exp(change[m])
        mean = np.tensordot(shares, proba, 1)
        by_weights = shares[:, None, None] * (proba / mean - 1)
        logits = slope * np.log(mean) + change[m + 1 :]
        return special.log_softmax(logits, axis=1), slope * np.r_[by_weights, np.log(mean)[None]]

    def loss(point: Array, size: Array) -> tuple[float, Array]:
        logs, derivatives = at(size * point)
        misses = weights[:, None] * (np.exp(logs) - truth)
        gradient = np.r_[np.tensordot(derivatives, misses, 2), misses.sum(axis=0)]
        return point @ point / 2 - weights @ logs[np.arange(n), codes], point + size * gradient

    changes, evidence = [], []
    for size in np.outer(_CHANGES, sizes):
        bounds = optimize.Bounds(-10, 10)  # keeps the slope finite in a line search
        best = optimize.minimize(loss, 0 * size, (size,), "L-BFGS-B", jac=True, bounds=bounds)
        logs, derivatives = at(size * best.x)
        curvature = np.outer(size, size) * _information(np.exp(logs), derivatives, weights)
        changes.append(size * best.x)
        evidence.append(-best.fun - np.linalg.slogdet(np.eye(len(size)) + curvature)[1] / 2)
    change = special.softmax(evidence) @ np.array(changes)
    shares = without_slight(special.softmax(start + change[:m]))
    return replace(panel, weights=shares, slope=float(np.exp(change[m])), offsets=change[m + 1 :])


def _information(proba: Array, derivatives: Array, weights: Array) -> Array:
    """Return Fisher's information for the parameters of ``derivatives``, and then the offsets."""
    weighted = weights[:, None] * proba
    centred = derivatives - np.sum(derivatives * proba, axis=2, keepdims=True)
    own = np.tensordot(centred * weighted, centred, ((1, 2), (1, 2)))
    mixed = np.sum(centred * weighted, axis=1)
    return np.block([[own, mixed], [mixed.T, np.diag(weighted.sum(axis=0)) - weighted.T @ proba]])
