"""What each part of the defaults is worth, and how much each tuned number matters.

    python benchmarks/accuracy/ablation.py [--parts | --numbers] [--tasks 1] [NAME ...]

A part is taken out. Each field of `Defaults` is halved and doubled, in the first study whose fits
read it. A figure is the change in a mean over the study's sets, so "another seed" shows the noise.
Needs $SHIFTMATCH_DATA. The sets that are set aside are left out, so that they stay unseen.
"""

import argparse
from functools import cache

import numpy as np
from joblib import Parallel, delayed
from measures import print_table
from studies import NAMES, STUDIES, TUNED, run, tasks_of

from shiftmatch.base import defaults

# Each has values for `Defaults`, or for the estimator's parameters.
PARTS = {
    "the committee": {"committee": False},
    "the anchors": {"trust": 1},
    "the machines": {"trust": 0},
    "the evidence for aligning": {"distance_noise": 1e9},
    "the registration": {"registration_prior": 0},
    "the test for lacking classes": {"least_present": 1},
    "the softening": {"unit_rows": False},
    "the projection step": {"step_length": 0},
    "the weight step": {"reweight": False},
    "the loss in the weight step": {"loss_factor": 0},
    "the smoothing of labels": {"smoothing": 0},
    "the balancing of classes": {"balancing": 0},
    "learning from its own labels": {"pace": 0},
    "the turns": {"turns": 1},
    "the estimate of shares": {"estimate_shares": False},
    "the held-out errors": {"selectivity": 0},
    "the machines' discount": {"machine_discount": 0},
    "the test of reach": {"flat_variance": 0},
    "doubt of the shares": {"share_doubt": 0},
    "label smoothing": {"label_smoothing": 0},
    "the backtest": {"factor_pull": 1e9, "falling_slope_pull": 1e9, "rising_slope_pull": 1e9},
}
SHARES = {
    "smoothing",
    "balancing",
    "novelty_smoothing",
    "machine_discount",
    "tree_discount",
    "least_present",
}  # at most 1
# Every fit reads these, but only their own study can show what they do.
OWN_STUDY = {
    **dict.fromkeys(NAMES[: NAMES.index("directions")], "large"),
    **dict.fromkeys(NAMES[NAMES.index("sampled_values") : NAMES.index("directions")], "partitions"),
    **dict.fromkeys(("trial_rows", "refit_vote", "trial_lead"), "large, classifier"),
    **dict.fromkeys(("evidence_level", "explained_power", "widest_ratio"), "single"),
    **dict.fromkeys(("share_prior_rows", "alike_prior_rows"), "classifier, labels"),
    **dict.fromkeys(("source_centres", "new_target_rows"), "adapt"),
    "aligned_rows": "many sources",
    "open_aligned_share": "many sources",
    **dict.fromkeys(
        NAMES[NAMES.index("collapsed_size") : NAMES.index("evidence_level")], "warnings"
    ),
    **dict.fromkeys(("long_tail", "neglected_share"), "novelty"),
    **{name: "novelty" for name in NAMES if name.startswith("novelty")},
}


def probes(name):
    """Yield a title and a value for half of a default, and for twice as much."""
    value = getattr(TUNED, name)
    for title, factor in (("halved", 0.5), ("doubled", 2)):
        if name == "machines":
            yield f"sizes {title}", tuple(m._replace(size=int(m.size * factor)) for m in value)
            yield f"rounds {title}", tuple(m._replace(rounds=int(m.rounds * factor)) for m in value)
        elif defaults.Defaults.__annotations__[name] is int:
            yield title, max(int(value * factor), 1 + (name == "stacking_folds"))
        else:
            yield title, min(value * factor, 1) if name in SHARES else value * factor


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts, or fields of Defaults")
    parser.add_argument("--parts", action="store_true", help="only the parts")
    parser.add_argument("--numbers", action="store_true", help="only the numbers")
    parser.add_argument("--tasks", type=int, default=1, help="of each set")
    arguments = parser.parse_args(argv)
    wanted = arguments.names or [*PARTS] * (not arguments.numbers) + NAMES * (not arguments.parts)
    parallel = Parallel(-1, max_nbytes=None)  # the tasks are small, so need no memory maps

    def results(study, changes):
        function, names, raw, _ = STUDIES[study]
        sets = (tasks_of(name, raw)[: arguments.tasks] for name in names)
        jobs = (delayed(run)(function, tasks, changes) for tasks in sets)
        figures, read = zip(*parallel(jobs), strict=True)
        return np.array(figures), set().union(*read)

    baseline, shown = cache(lambda study: results(study, {})), set()

    def study_of(key):
        readers = (study for study in STUDIES if key in baseline(study)[1])
        return OWN_STUDY.get(key) or next(readers) if key in NAMES else "DMM"

    def row(study, title, changes):
        change = results(study, changes)[0] - baseline(study)[0]
        first, second = change.mean(axis=0)
        low, high = change[:, 0].min(), change[:, 0].max()
        return study, title, f"{first:+.2f}", f"{low:+.1f} to {high:+.1f}", f"{second:+.3f}"

    def rows():
        for name in wanted:
            study = study_of(next(iter(PARTS[name])) if name in PARTS else name)
            if study not in shown:
                shown.add(study)
                yield row(study, f"another seed ({STUDIES[study][3]})", {"random_state": 1})
            if name in PARTS:
                yield row(study, f"without {name}", PARTS[name])
            else:
                yield from (row(study, f"{name} {t}", {name: v}) for t, v in probes(name))

    print_table(["study", "change", "first figure", "over the sets", "second figure"], rows())


if __name__ == "__main__":
    main()
