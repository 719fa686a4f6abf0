"""All the labelled rows of a Dask collection, of which a fit holds a sample.

A fit decides everything on its sample: the classes' numbers, the domains' weights, the rows to hold
out. `Population.like` reads those decisions from the sample, stratum by stratum, and gives all rows
the same. So no step of a fit needs a second form for Dask, except the learners that use all rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from shiftmatch.base.dataset import Dataset
from shiftmatch.base.given import take_given
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.base.validation import check_magnitude, check_rows
from shiftmatch.base.warn import silenced
from shiftmatch.partitions.collection import Partitions, Piece
from shiftmatch.partitions.sampling import Keys


class SampledRows(NamedTuple):
    """The sample's labelled rows of X, in the order of `Dataset.index`."""

    position: Array  # among all rows
    stratum: Array
    weight: Array  # that it would have in the sample if its weight among all rows were the caller's
    stands_for: Array  # so many rows
    group: Array | None


@dataclass(frozen=True)
class AllRows:
    """Labelled rows: each partition is a `Dataset` whose index is a position, or None if empty."""

    parts: Partitions
    count: int  # about so many
    scale: float  # their weight over the sample's
    local: tuple[Dataset, ...] = ()  # further rows that are in no collection

    def map(self, step: Callable[[Dataset], Dataset]) -> Self:
        return replace(self, parts=self.parts.map(partial(_unless_empty, step)))

    def followed_by(self, rows: Dataset) -> Self:
        """Add rows that have their weights among the sample's."""
        if not len(rows := rows.labelled.numbers()):
            return self
        index = -1 - sum(map(len, self.local)) - rows.index
        added = replace(rows, weight=rows.weight * self.scale, index=index)
        return replace(self, local=(*self.local, added))


def _unless_empty(step: Callable[[Dataset], Dataset], data: Dataset | None) -> Dataset | None:
    return None if data is None else step(data)


def checked_numbers(X: Given, domain: Array) -> Rows:
    rows = check_rows(X, "X")
    check_magnitude(rows, "X")
    return rows


@dataclass(frozen=True, eq=False)
class Population:
    pieces: Partitions
    strata_of: Callable[[Piece], Keys]
    strata: list[Any]
    sampled: SampledRows
    rate: float  # the part of the source that is in the sample
    target_rate: float  # and that of the unlabelled rows
    encode: Callable[[Given, Array], Rows] = checked_numbers  # given the rows and their domains
    transform: Callable[[Dataset], Dataset] | None = None
    places: Array | None = None  # in ``sampled``, for each index of a renumbered `Dataset`

    def renumbered(self, data: Dataset) -> Self:
        """Return the population for ``data.numbers()``."""
        return replace(self, places=self._places(data))

    def like(self, data: Dataset) -> AllRows:
        """Return all rows, with the classes, domains and weights that these of the sample have.

        Sampled rows that have no weight here get none there, and nor do groups of only such rows.
        """
        sampled, places = self.sampled, self._places(data)
        # X_target_labeled is in no partition, and other target labels are mostly all in the sample.
        is_whole = np.append(sampled.stands_for, 1)[np.minimum(places, len(sampled.position))] == 1
        is_local = (places >= len(sampled.position)) | (is_whole & ~data.in_source)
        is_used = (data.weight > 0) & ~is_local
        used, n_strata = places[is_used], len(self.strata)
        strata = sampled.stratum[used]
        now = np.bincount(strata, data.weight[is_used], n_strata)
        before = np.bincount(strata, sampled.weight[used], n_strata)
        factors = now / np.where(before > 0, before, 1)
        codes, domains = np.zeros((2, n_strata), np.int64)
        codes[strata], domains[strata] = data.y[is_used], data.domain[is_used]
        hidden_groups = None
        if sampled.group is not None:
            hidden_groups = pd.Index(sampled.group).difference(sampled.group[used], sort=False)
        decisions = _Decisions(
            {name: place for place, name in enumerate(self.strata)},
            codes,
            domains,
            factors,
            np.delete(sampled.position, used),
            None if hidden_groups is None else hidden_groups.dropna(),
        )
        parts = self.pieces.map(partial(_labelled, self.strata_of, self.encode, decisions))
        rows = AllRows(parts, round(sampled.stands_for[used].sum()), 1 / self.rate)
        rows = rows if self.transform is None else rows.map(self.transform)
        return rows.followed_by(data.where(is_local))

    def _places(self, data: Dataset) -> Array:
        return data.index if self.places is None else self.places[data.index]


class _Decisions(NamedTuple):
    """The first three arrays have an entry for each stratum."""

    strata: dict[Any, int]
    codes: Array
    domains: Array
    factors: Array
    hidden: Array  # positions
    hidden_groups: Any


def _labelled(
    strata_of: Callable[[Piece], Keys],
    encode: Callable[[Given, Array], Rows],
    decided: _Decisions,
    piece: Piece,
) -> Dataset | None:
    codes, names = strata_of(piece)
    strata = np.array([decided.strata[name] for name in names])[codes]
    weight = decided.factors[strata] * np.asarray(piece.others.get("sample_weight", 1), np.float64)
    is_used = (weight > 0) & ~np.isin(piece.positions, decided.hidden)
    if decided.hidden_groups is not None:
        is_used &= ~pd.Index(piece.others["groups"]).isin(decided.hidden_groups)
    if not is_used.any():
        return None
    strata = strata[is_used]
    with silenced():  # the sample has given any warning
        X = encode(take_given(piece.X, is_used), decided.domains[strata])
    y, domain = decided.codes[strata], decided.domains[strata]
    return Dataset(X, y, weight[is_used], domain, piece.positions[is_used])
