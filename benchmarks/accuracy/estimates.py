"""How near `assess` comes to a source-only model's true accuracy, beside the usual estimates.

    python benchmarks/accuracy/estimates.py [--draws 200] [SET ...]

Needs $SHIFTMATCH_DATA. Errors and widths are in points; each set counts alike.
"""

import argparse
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from judged import FURTHER, SETS, judged, places_of, tasks_of
from measures import print_frame
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from shiftmatch.assessment.assessor import Assessor
from shiftmatch.assessment.data import EvaluationData, HeldOut, LabelledRows, TargetRows
from shiftmatch.assessment.intervals import wilson
from shiftmatch.assessment.labelled import LabelledEstimate
from shiftmatch.assessment.model_adapter import ModelAdapter

LABELS = 100
ESTIMATES = ("ours", "ATC", "confidence", "weighted", "source")


def importance_weights(task):
    """Return the odds that a held-out source row is of the target, cross-fitted."""
    stack = sparse.vstack if sparse.issparse(task.X_source) else np.vstack
    in_target = np.repeat([False, True], [len(task.y_source), len(task.y_target)])
    rows, model = stack([task.X_source, task.X_target]), LogisticRegression(max_iter=200)
    odds = cross_val_predict(model, rows, in_target, cv=3, method="decision_function")
    return np.exp(np.minimum(odds[~in_target], 30))


def usual_estimates(on_source, on_target, is_right, weights):
    """ATC (Garg et al., 2022) counts the rows surer than so many source rows as were wrong."""
    known, sureness = on_source.proba.max(axis=1), on_target.proba.max(axis=1)
    threshold = np.quantile(known, 1 - is_right.mean())
    weighted = np.average(is_right, weights=weights)
    return np.mean(sureness >= threshold), sureness.mean(), weighted, is_right.mean()


def with_labels(metric, answers, codes, expected, truth, n_draws):
    """The judge never sees the labels that are scored, so one judge serves all draws."""
    rng, found = np.random.default_rng(0), []
    for _ in range(n_draws):
        order = rng.permutation(len(codes))
        drawn = answers.at(order)
        sample = LabelledEstimate(codes[order[-LABELS:]], expected[order])
        plain = wilson(drawn.chosen[np.arange(-LABELS, 0), sample.codes].mean(), LABELS)
        ours = sample.estimate(metric, drawn)
        found.append([ours.low <= truth <= ours.high, ours.high - ours.low, plain.high - plain.low])
    return dict(zip(("covers", "width", "Wilson"), np.nanmean(found, axis=0), strict=True))


def run_task(name, place, n_draws):
    """Return a record for each model and metric. These are the steps of `assess`."""
    warnings.simplefilter("ignore")
    models, _, task = judged(tasks_of(name)[place])
    source, weights = LabelledRows(task.X_source, task.y_source), importance_weights(task)
    records = []
    for title, model in models.items():
        adapter = ModelAdapter.of(model)
        target = TargetRows(task.X_target, task.y_target[:0])
        data = EvaluationData(True, source, HeldOut(adapter, source), target)
        scorer = Assessor(adapter, data, seed=0).scorer
        classes, on_target = scorer.classes, scorer.ours
        on_source = adapter.answers(task.X_source, classes)
        judge = scorer.judged(np.arange(len(task.y_target)))
        codes = np.searchsorted(classes, task.y_target)
        is_right = classes[on_source.chosen.argmax(axis=1)] == task.y_source
        for key, metric in scorer.metrics.items():
            truth = metric(on_target, np.eye(len(classes))[codes] / len(codes))[0]
            ours, low, high, *_ = judge.estimate(metric, on_target)
            if np.isnan(truth + ours):
                continue
            record = {"set": name, "model": title, "metric": key, "truth": truth}
            record |= {"holds": float(low <= truth <= high), "range": high - low}
            usual = (
                usual_estimates(on_source, on_target, is_right, weights)
                if key == "accuracy"
                else ()
            )
            record |= {k: abs(x - truth) for k, x in zip(ESTIMATES, (ours, *usual), strict=False)}
            if len(codes) > LABELS:
                draws = n_draws if key == "accuracy" else max(n_draws // 10, 1)
                record |= with_labels(metric, on_target, codes, judge.expected, truth, draws)
            records.append(record)
    return records


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS + FURTHER)
    parser.add_argument("--draws", type=int, default=200)
    arguments = parser.parse_args(argv)
    places = places_of(arguments.sets)
    found = Parallel(-1)(delayed(run_task)(*place, arguments.draws) for place in places)
    records = pd.DataFrame([record for each in found for record in each])
    means = 100 * records.groupby(["metric", "set"]).mean(numeric_only=True)
    table = means.loc["accuracy"].copy()
    for title, group in (("the nineteen", SETS), ("the seven", FURTHER), ("all", arguments.sets)):
        table.loc[title] = table[table.index.isin(group)].mean()
    others = means.groupby("metric").mean().drop("accuracy").drop(columns="Wilson")
    print_frame(table, "accuracy", 1)
    print_frame(others.dropna(axis=1), "metric", 1)


if __name__ == "__main__":
    main()
