"""The first steps of a DMM fit, for tests of the later ones."""

from dataclasses import replace

import numpy as np

from shiftmatch import DMM
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.splits import holdout
from shiftmatch.base.transforms import principal_views
from shiftmatch.dmm.plan import make_plan
from shiftmatch.dmm.problem import Problem
from shiftmatch.dmm.settings import Settings


def both(X, y, target):
    return Dataset.of(X, y).followed_by(Dataset.of(target))


def plans_for(task, n_known=0, **parameters):
    """Return a plan for each machine, with uneven weights."""
    settings = Settings.of(DMM(estimate_shares=False, **parameters))
    settings, rng = replace(settings, cache_mb=64), np.random.default_rng(0)
    source = Dataset.of(task.X_source, task.y_source, rng.uniform(0.5, 2, len(task.y_source)))
    known = np.arange(len(task.y_target)) < n_known
    target = replace(
        Dataset.of(task.X_target), y=np.where(known, task.y_target, -1), weight=1.0 * known
    )
    sample = source.followed_by(target).sorted_sample(None)
    views, split = principal_views(sample, 96, rng, aligned=True), holdout(sample, bounded=False)
    problem = Problem.measure(sample.labelled, np.sum(~known), views, split, settings)
    return [make_plan(problem, shape, rng, records=True) for shape in settings.machines]
