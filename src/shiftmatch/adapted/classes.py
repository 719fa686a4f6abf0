"""The members for classes, and their votes.

As in DMM's own vote, held-out rows decide where the target lies within the source. Beyond it they
say little, and DMM leads as far as the classes form clusters.

On many rows DMM is by far the dearest member, and dearest where noisy labels leave it behind the
trees. So it first learns from a sample, and from all rows only if it then has a large vote.
"""

from functools import partial

import numpy as np

from shiftmatch.adapted.guest import GuestFitter
from shiftmatch.adapted.hearing import Heard, HeldOut, Judge, Recipe, hear
from shiftmatch.adapted.lesson import Alignment, Lesson
from shiftmatch.adapted.matched import Matched, Matcher
from shiftmatch.adapted.panel import Seat
from shiftmatch.adapted.smooth import Linear
from shiftmatch.adapted.trees import CAUTIOUS, Forest
from shiftmatch.base import defaults
from shiftmatch.base.types import Array
from shiftmatch.dmm.constants import MACHINE_VOTES
from shiftmatch.dmm.training import Fit
from shiftmatch.dmm.vote import Jury, excess_brier, without_slight

_SELECTIVITY = 30.0  # at home
_LEAST_SELECTIVITY = 3.0  # anywhere: a member that fails on the source is no use beyond it
_ALIGNED_VOTES = 0.25
_LEAST_VOTES = 0.05  # a member with fewer is not fitted
_LARGE_VOTE = 1 / 3


def seat_for_classes(
    lesson: Lesson, matcher: Matcher, view: Alignment | None, guest: GuestFitter | None
) -> tuple[list[Heard], Array, Fit]:
    """Return the members, with DMM first, their weights, and DMM's fit."""
    trial_rows = defaults.current.trial_rows
    held, on_sample = HeldOut.of(lesson), lesson.rows.in_source.sum() > 2 * trial_rows
    matched, fit = matcher.fit_on_sample(held, trial_rows) if on_sample else matcher.fit()
    judge, sees_target = _judge_for(lesson, held, fit), not lesson.rows.in_source.all()
    others = []
    for recipe in _recipes(guest, _at_home(fit), sees_target, matcher.seed):
        others += hear(recipe, lesson, held, view, judge)
    first, saw_held_out = _first_member(matched, fit), guest is not None and guest.saw_held_out
    if on_sample:
        first = first._replace(error=judge(matched.scores(lesson.rows.at(held.places)))[2])
    members, weights = _vote([first, *others], fit, saw_held_out)
    if on_sample and weights[0] >= _LARGE_VOTE:
        matched, fit = matcher.fit()
        again = _first_member(matched, fit)
        first = again._replace(error=min(again.error, first.error))  # more rows do no harm
        members, weights = _vote([first, *others], fit, saw_held_out)
    return members, weights, fit


def _at_home(fit: Fit) -> float:
    return fit.survey.at_home if fit.survey else 1.0


def _judge_for(lesson: Lesson, held: HeldOut, fit: Fit) -> Judge:
    """The held-out rows get the class shares that DMM assumes for the target."""
    codes, weights = lesson.y[held.places], held.weights
    if fit.shares is not None:
        ratios = fit.shares * lesson.weights.sum() / np.bincount(lesson.y, lesson.weights)
        weights = weights * ratios[codes]
    jury = Jury(codes, weights, True, fit.hedge)

    def judge(scores: Array) -> tuple[Array, Array, float]:
        heard = jury.hear("", False, scores, scores)
        return heard.slopes, heard.offsets, heard.error

    return judge


def _first_member(matched: Matched, fit: Fit) -> Heard:
    purity, k = fit.survey.purity if fit.survey else 0.0, len(fit.hedge)
    recipe = Recipe("dmm", lambda _: matched, 1 + MACHINE_VOTES * purity**2 * (1 - _at_home(fit)))
    error = sum(member["held_out_brier"] * member["weight"] for member in fit.members)
    return Heard(recipe, Seat(matched, None, np.ones(k), np.zeros(k)), error)


def _vote(members: list[Heard], fit: Fit, saw_held_out: bool) -> tuple[list[Heard], Array]:
    if saw_held_out:
        members = [members[0], _unjudged(members[1], members[0].error, fit.hedge), *members[2:]]
    errors = np.array([member.error for member in members])
    # A matched machine is meant to be worse at home, so beyond it DMM counts as its best member.
    least = min(errors[0], *(member["held_out_brier"] for member in fit.members))
    doubts = _SELECTIVITY * _at_home(fit) * excess_brier(errors)
    doubts += _LEAST_SELECTIVITY * excess_brier(np.r_[least, errors[1:]])
    votes = np.array([member.votes for member in members])
    return members, without_slight(votes * np.exp(doubts.min() - doubts))


def _recipes(guest: GuestFitter | None, home: float, sees_target: bool, seed: int) -> list[Recipe]:
    trees = Recipe("boosted trees", partial(Forest.grow, seed=seed), 2 * home + sees_target)
    if guest is not None:
        own = Recipe("estimator", guest, 2 + 2 * home, needs_all_rows=True)
        # A fitted model cannot learn from the target's labels.
        return [own, trees] if sees_target and guest.is_frozen else [own]
    aligned = _ALIGNED_VOTES * (1 - home)
    recipes = [
        Recipe("cautious trees", partial(Forest.grow, seed=seed, **CAUTIOUS), 1 + home, aligned),
        trees,
        Recipe("logistic regression", Linear.of, 1, aligned),
    ]
    return [recipe for recipe in recipes if recipe.votes >= _LEAST_VOTES]


def _unjudged(member: Heard, least_error: float, hedge: Array) -> Heard:
    """A fitted model may have learnt the held-out rows, so they count against it, not for it."""
    if member.error >= least_error:
        return member
    seat = Seat(member.seat.learner, None, np.ones(len(hedge)), hedge)
    return member._replace(seat=seat, error=least_error)
