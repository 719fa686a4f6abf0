"""How well each scorer that needs no target labels tracks the true target accuracy.

    python benchmarks/accuracy/selection.py [--family TCA|DMM] [BENCHMARK ...]

Each candidate is fitted once a task, on 70% of the source rows. The scorers judge it on the other
30%. The target's labels only judge the scorers.
"""

import argparse
import sys
import warnings

import numpy as np
from scipy.stats import spearmanr
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

import shiftmatch
from shiftmatch import datasets, selection

GRIDS = {
    "TCA": {"n_components": [4, 16, 64], "estimator__C": [0.1, 1, 10]},
    "DMM": {"n_components": [4, 16, 64], "match": ["marginal", "joint"]},
}
BENCHMARKS = ["reuters", "surf", "digits", "coil20", "sentiment400", "heart_disease"]
TASKS_EACH = 4
ROWS_EACH = 600
SCORERS = ["source", "importance", "circular"]


def candidates(family):
    model = shiftmatch.DMM() if family == "DMM" else shiftmatch.TCA(shiftmatch.WeightedSVC())
    return [clone(model).set_params(random_state=0, **p) for p in ParameterGrid(GRIDS[family])]


def sampled_tasks(benchmark):
    rng = np.random.default_rng(0)
    for name in rng.permutation(datasets.task_names(benchmark))[:TASKS_EACH]:
        task = datasets.load_task(benchmark, str(name))
        s, t = (rng.permutation(len(y))[:ROWS_EACH] for y in (task.y_source, task.y_target))
        yield datasets.Task(
            task.name, task.X_source[s], task.y_source[s], task.X_target[t], task.y_target[t]
        )


def measure(task, models):
    """Return each model's target accuracy in percent, and each scorer's scores."""
    X, y, ids = task.stacked()
    train, test = next(selection.SourceShuffleSplit(ids, test_size=0.3).split(X, y))
    scorers = [
        selection.SourceScorer(ids),
        selection.ImportanceWeightedScorer(X, ids),
        selection.CircularScorer(X, ids),
    ]
    fitted = [clone(model).fit(X[train], y[train], sample_domain=ids[train]) for model in models]
    truth = np.array([100 * model.score(task.X_target, task.y_target) for model in fitted])
    return truth, np.array(
        [[score(model, X[test], y[test]) for model in fitted] for score in scorers]
    )


def summarize(truth, scores):
    """Ties share the choice. A scorer that tells no candidates apart has correlation 0."""
    chosen = [truth[row >= row.max() - 1e-12].mean() for row in scores]
    ranks = [
        spearmanr(truth, row).statistic if np.ptp(row) * np.ptp(truth) else 0 for row in scores
    ]
    return [truth.mean(), *chosen, truth.max(), *ranks]


def print_row(name, rows):
    means = np.mean(rows, axis=0)
    cells = [f"{value:.1f}" for value in means[:5]] + [f"{value:.2f}" for value in means[5:]]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return means


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("benchmarks", nargs="*", default=BENCHMARKS)
    parser.add_argument("--family", choices=GRIDS, default="TCA")
    arguments = parser.parse_args()
    models = candidates(arguments.family)
    header = ["", "random choice", *SCORERS, "best choice", *(f"ρ {name}" for name in SCORERS)]
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    with warnings.catch_warnings(record=True) as caught:
        means = [
            print_row(name, [summarize(*measure(task, models)) for task in sampled_tasks(name)])
            for name in arguments.benchmarks
        ]
    print_row("mean", means)
    print(f"{len(caught)} warnings", file=sys.stderr)


if __name__ == "__main__":
    main()
