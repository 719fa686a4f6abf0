"""The last check of a model that has been read: that it answers."""

import math
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from shiftmatch.adapted.estimator import Adapted
from shiftmatch.base.nested import THRESHOLDED, without_threshold
from shiftmatch.base.validation import check_number
from shiftmatch.storage.foreign import holds_foreign, is_foreign
from shiftmatch.storage.forms import is_fitted
from shiftmatch.tables.encoder import TableEncoder
from shiftmatch.workflow.model import TableModel


def check_runs(model: Any) -> None:
    """Try one row, so that a fault in the parameters shows now and not at the first prediction."""
    estimator = model.estimator_ if isinstance(model, TableModel) else model
    if isinstance(estimator, THRESHOLDED):
        if estimator.threshold != "auto":
            check_number(estimator.threshold, "threshold", -math.inf)
        estimator = without_threshold(estimator)
    if holds_foreign(estimator) and not is_foreign(model):
        return check_is_fitted(estimator)
    if not is_fitted(estimator):
        raise ValueError("it holds no fitted estimator")
    if _reads_own_rows(estimator[-1] if isinstance(estimator, Pipeline) else estimator):
        return
    if isinstance(estimator, Pipeline) and isinstance(estimator[0], TableEncoder) and estimator[1:]:
        if estimator[0].n_features_out != estimator[1:].n_features_in_:
            raise ValueError("its encoder's features are not those of the next step")
        estimator = estimator[1:]
    if isinstance(estimator[0] if isinstance(estimator, Pipeline) else estimator, TableEncoder):
        return  # its state has been checked whole, and a row of zeros is no table
    row = np.zeros((1, estimator.n_features_in_))
    for method in ("predict", "predict_proba", "decision_function", "transform"):
        if hasattr(estimator, method):
            getattr(estimator, method)(row)


def _reads_own_rows(model: Any) -> bool:
    """Whether a row of zeros may be no input for it, as it hands its rows on or encodes them."""
    if isinstance(model, Adapted) and model.features_.encoder is not None:
        return True
    inner = without_threshold(getattr(model, "estimator_", None))
    return holds_foreign(inner) or isinstance(inner, Pipeline | Adapted)
