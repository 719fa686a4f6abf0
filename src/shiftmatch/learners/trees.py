"""Boosted trees, which the core grows and walks. csrc/trees/ has the method and the arrays."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import row_blocks
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels import engine
from shiftmatch.kernels.terms import Term, TreeTerm
from shiftmatch.learners.tree_inputs import TreeInputs

_SET_BYTES = 32


@dataclass(frozen=True, eq=False)
class Forest:
    """Scores are ``baseline`` plus the leaves that a row reaches."""

    inputs: Annotated[TreeInputs, "TreeInputs"]
    nodes: Annotated[Array, "ints[n,e]"]
    values: Annotated[Array, "floats[n]"]
    sets: Annotated[Array, "ints[s,b]"]
    starts: Annotated[Array, "ints[t]"]
    baseline: Annotated[Array, "floats[o]"]
    of_classes: Annotated[bool, "flag"]

    def scores(self, data: Dataset) -> Array:
        X, columns = data.with_gaps, self.inputs.columns
        blocks = row_blocks(len(data), len(columns) if sparse.issparse(X) else X.shape[1], 1 << 22)
        scores = np.concatenate([self._sums(X[block], columns) for block in blocks])
        return class_scores(scores / 2) if self._is_log_odds else scores

    def terms(self) -> tuple[list[Term], Array]:
        part = 0.5 if self._is_log_odds else 1
        values = np.where(self.nodes[:, 0] < 0, part * self.values, self.values)
        return [self._term(self.inputs.columns, values)], part * self.baseline

    def n_outputs(self, width: int) -> int:
        require(self.inputs.columns.max() < width, "The trees must be of the model's features.")
        return max(len(self.baseline), 2 * self.of_classes)

    @property
    def _is_log_odds(self) -> bool:
        return self.of_classes and len(self.baseline) == 1

    def _sums(self, X: Rows, columns: Array) -> Array:
        """Of sparse rows, only the columns that the trees read are made dense."""
        if sparse.issparse(X):
            X, columns = X[:, columns].toarray(), np.arange(len(columns))
        term = self._term(columns, self.values)
        return engine.forest_sums(X, term, len(self.baseline)) + self.baseline

    def _term(self, columns: Array, values: Array) -> TreeTerm:
        own = self.inputs
        return TreeTerm(
            columns, own.places, own.factors, self.nodes, values, self.sets, self.starts
        )

    def __check_stored__(self) -> None:
        layout = self.nodes.shape[1], self.nodes.dtype, self.sets.shape[1], self.sets.dtype
        require(layout == (5, np.int32, _SET_BYTES, np.uint8), "The trees must be as stored.")
        self._sums(np.zeros((1, 1)), 0 * self.inputs.columns)  # the core checks each node


class Boosting(NamedTuple):
    """The settings of csrc/trees/boosting.hpp."""

    of_classes: bool
    rounds: int
    rate: float
    penalty: float
    leaves: int
    leaf_rows: int
    seen_inputs: int
    seed: int


@dataclass(frozen=True)
class TreeLearner:
    """Cautious trees are small, and each split sees only some of the columns.

    Quick ones take fewer and longer steps.
    """

    seed: int
    is_quick: bool = False
    is_cautious: bool = False

    def fit(self, data: Dataset) -> Forest:
        data = data.labelled
        y, inputs, unit = data.y, TreeInputs.of(data), 1.0
        if data.has_classes:
            logs = np.log(np.maximum(data.class_shares(), 1e-15))
            start = baseline = np.diff(logs) if len(logs) == 2 else logs - logs.mean()
        else:  # in units that neither overflow nor vanish
            baseline, start = np.average(y, weights=data.weight, keepdims=True), np.zeros(1)
            y, unit = y - baseline, y.std() or 1.0
        settings, columns = self._settings(data, inputs.width), inputs.gather(data.with_gaps)
        nodes, values, sets, starts = engine.boost(
            columns, inputs.n_categories, y / unit, data.weight, start, settings
        )
        values[nodes[:, 0] < 0] *= unit
        return Forest(inputs, nodes, values, sets, starts, baseline, data.has_classes)

    def _settings(self, data: Dataset, width: int) -> Boosting:
        tuned = defaults.current
        rounds = tuned.fold_tree_rounds if self.is_quick else tuned.boosting_rounds
        rate = tuned.learning_rate * (tuned.boosting_rounds / rounds) ** 0.75
        plain = Boosting(
            data.has_classes, rounds, rate, 0, tuned.leaves, tuned.leaf_rows, width, self.seed
        )
        if not self.is_cautious:
            return plain
        seen = min(int(np.ceil(tuned.cautious_columns * width)), width)
        return plain._replace(
            penalty=tuned.cautious_penalty, leaves=tuned.cautious_leaves, seen_inputs=seen
        )
