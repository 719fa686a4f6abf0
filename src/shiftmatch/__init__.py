"""Domain adaptation on a CPU: train on labelled rows from one place, predict in another.

The names and the modules listed below are public.
"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that the command's help does not wait for scikit-learn.
_HOMES = {
    "AdaptationWarning": "dmm.doubts",
    "AlphaWeightedClassifier": "mixing.alpha",
    "AlphaWeightedRegressor": "mixing.alpha",
    "DMM": "dmm.estimator",
    "DomainScaler": "tables.scaler",
    "KMM": "methods.kmm",
    "LSSA": "methods.lssa",
    "MultiSourceClassifier": "mixing.multi_source",
    "TCA": "methods.tca",
    "TJM": "methods.tjm",
    "WeightedLinearSVC": "svm.linear",
    "WeightedSVC": "svm.kernel",
    "alpha_error_curve": "mixing.curve",
    "domain_distance": "discrepancy.distance",
    "domain_distance_details": "discrepancy.distance",
    "domain_distance_matrix": "discrepancy.distance",
    "gaussian_sum": "kernels.gaussian",
    "load": "storage.file",
    "match_weights": "discrepancy.weights",
    "mmd2": "discrepancy.mmd",
    "mmd2_gradient": "discrepancy.mmd",
    "mmd_test": "discrepancy.two_sample",
    "save": "storage.file",
}
_MODULES = ("bounds", "datasets", "distributed", "plots", "selection")

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_MODULES, "__version__"]
