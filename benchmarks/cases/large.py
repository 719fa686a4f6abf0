"""Fits of 200,000 rows of the hard problem, with the accuracy of each side beside its time."""

from functools import partial

from sklearn.ensemble import HistGradientBoostingClassifier

import shiftmatch

from .case import Case, Peer
from .problems import make_hard

_SCORED_ROWS = 20_000


class _Hard(Case):
    measure = "accuracy lost"

    def setup(self, small):
        self.task = make_hard(4000 if small else 200_000)
        self.sizes = {"exact_rows": 3000, "cell_rows": 1500, "sample_rows": 1000} if small else {}

    def _fit(self, make, target=None, **settings):
        from shiftmatch.base import defaults  # an earlier release, as a peer, has none

        with defaults.changed(**self.sizes):  # so that even the small size reaches the cells
            return make(**settings).fit(self.task.X_source, self.task.y_source, **(target or {}))

    def peers(self):
        exact = partial(self._fit, shiftmatch.WeightedSVC)
        return [Peer("exact SVM", lambda _: exact, self.target)]

    def quality(self, model):
        return model.score(self.task.X_target[:_SCORED_ROWS], self.task.y_target[:_SCORED_ROWS])

    def difference(self, ours, theirs):
        return self.quality(theirs) - self.quality(ours)


class ApproximateSVC(_Hard):
    name, target, tolerance = "hard/svc", 10, 0.015

    def run(self):
        return self._fit(shiftmatch.WeightedSVC, approximate=True, random_state=0)


class LargeDMM(_Hard):
    name, target, tolerance = "hard/dmm", 2, 0.01

    def run(self):
        return self._fit(shiftmatch.DMM, {"X_target": self.task.X_target}, random_state=0)

    def peers(self):
        boosting = partial(self._fit, HistGradientBoostingClassifier, random_state=0)
        return [*super().peers(), Peer("histogram boosting", lambda _: boosting)]


CASES = [ApproximateSVC(), LargeDMM()]
