"""What it costs to ship a model: centres for rows, `adapt` for a refit, and a student for it.

    PYTHONPATH=. python benchmarks/accuracy/shipping.py [--tasks 3] [--large ROWS] [SET ...]

Needs $SHIFTMATCH_DATA. Times are of one thread, and each task's are taken in one process.
"""

import argparse
import json
import os
import tempfile
import time
import warnings
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from joblib import Parallel, delayed
from lightgbm import LGBMClassifier
from measures import print_table
from natural_sets import HARD, TWELVE, load_natural

import shiftmatch
from benchmarks.cases.problems import make_hard
from shiftmatch.adapted.estimator import dataset_of

COLUMNS = {
    "on rows": "{:.1f}",
    "on centres": "{:.1f}",
    "points a row": "{:.2f}",
    "no target": "{:.1f}",
    "adapt": "{:.1f}",
    "refit, s": "{:.2f}",
    "adapt, s": "{:.2f}",
    "teacher": "{:.1f}",
    "student": "{:.1f}",
    "fidelity of reasons": "{:.2f}",
}


def stored_points(model):
    """Count the centres and support vectors in the model's file."""
    with tempfile.TemporaryDirectory() as folder:
        shiftmatch.save(model, path := Path(folder, "model"))
        with zipfile.ZipFile(path) as archive:
            places = []

            def note(node):
                if node.get("class") in ("Centres", "WeightedSVC"):
                    places.append(node["parameters"].get("domain") or node["state"]["support_"])
                return node

            json.loads(archive.read("model.json"), object_hook=note)
            return sum(len(np.load(archive.open(f"{each['index']}.npy"))) for each in places)


def timed(call, *arguments, **keywords):
    started = time.perf_counter()
    return call(*arguments, **keywords), time.perf_counter() - started


def fitted(task, target):
    model = shiftmatch.AdaptedClassifier(random_state=0)
    return model.fit(task.X_source, task.y_source, X_target=target)


def rows_and_centres(task, most=None):
    """Return both accuracies of one fit, its points for each row, and its time."""
    T, truth = task.X_target[:most], task.y_target[:most]
    kind = shiftmatch.AdaptedClassifier
    with mock.patch.object(kind, "_summarise", autospec=True, side_effect=kind._summarise) as spy:
        model, seconds = timed(fitted, task, task.X_target)
    on_rows = spy.call_args.args[1].ensemble
    codes = on_rows.logits(dataset_of(model, T)).argmax(axis=1)
    points = stored_points(model) / (len(task.y_source) + len(task.y_target))
    return (
        100 * np.mean(model.classes_[codes] == truth),
        100 * model.score(T, truth),
        points,
        seconds,
    )


def run_task(task):
    warnings.simplefilter("ignore")
    T, truth, middle = task.X_target, task.y_target, len(task.y_target) // 2
    *shipped, refit_seconds = rows_and_centres(task)
    plain = fitted(task, None)
    aimed, seconds = timed(plain.adapt, T)
    teacher = fitted(task, T[:middle])
    student = shiftmatch.distill(teacher, T[:middle], LGBMClassifier(verbose=-1, n_jobs=1))
    seen = [100 * model.score(T, truth) for model in (plain, aimed)]
    unseen = [100 * model.score(T[middle:], truth[middle:]) for model in (teacher, student)]
    fidelity = shiftmatch.explain(teacher, T[middle:][:300]).attrs["fidelity"]
    return [*shipped, *seen, refit_seconds, seconds, *unseen, fidelity]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*TWELVE, *HARD])
    parser.add_argument("--tasks", type=int, default=3, help="of each set")
    parser.add_argument("--large", type=int, help="only the hard problem, with so many rows")
    arguments = parser.parse_args(argv)
    if arguments.large:
        results = {"the hard problem": rows_and_centres(make_hard(arguments.large), 50_000)[:3]}
    else:
        results = {}
        for name in arguments.sets:
            tasks = load_natural(name, os.environ["SHIFTMATCH_DATA"], raw=True)[: arguments.tasks]
            results[name] = np.mean(Parallel(-1)(map(delayed(run_task), tasks)), axis=0)
        results["mean"] = np.mean(list(results.values()), axis=0)
    rows = [[name, *map(str.format, COLUMNS.values(), found)] for name, found in results.items()]
    print_table(["set", *COLUMNS][: len(rows[0])], rows)


if __name__ == "__main__":
    main()
