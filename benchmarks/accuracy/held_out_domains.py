"""How right `assess` is without labels, where several sources give it a backtest.

    python benchmarks/accuracy/held_out_domains.py [--every-target] [SET ...]

Needs $SHIFTMATCH_DATA. The true gain is against the same model, fitted without the target. A
classifier's figures are in points of accuracy, and a quantity's in percent of its true RMSE.
"""

import argparse
import os
import warnings

import pandas as pd
from joblib import Parallel, delayed
from measures import print_frame
from natural_sets import MANY_QUANTITIES, MANY_SOURCES, load_many_sources
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import root_mean_squared_error

import shiftmatch as sm

LOGISTIC = LogisticRegression(max_iter=1000)
SINGLE = sm.CORAL, sm.SubspaceAlignment, sm.OptimalTransport, sm.ImportanceWeighted


def record_of(model, task, domains, is_committee):
    warnings.simplefilter("ignore")
    X, y, target = task.X_source, task.y_source, task.X_target
    told = {"sample_domain": domains} if is_committee else {}
    plain = clone(model if is_committee else model.estimator).fit(X, y, **told)
    model = clone(model).fit(X, y, X_target=target, **told)
    found = sm.assess(
        model, X, y, X_target=target, sample_domain=domains, metric="accuracy", random_state=0
    )
    if found.metric == "rmse":
        truth, other = (
            root_mean_squared_error(task.y_target, m.predict(target)) for m in (model, plain)
        )
        unit, gain = truth, 1 - truth / other
    else:
        truth, unit = model.score(target, task.y_target), 1
        gain = truth - plain.score(target, task.y_target)
    (low, high), slight = found.interval, 0.05 if found.metric == "rmse" else 0.02
    return {
        "model": type(model).__name__ if is_committee else "single methods",
        "error": abs(found.estimate - truth) / unit,
        "holds": float(low <= truth <= high),
        "width": (high - low) / unit,
        "truth": "gained" if gain > slight else "lost" if gain < -slight else "about equal",
        "verdict": found.verdict,
    }


def runs_of(name, every_target):
    """Yield the arguments of `record_of`, after whether the target is the first or last domain."""
    kind = sm.AdaptedRegressor if name in MANY_QUANTITIES else sm.AdaptedClassifier
    singles = [] if name in MANY_QUANTITIES else [method(LOGISTIC) for method in SINGLE]
    for raw, models in ((True, [kind(random_state=0)]), (False, singles)):
        tasks = load_many_sources(name, os.environ["SHIFTMATCH_DATA"], raw, every_target)
        yield from ((i < 2, (m, *task, raw)) for i, task in enumerate(tasks) for m in models)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=MANY_SOURCES + MANY_QUANTITIES)
    parser.add_argument("--every-target", action="store_true", help="and not only the two ends")
    arguments = parser.parse_args(argv)
    runs = [(n, *run) for n in arguments.sets for run in runs_of(n, arguments.every_target)]
    records = pd.DataFrame(Parallel(-1)(delayed(record_of)(*given) for *_, given in runs))
    records["set"] = [name for name, *_ in runs]
    records["targets"] = ["the ends" if is_end else "the others" for _, is_end, _ in runs]
    for targets, part in records.groupby("targets"):
        means = part.groupby(["model", "set"]).mean(numeric_only=True).groupby("model").mean()
        print_frame(100 * means, targets, 1)
        for model, own in part.groupby("model"):
            print_frame(pd.crosstab(own.truth, own.verdict), f"{model}, {targets}", 0)


if __name__ == "__main__":
    main()
