"""The rows of a fit, and the bounded sample of them that most steps work on."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from shiftmatch.base.domains import Domains
from shiftmatch.base.rows import row_blocks, take_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.mixing.domain_weights import (
    alpha_row_weights,
    resolve_alpha,
    resolve_domain_weights,
    row_weights,
)

UNKNOWN = -1


@dataclass(frozen=True)
class Labelled:
    """Rows with class numbers and weights. An unlabelled row has UNKNOWN and no weight."""

    X: Rows
    codes: Array
    weights: Array

    @classmethod
    def unlabelled(cls, X: Rows) -> Self:
        return cls(X, np.full(X.shape[0], UNKNOWN), np.zeros(X.shape[0]))

    def __len__(self) -> int:
        return len(self.codes)

    def where(self, mask: Array) -> Self:
        return type(self)(take_rows(self.X, mask), self.codes[mask], self.weights[mask])

    def at(self, rows: Array) -> Self:
        return type(self)(self.X[rows], self.codes[rows], self.weights[rows])

    def class_shares(self) -> Array:
        return np.bincount(self.codes, self.weights) / self.weights.sum()


@dataclass(frozen=True)
class Sample:
    """A bounded sample of each domain. Arrays over its rows have the source first."""

    all_source: Labelled
    all_target: Labelled
    source: Labelled
    target: Labelled
    source_rows: Array  # where ``source`` is in ``all_source``
    held_out: Array  # a third of the labelled rows

    @classmethod
    def draw(cls, all_source: Labelled, all_target: Labelled, most: int | None) -> Self:
        source_rows = draw_sample(all_source, most)
        source = sample_of(all_source, source_rows)
        target = sample_of(all_target, draw_sample(all_target, most))
        held_out = np.r_[_every_third(source), _every_third(target) & (target.weights > 0)]
        return cls(all_source, all_target, source, target, source_rows, held_out)

    @property
    def codes(self) -> Array:
        return np.r_[self.source.codes, self.target.codes]

    @property
    def weights(self) -> Array:
        return np.r_[self.source.weights, self.target.weights]

    @property
    def judged(self) -> Array:
        """The rows on which members are judged: all labelled ones, if none can be held out."""
        return self.held_out if self.held_out.any() else self.weights > 0

    @property
    def is_whole(self) -> bool:
        return len(self.held_out) == len(self.all_source) + len(self.all_target)


def weigh_domains(dmm: Any, domains: Domains) -> Array:
    """Return the labelled rows' weights under the estimator's ``alpha`` or ``domain_weights``."""
    default_alpha = isinstance(dmm.alpha, str) and dmm.alpha == "bound"
    if not (isinstance(dmm.domain_weights, str) and dmm.domain_weights == "pooled"):
        if not default_alpha:
            raise ValueError(
                "Set alpha or domain_weights, not both: labelled target rows are one of the "
                "domains that domain_weights weighs."
            )
        shares, _ = resolve_domain_weights(
            domains, dmm.domain_weights, random_state=dmm.random_state
        )
        groups = np.unique(domains.domain, return_inverse=True)[1]
        return row_weights(groups, shares, domains.sample_weight)
    if default_alpha and not domains.in_target.any():
        return domains.sample_weight
    alpha, _ = resolve_alpha(domains, dmm.alpha, random_state=dmm.random_state)
    return alpha_row_weights(domains, alpha)


def content_keys(X: Rows) -> Array:
    """Return a number for each row that depends on its values alone, not on its place."""
    direction = np.random.default_rng(0).standard_normal(X.shape[1])
    if sparse.issparse(X) or not len(X):
        return X @ direction
    # Not BLAS, which may round two equal rows differently.
    return np.concatenate(
        [np.einsum("ij,j->i", X[rows], direction) for rows in row_blocks(*X.shape)]
    )


def first_of_its_kind(rows: Labelled) -> Array:
    """Mark the rows that differ from the one before, given rows in order of class and content."""
    keys = np.c_[rows.codes, content_keys(rows.X)]
    return np.any(np.diff(keys, axis=0, prepend=np.nan) != 0, axis=1)


def _every_third(rows: Labelled) -> Array:
    """Never a class's first row. Equal rows stay together, so that a repeat is a weight of 2."""
    new_class = np.diff(rows.codes, prepend=UNKNOWN - 1) != 0
    distinct = np.cumsum(first_of_its_kind(rows))
    return (distinct - np.maximum.accumulate(distinct * new_class)) % 3 == 1


def hold_out(rows: Labelled, most: int | None) -> tuple[Array, Array]:
    """Return the places of the rows that a `Sample` holds out, and their weights in it."""
    chosen = draw_sample(rows, most)
    sample = sample_of(rows, chosen)
    held = _every_third(sample)
    return chosen[held], sample.weights[held]


def draw_sample(rows: Labelled, most: int | None) -> Array:
    """Return the indices of about ``most`` rows, spread evenly over each class and its content.

    They come in order of content, so the sample does not depend on the order of the rows.
    """
    order = np.lexsort((content_keys(rows.X), rows.codes))
    if most is None or len(order) <= most:
        return order
    fewest = min(50, max(2, most // len(np.unique(rows.codes))))  # keeps a rare class in sight
    chosen = []
    for members in np.split(order, np.flatnonzero(np.diff(rows.codes[order])) + 1):
        count = min(len(members), max(fewest, round(most * len(members) / len(order))))
        chosen.append(members[(2 * np.arange(count) + 1) * len(members) // (2 * count)])
    return np.concatenate(chosen)


def sample_of(rows: Labelled, chosen: Array) -> Labelled:
    """Return the chosen rows, with weights that undo the favour shown to rare classes."""
    sample = rows.at(chosen)
    if len(sample) == len(rows):
        return sample
    places = sample.codes - UNKNOWN
    rates = np.bincount(places)[places] / np.bincount(rows.codes - UNKNOWN)[places]
    return Labelled(sample.X, sample.codes, sample.weights * len(sample) / len(rows) / rates)
