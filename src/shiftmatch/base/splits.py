"""Holding rows out."""

from dataclasses import dataclass, replace

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.rows import content_keys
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


def holdout(data: Dataset, *, bounded: bool = True) -> Split:
    """Hold out a third of each class on each side, but never its first row.

    With ``bounded``, that is a third of a sample. The rows' order changes nothing, and equal rows
    stay together, so that a repeat acts as a weight of 2.
    """
    tuned, most = defaults.current, None
    if bounded:
        most = _PARTS * min(int(tuned.holdout_share * data.n_source), _MOST_HELD_ROWS)
        most = max(most, tuned.sample_rows)
    places = data.sample_places(most)
    sample = data.sample_at(places)
    strata = 2 * sample.codes + sample.in_source
    ranks = np.cumsum(_is_first_of_equals(strata, content_keys(sample.X)))
    ranks -= np.maximum.accumulate(ranks * _is_first_of_equals(strata))
    is_held = (ranks % _PARTS == 1) & (sample.weight > 0)
    if not is_held.any():
        return Split(data, data.labelled, np.flatnonzero(data.weight), is_large=False)
    places, test = places[is_held], sample.where(is_held)
    test = replace(test, weight=test.weight * data.weight[places].sum() / test.weight.sum())
    train = data.hiding(np.bincount(places, minlength=len(data)) > 0)
    return Split(train, test, places, bounded and data.n_source > tuned.exact_rows)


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
