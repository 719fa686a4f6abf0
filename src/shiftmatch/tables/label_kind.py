"""Whether a label column of numbers holds classes or a quantity."""

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.tables.compare.samples import sample_rows
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.labels import FEW_CLASSES
from shiftmatch.tables.numbers import parse_numbers
from shiftmatch.tables.options import Notes, quoted, rounded

_JUDGED_ROWS = 3000
_LEAST_LEAD = 0.1
_FEWEST_ROWS = 4  # of a value, for its mean to count
_CLEAR = 4  # standard errors
_STRAY_WORDS = 0.05  # so few words among numbers are mistakes, which the reading then names


def label_is_quantity(inputs: Inputs, notes: Notes) -> bool:
    """Many different numbers are a quantity, unless they are whole and behave as codes do."""
    label, sources = inputs.label, inputs.tables[:-1]
    assert label is not None
    if not all(label in table for table in sources):
        return False
    parsed = zip(*(parse_numbers(table, label) for table in sources), strict=True)
    values, are_words = map(np.concatenate, parsed)
    known = np.flatnonzero(np.isfinite(values) & ~are_words)
    distinct = np.unique(values[known])
    if not len(known) or are_words.sum() > _STRAY_WORDS * len(known):
        return False
    hardly_repeats = len(distinct) > len(known) / 3
    if np.array_equal(distinct, distinct.round()):
        if len(distinct) <= FEW_CLASSES:
            return False
        chosen = known[sample_rows(len(known), _JUDGED_ROWS, 0)]
        if not hardly_repeats and _are_codes(stack_rows(*inputs.rows[:-1])[chosen], values[chosen]):
            return False
    elif len(distinct) <= FEW_CLASSES and not (hardly_repeats and len(distinct) > 5):
        return False
    low, high = rounded(distinct[0], 6), rounded(distinct[-1], 6)
    notes.add(
        f"Column {quoted(label)} has {len(distinct):,} different numbers, from {low} to {high}, "
        "and is taken for a quantity. If they are classes, pass --task classes."
    )
    return True


def _are_codes(rows: Rows, values: Array) -> bool:
    """Rows of one code are alike, and those of the next code no more so than any others.

    Repeated rows are taken once.
    """
    keys = rows @ np.random.default_rng(0).standard_normal(rows.shape[1])
    firsts = np.unique(keys.astype(np.float32), return_index=True)[1]
    if len(firsts) < 2:
        return False
    rows, ranks = rows[firsts], np.unique(values[firsts], return_inverse=True)[1]
    return _neighbours_agree(rows, ranks) or _means_jump(rows, ranks)


def _neighbours_agree(rows: Rows, ranks: Array) -> bool:
    """A row's nearest neighbour tends to share its code. Of a count, the next is as likely.

    Every value has one vote, so that a count of mostly zeros is no exception.
    """
    nearest = NearestNeighbors(n_neighbors=1).fit(rows).kneighbors(return_distance=False)
    steps = np.abs(ranks[nearest[:, 0]] - ranks)
    leads = np.bincount(ranks, (steps == 0) * 1.0 - (steps == 1)) / np.bincount(ranks)
    return bool(leads.mean() > _LEAST_LEAD)


def _means_jump(rows: Rows, ranks: Array) -> bool:
    """The mean rows of a count's values lie along a curve, so each is near to the next.

    This sees classes that overlap too much for neighbours to show them. Each mean is taken from two
    halves of its rows, so that noise adds nothing to a product of the two.
    """
    counts, order = np.bincount(ranks), np.random.default_rng(0).permutation(len(ranks))
    order = order[np.argsort(ranks[order], kind="stable")]
    if len(common := np.flatnonzero(counts >= _FEWEST_ROWS)) <= FEW_CLASSES / 2:
        return False
    halves = (
        normalize(
            sparse.csr_matrix((np.ones(len(half)), (ranks[half], half)), (len(counts), len(ranks)))[
                common
            ],
            "l1",
        )
        @ rows
        for half in (order[::2], order[1::2])
    )
    products = safe_sparse_dot(next(halves), next(halves).T, dense_output=True)
    own = products.diagonal()
    squares = own[:, None] + own - products - products.T  # of the distances between the means
    steps = squares.diagonal(1)
    is_clear = steps.mean() > _CLEAR * steps.std() / np.sqrt(len(steps))
    return bool(is_clear and steps.mean() > squares.mean() / 2)
