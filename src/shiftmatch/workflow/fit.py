"""Fit any of the estimators to loaded files, giving each the rows and labels that it can use."""

import time
import warnings
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_regressor
from sklearn.utils.validation import has_fit_parameter

from shiftmatch.base.fingerprints import fingerprints
from shiftmatch.base.outcomes import naming_classes
from shiftmatch.base.rows import stack_rows, take_rows
from shiftmatch.base.types import Array, Rows
from shiftmatch.ensemble.domain_folds import FORWARD
from shiftmatch.mixing.alpha import AlphaWeightedClassifier, AlphaWeightedRegressor
from shiftmatch.tables import cells
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.labels import read_classes, read_quantities
from shiftmatch.tables.options import BY_CLASS, READING_FLAGS, Notes, ReadOptions, listed, quoted
from shiftmatch.workflow.large_files import FitRows, LargeFile, lazy_blocks, takes_partitions
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.reference import Reference
from shiftmatch.workflow.row_domains import RowDomains, groups_of
from shiftmatch.workflow.run import Labels, Run

_NEED_TARGET_LABELS = (AlphaWeightedClassifier, AlphaWeightedRegressor)


def read_labels(
    estimator: Any,
    inputs: Inputs,
    notes: Notes,
    renamed: dict[str, str],
    *,
    hold_out: bool,
    new_classes: bool,
    exact: bool,
) -> Labels:
    """Return every row's label, and whether the estimator is to learn from it."""
    assert inputs.label is not None
    learns_target = has_fit_parameter(estimator, "y_target") and not hold_out
    classes: list[str] = []
    if is_regressor(estimator):
        values = read_quantities(inputs.tables, inputs.label, notes)
    else:
        classes, values = read_classes(
            inputs.tables,
            inputs.label,
            notes,
            allow_new=new_classes or hold_out,
            exact=exact,
            renamed=renamed,
        )
    used = [~np.isnan(part) for part in values]
    _note_labels(inputs, values, used, learns_target, notes)
    if classes and hold_out:
        new = np.isin(values[-1], np.concatenate(values[:-1]), invert=True) & used[-1]
        sentence = "no source has the label of {rows}, which counts as wrong (see --relabel)."
        notes.tally(f"{inputs.tables[-1].origin}: {sentence}", inputs.tables[-1].lines[new])
    used[-1] &= learns_target
    if isinstance(estimator, _NEED_TARGET_LABELS) and not used[-1].any():
        notes.add("This method adapts only through target labels, and it has none to use.")
    return Labels(classes, values, used)


def train(
    estimator: Any,
    inputs: Inputs,
    labels: Labels,
    domains: RowDomains,
    read: ReadOptions,
    seed: int,
    large: dict[str, LargeFile] | None = None,
) -> Run:
    """``large`` has the files of which ``inputs`` holds only a sample."""
    classes, used = labels.classes, labels.used
    y = [part[mask] for part, mask in zip(labels.values, used, strict=True)]
    y = [part.astype(np.int64) for part in y] if classes else y
    model = TableModel()
    model.estimator_, model.encoder_ = estimator, inputs.encoder
    model.label_, model.layout_ = inputs.label, inputs.layout
    model.missing_, model.not_missing_ = list(read.missing), list(read.not_missing)
    given = {key: getattr(read, key) for key in READING_FLAGS}
    model.reading_ = {
        key: value for key, value in given.items() if value != getattr(ReadOptions(), key)
    }
    rows = list(map(model.as_input, inputs.tables, inputs.rows))
    X = list(map(take_rows, rows, used))
    _number_classes(estimator, classes, np.unique(np.concatenate(y)))
    is_used, model.targets_ = np.concatenate(used), None
    if large and takes_partitions(estimator):
        model.targets_ = domains.targets
        arguments = _in_partitions(model, inputs, rows, labels, domains, large)
    elif has_fit_parameter(estimator, "groups") and (
        domains.groups is not None or not domains.are_files
    ):
        model.targets_ = domains.targets
        arguments = _in_one_table(estimator, rows, np.concatenate(y), is_used, domains)
    else:
        arguments = {"X": stack_rows(*X[:-1]), "y": np.concatenate(y[:-1])}
        if has_fit_parameter(estimator, "X_target") and not used[-1].all():
            arguments["X_target"] = take_rows(rows[-1], ~used[-1])
        if used[-1].any():
            arguments |= {"X_target_labeled": X[-1], "y_target": y[-1]}
        if has_fit_parameter(estimator, "sample_domain") and len(domains.names) > 1:
            arguments["sample_domain"] = domains.ids[is_used & (domains.ids > 0)]

    started = time.perf_counter()
    with naming_classes(classes):
        messages = _fit(estimator, arguments)
    seconds = time.perf_counter() - started

    model.classes_ = np.array(classes)[estimator.classes_] if classes else np.array([], dtype=str)
    known = np.concatenate(y)
    known = np.searchsorted(estimator.classes_, known) if classes else known
    ids = np.maximum(domains.ids[is_used], -1)
    groups = groups_of(inputs.tables, inputs.encoder.kinds_, domains.group_column)
    groups = None if groups is None else groups[is_used]
    sample = Reference.of(X, known, ids, groups, _source_prints(model, inputs, X, used), seed)
    return Run(model, inputs, labels, domains, seconds, messages, sample, seed, large or {})


def _in_one_table(
    estimator: Any, rows: list[Rows], y: Array, is_used: Array, domains: RowDomains
) -> dict[str, Any]:
    """Return the arguments of ``fit`` in the form that can give every row a domain and a group."""
    ids, labels = domains.ids.copy(), np.full(len(is_used), y[0])
    labels[is_used] = y
    ids[is_used & (ids < 0)] = _name_domains(estimator, is_used, domains)
    kept = is_used | (ids < 0)
    groups = None if domains.groups is None else domains.groups[kept]
    X = take_rows(stack_rows(*rows), kept)
    return {"X": X, "y": labels[kept], "sample_domain": ids[kept], "groups": groups}


def _name_domains(estimator: Any, is_used: Array, domains: RowDomains) -> int:
    """Tell the estimator what the ids mean, and return that of the labelled target rows."""
    target_id = len(domains.names) + 1
    if np.any(is_used & (domains.ids < 0)):
        estimator.set_params(labeled_target_domain=target_id)
    if domains.are_periods and estimator.backtest is True:
        estimator.set_params(backtest=FORWARD)
    return target_id


def _in_partitions(
    model: TableModel,
    inputs: Inputs,
    rows: list[Rows],
    labels: Labels,
    domains: RowDomains,
    large: dict[str, LargeFile],
) -> dict[str, Any]:
    """`_in_one_table`, as Dask arrays."""
    is_used, ends = np.concatenate(labels.used), np.cumsum(list(map(len, labels.used)))[:-1]
    y = np.where(is_used, np.concatenate(labels.values), np.nan)
    groups: Any = [None] * len(rows) if domains.groups is None else np.split(domains.groups, ends)
    samples = list(map(FitRows, rows, np.split(y, ends), np.split(domains.ids, ends), groups))
    adapts = has_fit_parameter(model.estimator_, "sample_domain")
    target_id = _name_domains(model.estimator_, is_used, domains) if adapts else None
    placeholder = y[is_used][:1].astype(np.int64 if labels.classes else np.float64)
    finish = partial(_as_arguments, placeholder, target_id)
    samples = samples if adapts else samples[:-1]
    return lazy_blocks(
        model, inputs, samples, domains, large, has_classes=bool(labels.classes), finish=finish
    )


def _as_arguments(placeholder: Array, target_id: int | None, block: FitRows) -> dict[str, Any]:
    """A source's row without a label gets no weight, so that every block keeps its length."""
    is_known, ids = ~np.isnan(block.y), block.sample_domain
    y = np.where(is_known, block.y, placeholder).astype(placeholder.dtype)
    arguments = {"X": block.X, "y": y, "sample_weight": 1.0 * (is_known | (ids < 0))}
    if target_id is not None:
        arguments["sample_domain"] = np.where(is_known & (ids < 0), target_id, ids)
    return arguments if block.groups is None else arguments | {"groups": block.groups}


def _source_prints(model: TableModel, inputs: Inputs, X: list[Rows], used: list[Array]) -> Array:
    """The sources' rows are to be known again when they come as target rows."""
    encoder, sources = inputs.encoder, X[:-1]
    if encoder.scaler_ is not None and encoder.scaler_.per_domain:
        again = (model.as_input(t, encoder.encode(t, Notes())) for t in inputs.tables[:-1])
        sources = list(map(take_rows, again, used))
    return np.concatenate(list(map(fingerprints, sources)))


def _number_classes(estimator: Any, classes: list[str], learnt: Array) -> None:
    """The user names classes by their labels, and the estimator knows them by their numbers."""
    for name in BY_CLASS:
        if not isinstance(given := estimator.get_params().get(name), dict):
            continue
        numbers = {cells.value_key(classes[number]): number for number in learnt.tolist()}
        numbers |= {classes[number]: number for number in learnt.tolist()}
        found = [numbers.get(label, numbers.get(cells.value_key(label))) for label in given]
        if None in found or (name == "target_shares" and len(set(found)) < len(learnt)):
            known = listed([classes[number] for number in learnt])
            raise ValueError(f"{name} names {listed(list(given))}, but the classes are {known}.")
        estimator.set_params(**{name: dict(zip(found, given.values(), strict=True))})


def _note_labels(
    inputs: Inputs, labels: list[Array], known: list[Array], learns_target: bool, notes: Notes
) -> None:
    *sources, target = inputs.tables
    for source, mask in zip(sources, known, strict=False):
        if not mask.any():
            raise ValueError(
                f"{source.origin} is a source, but has no {quoted(inputs.label or '')}."
            )
        sentence = "did not learn from {rows} without a label (see --not-missing)."
        notes.tally(f"{source.origin}: {sentence}", source.lines[~mask])
    if learns_target and len(target) > 1 and np.ptp(labels[-1]) == 0:
        text = quoted(target.texts(inputs.label or "")[0])
        raise ValueError(
            f"Every row of {target.origin} has the label {text}, which looks like a placeholder. "
            "Pass --hold-out to learn nothing from it."
        )
    if learns_target and known[-1].all():
        notes.add(f"{target.origin}: every row has a label and is learnt from (see --hold-out).")
    elif not learns_target and known[-1].any():
        notes.add(f"{target.origin}: its labels are not learnt from, only scored on.")


def _fit(estimator: Any, arguments: dict[str, Any]) -> list[str]:
    """Fit, and return the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        # All rows went through one encoder, so no scaler can have been skipped.
        warnings.filterwarnings("ignore", ".*Was a scaler applied")
        estimator.fit(**arguments)
    return list(dict.fromkeys(str(warning.message) for warning in caught))
