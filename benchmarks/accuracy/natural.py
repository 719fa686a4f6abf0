"""DMM on the natural shifts, beside models that do not adapt and skada's that do.

    python benchmarks/accuracy/natural.py [--seeds 5] [--models DMM SVC] [SET ...]

Needs $SHIFTMATCH_DATA. Prints each set's accuracy, then the means and the worst set.
"""

import argparse
import os
import warnings

import numpy as np
from joblib import Parallel, delayed
from measures import measure, print_table
from natural_sets import HARD, OTHERS, SET_ASIDE, TUNED_ON, TWELVE, load_natural
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from shiftmatch import DMM

# skada's default keeps every feature, which aligns nothing.
_ALIGNED_COMPONENTS = 30
# Its default fails on the singular covariances of one-hot columns.
_OT_RIDGE = 0.01


def outputs(model, task):
    return model.classes_, model.predict(task.X_target), model.predict_proba(task.X_target)


def dmm(task, seed):
    model = DMM(random_state=seed).fit(task.X_source, task.y_source, X_target=task.X_target)
    return outputs(model, task)


def unadapted(make):
    return lambda task, _: outputs(make().fit(task.X_source, task.y_source), task)


def svc(source, y, target):
    """The SVC's own decisions, and probabilities by Platt scaling on three folds."""
    model = CalibratedClassifierCV(SVC(), cv=3, ensemble=False).fit(source, y)
    decisions = model.calibrated_classifiers_[0].estimator.predict(target)
    return model.classes_, decisions, model.predict_proba(target)


def standardised_apart(task, _):
    """Give each domain's columns mean 0 and spread 1, and then fit a logistic regression."""
    source, target = (StandardScaler().fit_transform(X) for X in (task.X_source, task.X_target))
    model = LogisticRegression(max_iter=1000).fit(source, task.y_source)
    return model.classes_, model.predict(target), model.predict_proba(target)


def skada_then_svc(name, options=lambda task: {}):
    def run(task, _):
        import skada

        X, _, domain = task.stacked()
        adapter = getattr(skada, name)(**options(task))
        mapped = adapter.fit_transform(X, sample_domain=domain)
        return svc(mapped[domain >= 0], task.y_source, mapped[domain < 0])

    return run


GROUPS = {"twelve": TWELVE, "tuned on": TUNED_ON, "set aside": SET_ASIDE, "hard": HARD}
MODELS = {
    "DMM": dmm,
    "SVC": lambda task, _: svc(task.X_source, task.y_source, task.X_target),
    "logistic": unadapted(lambda: LogisticRegression(max_iter=1000)),
    "standardised": standardised_apart,
    "boosting": unadapted(lambda: HistGradientBoostingClassifier(random_state=0)),
    "CORAL": skada_then_svc("CORALAdapter"),
    "linear OT": skada_then_svc("LinearOTMappingAdapter", lambda task: {"reg": _OT_RIDGE}),
    "subspace": skada_then_svc(
        "SubspaceAlignmentAdapter",
        lambda task: {
            "n_components": min(_ALIGNED_COMPONENTS, task.X_source.shape[1]),
            "random_state": 0,
        },
    ),
}


def run_set(name, model, n_seeds):
    """Return accuracy, AUC and log loss for each seed and task. Only DMM is random."""
    warnings.simplefilter("ignore")
    tasks = load_natural(name, os.environ["SHIFTMATCH_DATA"])
    seeds = range(n_seeds if model == "DMM" else 1)
    return np.array([[measure(t.y_target, *MODELS[model](t, s)) for t in tasks] for s in seeds])


def summaries(results, names, models):
    """Yield a row for each group of sets that was run in full, then for the worst set."""
    for title, group in GROUPS.items():
        if set(group) <= set(names):
            means = (np.mean([results[n, m].mean(axis=(0, 1)) for n in group], 0) for m in models)
            yield [title, *("{:.1f} / {:.1f} / {:.3f}".format(*mean) for mean in means)]
    if "SVC" in models:
        accuracy = {key: result[..., 0].mean() for key, result in results.items()}
        worst = (min((accuracy[n, m] - accuracy[n, "SVC"], n) for n in names) for m in models)
        yield ["worst against SVC", *("{:+.1f} ({})".format(*each) for each in worst)]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=[*TWELVE, *OTHERS, *HARD])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args(argv)
    names, models = arguments.sets, arguments.models
    keys = [(name, model) for name in names for model in models]
    jobs = (delayed(run_set)(*key, arguments.seeds) for key in keys)
    results = dict(zip(keys, Parallel(-1)(jobs), strict=True))
    rows = [[n, *(f"{results[n, m][..., 0].mean():.1f}" for m in models)] for n in names]
    print_table(["set", *models], [*rows, *summaries(results, names, models)])
    if "DMM" in models:
        spreads = np.concatenate([np.ptp(results[n, "DMM"][..., 0], axis=0) for n in names])
        print(f"\nSpread over seeds: median {np.median(spreads):.1f}, largest {spreads.max():.1f}")
        print(f"Over 5 points: {np.sum(spreads > 5)} of {len(spreads)} tasks")


if __name__ == "__main__":
    main()
