"""Boosted trees: grown by scikit-learn, and kept as plain arrays that the core walks.

csrc/trees/forest.hpp describes the arrays. They, and not scikit-learn's private ones, go into
model files.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from shiftmatch.adapted.lesson import Batch, Lesson
from shiftmatch.adapted.tree_inputs import MOST_CODES, TreeInputs
from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.rows import row_blocks
from shiftmatch.base.types import Array
from shiftmatch.kernels.engine import forest_sums

CODES = 256
# Trees that cannot lean on a few columns lose less when one of those changes.
CAUTIOUS: dict[str, Any] = {"max_features": 0.3, "max_leaf_nodes": 16, "l2_regularization": 5.0}
_LARGEST = np.finfo(np.float64).max


@dataclass(frozen=True, eq=False)
class Forest:
    """Scores are ``baseline`` plus the leaves that a row reaches."""

    inputs: TreeInputs
    nodes: Array
    values: Array
    sets: Array
    starts: Array
    baseline: Array
    of_classes: bool

    @classmethod
    def grow(cls, lesson: Lesson, seed: int, **settings: Any) -> Self:
        of_classes, y = lesson.y.dtype.kind == "i", lesson.y
        # scikit-learn keeps gradients in float32, which a quantity's own units could overflow.
        origin, unit = (0.0, 1.0) if of_classes else (y.mean(), y.std() or 1.0)
        inputs = TreeInputs.of(lesson)
        X = inputs.gather(lesson.rows.gapped)
        X[:, np.isnan(X).all(axis=0)] = 0
        booster = (HistGradientBoostingClassifier if of_classes else HistGradientBoostingRegressor)(
            categorical_features=np.arange(inputs.width) < inputs.n_categories,
            max_iter=defaults.current.boosting_rounds,
            learning_rate=defaults.current.learning_rate,
            early_stopping=False,
            random_state=seed,
        ).set_params(**settings)
        weights = None if np.ptp(lesson.weights) == 0 else lesson.weights
        if weights is not None:
            _round_to_quantiles(X[:, inputs.n_categories :], weights)
        booster.fit(X, y if of_classes else (y - origin) / unit, weights)
        known = [np.unique(x[~np.isnan(x)]).astype(int) for x in X.T[: inputs.n_categories]]
        nodes, values, sets, starts = flatten(booster, known)
        values[nodes[:, 0] < 0] *= unit
        baseline = np.ravel(booster._baseline_prediction) * unit + origin
        return cls(inputs, nodes, values, sets, starts, baseline, of_classes)

    def scores(self, rows: Batch) -> Array:
        arrays = self.nodes, self.values, self.sets, self.starts, len(self.baseline)
        blocks = row_blocks(len(rows), self.inputs.width)
        sums = [forest_sums(self.inputs.gather(rows.gapped[block]), *arrays) for block in blocks]
        scores = np.concatenate(sums) + self.baseline
        return class_scores(scores / 2) if self.of_classes and scores.shape[1] == 1 else scores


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


def flatten(booster: Any, known: list[Array]) -> tuple[Array, Array, Array, Array]:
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
    goes_left = np.repeat(old["missing_go_to_left"][splits_set, None], CODES, axis=1)
    for row, node, owner in zip(goes_left, old[splits_set], owners[splits_set], strict=True):
        words = trees[owner].raw_left_cat_bitsets[node["bitset_idx"]].astype("<u4")
        codes = known[node["feature_idx"]]
        row[codes] = np.unpackbits(words.view(np.uint8), bitorder="little")[: len(codes)]
    values = np.where(is_leaf, old["value"], np.clip(old["num_threshold"], -_LARGEST, _LARGEST))
    nodes = np.column_stack(fields).astype(np.int32)
    return nodes, values, np.packbits(goes_left, axis=1, bitorder="little"), starts
