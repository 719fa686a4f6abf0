"""A student: a plain model of another library, fitted to a model's answers."""

from typing import Any

import numpy as np
from scipy import sparse, special
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from shiftmatch.adapted.class_priors import offsets_for_shares
from shiftmatch.adapted.estimator import Adapted
from shiftmatch.adapted.operating_point import without_costs
from shiftmatch.assessment.metrics import Answers
from shiftmatch.assessment.model_adapter import ModelAdapter
from shiftmatch.base.frames import as_pandas, is_frame
from shiftmatch.base.given import as_readable_by, check_given, take_given
from shiftmatch.base.grouping import FEWEST_ROWS
from shiftmatch.base.nested import is_from, nested_estimators, without_threshold
from shiftmatch.base.types import Array, Given, RowsLike
from shiftmatch.base.wrapped import fit_clone
from shiftmatch.tables.encoder import TableEncoder
from shiftmatch.tables.options import listed

_LEAST_PROBABILITY = 1e-3  # of a class, for a row to be given as an example of it
_SHARPNESS = 30  # of a softmax that stands for the decisions
_MOST_CATEGORIES = 254


def distill(model: Any, X: RowsLike, student: Any = None) -> Any:
    """Return a plain model that answers as this one does, on rows like X.

    It needs no shiftmatch to run. A classifier's student gets each row once for each class,
    weighted by the model's probability. A threshold is folded into those, so that the student's
    ``predict`` keeps it.

    Parameters
    ----------
    model : classifier or regressor
        Any fitted one, also from `load`.
    X : array-like or data frame
        Target rows, without labels. A few thousand are enough for most tables.
    student : estimator, optional
        It is copied, and gets X as given. By default it is the model's own ``estimator``, without
        its class weights. Failing that, it is scikit-learn's histogram boosting on the numbers and
        categories that the model reads, or a linear model for sparse rows.

    Returns
    -------
    estimator
        XGBoost predicts the places in the model's ``classes_``, and any other the classes.

    Examples
    --------
    >>> from shiftmatch import AdaptedClassifier, datasets
    >>> task = datasets.make_shifted(400, 400, 6, random_state=0)
    >>> new = task.X_target
    >>> model = AdaptedClassifier(random_state=0).fit(task.X_source, task.y_source, X_target=new)
    >>> distill(model, new).score(new, model.predict(new)) > 0.95
    True
    """
    teacher, X = ModelAdapter.of(model), check_given(X, "X")
    is_quantity = teacher.labels is None
    answers: Any = teacher.quantities(X) if is_quantity else teacher.answers(X, _classes(teacher))
    student = _default_student(teacher, X) if student is None else student
    kind = "regressor" if is_quantity else "classifier"
    can_learn = hasattr(type(student), "fit") and not isinstance(student, FrozenEstimator)
    if not can_learn or _is_other_kind(student, kind):
        raise ValueError(f"student must be an unfitted {kind}; got {student!r}.")
    X = as_readable_by(student, X)
    if is_quantity:
        return fit_clone(student, X, answers, None)
    proba = _deciding_alike(answers)
    is_example = (proba >= _LEAST_PROBABILITY) | (np.arange(len(proba))[:, None] == proba.argmax(0))
    rows, codes = np.nonzero(is_example)
    is_numbered = any(is_from(part, "xgboost") for part in nested_estimators(student))
    assert teacher.labels is not None
    labels = np.argsort(teacher.labels) if is_numbered else _classes(teacher)
    return fit_clone(student, take_given(X, rows), labels[codes], proba[rows, codes] + 1e-9)


def _classes(teacher: ModelAdapter) -> Array:
    assert teacher.labels is not None
    return np.sort(teacher.labels)


def _is_other_kind(student: Any, kind: str) -> bool:
    tags = student.__sklearn_tags__() if hasattr(student, "__sklearn_tags__") else None
    return tags is not None and tags.estimator_type not in (kind, None)


def _deciding_alike(answers: Answers) -> Array:
    """Return the probabilities, moved if they must be until the likeliest class is the chosen."""
    if answers.proba is None:
        return answers.chosen
    if np.array_equal(answers.proba.argmax(axis=1), answers.chosen.argmax(axis=1)):
        return answers.proba
    logits, counts = answers.log_proba(), answers.chosen.sum(axis=0) + 0.1
    offsets = offsets_for_shares(_SHARPNESS * logits, counts / counts.sum()) / _SHARPNESS
    return special.softmax(logits + offsets, axis=1)


def _default_student(teacher: ModelAdapter, X: Given) -> Any:
    model, is_quantity = without_threshold(teacher.estimator), teacher.labels is None
    if isinstance(model, Adapted) and model.estimator is not None and not teacher.steps:
        return without_costs(model.estimator)
    if sparse.issparse(X):
        return Ridge() if is_quantity else LogisticRegression(max_iter=1000)
    trees = HistGradientBoostingRegressor if is_quantity else HistGradientBoostingClassifier
    booster = trees(early_stopping=False, categorical_features=None, random_state=0)
    encoders = [getattr(step, "encoder_", step) for step in teacher.steps]
    encoders += [model.features_.encoder] if isinstance(model, Adapted) else []
    encoder = next((each for each in encoders if isinstance(each, TableEncoder)), None)
    return booster if encoder is None else make_pipeline(_columns_of(encoder, X), booster)


def _columns_of(encoder: TableEncoder, X: Given) -> Any:
    """Return a transformer of the columns that the encoder reads. It stores no rare category."""
    frame = as_pandas(X) if is_frame(X) and len(X.shape) == 2 else {}
    kinds = {c.name: c.kind for c in encoder.columns_ if c.width}
    found = {str(name): name for name in frame}
    numbers = [n for n, kind in kinds.items() if kind == "numeric" and n in found]
    numbers = [n for n in numbers if frame[found[n]].dtype.kind in "biuf"]
    coded = [n for n, kind in kinds.items() if kind == "categorical" and n in found]
    if others := [name for name in kinds if name not in (*numbers, *coded)]:
        raise ValueError(
            f"The default student reads only a frame's numbers and categories, and so not "
            f"{listed(others)}. Pass a student that can, such as a pipeline."
        )
    counts = {name: frame[found[name]].value_counts()[:_MOST_CATEGORIES] for name in coded}
    levels = {name: sorted(c.index[c >= FEWEST_ROWS]) for name, c in counts.items()}
    levels = {name: own for name, own in levels.items() if own}

    def selected(names: Any) -> list[Any]:
        """scikit-learn takes a name that is no text for a position."""
        by_name = all(isinstance(name, str) for name in frame)
        return [name if by_name else [*found].index(name) for name in names]

    ones = OneHotEncoder(
        categories=[*levels.values()], handle_unknown="ignore", sparse_output=False
    )
    return make_column_transformer(("passthrough", selected(numbers)), (ones, selected(levels)))
