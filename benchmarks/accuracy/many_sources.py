"""What the backtest is worth, where a set has several sources.

    python benchmarks/accuracy/many_sources.py [SET ...]

Needs $SHIFTMATCH_DATA. Cells are accuracy / AUC / log loss.
"""

import argparse
import os
import warnings

import numpy as np
from adapted import shown
from joblib import Parallel, delayed
from measures import measure, print_table
from natural_sets import MANY_SOURCES, load_many_sources
from sklearn.ensemble import HistGradientBoostingClassifier

from shiftmatch import AdaptedClassifier

MODELS = "boosting", "sources pooled", "with a backtest"


def run_task(task, domains):
    warnings.simplefilter("ignore")
    X, y, target = task.X_source, task.y_source, task.X_target
    models = [HistGradientBoostingClassifier(random_state=0).fit(X, y)] + [
        AdaptedClassifier(random_state=0).fit(X, y, sample_domain=ids, X_target=target)
        for ids in (None, domains)
    ]
    answers = ((m.classes_, m.predict(target), m.predict_proba(target)) for m in models)
    return [measure(task.y_target, *each) for each in answers]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=MANY_SOURCES)
    results = {}
    for name in parser.parse_args(argv).sets:
        tasks = load_many_sources(name, os.environ["SHIFTMATCH_DATA"], raw=True)
        results[name] = np.mean(Parallel(-1)(delayed(run_task)(*each) for each in tasks), axis=0)
    results["mean"] = np.mean(list(results.values()), axis=0)
    print_table(["set", *MODELS], ([name, *map(shown, found)] for name, found in results.items()))


if __name__ == "__main__":
    main()
