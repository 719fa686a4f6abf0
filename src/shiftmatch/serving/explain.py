"""Each column's contribution to an answer: the Shapley values of trees that imitate the model.

The trees learn from made-up rows around the model's centres, so a row's reasons do not depend on
its batch. LightGBM grows them, and gives the values (TreeSHAP; Lundberg et al., 2020).
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse, special
from sklearn.base import is_regressor

from shiftmatch.adapted.estimator import Adapted, dataset_of, given_rows
from shiftmatch.base.dataset import Dataset
from shiftmatch.base.domains import ids_of_new_rows
from shiftmatch.base.frames import as_pandas, is_frame, is_lazy, is_pandas
from shiftmatch.base.nested import without_threshold
from shiftmatch.base.rows import stack_rows
from shiftmatch.base.types import Array, Given, Rows
from shiftmatch.base.validation import check_new_rows, recorded_names
from shiftmatch.base.warn import silenced, warn
from shiftmatch.dmm.estimator import DMM
from shiftmatch.kernels.threads import thread_count
from shiftmatch.serving.synthetic import decoded, synthetic_features
from shiftmatch.tables.columns import layout
from shiftmatch.tables.encoder import TableEncoder
from shiftmatch.tables.io.typed import frame_table
from shiftmatch.tables.options import ReadOptions
from shiftmatch.workflow.model import TableModel
from shiftmatch.workflow.typed_frame import typed_frame

_ROWS, _MOST_VALUES, _FEWEST_ROWS = 20_000, 5_000_000, 2000  # that are made up
_FEWEST_CENTRES = 20  # of the target; with fewer, the source's join them
_ROUNDS = 150
_TREES = {"objective": "l2", "learning_rate": 0.15, "max_depth": 6, "min_data_in_leaf": 10}
_REPEATABLE = {"deterministic": True, "force_col_wise": True, "verbose": -1}
_LEAST_FIDELITY, _PRIOR_ROWS = 0.5, 10
_IMITATIONS: WeakKeyDictionary[Any, "_Imitation"] = WeakKeyDictionary()  # by a model's ensemble


def explain(model: Any, X: Any) -> pd.DataFrame:
    """Return how much each column adds to each row's answer.

    For a quantity, that is in its own units. For classes it is in the log odds of the row's
    predicted class, so a positive number is a reason for the answer. It describes the model, and is
    no evidence of a cause.

    Parameters
    ----------
    model : AdaptedClassifier, AdaptedRegressor or DMM
        Also under a threshold, or from ``shiftmatch fit`` by the method auto or dmm.
    X : array-like, data frame, dict or list of dicts
        Target rows, as for ``predict``.

    Returns
    -------
    DataFrame
        A row for each of X's, and a column for each of the fit's. ``attrs["fidelity"]`` is the
        share of the model's variation that the contributions account for in these rows, at most 1.
        Under a half, there is also a warning.

    Examples
    --------
    >>> from shiftmatch import AdaptedRegressor
    >>> flats = pd.DataFrame({"area": np.arange(200) % 47 + 30.5, "floor": np.arange(200) % 5})
    >>> model = AdaptedRegressor(random_state=0).fit(flats, 10 * flats["area"] + flats["floor"])
    >>> explain(model, {"area": 75, "floor": 2}).abs().idxmax(axis=1).item()
    'area'
    """
    explainer = Explainer(TableModel.around(model))
    X = X.compute() if is_lazy(X) else X
    if isinstance(model, TableModel):
        found = np.vstack([explainer.contributions(*chunk) for chunk in model.encoded(X)])
    else:
        found = explainer.contributions(X, None)
    frame = pd.DataFrame(found, X.index if is_pandas(X) else None, explainer.names)
    if is_pandas(X) and X.ndim == 2 and not isinstance(model, TableModel):
        frame.columns = X.columns  # which need not be text
    frame.attrs["fidelity"] = explainer.fidelity
    if explainer.fidelity < _LEAST_FIDELITY:
        warn(explainer.verdict())
    return frame


class _Imitation(NamedTuple):
    """Made-up rows, the model's outputs for them, and the trees so far grown for each output."""

    rows: Rows
    outputs: Array
    trees: dict[int, Any]

    def contributions(self, X: Rows, output: int) -> Rows:
        """The last column is the output's mean."""
        import lightgbm  # takes a second

        if output not in self.trees:
            settings = _TREES | _REPEATABLE | {"num_threads": thread_count()}
            examples = lightgbm.Dataset(self.rows, self.outputs[:, output], params=settings)
            self.trees[output] = lightgbm.train(settings, examples, _ROUNDS)
        return self.trees[output].predict(X, pred_contrib=True, num_threads=thread_count())


class Explainer:
    """Explains batch after batch, and keeps count of how faithful that has been."""

    def __init__(self, model: TableModel) -> None:
        self._outer, self._model = model.estimator_, without_threshold(model.estimator_)
        if not isinstance(self._model, Adapted | DMM):
            raise ValueError(
                "Reasons need an AdaptedClassifier, an AdaptedRegressor or a DMM, or the method "
                f"auto or dmm; this is a {type(self._model).__name__}."
            )
        self._centres, self._encoder = _centres_of(self._model), model.encoder_
        if isinstance(self._model, Adapted):
            self._encoder = self._encoder or self._model.features_.encoder
        self.names, self._summing = _columns(self._model, self._encoder)
        self._missed = self._varied = 0.0

    @property
    def fidelity(self) -> float:
        return max(1 - float(self._missed) / (self._varied + 1e-300), 0.0)

    def verdict(self) -> str:
        doubt = " Do not rely on them." * (self.fidelity < _LEAST_FIDELITY)
        return f"The reasons account for {self.fidelity:.0%} of how the answers vary.{doubt}"

    def reasons(self, X: Any, ids: Array | None, count: int) -> dict[str, Array]:
        """Return the columns of ``predict --reasons``. For a quantity, either sign is a reason."""
        found, columns = self.contributions(X, ids), {}
        sizes = np.abs(found) if is_regressor(self._model) else found
        names = np.array([*map(str, self.names)], object)
        for rank, places in enumerate(np.argsort(-sizes, kind="stable").T[:count], 1):
            cells = np.arange(len(found)), places
            columns[f"reason_{rank}"] = np.where(sizes[cells] > 0, names[places], "")
            columns[f"contribution_{rank}"] = np.where(sizes[cells] > 0, found[cells], 0)
        return columns

    def contributions(self, X: Any, ids: Array | None) -> Array:
        """``X`` is as the estimator takes it, and ``ids`` says which target each row is of."""
        data, known = _dataset(self._model, X, ids), {} if ids is None else {"sample_domain": ids}
        imitation, outputs = self._imitation(X), _outputs(self._model, data)
        chosen = np.zeros(len(data), int)
        if outputs.shape[1] > 1:
            with silenced():  # making the data set has given any warning
                predicted = self._outer.predict(X, **known)
            chosen = np.searchsorted(self._model.classes_[self._model.learnt_classes_], predicted)
        # With two classes, the log odds of one are minus those of the other.
        is_pair = outputs.shape[1] == 2
        signs, chosen = (1 - 2 * chosen, 0 * chosen) if is_pair else (1 + 0 * chosen, chosen)
        found = np.zeros((len(data), len(self.names)))
        for output in np.unique(chosen).tolist():
            rows = np.flatnonzero(chosen == output)
            parts = imitation.contributions(data.with_gaps[rows], output)
            summed = parts[:, :-1] @ self._summing
            found[rows] = summed.toarray() if sparse.issparse(summed) else summed
            self._missed += np.sum((np.ravel(parts.sum(axis=1)) - outputs[rows, output]) ** 2)
            self._varied += _variation(outputs[:, output], rows, imitation.outputs[:, output])
        return signs[:, None] * found + 0.0

    def _imitation(self, X: Any) -> _Imitation:
        model, centres = self._model, self._centres
        if model.ensemble_ not in _IMITATIONS:
            affordable = _MOST_VALUES * centres.shape[0] // (centres.size + 1)
            count, rng = np.clip(affordable, _FEWEST_ROWS, _ROWS), np.random.default_rng(0)
            with silenced():
                data = _made_up(model, synthetic_features(centres, self._encoder, count, rng), X)
                outputs = _outputs(model, data)
            _IMITATIONS[model.ensemble_] = _Imitation(data.with_gaps, outputs, {})
        return _IMITATIONS[model.ensemble_]


def _centres_of(model: Any) -> Rows:
    novelty = getattr(model, "dmm_", model).novelty_
    if novelty is None or novelty.labelled.transform is None:
        raise ValueError(
            "This model has no centres to give reasons from, as it is of very few rows, or from an "
            "earlier release. Fit it again."
        )
    parts = [novelty.target, *[novelty.labelled] * (len(novelty.target) < _FEWEST_CENTRES)]
    return stack_rows(*(part.centres.X[part.places] for part in parts))


def _columns(model: Any, encoder: TableEncoder | None) -> tuple[list[Any], Rows]:
    """Return the caller's columns, and the matrix that sums the features of each."""
    if encoder is not None and not encoder.matrix_:
        names: list[Any] = list(encoder.kinds_)
        spans = layout.spans(encoder.columns_)
        places = np.repeat([names.index(n) for n, _ in spans], [s.stop - s.start for _, s in spans])
    else:
        names = recorded_names(model) or list(range(model.n_features_in_))
        scaling = model.features_.scaling if isinstance(model, Adapted) else None
        derived = () if scaling is None else (scaling.clipped, scaling.marked)
        places = np.concatenate([np.arange(len(names)), *derived])
    return names, sparse.identity(len(names), format="csr")[places]


def _dataset(model: Any, X: Any, ids: Array | None) -> Dataset:
    if isinstance(model, Adapted):
        return dataset_of(model, X, ids)
    rows = check_new_rows(model, X)
    return Dataset.of(rows, domain=ids_of_new_rows(ids, rows.shape[0]))


def _made_up(model: Any, rows: Rows, X: Any) -> Dataset:
    """The caller's estimator needs the rows in the caller's own form."""
    if not isinstance(model, Adapted):
        filled = rows.copy()
        np.nan_to_num(filled.data if sparse.issparse(filled) else filled, copy=False)
        return Dataset.of(filled)
    if model.estimator is None:
        return model.features_.dataset(rows, None)
    like = given_rows(model, X)
    raw: Given = decoded(rows, model.features_, as_pandas(like) if is_frame(like) else like)
    if model.features_.encoder is not None and not is_frame(like):
        return dataset_of(model, raw.to_numpy().reshape(-1, *like.shape[1:]))
    if (types := model.column_types_) is not None:
        frame = pd.DataFrame(raw).set_axis(recorded_names(model), axis=1)
        table = frame_table(frame, "the made-up rows", ReadOptions())
        raw = typed_frame(table, table.names, types).set_axis(as_pandas(like).columns, axis=1)
    return dataset_of(model, raw)


def _outputs(model: Any, data: Dataset) -> Array:
    """Return the quantity, or each class's log odds against the others."""
    outputs = model.ensemble_.logits(data)
    if outputs.shape[1] == 1:
        return outputs if model.floor_ is None else np.maximum(outputs, model.floor_)
    return special.logit(special.softmax(outputs, axis=1).clip(1e-6, 1 - 1e-6))


def _variation(outputs: Array, rows: Array, made_up: Array) -> float:
    """A few rows vary little among themselves, so the made-up ones' variance counts too."""
    spread = np.sum((outputs - outputs.mean()) ** 2) + _PRIOR_ROWS * made_up.var()
    return float(len(rows) * spread / (len(outputs) + _PRIOR_ROWS))
