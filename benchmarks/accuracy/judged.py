"""The models that `assess` and the bounds are tried on: fitted on 70% of a source, not adapted."""

import os
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from cases import PUBLIC
from joblib import Memory
from natural_sets import HARD, OTHERS, TWELVE, load_natural
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from shiftmatch.datasets import Task, load_tasks

CLASSIC = (*PUBLIC, "heart_disease")
SETS, FURTHER = (*TWELVE, *CLASSIC), (*OTHERS, *HARD)


class Judged(NamedTuple):
    """``held_out`` is the task with only the source rows that the models have not seen."""

    models: dict[str, Any]
    learnt: Task
    held_out: Task


@cache
def tasks_of(name):
    return (
        load_tasks(name) if name in CLASSIC else load_natural(name, os.environ["SHIFTMATCH_DATA"])
    )


def places_of(names, most=None):
    """Return the set and the place of each task, or of ``most`` that are spread over each set."""
    counts = {name: len(tasks_of(name)) for name in names}
    return [
        (name, int(place))
        for name, count in counts.items()
        for place in np.linspace(0, count - 1, min(most or count, count))
    ]


# Boosting takes minutes on the wide sets, and many tasks share a source.
@Memory(os.environ.get("SHIFTMATCH_BENCH_CACHE"), verbose=0).cache
def _fitted(X, y):
    logistic = LogisticRegression(max_iter=1000)
    boosting = HistGradientBoostingClassifier(random_state=0)
    return {"logistic": logistic.fit(X, y), "boosting": boosting.fit(X, y)}


def judged(task):
    X, X_held, y, y_held = train_test_split(
        task.X_source, task.y_source, test_size=0.3, random_state=0
    )
    target = task.X_target, task.y_target
    return Judged(
        _fitted(X, y), Task(task.name, X, y, *target), Task(task.name, X_held, y_held, *target)
    )
