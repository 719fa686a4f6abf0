"""A stratified random sample of partitions, in two passes: one counts, and one draws.

A partition's rows are sorted under keys, in several ways at once: by class, say, and by each
column's category. The sample has a chosen number of the rows under each key, wherever they lie. So
a sorted file is sampled like a shuffled one, and a class in a single partition is not missed.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from shiftmatch.base import defaults
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.types import Array
from shiftmatch.partitions.collection import Partitions

MOST_CATEGORIES = 2000  # in a column whose every category is to be in the sample
CATEGORY_ROWS = 2 * FEWEST_ROWS
_DENSE_CATEGORIES = 256  # with more, the encoder makes sparse rows
TARGET_PARTS = 4  # the source's sample is so many times as large as a target's


class Keys(NamedTuple):
    """Row i is under ``names[codes[i]]``."""

    codes: Array
    names: list[Any]

    @classmethod
    def of(cls, *columns: Any) -> "Keys":
        """Each name is a tuple of the columns' values, with None for a gap."""
        codes, found = np.zeros(len(columns[0]), np.intp), []
        for column in columns:
            own, values = pd.factorize(column)
            found.append((own, [*values.tolist(), None]))
            codes = pd.factorize(codes * (len(values) + 1) + own + 1)[0]
        firsts = np.unique(codes, return_index=True)[1]
        names = zip(*([values[i] for i in own[firsts]] for own, values in found), strict=True)
        return cls(codes, list(names))

    def counts(self) -> Counter[Any]:
        sizes = np.bincount(self.codes, minlength=len(self.names)).tolist()
        return +Counter(dict(zip(self.names, sizes, strict=True)))


class Description(NamedTuple):
    """What the sampling needs to know of a partition."""

    strata: Keys
    categories: Mapping[Any, Keys]  # for each column that has few
    n_values: int  # about how many numbers its rows become, without those categories


class Census(NamedTuple):
    """The rows under each key: in each partition, and in all. The strata are the column None."""

    each: list[dict[Hashable, Counter[Any]]]
    totals: dict[Hashable, Counter[Any]]
    width: float  # the numbers that a row becomes

    @property
    def strata(self) -> Counter[Any]:
        return self.totals.get(None, Counter())


Describe: TypeAlias = Callable[[Any], Description]


def sample_size(width: float) -> int:
    """Return the most source rows that a fit holds, for rows of so many values."""
    tuned = defaults.current
    return int(max(min(tuned.sampled_values / width, tuned.sampled_rows), 2 * tuned.exact_rows))


def take_census(parts: Partitions, describe: Describe, title: str) -> Census:
    found = parts.map(describe).map(_counted).gather(f"surveying {title}") if len(parts) else []
    totals: dict[Hashable, Counter[Any]] = {}
    for counts, _ in found:
        for column, own in counts.items():
            totals.setdefault(column, Counter()).update(own)
    totals = {c: own for c, own in totals.items() if c is None or len(own) <= MOST_CATEGORIES}
    n_rows = max(totals.get(None, Counter()).total(), 1)
    n_categories = sum(len(own) for column, own in totals.items() if column is not None)
    width = sum(n for _, n in found) / n_rows + min(n_categories, _DENSE_CATEGORIES)
    return Census([counts for counts, _ in found], totals, max(width, 1))


def _counted(found: Description) -> tuple[dict[Hashable, Counter[Any]], int]:
    keyed = {None: found.strata, **found.categories}
    return {column: keys.counts() for column, keys in keyed.items()}, found.n_values


def draw(
    parts: Partitions,
    describe: Describe,
    census: Census,
    wanted: Mapping[Any, int],
    take: Callable[[Any, Array], Any],
    seed: int,
    title: str,
) -> list[Any]:
    """Return ``take(partition, rising places)`` for each partition.

    ``wanted`` has the rows to draw of each stratum. A few of each rare category are added.
    """
    size = sum(wanted.values())
    goals: dict[Hashable, Mapping[Any, int]] = {None: wanted}
    rate = size / census.strata.total()
    for column, totals in census.totals.items():
        rare = {key: n for key, n in totals.items() if n * rate < 4 * CATEGORY_ROWS}
        if column is not None and rare and (size := size - CATEGORY_ROWS * len(rare)) > 0:
            goals[column] = {key: min(n, CATEGORY_ROWS) for key, n in rare.items()}

    steps, passed = [], Counter[Any]()
    for place, counts in enumerate(census.each):
        quotas: dict[Hashable, dict[Any, int]] = {}
        for column in goals.keys() & counts.keys():
            for key, count in counts[column].items():
                goal, total = goals[column].get(key, 0), census.totals[column][key]
                before, passed[column, key] = passed[column, key], passed[column, key] + count
                # Rounding the running total keeps the sum exact over any number of partitions.
                quota = (before + count) * goal // total - before * goal // total
                quotas.setdefault(column, {})[key] = quota
        steps.append(partial(_drawn, describe, take, quotas, [seed, place]))
    return parts.gather(f"sampling {title}", steps)


def _drawn(
    describe: Describe,
    take: Callable[[Any, Array], Any],
    quotas: dict[Hashable, dict[Any, int]],
    seed: list[int],
    part: Any,
) -> Any:
    found = describe(part)
    keyed = {None: found.strata, **found.categories}
    order = np.random.default_rng(seed).permutation(len(found.strata.codes))
    is_chosen = np.zeros(len(order), bool)
    for column, quota in quotas.items():
        codes = keyed[column].codes[order]
        ranks = pd.Series(codes).groupby(codes).cumcount().to_numpy()
        is_chosen |= ranks < np.array([quota.get(name, 0) for name in keyed[column].names])[codes]
    return take(part, np.sort(order[is_chosen]))
