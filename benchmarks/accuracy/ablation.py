"""What each part of the defaults is worth, and how much each tuned number matters.

    python benchmarks/accuracy/ablation.py [--parts | --numbers] [--tasks 1] [--seeds 1] [NAME ...]

A part is taken out. Each field of `Defaults` is halved and doubled, in the first study whose fits
read it. A figure is the change in a mean over the study's sets, so "other seeds" shows the noise.
Sets differ widely in their noise, so the worst set has its own change under other seeds beside it.
One task says little of a small part: judge that with --tasks 3 --seeds 4.
The time is a rough ratio, for the parts that exist to save it.
Needs $SHIFTMATCH_DATA. The sets that are set aside are left out, so that they stay unseen.
"""

import argparse
from functools import cache, partial

import numpy as np
from joblib import Parallel, delayed
from measures import print_table
from parts import PARTS
from studies import NAMES, SOURCES, STUDIES, TUNED, run, tasks_of

from shiftmatch.base import defaults

SHARES = {
    "smoothing",
    "balancing",
    "novelty_smoothing",
    "machine_discount",
    "tree_discount",
    "least_present",
    "backtest_level",
}  # under 1
# Every fit reads these, but only their own study can show what they do.
OWN_STUDY = {
    **dict.fromkeys(NAMES[: NAMES.index("directions")], "large"),
    **dict.fromkeys(NAMES[NAMES.index("sampled_values") : NAMES.index("directions")], "partitions"),
    **dict.fromkeys(("trial_rows", "refit_vote", "trial_lead"), "large, classifier"),
    **dict.fromkeys(("evidence_level", "explained_power", "widest_ratio"), "single"),
    **dict.fromkeys(("alike_power", "alike_prior_rows"), "rate, labels"),
    "cautious_leaves": "large, classifier",
    "rare_share": "rate",
    "flexible_prior": "regressor",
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
            yield title, min(value * factor, (1 + value) / 2) if name in SHARES else value * factor


class Ablation:
    """Runs the studies on so many tasks of each set, with so many seeds."""

    def __init__(self, n_tasks, n_seeds):
        self.n_tasks, self.n_seeds = n_tasks, n_seeds
        self.parallel = Parallel(-1, max_nbytes=None)  # the tasks are small, so need no memory maps
        self.baseline = cache(self.results)
        # This runs first, so that the baseline's time has no imports in it.
        self.other_seeds = cache(partial(self.results, first_seed=n_seeds))

    def results(self, study, first_seed=0, **changes):
        """Return each set's two figures and seconds, and the defaults that its fits read."""
        function, names, raw, _ = STUDIES[study]
        jobs = (
            delayed(run)(function, tasks_of(name, raw)[: self.n_tasks], changes, seed)
            for name in names
            for seed in range(first_seed, first_seed + self.n_seeds)
        )
        figures, read = zip(*self.parallel(jobs), strict=True)
        return np.reshape(figures, (len(names), -1, 3)).mean(axis=1), set().union(*read)

    def study_of(self, key):
        if key not in NAMES:
            return "DMM"
        for study in [OWN_STUDY[key]] if key in OWN_STUDY else STUDIES:
            if key in self.other_seeds(study)[1]:
                return study
        raise ValueError(f"No study reads {key}. Add one to studies.py, or mend OWN_STUDY.")

    def row(self, study, title, figures):
        before = self.baseline(study)[0]
        change = figures - before
        (first, second, _), own = change.mean(axis=0), change[:, 0]
        place = own.argmin()
        name = STUDIES[study][1][place].removeprefix(SOURCES)
        noise = abs(self.other_seeds(study)[0] - before)[place, 0]
        worst = f"{name} (±{noise:.1f})" if own[place] < 0 else ""
        span, time = (
            f"{own.min():+.1f} to {own.max():+.1f}",
            figures[:, 2].sum() / before[:, 2].sum(),
        )
        return study, title, f"{first:+.2f}", span, worst, f"{second:+.3f}", f"{time:.2f}"

    def rows(self, wanted):
        shown = set()
        for name in wanted:
            if name in PARTS:
                study, trials = (
                    self.study_of(next(iter(PARTS[name]))),
                    {f"without {name}": PARTS[name]},
                )
            else:
                study, trials = (
                    self.study_of(name),
                    {f"{name} {t}": {name: v} for t, v in probes(name)},
                )
            if study not in shown:
                shown.add(study)
                yield self.row(
                    study, f"other seeds ({STUDIES[study][3]})", self.other_seeds(study)[0]
                )
            for title, changes in trials.items():
                yield self.row(study, title, self.results(study, **changes)[0])


def main(argv=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="parts, or fields of Defaults")
    parser.add_argument("--parts", action="store_true", help="only the parts")
    parser.add_argument("--numbers", action="store_true", help="only the numbers")
    parser.add_argument("--tasks", type=int, default=1, help="of each set")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args(argv)
    wanted = arguments.names or [*PARTS] * (not arguments.numbers) + NAMES * (not arguments.parts)
    header = [
        "study",
        "change",
        "first figure",
        "over the sets",
        "worst set",
        "second figure",
        "time",
    ]
    print_table(header, Ablation(arguments.tasks, arguments.seeds).rows(wanted))


if __name__ == "__main__":
    main()
