"""What each part of DMM's default is worth: the change in accuracy when it is taken out.

    python benchmarks/accuracy/ablation.py [--tasks 2] [PART ...]

Needs $SHIFTMATCH_DATA. One seed, on the first tasks of each set. The sets that are set aside are
left out, so that they stay unseen.
"""

import argparse
import os
import warnings
from unittest import mock

import numpy as np
from cases import PUBLIC, suite
from joblib import Parallel, delayed
from measures import measure, print_table
from natural_sets import OTHERS, TUNED_ON, load_natural

from shiftmatch import DMM
from shiftmatch.dmm import constants

_MACHINES = constants.COMMITTEE
# Names in capitals are constants, and the others are parameters.
PARTS = {
    "nothing": {},
    "the committee": {"committee": False},
    "the anchors": {"trust": 1},
    "the machines": {"trust": 0},
    "the aligned view": {"ALIGNED_VOTES": 0},
    "the graph's start": {"COMMITTEE": [m._replace(from_graph=False) for m in _MACHINES]},
    "softening": {"unit_rows": False},
    "the projection step": {"STEP_LENGTH": {"joint": 0}},
    "the weight step": {"reweight": False},
    "the loss in the weight step": {"LOSS_FACTOR": 0},
    "smoothing": {"SMOOTHING": 0},
    "balancing": {"BALANCING": 0},
    "hints": {"HINT_PART": 0},
    "learning from its own labels": {"PACE": 0},
    "turns": {"TURNS": 1},
    "the estimate of shares": {"estimate_shares": False},
    "the held-out errors": {"SELECTIVITY": 0},
    "hedging": {"HEDGE": 0, "NOISE": 0},
}
GROUPS = {
    "natural": TUNED_ON + OTHERS,
    "public": PUBLIC,
    "no shift": ("no shift: moons", "no shift: quantiles", "no shift: clusters, 2 classes"),
    "skewed": ("skewed target: sentiment400", "skewed source: sentiment400"),
}


def tasks_of(name):
    if name in GROUPS["natural"]:
        return load_natural(name, os.environ["SHIFTMATCH_DATA"])
    return suite()[name](0)


def run(part, name, n_tasks):
    warnings.simplefilter("ignore")
    changes = {key: value for key, value in PARTS[part].items() if key.isupper()}
    parameters = {key: value for key, value in PARTS[part].items() if key.islower()}
    scores = []
    with mock.patch.dict(vars(constants), changes):
        for task in tasks_of(name)[:n_tasks]:
            source, target = (X.astype(np.float32) for X in (task.X_source, task.X_target))
            model = DMM(random_state=0, **parameters).fit(source, task.y_source, X_target=target)
            proba = model.predict_proba(target)
            predicted = model.classes_[proba.argmax(axis=1)]
            scores.append(measure(task.y_target, model.classes_, predicted, proba))
    return np.mean(scores, axis=0)


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS)[1:])
    parser.add_argument("--tasks", type=int, default=2)
    arguments = parser.parse_args(argv)
    names = [name for group in GROUPS.values() for name in group]

    with Parallel(-1) as parallel:

        def scores(part):
            found = parallel(delayed(run)(part, name, arguments.tasks) for name in names)
            return dict(zip(names, found, strict=True))

        default = scores("nothing")

        def row(part):
            change = {name: found - default[name] for name, found in scores(part).items()}
            means = {g: np.mean([change[n] for n in group], axis=0) for g, group in GROUPS.items()}
            worst = min(change[name][0] for name in names)
            accuracies = (f"{mean[0]:+.1f}" for mean in means.values())
            return [part, *accuracies, f"{worst:+.1f}", f"{means['natural'][2]:+.3f}"]

        header = ["without", *GROUPS, "worst set", "natural log loss"]
        print_table(header, map(row, arguments.parts))


if __name__ == "__main__":
    main()
