"""The small studies in which ablation.py varies the defaults."""

import os
import time
import warnings
from dataclasses import fields, replace
from functools import cache, partial

import made_sets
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
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression

from shiftmatch import (
    DMM,
    AdaptedClassifier,
    AdaptedRegressor,
    LabelShift,
    SubspaceAlignment,
    assess,
    rows_to_label,
)
from shiftmatch.base import defaults
from shiftmatch.datasets import Task

ROWS, LABELS, DRAWS = 1500, 50, 6
TUNED = defaults.Defaults()
NAMES = [field.name for field in fields(TUNED)]
TABLES = (*TUNED_ON, "telco")
SMALL = ("no shift: moons", "no shift: quantiles", "no shift: clusters, 2 classes")
SELECTED = ("selected: circles", "selected: quantiles")
MADE = (*SELECTED, "another unit", "a stuck sensor", "a slight drift")
SKEWED = ("skewed target: sentiment400", "skewed source: sentiment400")
LACKING = ("half the classes: coil20", "half the classes: reuters")
SOURCES = "many sources: "
WITH_SOURCES = [SOURCES + name for name in MANY_SOURCES if name not in SET_ASIDE]


@cache
def tasks_of(name, raw=False):
    if name.startswith(SOURCES):
        return load_many_sources(name.removeprefix(SOURCES), os.environ["SHIFTMATCH_DATA"], raw)
    if name in (*TUNED_ON, *OTHERS, *HARD, *QUANTITIES, *DRIFTING):
        tasks = load_natural(name, os.environ["SHIFTMATCH_DATA"], raw)
        parts = ((t.X_source, t.y_source, t.X_target, t.y_target) for t in tasks)
        return [Task(name, *(part[:ROWS] for part in each)) for each in parts]
    if name in made_sets.LARGE:
        return [made_sets.LARGE[name](0)]
    if name in made_sets.SMALL:
        return [made_sets.SMALL[name](seed) for seed in range(DRAWS)]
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

    tuned, before = defaults.current, defaults.current.values
    parts = {"sampled_values": 20, "sampled_rows": 20, "model_values": 100}
    limits = {name: getattr(tuned, name) // part for name, part in parts.items()}
    X, y = (dask.array.from_array(each) for each in (task.X_source, task.y_source))
    tuned.values = replace(before, exact_rows=3000, **limits)
    try:
        return classes(replace(task, X_source=X, y_source=y), **parameters)
    finally:
        tuned.values = before


def rate(task, n_labels=0, **parameters):
    """How far the rarer class's mean probability is from its share."""
    own = LogisticRegression()
    model, T, truth = fitted(AdaptedClassifier, task, 0, estimator=own, **parameters)
    if n_labels:  # of the rows that it asks for, which hold more of that class
        asked = rows_to_label(model, T, n_labels, random_state=model.random_state)
        known = {"X_target_labeled": T[asked], "y_target": truth[asked]}
        T, truth = np.delete(T, asked, axis=0), np.delete(truth, asked)
        model.fit(task.X_source, task.y_source, X_target=T, **known)
    ratio = model.predict_proba(T)[:, 1].mean() / truth.mean()
    return -100 * abs(np.log(ratio)), ratio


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


def _assessed(model, task, domains):
    given = {"X_target": task.X_target, "sample_domain": domains, "metric": "accuracy"}
    return assess(model, task.X_source, task.y_source, random_state=model.random_state, **given)


def backtested_ranges(task_and_domains, **parameters):
    """The model was fitted before its target was known, as one in service is."""
    task, domains = task_and_domains
    model = AdaptedClassifier(**parameters).fit(task.X_source, task.y_source, sample_domain=domains)
    found = _assessed(model, task, domains)
    miss = abs(found.estimate - model.score(task.X_target, task.y_target))
    return -100 * miss, np.ptp(found.interval)


def backtested_gains(task_and_domains, **parameters):
    task, domains = task_and_domains
    X, y, T, truth = task.X_source, task.y_source, task.X_target, task.y_target
    plain = AdaptedClassifier(**parameters).fit(X, y, sample_domain=domains)
    model = AdaptedClassifier(**parameters).fit(X, y, sample_domain=domains, X_target=T)
    found = _assessed(model, task, domains).scores["accuracy"]
    miss = abs(found.gain - model.score(T, truth) + plain.score(T, truth))
    return -100 * miss, np.ptp(found.gain_interval)


_adapted = partial(classes, kind=AdaptedClassifier)
# Each has its function, its sets, whether they are frames, and its two figures.
STUDIES = {
    "DMM": (
        classes,
        (*TUNED_ON, *OTHERS, *HARD, *PUBLIC, *SMALL, *MADE, *SKEWED, *LACKING),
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
        (*WITH_SOURCES, "sites around the target", "tiny sites"),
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
    "rate": (rate, ("a very rare class, shifted",), False, "error saved, in percent; ratio"),
    "rate, labels": (partial(rate, n_labels=LABELS), ("a rare class",), False, "as above"),
    "large": (
        classes,
        ("many clusters", "many shifted rows", "many words"),
        False,
        "accuracy; log loss",
    ),
    "partitions": (
        partitioned,
        ("many clusters", "very many rows"),
        False,
        "accuracy; log loss",
    ),
    "large, classifier": (
        _adapted,
        ("many clusters", "many steps", "very many rows"),
        False,
        "accuracy; log loss",
    ),
    "single": (single_methods, (*TABLES, *SKEWED), False, "LabelShift; SubspaceAlignment"),
    "assess": (ranges, TABLES[:5], False, "ranges that hold; their widths"),
    "assess, sources": (
        backtested_ranges,
        (*WITH_SOURCES, "like sites, and a moved target"),
        True,
        "error saved; the range's width",
    ),
    "assess, gains": (backtested_gains, WITH_SOURCES, True, "as above, of the gain"),
    "novelty": (
        new_classes,
        ("COIL-20", "scanned digits", "Inception-ResNet"),
        False,
        "AUC; warned",
    ),
    "warnings": (
        warned,
        (
            *TABLES,
            "selected: circles",
            "selected: moons",
            "other shares",
            "other shares, few rows",
            "another unit",
        ),
        False,
        "right; warned",
    ),
}


class Recording:
    """Stands in for the defaults, and notes which are read."""

    def __init__(self, values):
        self.values, self.read = values, set()

    def __getattr__(self, name):
        self.read.add(name)
        return getattr(self.values, name)


def run(function, tasks, changes, seed):
    """Return a set's two figures and seconds, and the names of the defaults that its fits read."""
    warnings.simplefilter("ignore")
    values = {key: value for key, value in changes.items() if key in NAMES}
    parameters = {key: value for key, value in changes.items() if key not in NAMES}
    before, defaults.current = defaults.current, Recording(replace(TUNED, **values))
    try:
        start = time.process_time()
        found = [function(task, random_state=seed, **parameters) for task in tasks]
        return [*np.mean(found, axis=0), time.process_time() - start], defaults.current.read
    finally:
        defaults.current = before
