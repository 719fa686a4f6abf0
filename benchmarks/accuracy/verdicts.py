"""How often `assess` is right about whether adapting helped, without labels and with 200.

    python benchmarks/accuracy/verdicts.py [--tasks 2] [SET ...]

Needs $SHIFTMATCH_DATA. The models include two single methods, since those often harm. The truth is
the gain in accuracy over the whole target, against the same model fitted without it.
"""

import argparse
import warnings

import pandas as pd
from joblib import Parallel, delayed
from judged import judged, places_of, tasks_of
from measures import print_frame
from natural_sets import TWELVE
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

from shiftmatch import CORAL, AdaptedClassifier, LabelShift, assess

LABELS = 200


def run_task(name, place):
    """The rows come shuffled, so the first ones are a random draw."""
    warnings.simplefilter("ignore")
    _, learnt, task = judged(tasks_of(name)[place])
    X, y, logistic = task.X_target, task.y_target, LogisticRegression(max_iter=1000)
    count = min(LABELS, len(y) // 2)
    known = {"X_target": X[count:], "X_target_labeled": X[:count], "y_target": y[:count]}
    records = []
    for model in (AdaptedClassifier(random_state=0), CORAL(logistic), LabelShift(logistic)):
        baseline = clone(model).fit(learnt.X_source, learnt.y_source)
        model.fit(learnt.X_source, learnt.y_source, X_target=X)
        gain = model.score(X, y) - baseline.score(X, y)
        truth = "gained over 2" if gain > 0.02 else "lost over 2" if gain < -0.02 else "within 2"
        for labels, given in (("no labels", {"X_target": X}), (f"{LABELS} labels", known)):
            found = assess(
                model, task.X_source, task.y_source, **given, metric="accuracy", random_state=0
            )
            records.append({"labels": labels, "truth": truth, "verdict": found.verdict})
    return records


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=TWELVE)
    parser.add_argument("--tasks", type=int, default=2, help="at most, of each set")
    arguments = parser.parse_args(argv)
    found = Parallel(-1)(delayed(run_task)(*p) for p in places_of(arguments.sets, arguments.tasks))
    for labels, records in pd.DataFrame([r for each in found for r in each]).groupby("labels"):
        print_frame(pd.crosstab(records.truth, records.verdict), labels, 0)


if __name__ == "__main__":
    main()
