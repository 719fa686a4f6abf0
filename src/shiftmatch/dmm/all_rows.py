"""The committee on very many rows.

How a member does on the sample says little of how it does on a hundred times as many rows. So each
one that may get a vote learns again from all rows but a few, and is judged on those. The rows also
pay for one more member, an anchor that is focused on the directions in which the classes differ.

A brief trial asks only what the rows could give. The focused anchor, which gains most from them,
and the linear ones, which cost little, learn from all. The other SVMs stay with a sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import clone

from shiftmatch.base import defaults
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array
from shiftmatch.dmm import constants
from shiftmatch.dmm.anchors import LeastSquares, total_variance
from shiftmatch.dmm.plan import Planner
from shiftmatch.dmm.sample import Labelled
from shiftmatch.dmm.views import View
from shiftmatch.dmm.vote import FOCUSED, GAUSSIAN, LINEAR, Candidate, Jury
from shiftmatch.svm.kernel import WeightedSVC
from shiftmatch.svm.kernel_dual import class_signs
from shiftmatch.svm.relevance import PILOT_ROWS, pilot_gradients, stretch_for

_HELD_SHARE, _HELD_ROWS = 0.05, (1000, 20_000)


@dataclass(frozen=True)
class Trial:
    """All labelled rows, with the source's first, and which of them the members are judged on."""

    rows: Labelled
    in_source: Array
    held_out: Array
    shuffled: Array  # the indices of the others
    jury: Jury
    planner: Planner

    @classmethod
    def of(cls, planner: Planner, hedge: Array, rng: np.random.Generator) -> Self:
        source, target = planner.sample.all_source, planner.sample.all_target
        known = target.where(target.weights > 0)
        rows = Labelled(
            stack_rows(source.X, known.X) if len(known) else source.X,
            np.r_[source.codes, known.codes],
            np.r_[source.weights, known.weights],
        )
        count = np.clip(_HELD_SHARE * len(source), *_HELD_ROWS)
        rates = count / len(source), min(1 / 3, count / max(len(known), 1))
        held_out = np.r_[_held(source, rates[0], rng), _held(known, rates[1], rng)]
        weights = np.r_[planner.source_weights(source), known.weights * rates[0] / rates[1]]
        jury = Jury(rows.codes[held_out], weights[held_out], True, hedge)
        shuffled = rng.permutation(np.flatnonzero(~held_out))
        return cls(rows, np.arange(len(rows)) < len(source), held_out, shuffled, jury, planner)

    def anchors(self, svm: WeightedSVC, views: list[View]) -> list[Candidate]:
        """Return all the anchors. ``svm`` has the Gaussian one's parameters."""
        found = [self.hear_svm(GAUSSIAN, False, None, svm, self.rows)]
        # A view of few directions loses what only many rows can teach, such as rare words.
        if views[0].directions.shape[1] < len(views[0].columns):
            found.append(self._hear(LINEAR, False, None, self._least_squares_on_all_columns))
        else:
            found.append(self._hear_linear(views[0], aligned=False))
        found.append(self._hear_linear(views[1], aligned=True))
        if self.planner.settings.trust == 1:
            return found
        view, gamma = self._focus(views[0], svm)
        rows = replace(self.rows, X=view.map_rows(self.rows.X))
        focused = clone(svm).set_params(gamma=gamma)
        return [*found, self.hear_svm(FOCUSED, False, view, focused, rows)]

    def hear_svm(
        self, kind: str, aligned: bool, view: View | None, svm: WeightedSVC, rows: Labelled
    ) -> Candidate:
        """``rows`` is the labelled rows in the view, and then any others to learn from."""
        if self.planner.settings.brief and kind != FOCUSED:
            rows = replace(rows, weights=self._thinned(rows.weights, defaults.current.sample_rows))

        def fit(left_out: Array) -> WeightedSVC:
            weights = rows.weights.copy()
            weights[: len(left_out)][left_out] = 0
            return clone(svm).fit(rows.X, rows.codes, weights)

        return self._hear(kind, aligned, view, fit)

    def _hear(
        self, kind: str, aligned: bool, view: View | None, fit: Callable[[Array], Any]
    ) -> Candidate:
        learner = fit(self.held_out)
        asked = self.rows.X[self.held_out], self.planner.sample.target.X
        if view is not None:
            asked = view.map_rows(asked[0], self.in_source[self.held_out]), view.map_rows(asked[1])
        scores = [class_scores(learner.decision_function(X)) for X in asked]
        if not self.in_source[self.held_out].all():  # the target's labels are too few to spare
            del learner
            learner = fit(np.zeros_like(self.held_out))
        heard = self.jury.hear(kind, aligned, *scores, view=view, learner=learner)
        # A member that leans on a cue which has faded is less sure of the target's rows.
        at_home = special.softmax(heard.slopes * scores[0] + heard.offsets, axis=1)
        sureness = np.average(np.sum(at_home**2, axis=1), weights=self.jury.weights)
        lost = max(float(sureness - np.sum(heard.proba**2, axis=1).mean()), 0)
        return replace(heard, unease=lost)

    def _least_squares_on_all_columns(self, left_out: Array) -> LeastSquares:
        return LeastSquares.of_wide(replace(self.rows, weights=self.rows.weights * ~left_out))

    def _hear_linear(self, view: View, aligned: bool) -> Candidate:
        weights = self._thinned(self.rows.weights, constants.LINEAR_ROWS)
        chosen = weights > 0
        points = view.map_rows(self.rows.X, self.in_source, np.flatnonzero(chosen))
        rows = Labelled(points, self.rows.codes[chosen], weights[chosen])
        return self._hear(
            LINEAR, aligned, view, lambda left_out: LeastSquares.of(rows.where(~left_out[chosen]))
        )

    def _thinned(self, weights: Array, most: int) -> Array:
        """Keep so many source rows and one of each class. Any later rows keep their share."""
        source = self.shuffled[self.in_source[self.shuffled]]
        kept = np.zeros(self.in_source.sum())
        kept[source[:most]] = 1
        kept[source[np.unique(self.rows.codes[source], return_index=True)[1]]] = 1
        return weights * np.r_[kept, np.full(len(weights) - len(kept), kept.sum() / len(source))]

    def _focus(self, view: View, svm: WeightedSVC) -> tuple[View, float]:
        """Return the stretched view, and its γ. Each pilot sees less noise than the last."""
        stretch = np.eye(view.directions.shape[1], dtype=view.directions.dtype)
        for step in range(constants.FOCUS_STEPS):
            few = self.shuffled.take(np.arange(PILOT_ROWS) + step * PILOT_ROWS, mode="wrap")
            pilot = self.rows.at(few)
            plain = view.map_rows(pilot.X)
            points, signs = plain @ stretch, class_signs(pilot.codes, len(self.planner.shares))
            gamma = 1 / total_variance(replace(pilot, X=points))
            scatter = pilot_gradients(points, signs, svm.C * pilot.weights, gamma, svm.cache_size)
            stretch = stretch_for(stretch @ scatter @ stretch.T).astype(stretch.dtype)
        return view.turned(stretch), 1 / total_variance(replace(pilot, X=plain @ stretch))


def _held(rows: Labelled, rate: float, rng: np.random.Generator) -> Array:
    """Mark that share of each class at random, and never all of one."""
    held = np.zeros(len(rows), bool)
    for code in np.unique(rows.codes):
        members = np.flatnonzero(rows.codes == code)
        held[rng.choice(members, round(rate * len(members)), replace=False)] = True
    return held
