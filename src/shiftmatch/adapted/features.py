"""From the caller's rows, whatever they hold, to the numbers that our own members learn from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import clone

from shiftmatch.base.dataset import Dataset
from shiftmatch.base.domains import Domains
from shiftmatch.base.given import is_table, take_given
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.rows import column_moments, spaced_rows, stack_rows
from shiftmatch.base.stored import require
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.base.validation import align_rows, check_count, check_magnitude, check_rows
from shiftmatch.tables.columns import derived, wild
from shiftmatch.tables.encoder import TableEncoder, encode_domains, encode_rows, read_rows
from shiftmatch.tables.lookups import Lookups
from shiftmatch.tables.options import Notes

_MEDIAN_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class ArrayEncoder:
    """Treats an array's columns as `TableEncoder` does a frame's numbers, but heeding weights."""

    limits: Annotated[Array, "floats[d,s,e]"]  # for `wild.drawn_in`, of each column
    origins: Annotated[Array, "floats[d]"]
    spreads: Annotated[Array, "floats[d]"]
    clipped: Annotated[Array, "ints[c]"]  # the columns that have a clipped copy
    clippings: Annotated[Array, "floats[c,q]"]
    marked: Annotated[Array, "ints[g]"]  # those whose gaps have a feature

    @classmethod
    def of(cls, parts: list[Array], weights: Array) -> Self:
        """The first part is the labelled rows."""
        limits, origins, spreads, clippings = [], [], [], {}
        for place, columns in enumerate(zip(*(part.T for part in parts), strict=True)):
            ranges = wild.find_ranges([column[~np.isnan(column)] for column in columns])
            values = np.concatenate(columns)
            known = ~np.isnan(values)
            tame = known & ~wild.is_beyond(values, ranges.tame)
            moments = column_moments(values[tame, None], weights[tame]) if tame.any() else ranges
            limits.append(wild.fit_limits(values, ranges.tame))
            origins.append(moments[0][0])
            spreads.append(np.sqrt(moments[1][0]) or 1.0)
            if (clipping := derived.fit_clipping(values[known], ranges)) is not None:
                clippings[place] = clipping
        return cls(
            np.array(limits),
            np.array(origins),
            np.array(spreads),
            clipped=np.array([*clippings], np.intp),
            clippings=np.reshape([*clippings.values()], (-1, 4)),
            marked=np.array(derived.worth_marking(np.isnan(parts[0]).T), np.intp),
        )

    @property
    def width(self) -> int:
        return len(self.origins) + len(self.clipped) + len(self.marked)

    def apply(self, X: Rows) -> Array:
        X = X.toarray() if sparse.issparse(X) else X
        scaled, (low, high) = X.copy(), self.limits[:, :, 0].T
        for index in np.flatnonzero(((scaled < low) | (scaled > high)).any(axis=0)):
            scaled[:, index] = wild.drawn_in(X[:, index], self.limits[index])
        scaled -= self.origins
        scaled /= self.spreads
        if self.width == X.shape[1]:
            return scaled
        copies = map(derived.clipped, X[:, self.clipped].T, self.clippings)
        return np.column_stack([scaled, *copies, np.isnan(X[:, self.marked])]).astype(X.dtype)

    def __check_stored__(self) -> None:
        wild.check_limits(self.limits, self.clippings)
        derived = np.r_[self.clipped, self.marked]
        require(np.all((derived >= 0) & (derived < len(self.origins))), "A feature needs a column.")
        require(np.all(self.spreads > 0), "The columns' spreads must be positive.")


@dataclass(frozen=True, eq=False)
class Features:
    """A frame goes through an encoder, and a dense array is scaled."""

    encoder: Annotated[TableEncoder | None, "TableEncoder?"]
    scaling: Annotated[ArrayEncoder | None, "ArrayEncoder?"]
    medians: Annotated[Array, "floats[f]"]

    @cached_property
    def lookups(self) -> Lookups | None:
        return self.encoder and Lookups.of(self.encoder)

    def of(self, X: Given, in_source: Array) -> Rows:
        """Return the features of new rows, with NaN in the gaps."""
        if self.lookups and (rows := self.lookups.encode(X)) is not None:
            return rows
        if self.encoder is not None:
            rows = encode_rows(self.encoder, X, np.where(in_source, 1, -1))
            check_magnitude(rows, "X")
            return rows
        rows = _numbers(X, "X")
        return rows if self.scaling is None else self.scaling.apply(rows)

    def filled_of(self, X: Given, domain: Array) -> Rows:
        return self._filled(self.of(X, domain >= 0))

    def dataset(self, rows: Rows, raw: Given | None, domain: Array | None = None) -> Dataset:
        """Return features with gaps as unlabelled rows, by default the target's."""
        filled = self._filled(rows)
        return Dataset.of(filled, domain=domain, X_gaps=None if filled is rows else rows, X_raw=raw)

    def for_target(self, X: Given) -> Self:
        """An encoder that scales each domain on its own must measure a new target."""
        if self.encoder is None or self.encoder.scale != "per-domain":
            return self
        return replace(self, encoder=self.encoder.for_target(read_rows(self.encoder, X, Notes())))

    def places_of(self, kind: str | None) -> list[int]:
        """Return the places of a frame's columns of this kind, or of all that are not read."""
        if self.encoder is None:
            return []
        pairs, needed = enumerate(self.encoder.kinds_.items()), set(self.encoder.needed_columns())
        return [i for i, (name, own) in pairs if name not in needed and kind in (own, None)]

    def output_width(self, n_columns: int) -> int:
        width = n_columns if self.encoder is None else self.encoder.n_features_out
        if self.scaling is not None:
            require(len(self.scaling.origins) == width, "The scales must be one for each column.")
            width = self.scaling.width
        require(len(self.medians) == width, "The medians must be one for each feature.")
        return width

    def _filled(self, rows: Rows) -> Rows:
        gaps = np.isnan(rows.data if sparse.issparse(rows) else rows)
        if not np.count_nonzero(gaps):
            return rows
        if not sparse.issparse(rows):
            return np.where(gaps, self.medians.astype(rows.dtype), rows)
        rows = rows.copy()
        rows.data[gaps] = self.medians[rows.indices[gaps]]
        return rows


def fit_features(encoder: Any, domains: Domains) -> tuple[Features, Rows, Rows | None]:
    """Return the features, and those of the labelled and the unlabelled rows, with their gaps."""
    is_choice = isinstance(encoder, str) and encoder in ("auto", "passthrough")
    if not is_choice and not isinstance(encoder, TableEncoder):
        raise ValueError(
            f"encoder must be 'auto', 'passthrough' or a TableEncoder; got {encoder!r}."
        )
    fitted, scaling, given = None, None, domains.X_given
    if not is_choice or (encoder == "auto" and is_table(given)):
        fitted = clone(encoder) if not is_choice else TableEncoder()
        min_rows = max(check_count(fitted.min_rows, "min_rows"), FEWEST_ROWS)
        parts = _encode(fitted.set_params(keep_gaps=True, min_rows=min_rows), domains)
    else:
        named = {"X": given, "X_target": domains.X_unlabeled_given}
        parts = align_rows(*(_numbers(X, name) for name, X in named.items() if X is not None))
        if encoder == "auto" and not sparse.issparse(parts[0]):
            weights = np.r_[domains.sample_weight, np.ones(domains.n_unlabeled)]
            scaling = ArrayEncoder.of(parts, weights)
            parts = list(map(scaling.apply, parts))
    labelled, *unlabelled = parts
    return Features(fitted, scaling, _medians(parts)), labelled, next(iter(unlabelled), None)


def _encode(encoder: TableEncoder, domains: Domains) -> list[Rows]:
    """The encoder judges a column by how the sources and the whole target differ."""
    in_target = domains.in_target & ~domains.in_target.all()
    source = take_given(domains.X_given, ~in_target)
    target = domains.target_rows_given() if in_target.any() else domains.X_unlabeled_given
    rows, *rest = encode_domains(encoder, source, None, target)
    if in_target.any():
        order = np.argsort(np.argsort(in_target, kind="stable"))
        rows = stack_rows(rows, rest[0][domains.n_unlabeled :])[order]
    return [rows, rest[0][: domains.n_unlabeled]] if domains.n_unlabeled else [rows]


def _numbers(X: Given, name: str) -> Rows:
    rows = check_rows(X, name, gaps=True)
    check_magnitude(rows, name)
    return rows


def _medians(parts: list[Rows]) -> Array:
    """A column without gaps is judged too, as new rows may have some. A sparse one gets 0."""
    if sparse.issparse(parts[0]):
        return np.zeros(parts[0].shape[1])
    sample = stack_rows(*(spaced_rows(part, _MEDIAN_ROWS) for part in parts))
    ordered, counts = np.sort(sample.T.copy()), np.count_nonzero(~np.isnan(sample), axis=0)
    middles = np.take_along_axis(ordered, np.c_[np.maximum(counts - 1, 0) // 2, counts // 2], 1)
    return np.where(counts > 0, middles.mean(axis=1, dtype=np.float64), 0)  # gaps are sorted last
