"""How one column's values are spread in the sources and in the target."""

from collections import Counter
from typing import Any

import numpy as np

from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.pages import charts
from shiftmatch.tables.columns.categorical import (
    CategoricalColumn,
    categories_of,
    commonest_spellings,
)
from shiftmatch.tables.columns.numeric import NumericColumn
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.options import rounded

_BINS, _SHOWN_CATEGORIES, _SHOWN_CHARACTERS = 20, 6, 9


def column_chart(inputs: Inputs, name: str) -> dict[str, Any] | None:
    """Return the histograms of a column of numbers or categories, and None for any other."""
    column = next((c for c in inputs.encoder.columns_ if c.name == name), None)
    if isinstance(column, NumericColumn):
        return _of_numbers(list(map(column.numbers, inputs.tables)))
    if not isinstance(column, CategoricalColumn):
        return None
    *sources, target = (categories_of(t, name, column.exact) for t in inputs.tables)
    sides = Counter(np.concatenate(sources).tolist()), Counter(target.tolist())
    levels = sorted(sides[0] | sides[1], key=lambda k: -max(s[k] / s.total() for s in sides))
    levels = [level for level in levels if level in column.levels][:_SHOWN_CATEGORIES]
    if not levels:
        return None
    spellings = commonest_spellings(inputs.tables, name, column.exact) | {"": "missing"}
    shares = np.array([[side[level] / side.total() for level in levels] for side in sides])
    room = _SHOWN_CHARACTERS * _SHOWN_CATEGORIES // len(levels) - 1
    texts = (
        s if len(s) <= room else s[: room - 1] + "…" for s in map(spellings.__getitem__, levels)
    )
    return charts.paired_bars(shares, [(place + 0.5, text) for place, text in enumerate(texts)])


def _of_numbers(parts: list[Any]) -> dict[str, Any] | None:
    """The bars at the ends also hold what lies beyond them."""
    sides = [values[~np.isnan(values)] for values in (np.concatenate(parts[:-1]), parts[-1])]
    if min(map(len, sides)) < FEWEST_ROWS:
        return None
    ends = np.array([np.quantile(side, [0.01, 0.99], method="nearest") for side in sides])
    low, high = ends.min(), ends.max()
    if high - low < _BINS and all(np.array_equal(side, side.round()) for side in sides):
        bins = int(high - low) + 1
        ticks = [(place + 0.5, f"{low + place:g}") for place in range(0, bins, bins // 8 + 1)]
    else:
        bins = _BINS
        ticks = [(place, rounded(low + (high - low) * place / bins)) for place in (2, 10, 18)]
    places = ((side.clip(low, high) - low) / (high - low or 1) * bins for side in sides)
    counts = [np.bincount(p.astype(int).clip(max=bins - 1), minlength=bins) for p in places]
    return charts.paired_bars(np.array([count / count.sum() for count in counts]), ticks)
