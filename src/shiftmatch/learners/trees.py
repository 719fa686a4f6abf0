"""Boosted trees: grown by scikit-learn, and kept as plain arrays that the core walks.

csrc/trees/forest.hpp describes the arrays. They, and not scikit-learn's private ones, go into
model files.
"""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import row_blocks
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Rows
from shiftmatch.kernels.engine import forest_sums
from shiftmatch.learners.tree_inputs import MOST_CODES, TreeInputs

_CODES = 256
_LARGEST = np.finfo(np.float64).max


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
        X, blocks = _with_gaps(data), row_blocks(len(data), self.inputs.width)
        scores = np.concatenate([self._sums(self.inputs.gather(X[block])) for block in blocks])
        return class_scores(scores / 2) if self.of_classes and scores.shape[1] == 1 else scores

    def n_outputs(self, width: int) -> int:
        require(self.inputs.columns.max() < width, "The trees must be of the model's features.")
        return max(len(self.baseline), 2 * self.of_classes)

    def _sums(self, inputs: Array) -> Array:
        arrays = self.nodes, self.values, self.sets, self.starts
        return forest_sums(inputs, *arrays, len(self.baseline)) + self.baseline

    def __check_stored__(self) -> None:
        layout = self.nodes.shape[1], self.nodes.dtype, self.sets.shape[1], self.sets.dtype
        require(layout == (5, np.int32, _CODES // 8, np.uint8), "The trees must be as stored.")
        self._sums(np.zeros((1, self.inputs.width)))  # the core checks each node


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
        y, inputs = data.y, TreeInputs.of(data)
        X = inputs.gather(_with_gaps(data))
        X[:, np.isnan(X).all(axis=0)] = 0
        weights = None if np.ptp(data.weight) == 0 else data.weight
        if weights is not None:
            _round_to_quantiles(X[:, inputs.n_categories :], weights)
        # scikit-learn keeps gradients in float32, which a quantity's own units could overflow.
        origin, unit = (0.0, 1.0) if data.has_classes else (y.mean(), y.std() or 1.0)
        booster = self._booster(data.has_classes, np.arange(inputs.width) < inputs.n_categories)
        booster.fit(X, y if data.has_classes else (y - origin) / unit, weights)
        known = [np.unique(x[~np.isnan(x)]).astype(int) for x in X.T[: inputs.n_categories]]
        nodes, values, sets, starts = _flatten(booster, known)
        values[nodes[:, 0] < 0] *= unit
        baseline = np.ravel(booster._baseline_prediction) * unit + origin
        return Forest(inputs, nodes, values, sets, starts, baseline, data.has_classes)

    def _booster(self, of_classes: bool, is_category: Array) -> Any:
        tuned = defaults.current
        rounds = tuned.fold_tree_rounds if self.is_quick else tuned.boosting_rounds
        booster = (HistGradientBoostingClassifier if of_classes else HistGradientBoostingRegressor)(
            categorical_features=is_category,
            max_iter=rounds,
            learning_rate=tuned.learning_rate * (tuned.boosting_rounds / rounds) ** 0.75,
            early_stopping=False,
            random_state=self.seed,
        )
        if not self.is_cautious:
            return booster
        return booster.set_params(
            max_features=tuned.cautious_columns,
            max_leaf_nodes=tuned.cautious_leaves,
            l2_regularization=tuned.cautious_penalty,
        )


def _with_gaps(data: Dataset) -> Rows:
    return data.X if data.X_gaps is None else data.X_gaps


def _round_to_quantiles(X: Array, weights: Array) -> None:
    """Leave each column no more values than there are bins.

    scikit-learn would find each weighted quantile in a pass of its own, at several times the cost
    of the trees. The splits fall halfway between the values, just where the rounding turns.
    """
    levels = (np.arange(MOST_CODES) + 0.5) / MOST_CODES
    for column in X.T:
        known = ~np.isnan(column)
        if len(np.unique(values := column[known])) > MOST_CODES:
            marks = np.quantile(values, levels, weights=weights[known], method="inverted_cdf")
            marks = np.unique(np.r_[values.min(), marks[1:-1], values.max()])
            column[known] = marks[np.searchsorted((marks[:-1] + marks[1:]) / 2, values)]


def _flatten(booster: Any, known: list[Array]) -> tuple[Array, Array, Array, Array]:
    """Return the nodes, values, sets and starts. ``known`` has each category's codes in the fit.

    scikit-learn numbers a category's codes afresh, and sends any other code where gaps go.
    """
    trees = [tree for round_ in booster._predictors for tree in round_]
    sizes = [len(tree.nodes) for tree in trees]
    old, starts = np.concatenate([tree.nodes for tree in trees]), np.cumsum([0, *sizes])
    owners, is_leaf = np.repeat(np.arange(len(trees)), sizes), old["is_leaf"] == 1
    left, right = (starts[owners] + old[side] for side in ("left", "right"))
    splits_set = (old["is_categorical"] == 1) & ~is_leaf
    fields = (
        np.where(is_leaf, -1, old["feature_idx"]),
        left,
        right,
        np.where(old["missing_go_to_left"], left, right),
        np.where(splits_set, np.cumsum(splits_set) - 1, -1),
    )
    goes_left = np.repeat(old["missing_go_to_left"][splits_set, None], _CODES, axis=1)
    for row, node, owner in zip(goes_left, old[splits_set], owners[splits_set], strict=True):
        words = trees[owner].raw_left_cat_bitsets[node["bitset_idx"]].astype("<u4")
        codes = known[node["feature_idx"]]
        row[codes] = np.unpackbits(words.view(np.uint8), bitorder="little")[: len(codes)]
    values = np.where(is_leaf, old["value"], np.clip(old["num_threshold"], -_LARGEST, _LARGEST))
    nodes = np.column_stack(fields).astype(np.int32)
    return nodes, values, np.packbits(goes_left, axis=1, bitorder="little"), starts
