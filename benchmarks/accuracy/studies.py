"""The small studies in which ablation.py varies the defaults."""

import os
import warnings
from dataclasses import fields, replace
from functools import cache, partial

import novelty
import numpy as np
from cases import PUBLIC, suite
from measures import measure
from natural_sets import (
    DRIFTING,
    HARD,
    MANY_SOURCES,
    OTHERS,
    QUANTITIES,
    SET_ASIDE,
    TUNED_ON,
    load_many_sources,
    load_natural,
)
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale

from shiftmatch import (
    DMM,
    AdaptedClassifier,
    AdaptedRegressor,
    LabelShift,
    SubspaceAlignment,
    assess,
)
from shiftmatch.base import defaults
from shiftmatch.datasets import Task, make_shifted

ROWS, LABELS = 1500, 50
TUNED = defaults.Defaults()
NAMES = [field.name for field in fields(TUNED)]
TABLES = (*TUNED_ON, "telco")
SMALL = ("no shift: moons", "no shift: quantiles", "no shift: clusters, 2 classes")
SKEWED = ("skewed target: sentiment400", "skewed source: sentiment400")
LACKING = ("half the classes: coil20", "half the classes: reuters")
SOURCES = "many sources: "


@cache
def tasks_of(name, raw=False):
    if name.startswith(SOURCES):
        return load_many_sources(name.removeprefix(SOURCES), os.environ["SHIFTMATCH_DATA"], raw)
    if name in (*TUNED_ON, *OTHERS, *HARD, *QUANTITIES, *DRIFTING):
        tasks = load_natural(name, os.environ["SHIFTMATCH_DATA"], raw)
        parts = ((t.X_source, t.y_source, t.X_target, t.y_target) for t in tasks)
        return [Task(name, *(part[:ROWS] for part in each)) for each in parts]
    if name == "many clusters":
        X, y = make_classification(
            50_000, 48, n_informative=12, n_clusters_per_class=4, flip_y=0.05, random_state=0
        )
        return [Task(name, scale(X)[:40_000], y[:40_000], scale(X)[40_000:] + 0.1, y[40_000:])]
    if name == "many words":
        rng, y = np.random.default_rng(0), np.arange(40_000) % 2
        words = rng.integers(4000, size=(len(y), 20))
        words += (rng.random(words.shape) < 0.3) * (y[:, None] - words % 2)
        X = sparse.csr_matrix((np.ones(words.size), words.ravel(), 20 * np.arange(len(y) + 1)))
        return [Task(name, X[:30_000], y[:30_000], X[30_000:], y[30_000:])]
    if name == "many shifted rows":
        return [make_shifted(32_000, 10_000, 32, random_state=0)]
    return novelty.CASES[name]() if name in novelty.CASES else suite()[name](0)


def fitted(kind, task, n_labels, **parameters):
    """Return the model, and the target rows and labels that it is scored on."""
    X, T, truth = task.X_source, task.X_target, task.y_target
    if kind is DMM:
        X, T = X.astype(np.float32), T.astype(np.float32)
    known = {"X_target_labeled": T[:n_labels], "y_target": truth[:n_labels]} if n_labels else {}
    model = kind(**parameters).fit(X, task.y_source, X_target=T[n_labels:], **known)
    return model, T[n_labels:], truth[n_labels:]


def classes(task, kind=DMM, n_labels=0, **parameters):
    model, T, truth = fitted(kind, task, n_labels, **parameters)
    proba = model.predict_proba(T)
    return measure(truth, model.classes_, model.classes_[proba.argmax(axis=1)], proba)[::2]


def partitioned(task, **parameters):
    """The limits are a small part of their values, so that these rows reach them."""
    import dask.array

    tuned = defaults.current
    parts = {"sampled_values": 20, "sampled_rows": 20, "model_values": 100}
    limits = {name: getattr(tuned, name) // part for name, part in parts.items()}
    X, y = (dask.array.from_array(each) for each in (task.X_source, task.y_source))
    defaults.current = replace(tuned.values, exact_rows=3000, **limits)
    try:
        return classes(replace(task, X_source=X, y_source=y), **parameters)
    finally:
        defaults.current = tuned


def later(task, **parameters):
    T, model = task.X_target, AdaptedClassifier(**parameters).fit(task.X_source, task.y_source)
    model = model.adapt(T)
    return measure(task.y_target, model.classes_, model.predict(T), model.predict_proba(T))[::2]


def quantity(task, n_labels=0, **parameters):
    model, T, truth = fitted(AdaptedRegressor, task, n_labels, **parameters)
    misses = np.abs(model.predict(T) - truth)
    return -100 * np.log(np.mean(misses**2)) / 2, np.log(misses.mean())


def coverage(task, **parameters):
    own = HistGradientBoostingRegressor(loss="quantile", quantile=0.9)
    model, T, truth = fitted(AdaptedRegressor, task, LABELS, estimator=own, **parameters)
    return 100 * np.mean(model.predict(T) >= truth), 0


def with_sources(task_and_domains, kind=AdaptedClassifier, **parameters):
    task, domains = task_and_domains
    T, truth, model = task.X_target, task.y_target, kind(**parameters)
    model.fit(task.X_source, task.y_source, sample_domain=domains, X_target=T)
    if kind is AdaptedRegressor:
        return 100 * model.score(T, truth), 0
    return measure(truth, model.classes_, model.predict(T), model.predict_proba(T))[::2]


def single_methods(task, random_state):
    models = (kind(LogisticRegression(max_iter=200)) for kind in (LabelShift, SubspaceAlignment))
    fits = (model.fit(task.X_source, task.y_source, X_target=task.X_target) for model in models)
    shares, subspace = (100 * model.score(task.X_target, task.y_target) for model in fits)
    return shares, subspace


def warned(task, **parameters):
    model, T, truth = fitted(DMM, task, 0, **parameters)
    is_harmed = model.score(T, truth) < model.anchor_.score(T, truth) - 0.02
    return 100 * (bool(model.warnings_) == is_harmed), bool(model.warnings_)


def new_classes(task, random_state):
    auc, _, is_warned = novelty.run_task(task, random_state)
    return 100 * auc, is_warned


def ranges(task, random_state):
    X, y, middle = task.X_source, task.y_source, len(task.y_source) // 2
    model = LogisticRegression(max_iter=200).fit(X[:middle], y[:middle])
    other = LogisticRegression(max_iter=3).fit(X[:middle], y[:middle])
    given = {"X_target": task.X_target, "baseline": other, "random_state": random_state}
    found = assess(model, X[middle:], y[middle:], **given)
    low, high = found.interval
    widths = [
        np.ptp(found.scores["log_loss"].interval),
        np.ptp(found.scores["accuracy"].gain_interval),
        high - low,
    ]
    return 100 * (low <= model.score(task.X_target, task.y_target) <= high), sum(widths)


_adapted = partial(classes, kind=AdaptedClassifier)
# Each has its function, its sets, whether they are frames, and its two figures.
STUDIES = {
    "DMM": (
        classes,
        (*TUNED_ON, *OTHERS, *HARD, *PUBLIC, *SMALL, *SKEWED, *LACKING),
        False,
        "accuracy; log loss",
    ),
    "marginal": (partial(classes, match="marginal"), PUBLIC, False, "accuracy; log loss"),
    "classifier": (_adapted, TABLES, True, "accuracy; log loss"),
    "adapt": (later, TABLES, True, "accuracy; log loss"),
    "regressor": (quantity, QUANTITIES + DRIFTING, True, "RMSE saved, in percent; log MAE"),
    "classifier, labels": (partial(_adapted, n_labels=LABELS), TABLES, True, "accuracy; log loss"),
    "regressor, labels": (partial(quantity, n_labels=LABELS), QUANTITIES, True, "as above"),
    "many sources": (
        with_sources,
        [SOURCES + name for name in MANY_SOURCES if name not in SET_ASIDE],
        True,
        "accuracy; log loss",
    ),
    "regressor, sources": (
        partial(with_sources, kind=AdaptedRegressor),
        [SOURCES + "turbine_nox"],
        True,
        "R², in percent; nothing",
    ),
    "quantile, labels": (coverage, QUANTITIES, False, "coverage of the 0.9 quantile; nothing"),
    "known shares": (
        partial(_adapted, class_weight="balanced"),
        TABLES[:3],
        True,
        "accuracy; log loss",
    ),
    "large": (
        classes,
        ("many clusters", "many shifted rows", "many words"),
        False,
        "accuracy; log loss",
    ),
    "partitions": (partitioned, ("many clusters",), False, "accuracy; log loss"),
    "large, classifier": (_adapted, ("many clusters",), False, "accuracy; log loss"),
    "single": (single_methods, (*TABLES, *SKEWED), False, "LabelShift; SubspaceAlignment"),
    "assess": (ranges, TABLES[:5], False, "ranges that hold; their widths"),
    "novelty": (
        new_classes,
        ("COIL-20", "scanned digits", "Inception-ResNet"),
        False,
        "AUC; warned",
    ),
    "warnings": (warned, (*TABLES, "selected: circles", "selected: moons"), False, "right; warned"),
}


class Recording:
    """Stands in for the defaults, and notes which are read."""

    def __init__(self, values):
        self.values, self.read = values, set()

    def __getattr__(self, name):
        self.read.add(name)
        return getattr(self.values, name)


def run(function, tasks, changes):
    """Return a set's two figures, and the names of the defaults that its fits have read."""
    warnings.simplefilter("ignore")
    values = {key: value for key, value in changes.items() if key in NAMES}
    parameters = {"random_state": 0} | {k: v for k, v in changes.items() if k not in NAMES}
    before, defaults.current = defaults.current, Recording(replace(TUNED, **values))
    try:
        found = [function(task, **parameters) for task in tasks]
        return np.mean(found, axis=0), defaults.current.read
    finally:
        defaults.current = before
