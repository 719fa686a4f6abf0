"""Splitters that keep every target row in training, and test on source rows only."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.model_selection import (
    BaseCrossValidator,
    KFold,
    ShuffleSplit,
    StratifiedKFold,
    StratifiedShuffleSplit,
)

from shiftmatch.base.domains import check_sample_domain
from shiftmatch.base.types import Array, RowsLike, Seed
from shiftmatch.base.validation import check_count, check_labels

_FEW_VALUES, _RARE = 20, 5


class _SourceSplitter(BaseCrossValidator):
    # With metadata routing on, a search's sample_domain arrives as ``groups``.
    __metadata_request__split: ClassVar = {"groups": "sample_domain"}

    sample_domain: ArrayLike | None
    n_splits: int

    def split(
        self, X: RowsLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[Array, Array]]:
        """Yield training and test indices. ``groups``, if given, is the rows' ``sample_domain``."""
        ids = self.sample_domain if groups is None else groups
        if ids is None:
            raise ValueError(
                f"{type(self).__name__} needs sample_domain. Pass it to the constructor, or as "
                "groups=, or turn on scikit-learn's metadata routing."
            )
        n_rows = X.shape[0] if hasattr(X, "shape") else len(X)
        source = np.flatnonzero(check_sample_domain(ids, n_rows) >= 0)
        if len(source) == 0:
            raise ValueError("sample_domain is negative on every row, so there are no source rows.")
        # Going through a list sheds the object type that placeholders on target rows may force.
        labels = None if y is None else np.array(check_labels(y, n_rows)[source].tolist())
        stratify = labels is not None and self._holds_classes(labels)
        for _, test in self._source_splitter(stratify).split(source, labels):
            held_out = np.sort(source[test])
            yield np.delete(np.arange(n_rows), held_out), held_out

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def _holds_classes(self, labels: Array) -> bool:
        """Whole numbers may as well be prices or counts: many values, some of them rare."""
        if labels.dtype.kind == "f" and (labels != np.round(labels)).any():
            return False
        counts = np.unique(labels, return_counts=True)[1]
        if labels.dtype.kind in "fiu" and len(counts) > _FEW_VALUES and counts.min() < _RARE:
            return False
        return self._can_stratify(counts)

    def _can_stratify(self, counts: Array) -> bool:
        raise NotImplementedError

    def _source_splitter(self, stratify: bool) -> Any:
        raise NotImplementedError


class SourceKFold(_SourceSplitter):
    """Shuffled k-fold over the source rows, stratified where y holds classes.

    Parameters
    ----------
    sample_domain : array of shape (n_rows,), optional
        Negative on target rows. May be left out where metadata routing is on.
    n_splits : int, default=5
    random_state : int or RandomState, default=0
    """

    def __init__(
        self, sample_domain: ArrayLike | None = None, *, n_splits: int = 5, random_state: Seed = 0
    ) -> None:
        self.sample_domain = _check_ids(sample_domain)
        self.n_splits = check_count(n_splits, "n_splits", low=2)
        self.random_state = random_state

    def _can_stratify(self, counts: Array) -> bool:
        return counts.max() >= self.n_splits

    def _source_splitter(self, stratify: bool) -> Any:
        kind = StratifiedKFold if stratify else KFold
        return kind(self.n_splits, shuffle=True, random_state=self.random_state)


class SourceShuffleSplit(_SourceSplitter):
    """Random hold-out sets of source rows, stratified where y holds classes.

    Parameters
    ----------
    sample_domain : array of shape (n_rows,), optional
        Negative on target rows. May be left out where metadata routing is on.
    n_splits : int, default=5
        One split is the cheapest search there is.
    test_size : float or int, default=0.25
        The share, or number, of source rows held out.
    random_state : int or RandomState, default=0
    """

    def __init__(
        self,
        sample_domain: ArrayLike | None = None,
        *,
        n_splits: int = 5,
        test_size: float = 0.25,
        random_state: Seed = 0,
    ) -> None:
        self.sample_domain = _check_ids(sample_domain)
        self.n_splits = check_count(n_splits, "n_splits")
        self.test_size = test_size
        self.random_state = random_state

    def _can_stratify(self, counts: Array) -> bool:
        n_test = self.test_size * counts.sum() if self.test_size < 1 else self.test_size
        return counts.min() > 1 and len(counts) <= min(n_test, counts.sum() - n_test)

    def _source_splitter(self, stratify: bool) -> Any:
        kind = StratifiedShuffleSplit if stratify else ShuffleSplit
        return kind(self.n_splits, test_size=self.test_size, random_state=self.random_state)


def _check_ids(sample_domain: ArrayLike | None) -> ArrayLike | None:
    if sample_domain is not None and np.ndim(sample_domain) != 1:
        raise ValueError(
            "sample_domain must hold one id for each row. Give the number of splits as n_splits=."
        )
    return sample_domain
