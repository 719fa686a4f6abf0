"""The domain distance ζ of Blitzer et al. (2007): 1 minus the hinge loss of a domain classifier."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_random_state

from shiftmatch.base.frames import column_names
from shiftmatch.base.types import Array, Rows, RowsLike, Seed
from shiftmatch.base.validation import (
    align_rows,
    check_count,
    check_pair,
    check_rows,
    check_same_columns,
)
from shiftmatch.discrepancy.distance_folds import MIN_ROWS, Discriminator, hinge


@dataclass(frozen=True, eq=False)
class DomainDistance:
    """The result of `domain_distance_details`.

    Attributes
    ----------
    distance : float
        ζ, from 0 to 1.
    standard_error : float
        Of the held-out loss, with the fitted classifiers taken as fixed.
    proxy_a_distance : float
        2·(1 − 2·error), from 0 to 2.
    error : float
        The classifier's held-out error rate, with both domains weighted equally.
    features : DataFrame
        A row for each feature, the most separating first. ``share`` is its part of the gap between
        the domains' mean scores, and ``mean_difference`` is its mean in Y minus its mean in X.
        Where ζ is within a few standard errors of 0, the order is noise.
    """

    distance: float
    standard_error: float
    proxy_a_distance: float
    error: float
    features: pd.DataFrame = field(repr=False)


def domain_distance(X: RowsLike, Y: RowsLike, random_state: Seed = None) -> float:
    """Return ζ: 0 where a linear classifier cannot tell X from Y, and 1 where it always can.

    The hinge loss is measured on held-out rows, in five folds. The domains count equally whatever
    their sizes, and a common rescaling of the features changes nothing. Standardise columns that
    are in different units.

    ζ grows with the number of rows, so compare distances at equal sizes, as
    `domain_distance_matrix` does. It misses changes of spread, which `mmd2` sees.

    Parameters
    ----------
    X, Y : array-like or sparse matrix of shape (n_rows, n_features)
        The two samples, with at least two rows each.
    random_state : int, RandomState or None
        Seeds the folds.
    """
    first, second = check_pair(X, Y)
    return _measure(first, second, random_state).distance


def domain_distance_details(
    X: RowsLike,
    Y: RowsLike,
    random_state: Seed = None,
    *,
    feature_names: Sequence[Any] | None = None,
) -> DomainDistance:
    """Return ζ with its standard error, the proxy A-distance and the separating features.

    Parameters
    ----------
    X, Y, random_state
        As in `domain_distance`.
    feature_names : sequence, optional
        By default a data frame's column names, or else the columns' positions.
    """
    first, second = check_pair(X, Y)
    if feature_names is None:
        feature_names = column_names(X) or column_names(Y)
    if feature_names is not None and len(feature_names) != first.shape[1]:
        raise ValueError(
            f"feature_names has {len(feature_names)} names for {first.shape[1]} features."
        )
    result = _measure(first, second, random_state)
    if feature_names is not None:
        result.features.index = pd.Index(feature_names)[result.features.index]
    return result


def domain_distance_matrix(
    domains: Mapping[Any, RowsLike] | Sequence[RowsLike],
    random_state: Seed = None,
    *,
    n_rows: int | None = None,
) -> pd.DataFrame:
    """Return ζ between every two domains, from random samples of one size.

    Parameters
    ----------
    domains : mapping of name to rows, or sequence of rows
    random_state : int, RandomState or None
        Seeds the samples and the folds.
    n_rows : int, optional
        The rows to take from each domain. By default, as many as the smallest has.

    Returns
    -------
    DataFrame
        Symmetric, with a zero diagonal, and labelled by the domains' names or positions.
    """
    named = dict(domains if isinstance(domains, Mapping) else enumerate(domains))
    samples = _check_domains({f"domain {name!r}": rows for name, rows in named.items()})
    smallest = min(rows.shape[0] for rows in samples)
    size = smallest if n_rows is None else check_count(n_rows, "n_rows", MIN_ROWS)
    if size > smallest:
        raise ValueError(f"n_rows is {size}, but the smallest domain has {smallest} rows.")

    random = check_random_state(random_state)
    samples = [rows[random.choice(rows.shape[0], size, replace=False)] for rows in samples]
    matrix = np.zeros((len(samples), len(samples)))
    for i, j in combinations(range(len(samples)), 2):
        matrix[i, j] = matrix[j, i] = _measure(samples[i], samples[j], random).distance
    return pd.DataFrame(matrix, index=list(named), columns=list(named))


def _check_domains(named: dict[str, RowsLike]) -> list[Rows]:
    if len(named) < 2:
        raise ValueError(f"domains must hold at least two domains; got {len(named)}.")
    checked = {name: check_rows(rows, name) for name, rows in named.items()}
    for first, second in combinations(named, 2):
        for tables in (named, checked):
            check_same_columns(tables[first], tables[second], (first, second))
    _check_sizes(checked)
    return align_rows(*checked.values())


def _check_sizes(named: dict[str, Rows]) -> None:
    for name, rows in named.items():
        if rows.shape[0] < MIN_ROWS:
            raise ValueError(f"{name} has one row; a held-out distance needs at least {MIN_ROWS}.")


def _measure(X: Rows, Y: Rows, random_state: Seed) -> DomainDistance:
    _check_sizes({"X": X, "Y": Y})
    discriminator = Discriminator(X, Y, random_state)
    *margins, coef = discriminator.cross_fit(np.ones(X.shape[0]), np.ones(Y.shape[0]))
    losses = [hinge(side) for side in margins]
    error = float(np.mean([(1 - np.sign(side).mean()) / 2 for side in margins]))

    mean_difference = _column_means(Y) - _column_means(X)
    parts = coef * mean_difference
    features = pd.DataFrame(
        {"share": parts / (abs(parts.sum()) or 1), "mean_difference": mean_difference}
    )
    return DomainDistance(
        distance=max(0.0, 1 - float(np.mean([loss.mean() for loss in losses]))),
        standard_error=float(np.sqrt(sum(loss.var(ddof=1) / len(loss) for loss in losses)) / 2),
        proxy_a_distance=max(0.0, 2 * (1 - 2 * error)),
        error=error,
        features=features.sort_values("share", ascending=False, kind="stable"),
    )


def _column_means(X: Rows) -> Array:
    return np.asarray(X.mean(axis=0, dtype=np.float64)).ravel()
