"""How good a fitted model is on the target, and whether adapting helped."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from shiftmatch.assessment.arguments import batches_of, group_codes, per_row, without_columns
from shiftmatch.assessment.assessor import Assessor, without_learnt
from shiftmatch.assessment.data import (
    EvaluationData,
    HeldOut,
    LabelledRows,
    TargetRows,
    check_known_labels,
    check_rows_like,
)
from shiftmatch.assessment.drift import plain_spans
from shiftmatch.assessment.holdout import fit_holdout, with_groups, with_label_groups
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.assessment.result import Assessment, BatchAssessments
from shiftmatch.base.domains import check_sample_domain
from shiftmatch.base.frames import column_names, computed, is_lazy
from shiftmatch.base.given import check_given, stack_given
from shiftmatch.base.types import Array, Given, RowsLike, Seed
from shiftmatch.base.validation import seeded_generator
from shiftmatch.partitions.arguments import sampled_rows
from shiftmatch.partitions.sampling import TARGET_PARTS


@overload
def assess(
    model: Any, X: RowsLike, y: ArrayLike, *, by: None = None, **more: Any
) -> Assessment: ...
@overload
def assess(
    model: Any, X: RowsLike, y: ArrayLike, *, by: str | ArrayLike, **more: Any
) -> BatchAssessments: ...
def assess(  # type: ignore[misc]
    model: Any,
    X: RowsLike,
    y: ArrayLike,
    *,
    X_target: RowsLike | None,
    X_target_labeled: RowsLike | None = None,
    y_target: ArrayLike | None = None,
    metric: str | None = None,
    baseline: Any = None,
    pos_label: Any = None,
    groups: str | ArrayLike | None = None,
    sample_domain: ArrayLike | None = None,
    by: str | ArrayLike | None = None,
    every: str | None = None,
    random_state: Seed = None,
) -> Assessment | BatchAssessments:
    """Estimate a fitted model's score on the target, and say whether adapting helped.

    Target labels decide, if there are any. Otherwise the estimate comes from what happened on
    held-out sources, if there are three or more, and from a committee that is fitted as a judge.

    Parameters
    ----------
    model : classifier or regressor
        Any fitted one. It gets the rows as they are given.
    X, y : array-like or data frame, and array-like
        Source rows that the model has not learnt from, and their labels. A few hundred suffice.
    X_target : array-like or data frame
        Target rows. None, if ``X_target_labeled`` is all of them.
    X_target_labeled, y_target : optional
        Target rows drawn at random or by `rows_to_label` with ``purpose="assess"``, and their
        labels. Those that one of shiftmatch's estimators was fitted with are found, and not scored.
        Another library's model cannot tell, so do not pass it its own.
    metric : str, optional
        The one for the verdict: "accuracy", "balanced_accuracy", "auc", "precision", "recall",
        "f1", "average_precision" or "log_loss", and for a regressor "rmse" or "mae". The default is
        accuracy or RMSE, but average precision if the commonest class alone is about as accurate.
    baseline : classifier or regressor, optional
        The fitted, unadapted model to compare with. shiftmatch's estimators bring their own.
    pos_label : optional
        The class whose precision, recall, F1 and average precision are given. With two classes, the
        default is 1 if that is one of them, and otherwise the rarer. With more, they are means.
    groups : str or array-like, optional
        The rows that belong together, such as a patient's visits: a column's name, or a name for
        each row of X, and then perhaps of ``X_target`` and ``X_target_labeled``. A group's labels
        count for less than as many others. By default, nearly repeated rows are grouped.
    sample_domain : array-like of int, optional
        The source of each row of X. With several, copies of the model are fitted on parts of X, so
        X may be the rows that it has learnt. Three give any model a backtest. shiftmatch's
        committees bring their own, but need this for the source's score if they align each source.
        For a model of several targets, go on with their negative ids, for each row of ``X_target``
        and then of ``X_target_labeled``. No rows may then be in a Dask collection.
    by : str or array-like, optional
        The batches to assess apart: a column's name, or a value for each row of ``X_target`` and
        then of ``X_target_labeled``.
    every : {"day", "week", "month", "quarter", "year"}, optional
        The periods for dates in ``by``. By default they are the shortest that make at most 40.
    random_state : int or RandomState, optional

    Returns
    -------
    Assessment
        With ``source``, ``estimate``, ``interval`` and ``verdict``, and every metric in ``scores``.
        With ``by``, a mapping from each batch to one. Both have ``to_html()``.

    Examples
    --------
    >>> from shiftmatch import DMM, datasets
    >>> task = datasets.make_shifted(600, 600, 64, random_state=0)
    >>> X, y, new = task.X_source, task.y_source, task.X_target
    >>> model = DMM(random_state=0).fit(X[:400], y[:400], X_target=new)
    >>> known = {"X_target_labeled": new[:200], "y_target": task.y_target[:200]}
    >>> assess(model, X[400:], y[400:], X_target=new[200:], **known, random_state=0).verdict
    'helped'
    """
    adapter = ModelAdapter.of(model)
    if (X_target_labeled is None) != (y_target is None):
        raise ValueError("X_target_labeled and y_target must be given together.")
    if X_target is None and X_target_labeled is None:
        raise ValueError("There is no target to assess on: X_target is None.")
    if every is not None and by is None:
        raise ValueError("every needs by.")
    if is_lazy(X):
        others: dict[str, Any] = {"y": y, "sample_domain": sample_domain}
        sample = sampled_rows(X, random_state, "X", parts=TARGET_PARTS, **others)[0]
        X, y, sample_domain = sample.X, sample.others["y"], sample.others.get("sample_domain")
    X_target, _ = _in_memory(X_target, None, "X_target", random_state)
    X_target_labeled, y_target = _in_memory(
        X_target_labeled, y_target, "X_target_labeled", random_state
    )
    given = {"X": X, "X_target": X_target, "X_target_labeled": X_target_labeled}
    parts = {name: check_given(rows, name) for name, rows in given.items() if rows is not None}
    names = [None] * len(parts)
    if groups is not None:
        names = per_row(groups, [*parts.values()], "groups", first_will_do=True)
    batches = None if by is None else batches_of(by, every, [*parts.values()][1:])

    unread = _unread(model, [name for name in (groups, by) if isinstance(name, str)], parts)
    X = without_columns(parts.pop("X"), unread)
    rows = stack_given(*(check_rows_like(X, without_columns(parts[k], unread), k) for k in parts))
    source = LabelledRows(
        X, check_known_labels(adapter, y, X.shape[0], "y"), group_codes(names[:1])
    )
    n_labels = parts["X_target_labeled"].shape[0] if y_target is not None else 0
    known = (
        check_known_labels(adapter, y_target, n_labels, "y_target") if n_labels else source.y[:1]
    )
    has_label = np.arange(rows.shape[0]) >= rows.shape[0] - n_labels
    labels = np.r_[np.resize(known, rows.shape[0] - n_labels), known[:n_labels]]
    target = LabelledRows(rows, labels, group_codes(names[1:]))
    source_ids, target_ids = _domain_ids(sample_domain, X.shape[0], rows.shape[0])
    if target_ids is not None:
        adapter = adapter.with_domains(adapter.rows(rows), target_ids)
    is_scored, learnt, notes = without_learnt(adapter, target, has_label)
    if has_label.all() and not is_scored.any():
        raise ValueError("The model has learnt from every target row, so none is left to assess.")

    seed = int(seeded_generator(random_state).integers(2**31 - 1))
    if batches and (n_gaps := np.count_nonzero(batches.codes < 0)):
        notes.append(f"{n_gaps:,} rows without a value in {batches.by!r} are left out.")
    kept = TargetRows.of(target, is_scored, ~has_label, batches and batches.codes, seed)
    source, held_out = _held_out(adapter, source, source_ids, kept, learnt)
    has_classes = adapter.labels is not None
    data = EvaluationData(
        has_classes, source, held_out, with_label_groups(kept, has_classes), learnt
    )
    other = None if baseline is None else _checked_baseline(baseline, adapter, source)
    restating = [*(batches.restating if batches else ()), *[groups] * isinstance(groups, str)]
    spans = {name: span for name, span in plain_spans(X).items() if name not in restating}
    assessor = Assessor(adapter, data, seed, metric, other, pos_label, notes, spans)
    if batches is None:
        return assessor.whole(int(np.count_nonzero(is_scored | ~has_label)))
    return assessor.by_batch(batches)


def _in_memory(X: RowsLike, y: Any, name: str, random_state: Seed) -> tuple[RowsLike, Any]:
    """Return the rows and their labels, or a sample of those of a Dask collection."""
    if not is_lazy(X):
        return X, y
    sample, _ = sampled_rows(X, random_state, name, parts=TARGET_PARTS, y=y)
    return sample.X, sample.others.get("y")


def _unread(model: Any, named: list[str], parts: dict[str, Given]) -> list[str]:
    """Return those of the named columns that are not the model's."""
    own = getattr(model, "feature_names_in_", None)
    if own is None:
        columns, width = column_names(parts["X"]) or [], getattr(model, "n_features_in_", None)
        own = columns if width in (None, len(columns)) else []
    return [name for name in named if name not in list(own)]


def _domain_ids(
    given: ArrayLike | None, n_source: int, n_target: int
) -> tuple[Array, Array | None]:
    """Return the ids of X's rows, and those of the target's if they follow."""
    given = computed(given)
    has_targets = np.shape(given) == (n_source + n_target,)
    ids, target_ids = np.split(
        check_sample_domain(given, n_source + n_target * has_targets), [n_source]
    )
    if ids.min() < 0:
        raise ValueError("sample_domain must not be negative for X. Pass target rows as X_target.")
    if np.any(target_ids >= 0):
        raise ValueError("sample_domain must be negative for the target's rows.")
    return ids, target_ids if has_targets else None


def _held_out(
    model: ModelAdapter,
    source: LabelledRows,
    ids: Array,
    target: TargetRows,
    learnt: LabelledRows | None,
) -> tuple[LabelledRows, HeldOut]:
    """With several sources, the model may have learnt their rows, so a copy is scored."""
    if not np.ptp(ids):
        return source, HeldOut(model, source)
    source = with_groups(source._replace(domains=ids), model.labels is not None)
    if (held_out := fit_holdout(model, source, target.X, learnt)) is None:
        raise ValueError(
            "With sample_domain, a copy of the model must be fitted on a part of X, and that "
            "failed. Leave sample_domain out, and pass rows that the model has not learnt from."
        )
    return source, held_out


def _checked_baseline(baseline: Any, model: ModelAdapter, source: LabelledRows) -> ModelAdapter:
    other = ModelAdapter.of(baseline, "baseline")
    if (other.labels is None) != (model.labels is None):
        raise ValueError("model and baseline must both be classifiers, or both regressors.")
    check_known_labels(other, source.y, len(source.y), "y")
    return other
