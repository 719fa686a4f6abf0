"""How the domains differ, measured once on a sample of the rows as given."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.transforms import softened, softening_for
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import nearest_neighbours

_ROWS = 1000  # of each domain, which gives each statistic to about 0.03
_EXACT_GRAPH_ROWS, _TREES = 10_000, 4


@dataclass(frozen=True)
class ShiftStatistics:
    """Each runs from 0 to 1. The defaults are those of a fit without a target."""

    overlap: float = 1.0  # how often a row's neighbours are of the other domain, against chance
    coverage: float = 1.0  # how far target rows are as near to the source as its own rows are
    purity: float = 0.0  # how often a source row's neighbours share its class, above chance
    target_size: float = 1.0  # how far the target has a row for each principal direction

    @property
    def relevance(self) -> float:
        """How far held-out source rows can speak for the target. The manual calls it h."""
        return self.coverage**defaults.current.evidence_power


def measure_shift(sample: Dataset) -> ShiftStatistics:
    """The sample is projected on its principal directions."""
    if sample.in_source.all():
        return ShiftStatistics()
    source, target = sample.source, sample.target.X
    few = [spaced_rows(points, _ROWS // 2) for points in (source.X, target)]
    overlap = 1 - _purity(np.vstack(few), np.repeat([0, 1], list(map(len, few))))
    points, codes, target = (spaced_rows(each, _ROWS) for each in (source.X, source.codes, target))
    size = min(len(target) / defaults.current.directions, 1)
    return ShiftStatistics(
        overlap, _coverage(points, target), _purity(_evened(points), codes), size
    )


def neighbour_graph(target: Array) -> Rows:
    """Return a symmetrised graph whose rows sum to 1. The j-th neighbour counts 1/j."""
    n, count = len(target), min(defaults.current.neighbours, len(target) - 1)
    if count == 0:
        return sparse.identity(n, format="csr")
    trees = _TREES if n > _EXACT_GRAPH_ROWS else 0
    neighbours = nearest_neighbours(
        _evened(target[:, : defaults.current.graph_directions]), count, trees
    )
    edges = np.tile(1 / np.arange(1, count + 1), n)
    graph = sparse.csr_matrix((edges, neighbours.ravel(), count * np.arange(n + 1)), (n, n))
    graph += graph.T
    graph.data /= np.repeat(np.add.reduceat(graph.data, graph.indptr[:-1]), np.diff(graph.indptr))
    return graph


def _evened(points: Array) -> Array:
    """Even out the lengths, or the few rows near the mean would be everyone's neighbours."""
    return softened(points - points.mean(axis=0), softening_for(points))


def _purity(points: Array, groups: Array) -> float:
    """Return how often neighbours are of one group, from 0 at chance to 1."""
    sizes = np.bincount(groups)
    chance = sizes @ (sizes - 1) / (len(groups) * (len(groups) - 1))
    if chance == 1:
        return 0.0
    neighbours = nearest_neighbours(points, min(defaults.current.neighbours, len(points) - 1))
    return max(float(np.mean(groups[neighbours] == groups[:, None]) - chance) / (1 - chance), 0.0)


def _coverage(source: Array, target: Array) -> float:
    """Return twice the chance that a target row is nearer to the source than a source row is.

    Unlike the overlap, it stays at 1 for a target that fills only a part of the source.
    """
    points = np.vstack([source, target]).astype(np.float64)
    points -= points.mean(axis=0)
    norms = np.einsum("ij,ij->i", points, points)
    distances = points @ (-2 * points[: len(source)].T)
    distances += norms[: len(source)]
    np.fill_diagonal(distances, np.inf)
    # Rounded, so that equal distances in a table of categories are ties.
    nearest = np.round((distances.min(axis=1) + norms) / (norms.mean() or 1), 5)
    own, other = np.sort(nearest[: len(source)]), nearest[len(source) :]
    ranks = np.searchsorted(own, other, "left") + np.searchsorted(own, other, "right")
    return min(2 - float(ranks.mean()) / len(own), 1.0)
