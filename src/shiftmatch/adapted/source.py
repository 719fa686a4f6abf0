"""What a model keeps of its labelled rows, so that it can be aimed at a new target without them."""

from dataclasses import dataclass, replace
from typing import Annotated, NamedTuple, Self

import numpy as np
from scipy import sparse

from shiftmatch.base import defaults
from shiftmatch.base.calibration import Calibration
from shiftmatch.base.centres import Centres, Grouping
from shiftmatch.base.dataset import SOURCE_ID, Dataset
from shiftmatch.base.rows import column_moments, distances_between, has_middle_values
from shiftmatch.base.stored import require
from shiftmatch.base.transforms import TARGET, DomainAffine, Projection
from shiftmatch.base.types import Array
from shiftmatch.diagnostics.novelty import Novelty
from shiftmatch.diagnostics.shift import ShiftStatistics, class_purity, shift_from_distances
from shiftmatch.ensemble.ensemble import Member
from shiftmatch.ensemble.fit import Candidate, EnsembleFit, Trial
from shiftmatch.ensemble.losses import Evaluation, Loss
from shiftmatch.ensemble.voting import LearntVote, MemberKey

_PROBED_ROWS, _QUANTILES = 1000, 50


@dataclass(frozen=True, eq=False)
class SourceMember:
    """A member that did not need the target, with no calibration for one."""

    name: Annotated[str, "text"]
    is_aligned: Annotated[bool, "flag"]
    member: Annotated[Member, "Member"]
    error: Annotated[float, "floats[]"]  # on held-out rows
    factor: Annotated[float, "positive"] = 1.0  # from the backtest

    def __check_stored__(self) -> None:
        is_affine = isinstance(self.member.transform, DomainAffine | None)
        require(is_affine and self.error >= 0, "A source's member must be as it was fitted.")


class NewTarget(NamedTuple):
    """A sample of a new target's rows, and how they lie to the source."""

    rows: Dataset
    shift: ShiftStatistics
    alignment: DomainAffine | None
    novelty: Novelty
    grouping: Grouping


@dataclass(frozen=True, eq=False)
class SourceSummary:
    """Centre ``places[i]`` has the weight ``weight[i]`` of class or mean quantity ``y[i]``."""

    centres: Annotated[Centres, "Centres"]
    places: Annotated[Array, "ints[n]"]
    y: Annotated[Array, "ints[n]|floats[n]"]
    weight: Annotated[Array, "floats[n]"]
    moments: Annotated[Array | None, "floats[s,d]?"]  # None for sparse rows, which no map may fill
    movable: Annotated[Array, "ints[u]"]  # the columns of over two values
    distances: Annotated[Array, "floats[q]"]  # quantiles, from a row to the nearest other centre
    purity: Annotated[float, "floats[]"]
    novelty: Annotated[Novelty, "Novelty"]
    members: Annotated[list[SourceMember], "list[SourceMember]"]
    slope: Annotated[float | None, "positive?"]  # from the backtest, if there was one
    aim: Annotated[Array | None, "floats[o]?"] = None  # the offsets of the caller's estimator

    @classmethod
    def of(
        cls,
        data: Dataset,
        grouping: Grouping,
        novelty: Novelty,
        members: list[SourceMember],
        learnt: LearntVote | None,
    ) -> Self:
        """``data`` has all the labelled rows, and ``novelty`` is on the grouping's centres."""
        known = data.numbers().subsample(defaults.current.linear_rows)
        is_dense = not sparse.issparse(known.X)
        nearest = grouping.held_out_distances(novelty.labelled, _PROBED_ROWS).min(axis=1)
        entries = _entries(grouping)
        return cls(
            grouping.centres,
            entries.index,
            entries.y,
            entries.weight,
            np.array(column_moments(known.X, known.weight)) if is_dense else None,
            np.flatnonzero(has_middle_values(known.X)) if is_dense else np.arange(0),
            np.quantile(nearest.astype(np.float64), (np.arange(_QUANTILES) + 0.5) / _QUANTILES),
            class_purity(novelty.projection.apply(known.spaced(_PROBED_ROWS))),
            novelty,
            members,
            None if learnt is None else learnt.slope,
        )

    def rows(self) -> Dataset:
        """Return the centres as labelled rows, each source's under its own id."""
        domain = np.where((ids := self.centres.domain[self.places]) < 0, SOURCE_ID, ids)
        return Dataset.of(self.centres.X[self.places], self.y, self.weight, domain)

    def measure(self, rows: Dataset) -> NewTarget:
        shift, alignment = self.shift_of(rows)
        is_remote = shift.coverage < defaults.current.novelty_aligned_under
        view = self._projection(alignment if is_remote else None)
        grouping = Grouping.of(rows, view)
        return NewTarget(rows, shift, alignment, self.novelty.for_target(grouping, view), grouping)

    def shift_of(self, rows: Dataset) -> tuple[ShiftStatistics, DomainAffine | None]:
        """Return how the rows lie to the source, and the map that aligns them."""
        alignment = self._alignment(rows)
        few, centres = rows.spaced(_PROBED_ROWS), self.novelty.labelled.points
        before, after = (
            (self.distances, distances_between(view.apply(few).X, centres).min(axis=1))
            for view in map(self._projection, (None, alignment))
        )
        shift = replace(
            shift_from_distances(before, after),
            purity=self.purity,
            has_backtest=self.slope is not None,
            of_quantity=self.y.dtype.kind == "f",
        )
        return shift, alignment

    def with_trials(self, candidates: list[Candidate], loss: Loss) -> list[Candidate]:
        """Give each candidate its member's fit, or leave it out if there is none.

        Aligning leaves the pooled source as it is, so a member of it can serve both views.
        """
        fitted, known = [], {(each.name, each.is_aligned): each for each in self.members}
        for candidate in candidates:
            own = known.get((candidate.name, candidate.is_aligned))
            if (own := own or known.get((candidate.name, False))) is None:
                continue
            member, transform = own.member, candidate.transform
            if isinstance(member.transform, DomainAffine) and isinstance(transform, DomainAffine):
                transform = member.transform.with_target(*_target_row(transform))
            evaluation = Evaluation(loss.for_target(member.calibration), own.error)
            trial, prior = Trial(member.predictor, evaluation), candidate.prior * own.factor
            fitted.append(candidate._replace(prior=prior, transform=transform, trial=trial))
        return fitted

    def learnt_vote(self) -> LearntVote | None:
        """The factors are already in the priors."""
        return None if self.slope is None else LearntVote(slope=self.slope)

    def _alignment(self, target: Dataset) -> DomainAffine | None:
        if self.moments is None:
            return None
        moments = np.array([self.moments, column_moments(target.X)])
        columns = np.isin(np.arange(moments.shape[2]), self.movable)
        return DomainAffine.of_moments(moments).onto_source(columns)

    def _projection(self, alignment: DomainAffine | None) -> Projection:
        projection = self.novelty.projection
        row = (0, 1) if alignment is None else _target_row(alignment, projection.columns)
        return replace(projection, affine=projection.affine.with_target(*row))

    def check_sizes(self, width: int, n_outputs: int) -> None:
        """Hold a stored summary to the model that it belongs to."""
        counts = {n_outputs, *(each.member.n_outputs(width) for each in self.members)}
        counts |= set() if self.aim is None else {len(self.aim)}
        are_known = set(self.y.tolist()) == set(range(n_outputs)) and self.y.dtype.kind == "i"
        is_whole = (
            len(counts) == 1
            and self.centres.X.shape[1] == width
            and (self.moments is None or self.moments.shape == (2, width))
            and (are_known if n_outputs > 1 else self.y.dtype.kind == "f")
        )
        require(is_whole, "A source's summary must be of the model's features and classes.")
        self.novelty.check_width(width)

    def __check_stored__(self) -> None:
        are_known = np.all((self.places >= 0) & (self.places < len(self.centres)))
        is_filled = len(self.places) and len(self.distances) and self.members
        require(are_known and is_filled, "A source's summary must have centres and members.")
        require(self.weight.min() > 0, "The weights of a source's centres must be positive.")


def source_members(
    fit: EnsembleFit, places: range, loss: Loss, learnt: LearntVote | None
) -> list[SourceMember]:
    """Return the members in these places."""
    factors = (learnt or LearntVote()).factors_of(fit.candidates).tolist()
    return [
        SourceMember(
            fit.candidates[place].name,
            fit.candidates[place].is_aligned,
            without_target(fit.ensemble.members[place], loss),
            float(fit.evaluations[place].error),
            factors[place],
        )
        for place in places
    ]


def unadapted_members(
    members: list[SourceMember], candidates: list[Candidate]
) -> dict[MemberKey, Member]:
    """``candidates`` are those of a fit without a target. A member's weight is its prior there."""
    priors = {each.name: each.prior for each in candidates}
    return {
        (each.name, False, 0): replace(each.member, weight=priors[each.name])
        for each in members
        if each.name in priors and not each.is_aligned
    }


def without_target(member: Member, loss: Loss) -> Member:
    own = member.calibration
    added = loss.for_target(Calibration.identity(len(own.slopes))).offsets
    return replace(member, calibration=replace(own, offsets=own.offsets - added), weight=0.0)


def _entries(grouping: Grouping) -> Dataset:
    """Return a row for each class of each centre, whose ``index`` is that centre's place."""
    rows, groups = grouping.rows.labelled, grouping.of_rows[grouping.rows.weight > 0]
    pairs, of_rows = np.unique(np.c_[groups, rows.codes], axis=0, return_inverse=True)
    weight = np.bincount(of_rows.ravel(), rows.weight)
    means = np.bincount(of_rows.ravel(), rows.weight * rows.y) / weight
    entries = Dataset.of(pairs[:, :1] * 1.0, pairs[:, 1] if rows.has_classes else means, weight)
    return replace(entries, index=pairs[:, 0]).subsample(defaults.current.source_centres)


def _target_row(affine: DomainAffine, columns: Array | slice = slice(None)) -> tuple[Array, Array]:
    return affine.origins[TARGET, columns], affine.scales[TARGET, columns]
