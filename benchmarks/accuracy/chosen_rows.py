"""What 50 target labels are worth: chosen by `rows_to_label`, drawn at random, and as forecast.

    python benchmarks/accuracy/chosen_rows.py [--draws 2] [--tasks 3] [SET ...]

Needs $SHIFTMATCH_DATA. Labels come from one half of a target, and the other half is scored. The
model is AdaptedClassifier for a table, and DMM for the classic sets, which have no forecast.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from judged import CLASSIC, SETS, places_of, tasks_of
from measures import print_frame

from shiftmatch import DMM, AdaptedClassifier, rows_to_label
from shiftmatch.assessment.assessor import Assessor
from shiftmatch.assessment.data import EvaluationData, LabelledRows, TargetRows
from shiftmatch.assessment.forecast import forecast
from shiftmatch.assessment.holdout import fit_holdout
from shiftmatch.assessment.model_adapter import ModelAdapter

LABELS = 50


def forecast_of(model, task):
    """These are the steps of ``shiftmatch plan``."""
    adapter, source = ModelAdapter.of(model), LabelledRows(task.X_source, task.y_source)
    held_out = fit_holdout(adapter, source, task.X_target, None)
    data = EvaluationData(True, source, held_out, TargetRows(task.X_target, task.y_target[:0]))
    assessor = Assessor(adapter, data, 0, "accuracy")
    now = assessor.whole(len(task.y_target))
    return now.estimate, forecast(assessor, now, [LABELS])


def run_task(name, place, n_draws):
    warnings.simplefilter("ignore")
    task, rng = tasks_of(name)[place], np.random.default_rng(0)
    X, y = task.X_target, task.y_target
    pool, scored = np.array_split(rng.permutation(len(y)), 2)

    def fitted(asked, seed):
        model = DMM() if name in CLASSIC else AdaptedClassifier(encoder="passthrough")
        known = {"X_target_labeled": X[asked], "y_target": y[asked]} if len(asked) else {}
        rest = X[np.setdiff1d(np.arange(len(y)), asked)]
        model.set_params(random_state=seed)
        return model.fit(task.X_source, task.y_source, X_target=rest, **known)

    first, scores = fitted([], 0), []
    for seed in range(n_draws):
        chosen = pool[rows_to_label(first, X[pool], LABELS, random_state=seed)]
        draws = rng.choice(pool, LABELS, replace=False), chosen
        scores.append([fitted(asked, seed).score(X[scored], y[scored]) for asked in draws])
    before, (random, chosen) = first.score(X[scored], y[scored]), np.mean(scores, axis=0)
    record = {"set": name, "no labels": before, "random": random, "chosen": chosen}
    if name not in CLASSIC:
        now, (step,) = forecast_of(first, task)
        record |= {"gain": random - before, "forecast gain": step.expected - now}
        record["its error"] = abs(record["gain"] - record["forecast gain"])
        record["range holds"] = float(step.low <= random <= step.high)
    return record


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--draws", type=int, default=2)
    parser.add_argument("--tasks", type=int, default=3, help="at most, of each set")
    arguments = parser.parse_args(argv)
    places = places_of(arguments.sets, arguments.tasks)
    found = Parallel(-1)(delayed(run_task)(*place, arguments.draws) for place in places)
    records = pd.DataFrame(found)
    if "gain" in records:  # the simplest rival knows only what labels gave on the other sets
        means = records.groupby("set")["gain"].mean()
        average = records["set"].map(lambda name: means.drop(name).mean())
        records["the average gain's error"] = (records["gain"] - average).abs()
    table = 100 * records.groupby("set").mean()
    table.loc["all sets"] = table.mean()
    print_frame(table, "set", 1)


if __name__ == "__main__":
    main()
