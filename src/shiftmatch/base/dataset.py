"""Rows and what is known of them, in every form that a member of an ensemble may read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from shiftmatch.base.given import take_given
from shiftmatch.base.rows import column_moments, content_keys, spaced_rows, stack_rows, take_rows
from shiftmatch.base.types import Array, Given, Rows

UNLABELLED = -1
# For rows of a source, or of a target, that is not named. No caller uses ids so large.
SOURCE_ID, TARGET_ID = 1 << 62, -(1 << 62)
_RARE_CLASS_ROWS = 50  # which a sample keeps, if the class has as many


@dataclass(frozen=True, eq=False)
class Dataset:
    """A row of weight 0 is not learnt from, whatever its ``y``."""

    X: Rows  # numbers, with the gaps filled
    y: Array  # class numbers from 0, or floats for a quantity
    weight: Array
    domain: Array  # the sources' ids are from 0 up, and the targets' are negative
    index: Array  # each row's place among those that the caller gave
    X_gaps: Rows | None = None  # X with NaN in its gaps, if it had any
    X_raw: Given | None = None  # as the caller gave them, if a member reads that
    group: Array | None = None  # from 0 up, and equal for rows that a split keeps together

    @classmethod
    def of(
        cls,
        X: Rows,
        y: Array | None = None,
        weight: Array | None = None,
        domain: Array | None = None,
        group: Array | None = None,
        **other_forms: Any,
    ) -> Self:
        """By default, labelled rows are the source's and weigh 1, and others are the target's."""
        n, has_labels = X.shape[0], y is not None
        return cls(
            X,
            np.full(n, UNLABELLED) if y is None else y,
            np.full(n, float(has_labels)) if weight is None else weight,
            np.full(n, SOURCE_ID if has_labels else TARGET_ID) if domain is None else domain,
            np.arange(n),
            group=group,
            **other_forms,
        )

    def __len__(self) -> int:
        return len(self.y)

    @property
    def in_source(self) -> Array:
        return self.domain >= 0

    @property
    def with_gaps(self) -> Rows:
        return self.X if self.X_gaps is None else self.X_gaps

    @property
    def has_classes(self) -> bool:
        return self.y.dtype.kind == "i"

    @property
    def codes(self) -> Array:
        """The class numbers, which are 0 for a quantity and ``UNLABELLED`` without weight."""
        return np.where(self.weight > 0, self.y if self.has_classes else 0, UNLABELLED)

    @property
    def n_classes(self) -> int:
        return int(self.y.max()) + 1

    @property
    def n_source(self) -> int:
        return int(np.count_nonzero(self.in_source))

    @property
    def source(self) -> Self:
        return self.where(self.in_source)

    @property
    def target(self) -> Self:
        return self.where(~self.in_source)

    @property
    def labelled(self) -> Self:
        return self if self.weight.all() else self._labelled

    @cached_property
    def _labelled(self) -> Self:
        """Several learners ask a split for these, so they are copied once."""
        return self.where(self.weight > 0)

    def where(self, mask: Array) -> Self:
        """Return the rows of a mask. An unbroken run is a view, so no memory map is copied."""
        return self if mask.all() else self._select(mask, lambda X: take_rows(X, mask))

    def take(self, places: Array) -> Self:
        return self._select(places, lambda X: X[places])

    def _select(self, rows: Array, of_matrix: Callable[[Rows], Rows]) -> Self:
        return type(self)(
            of_matrix(self.X),
            self.y[rows],
            self.weight[rows],
            self.domain[rows],
            self.index[rows],
            None if self.X_gaps is None else of_matrix(self.X_gaps),
            None if self.X_raw is None else take_given(self.X_raw, rows),
            None if self.group is None else self.group[rows],
        )

    def followed_by(self, other: "Dataset") -> Self:
        """Return the rows of both, as numbers only. The other's rows are in no group."""
        if not len(other):
            return self
        return type(self)(
            stack_rows(self.X, other.X),
            np.r_[self.y, other.y],
            np.r_[self.weight, other.weight],
            np.r_[self.domain, other.domain],
            np.r_[self.index, other.index],
            group=with_lone_rows(self.group, len(other)),
        )

    def split_by_weight(self, unlabelled: "Dataset") -> tuple[Self, "Dataset"]:
        """Return the rows that have weight, and ``unlabelled`` with the target's other rows."""
        is_free = (self.weight == 0) & ~self.in_source
        if is_free.any():
            X = stack_rows(unlabelled.X, take_rows(self.X, is_free))
            unlabelled = Dataset.of(X, domain=np.r_[unlabelled.domain, self.domain[is_free]])
        return self.labelled, unlabelled

    def numbers(self) -> Self:
        """Return the rows without their other forms, and indexed from 0."""
        return self.of(self.X, self.y, self.weight, self.domain, self.group)

    def without_labels(self) -> Self:
        """Return the rows as numbers only, with nothing to learn from."""
        return self.of(self.X, domain=self.domain)

    def with_every_class_in_source(self) -> Self:
        """Let labelled target rows stand in for any class that the source lacks."""
        is_lacking = ~np.isin(self.codes, self.codes[self.in_source]) & (self.weight > 0)
        return replace(self, domain=np.where(is_lacking, SOURCE_ID, self.domain))

    def hiding(self, mask: Array) -> Self:
        """Return the same rows, with no weight on those of the mask."""
        return replace(self, weight=self.weight * ~mask)

    def class_shares(self) -> Array:
        """Return the classes' shares of the weight."""
        known = self.weight > 0
        return np.bincount(self.y[known], self.weight[known], self.n_classes) / self.weight.sum()

    def with_class_ratios(self, ratios: Array) -> Self:
        """Multiply the weight of each source row by the ratio of its class."""
        return replace(self, weight=self.weight * np.where(self.in_source, ratios[self.y], 1))

    def total_variance(self) -> float:
        """Return the sum of the columns' weighted variances, or 1 if none varies."""
        variance = float(column_moments(self.X, self.weight)[1].sum())
        return variance if variance > 1e-300 else 1.0

    def subsample(self, most: int) -> Self:
        """Return about so many rows of the source and of the target, in their present order."""
        if max(self.n_source, len(self) - self.n_source) <= most:
            return self
        return self.sample_at(np.sort(self.sample_places(most)))

    def spaced(self, most: int) -> Self:
        """Return at most so many evenly spaced rows."""
        return self if len(self) <= most else self.take(spaced_rows(np.arange(len(self)), most))

    def sorted_sample(self, most: int | None) -> Self:
        """Return a sample that does not depend on the rows' order. See `sample_places`."""
        return self.sample_at(self.sample_places(most))

    def sample_places(self, most: int | None) -> Array:
        """Return the places of about ``most`` source rows, and then of as many target rows.

        Each side comes in order of class and then of content, and is spread evenly over both.
        """
        codes = self.codes
        order = np.lexsort((content_keys(self.X), codes, ~self.in_source))
        sides = np.split(order, [self.n_source])
        return np.concatenate([_spread_evenly(side, codes[side], most) for side in sides])

    def sample_at(self, places: Array) -> Self:
        """Return these rows, weighted to keep each class's share of each side."""
        sample = self.take(places)
        if len(sample) == len(self):
            return sample
        strata = 2 * (self.codes - UNLABELLED) + self.in_source
        rates = np.bincount(strata[places])[strata[places]] / np.bincount(strata)[strata[places]]
        overall = np.count_nonzero(sample.weight) / (np.count_nonzero(self.weight) or 1)
        return replace(sample, weight=sample.weight * overall / rates)


def with_lone_rows(group: Array | None, count: int) -> Array | None:
    """Return the groups, and then a new one for each of so many more rows."""
    return None if group is None else np.r_[group, group.max(initial=-1) + 1 + np.arange(count)]


def _spread_evenly(places: Array, codes: Array, most: int | None) -> Array:
    """The places are in order of class."""
    if most is None or len(places) <= most:
        return places
    classes = np.split(places, np.flatnonzero(np.diff(codes)) + 1)
    fewest, chosen = min(_RARE_CLASS_ROWS, max(2, most // len(classes))), []
    for members in classes:
        count = min(len(members), max(fewest, round(most * len(members) / len(places))))
        chosen.append(members[(2 * np.arange(count) + 1) * len(members) // (2 * count)])
    return np.concatenate(chosen)
