"""The committee as it would vote without a target, from the members that needed none."""

from dataclasses import replace

import numpy as np

from shiftmatch.adapted.source import SourceMember, SourceSummary
from shiftmatch.ensemble.ensemble import Ensemble, Member
from shiftmatch.ensemble.fit import Candidate
from shiftmatch.ensemble.losses import Loss
from shiftmatch.ensemble.voting import MemberKey, voting_weights


def unadapted_members(
    members: list[SourceMember], candidates: list[Candidate]
) -> dict[MemberKey, Member]:
    """``candidates`` are those of a fit without a target. A member's weight is its prior there."""
    priors = {each.name: each.prior for each in candidates}
    return {
        (each.name, False, 0): replace(
            each.member, transform=None, weight=priors[each.name] * each.factor
        )
        for each in members
        if each.name in priors and not each.is_aligned
    }


def unadapted_ensemble(
    source: SourceSummary, candidates: list[Candidate], loss: Loss, selectivity: float
) -> Ensemble:
    """As in a fit, a backtest takes the place of the held-out errors."""
    members = unadapted_members(source.members, candidates)
    errors = {each.name: each.error for each in source.members if not each.is_aligned}
    excess = loss.excess(np.array([errors[name] for name, *_ in members]))
    learnt, ensemble = source.learnt_vote(), Ensemble([*members.values()], loss.uncalibrated)
    weights = voting_weights(ensemble.weights, excess, 0 if learnt else selectivity)
    calibration = learnt.calibration(source.rows()) if learnt else loss.uncalibrated
    return ensemble.with_weights(weights, calibration)
