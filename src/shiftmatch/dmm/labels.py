"""Soft labels for the target: the scores, balanced and then smoothed over the neighbour graph."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm.sample import UNKNOWN
from shiftmatch.dmm.survey import Survey
from shiftmatch.kernels.engine import nearest_neighbours

_NEIGHBOURS = 4
_TREES = 4
_TEMPERATURE = 0.25  # a quarter of the SVM's margin
_SMOOTHING_STEPS = 10
_BALANCING_STEPS = 6
_ANCHOR_PART = 0.7


def neighbour_graph(points: Array, *, approximate: bool, seed: int) -> Rows:
    """Return a symmetrised graph whose rows sum to 1. The j-th neighbour counts 1/j."""
    n, count = len(points), min(_NEIGHBOURS, len(points) - 1)
    if count == 0:
        return sparse.identity(n, points.dtype, format="csr")
    neighbours = nearest_neighbours(points, count, _TREES if approximate else 0, seed)
    edges = np.tile(1 / np.arange(1, count + 1, dtype=points.dtype), n)
    graph = sparse.csr_matrix((edges, neighbours.ravel(), count * np.arange(n + 1)), (n, n))
    graph += graph.T
    graph.data /= np.repeat(np.add.reduceat(graph.data, graph.indptr[:-1]), np.diff(graph.indptr))
    return graph


@dataclass(frozen=True)
class Labeller:
    """Holds what stays the same from round to round."""

    graph: Rows
    known: Array  # each target row's class, or UNKNOWN
    survey: Survey
    anchor_scores: Array | None

    def soft_labels(self, scores: Array) -> Array:
        """Return each target row's probabilities, given the matched SVM's scores."""
        if self.anchor_scores is not None:
            # Where the classes form no clusters, the projection alone would drift.
            part = _ANCHOR_PART * (1 - self.survey.clustering)
            scale = scores.std() / (self.anchor_scores.std() or 1)
            scores = (1 - part) * scores + part * scale * self.anchor_scores
        odds = np.exp(np.maximum((scores - scores.max(axis=1, keepdims=True)) / _TEMPERATURE, -60))
        start = labels = self._balanced(odds.astype(self.graph.dtype))
        if smoothing := self.survey.smoothing:
            graph, start = smoothing * self.graph, (1 - smoothing) * start
            for _ in range(_SMOOTHING_STEPS):
                labels = graph @ labels + start
        return self._balanced(labels**2)  # smoothing blurs, so sharpen again

    def _balanced(self, odds: Array) -> Array:
        """Normalise the rows, after pulling the class totals towards the target's shares."""
        strength = self.survey.balancing
        factors = np.ones(odds.shape[1])
        for _ in range(_BALANCING_STEPS):
            totals = (1 / (odds @ factors)) @ odds / len(odds)
            factors = (self.survey.shares / (totals + 1e-9)) ** strength
        labels = (odds * factors / (odds @ factors)[:, None]).astype(odds.dtype)
        given = np.flatnonzero(self.known != UNKNOWN)
        labels[given] = np.eye(len(factors))[self.known[given]]
        return labels


def confidence(labels: Array) -> Array:
    """Return each row's lead of its first class over its second, relative to the mean lead."""
    second, first = np.partition(labels, -2, axis=1)[:, -2:].T
    lead = (first - second).astype(np.float64)
    return lead / (lead.mean() or 1)
