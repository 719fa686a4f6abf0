"""`AdaptedClassifier` on ordinary frames, against LightGBM's default on the source.

The frames are the first task of each of the twelve natural sets, and times are summed over them.
"""

import os
import runpy
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import shiftmatch
from shiftmatch.datasets import Task, make_shifted

from .case import Absent, Case, Peer

_REQUESTS = 20  # of each set


class _Twelve(Case):
    measure, tolerance = "accuracy lost", 0.01

    def setup(self, small):
        if small:
            made = make_shifted(200, 200, 8, random_state=0)
            source, target = (
                pd.DataFrame(X).add_prefix("x") for X in (made.X_source, made.X_target)
            )
            self.tasks = [Task(made.name, source, made.y_source, target, made.y_target)]
        elif home := os.environ.get("SHIFTMATCH_DATA"):
            # asv imports this folder alone, so its neighbour is no module there.
            sets = runpy.run_path(str(Path(__file__).parents[1] / "accuracy/natural_sets.py"))
            self.tasks = [sets["load_natural"](name, home, raw=True)[0] for name in sets["TWELVE"]]
        else:
            raise Absent("set SHIFTMATCH_DATA to the folder of the benchmark data")

    def _ours(self):
        return [_fit(shiftmatch.AdaptedClassifier, task) for task in self.tasks]

    def _theirs(self, threads):
        models = (LGBMClassifier(n_jobs=threads, verbose=-1) for _ in self.tasks)
        return [m.fit(t.X_source, t.y_source) for m, t in zip(models, self.tasks, strict=True)]

    def quality(self, models):
        pairs = zip(models, self.tasks, strict=True)
        with warnings.catch_warnings(action="ignore"):
            return float(np.mean([model.score(t.X_target, t.y_target) for model, t in pairs]))

    def difference(self, ours, theirs):
        return self.quality(theirs) - self.quality(ours)


class TableFit(_Twelve):
    name = "tables/fit"

    def run(self):
        return self._ours()

    def peers(self):
        return [Peer("LightGBM", lambda threads: lambda: self._theirs(threads), 1 / 4)]


class TablePrediction(_Twelve):
    """``predict_proba`` of the whole target, or of its first rows one by one."""

    def __init__(self, rows, target):
        self.rows, self.target, self.name = rows, target, f"tables/predict/{rows}"

    def setup(self, small):
        super().setup(small)
        self.models, self.batches = self._ours(), self._batches(self.rows)

    def run(self):
        return self._ask(self.models, self.batches)

    def peers(self):
        def lightgbm(threads):
            models = self._theirs(threads)
            return lambda: self._ask(models, self.batches)

        def frames(_):
            batches = self._batches("one-row")
            return lambda: self._ask(self.models, batches)

        if self.rows == "dict":
            return [Peer("our frame of one row", frames, self.target)]
        return [Peer("LightGBM", lightgbm, self.target)]

    def _batches(self, rows):
        frames = [task.X_target for task in self.tasks]
        if rows == "one-row":
            return [[X[row : row + 1] for row in range(_REQUESTS)] for X in frames]
        return [X[:_REQUESTS].to_dict("records") if rows == "dict" else [X] for X in frames]

    @staticmethod
    def _ask(models, batches):
        """Return the models, so that the sides' accuracies are those of whole targets."""
        with warnings.catch_warnings(action="ignore"):
            for model, own in zip(models, batches, strict=True):
                for X in own:
                    model.predict_proba(X)
        return models


class ManyClasses(Case):
    """Five rows of each class, from which trees can learn nothing."""

    name, measure, tolerance = "tables/200-classes", "accuracy lost", 0.01

    def setup(self, small):
        n_classes, rng = 30 if small else 200, np.random.default_rng(0)
        y, means = np.arange(5 * n_classes) % n_classes, rng.normal(size=(n_classes, 20))
        source, target = means[y] + rng.normal(0, 0.6, (2, len(y), 20))
        self.task = Task("classes", source, y, target + rng.normal(0, 0.3, 20), y)

    def run(self):
        return _fit(shiftmatch.AdaptedClassifier, self.task)

    def peers(self):
        return [Peer("DMM", lambda _: lambda: _fit(shiftmatch.DMM, self.task), 1 / 2)]

    def quality(self, model):
        return model.score(self.task.X_target, self.task.y_target)

    def difference(self, ours, theirs):
        return self.quality(theirs) - self.quality(ours)


def _fit(kind, task):
    with warnings.catch_warnings(action="ignore"):
        return kind(random_state=0).fit(task.X_source, task.y_source, X_target=task.X_target)


CASES = [
    TableFit(),
    TablePrediction("target", 1 / 1.5),
    TablePrediction("one-row", 1),
    TablePrediction("dict", 3),
    ManyClasses(),
]
