"""Domain adaptation on a CPU: train on labelled rows from one place, predict in another.

The names and the modules listed below are public.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

# threadpoolctl limits only the libraries that are loaded, so the core's OpenMP cannot wait.
import_module("shiftmatch._core")
import_module("shiftmatch.base.fork")

__version__ = "0.3.0"

# Loaded on first use, so that the command's help does not wait for scikit-learn.
_HOMES = {
    "AdaptationWarning": "diagnostics.warnings",
    "AdaptedClassifier": "adapted.classifier",
    "AdaptedRegressor": "adapted.regressor",
    "AlphaWeightedClassifier": "mixing.alpha",
    "AlphaWeightedRegressor": "mixing.alpha",
    "CORAL": "methods.coral",
    "DMM": "dmm.estimator",
    "DomainScaler": "tables.scaler",
    "ImportanceWeighted": "methods.importance",
    "KMM": "methods.kmm",
    "LSSA": "methods.lssa",
    "LabelShift": "methods.label_shift",
    "MultiSourceClassifier": "mixing.multi_source",
    "OptimalTransport": "methods.optimal_transport",
    "SubspaceAlignment": "methods.subspace_alignment",
    "TCA": "methods.tca",
    "TJM": "methods.tjm",
    "TableEncoder": "tables.encoder",
    "WeightedLinearSVC": "svm.linear",
    "WeightedSVC": "svm.kernel",
    "alpha_error_curve": "mixing.curve",
    "assess": "assessment.assess",
    "compare_tables": "tables.compare.comparison",
    "distill": "serving.distill",
    "domain_distance": "discrepancy.distance",
    "domain_distance_details": "discrepancy.distance",
    "domain_distance_matrix": "discrepancy.distance",
    "explain": "serving.explain",
    "gaussian_sum": "kernels.gaussian",
    "load": "storage.file",
    "match_weights": "discrepancy.weights",
    "mmd2": "discrepancy.mmd",
    "mmd2_gradient": "discrepancy.mmd",
    "mmd_test": "discrepancy.two_sample",
    "rows_to_label": "assessment.queries",
    "save": "storage.file",
    "sinkhorn": "discrepancy.transport",
}
_MODULES = ("bounds", "datasets", "distributed", "plots", "selection")

__all__ = [
    "CORAL",
    "DMM",
    "KMM",
    "LSSA",
    "TCA",
    "TJM",
    "AdaptationWarning",
    "AdaptedClassifier",
    "AdaptedRegressor",
    "AlphaWeightedClassifier",
    "AlphaWeightedRegressor",
    "DomainScaler",
    "ImportanceWeighted",
    "LabelShift",
    "MultiSourceClassifier",
    "OptimalTransport",
    "SubspaceAlignment",
    "TableEncoder",
    "WeightedLinearSVC",
    "WeightedSVC",
    "alpha_error_curve",
    "assess",
    "compare_tables",
    "distill",
    "domain_distance",
    "domain_distance_details",
    "domain_distance_matrix",
    "explain",
    "gaussian_sum",
    "load",
    "match_weights",
    "mmd2",
    "mmd2_gradient",
    "mmd_test",
    "rows_to_label",
    "save",
    "sinkhorn",
]

if TYPE_CHECKING:
    from shiftmatch import bounds as bounds
    from shiftmatch import datasets as datasets
    from shiftmatch import distributed as distributed
    from shiftmatch import plots as plots
    from shiftmatch import selection as selection
    from shiftmatch.adapted.classifier import AdaptedClassifier
    from shiftmatch.adapted.regressor import AdaptedRegressor
    from shiftmatch.assessment.assess import assess
    from shiftmatch.assessment.queries import rows_to_label
    from shiftmatch.diagnostics.warnings import AdaptationWarning
    from shiftmatch.discrepancy.distance import (
        domain_distance,
        domain_distance_details,
        domain_distance_matrix,
    )
    from shiftmatch.discrepancy.mmd import mmd2, mmd2_gradient
    from shiftmatch.discrepancy.transport import sinkhorn
    from shiftmatch.discrepancy.two_sample import mmd_test
    from shiftmatch.discrepancy.weights import match_weights
    from shiftmatch.dmm.estimator import DMM
    from shiftmatch.kernels.gaussian import gaussian_sum
    from shiftmatch.methods.coral import CORAL
    from shiftmatch.methods.importance import ImportanceWeighted
    from shiftmatch.methods.kmm import KMM
    from shiftmatch.methods.label_shift import LabelShift
    from shiftmatch.methods.lssa import LSSA
    from shiftmatch.methods.optimal_transport import OptimalTransport
    from shiftmatch.methods.subspace_alignment import SubspaceAlignment
    from shiftmatch.methods.tca import TCA
    from shiftmatch.methods.tjm import TJM
    from shiftmatch.mixing.alpha import AlphaWeightedClassifier, AlphaWeightedRegressor
    from shiftmatch.mixing.curve import alpha_error_curve
    from shiftmatch.mixing.multi_source import MultiSourceClassifier
    from shiftmatch.serving.distill import distill
    from shiftmatch.serving.explain import explain
    from shiftmatch.storage.file import load, save
    from shiftmatch.svm.kernel import WeightedSVC
    from shiftmatch.svm.linear import WeightedLinearSVC
    from shiftmatch.tables.compare.comparison import compare_tables
    from shiftmatch.tables.encoder import TableEncoder
    from shiftmatch.tables.scaler import DomainScaler
else:
    # Hidden from type checkers, which would otherwise accept any misspelt name.
    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name in _HOMES:
            return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
