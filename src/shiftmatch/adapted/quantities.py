"""The members for a quantity, and their votes.

Aligning the target removes a change of instrument, but also a real change of the quantity, and only
labels can tell which it is. So the aligned view has seats only where there are target labels.
"""

from functools import partial

import numpy as np

from shiftmatch.adapted.corrected import Corrector, Uncorrected
from shiftmatch.adapted.cross_fit import cross_fit
from shiftmatch.adapted.guest import GuestFitter
from shiftmatch.adapted.hearing import Heard, HeldOut, Recipe, hear
from shiftmatch.adapted.lesson import Alignment, Batch, Lesson
from shiftmatch.adapted.panel import Panel, Seat
from shiftmatch.adapted.refit import newcomer_share, refit_vote
from shiftmatch.adapted.smooth import KernelRidge, Linear
from shiftmatch.adapted.trees import CAUTIOUS, Forest
from shiftmatch.base.types import Array
from shiftmatch.dmm.vote import without_slight

# The powers of the held-out squared error that divide a member's votes: at home, and anywhere.
_SELECTIVITY, _LEAST_SELECTIVITY = 10.0, 2.0


def seat_for_quantity(
    lesson: Lesson, home: float, view: Alignment | None, guest: GuestFitter | None, seed: int
) -> tuple[list[Heard], Array]:
    """Return the members, with the caller's first, and their weights."""
    held = HeldOut.of(lesson)
    truth = lesson.y[held.places]

    def judge(scores: Array) -> tuple[Array, Array, float]:
        return (
            np.ones(1),
            np.zeros(1),
            float(np.average((scores[:, 0] - truth) ** 2, weights=held.weights)),
        )

    trees = Recipe("boosted trees", partial(Forest.grow, seed=seed), 2, 0)
    if guest is None:
        recipes = [trees, Recipe("cautious trees", partial(Forest.grow, seed=seed, **CAUTIOUS), 1)]
    else:
        recipes = [Recipe("estimator", guest, 2, needs_all_rows=True)]
    # A fitted model cannot learn from the target's labels.
    if guest and guest.is_frozen and not lesson.rows.in_source.all():
        recipes.append(trees)
    recipes += [Recipe("kernel ridge", KernelRidge.of, 1, 0), Recipe("ridge", Linear.of, 1, 0)]
    members = [each for recipe in recipes for each in hear(recipe, lesson, held, view, judge)]
    if guest and guest.saw_held_out:
        least = min(member.error for member in members[1:])
        members[0] = members[0]._replace(error=max(members[0].error, least))

    errors = np.array([member.error for member in members]) + 1e-12 * truth.var() + 1e-300
    votes = np.array([member.votes for member in members])
    merits = (errors[votes > 0].min() / errors).clip(max=1) ** (
        _LEAST_SELECTIVITY + _SELECTIVITY * home
    )
    return members, without_slight(votes * merits)


def with_target_labels(
    members: list[Heard], panel: Panel, lesson: Lesson, unlabelled: Batch | None
) -> tuple[list[Heard], Panel]:
    """Refit the vote, and seat the corrected member beside it."""
    outputs, rows = cross_fit(members, lesson)
    refitted = refit_vote(panel, outputs, rows)
    if len(rows) < 2:  # one label can show nothing but an offset
        return members, refitted
    source = lesson.at(np.flatnonzero(lesson.rows.in_source))
    corrector = Corrector.of(
        Uncorrected.of(members, panel.weights, source), lesson.rows, unlabelled
    )
    seat = Seat(corrector.fit(lesson), None, np.ones(1), np.zeros(1))
    corrected = Heard(Recipe("corrected members", corrector.fit, 1), seat, 0.0)
    own = cross_fit([corrected], lesson)[0][0, :, 0]
    share = newcomer_share(refitted.weights @ outputs[:, :, 0] + refitted.offsets, own, rows)
    error = float(np.average((own - rows.y) ** 2, weights=rows.weights))
    weights, offsets = np.r_[(1 - share) * refitted.weights, share], (1 - share) * refitted.offsets
    return [*members, corrected._replace(error=error)], Panel(
        [*panel.seats, seat], weights, offsets
    )
