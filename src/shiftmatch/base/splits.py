"""Holding rows out."""

from dataclasses import dataclass, replace

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import content_keys, spaced_rows
from shiftmatch.base.types import Array

_PARTS = 3  # one of so many rows of a sample is held out
_MOST_HELD_ROWS = 20_000  # enough to give an error to a third of a point


@dataclass(frozen=True, eq=False)
class Split:
    """``train`` has all the rows, with no weight on those that are held out.

    If none can be held out, ``test`` has all the labelled rows.
    """

    train: Dataset
    test: Dataset
    places: Array  # of ``test`` among all the rows
    is_large: bool  # so that a fit on ``train`` is as good as one on all rows

    @property
    def is_final(self) -> bool:
        """Whether a fit on ``train`` may be the last, which must learn from every target label."""
        return self.is_large and bool(self.test.in_source.all())

    @property
    def tests_every_class(self) -> bool:
        """Whether only classes of few rows are missing from ``test``, as groups can cause."""
        absent = np.setdiff1d(np.arange(self.train.n_classes), self.test.y)
        return bool(np.isin(self.train.codes, absent).sum() <= _PARTS * len(absent))


def holdout(data: Dataset, *, bounded: bool = True) -> Split:
    """Hold out a third of each class on each side, but never its first row.

    With ``bounded``, that is a third of a sample. The rows' order changes nothing, and equal rows
    stay together, so that a repeat acts as a weight of 2. So do groups, if any can be spared.
    """
    tuned, most = defaults.current, None
    if bounded:
        most = _PARTS * min(int(tuned.holdout_share * data.n_source), _MOST_HELD_ROWS)
        most = max(most, tuned.sample_rows)
    is_large = bounded and data.n_source > tuned.exact_rows
    if (is_held := _held_groups(data, most)).any():
        places = np.flatnonzero(is_held)
        places = places if most is None else spaced_rows(places, most)
        is_slight = is_held.mean() <= 2 * tuned.holdout_share
        return Split(data.hiding(is_held), data.take(places), places, is_large and is_slight)
    places = data.sample_places(most)
    sample = data.sample_at(places)
    strata = 2 * sample.codes + sample.in_source
    ranks = _ranks_within(strata, _is_first_of_equals(strata, content_keys(sample.X)))
    is_held = (ranks % _PARTS == 1) & (sample.weight > 0)
    if not is_held.any():
        return Split(data, data.labelled, np.flatnonzero(data.weight), is_large=False)
    places, test = places[is_held], sample.where(is_held)
    test = replace(test, weight=test.weight * (data.weight[places].sum() / test.weight.sum()))
    train = data.hiding(np.bincount(places, minlength=len(data)) > 0)
    return Split(train, test, places, is_large)


def _held_groups(data: Dataset, most: int | None) -> Array:
    """Mark the rows of one group in three, or in more if ``most`` rows are a part of the data."""
    if data.group is None:
        return np.zeros(len(data), bool)
    order = data.sample_places(None)
    group, strata = data.group[order], (2 * data.codes + data.in_source)[order]
    is_first = np.bincount(np.unique(group, return_index=True)[1], minlength=len(data)) > 0
    parts = _PARTS * max(round(data.n_source / (most or np.inf)), 1)
    held = group[is_first & (_ranks_within(strata, is_first) % parts == 1)]
    held = np.setdiff1d(held, group[_is_first_of_equals(strata)])
    return np.isin(data.group, held) & (data.weight > 0)


def _ranks_within(sorted_strata: Array, is_counted: Array) -> Array:
    """Count the marked rows of each stratum, from 0 at its first row."""
    ranks = np.cumsum(is_counted)
    return ranks - np.maximum.accumulate(ranks * _is_first_of_equals(sorted_strata))


def leaving_out(data: Dataset, mask: Array, also: Array | bool = False) -> Split:
    """Hold out these rows. Their groups' other rows, and those of ``also``, are not learnt from.

    A class that would be left with no row keeps all of its rows, and none of them is held out.
    """
    is_hidden = mask | also
    if data.group is not None:
        is_hidden |= np.isin(data.group, data.group[mask])
    codes = data.codes
    is_hidden &= np.isin(codes, codes[~is_hidden]) & (data.weight > 0)
    places = np.flatnonzero(mask & is_hidden)
    return Split(data.hiding(is_hidden), data.take(places), places, is_large=False)


def folds(codes: Array, count: int, keys: Array | None = None, elsewhere: Array | int = 0) -> Array:
    """Deal each class's rows out to the folds in turn, and return each row's fold.

    Rows go in the order of ``keys``, and those with equal ones go together. A class's only row gets
    −1, for no fold, unless the class has rows ``elsewhere`` that are always learnt from.
    """
    keys = np.arange(len(codes)) if keys is None else keys
    order, numbers = np.lexsort((keys, codes)), np.empty(len(codes), np.intp)
    is_first = _is_first_of_equals(codes[order], keys[order])
    numbers[order] = (np.cumsum(is_first) - 1) % count
    return np.where(np.bincount(codes[order], is_first)[codes] + elsewhere > 1, numbers, -1)


def shuffled_folds(labels: Array, count: int, random: np.random.RandomState) -> list[Array]:
    """Return a mask for each fold. Each class, or range of values, is spread evenly over them."""
    codes, count = np.unique(labels, return_inverse=True)[1], min(count, len(labels))
    numbers = folds(codes, count, random.permutation(len(codes)), elsewhere=1)
    return [numbers == fold for fold in range(count)]


def _is_first_of_equals(*sorted_keys: Array) -> Array:
    """Mark the rows that differ from the one before in any of the keys."""
    return np.any(np.diff(np.column_stack(sorted_keys), axis=0, prepend=np.nan) != 0, axis=1)


def distinct_rows(sorted_data: Dataset) -> Dataset:
    """Return the first of each run of equal rows."""
    return sorted_data.where(_is_first_of_equals(sorted_data.codes, content_keys(sorted_data.X)))
