"""AdaptedClassifier and AdaptedRegressor on the natural sets as raw frames, beside boosting.

    python benchmarks/accuracy/adapted.py [--case shift|halves|labels] [--estimator] [SET ...]

Needs $SHIFTMATCH_DATA. Classes are scored by accuracy / AUC / log loss, and quantities by their
RMSE over that of boosting on the source / R².
"""

import argparse
import os
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from measures import measure, print_table
from natural_sets import DRIFTING, QUANTITIES, SET_ASIDE, TUNED_ON, TWELVE, load_natural
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from shiftmatch import AdaptedClassifier, AdaptedRegressor
from shiftmatch.datasets import Task

LABELS = 50
GROUPS = {"twelve": TWELVE, "tuned on": TUNED_ON, "set aside": SET_ASIDE, "quantities": QUANTITIES}


def halves(task):
    """Two random halves of the source, between which nothing has shifted."""
    X, y, middle = task.X_source, task.y_source, len(task.y_source) // 2
    return Task(task.name, X[:middle], y[:middle], X[middle:], y[middle:])


def run_task(task, is_quantity, with_labels=False, own_estimator=False):
    """Return each model's scores. The rows come shuffled, so the first ones are a random draw."""
    warnings.simplefilter("ignore")
    boosting = HistGradientBoostingRegressor if is_quantity else HistGradientBoostingClassifier
    kind = AdaptedRegressor if is_quantity else AdaptedClassifier
    labelled, labels = task.X_target[:LABELS], task.y_target[:LABELS]
    if with_labels:
        task = replace(task, X_target=task.X_target[LABELS:], y_target=task.y_target[LABELS:])
    X, y, target, truth = task.X_source, task.y_source, task.X_target, task.y_target

    def adapted(**more):
        model = kind(boosting(random_state=0) if own_estimator else None, random_state=0)
        return model.fit(X, y, X_target=target, **more)

    def scores(model):
        if is_quantity:
            error = np.mean((model.predict(target) - truth) ** 2)
            return [np.sqrt(error), 1 - error / truth.var()]
        proba = model.predict_proba(target)
        return measure(truth, model.classes_, model.classes_[proba.argmax(axis=1)], proba)

    models = {"boosting": boosting(random_state=0).fit(X, y), "adapted": adapted()}
    if with_labels:
        pooled = pd.concat([X, labelled]), np.r_[y, labels]
        models["boosting, labels pooled"] = boosting(random_state=0).fit(*pooled)
        models["adapted, with labels"] = adapted(X_target_labeled=labelled, y_target=labels)
    found = {name: np.array(scores(model)) for name, model in models.items()}
    units = [found["boosting"][0], 1] if is_quantity else 1
    return {name: each / units for name, each in found.items()}


def run_set(name, case, own_estimator):
    """Return each model's mean scores over the set's tasks."""
    tasks = load_natural(name, os.environ["SHIFTMATCH_DATA"], raw=True)
    tasks = [halves(tasks[0])] if case == "halves" else tasks
    settings = name in QUANTITIES + DRIFTING, case == "labels", own_estimator
    found = Parallel(-1)(delayed(run_task)(task, *settings) for task in tasks)
    return {model: np.mean([each[model] for each in found], axis=0) for model in found[0]}


def shown(scores):
    return ("{:.1f} / {:.1f} / {:.3f}" if len(scores) > 2 else "{:.3f} / {:.2f}").format(*scores)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "sets", nargs="*", default=[*TWELVE, "telco", "mushroom", *QUANTITIES, *DRIFTING]
    )
    parser.add_argument("--case", choices=["shift", "halves", "labels"], default="shift")
    parser.add_argument("--estimator", action="store_true", help="give boosting as estimator=")
    arguments = parser.parse_args(argv)
    results = {n: run_set(n, arguments.case, arguments.estimator) for n in arguments.sets}
    models = list(results[arguments.sets[0]])
    for title, group in GROUPS.items():
        if set(group) <= set(results):
            results[title] = {m: np.mean([results[n][m] for n in group], axis=0) for m in models}
    rows = ([name, *map(shown, found.values())] for name, found in results.items())
    print_table(["set", *models], rows)


if __name__ == "__main__":
    main()
