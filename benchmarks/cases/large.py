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
        # Even the small size must be past the 12,000 rows at which cells begin.
        self.task = make_hard(13_000 if small else 200_000)

    def _fit(self, make, **settings):
        return make(**settings).fit(self.task.X_source, self.task.y_source)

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
        model = shiftmatch.DMM(random_state=0)
        return model.fit(self.task.X_source, self.task.y_source, X_target=self.task.X_target)

    def peers(self):
        boosting = partial(self._fit, HistGradientBoostingClassifier, random_state=0)
        return [*super().peers(), Peer("histogram boosting", lambda _: boosting)]


CASES = [ApproximateSVC(), LargeDMM()]
