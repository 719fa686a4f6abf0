"""Whole DMM fits against what one would run otherwise.

The peers are other models, so equal results cannot be asked for: DMM must be no less accurate.
"""

import os
import warnings
from dataclasses import replace

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

import shiftmatch
from shiftmatch.datasets import load_tasks, make_shifted

from .case import Absent, Case, Peer
from .kernel_svm import SETTINGS
from .problems import make_hard, make_text
from .release import earlier_release

# skada's default keeps every feature, and fails on a domain with fewer rows than that.
_ALIGNED_COMPONENTS = 30


class _Adaptation(Case):
    measure, tolerance = "accuracy lost", 0.01

    def difference(self, ours, theirs):
        return self.quality(theirs) - self.quality(ours)


class Surf(_Adaptation):
    """Fit and predict on the 12 SURF tasks in float32; at the small size, on a generated task."""

    name = "dmm/surf"

    def setup(self, small):
        if small:
            self.tasks = [make_shifted(300, 300, 200, n_classes=3, random_state=0)]
        elif os.environ.get("SHIFTMATCH_DATA"):
            self.tasks = list(map(_in_float32, load_tasks("surf")))
        else:
            raise Absent("set SHIFTMATCH_DATA to the folder of the benchmark data")

    def run(self):
        return [_fit_dmm(task).predict(task.X_target) for task in self.tasks]

    def peers(self):
        def prepare(_):
            from skada import SubspaceAlignment

            @config_context(enable_metadata_routing=True)
            def predict(task):
                X, y, domain = task.stacked()
                model = SubspaceAlignment(SVC(), n_components=_ALIGNED_COMPONENTS, random_state=0)
                model.fit(X, np.where(domain < 0, -1, np.int64(y)), sample_domain=domain)
                return model.predict(task.X_target)

            return lambda: [predict(task) for task in self.tasks]

        def svc():
            return [SVC().fit(t.X_source, t.y_source).predict(t.X_target) for t in self.tasks]

        return [
            Peer("scikit-learn SVC", lambda _: svc, 1.5),
            Peer("skada subspace alignment", prepare, 1, needs="skada"),
        ]

    def quality(self, predictions):
        pairs = zip(predictions, self.tasks, strict=True)
        return float(np.mean([np.mean(labels == task.y_target) for labels, task in pairs]))


class LargeFit(_Adaptation):
    """All rounds on 20,000 + 20,000 rows of 64 features, against one SVC on the source alone."""

    def __init__(self, is_hard=False):
        self.is_hard, self.name = is_hard, "dmm/hard/20000" if is_hard else "dmm/20000"

    def setup(self, small):
        # One draw of 300 rows varies by twice the tolerance, so the small size averages over many.
        self.tasks = [
            make_hard(n)
            if self.is_hard
            else make_shifted(n, n, 64, dtype=np.float32, random_state=0)
            for n in (range(290, 310) if small else [20_000])
        ]

    def run(self):
        return list(map(_fit_dmm, self.tasks))

    def peers(self):
        def fit():
            return [SVC(**SETTINGS).fit(task.X_source, task.y_source) for task in self.tasks]

        return [Peer("scikit-learn SVC", lambda _: fit, 5 if self.is_hard else 1)]

    def quality(self, models):
        pairs = zip(models, self.tasks, strict=True)
        return float(np.mean([m.score(t.X_target[:4000], t.y_target[:4000]) for m, t in pairs]))


class Text(_Adaptation):
    """Fit and predict on 100,000 + 100,000 sparse rows of 100,000 terms."""

    name = "dmm/text"

    def setup(self, small):
        self.small, self.task = small, make_text(*(300, 2000) if small else (100_000,))

    def run(self):
        return _fit_dmm(self.task).predict(self.task.X_target)

    def peers(self):
        return [earlier_release(self.name, self.small, 4)]

    def quality(self, predictions):
        return float(np.mean(predictions == self.task.y_target))


def _in_float32(task):
    return replace(task, X_source=np.float32(task.X_source), X_target=np.float32(task.X_target))


def _fit_dmm(task):
    warnings.simplefilter("ignore", shiftmatch.AdaptationWarning)
    model = shiftmatch.DMM(random_state=0)
    return model.fit(task.X_source, task.y_source, X_target=task.X_target)


CASES = [Surf(), LargeFit(), LargeFit(is_hard=True), Text()]
