"""A scorer that looks only at the target: do its neighbouring rows get the same class?"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor
from sklearn.utils import _safe_indexing

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.transforms import principal_views
from shiftmatch.base.types import RowsLike
from shiftmatch.base.validation import check_rows
from shiftmatch.diagnostics.shift import neighbour_graph
from shiftmatch.selection.routing import predict_in_domain
from shiftmatch.selection.scorers import SourceScorer


class NeighbourScorer(SourceScorer):
    """How often a classifier gives neighbouring target rows one class, from 0 at chance to 1.

    It suits data whose classes form clusters. It reads no label, so it cannot see two whole classes
    change places, and it needs no held-out rows.

    Parameters
    ----------
    X, sample_domain
        As passed to the search. X must be numeric, with its columns on one scale.
    """

    def __init__(self, X: RowsLike, sample_domain: ArrayLike) -> None:
        super().__init__(sample_domain)
        tuned, target = defaults.current, self._target_rows(X)
        ids = self._ids[self._ids < 0]
        places = spaced_rows(np.arange(len(ids)), tuned.sample_rows)
        self._X_target, self._target_ids = _safe_indexing(target, places), ids[places]
        rows = Dataset.of(check_rows(self._X_target, "X"), np.zeros(len(places), int))
        (view,) = principal_views(rows, tuned.directions, np.random.default_rng(0), aligned=False)
        self._graph = neighbour_graph(view.sample.X)

    def __call__(
        self,
        estimator: Any,
        X: RowsLike | None = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        sample_domain: ArrayLike | None = None,
    ) -> float:
        """Score a fitted classifier. The other arguments are only there for a search to pass."""
        if is_regressor(estimator):
            raise ValueError("NeighbourScorer compares classes, so it cannot score a regressor.")
        predicted = predict_in_domain(estimator, self._X_target, self._target_ids)
        _, codes, counts = np.unique(predicted, return_inverse=True, return_counts=True)
        edges, chance = self._graph.tocoo(), np.sum((counts / len(codes)) ** 2)
        agreement = np.average(codes[edges.row] == codes[edges.col], weights=edges.data)
        return float((agreement - chance) / (1 - chance)) if len(counts) > 1 else 0.0

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"
