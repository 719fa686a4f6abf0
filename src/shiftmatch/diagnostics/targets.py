"""Which of several targets a labelled target row is of, which ``fit`` has no argument to say."""

from dataclasses import replace

import numpy as np
from sklearn.metrics import pairwise_distances_argmin

from shiftmatch.base import defaults
from shiftmatch.base.dataset import Dataset


def with_nearest_targets(data: Dataset, unlabelled: Dataset) -> Dataset:
    """Give each the target of its nearest unlabelled row. It errs only between like ones."""
    if data.in_source.all() or len(np.unique(unlabelled.domain)) < 2:
        return data
    known, ids = unlabelled.sorted_sample(defaults.current.sample_rows), data.domain.copy()
    ids[~data.in_source] = known.domain[pairwise_distances_argmin(data.target.X, known.X)]
    return replace(data, domain=ids)
