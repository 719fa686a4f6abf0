"""One fit from end to end: anchors, views, survey, matched machines, and the vote."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import svd_flip

from shiftmatch.base import defaults, progress
from shiftmatch.base.calibration import class_scores
from shiftmatch.base.types import Array, Rows
from shiftmatch.dmm import constants
from shiftmatch.dmm.all_rows import Trial
from shiftmatch.dmm.anchors import fit_gaussian_anchor, fit_linear_anchor
from shiftmatch.dmm.budget import cache_within_budget
from shiftmatch.dmm.class_shares import estimate_shares, with_target_labels
from shiftmatch.dmm.committee import Committee
from shiftmatch.dmm.machine import (
    Result,
    adopt_duals,
    finish_machine,
    history_of,
    last_svm,
    machine_rows,
    run_rounds,
)
from shiftmatch.dmm.novelty import Novelty, Remoteness, fit_novelty, novelty_in_views
from shiftmatch.dmm.plan import Plan, Planner, default_size
from shiftmatch.dmm.sample import Labelled, Sample, first_of_its_kind
from shiftmatch.dmm.settings import Settings
from shiftmatch.dmm.survey import Survey, neighbour_graph, survey_domains
from shiftmatch.dmm.views import View, fit_views
from shiftmatch.dmm.vote import GAUSSIAN, MATCHED, Candidate, Jury, describe, weigh_members
from shiftmatch.kernels.threads import side_by_side
from shiftmatch.svm.kernel import WeightedSVC

_Solved = list[tuple[Plan, Result]]


class Outlook(NamedTuple):
    """What the fit saw of a sample of the target."""

    vote: Array  # the committee's probabilities
    anchor: Candidate  # the Gaussian one
    machines: list[Candidate]
    graph: Rows
    remoteness: Remoteness
    n_labels: int


@dataclass(frozen=True)
class Fit:
    """The committee, and what else the estimator shows. The lead is its first machine."""

    committee: Committee
    members: list[dict[str, Any]]
    anchor: WeightedSVC
    offsets: Array  # the anchor's
    lead_view: View
    source_weights: Array
    hedge: Array  # what every member's offsets include, towards even class shares
    novelty: Novelty
    noise: float = 0.0  # the part of each probability that is spread evenly
    lead_svm: WeightedSVC | None = None
    history: list[dict[str, float]] = field(default_factory=list)
    survey: Survey | None = None
    shares: Array | None = None
    outlook: Outlook | None = None


def fit_unadapted(rows: Labelled, settings: Settings, rng: np.random.Generator) -> Fit:
    """Without a target, the Gaussian anchor decides alone."""
    cache_mb = cache_within_budget(rows, None, settings)
    sample = Sample.draw(rows, rows.at(np.arange(0)), settings.sample_rows)
    anchor, scores, _ = fit_gaussian_anchor(
        rows, sample, settings, cache_mb, int(rng.integers(2**31))
    )
    codes, weights = sample.codes[sample.judged], sample.weights[sample.judged]
    hedge = np.zeros(scores.shape[1])
    heard = Jury(codes, weights, False, hedge).hear(GAUSSIAN, False, scores, scores, learner=anchor)

    distinct = sample.source.where(first_of_its_kind(sample.source))  # a repeat is a weight of 2
    distinct = replace(distinct, weights=np.ones(len(distinct)))
    size = settings.n_components or default_size(settings.recipes[0], len(hedge))
    (view,), (points,) = fit_views(
        distinct, distinct.X, max(constants.DIRECTIONS, size), rng, aligned=False
    )
    novelty, _ = fit_novelty(view, points[: len(distinct)], points[:0])
    softening = 0.0 if settings.unit_rows else None
    directions = view.directions[:, :size].copy()
    svd_flip(directions, None)  # otherwise rounding decides their signs
    view = replace(view, directions=directions, softening=softening)
    committee, members = (
        Committee([heard.as_member(1.0)]),
        [describe(GAUSSIAN, 1.0, error=heard.error)],
    )
    return Fit(committee, members, anchor, heard.offsets, view, rows.weights, hedge, novelty)


def fit_adapted(
    rows: Labelled,
    source: Labelled,
    target: Labelled,
    settings: Settings,
    rng: np.random.Generator,
) -> Fit:
    """``rows`` is all labelled rows."""
    cache_mb = cache_within_budget(rows, target, settings)
    sample = Sample.draw(source, target, settings.sample_rows)
    count, seed = max(constants.DIRECTIONS, settings.n_components or 0), int(rng.integers(2**31))
    many = settings.committee and settings.in_cells and len(source) > defaults.current.exact_rows
    (anchor, *scores), (views, points) = side_by_side(
        lambda: fit_gaussian_anchor(None if many else rows, sample, settings, cache_mb, seed),
        lambda: fit_views(sample.source, sample.target.X, count, rng, aligned=settings.committee),
    )
    planner, jury = _measure(sample, points[0], settings, cache_mb)
    anchors = [jury.hear(GAUSSIAN, False, *scores, learner=anchor)]
    if settings.committee:
        anchors += side_by_side(
            lambda: fit_linear_anchor(views[0], points[0], sample, jury, aligned=False),
            lambda: fit_linear_anchor(views[1], points[1], sample, jury, aligned=True),
        )

    plans = _plan_machines(planner, points, anchors, rng)
    results = run_rounds(plans, progress.stage("rounds"))
    machines = []
    for recipe, plan, result in zip(settings.recipes, plans, results, strict=True):
        view = views[recipe.aligned].turned(result.directions.T, plan.softening)
        scores = [result.rehearsed_scores[sample.judged], result.scores[plan.n_source :]]
        machines.append(jury.hear(MATCHED, recipe.aligned, *map(class_scores, scores), view=view))
    solved = list(zip(plans, results, strict=True))
    if many:
        trial = Trial.of(planner, jury.hedge, rng)
        anchors = trial.anchors(anchor, views)
        machines, weights, source_weights = _seat_by_trial(machines, anchors, solved, trial, seed)
    else:
        machines, weights, source_weights = _seat(machines, anchors, solved, planner, seed)
    seats = list(zip(machines + anchors, weights.tolist(), strict=True))
    novelty, remoteness = novelty_in_views(sample, views, points, planner.survey.coverage)
    vote = np.sum([weight * each.proba for each, weight in seats], axis=0)
    graph = (
        neighbour_graph(points[0][len(sample.source) :]) if planner.graph is None else planner.graph
    )
    n_labels = int(np.count_nonzero(target.weights))
    return Fit(
        committee=Committee([each.as_member(weight) for each, weight in seats if weight > 0]),
        noise=constants.NOISE * (1 - planner.survey.coverage),
        members=[describe(c.kind, weight, c.aligned, c.view, c.error) for c, weight in seats],
        anchor=anchors[0].learner,
        offsets=anchors[0].offsets,
        lead_view=machines[0].view,
        source_weights=source_weights,
        hedge=jury.hedge,
        novelty=novelty,
        lead_svm=machines[0].learner,
        history=history_of(plans[0], results[0]),
        survey=planner.survey,
        shares=planner.shares,
        outlook=Outlook(vote, anchors[0], machines, graph, remoteness, n_labels),
    )


def _seat(
    machines: list[Candidate],
    anchors: list[Candidate],
    solved: _Solved,
    planner: Planner,
    seed: int,
) -> tuple[list[Candidate], Array, Array]:
    """Return the machines with their SVMs, every member's weight, and the lead's row weights."""
    weights = weigh_members(machines + anchors, planner.survey, planner.settings.trust)
    # With many rows the last SVM is the dear part, so a machine without a vote goes without.
    finished = {
        place: finish_machine(*solved[place], machine.view, planner, seed)
        for place, machine in enumerate(machines)
        if place == 0 or weights[place] > 0
    }
    machines = machines.copy()
    for place, (svm, _) in finished.items():
        machines[place] = replace(machines[place], learner=svm)
    return machines, weights, finished[0][1]


def _seat_by_trial(
    machines: list[Candidate], anchors: list[Candidate], solved: _Solved, trial: Trial, seed: int
) -> tuple[list[Candidate], Array, Array]:
    """`_seat`, where machines that would have a vote learn from all rows and are heard again."""
    planner, machines = trial.planner, machines.copy()
    weights = weigh_members(machines + anchors, planner.survey, planner.settings.trust)
    standing = (weights > 0) | (np.arange(len(weights)) >= len(machines))
    for place, (machine, (plan, result)) in enumerate(zip(machines, solved, strict=True)):
        if place > 0 and not standing[place]:
            continue
        svm = last_svm(plan, result, planner, seed)
        rows = machine_rows(plan, result, machine.view, planner)
        if place == 0:
            source_weights = rows.weights[: len(planner.sample.all_source)]
        if standing[place]:
            machines[place] = trial.hear_svm(MATCHED, machine.aligned, machine.view, svm, rows)
        else:
            machines[place] = replace(machine, learner=adopt_duals(svm, plan, result))
    heard = list(compress(machines + anchors, standing))
    weights[standing] = weigh_members(heard, planner.survey, planner.settings.trust)
    return machines, weights, source_weights


def _measure(
    sample: Sample, points: Array, settings: Settings, cache_mb: float
) -> tuple[Planner, Jury]:
    """Survey the sample as given, for what all the members share."""
    n = len(sample.source)
    source, target = replace(sample.source, X=points[:n]), points[n:]
    survey = survey_domains(source.X, source.codes, target)
    shares, belief = source.class_shares(), 0.0
    if settings.estimate_shares:
        shares, belief = estimate_shares(source, target)
        shares = with_target_labels(shares, sample.target.codes)
    graph = neighbour_graph(target) if settings.joint else None
    planner = Planner(sample, settings, survey, shares, graph, cache_mb)

    weights = np.r_[planner.source_weights(source), sample.target.weights]
    # Beyond the source's reach, its class shares are a guess: go part of the way to even ones.
    doubt = constants.HEDGE * (1 - survey.coverage) * (1 - belief) * settings.committee
    hedge = -doubt * (np.log(shares) - np.log(shares).mean())
    judged = sample.judged
    return planner, Jury(sample.codes[judged], weights[judged], settings.committee, hedge)


def _plan_machines(
    planner: Planner, points: list[Array], anchors: list[Candidate], rng: np.random.Generator
) -> list[Plan]:
    """The anchors of a machine's view give it hints, unless they are to have no part at all."""
    plans: list[Plan] = []
    for recipe in planner.settings.recipes:
        hints = np.sum([each.logits for each in anchors if each.aligned == recipe.aligned], axis=0)
        hints *= planner.settings.trust != 1
        plans.append(planner.plan(recipe, points[recipe.aligned], hints, rng, lead=not plans))
    return plans
