"""How the domains differ, measured once on a sample."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import row_blocks, spaced_rows
from shiftmatch.base.transforms import softened, softening_for
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import nearest_neighbours

_ROWS = 1000  # of each domain, which gives each statistic to about 0.03
_EXACT_GRAPH_ROWS, _TREES = 10_000, 4
_LEAST_DISTANCE = 0.02  # of the rows' spread, so that a repeat is not infinitely near


@dataclass(frozen=True)
class ShiftStatistics:
    """Each runs from 0 to 1. The defaults are those of a fit without a target."""

    overlap: float = 1.0  # how often a row's neighbours are of the other domain, against chance
    coverage: float = 1.0  # how far target rows are as near to the source as its own rows are
    purity: float = 0.0  # how often a source row's neighbours share its class, above chance
    target_size: float = 1.0  # how far the target has a row for each principal direction
    aligning_gain: float = 0.0  # the part of the target's distance from the source that it removes
    has_backtest: bool = False
    of_quantity: bool = False

    @property
    def relevance(self) -> float:
        """How far held-out source rows can speak for the target. The manual calls it h."""
        return self.coverage**defaults.current.evidence_power

    @property
    def has_clusters(self) -> bool:
        """Whether the classes form clusters, and the target has the rows to show them."""
        return self.purity * self.target_size >= defaults.current.cluster_purity

    @property
    def unexplained(self) -> float:
        """How far the target lies beyond the source in a way that aligning does not mend."""
        return (1 - self.coverage) * (1 - self.aligning_gain**2)

    @property
    def likeness(self) -> float:
        """How far the domains cannot be told apart."""
        return self.relevance * self.overlap**defaults.current.evidence_power

    @property
    def aligned_share(self) -> float:
        """The part of the vote for members that see the domains aligned.

        A quantity can move beyond the source, and aligning would undo that. So it needs more.
        """
        tuned, beyond = defaults.current, 1 - self.relevance
        share = self.aligning_gain * beyond**tuned.selection_power
        if self.of_quantity:
            share *= self.aligning_gain**tuned.quantity_power
        else:
            share += (1 - share) * tuned.aligned_prior * beyond
        return share + self.has_backtest * tuned.open_aligned_share * (0.5 - share)


def measure_shift(sample: Dataset, aligned: Dataset | None = None) -> ShiftStatistics:
    """The sample is projected on its principal directions: as given, and perhaps also aligned."""
    if sample.in_source.all():
        return ShiftStatistics()
    source, target = sample.source.spaced(_ROWS), spaced_rows(sample.target.X, _ROWS)
    few = [spaced_rows(points, _ROWS // 2) for points in (source.X, target)]
    overlap = 1 - _purity(np.vstack(few), np.repeat([0, 1], list(map(len, few))))
    before = after = _distances_to_source(source, target)
    if aligned is not None:
        after = _distances_to_source(
            aligned.source.spaced(_ROWS), spaced_rows(aligned.target.X, _ROWS)
        )
    found = shift_from_distances(before, after)
    return replace(
        found, overlap=overlap, purity=class_purity(source), of_quantity=not sample.has_classes
    )


def shift_from_distances(before: Sequence[Array], after: Sequence[Array]) -> ShiftStatistics:
    """Each has the source's and then the target's distances to the source, around aligning."""
    size = min(len(before[1]) / defaults.current.directions, 1)
    gain = round(size * max(1 - _excess(*after) / _excess(*before), 0), 3)
    return ShiftStatistics(coverage=_coverage(*before), target_size=size, aligning_gain=gain)


def class_purity(source: Dataset) -> float:
    """The rows are projected on their principal directions."""
    return _purity(_evened(source.X), source.codes, source.group)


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


def smoothed_over(graph: Rows, values: Array, part: float, steps: int) -> Array:
    """Let this part of each row's values come from its neighbours', again and again."""
    smoothed, own, graph = values, (1 - part) * values, part * graph
    for _ in range(steps):
        smoothed = graph @ smoothed + own
    return smoothed


def _evened(points: Array) -> Array:
    """Even out the lengths, or the few rows near the mean would be everyone's neighbours."""
    return softened(points - points.mean(axis=0), softening_for(points))


def _purity(points: Array, kinds: Array, group: Array | None = None) -> float:
    """Return how often neighbours are of one kind, from 0 at chance to 1."""
    sizes = np.bincount(kinds)
    chance = sizes @ (sizes - 1) / (len(kinds) * (len(kinds) - 1))
    if chance == 1:
        return 0.0
    count = min(defaults.current.neighbours, len(points) - 1)
    if group is None:
        neighbours = nearest_neighbours(points, count)
    else:
        neighbours = np.vstack(
            [
                np.argpartition(block, count - 1)[:, :count]
                for block in _squares(points, group, len(points))
            ]
        )
    return max(float(np.mean(kinds[neighbours] == kinds[:, None]) - chance) / (1 - chance), 0.0)


def _squares(points: Array, group: Array | None, n_source: int) -> Iterator[Array]:
    """Yield squared distances to the first points, over the variance, for a few rows at a time.

    No point is its own neighbour, nor is one of its own group, as long as there are others.
    """
    points = points - points.mean(axis=0, dtype=np.float64)
    norms = np.einsum("ij,ij->i", points, points)
    unit = norms.mean() or 1
    left = np.column_stack([points, norms, np.ones(len(points))]) / unit
    right = np.column_stack([-2 * points, np.ones(len(points)), norms])[:n_source].T
    kinds = np.arange(n_source) if group is None or not np.ptp(group) else group
    for rows in row_blocks(len(points), n_source, 1 << 17):
        squares, is_near = left[rows] @ right, kinds[rows, None] == kinds
        squares[: len(is_near)][is_near] = np.inf
        yield squares


def _distances_to_source(source: Dataset, target: Array) -> list[Array]:
    """Return the distance to the nearest source row: of each source row, and of each target row."""
    squares = np.concatenate(
        [
            block.min(axis=1)
            for block in _squares(np.vstack([source.X, target]), source.group, len(source))
        ]
    )
    # Rounded, so that equal distances in a table of categories are ties.
    return np.split(np.sqrt(np.abs(np.round(squares, 5))), [len(source)])


def _coverage(own: Array, other: Array) -> float:
    """Return twice the chance that a target row is nearer to the source than a source row is.

    Unlike the overlap, it stays at 1 for a target that fills only a part of the source.
    """
    own = np.sort(own)
    ranks = np.searchsorted(own, other, "left") + np.searchsorted(own, other, "right")
    return min(2 - float(ranks.mean()) / len(own), 1.0)


def _excess(own: Array, other: Array) -> float:
    """Return how much farther the target's rows are, as a mean logarithm.

    No change of class shares raises it, since that leaves every row within the source.
    """
    excess = np.log(other + _LEAST_DISTANCE).mean() - np.log(own + _LEAST_DISTANCE).mean()
    return max(float(excess), 0) + defaults.current.distance_noise
