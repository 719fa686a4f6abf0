"""Holding whole source domains out, for the backtest."""

from typing import Any, NamedTuple

import numpy as np

from shiftmatch.base import defaults
from shiftmatch.base.dataset import SOURCE_ID, TARGET_ID, Dataset
from shiftmatch.base.splits import leaving_out
from shiftmatch.base.types import Array
from shiftmatch.base.validation import check_flag

FORWARD = "forward"
_FEWEST_ROWS = 400  # to learn from; beyond that, a third of the source keeps the folds' cost down
_FEWEST_DOMAINS = _GROUP_PARTS = 3


class DomainFold(NamedTuple):
    """Some sources in the target's place, and a sample of the others to learn from."""

    train: Dataset
    test: Dataset
    asked: Dataset  # the same rows as a target's, without their labels
    unlabelled: Dataset  # to adapt to: those again, or none if the real fit has none


def check_backtest(value: Any) -> None:
    if not (isinstance(value, str) and value == FORWARD):
        check_flag(value, f"backtest, if not {FORWARD!r},")


def domain_folds(data: Dataset, unlabelled: Dataset, backtest: bool | str) -> list[DomainFold]:
    """Return a few folds, or none if there are too few sources. ``backtest`` is the parameter.

    Sources that are held out together count as several targets only if the real ones are several.
    """
    tuned, ids = defaults.current, np.unique(data.domain[data.in_source & (data.weight > 0)])
    if not backtest or len(ids := ids[ids != SOURCE_ID]) < _FEWEST_DOMAINS:
        return []
    data = data.labelled.with_every_class_in_source().source
    forward = backtest == FORWARD
    are_several = len(np.setdiff1d(unlabelled.domain, TARGET_ID)) > 1
    most = min(max(len(data) // 3, _FEWEST_ROWS), tuned.fold_train_rows)
    folds = []
    for held in _held_domains(ids, len(data) / len(ids), forward):
        is_held = np.isin(data.domain, held)
        is_hidden = is_held | (forward & (data.domain > held[0]))
        split = leaving_out(data, is_held & _in_spare_groups(data, is_held, is_hidden), is_hidden)
        if len(split.test):
            test = split.test.sorted_sample(min(tuned.fold_test_rows, most // 2))
            targets = -1 - np.searchsorted(held, test.domain) if are_several else None
            asked = Dataset.of(test.X, domain=targets, X_gaps=test.X_gaps, X_raw=test.X_raw)
            adapted_to = asked.where(np.full(len(asked), len(unlabelled) > 0))
            folds.append(
                DomainFold(split.train.labelled.sorted_sample(most), test, asked, adapted_to)
            )
    return folds


def _in_spare_groups(data: Dataset, is_held: Array, is_hidden: Array) -> Array | bool:
    """Where the same groups fill every domain, only some are tested, so that others can teach."""
    if data.group is None or np.isin(data.group[~is_hidden], data.group[is_held]).mean() < 0.5:
        return True
    return np.isin(data.group, np.unique(data.group[is_held])[::_GROUP_PARTS])


def _held_domains(ids: Array, mean_size: float, forward: bool) -> list[Array]:
    """Small domains are held out several at a time. Going forward, the last ones are held out."""
    tuned = defaults.current
    count = min(tuned.backtest_folds, len(ids) - forward)
    wanted = int(np.ceil(tuned.fold_test_rows / 2 / mean_size))
    each = max(min(wanted, len(ids) // count // (1 + forward)), 1)
    if forward:
        return np.split(ids[len(ids) - count * each :], count)
    chosen = ids[np.linspace(0, len(ids) - 1, count * each).round().astype(int)]
    return [chosen[fold::count] for fold in range(count)]
