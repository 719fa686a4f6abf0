"""The categories that a model keeps for the caller's estimator, which should name no one."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

import numpy as np

from shiftmatch.base.column_types import ColumnTypes
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.frames import as_pandas
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.rows import spaced_rows
from shiftmatch.base.wrapped import PARTIAL_FIT_ERRORS
from shiftmatch.learners.external import ExternalEstimator

_PROBED_ROWS = 200


def without_rare_categories(
    types: ColumnTypes, own: ExternalEstimator, parts: list[Dataset], ignored: Collection[int]
) -> ColumnTypes:
    """Leave out the rare categories, and all of the ``ignored`` columns'.

    New rows still bring them, under other codes. So they stay where the estimator's answers show
    that it reads the codes, and in an ordered column, whose categories are a scale.
    """
    frames, data = [as_pandas(part.X_raw) for part in parts if len(part)], parts[0]
    for place, categories in enumerate(types.categories):
        if categories is None or (types.ordered[place] and place not in ignored):
            continue
        counts = Counter(cell for frame in frames for cell in frame.iloc[:, place].tolist())
        counts.update({str(cell): n for cell, n in counts.items() if not isinstance(cell, str)})
        rare = {each for each in categories if counts[each] < FEWEST_ROWS or place in ignored}
        fewer = types.without(place, rare)
        having = np.flatnonzero(frames[0].iloc[:, place].isin(rare))
        places = np.r_[spaced_rows(having, _PROBED_ROWS)[::-1], data.spaced(_PROBED_ROWS).index]
        with suppress(*PARTIAL_FIT_ERRORS):
            if rare and _answers_alike(own, data.take(places), fewer):
                types = fewer
    return types


def _answers_alike(own: ExternalEstimator, rows: Dataset, types: ColumnTypes) -> bool:
    return np.allclose(own.scores(rows), own.scores(replace(rows, X_raw=types.applied(rows.X_raw))))
