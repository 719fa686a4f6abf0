"""What each single method gains or loses against its estimator alone.

    python benchmarks/accuracy/single.py [SET ...] [--case CASE ...] [--estimator NAME]

Needs $SHIFTMATCH_DATA. Prints the change of accuracy in points: the mean, and the extreme sets.
"natural" is the sets' own tasks. The other cases split a set's first source at random, several
times, and then change the target or leave it alone. They skip the sets that are set aside.
"""

import argparse
import os
import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed
from measures import print_table
from natural_sets import OTHERS, TUNED_ON, TWELVE, load_natural
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import shiftmatch
from shiftmatch import CORAL, ImportanceWeighted, LabelShift, OptimalTransport, SubspaceAlignment

METHODS = {
    "CORAL": CORAL,
    "subspace alignment": SubspaceAlignment,
    "linear transport": OptimalTransport,
    "entropic transport": partial(OptimalTransport, method="entropic"),
    "weights from a classifier": ImportanceWeighted,
    "weights from RuLSIF": partial(ImportanceWeighted, method="rulsif"),
    "label shift by EM": LabelShift,
    "label shift by BBSE": partial(LabelShift, method="bbse"),
}
BASELINES = {name: getattr(shiftmatch, name) for name in ("KMM", "TCA", "TJM", "LSSA")}
ESTIMATORS = {
    "logistic": LogisticRegression(max_iter=1000),
    "scaled": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    "trees": ExtraTreesClassifier(20, random_state=0),
    "svm": shiftmatch.WeightedSVC(),
}
_ROWS = 500


def halves(X, y, rng, n_source=_ROWS, n_target=_ROWS):
    """Return the source, the target's rows for the fit, and the target to score."""
    order = rng.permutation(len(y))
    source, target = order[: len(y) // 2][:n_source], order[len(y) // 2 :]
    return (X[source], y[source]), X[target[:n_target]], (X[target], y[target])


def wide(X, y, rng):
    """100 rows of each domain, and 300 more columns: noisy mixtures of the real ones."""
    more = X @ rng.normal(size=(X.shape[1], 300))
    return halves(np.c_[X, more / more.std() + rng.normal(size=more.shape)], y, rng, 100, 100)


def mixed_units(X, y, rng):
    """Units from 0.001 to 10,000, offsets, a constant column and a repeated one."""
    X = np.c_[X, X[:, 0], np.ones(len(X))]
    units = 10.0 ** rng.integers(-3, 5, X.shape[1])
    return halves((X + rng.normal(0, 100, X.shape[1])) * units, y, rng)


def affine(X, y, rng):
    """Each column of the target gets its own factor and offset."""
    source, seen, (X_target, truth) = halves(X, y, rng)
    factors, offsets = rng.uniform(0.5, 2, X.shape[1]), rng.normal(size=X.shape[1]) * X.std(axis=0)
    return source, seen * factors + offsets, (X_target * factors + offsets, truth)


def selected(X, y, rng):
    """The source favours one end of a random direction, and the target the other."""
    along = X @ rng.normal(size=X.shape[1])
    in_target = (along - np.median(along)) / along.std() + rng.logistic(0, 0.5, len(y)) > 0
    source = X[~in_target][:_ROWS], y[~in_target][:_ROWS]
    return source, X[in_target][:_ROWS], (X[in_target], y[in_target])


def other_shares(X, y, rng):
    """The target is drawn with replacement, at class shares that are uniformly random."""
    source, _, (X, y) = halves(X, y, rng)
    _, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
    chances = (rng.dirichlet(np.ones(len(counts))) / counts)[codes]
    drawn = rng.choice(len(y), _ROWS, p=chances)
    return source, X[drawn], (X[drawn], y[drawn])


CASES = {
    "halves": halves,
    "wide": wide,
    "mixed-units": mixed_units,
    **{f"target-{n}": partial(halves, n_target=n) for n in (1, 2, 5, 10, 20)},
    "source-30": partial(halves, n_source=30),
    "affine": affine,
    "selected": selected,
    "shares": other_shares,
}


def splits(name, case, draws):
    tasks = load_natural(name, os.environ["SHIFTMATCH_DATA"])
    if case == "natural":
        return [((t.X_source, t.y_source), t.X_target, (t.X_target, t.y_target)) for t in tasks]
    X, y = tasks[0].X_source.astype(float), tasks[0].y_source
    drawn = (CASES[case](X, y, np.random.default_rng(seed)) for seed in range(draws))
    return [split for split in drawn if len(set(split[0][1])) > 1]


def run_set(name, case, methods, estimator, draws):
    """Return each method's mean gain over the set's splits. A refusal is NaN."""
    warnings.simplefilter("ignore")
    gains = []
    for source, seen, target in splits(name, case, draws):
        scores = np.full(len(methods), np.nan)
        for place, method in enumerate(methods.values()):
            try:
                scores[place] = method(estimator).fit(*source, X_target=seen).score(*target)
            except ValueError:
                if case == "natural":
                    raise
        gains.append(100 * (scores - clone(estimator).fit(*source).score(*target)))
    return np.nanmean(gains, axis=0)


def summary(gains, names):
    if np.isnan(gains).all():
        return ["refused", "", "", ""]
    extremes = np.nanargmax(gains), np.nanargmin(gains)
    shown = (f"{gains[at]:+.1f}, `{names[at]}`" for at in extremes)
    return [f"{np.nanmean(gains):+.1f}", str(np.sum(gains < -2)), *shown]


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*")
    parser.add_argument("--case", nargs="+", choices=["natural", *CASES], default=["natural"])
    parser.add_argument("--estimator", choices=ESTIMATORS, default="logistic")
    parser.add_argument("--baselines", action="store_true", help="run KMM, TCA, TJM and LSSA")
    parser.add_argument("--draws", type=int, default=3)
    options = parser.parse_args(argv)
    methods = BASELINES if options.baselines else METHODS
    for case in options.case:
        names = options.sets or [*(TWELVE if case == "natural" else TUNED_ON), *OTHERS]
        settings = case, methods, ESTIMATORS[options.estimator], options.draws
        gains = np.array(Parallel(-1)(delayed(run_set)(name, *settings) for name in names))
        rows = ([name, *summary(own, names)] for name, own in zip(methods, gains.T, strict=True))
        print_table([case, "mean", "sets that lose over 2", "best", "worst"], rows)


if __name__ == "__main__":
    main()
