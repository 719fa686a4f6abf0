"""The classes that a model file may hold, by the names that it gives them."""

from importlib import import_module

# Each is imported on first use, from the package or from one of its modules.
_OURS = {
    "": (
        *("DMM", "AdaptedClassifier", "AdaptedRegressor", "WeightedSVC", "WeightedLinearSVC"),
        *("CORAL", "SubspaceAlignment", "OptimalTransport", "ImportanceWeighted", "LabelShift"),
        *("KMM", "TCA", "TJM", "LSSA", "DomainScaler", "TableEncoder"),
        *("AlphaWeightedClassifier", "AlphaWeightedRegressor", "MultiSourceClassifier"),
    ),
    ".adapted.correction": ("SourceModel", "ResidualCorrection"),
    ".adapted.dmm_member": ("DMMPredictor",),
    ".adapted.features": ("Features", "ArrayEncoder"),
    ".base.calibration": ("Calibration",),
    ".base.column_types": ("ColumnTypes",),
    ".base.transforms": ("DomainAffine", "Projection"),
    ".diagnostics.novelty": ("Novelty",),
    ".ensemble.ensemble": ("Ensemble", "Member"),
    ".learners.external": ("ExternalEstimator",),
    ".learners.kernel_ridge": ("KernelRidgePredictor",),
    ".learners.linear": ("LinearPredictor",),
    ".learners.svm": ("SVMPredictor",),
    ".learners.tree_inputs": ("TreeInputs",),
    ".learners.trees": ("Forest",),
    ".storage.migrations.ensembles": ("Blend",),
    ".svm.cells": ("Cells", "Partition"),
    ".tables.columns.categorical": ("CategoricalColumn",),
    ".tables.columns.column": ("LeftOutColumn",),
    ".tables.columns.matrix": ("SparseMatrix",),
    ".tables.columns.numeric": ("NumericColumn",),
    ".tables.columns.text": ("TextColumn",),
    ".tables.columns.vector": ("VectorColumn",),
    ".tables.options": ("Notation",),
    ".workflow.model": ("TableModel",),
    ".workflow.reference": ("Reference",),
}
MODULES = {name: f"shiftmatch{module}" for module, names in _OURS.items() for name in names} | {
    "Pipeline": "sklearn.pipeline",
    "FrozenEstimator": "sklearn.frozen",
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
