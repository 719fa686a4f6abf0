"""Fitting the members, and judging each by a rehearsal that has not seen some of the rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from shiftmatch.adapted.lesson import Alignment, Lesson
from shiftmatch.adapted.panel import Seat
from shiftmatch.base import defaults
from shiftmatch.base.types import Array
from shiftmatch.dmm.sample import hold_out

_SAMPLED_SHARE = 0.2  # of very many rows; a third of the sample is held out


class Recipe(NamedTuple):
    """A kind of member, and its votes before it is judged."""

    kind: str
    train: Callable[[Lesson], Any]
    votes: float
    aligned_votes: float | None = None  # None if it has no seat in the aligned view
    needs_all_rows: bool = False


class Heard(NamedTuple):
    """A fitted member."""

    recipe: Recipe
    seat: Seat
    error: float

    @property
    def votes(self) -> float:
        return self.recipe.votes if self.seat.view is None else self.recipe.aligned_votes or 0.0


@dataclass(frozen=True)
class HeldOut:
    """The rows that members are judged on: where they can be, those that DMM's were."""

    places: Array
    weights: Array
    rest: Lesson
    are_few: bool  # so that a rehearsal is as good as a fit on all rows

    @classmethod
    def of(cls, lesson: Lesson) -> Self:
        many = lesson.rows.in_source.sum() > defaults.current.exact_rows
        places, weights = [], []
        for members, rows in lesson.by_domain():
            most = max(defaults.current.sample_rows, int(_SAMPLED_SHARE * len(rows)) * many)
            held, own = hold_out(rows, most)
            places.append(members[held])
            weights.append(own * max(len(rows) / most, 1))
        held, kept = np.concatenate(places), np.concatenate(weights)
        if not len(held):
            return cls(np.arange(len(lesson)), lesson.weights, lesson, True)
        kept *= lesson.weights[held].sum() / kept.sum()
        return cls(held, kept, lesson.without(held), bool(many and lesson.rows.in_source.all()))


# From held-out scores to the slopes and offsets that calibrate them, and their error
Judge = Callable[[Array], tuple[Array, Array, float]]


def hear(
    recipe: Recipe, lesson: Lesson, held: HeldOut, view: Alignment | None, judge: Judge
) -> list[Heard]:
    """Return the member as given, and then in the view if it has a seat there."""

    def fitted(view: Alignment | None) -> Heard:
        rehearsal = recipe.train(seen_in(view, held.rest))
        slopes, offsets, error = judge(rehearsal.scores(seen_in(view, lesson.at(held.places)).rows))
        is_final = held.are_few and not recipe.needs_all_rows
        learner = rehearsal if is_final else recipe.train(seen_in(view, lesson))
        return Heard(recipe, Seat(learner, view, slopes, offsets), error)

    plain = fitted(None)
    if view is None or recipe.aligned_votes is None:
        return [plain]
    if lesson.rows.in_source.all():  # the view moves only target rows, so one fit serves both
        return [plain, plain._replace(seat=replace(plain.seat, view=view))]
    return [plain, fitted(view)]


def seen_in(view: Alignment | None, lesson: Lesson) -> Lesson:
    return lesson if view is None else replace(lesson, rows=view.apply(lesson.rows))
