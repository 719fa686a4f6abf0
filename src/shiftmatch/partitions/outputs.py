"""An estimator's answers for a Dask collection, as a lazy array with the same partitions."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from scipy import sparse
from sklearn.exceptions import NotFittedError

from shiftmatch.base.frames import is_lazy
from shiftmatch.partitions.collection import Partitions, Piece, array_of, blocks_of, pieces_of

_Method = TypeVar("_Method", bound=Callable[..., Any])


def by_partition(method: _Method) -> _Method:
    """Have a method whose first argument is rows answer a Dask collection lazily."""
    first = list(inspect.signature(method).parameters)[1]

    @functools.wraps(method)
    def ask(model: Any, *arguments: Any, **keywords: Any) -> Any:
        X = arguments[0] if arguments else keywords.get(first)
        if not is_lazy(X):
            return method(model, *arguments, **keywords)
        return _lazy_answers(model, method.__name__, X, keywords.get("sample_domain"))

    return cast(_Method, ask)


def _lazy_answers(model: Any, name: str, X: Any, sample_domain: Any) -> Any:
    if not any(key.endswith("_") for key in vars(model)):
        raise NotFittedError(f"This {type(model).__name__} instance is not fitted yet.")
    empty = _no_answers(model, name, X)
    blocks, lengths = blocks_of(X)
    if sample_domain is None:  # so the lengths need not be known
        parts = Partitions(Piece, [(0, block, {}) for block in blocks], lengths)
    else:
        parts = pieces_of(X, {"sample_domain": sample_domain}, as_they_are=True)
    # The copy keeps its fit if the model gets another before the answers are computed.
    step = functools.partial(_answers, copy.copy(model), name, empty)
    return array_of(parts.map(step).tasks(), lengths, empty)


def _no_answers(model: Any, name: str, X: Any) -> Any:
    """Return the answers for no rows, which tell Dask their type and width."""
    classes = getattr(model, "classes_", ())
    if name == "transform":
        is_single = getattr(X, "dtype", None) == np.float32
        return np.empty((0, len(model.get_feature_names_out())), "f4" if is_single else "f8")
    if name == "predict_proba" or (name == "decision_function" and len(classes) > 2):
        return np.empty((0, len(classes)))
    return np.asarray(classes)[:0] if name == "predict" and len(classes) else np.empty(0)


def _answers(model: Any, name: str, empty: Any, piece: Piece) -> Any:
    if not piece.X.shape[0]:
        return empty
    answers = getattr(model, name)(piece.X, **piece.others)
    return (answers if sparse.issparse(answers) else np.asarray(answers)).astype(empty.dtype)
