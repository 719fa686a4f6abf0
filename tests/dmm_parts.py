"""The first steps of a DMM fit, for tests of the later ones."""

import numpy as np

from shiftmatch import DMM
from shiftmatch.dmm.plan import Planner
from shiftmatch.dmm.sample import UNKNOWN, Labelled, Sample
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.survey import neighbour_graph, survey_domains
from shiftmatch.dmm.views import fit_views


def labelled(X, y, weights=None):
    return Labelled(X, y, np.ones(len(y)) if weights is None else weights)


def unlabelled(X):
    return Labelled(X, np.full(X.shape[0], UNKNOWN), np.zeros(X.shape[0]))


def plans_for(task, n_known=0, **parameters):
    """Return a plan for each machine, with uneven weights, and random hints."""
    settings, rng = Settings.of(DMM(**parameters)), np.random.default_rng(0)
    known = np.arange(len(task.y_target)) < n_known
    source = labelled(task.X_source, task.y_source, rng.uniform(0.5, 2, len(task.y_source)))
    target = Labelled(task.X_target, np.where(known, task.y_target, UNKNOWN), 1.0 * known)
    sample, n = Sample.draw(source, target, None), len(source)
    _, points = fit_views(sample.source, sample.target.X, 96, rng, aligned=True)
    survey = survey_domains(points[0][:n], sample.source.codes, points[0][n:])
    graph = neighbour_graph(points[0][n:]) if settings.joint else None
    planner = Planner(sample, settings, survey, source.class_shares(), graph, cache_mb=64)
    hints = rng.normal(size=(len(target), task.y_source.max() + 1))
    return [
        planner.plan(recipe, points[recipe.aligned], hints, rng, lead=True)
        for recipe in settings.recipes
    ]
