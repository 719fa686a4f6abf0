"""One fit from files: what went in, what came out, and the figures that sum it up."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shiftmatch.adapted.classifier import matching_part
from shiftmatch.assessment.assessor import Assessor
from shiftmatch.assessment.data import LabelledRows
from shiftmatch.assessment.result import Assessment
from shiftmatch.base.rows import effective_size
from shiftmatch.base.types import Array
from shiftmatch.tables.inputs import Inputs
from shiftmatch.tables.options import Notes
from shiftmatch.tables.table import Table
from shiftmatch.workflow.assess import HeldOutFit, assessor_of, fit_again, summary_of
from shiftmatch.workflow.large_files import LargeFile, takes_partitions
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.reference import Reference
from shiftmatch.workflow.row_domains import RowDomains, groups_of


@dataclass(frozen=True)
class Labels:
    """The lists of arrays have one item for each source and then one for the target."""

    classes: list[str]  # empty for a regression
    values: list[Array]  # each row's index into the classes, or its quantity; NaN for none
    used: list[Array]  # whether each row's label is learnt from


@dataclass(frozen=True)
class Run:
    model: TableModel
    inputs: Inputs
    labels: Labels
    domains: RowDomains
    seconds: float
    warnings: list[str]
    sample: Reference
    seed: int
    large: dict[str, LargeFile]  # the files of which ``inputs`` holds only a sample

    @cached_property
    def _again(self) -> HeldOutFit:
        target = self.model.as_input(self.inputs.tables[-1], self.inputs.rows[-1])
        return fit_again(self.model, self.sample, target)

    @cached_property
    def summarised(self) -> TableModel:
        """The model with what `shiftmatch assess` needs, which takes a further fit."""
        model = copy.copy(self.model)
        model.summary_ = summary_of(model, self.sample, self._again, self.seed)
        return model

    @cached_property
    def assessor(self) -> Assessor:
        """It has any target labels that the model has not learnt."""
        table, rows, values = self.inputs.tables[-1], self.inputs.rows[-1], self.labels.values[-1]
        if self.labels.classes:
            values = np.array([*self.labels.classes, ""])[np.nan_to_num(values, nan=-1).astype(int)]
        ids = self.model.target_ids(table, Notes())
        groups = groups_of([table], self.inputs.encoder.kinds_, self.domains.group_column)
        target = LabelledRows(self.model.as_input(table, rows), values, groups)
        return assessor_of(self.summarised, target, self.seed, target_ids=ids, again=self._again)

    def assess(self) -> Assessment:
        found, names = self.assessor.whole(len(self.inputs.tables[-1])), self.domains.names
        named = [each | {"domain": names[each["domain"] - 1]} for each in found.backtest]
        return replace(found, backtest=named)

    def source_weights(self) -> Array | None:
        """Return the learnt-from source rows' weights with mean 1, or None if there are none."""
        if self.large and takes_partitions(self.model.estimator_):
            return None
        n_source = sum(mask.sum() for mask in self.labels.used[:-1])
        weights = getattr(matching_part(self.model.estimator_), "weights_", np.ones(1))[:n_source]
        return None if np.allclose(weights, weights[0], rtol=1e-6) else weights / weights.mean()

    def facts(self, predicted: Array) -> dict[str, Any]:
        """Return what ``fit --json`` prints, given the target's predictions."""
        encoder, estimator = self.inputs.encoder, self.model.estimator_
        counts = list(map(self._counts, self.inputs.tables, self.labels.used))
        columns: dict[str, list[str]] = {}
        for name, kind in encoder.kinds_.items():
            columns.setdefault(kind, []).append(name)
        values, used = self.labels.values, self.labels.used
        source_labels = np.concatenate(values[:-1])[np.concatenate(used[:-1])]
        facts: dict[str, Any] = {
            "seconds": self.seconds,
            "sources": counts[:-1],
            "target": counts[-1],
            "label": self.inputs.label,
            "task": "classes" if self.labels.classes else "quantity",
            "columns": columns,
            "features": encoder.n_features_out,
            "classes": [
                {
                    "label": name,
                    "source_share": float(np.mean(source_labels == index)),
                    "predicted_share": float(np.mean(predicted == name)),
                }
                for index, name in enumerate(self.labels.classes)
            ],
            "warnings": self.warnings,
        }
        if (weights := self.source_weights()) is not None:
            facts["effective_sample_size"] = effective_size(weights)
        if hasattr(estimator, "members_"):
            facts["members"] = estimator.members_
        if used[-1].any() and getattr(estimator, "alpha_", None) is not None:
            facts["alpha"] = float(estimator.alpha_)
        shares = getattr(estimator, "domain_weights_", ()) if self.domains.are_files else ()
        for source, weight in zip(counts, shares, strict=False):
            source["weight"] = float(weight)
        if scores := getattr(estimator, "backtest_", None):
            facts["backtest"] = [
                s | {"domain": self.domains.names[s["domain"] - 1]} for s in scores
            ]
        if (held_out := ~np.isnan(values[-1]) & ~used[-1]).any():
            facts["held_out"] = self._score(predicted[held_out], values[-1][held_out])
        return facts

    def _counts(self, table: Table, used: Array) -> dict[str, Any]:
        n_rows, n_used = len(table), int(used.sum())
        if (file := self.large.get(table.origin)) and takes_partitions(self.model.estimator_):
            n_rows, n_used = file.n_rows, file.n_labelled * bool(n_used)
        return {"file": table.origin, "rows": n_rows, "labels_used": n_used}

    def _score(self, predicted: Array, truth: Array) -> dict[str, float]:
        if not self.labels.classes:
            return {"rows": len(truth), "rmse": float(np.sqrt(np.mean((predicted - truth) ** 2)))}
        names = np.array(self.labels.classes)[truth.astype(int)]
        return {"rows": len(truth), "accuracy": float(np.mean(predicted == names))}


def votes_by_kind(facts: dict[str, Any]) -> list[tuple[str, float]]:
    """Return the kinds of member that have a say in a committee, and their weights, in order."""
    totals: dict[str, float] = {}
    for member in facts.get("members", []):
        totals[member["kind"]] = totals.get(member["kind"], 0) + member["weight"]
    voting = (pair for pair in totals.items() if abs(pair[1]) >= 0.005)
    return sorted(voting, key=lambda pair: -pair[1])
