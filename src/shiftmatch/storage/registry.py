"""The classes that a model file may hold, by the names that it gives them. Those never change."""

import pkgutil
from collections.abc import Iterator
from importlib import import_module
from typing import Any

_OURS = {
    "": (
        *("DMM", "AdaptedClassifier", "AdaptedRegressor", "WeightedSVC", "WeightedLinearSVC"),
        *("CORAL", "SubspaceAlignment", "OptimalTransport", "ImportanceWeighted", "LabelShift"),
        *("KMM", "TCA", "TJM", "LSSA", "DomainScaler", "TableEncoder"),
        *("AlphaWeightedClassifier", "AlphaWeightedRegressor", "MultiSourceClassifier"),
    ),
    ".adapted.correction": ("SourceModel", "ResidualCorrection"),
    ".adapted.source": ("SourceSummary", "SourceMember"),
    ".adapted.dmm_member": ("DMMPredictor",),
    ".adapted.features": ("Features", "ArrayEncoder"),
    ".assessment.data": ("KeptSummary",),
    ".assessment.source_facts": ("SourceFacts",),
    ".base.calibration": ("Calibration",),
    ".base.centres": ("Centres", "Landmarks"),
    ".base.column_types": ("ColumnTypes",),
    ".base.transforms": ("DomainAffine", "Projection"),
    ".diagnostics.novelty": ("Novelty",),
    ".ensemble.backtest_answers": ("BacktestAnswers",),
    ".ensemble.ensemble": ("Ensemble", "Member"),
    ".storage.migrations.ensembles": ("Blend",),
    ".svm.cells": ("Cells", "Partition"),
    ".tables.options": ("Notation",),
    ".workflow.model": ("TableModel",),
    ".workflow.reference": ("Reference",),
    ".workflow.row_domains": ("NamedTargets",),
}


def _with_stored_fields(package: str) -> Iterator[tuple[str, str]]:
    """Yield the name and the module of each class that annotates a field with its form."""
    for found in pkgutil.iter_modules(import_module(package).__path__, f"{package}."):
        for name, value in vars(import_module(found.name)).items():
            is_own = isinstance(value, type) and value.__module__ == found.name
            hints: Any = value.__annotations__.values() if is_own else ()
            if any(hasattr(hint, "__metadata__") for hint in hints) and name != "Column":
                yield name, found.name


MODULES = {
    **{name: f"shiftmatch{module}" for module, names in _OURS.items() for name in names},
    # A new predictor or kind of column needs no line here.
    **dict(_with_stored_fields("shiftmatch.learners")),
    **dict(_with_stored_fields("shiftmatch.tables.columns")),
    "Pipeline": "sklearn.pipeline",
    "FrozenEstimator": "sklearn.frozen",
    "FixedThresholdClassifier": "sklearn.model_selection",
    "LinearSVC": "sklearn.svm",
    **dict.fromkeys(("LogisticRegression", "LinearRegression", "Ridge"), "sklearn.linear_model"),
}


def class_named(name: str) -> type:
    if name not in MODULES:
        raise ValueError(f"it holds a {name[:60]!r}, which is not a class that may be loaded")
    return getattr(import_module(MODULES[name]), name)


def name_of(kind: type) -> str | None:
    """Return the name of a registered class. A subclass or a namesake has none."""
    name = kind.__name__
    return name if name in MODULES and class_named(name) is kind else None
